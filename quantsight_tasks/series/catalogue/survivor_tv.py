import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot


def episodes_table(files: Snapshot) -> dict[str, pd.DataFrame]:
    """Return a row for each episode."""
    return {"episodes.csv": pd.DataFrame(files.json("episodes.json"))}
