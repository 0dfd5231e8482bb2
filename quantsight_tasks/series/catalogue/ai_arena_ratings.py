import json

import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot

RATINGS = "highest_rating_by_lab.csv"
# From this day on, the tracker's leaderboards alternate between two scales about 30 points apart.
MIXED_SCALES_FROM = "2026-07-14"


def ratings_table(files: Snapshot) -> dict[str, pd.DataFrame]:
    """Return the JSON literal that `data.js` holds as a table, without running the script."""
    script = files.open("data.js").read().decode()
    literal = script.partition("CHART_DATA_HIGHEST =")[2].lstrip()
    labs, _ = json.JSONDecoder().raw_decode(literal)
    rows = [{"lab": lab, **row} for lab, history in labs.items() for row in history]
    return {RATINGS: pd.DataFrame(rows)}


def standing_ratings(files: Snapshot) -> pd.DataFrame:
    """Return each lab's rating on every day, which holds from one leaderboard to the next."""
    ratings = files.csv(RATINGS, parse_dates=["date"])
    ratings = ratings[ratings["date"] < MIXED_SCALES_FROM]
    by_lab = ratings.pivot_table(index="date", columns="lab", values="rating", aggfunc="max")
    return by_lab.asfreq("D").ffill(limit_area="inside").reset_index().melt("date")
