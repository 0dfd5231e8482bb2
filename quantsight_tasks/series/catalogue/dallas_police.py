import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot

ARRESTS = "arrests-data.json"
SUMMARY = "overview-summary-data.json"
OFFENCES = "offences_monthly.csv"


def citywide_counts(files: Snapshot) -> dict[str, pd.DataFrame]:
    """Return arrests by day and offences by month, for the whole city."""
    arrests = pd.DataFrame(files.json(ARRESTS)["records"])
    daily = arrests.groupby("d")["c"].sum().rename_axis("date").reset_index(name="arrests")
    return {
        "arrests_daily.csv": daily.assign(from_file=ARRESTS),
        OFFENCES: monthly_offences(files).assign(from_file=SUMMARY),
    }


def monthly_offences(files: Snapshot) -> pd.DataFrame:
    """Return offences by month, from the dashboard's summary or the table made of it."""
    if files.names(OFFENCES):
        return files.csv(OFFENCES)
    return pd.DataFrame(files.json(SUMMARY)["offenseArrest"]["monthlyData"])
