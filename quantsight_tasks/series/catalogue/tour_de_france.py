import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot

# The results of several earlier editions were annulled for doping.
FIRST_YEAR = 2011


def editions(files: Snapshot) -> dict[str, pd.DataFrame]:
    """Reduce the list of every finisher to one row for each edition."""
    riders = files.csv("TDF_Riders_History.csv").query(f"Year >= {FIRST_YEAR}")
    rows = []
    for year, finishers in riders.groupby("Year"):
        gaps = sorted(finishers["GapSeconds"])
        rows.append(
            {
                "year": year,
                "distance_km": finishers["Distance (km)"].iloc[0],
                "finishers": len(finishers),
                "winner_seconds": finishers["TotalSeconds"].iloc[0],
                "gap_2nd_s": gaps[1],
                "gap_3rd_s": gaps[2],
                "gap_10th_s": gaps[9],
                "gap_last_s": gaps[-1],
            }
        )
    return {"editions.csv": pd.DataFrame(rows)}
