import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot


def played_matches(files: Snapshot) -> pd.DataFrame:
    """Return a row for each match with a score, since the file also lists coming fixtures."""
    matches = files.csv("results.csv").dropna(subset=["home_score", "away_score"])
    matches = matches[matches["date"] >= "2019"]
    home, away = matches["home_score"], matches["away_score"]
    return matches[["date"]].assign(goals=home + away, draws=(home == away).astype(int), matches=1)
