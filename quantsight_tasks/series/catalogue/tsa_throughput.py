import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot


def real_days(files: Snapshot) -> pd.DataFrame:
    """Return the days that the file marks as real, since it may also hold sample data."""
    document = files.json("tsa.json")
    days = pd.DataFrame(document["days"])
    return days[days["date"].isin(document["_meta"]["real_days"])]
