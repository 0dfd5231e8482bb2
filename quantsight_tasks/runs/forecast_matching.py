"""Finds the question that a row of a forecasts file is about: by its id, or its series and date."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.cells import loosely, text_cell
from quantsight_tasks.files.question_files import ID_COLUMNS
from quantsight_tasks.files.rows import Row, column_names, field_name
from quantsight_tasks.records import Question
from quantsight_tasks.runs.forecast_dates import (
    check_week_starts,
    date_checker,
    holds,
    period_reader,
)
from quantsight_tasks.sets.labels import SeriesLabels

IDS = (*ID_COLUMNS, "unique_id", "item_id", "target")
_DATES = ("target_end_date", "target_date", "ds", "timestamp", "date", "period", "month", "time")
_SERIES = ("series", "series_id", "unique_id", "item_id", "id", "location")
# What may stand between the labels of a series that has several, where one cell holds them all.
_JOINTS = ("/", "_", "-", "|", " ")
# Rows that differ in one of these forecast different things, or come from different forecasters.
_KINDS = ("target", "model", "model_id")
_SERIES_AND_DATE = re.compile(r"(.+)\.\d{4}-\d\d-\d\d")


class Unasked(NamedTuple):
    """Says in words what a row is about, and whether an earlier edition of the set asked it."""

    about: str
    is_dropped: bool


# Gives what a row is about. It raises a `ValueError` for a row that it can't read.
Matcher = Callable[[Row], Question | Unasked]


def date_columns(labels: SeriesLabels) -> list[str]:
    """Return the names of the column that dates a forecast's period, the likeliest first."""
    return [*_DATES[:2], *map(field_name, filter(None, [labels.date_column])), *_DATES[2:]]


def matching_columns(labels: SeriesLabels) -> set[str]:
    """Return the names of all the columns that may say what a row is about."""
    return {*IDS, *_SERIES, *_KINDS, *date_columns(labels), *_label_columns(labels)}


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
    match = _by_series_and_date(rows, when, questions, series_of, gone)
    own = _label_columns(labels)
    return _of_one_kind(match, [name for name in _KINDS if name in names - own - set(chosen)])


def _label_columns(labels: SeriesLabels) -> set[str]:
    return {field_name(name) for columns in labels.labels.values() for name in columns}


def _id_spellings(row: Row) -> tuple[str, ...]:
    if (cell := row.first(IDS)) is None:
        return ()
    id = text_cell(cell)
    # The exported sheet puts an apostrophe before text that a spreadsheet would run as a formula,
    # and pandas writes 7 as 7.0 in a column with a gap.
    return id, id.removeprefix("'"), id.removesuffix(".0")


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


def _by_series_and_date(
    rows: Sequence[Row],
    when: str,
    questions: Sequence[Question],
    series_of: Callable[[Row], str],
    dropped: set[str],
) -> Matcher:
    by_series = defaultdict(list)
    for question in questions:
        by_series[question.series].append(question)
    read, days = period_reader(rows), defaultdict(set)
    for row in rows:
        with suppress(ValueError):
            days[series_of(row)].add(read(row, when).last)
    check = date_checker(rows, when, read)

    def match(row: Row) -> Question | Unasked:
        period, series = read(row, when), series_of(row)
        found = [question for question in by_series.get(series, ()) if holds(question, period)]
        if len(found) > 1:
            raise ValueError(f"both {found[0].id!r} and {found[1].id!r} ask about it; give its id")
        if found:
            check(row, found[0])
            if series in days:
                check_week_starts(when, days.pop(series), by_series[series])
            return found[0]
        return Unasked(f"{series} on {period.last}", f"{series}.{period.last}" in dropped)

    return match


def _of_one_kind(match: Matcher, columns: list[str]) -> Matcher:
    """Return a matcher that stops where the matched rows differ in one of some columns."""
    seen: dict[str, str] = {}

    def checked(row: Row) -> Question | Unasked:
        found = match(row)
        for name in columns if isinstance(found, Question) else ():
            cell = text_cell(row.fields.get(name, ""))
            if (first := seen.setdefault(name, cell)) != cell:
                raise UserError(
                    f"{row.place}: the rows differ in {name}, with {first!r} and {cell!r}. Choose "
                    f"with --where {name}=VALUE, once for each value to keep."
                )
        return found

    return checked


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
