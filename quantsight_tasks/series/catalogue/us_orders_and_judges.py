import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot


def month_end_totals(files: Snapshot) -> pd.DataFrame:
    """Return both running totals for each finished month, including months without a row."""
    tables = []
    for name in ("executive_orders", "judges_confirmed"):
        document = files.json(f"{name}.json")
        listed = pd.Series({pd.Timestamp(row["date"]): row["value"] for row in document["series"]})
        months = pd.date_range(listed.index.min(), document["as_of"], freq="MS")
        totals = listed.reindex(months[:-1]).ffill()
        tables.append(pd.DataFrame({name: totals, "from_file": f"{name}.json"}))
    return pd.concat(tables).rename_axis("date").reset_index()
