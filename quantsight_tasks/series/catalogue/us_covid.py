import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot


def admissions(files: Snapshot) -> pd.DataFrame:
    """Return weekly admissions from any commit, whichever name it gives the column of dates."""
    return files.csv("covid-hospital-admissions.csv").rename(columns={"target_end_date": "date"})
