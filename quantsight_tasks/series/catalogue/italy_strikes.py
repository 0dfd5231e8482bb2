import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot


def strike_notices(files: Snapshot) -> pd.DataFrame:
    """Return a row for each notice, which the file repeats whenever its details change."""
    rows = files.csv("strikes.csv").sort_values("data_dal_iso", kind="stable")
    rows["transport"] = rows["settore"].str.contains("trasporto", case=False, na=False).astype(int)
    # An amendment may add transport to a notice's sectors.
    notices = rows.groupby("dettagli_link", sort=False).agg(
        date=("data_dal_iso", "first"), transport=("transport", "max")
    )
    return notices.reset_index(drop=True).assign(any=1)
