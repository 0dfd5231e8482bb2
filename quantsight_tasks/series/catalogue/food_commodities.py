import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot


def pink_sheet(files: Snapshot) -> pd.DataFrame:
    """Return a row for each commodity and month of the World Bank's prices."""
    commodities = files.json("worldbank_pink_sheet.json")["data"]["series"]
    return pd.DataFrame(
        {"commodity": name, **row}
        for name, commodity in commodities.items()
        for row in commodity["history"]
    )
