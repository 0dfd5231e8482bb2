import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot


def dated_polls(files: Snapshot) -> pd.DataFrame:
    """Return the polls whose fieldwork and publication have dates, in order of publication."""
    polls = files.csv("Polls.csv").dropna(subset=["PublDate", "collectPeriodTo"])
    return polls.sort_values("PublDate", kind="stable")
