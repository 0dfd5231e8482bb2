import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot

NEWEST = "target-hospital-admissions.csv"
ARCHIVE = "target-hospital-admissions_2025-08-30.csv"


def admissions(files: Snapshot) -> pd.DataFrame:
    """Return weekly admissions, with the less revised figures of an archived copy beside them."""
    columns = ["date", "location", "value"]
    newest = files.csv(NEWEST, usecols=columns, dtype={"location": str}).assign(from_file=NEWEST)
    if not files.names(ARCHIVE):
        return newest.assign(first_value=newest["value"])
    archived = files.csv(ARCHIVE, usecols=columns, dtype={"location": str})
    return newest.merge(archived.rename(columns={"value": "first_value"}), how="left")
