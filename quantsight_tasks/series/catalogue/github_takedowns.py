import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot


def monthly_notices(files: Snapshot) -> pd.DataFrame:
    """Return the number of notices in each month but the last, which is still filling."""
    months = pd.Series([name[:7] for name in files.names()], name="date")
    if files.day:
        # A mistyped date must not make the month of the copy seem whole.
        months = months[months <= f"{files.day:%Y-%m}"]
    counts = months[months < months.max()].value_counts().sort_index()
    return counts.reset_index(name="value").assign(from_file="*.md")
