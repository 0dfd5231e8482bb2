"""Reads the date in a row of a forecasts file, and refuses one that may mean another period."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from functools import cache
from typing import NamedTuple

import pandas as pd

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.cells import read_period, text_cell
from quantsight_tasks.files.dates import DateOrder, date_order, local_day
from quantsight_tasks.files.rows import Row, column_names
from quantsight_tasks.records import Question
from quantsight_tasks.series.calendars import Calendar
from quantsight_tasks.series.table import START_NAMES

# The columns in which hubs say when a forecast was made.
HUB_ORIGINS = ("reference_date", "forecast_date", "origin_date")

_END_NAMES = r"(?:^|_|week(?!ends?(?:$|_)))end(?:ing|ed|s)?(?:$|_|date)|^w_?e$"
_EDGE_COLUMN = re.compile(r"(?:target|period|week)_(?:end|start|begin|commenc)(?:n?ing)?(?:_date)?")
# These may hold the day on which a forecast was made, with its period in another column.
_VAGUE = ("timestamp", "date", "time")
_PERIODS = ("date", "period", "week", "month", "quarter", "resolution_date")
_HORIZON = re.compile(r"(-?\d+)(?:\.0| w(?:ee)?ks?\b.*)?")
_DAY = timedelta(days=1)


class Period(NamedTuple):
    """Holds the days that a cell names. `kind` is "month" for 2026-03, and empty for one day."""

    first: date
    last: date
    kind: str


# Gives the period in one of a row's columns, or raises a `ValueError`.
PeriodReader = Callable[[Row, str], Period]


def period_reader(rows: Sequence[Row]) -> PeriodReader:
    """Return what reads a row's dates. Each column shows its own order of day and month."""

    @cache
    def order(name: str) -> DateOrder | None:
        return date_order(row.fields.get(name) for row in rows)

    def read(row: Row, name: str) -> Period:
        if (cell := row.fields.get(name)) is None:
            raise ValueError(f"its {name} is blank")
        return period(text_cell(cell), order(name))

    period = cache(_period)
    return read


def holds(question: Question, period: Period) -> bool:
    """Return whether a day is in a question's period, or a named period is just that one."""
    if not (question.resolution_date and _overlap(asked := _asked(question), period)):
        return False
    if period.kind and period[:2] != asked[:2]:
        raise ValueError(
            f"it names a {period.kind}, {period.first} to {period.last}, but the set asks about "
            f"{asked.first} to {asked.last}; if that is what it forecasts, give the date "
            f"{asked.last}"
        )
    return True


def date_checker(
    rows: Sequence[Row], when: str, read: PeriodReader
) -> Callable[[Row, Question], None]:
    """Return what refuses a row whose date, though in a question's period, may mean another."""
    names = [name for name in column_names(rows) if name != when]
    edges = list(filter(_EDGE_COLUMN.fullmatch, names))
    rivals = [name for name in names if name in _PERIODS and when in _VAGUE]

    def doubts(row: Row, asked: Period) -> Iterator[str]:
        if not (own := read(row, when)).kind:
            yield from _off_edge(when, own.last, asked)
            yield from _other_zone(when, row.fields[when], asked)
        for name in edges if asked.first < asked.last else ():
            with suppress(ValueError):
                if not (edge := read(row, name)).kind:
                    yield from _off_edge(name, edge.last, asked)
        for name in rivals:
            with suppress(ValueError):
                if not _overlap(asked, read(row, name)):
                    yield f"its {when} and its {name} are in different periods. Keep one of them"
        if origin := next((name for name in HUB_ORIGINS if name in row.fields), None):
            with suppress(ValueError):
                yield from _other_horizon(row, origin, read(row, origin).last, own.last, asked)

    def check(row: Row, question: Question) -> None:
        if doubt := next(doubts(row, _asked(question)), None):
            raise UserError(f"{row.place}: {doubt}.")

    return check


def check_week_starts(when: str, days: Collection[date], questions: Sequence[Question]) -> None:
    """Refuse a series' dates that open its weeks, but fit the set better as a day past their ends.

    A library that is told only "weekly" dates each week by a Sunday, whatever its data does.
    """
    weeks = [_asked(question) for question in questions if question.resolution_date]
    weeks = [week for week in weeks if _length(week) == 7]
    late = sorted({week.last + _DAY for week in weeks}.intersection(days))
    opened = {week.first for week in weeks}.intersection(days)
    if 0 < len(opened) < len(late) and not re.search(START_NAMES, when):
        raise UserError(
            f"The file's {when}, such as {late[0]:%A %F}, could open a week or be a day past its "
            f"end. Give each week's last day, a {late[0] - _DAY:%A}."
        )


def _period(cell: str, order: DateOrder | None) -> Period:
    day, kind = read_period(cell, order)
    calendar = Calendar(kind or "day")
    last = calendar.ends(pd.Series([pd.Timestamp(day)])).iloc[0].date()
    return Period(calendar.start(last), last, kind)


def _asked(question: Question) -> Period:
    assert question.resolution_date, "a question that a date finds has a period"
    return Period(question.period_start or question.resolution_date, question.resolution_date, "")


def _length(period: Period) -> int:
    return (period.last - period.first).days + 1


def _overlap(one: Period, other: Period) -> bool:
    return one.first <= other.last and other.first <= one.last


def _off_edge(name: str, day: date, asked: Period) -> Iterator[str]:
    """Yield a doubt where a column is named as an end or a start, and its day is not one."""
    is_end, is_start = (bool(re.search(names, name)) for names in (_END_NAMES, START_NAMES))
    side, edge = ("last", asked.last) if is_end else ("first", asked.first)
    # A period may be dated by its first or last working day.
    is_near = asked.first <= day <= asked.last and abs(edge - day).days <= min(
        _length(asked) // 4, 6
    )
    if is_end != is_start and not is_near:
        yield (
            f"its {name}, {day:%A %F}, is not the {side} day of the set's period, "
            f"{asked.first:%A %F} to {asked.last:%A %F}. Give each period's {side} day"
        )


def _other_zone(name: str, cell: object, asked: Period) -> Iterator[str]:
    day = local_day(text_cell(cell))
    # The midnight that follows a period is also a way to write its end.
    is_end = re.search(_END_NAMES, name) and asked.first < asked.last
    if day and not is_end and not asked.first <= day <= asked.last:
        yield f"its {name}, {cell}, may be {day} in its writer's time zone. Give the day alone"


def _other_horizon(row: Row, name: str, origin: date, day: date, asked: Period) -> Iterator[str]:
    horizon = _HORIZON.fullmatch(text_cell(row.first(["horizon", "target"])))
    is_stated = horizon and ("horizon" in row.fields or "ahead" in horizon[0])
    if not (horizon and is_stated) or _length(asked) != 7:
        return
    steps = int(horizon[1])
    excess = (asked.last - origin).days - 7 * steps
    # Only a reference_date fixes the week. Other horizons may count from the last known figure.
    is_wrong = excess >= 7 or (excess <= -7 and name == "reference_date")
    if is_wrong and not (abs(steps) > 1 and (day - origin).days == steps):
        yield (
            f"its horizon of {steps} from its {name}, {origin}, is not the week that ends on "
            f"{asked.last}. Mend the date or the horizon"
        )
