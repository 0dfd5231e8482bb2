import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot


def innings_totals(files: Snapshot) -> dict[str, pd.DataFrame]:
    """Add up the ball-by-ball record of each match into one row an innings, without super overs."""
    rows = []
    for name in files.names():
        match = files.json(name)
        for number, innings in enumerate(match["innings"][:2], start=1):
            balls = [ball["runs"] for over in innings["overs"] for ball in over["deliveries"]]
            rows.append(
                {
                    "date": match["info"]["dates"][0],
                    "innings": number,
                    "runs": sum(ball["total"] for ball in balls),
                    "sixes": sum(b["batter"] == 6 and not b.get("non_boundary") for b in balls),
                }
            )
    return {"innings.csv": pd.DataFrame(rows).assign(from_file="*.json")}
