"""Prepares the files of the source that `canada-express-entry.toml` declares."""

import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot


def rounds_table(files: Snapshot) -> dict[str, pd.DataFrame]:
    """Return a row for each round of invitations."""
    return {"rounds.csv": pd.DataFrame(files.json("rounds.json"))}
