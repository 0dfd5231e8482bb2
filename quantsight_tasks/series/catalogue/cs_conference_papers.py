import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot


def cvpr_deadlines(files: Snapshot) -> pd.DataFrame:
    """Return CVPR's submissions by the year of the deadline, which is that before the meeting.

    The file has no dates, so a conference can be used only if its deadline keeps to one month.
    """
    rows = files.csv("submissions.csv")
    return rows.assign(date=rows["year"] - 1)[rows["conference"] == "CVPR"]
