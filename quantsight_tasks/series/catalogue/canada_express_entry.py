import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot


def rounds_table(files: Snapshot) -> dict[str, pd.DataFrame]:
    """Return a row for each round of invitations."""
    return {"rounds.csv": pd.DataFrame(files.json("rounds.json"))}
