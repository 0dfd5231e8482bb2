"""Finds the calendar of a user's table, and refuses one whose dates could mean two things."""

from datetime import date
from typing import Any

import pandas as pd

from quantsight_tasks.defaults import MAX_LAG_DAYS
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.cells import MONTHS
from quantsight_tasks.files.dates import month_end
from quantsight_tasks.series.calendars import WEEK_DATED, WEEKDAYS, Calendar
from quantsight_tasks.series.loose_cells import KIND
from quantsight_tasks.series.periodic import MIN_SHARE_ON_EDGE
from quantsight_tasks.series.table import START_NAMES, Table
from quantsight_tasks.series.table_dates import hint
from quantsight_tasks.series.table_spacing import EACH_ITS_DAY, check_spacing

# The days from one row to the next. Some firms' quarters and years are whole weeks.
_GAPS = {
    "day": (1, 1), "week": (7, 7), "month": (28, 31), "quarter": (84, 98),
    "half-year": (178, 189), "year": (362, 371),
}  # fmt: skip
# A weekend or a holiday moves a date by up to this many days.
_SLACK = 3
_EDGE_HINTS = {
    "start": START_NAMES,
    "end": r"(?:^|_|week(?!ends?(?:$|_)))end(?:ing|ed|s)?(?:$|_|date)|^w_?e$",
}

Keys = dict[str, Any]


def find_calendar(rows: pd.DataFrame, labels: list[str], table: Table) -> Keys:
    """Return the calendar keys of a measure that fit the dates of the rows."""
    kinds = sorted(set(rows[KIND]) - {""})
    if len(kinds) > 1 and table.period not in kinds:
        named = " and ".join(f"{kind}s" for kind in kinds)
        raise UserError(f"The dates name both {named}. Choose one kind with --period.")
    kind = table.period if table.period in kinds else next(iter(kinds), "")
    if kind == "month" and len(table.date_column) + table.wide > 1:
        _refuse_fiscal_months(rows, labels)
    rows = rows[rows[KIND].isin([kind, ""])].drop_duplicates(["date", *labels]).sort_values("date")
    if table.period != "irregular" and not table.is_asked:
        # A month may stand for its quarter, but any other name says what its figure covers.
        check_spacing(rows[rows[KIND].isin(["month", ""])], labels)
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
    edge = table.dated_by or hint(_EDGE_HINTS, table)
    if period in ("day", "irregular"):
        if edge == "start" and spaced != "day" and (table.dated_by or not table.period):
            raise UserError(
                f"The dates open periods of no known length. Give --period, or {EACH_ITS_DAY}."
            )
        return _each_its_day(days, spaced)
    return _weekly(days, edge, table) if period == "week" else _by_months(days, period, edge, table)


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


def _spacing(gaps: "pd.Series[float]", days: "pd.Series[pd.Timestamp]", table: Table) -> str | None:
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
            f"later. Give --period, or {EACH_ITS_DAY}."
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


def _weekly(days: "pd.Series[pd.Timestamp]", edge: str | None, table: Table) -> Keys:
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
    days: "pd.Series[pd.Timestamp]", period: str, edge: str | None, table: Table
) -> Keys:
    """Return the calendar of months, quarters, half-years or years, whichever month they end in."""
    if table.is_asked:
        return {"period": period}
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
            f"the next. Give --period month if each is its calendar month's, or {EACH_ITS_DAY}."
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


def _each_its_day(days: "pd.Series[pd.Timestamp]", spacing: str | None) -> Keys:
    """Return the calendar of figures that are each of one day."""
    if spacing == "year" and days.dt.strftime("%m-%d").nunique() == 1:
        return {"period": "year", "year_ends": f"{days.iloc[0]:%m-%d}", "span_days": 1}
    return {"period": "day" if spacing == "day" else "irregular"}


def _which_edge(dates: str, period: str) -> UserError:
    return UserError(
        f"The dates are {dates}, which could open a {period} or close one. Give --dated-by start "
        f"or --dated-by end, or {EACH_ITS_DAY}."
    )
