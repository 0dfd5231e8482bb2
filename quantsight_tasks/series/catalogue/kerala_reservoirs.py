import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot

# A reservoir can stand a little above its full level.
MAX_PERCENT = 105


def daily_storage(files: Snapshot) -> pd.DataFrame:
    """Return how full each reservoir is, without mistyped dates and impossible figures."""
    rows = pd.concat(
        pd.DataFrame(files.json(name)["data"]).assign(reservoir=name.removesuffix(".json"))
        for name in files.names("*.json")
    )
    table = rows[["reservoir"]].assign(
        from_file=rows["reservoir"] + ".json",
        date=pd.to_datetime(rows["date"], format="%d.%m.%Y", errors="coerce"),
        value=pd.to_numeric(rows["storagePercentage"].str.rstrip("%"), errors="coerce"),
    )
    return table[table["value"].between(0, MAX_PERCENT, inclusive="right")].dropna()
