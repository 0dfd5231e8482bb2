"""Settles how a user's table is dated, or names the option that would.

A table whose dates could mean two things is refused, since its figures could be known too early.
"""

import re
from collections.abc import Collection
from datetime import date
from typing import TYPE_CHECKING, Any

import pandas as pd

from quantsight_tasks.defaults import MAX_LAG_DAYS
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.cells import MONTHS, is_meant_as_date, year_and_number
from quantsight_tasks.files.dates import DateOrder, date_order, is_ambiguous, month_end
from quantsight_tasks.files.rows import field_name
from quantsight_tasks.series.calendars import (
    MIN_SHARE_ON_EDGE,
    WEEK_DATED,
    WEEKDAYS,
    Calendar,
)
from quantsight_tasks.series.declaration import Measure
from quantsight_tasks.series.loose import KIND, PLACE

if TYPE_CHECKING:
    from quantsight_tasks.series.user_table import UserTable


START_NAMES = r"start|begin|commenc|week_of|^w_?c$"
END_NAMES = r"(?:^|_|week(?!ends?(?:$|_)))end(?:ing|ed|s)?(?:$|_|date)|^w_?e$"

_HINTS = {
    "week": r"week|wk",
    "quarter": r"quarter|qtr",
    "half-year": r"half|semester",
    "month": r"month",
}

# The days from one row to the next. Some firms' quarters and years are whole weeks.
_GAPS = {
    "day": (1, 1), "week": (7, 7), "month": (28, 31), "quarter": (84, 98),
    "half-year": (178, 189), "year": (362, 371),
}  # fmt: skip
# A weekend or a holiday moves a date by up to this many days.
_SLACK = 3
_EDGE_HINTS = {"start": START_NAMES, "end": END_NAMES}

_Keys = dict[str, Any]

_EACH_ITS_DAY = "--period irregular if each figure is known on its date"
# A spacing is a number of days, in which every month has 30.
_PERIODS = {7: "a week", 30: "a month", 90: "a quarter", 180: "a half-year", 360: "a year"}
_LONG_WEEKEND = 4
_MOST_GAPS_BY_CHANCE = 5


def find_spelling(cells: Collection[str], table: "UserTable") -> _Keys:
    """Return the keys of a measure that say how to read the table's distinct dates."""
    cells = list(filter(is_meant_as_date, cells))
    keys: _Keys = {"date_order": _order(cells, table), "numbered": _numbered(cells, table)}
    if keys["numbered"] == "year":
        keys["when"] = "in the year {start:%Y}-{end:%y}"
        # Where its last day is not given, such a year may lie anywhere in the two.
        keys["span_days"] = None if table.year_ends else 730
    return keys


def distinct_periods(
    rows: pd.DataFrame, labels: list[str], table: "UserTable"
) -> tuple[str, pd.DataFrame]:
    """Return the kind of period that the dates name, if any, and a row for each series and date."""
    kinds = sorted(set(rows[KIND]) - {""})
    if len(kinds) > 1 and table.period not in kinds:
        named = " and ".join(f"{kind}s" for kind in kinds)
        raise UserError(f"The dates name both {named}. Choose one kind with --period.")
    kind = str(table.period) if table.period in kinds else next(iter(kinds), "")
    if kind == "month" and len(table.date_column) + table.wide > 1:
        _refuse_fiscal_months(rows, labels)
    distinct = rows[rows[KIND].isin([kind, ""])].drop_duplicates(["date", *labels])
    return kind, distinct.sort_values("date")


def check_spacing(rows: pd.DataFrame, labels: list[str]) -> None:
    """Refuse two spacings, since the longer periods would be misnamed, and known too early.

    `rows` has one for each series and date, oldest first.
    """
    # A month may stand for its quarter, but any other name says what its figure covers.
    rows = rows[rows[KIND].isin(["month", ""])]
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
            f"--value, or give {_EACH_ITS_DAY}."
        )
    raise UserError(
        f"{figures} are {_in_words(run['before'])} apart, and from {row['date']:%Y-%m-%d} "
        f"({row[PLACE]}) {_in_words(run['spacing'])} apart. Remove the earlier figures or the "
        f"later ones, or give {_EACH_ITS_DAY}."
    )


def find_calendar(kind: str, rows: pd.DataFrame, labels: list[str], table: "UserTable") -> _Keys:
    """Return the calendar keys of a measure that fit what `distinct_periods` gave."""
    if kind not in ("", "month") and table.period in (None, kind):
        return {"period": kind} | ({"year_ends": table.year_ends} if table.year_ends else {})
    days = rows["date"]
    gaps = (rows.groupby(labels)["date"].diff() if labels else days.diff()).dt.days.dropna()
    spaced = _spacing(gaps, days, table) if table.period in (None, "day", "irregular") else None
    period = table.period or spaced or ("month" if kind else "irregular")
    if kind and period not in MONTHS:
        if (rows[KIND] == kind).all():
            raise UserError(f"The dates name {kind}s. Give another --period, and see --dated-by.")
        if not table.period:
            raise UserError(f"Some dates name {kind}s, and others days. Choose with --period.")
    edge = table.dated_by or _hint(_EDGE_HINTS, table)
    if period in ("day", "irregular"):
        if edge == "start" and spaced != "day" and (table.dated_by or not table.period):
            raise UserError(
                f"The dates open periods of no known length. Give --period, or {_EACH_ITS_DAY}."
            )
        return _each_its_day(days, spaced)
    return _weekly(days, edge, table) if period == "week" else _by_months(days, period, edge, table)


def check_fiscal(
    rows: pd.DataFrame, dates: list[str], measure: Measure, table: "UserTable"
) -> None:
    """Refuse periods that are named by a fiscal year, unless the options say when they fall."""
    is_named = (rows[KIND] != "").any() and measure.numbered != "year"
    is_fiscal = _hint({"fiscal": r"fiscal|financial|^s?fy"}, table) or any(
        cell.lower().startswith("fy") for cell in dates
    )
    if measure.period != "year" and (table.year_ends or (is_named and is_fiscal)):
        raise UserError(
            f"These are {measure.period}s, and --year-ends is for years. Date fiscal ones by their "
            "first or last day. If they are the calendar's, name their column so."
        )
    if (
        is_named
        and (is_fiscal or table.year_ends)
        and not (table.year_ends and table.dated_by == "end")
    ):
        raise UserError(
            "A fiscal year may be named by the year in which it starts or ends. For the end, give "
            "--dated-by end and --year-ends MM-DD. For the start, write the years as in 2024-25."
        )


def stray_days(rows: pd.DataFrame, labels: list[str], calendar: Calendar) -> list[date]:
    """Return the dates that are unlike the others, such as one day's among months."""
    days, is_named = rows["date"], rows[KIND] != ""
    is_usual = pd.Series(True, index=rows.index)
    if calendar.frequency == "week":
        shift = (days.dt.day_of_week.mode()[0] - days.dt.day_of_week + _SLACK) % 7 - _SLACK
        nearest = rows[labels].assign(week=days + pd.to_timedelta(shift, unit="D"), day=days)
        is_usual = (shift == 0) | (
            nearest.groupby([*labels, "week"])["day"].transform("nunique") == 1
        )
    elif calendar.frequency in MONTHS and not calendar.span_days:
        ends, slack = calendar.ends(days), pd.Timedelta(days=_SLACK + 1)
        edges = calendar.ends(days - slack) != ends, days + 2 * slack > ends
        usual = (edge | is_named for edge in edges)
        is_usual = next((one for one in usual if one.mean() > MIN_SHARE_ON_EDGE), is_usual)
    return sorted(set(days[~is_usual].dt.date)) if is_usual.mean() > MIN_SHARE_ON_EDGE else []


def _hint(patterns: dict[str, str], table: "UserTable") -> str | None:
    """Return the first key whose pattern is in the name of a column of dates."""
    names = [field_name(column) for column in table.date_column]
    found = (key for key, words in patterns.items() for name in names if re.search(words, name))
    return next(found, None)


def _order(cells: Collection[str], table: "UserTable") -> DateOrder | None:
    order = date_order(cells, table.date_order)
    doubtful = [cell for cell in cells if is_ambiguous(cell, order)]
    if not doubtful:
        return order
    first, second, years = map(
        set, zip(*(re.findall(r"\d+", c)[:3] for c in doubtful), strict=True)
    )
    # Nobody publishes only the first twelve days of each January.
    if all(len(year) == 4 for year in years) and (len(years) > 1 or table.period in MONTHS):
        for part, order in ((first, "dmy"), (second, "mdy")):
            if set(map(int, part)) == {1}:
                return order
    raise UserError(f"{doubtful[0]!r} could be day, month or year first. Give --date-order.")


def _numbered(cells: Collection[str], table: "UserTable") -> str:
    """Return what the second number is in dates such as 2025-03 and 202503."""
    pairs = {pair: cell for cell in cells if (pair := year_and_number(cell))}
    if not pairs:
        return "month"
    example, numbers = next(iter(pairs.values())), {number for _, number in pairs}
    said = table.period or ("week" if table.weeks else _hint(_HINTS, table))
    if len(pairs) > 1 and all(number in (year + 1, (year + 1) % 100) for year, number in pairs):
        if table.period == "year" or table.year_ends:
            return "year"
        raise UserError(
            f"{example!r} names a year that spans two, not a month. Give --period year, and its "
            "last day as in --year-ends 06-30."
        )
    if said == "week" or sum(number > 12 for number in numbers) > 1:
        if not table.weeks:
            raise UserError(
                f"{example!r} seems to number a week. Give --weeks iso (Monday to Sunday) or "
                "--weeks mmwr (Sunday to Saturday), or else --period month."
            )
        return "week"
    if said in ("quarter", "half-year") and max(numbers) <= 12 // MONTHS[said]:
        return said
    if not said and 1 < len(numbers) <= max(numbers) <= 4 and len(pairs) > len(numbers):
        raise UserError(f"{example!r} could number a month or a part of a year. Give --period.")
    return "month"


def _spacing(
    gaps: "pd.Series[float]", days: "pd.Series[pd.Timestamp]", table: "UserTable"
) -> str | None:
    """Return the period that lies between most rows, or None if they follow no calendar."""
    if gaps.empty:
        return None
    usual = float(gaps.quantile(0.25, "lower"))
    period = next((name for name, (least, most) in _GAPS.items() if least <= usual <= most), None)
    if period == "month" and len(gaps) > 2 and (gaps % 28 == 0).all():
        period = None
    is_steady = ((gaps - usual).abs() <= _SLACK).mean() > MIN_SHARE_ON_EDGE
    could_be_starts = usual > 7 and (is_steady or (days.dt.day == 1).mean() > 0.5)
    if not period and could_be_starts and not (table.period or table.dated_by == "end"):
        raise UserError(
            f"The dates are about {usual:.0f} days apart, and each could open a period that ends "
            f"later. Give --period, or {_EACH_ITS_DAY}."
        )
    return period


def _refuse_fiscal_months(rows: pd.DataFrame, labels: list[str]) -> None:
    """Refuse a table whose December and January stand side by side under one year."""
    months = rows["date"].dt.year * 12 + rows["date"].dt.month
    steps = months.groupby([rows[label] for label in labels]).diff() if labels else months.diff()
    is_wrap = (steps == -11) & (rows["date"].dt.month == 1) | (steps == 11) & (
        rows["date"].dt.month == 12
    )
    if is_wrap.sum() > 1 and (steps.abs() == 1).mean() > 0.5:
        raise UserError(
            "January follows December within one year, so the years are not the calendar's. "
            "Write each month with its calendar year."
        )


def _weekly(days: "pd.Series[pd.Timestamp]", edge: str | None, table: "UserTable") -> _Keys:
    weekday = int(days.dt.day_of_week.mode()[0])
    if edge == "start":
        return {"period": "week", "weekday": WEEKDAYS[weekday - 1]}
    if table.weeks and not edge:
        return {"period": "week", "weekday": "Sunday" if table.weeks == "iso" else "Saturday"}
    if edge:
        return {"period": "week"}
    if WEEKDAYS[weekday] in ("Sunday", "Monday"):
        raise _which_edge(f"{WEEKDAYS[weekday]}s", "week")
    # Such a date most often closes its week, but the wording and the lag must hold if it opens it.
    return {"period": "week", "when": WEEK_DATED, "lag_days": min(table.lag_days + 6, MAX_LAG_DAYS)}


def _by_months(
    days: "pd.Series[pd.Timestamp]", period: str, edge: str | None, table: "UserTable"
) -> _Keys:
    """Return the calendar of months, quarters, half-years or years, whichever month they end in."""
    if period == "year" and table.year_ends:
        if not _fall_at_ends(days, Calendar("year", year_ends=table.year_ends)):
            raise UserError(
                f"The dates neither open nor close years that end on {table.year_ends}."
            )
        return {"period": period, "year_ends": table.year_ends}
    early, late = days.dt.day <= _SLACK + 1, days.dt.days_in_month - days.dt.day < 7
    is_first, is_last = (one.mean() > MIN_SHARE_ON_EDGE for one in (early, late))
    if edge == "start" and not is_first:
        raise UserError(f"A {period} must start on a month's first day. Date each by its last day.")
    if period == "month":
        if table.period or _mark_calendar_months(days, early | late):
            return {"period": period}
        if edge == "end":
            return {"period": "irregular"}
        raise UserError(
            f"The dates are like {days.iloc[0]:%Y-%m-%d}, and each could open a month that ends in "
            f"the next. Give --period month if each is its calendar month's, or {_EACH_ITS_DAY}."
        )
    length = MONTHS[period]
    month = int(((days.dt.month - 1) % length).mode()[0]) + 1
    if early.any() and late.any() and days.dt.day_of_week.nunique() == 1:
        # Periods of whole weeks, as in a year of 52 or 53, fit no calendar of months.
        if edge != "end":
            raise _which_edge(f"like {days.iloc[0]:%Y-%m-%d}", period)
        return {"period": "irregular"}
    if is_first and month == 1 and not table.dated_by:
        edge = "start"
    elif not edge and period == "year" and is_last and month != 12 and not table.period:
        return _each_its_day(days, period)
    elif not edge and not is_last and (is_first or month != length or not table.period):
        raise _which_edge(f"like {days.iloc[0]:%Y-%m-%d}", period)
    elif not (is_first or is_last or (month == length and table.period)):
        return _each_its_day(days, period)
    last = (month - 2) % 12 + 1 if edge == "start" else month
    if period == "year":
        return {"period": period, "year_ends": f"{month_end(2001, last):%m-%d}"}
    return {"period": period, "ends_in_month": 12 - (12 - last) % length}


def _mark_calendar_months(days: "pd.Series[pd.Timestamp]", is_near_edge: "pd.Series[bool]") -> bool:
    """Tell months' first or last working days from a cycle, as of every 25th or of whole weeks."""
    is_one_day = days.dt.day.nunique() == 1 and 1 < days.iloc[0].day < 28
    is_one_weekday = days.dt.day_of_week.nunique() == 1 and days.nunique() > 2
    return is_near_edge.mean() > MIN_SHARE_ON_EDGE and not (is_one_day or is_one_weekday)


def _fall_at_ends(days: "pd.Series[pd.Timestamp]", calendar: Calendar) -> bool:
    week = pd.Timedelta(days=7)
    return (calendar.ends(days - week) != calendar.ends(days + week)).mean() > MIN_SHARE_ON_EDGE


def _each_its_day(days: "pd.Series[pd.Timestamp]", spacing: str | None) -> _Keys:
    """Return the calendar of figures that are each of one day."""
    if spacing == "year" and days.dt.strftime("%m-%d").nunique() == 1:
        return {"period": "year", "year_ends": f"{days.iloc[0]:%m-%d}", "span_days": 1}
    return {"period": "day" if spacing == "day" else "irregular"}


def _which_edge(dates: str, period: str) -> UserError:
    return UserError(
        f"The dates are {dates}, which could open a {period} or close one. Give --dated-by start "
        f"or --dated-by end, or {_EACH_ITS_DAY}."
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
