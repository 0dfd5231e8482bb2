import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot


def october_counts(files: Snapshot) -> pd.DataFrame:
    """Return each district's students by the year of the October in which they were counted."""
    sheet = pd.read_excel(files.open("oct1st-headcount-2010-2026.xlsx"), "LEAs")
    counts = sheet.rename(columns={"LEA NAME": "district"}).melt("district", var_name="year")
    # A column is named for the year in which the school year ends.
    return counts.assign(date=counts["year"].astype(int) - 1)
