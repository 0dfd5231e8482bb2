import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot

# The season of 2020 had only 60 games.
FIRST_SEASON = 2021


def games(files: Snapshot) -> pd.DataFrame:
    """Return the games from April to September, with the season's wins so far.

    Wins are counted from the results, because the file's own totals leave out walk-off wins.
    """
    table = files.csv("games.csv", usecols=["gm", "game_date", "year", "r", "ra", "result"])
    table = table[table["year"] >= FIRST_SEASON].sort_values(["year", "gm"])
    days = pd.to_datetime(table["game_date"])
    season_wins = table["result"].str.startswith("W").groupby(table["year"]).cumsum()
    return table.assign(date=days, season_wins=season_wins)[days.dt.month.between(4, 9)]
