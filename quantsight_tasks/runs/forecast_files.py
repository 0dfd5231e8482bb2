"""Reads forecasts that were made elsewhere, as people, hubs and libraries write them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

from quantsight_tasks.defaults import DEFAULT_CONFIDENCE
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.cells import (
    NumberStyle,
    date_cell,
    loosely,
    number_cell,
    number_style,
    text_cell,
)
from quantsight_tasks.files.rows import (
    Header,
    MissingHeaderError,
    Row,
    column_names,
    field_name,
    is_blank,
)
from quantsight_tasks.files.tables import rows_under
from quantsight_tasks.records import Forecast, Question
from quantsight_tasks.replies.intervals import LEVELS
from quantsight_tasks.replies.numbers import format_number
from quantsight_tasks.runs.forecast_columns import (
    ForecastLayout,
    columns_by_owner,
    find_layout,
    is_forecast_column,
    is_layout_column,
    is_quantile,
    named_columns,
    row_for_each_owner,
)
from quantsight_tasks.runs.forecast_matching import (
    HUB_ORIGINS,
    IDS,
    Matcher,
    Unasked,
    date_columns,
    find_matcher,
    matching_columns,
)
from quantsight_tasks.runs.forecast_names import column_name, joined_header
from quantsight_tasks.sets.labels import SeriesLabels

MAX_ROWS = 1_000_000
MAX_PROBLEMS_SHOWN = 50

_ORIGINS = (*HUB_ORIGINS, "cutoff")
_LAYOUTS = "id, lower and upper, or id, quantile and value. A series and a date may replace the id"


class FileForecasts(NamedTuple):
    """Holds what was read from a file.

    Attributes:
        forecasts: All that the file gives of each question, by the question's id.
        has_nine: Whether every one of them can be scored by WIS.
        left_out: How many rows are about series or periods that the set doesn't ask.
        dropped: How many of those are about questions that an earlier edition asked.
        remarks: What the user should be told.
        obstacle: The first forecast that lacks nine quantiles in order, in words.
    """

    forecasts: dict[str, Forecast]
    has_nine: bool
    left_out: int
    dropped: int
    remarks: list[str]
    obstacle: str


@dataclass
class _RowsOfQuestion:
    """Collects one question's values, with the row of each. `flaw` is in a value beyond the two."""

    question: Question
    row: Row
    values: dict[float, float] = field(default_factory=dict)
    rows: dict[float, Row] = field(default_factory=dict)
    flaw: str = ""


@dataclass(frozen=True)
class _ForecastHeader(Header):
    """Recognises a header of one or more rows: with an id, or else with a date and a forecast."""

    def names(self, above: Sequence[Sequence[object]], cells: Sequence[object]) -> list[object]:
        names = joined_header(above, cells)
        found = filter(None, map(column_name, map(str, cells)))
        # A row of levels alone, such as 0.8 and 0.9, has the sides below it.
        has_bounds = any(one.side is not None or one.is_low for one in found)
        if has_bounds and set(map(field_name, names)).isdisjoint(self.required[0]):
            # R and pandas give their index no heading. Its last level is the time.
            blanks = len(list(takewhile(is_blank, names)))
            index = ["series", "date"][2 - blanks :] if blanks <= 2 else []
            names[: len(index)] = index
        return names

    def matches(self, path: Path, cells: Sequence[object]) -> bool:
        is_by_id = self.required[0] == IDS
        others = [cell for cell in cells if not is_blank(cell) and field_name(cell) not in IDS]
        has_more = others if is_by_id else any(map(is_forecast_column, others))
        return bool(has_more) and super().matches(path, cells)

    def uses(self, heading: object, headings: Sequence[object]) -> bool:
        return bool(column_name(str(heading))) or super().uses(heading, headings)


def read_file_forecasts(
    path: Path,
    questions: Sequence[Question],
    confidence: float | None = None,
    where: Mapping[str, Sequence[str]] | None = None,
    labels: SeriesLabels | None = None,
    dropped: Collection[str] = (),
) -> FileForecasts:
    """Return a file's forecasts, or raise one `UserError` that lists its bad rows.

    Rows whose bounds are both blank are skipped. Numbers are converted into each question's unit.

    Args:
        where: The values that a row may have in some columns, named as `field_name` spells them.
        labels: How the set's own data names its series.
        dropped: The ids of the questions that only earlier editions of the set have.
    """
    labels, wanted = labels or SeriesLabels(), dict(where or {})
    rows = read_forecast_rows(path, labels, wanted)
    names = column_names(rows)
    is_in_header = "model" in wanted and "model" not in names and any(named_columns(rows))
    model = " and ".join(wanted.pop("model")) if is_in_header else ""
    rows = _chosen_rows(rows, wanted, path)
    has_series = (matching_columns(labels) - set(date_columns(labels))).intersection(names)
    needs_series = not has_series and len({question.series for question in questions}) > 1
    if needs_series and len(owners := columns_by_owner(rows, model)) > 1:
        rows = row_for_each_owner(rows, owners)
    layout = find_layout(rows, confidence, model)
    match = find_matcher(rows, questions, labels, wanted, dropped)
    forecasts, unasked = _collect(rows, layout, match)
    if not forecasts:
        raise UserError(_why_empty(path, layout, unasked, questions))
    obstacle = next(filter(None, map(_obstacle_to_wis, forecasts)), "")
    remarks = [*islice(_later_origins(forecasts), 1), *_left_out(unasked)]
    is_at_90 = layout.confidence == DEFAULT_CONFIDENCE
    has_more = any(one.values.keys() - {0.05, 0.5, 0.95} or one.flaw for one in forecasts)
    if obstacle and is_at_90 and has_more:
        remarks.append(
            f"Only the intervals are scored, since WIS needs nine quantiles. {obstacle}."
        )
    has_nine, gone = is_at_90 and not obstacle, sum(row.is_dropped for row in unasked)
    by_id = {
        one.question.id: Forecast(dict(sorted(one.values.items())), layout.confidence, has_nine)
        for one in forecasts
    }
    return FileForecasts(by_id, has_nine, len(unasked), gone, remarks, obstacle)


def read_forecast_rows(path: Path, labels: SeriesLabels, chosen: Collection[str] = ()) -> list[Row]:
    """Return the rows below the header that names an id, or else a date and a forecast."""
    known = {*matching_columns(labels), *chosen, "unit"}

    def is_used(name: str, names: Collection[str]) -> bool:
        return name in known or is_layout_column(name, names)

    for keys in (IDS, tuple(date_columns(labels))):
        try:
            header = _ForecastHeader([keys], is_used=is_used)
            rows = list(islice(rows_under(header, path), MAX_ROWS + 1))
        except MissingHeaderError as error:
            found = error.found
            continue
        if len(rows) > MAX_ROWS:
            raise UserError(f"{path} is over the limit of {MAX_ROWS:,} rows. Keep fewer quantiles.")
        return rows
    raise UserError(f"{path} {found}. Name its columns {_LAYOUTS}.")


def _chosen_rows(rows: list[Row], where: Mapping[str, Sequence[str]], path: Path) -> list[Row]:
    """Keep the rows that `--where` asks for, and those that can't be read."""
    for name, values in where.items():
        cells = dict.fromkeys(text_cell(row.fields[name]) for row in rows if name in row.fields)
        if not cells:
            names = column_names(rows)
            raise UserError(f"{path} has no column {name!r}. It has: {', '.join(names)}.")
        if absent := [value for value in values if loosely(value) not in map(loosely, cells)]:
            some = ", ".join(map(repr, islice(cells, 20)))
            raise UserError(
                f"No row of {path} has the {name} {absent[0]!r}. Its rows have: {some}."
            )
        kept = {cell for cell in cells if loosely(cell) in map(loosely, values)}
        rows = [row for row in rows if row.problem or text_cell(row.fields.get(name, "")) in kept]
    return rows


def _collect(
    rows: list[Row], layout: ForecastLayout, match: Matcher
) -> tuple[list[_RowsOfQuestion], list[Unasked]]:
    """Return each question's forecast, and what each row that the set doesn't ask is about."""
    style = number_style(rows, layout.number_columns)
    forecasts: dict[str, _RowsOfQuestion] = {}
    unasked: list[Unasked] = []
    problems: dict[str, str] = {}
    for row in rows:
        # One line is enough for a question that has a row for each of many quantiles.
        key = text_cell(row.first(IDS) or row.place)
        try:
            if row.problem:
                raise ValueError(row.problem)
            if not (cells := layout.cells(row)):
                continue
            if isinstance(question := match(row), Unasked):
                unasked.append(question)
                continue
            key = question.id
            _check_unit(row, question)
            forecast = forecasts.setdefault(key, _RowsOfQuestion(question, row))
            _add(forecast, cells, row, layout, style)
        except UserError:
            raise
        except ValueError as error:
            problems.setdefault(key, f"{row.place}: {error}")
    for id, forecast in forecasts.items():
        for cause in _faults(forecast, layout):
            problems.setdefault(id, f"{forecast.row.place}: {id!r} {cause}")
    if problems:
        lines = ["Mend these rows of the forecasts file:", *problems.values()]
        if (unshown := len(problems) - MAX_PROBLEMS_SHOWN) > 0:
            lines[-unshown:] = [f"... and {unshown:,} more."]
        raise UserError("\n".join(lines))
    return list(forecasts.values()), unasked


def _check_unit(row: Row, question: Question) -> None:
    unit = text_cell(row.fields.get("unit", "")).removeprefix("'")
    if unit and question.unit and unit.lower() != question.unit.removeprefix("'").lower():
        raise ValueError(f"its unit is {unit!r}, but the question's is {question.unit!r}")


def _add(
    forecast: _RowsOfQuestion,
    cells: dict[float, object],
    row: Row,
    layout: ForecastLayout,
    style: NumberStyle,
) -> None:
    sides = dict(zip(layout.bounds, ("lower", "upper"), strict=True))
    for level, cell in cells.items():
        earlier = forecast.rows.setdefault(level, row)
        if earlier is not row and level in sides:
            raise _repeat(forecast.question, earlier, row, layout)
        try:
            if earlier is not row:
                raise ValueError("it is given twice")
            forecast.values[level] = number_cell(cell, style, forecast.question.unit)
        except ValueError as error:
            if level in sides:
                raise ValueError(f"{sides[level]}: {error}") from None
            forecast.values.pop(level, None)
            if level in LEVELS:
                forecast.flaw = f"{row.place}: its {level:g} quantile: {error}"


def _repeat(question: Question, earlier: Row, row: Row, layout: ForecastLayout) -> ValueError:
    """Return the error for a second forecast. One that `--where` could mend stops the reading."""
    repeat = f"the id {question.id!r} repeats {earlier.place.rpartition(', ')[2]}"
    differing = [
        name
        for name, cell in row.fields.items()
        if name
        and earlier.fields.get(name) != cell
        and not (is_forecast_column(name) or name in layout.levels)
    ]
    if not differing:
        return ValueError(f"{repeat}; keep one forecast for it")
    return UserError(
        f"{row.place}: {repeat}. The two differ in {', '.join(differing[:4])}. Keep one forecast "
        "for each series and period. To choose a target, a model or the like, give --where "
        "COLUMN=VALUE."
    )


def _faults(forecast: _RowsOfQuestion, layout: ForecastLayout) -> Iterator[str]:
    values, levels = forecast.values, layout.bounds
    if values.keys().isdisjoint(levels) and (other := layout.other_level(forecast.row)):
        yield f"has no {layout.confidence * 100:g}% interval: {other}"
    for side, level in zip(("lower", "upper"), levels, strict=True):
        if level not in values:
            hint = f"{level:.6g} quantile; add it, or give another --confidence"
            yield f"has no {hint if is_quantile(forecast.row) else f'{side} bound'}"
            return
    if values[levels[0]] > values[levels[1]]:
        lower, upper = (format_number(values[level]) for level in levels)
        yield f"has reversed bounds: the lower, {lower}, is above the upper, {upper}"


def _left_out(unasked: list[Unasked]) -> Iterator[str]:
    for is_dropped, what in (
        (True, "questions that this edition of the set has dropped"),
        (False, "series or periods that the set doesn't ask"),
    ):
        if rows := [row.about for row in unasked if row.is_dropped == is_dropped]:
            yield f"Left out {len(rows):,} of the rows, which are about {what}, such as {rows[0]}."


def _why_empty(
    path: Path, layout: ForecastLayout, unasked: list[Unasked], questions: Sequence[Question]
) -> str:
    if unasked and all(row.is_dropped for row in unasked):
        return (
            f"Every forecast in {path} is about a question that this edition of the set has "
            f"dropped, such as {unasked[0].about}. `quantsight questions export` writes those "
            "that it asks."
        )
    if unasked:
        asked = next(question for question in questions if question.series)
        said = (
            f"No row of {path} is about what the set asks. Its first is about {unasked[0].about}, "
            f"and the set asks about the likes of {asked.series} on {asked.resolution_date}."
        )
        return " ".join([said, *_left_out([row for row in unasked if row.is_dropped])])
    low, high = layout.bounds
    if (levels := sorted(set(layout.levels.values()))) and not {low, high} & set(levels):
        return (
            f"{path} has the quantiles {', '.join(f'{level:g}' for level in levels)}, but not "
            f"{low:g} and {high:g}. Add them, or give another --confidence."
        )
    return f"{path} holds no forecast. Fill in its quantiles, as P5, or its lower and upper."


def _obstacle_to_wis(forecast: _RowsOfQuestion) -> str:
    if forecast.flaw:
        return forecast.flaw
    place, values = f"{forecast.row.place}: {forecast.question.id!r}", forecast.values
    if missing := [f"{level:g}" for level in LEVELS if level not in values]:
        return f"{place} lacks {', '.join(missing)}"
    crossed = (pair for pair in pairwise(LEVELS) if values[pair[0]] > values[pair[1]])
    return next((f"{place} has its {a:g} quantile above its {b:g}" for a, b in crossed), "")


def _later_origins(forecasts: list[_RowsOfQuestion]) -> Iterator[str]:
    for forecast, name in ((one, name) for one in forecasts for name in _ORIGINS):
        if (cutoff := forecast.question.cutoff) and name in forecast.row.fields:
            with suppress(ValueError):
                if (day := date_cell(forecast.row.fields[name])) > cutoff:
                    yield (
                        f"The file's {name}, {day}, is after the set's cutoff, {cutoff}. Its "
                        "forecaster may have known more than a model is shown."
                    )
