"""Refuses a table whose rows are spaced in two ways, as quarters and then months are."""

import pandas as pd

from quantsight_tasks.errors import UserError
from quantsight_tasks.series.loose_files import PLACE

EACH_ITS_DAY = "--period irregular if each figure is known on its date"
# A spacing is a number of days, in which every month has 30.
_PERIODS = {7: "a week", 30: "a month", 90: "a quarter", 180: "a half-year", 360: "a year"}
_LONG_WEEKEND = 4
_MOST_GAPS_BY_CHANCE = 5


def check_spacing(rows: pd.DataFrame, labels: list[str]) -> None:
    """Refuse two spacings, since the longer periods would be misnamed, and known too early.

    Args:
        rows: One for each series and date, oldest first.
        labels: The columns that tell series apart.
    """
    runs = _without_chance(_runs(rows, labels))
    if runs["spacing"].nunique() < 2:
        return
    runs["before"] = runs.groupby("series")["spacing"].shift().fillna(runs["spacing"])
    changes = runs[runs["before"] != runs["spacing"]]
    run = changes.iloc[0] if len(changes) else runs.sort_values("spacing").iloc[-1]
    row = rows.iloc[int(run["first_row"])]
    figures = f"The figures of {', '.join(row[labels])}" if labels else "The figures"
    if changes.empty:
        raise UserError(
            f"{figures} are {_in_words(run['spacing'])} apart, and others "
            f"{_in_words(runs['spacing'].min())}. Choose series of one kind with --where or "
            f"--value, or give {EACH_ITS_DAY}."
        )
    raise UserError(
        f"{figures} are {_in_words(run['before'])} apart, and from {row['date']:%Y-%m-%d} "
        f"({row[PLACE]}) {_in_words(run['spacing'])} apart. Remove the earlier figures or the "
        f"later ones, or give {EACH_ITS_DAY}."
    )


def _runs(rows: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
    """Return the stretches of equal gaps that are too long to be missing rows, in order.

    That takes three gaps of a usual period, or four of another length, and one fewer for each end
    of the series that they reach. A series that lies mostly outside such stretches has no spacing.
    """
    rows = rows.reset_index(drop=True)
    series = rows.groupby(labels).ngroup() if labels else pd.Series(0, index=rows.index)
    days = (rows.groupby(series)["date"].shift(-1) - rows["date"]).dt.days.dropna()
    spacing = days.mask(days >= 27, (days / 30.44).round() * 30).mask(days <= _LONG_WEEKEND, 1)
    gaps = pd.DataFrame({"series": series[days.index], "spacing": spacing})
    gaps = gaps.sort_values("series", kind="stable").reset_index(names="row")
    is_new = gaps[["series", "spacing"]].diff().ne(0).any(axis=1)
    runs = gaps.groupby(is_new.cumsum()).agg(
        series=("series", "first"),
        spacing=("spacing", "first"),
        first_row=("row", "first"),
        gaps=("row", "size"),
    )
    own = runs.groupby("series")
    is_first, is_last = own.cumcount() == 0, own.cumcount(ascending=False) == 0
    is_period = runs["spacing"].isin(_PERIODS)
    is_long = runs["gaps"] >= (4 - is_period.astype(int) - is_first - is_last).clip(lower=2)
    # No missing row explains a last gap of a month after quarters.
    is_closer = is_period & runs["spacing"].between(30, own["spacing"].shift(), inclusive="left")
    is_long |= is_last & is_closer & is_long.shift(fill_value=False)
    runs["start"] = own["gaps"].cumsum() - runs["gaps"]
    runs["share"] = runs["gaps"] / own["gaps"].transform("sum")
    runs = runs.assign(is_outer=is_first | is_last)[is_long]
    return runs[runs.groupby("series")["share"].transform("sum") > 0.5]


def _without_chance(runs: pd.DataFrame) -> pd.DataFrame:
    """Drop the short stretches that a series' patchy years could make.

    A short one stands if it is most of its series, or is of a usual period and adjoins another
    spacing. In the midst of a series, that takes four gaps.
    """
    after = runs.groupby("series")[["start", "spacing"]].shift(-1)
    # One odd gap may join two spacings, as from a month's end to the next Saturday.
    is_near = after["start"] - runs["start"] - runs["gaps"] <= 1
    meets_next = is_near & (after["spacing"] != runs["spacing"])
    is_sure = meets_next | meets_next.shift(fill_value=False)
    is_sure &= runs["spacing"].isin(_PERIODS) & (runs["is_outer"] | (runs["gaps"] > 3))
    is_sure |= runs["gaps"] > _MOST_GAPS_BY_CHANCE
    is_sure |= runs.groupby(["series", "spacing"])["share"].transform("sum") > 0.5
    kept: pd.DataFrame = runs[is_sure | (runs["spacing"] == runs["spacing"].min())]
    return kept.copy()


def _in_words(spacing: float) -> str:
    days = int(spacing)
    other = f"{days // 30} months" if days >= 30 else f"{days} days"
    return "a day" if days == 1 else _PERIODS.get(days, other)
