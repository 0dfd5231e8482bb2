"""Finds the calendar of a user's table, and refuses one whose dates could mean two things."""

import re
from collections.abc import Collection
from datetime import date
from typing import Any

import pandas as pd

from quantsight_tasks.authoring.series.calendars import MONTHS, WEEKDAYS, Calendar
from quantsight_tasks.authoring.series.periodic import MIN_SHARE_ON_EDGE
from quantsight_tasks.authoring.series.table import START_NAMES, Table
from quantsight_tasks.errors import UserError
from quantsight_tasks.parsing.dates import DateOrder, date_order, is_ambiguous, month_end
from quantsight_tasks.parsing.periods import year_and_number
from quantsight_tasks.parsing.rows import field_name

# The days from one row to the next. Some firms' quarters and years are whole weeks.
_GAPS = {
    "day": (1, 1), "week": (7, 7), "month": (28, 31), "quarter": (84, 98),
    "half-year": (178, 189), "year": (362, 371),
}  # fmt: skip
# A weekend or a holiday moves a date by up to this many days.
_SLACK = 3
_HINTS = {
    "week": r"week|wk",
    "quarter": r"quarter|qtr",
    "half-year": r"half|semester",
    "month": r"month",
}
_EDGE_HINTS = {
    "start": START_NAMES,
    "end": r"(?:^|_|week)end(?:ing|ed|s)?(?:$|_|date)|^w_?e$",
}
_EACH_ITS_DAY = "--period irregular if each figure is known on its date"

Keys = dict[str, Any]


def find_spelling(cells: Collection[str], table: Table) -> Keys:
    """Return the keys of a measure that say how to read the table's distinct dates."""
    return {"date_order": _order(cells, table), "numbered": _numbered(cells, table)}


def find_calendar(rows: pd.DataFrame, labels: list[str], table: Table) -> Keys:
    """Return the calendar keys of a measure that fit the `date` and `kind` of the rows."""
    kinds = sorted(set(rows["kind"]) - {""})
    if len(kinds) > 1 and table.period not in kinds:
        named = " and ".join(f"{kind}s" for kind in kinds)
        raise UserError(f"The dates name both {named}. Choose one kind with --period.")
    kind = table.period if table.period in kinds else next(iter(kinds), "")
    rows = (
        rows[rows["kind"].isin([kind, ""])].drop_duplicates(["date", *labels]).sort_values("date")
    )
    if kind not in ("", "month") and table.period in (None, kind):
        return {"period": kind} | (_named_year(table) if kind == "year" else {})
    days = rows["date"]
    gaps = (rows.groupby(labels)["date"].diff() if labels else days.diff()).dt.days.dropna()
    spaced = _spacing(gaps, days, table) if table.period in (None, "day", "irregular") else None
    period = table.period or spaced or ("month" if kind else "irregular")
    if kind and period not in MONTHS and not (table.period and (rows["kind"] == "").any()):
        raise UserError(f"Some dates name {kind}s, among others a {period} apart. Give --period.")
    if not table.period and labels:
        _refuse_slower_series(rows, gaps, labels, period)
    if period in ("day", "irregular"):
        if table.dated_by == "start" and spaced != "day":
            raise UserError("--dated-by start needs to know where a period ends. Give --period.")
        is_yearly = spaced == "year" and days.dt.strftime("%m-%d").nunique() == 1
        return (
            _on_one_day(days)
            if is_yearly
            else {"period": spaced if spaced == "day" else "irregular"}
        )
    edge = table.dated_by or _hint(_EDGE_HINTS, table)
    return _weekly(days, edge, table) if period == "week" else _by_months(days, period, edge, table)


def stray_days(rows: pd.DataFrame, labels: list[str], calendar: Calendar) -> list[date]:
    """Return the dates that are unlike the others, such as one day's among months."""
    days, is_named = rows["date"], rows["kind"] != ""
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


def _hint(patterns: dict[str, str], table: Table) -> str | None:
    names = [field_name(column) for column in table.date_column]
    found = (key for key, words in patterns.items() for name in names if re.search(words, name))
    return next(found, None)


def _order(cells: Collection[str], table: Table) -> DateOrder | None:
    order = date_order(cells) or table.date_order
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
    raise UserError(f"{doubtful[0]!r} could be day first or month first. Give --date-order.")


def _numbered(cells: Collection[str], table: Table) -> str:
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


def _spacing(gaps: "pd.Series[float]", days: "pd.Series[pd.Timestamp]", table: Table) -> str | None:
    """Return the period that lies between most rows, or None if they follow no calendar."""
    if gaps.empty:
        return None
    usual = float(gaps.quantile(0.25, "lower"))
    period = next((name for name, (least, most) in _GAPS.items() if least <= usual <= most), None)
    if period == "month" and len(gaps) > 2 and (gaps == 28).all():
        period = None
    is_steady = ((gaps - usual).abs() <= _SLACK).mean() > MIN_SHARE_ON_EDGE
    could_be_starts = usual > 7 and (is_steady or (days.dt.day == 1).all())
    if not period and could_be_starts and not (table.period or table.dated_by == "end"):
        raise UserError(
            f"The dates are about {usual:.0f} days apart, and each could open a period that ends "
            f"later. Give --period, or {_EACH_ITS_DAY}."
        )
    return period


def _refuse_slower_series(
    rows: pd.DataFrame, gaps: "pd.Series[float]", labels: list[str], period: str
) -> None:
    """Refuse a quarterly series among monthly ones, whose figures would be known too early."""
    own = gaps.groupby([rows[label] for label in labels]).agg(["min", "median", "size"])
    is_slower = own["min"] > 2 * Calendar(period).days  # type: ignore[arg-type]
    if (slower := own[is_slower & (own["median"] - own["min"] <= _SLACK) & (own["size"] > 3)]).size:
        raise UserError(
            f"The figures of {slower.index[0]} are {slower['min'].iloc[0]:.0f} days apart, and the "
            f"others' a {period}. Choose series with --where or --value, or give --period {period}."
        )


def _weekly(days: "pd.Series[pd.Timestamp]", edge: str | None, table: Table) -> Keys:
    weekday = int(days.dt.day_of_week.mode()[0])
    if edge == "start":
        return {"period": "week", "weekday": WEEKDAYS[weekday - 1]}
    if table.weeks and not edge:
        return {"period": "week", "weekday": "Sunday" if table.weeks == "iso" else "Saturday"}
    if not edge and WEEKDAYS[weekday] in ("Sunday", "Monday"):
        raise _which_edge(f"{WEEKDAYS[weekday]}s", "week")
    return {"period": "week"}


def _by_months(
    days: "pd.Series[pd.Timestamp]", period: str, edge: str | None, table: Table
) -> Keys:
    """Return the calendar of months, quarters, half-years or years, whichever month they end in."""
    if table.is_asked:
        return {"period": period}
    length = MONTHS[period]
    is_first = (days.dt.day <= _SLACK + 1).mean() > MIN_SHARE_ON_EDGE
    if edge == "start" and not is_first:
        raise UserError(f"A {period} must start on a month's first day. Date each by its last day.")
    if period == "month":
        return {"period": period}
    if period == "year" and table.year_ends:
        return {"period": period, "year_ends": table.year_ends}
    month = int(((days.dt.month - 1) % length).mode()[0]) + 1
    if not edge:
        is_last = (days.dt.days_in_month - days.dt.day < 7).mean() > MIN_SHARE_ON_EDGE
        if is_first and month == 1:
            edge = "start"
        elif period == "year" and is_last and month != 12 and not table.period:
            return (
                _on_one_day(days)
                if days.dt.strftime("%m-%d").nunique() == 1
                else {"period": "irregular"}
            )
        elif not is_last and (is_first or month != length):
            raise _which_edge(f"like {days.iloc[0]:%Y-%m-%d}", period)
    last = (month - 2) % 12 + 1 if edge == "start" else month
    if period == "year":
        return {"period": period, "year_ends": f"{month_end(2001, last):%m-%d}"}
    return {"period": period, "ends_in_month": 12 - (12 - last) % length}


def _named_year(table: Table) -> Keys:
    return {"year_ends": table.year_ends} if table.year_ends else {}


def _on_one_day(days: "pd.Series[pd.Timestamp]") -> Keys:
    return {"period": "year", "year_ends": f"{days.iloc[0]:%m-%d}", "span_days": 1}


def _which_edge(dates: str, period: str) -> UserError:
    return UserError(
        f"The dates are {dates}, which could open a {period} or close one. Give --dated-by start "
        f"or --dated-by end, or {_EACH_ITS_DAY}."
    )
