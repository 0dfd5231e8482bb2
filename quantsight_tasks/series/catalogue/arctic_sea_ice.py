import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot


def daily_extent(files: Snapshot) -> dict[str, pd.DataFrame]:
    """Return the publisher's file, whose second line holds units, as days and extents."""
    rows = files.csv("extent.csv", skiprows=[1], usecols=range(4), skipinitialspace=True)
    days = pd.to_datetime(rows[["Year", "Month", "Day"]])
    return {"seaice_arctic.csv": pd.DataFrame({"date": days, "extent": rows["Extent"]})}
