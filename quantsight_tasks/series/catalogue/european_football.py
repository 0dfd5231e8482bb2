import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot

LEAGUES = {
    "premier-league": "English Premier League",
    "la-liga": "Spanish La Liga",
    "serie-a": "Italian Serie A",
    "bundesliga": "German Bundesliga",
    "ligue-1": "French Ligue 1",
}
# The days of each month's rounds in the fixture lists that came out before the season. A count of
# the matches in the files would give away later postponements.
FIXTURE_MONTHS = pd.date_range("2025-08", periods=6, freq="ME")
ROUND_DAYS = {
    "premier-league": "16 23 30 | 13 20 27 | 4 18 25 | 1 8 22 29 | 3 6 13 20 27 30 | 3 7 17 24 31",
    "la-liga": "17 24 31 | 14 21 24 28 | 5 19 26 | 2 9 23 30 | 7 14 21 | 4 11 18 25",
    "serie-a": "24 31 | 14 21 28 | 5 19 26 29 | 2 9 23 30 | 7 14 21 28 | 3 6 11 18 25",
    "bundesliga": "23 30 | 13 20 27 | 4 18 25 | 1 8 22 29 | 6 13 20 | 10 14 17 24 31",
    "ligue-1": "17 24 31 | 14 21 28 | 5 19 26 29 | 2 9 23 30 | 7 14 | 4 18 25",
}
MATCHES_A_ROUND = {
    "premier-league": 10,
    "la-liga": 10,
    "serie-a": 10,
    "bundesliga": 9,
    "ligue-1": 9,
}
LEAGUES_WITH_SUNDAY_ROUNDS = ("la-liga", "serie-a", "ligue-1")


def stack_seasons(files: Snapshot) -> dict[str, pd.DataFrame]:
    """Return one table for each league, from the season 2021-22 on."""
    return {
        f"{league}.csv": pd.concat(
            files.csv(name)
            for name in files.names(f"{league}/*.csv")
            if name >= f"{league}/season-2122"
        ).assign(from_file=f"{league}/*.csv")
        for league in LEAGUES
    }


def league_months(files: Snapshot) -> pd.DataFrame:
    """Return each league's goals, yellow cards and matches by month, and its rounds as facts."""
    tables = []
    for league, name in LEAGUES.items():
        matches = _matches(files, league)
        counts = matches[["date"]].assign(
            goals=matches["FTHG"] + matches["FTAG"],
            yellow_cards=matches["HY"] + matches["AY"],
            matches=1,
        )
        months = counts.groupby("date").sum().join(_fixture_facts(league), how="outer")
        rows = months.rename_axis("date").reset_index()
        tables.append(rows.assign(league=name, from_file=f"{league}.csv"))
    return pd.concat(tables)


def club_points(files: Snapshot) -> pd.DataFrame:
    """Return each club's points so far in the season, at the end of each month."""
    tables = []
    for league in LEAGUES:
        matches = _matches(files, league)
        sides = pd.concat(
            matches[["date"]].assign(
                club=matches[side], value=matches["FTR"].map({win: 3, "D": 1}).fillna(0)
            )
            for side, win in [("HomeTeam", "H"), ("AwayTeam", "A")]
        )
        months = sides.pivot_table("value", "date", "club", aggfunc="sum")
        seasons = pd.DatetimeIndex(months.index).to_period("Y-JUN")
        totals = months.groupby(seasons).cumsum().groupby(seasons).ffill()
        facts = _fixture_facts(league)
        rows = totals.reindex(totals.index.union(facts.index)).rename_axis("date").reset_index()
        rows = rows.melt("date", var_name="club")
        tables.append(rows.assign(fact=rows["date"].map(facts), from_file=f"{league}.csv"))
    return pd.concat(tables)


def _matches(files: Snapshot, league: str) -> pd.DataFrame:
    """Return the matches of whole months, each dated by its month's last day."""
    matches = files.csv(f"{league}.csv").dropna(subset=["FTHG", "FTAG"])
    # Older commits write the day first.
    days = pd.to_datetime(matches["Date"], format="ISO8601", errors="coerce")
    days = days.fillna(pd.to_datetime(matches["Date"].where(days.isna()), format="%d/%m/%y"))
    months = days + pd.offsets.MonthEnd(0)
    is_season_over = months.max().month in (5, 6)
    return matches.assign(date=months)[(months < months.max()) | is_season_over]


def _fixture_facts(league: str) -> "pd.Series[str]":
    facts, rounds_so_far = {}, 0
    for month, listed in zip(FIXTURE_MONTHS, ROUND_DAYS[league].split("|"), strict=True):
        *days, last = listed.split()
        rounds_so_far += len(days) + 1
        facts[month] = (
            f"The fixture list has {len(days) + 1} rounds of {MATCHES_A_ROUND[league]} matches in "
            f"{month:%B %Y}, dated {', '.join(days)} and {last} {month:%B}, which makes "
            f"{rounds_so_far} in the season by then."
        )
    if league in LEAGUES_WITH_SUNDAY_ROUNDS:
        facts[FIXTURE_MONTHS[-1]] += " The next round is dated Sunday 1 February."
    return pd.Series(facts, name="fact")
