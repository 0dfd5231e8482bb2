import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot


def daily_claims(files: Snapshot) -> pd.DataFrame:
    """Return each day's rise in the running totals, less any correction to earlier days."""
    equipment, personnel, corrections = (
        pd.DataFrame(files.json(f"russia_losses_{name}.json")).set_index("date")
        for name in ("equipment", "personnel", "equipment_correction")
    )
    totals = equipment.join(personnel["personnel"]).select_dtypes("number").sort_index()
    rises = totals.diff() - corrections.reindex_like(totals).fillna(0)
    return rises.clip(lower=0).reset_index()
