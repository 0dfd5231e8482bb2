"""Finds the question that a row of a forecasts file is about: by its id, or its series and date.

A date that may mean another period is refused.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from functools import cache
from itertools import product
from typing import NamedTuple

import pandas as pd

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.cells import loosely, read_period, text_cell
from quantsight_tasks.files.dates import DateOrder, date_order, local_day
from quantsight_tasks.files.question_files import ID_COLUMNS
from quantsight_tasks.files.rows import Row, column_names, field_name
from quantsight_tasks.records import Question
from quantsight_tasks.series.calendars import Calendar
from quantsight_tasks.series.table_calendar import END_NAMES, START_NAMES
from quantsight_tasks.sets.history_table import series_at_cutoff
from quantsight_tasks.sets.labels import SeriesLabels

IDS = (*ID_COLUMNS, "unique_id", "item_id", "target")
# The columns in which hubs say when a forecast was made.
HUB_ORIGINS = ("reference_date", "forecast_date", "origin_date")

_DATES = (
    "target_end_date", "target_date", "ds", "timestamp", "date", "period", "month", "time", "week",
    "quarter", "year", "index", "unnamed_0", "index_level_0",
)  # fmt: skip
_SERIES = ("series", "series_id", "unique_id", "item_id", "id", "location")
# What may stand between the labels of a series that has several, where one cell holds them all.
_JOINTS = ("/", "_", "-", "|", " ")
# Rows that differ in one of these forecast different things, or come from different forecasters.
_KINDS = ("target", "model", "model_id")
_SERIES_AND_DATE = re.compile(r"(.+)\.\d{4}-\d\d-\d\d")

_EDGE_COLUMN = re.compile(r"(?:target|period|week)_(?:end|start|begin|commenc)(?:n?ing)?(?:_date)?")
# These may hold the day on which a forecast was made, with its period in another column.
_VAGUE = ("timestamp", "date", "time")
_PERIODS = ("date", "period", "week", "month", "quarter", "resolution_date")
_HORIZON = re.compile(r"(-?\d+)(?:\.0| w(?:ee)?ks?\b.*)?")
# As pandas writes a week.
_FIRST_AND_LAST = re.compile(r"(\d{4}-\d\d-\d\d)(?:/| to )(\d{4}-\d\d-\d\d)")
_DAY = timedelta(days=1)


class Unasked(NamedTuple):
    """Says in words what a row is about, and whether an earlier edition of the set asked it."""

    about: str
    is_dropped: bool


# Gives what a row is about. It raises a `ValueError` for a row that it can't read.
Matcher = Callable[[Row], Question | Unasked]


class _DayRange(NamedTuple):
    """Holds the days that a cell names. `kind` is "month" for 2026-03, and empty for one day."""

    first: date
    last: date
    kind: str

    @property
    def length(self) -> int:
        return (self.last - self.first).days + 1

    def overlaps(self, other: "_DayRange") -> bool:
        return self.first <= other.last and other.first <= self.last


class _RowDates:
    """Reads the dates in a file's rows. Each column shows its own order of day and month."""

    def __init__(self, rows: Sequence[Row], when: str) -> None:
        others = [name for name in column_names(rows) if name != when]
        self._when = when
        self._edges = list(filter(_EDGE_COLUMN.fullmatch, others))
        self._rivals = [name for name in others if name in _PERIODS and when in _VAGUE]
        self._order = cache(lambda name: date_order(row.fields.get(name) for row in rows))
        self._days_named = cache(_days_named)

    def read(self, row: Row, name: str) -> _DayRange:
        """Return the days in one of a row's columns, or raise a `ValueError`."""
        if (cell := row.fields.get(name)) is None:
            raise ValueError(f"its {name} is blank")
        return self._days_named(text_cell(cell), self._order(name))

    def doubts(self, row: Row, asked: _DayRange) -> Iterator[str]:
        """Yield the signs that a row whose date is in the asked period may mean another."""
        when = self._when
        if not (own := self.read(row, when)).kind:
            yield from _off_edge(when, own.last, asked)
            yield from _other_zone(when, row.fields[when], asked)
        for name in self._edges if asked.first < asked.last else ():
            with suppress(ValueError):
                if not (edge := self.read(row, name)).kind:
                    yield from _off_edge(name, edge.last, asked)
        for name in self._rivals:
            with suppress(ValueError):
                if not asked.overlaps(self.read(row, name)):
                    yield f"its {when} and its {name} are in different periods. Keep one of them"
        if name := next((name for name in HUB_ORIGINS if name in row.fields), ""):
            with suppress(ValueError):
                yield from _other_horizon(row, name, self.read(row, name).last, own.last, asked)


def find_matcher(
    rows: Sequence[Row],
    questions: Sequence[Question],
    labels: SeriesLabels,
    chosen: Collection[str] = (),
    dropped: Collection[str] = (),
) -> Matcher:
    """Return how to match a file's rows: by id if any has a question's, or if none has a date.

    `chosen` names the columns whose values the user has picked, and `dropped` holds the ids that
    only earlier editions of the set have.
    """
    by_id = {question.id: question for question in questions}
    names, gone = set(column_names(rows)), set(dropped)
    when = next((name for name in date_columns(labels) if name in names), None)
    has_ids = any(id in by_id or id in gone for row in rows for id in _id_spellings(row))
    if when is None or has_ids or not any(question.series for question in questions):
        return _by_id(by_id, gone)
    series_of = _series_finder(names, questions, labels, gone)
    settled = {*_label_columns(labels), *chosen}
    kinds = [name for name in _KINDS if name in names - settled]
    return _by_series_and_date(rows, when, kinds, questions, series_of, gone)


def date_columns(labels: SeriesLabels) -> list[str]:
    """Return the names of the column that dates a forecast's period, the likeliest first."""
    return [*_DATES[:2], *map(field_name, filter(None, [labels.date_column])), *_DATES[2:]]


def matching_columns(labels: SeriesLabels) -> set[str]:
    """Return the names of all the columns that may say what a row is about."""
    return {*IDS, *_SERIES, *_KINDS, *date_columns(labels), *_label_columns(labels)}


def _label_columns(labels: SeriesLabels) -> set[str]:
    return {field_name(name) for columns in labels.labels.values() for name in columns}


def _by_id(by_id: dict[str, Question], dropped: set[str]) -> Matcher:
    series = {question.series for question in by_id.values() if question.series}

    def match(row: Row) -> Question | Unasked:
        if not (spellings := _id_spellings(row)):
            raise ValueError("it has no id")
        if question := next((by_id[known] for known in spellings if known in by_id), None):
            return question
        id, is_dropped = spellings[0], not dropped.isdisjoint(spellings)
        if is_dropped or ((period := _SERIES_AND_DATE.fullmatch(id)) and period[1] in series):
            return Unasked(id, is_dropped)
        raise ValueError(f"no question in the set has the id {id!r}")

    return match


def _id_spellings(row: Row) -> tuple[str, ...]:
    if (cell := row.first(IDS)) is None:
        return ()
    id = text_cell(cell)
    # The exported sheet puts an apostrophe before text that a spreadsheet would run as a formula,
    # and pandas writes 7 as 7.0 in a column with a gap.
    return id, id.removeprefix("'"), id.removesuffix(".0")


def _by_series_and_date(
    rows: Sequence[Row],
    when: str,
    kinds: list[str],
    questions: Sequence[Question],
    find_series: Callable[[Row], str],
    dropped: set[str],
) -> Matcher:
    """Match rows by the date in the column `when`. Those that match must agree in `kinds`."""
    by_series = defaultdict(list)
    for question in (question for question in questions if question.series):
        by_series[question.series].append(question)
        by_series[series_at_cutoff(question)].append(question)

    def exported_name(row: Row) -> str:
        return next((id for id in _id_spellings(row) if id in by_series), "")

    def series_of(row: Row) -> str:
        return exported_name(row) or find_series(row)

    dates, days = _RowDates(rows, when), defaultdict(set)
    for row in rows:
        with suppress(ValueError):
            days[series_of(row)].add(dates.read(row, when).last)
    first_kinds: dict[str, str] = {}

    def match(row: Row) -> Question | Unasked:
        period, series = dates.read(row, when), series_of(row)
        found = [question for question in by_series.get(series, ()) if _holds(question, period)]
        if found and exported_name(row):
            # A history dates periods by their last days. Those over a year long overlap the next.
            ending = [one for one in found if one.resolution_date == period.last]
            found = ending or [one for one in found if _asked(one).length <= 366]
        if not found:
            return Unasked(f"{series} on {period.last}", f"{series}.{period.last}" in dropped)
        if len(found) > 1:
            raise ValueError(f"both {found[0].id!r} and {found[1].id!r} ask about it; give its id")
        if doubt := next(dates.doubts(row, _asked(found[0])), None):
            raise UserError(f"{row.place}: {doubt}.")
        if series in days:
            _check_week_starts(when, days.pop(series), by_series[series])
        for name in kinds:
            cell = text_cell(row.fields.get(name, ""))
            if (first := first_kinds.setdefault(name, cell)) != cell:
                raise UserError(
                    f"{row.place}: the rows differ in {name}, with {first!r} and {cell!r}. Choose "
                    f"with --where {name}=VALUE, once for each value to keep."
                )
        return found[0]

    return match


def _series_finder(
    names: set[str], questions: Sequence[Question], labels: SeriesLabels, dropped: set[str]
) -> Callable[[Row], str]:
    """Return what gives a row's series by its id or, where the set lacks it, in the row's words."""
    asked = list(dict.fromkeys(question.series for question in questions if question.series))
    gone = [found[1] for id in dropped if (found := _SERIES_AND_DATE.fullmatch(id))]
    known = {
        id: {field_name(name): cells for name, cells in labels.labels.get(id, {}).items()}
        for id in [*asked, *gone]
    }
    own = [name for name in known[asked[0]] if name in names]
    columns = own or [name for name in _SERIES if name in names][:1]
    # The one series of a table with no labels goes by any name, which Nixtla's libraries need.
    if len(asked) == 1 and (not columns or labels.labels.get(asked[0]) == {}):
        return lambda row: asked[0]
    if not columns:
        needed = ", ".join(known[asked[0]]) or f"series, with ids such as {asked[0]}"
        raise UserError(
            f"The set asks about {len(asked):,} series, and the file doesn't say which a row is "
            f"about. Add the column {needed}."
        )
    exact: dict[tuple[str, ...], set[str]] = defaultdict(set)
    loose: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for id, own_labels in known.items():
        for cells in _spellings(id, own_labels, own):
            exact[cells].add(id)
            loose[tuple(map(loosely, cells))].add(id)

    def series_of(row: Row) -> str:
        if blank := [name for name in columns if name not in row.fields]:
            raise ValueError(f"its {blank[0]} is blank")
        cells = tuple(text_cell(row.fields[name]) for name in columns)
        first, *others = sorted(
            exact.get(cells)
            or loose.get(tuple(map(loosely, cells)))
            or [f"{', '.join(columns)} {', '.join(cells)!r}"]
        )
        if others:
            raise ValueError(f"it could be about {first} or {others[0]}; add what tells them apart")
        return first

    return series_of


def _spellings(id: str, labels: dict[str, list[str]], own: list[str]) -> Iterator[tuple[str, ...]]:
    """Yield the ways to name a series: in its `own` columns, or else in one cell."""
    if len(own) <= 1:
        yield (id,)
    if own:
        yield from product(*(labels.get(name, []) for name in own))
    elif labels:
        yield from (
            (joint.join(cells),) for cells in product(*labels.values()) for joint in _JOINTS
        )


def _days_named(cell: str, order: DateOrder | None) -> _DayRange:
    if days := _FIRST_AND_LAST.fullmatch(cell):
        return _DayRange(date.fromisoformat(days[1]), date.fromisoformat(days[2]), "period")
    day, kind = read_period(cell, order)
    calendar = Calendar(kind or "day")
    last = calendar.ends(pd.Series([pd.Timestamp(day)])).iloc[0].date()
    return _DayRange(calendar.start(last), last, kind)


def _asked(question: Question) -> _DayRange:
    assert question.resolution_date, "a question that a date finds has a period"
    return _DayRange(
        question.period_start or question.resolution_date, question.resolution_date, ""
    )


def _holds(question: Question, period: _DayRange) -> bool:
    """Return whether a day is in a question's period, or a named period is just that one."""
    if not (question.resolution_date and period.overlaps(asked := _asked(question))):
        return False
    if period.kind and period[:2] != asked[:2]:
        raise ValueError(
            f"it names a {period.kind}, {period.first} to {period.last}, but the set asks about "
            f"{asked.first} to {asked.last}; if that is what it forecasts, give the date "
            f"{asked.last}"
        )
    return True


def _check_week_starts(when: str, days: Collection[date], questions: Sequence[Question]) -> None:
    """Refuse a series' dates that open its weeks, but fit the set better as a day past their ends.

    A library that is told only "weekly" dates each week by a Sunday, whatever its data does.
    """
    weeks = [_asked(question) for question in questions if question.resolution_date]
    weeks = [week for week in weeks if week.length == 7]
    late = sorted({week.last + _DAY for week in weeks}.intersection(days))
    opened = {week.first for week in weeks}.intersection(days)
    if 0 < len(opened) < len(late) and not re.search(START_NAMES, when):
        raise UserError(
            f"The file's {when}, such as {late[0]:%A %F}, could open a week or be a day past its "
            f"end. Give each week's last day, a {late[0] - _DAY:%A}."
        )


def _off_edge(name: str, day: date, asked: _DayRange) -> Iterator[str]:
    """Yield a doubt where a column is named as an end or a start, and its day is not one."""
    is_end, is_start = (bool(re.search(names, name)) for names in (END_NAMES, START_NAMES))
    side, edge = ("last", asked.last) if is_end else ("first", asked.first)
    # A period may be dated by its first or last working day.
    is_near = asked.first <= day <= asked.last and abs(edge - day).days <= min(asked.length // 4, 6)
    if is_end != is_start and not is_near:
        yield (
            f"its {name}, {day:%A %F}, is not the {side} day of the set's period, "
            f"{asked.first:%A %F} to {asked.last:%A %F}. Give each period's {side} day"
        )


def _other_zone(name: str, cell: object, asked: _DayRange) -> Iterator[str]:
    day = local_day(text_cell(cell))
    # The midnight that follows a period is also a way to write its end.
    is_end = re.search(END_NAMES, name) and asked.first < asked.last
    if day and not is_end and not asked.first <= day <= asked.last:
        yield f"its {name}, {cell}, may be {day} in its writer's time zone. Give the day alone"


def _other_horizon(row: Row, name: str, origin: date, day: date, asked: _DayRange) -> Iterator[str]:
    horizon = _HORIZON.fullmatch(text_cell(row.first(["horizon", "target"])))
    is_stated = horizon and ("horizon" in row.fields or "ahead" in horizon[0])
    if not (horizon and is_stated) or asked.length != 7:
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
