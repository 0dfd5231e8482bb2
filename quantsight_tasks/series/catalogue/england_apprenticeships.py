import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot

# How many months of an academic year, which starts in August, a note after its name stands for.
MONTHS_COVERED = {"(Aug to Oct)": 3, "(Aug to Jan)": 6, "(Aug to Apr)": 9, "": 12}


def national_totals(files: Snapshot) -> pd.DataFrame:
    """Return England's totals by age in every release, dated in the last month that they cover."""
    tables = []
    for name in files.names("apprenticeships_demographics_*.parquet"):
        table = pd.read_parquet(files.open(name))
        is_national = table["provider_name"] == "Total (All providers)"
        by_age = table[is_national & (table["characteristic_type"] == "Age")]
        tables.append(by_age.assign(release=name.removesuffix(".parquet").rpartition("_")[2]))
    rows = pd.concat(tables)
    return rows.assign(date=[_last_month(year) for year in rows["year"]])


def _last_month(year: str) -> pd.Timestamp:
    """Return the last month of a period named like "2024/25" or "2024/25 (Aug to Jan)"."""
    months = MONTHS_COVERED[year.partition(" ")[2]]
    return pd.Timestamp(int(year[:4]), 7, 1) + pd.DateOffset(months=months)
