"""Reads question files as people save them."""

import re
from dataclasses import dataclass
from datetime import date
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.cells import (
    NumberStyle,
    date_cell,
    nested_cell,
    number_cell,
    number_style,
    text_cell,
)
from quantsight_tasks.files.dates import DateOrder, date_order
from quantsight_tasks.files.html_text import has_html, html_to_text
from quantsight_tasks.files.question_columns import (
    HEADER,
    KINDS,
    REFERENCE_COLUMNS,
    Columns,
    columns_in_use,
    flat_rows,
    is_open,
    is_used,
)
from quantsight_tasks.files.rows import Row
from quantsight_tasks.files.tables import read_rows
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.records import Question
from quantsight_tasks.replies.numbers import unit_in_answer
from quantsight_tasks.replies.units import unit_in_question

MAX_QUESTIONS = 100_000
MAX_BYTES = 200_000_000
MAX_TEXT_CHARACTERS = 100_000

_IN_THE_UNIT = ("answer", *REFERENCE_COLUMNS)
_DATES = ("cutoff", "resolution_date", "period_start")
_SHOWN_TO_MODELS = ("question", "unit", "background", "resolution_criteria")

# What is left of 7,236 or 4,5% in the next cell when a comma is not quoted.
_PART_OF_A_NUMBER = re.compile(r"\d[\d.,]*+%?")
_POWER_OF_TEN = re.compile(r"1(?:,?000)*")


@dataclass(frozen=True)
class _Layout:
    """Holds what the file as a whole says about how to read each of its rows."""

    columns: Columns
    numbers: NumberStyle
    date_order: DateOrder | None


def read_question_file(path: Path, cutoff: date | None = None) -> tuple[list[Question], list[str]]:
    """Return the questions and the unused columns, or raise a `UserError` that lists bad rows.

    Args:
        path: A CSV, TSV, JSON, JSON Lines, Parquet or Excel file.
        cutoff: The cutoff for the rows that have none.

    Example:
        `questions, unused = read_question_file(Path("my.csv"))`
    """
    rows = _read_limited(path)
    layout = _layout(rows)
    questions, problems = [], []
    first_with_id: dict[str, Row] = {}
    for row in rows:
        fields, causes = _read_fields(row, layout, cutoff)
        if "id" in fields and (first := first_with_id.setdefault(fields["id"], row)) is not row:
            has_id = row.first(layout.columns["id"]) is not None
            what = f"the id {fields['id']!r}" if has_id else "the question"
            causes.append(f"{what} repeats {first.place.rpartition(', ')[2]}")
        try:
            if not causes:
                questions.append(Question(**fields))
        except ValidationError as error:
            causes += [f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors()]
        problems += [f"{row.place}: {cause}" for cause in causes]
    if problems:
        raise UserError("\n".join(["Mend these rows of the questions file:", *problems]))
    known = {name for names in layout.columns.values() for name in names}
    ignored = {name or "(unnamed)" for row in rows for name in row.fields if name not in known}
    return questions, sorted(ignored)


def _read_limited(path: Path) -> list[Row]:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB. Split it.")
    every_row = (
        flat for row in read_rows(path, HEADER, is_used=is_used) for flat in flat_rows(row)
    )
    rows = list(islice(every_row, MAX_QUESTIONS + 1))
    if len(rows) > MAX_QUESTIONS:
        raise UserError(f"{path} is over the limit of {MAX_QUESTIONS:,} questions. Split it.")
    if not rows:
        raise UserError(f"{path} holds no questions.")
    return rows


def _layout(rows: list[Row]) -> _Layout:
    columns = columns_in_use(rows)
    numbers = [name for field in (*_IN_THE_UNIT, "log_floor") for name in columns.get(field, ())]
    dates = [name for field in _DATES for name in columns.get(field, ())]
    order = date_order(row.fields.get(name) for row in rows for name in dates)
    return _Layout(columns, number_style(rows, numbers), order)


def _read_fields(
    row: Row, layout: _Layout, cutoff: date | None
) -> tuple[dict[str, Any], list[str]]:
    """Return a row's fields, and the causes that keep it from being a question."""
    if row.problem:
        return {}, [row.problem]
    cells = {name: row.first(names) for name, names in layout.columns.items() if name != "open"}
    cells = {name: cell for name, cell in cells.items() if cell is not None}
    causes = [] if "question" in cells else ["it has no question"]
    if "answer" not in cells and not is_open(row):
        causes.append("it has no answer; if the outcome is not known yet, set `open` to true")
    fields: dict[str, Any] = {"cutoff": cutoff} if cutoff else {}
    answer = cells.get("answer")
    fields["unit"] = unit_in_question(str(cells.get("question"))) or (
        unit_in_answer(answer) if isinstance(answer, str) else ""
    )
    # The unit is read before the numbers that are converted into it.
    for name in sorted(cells, key=lambda name: name in _IN_THE_UNIT):
        try:
            fields[name] = _read_cell(name, cells[name], fields["unit"], layout)
        except ValueError as error:
            causes.append(f"{name}: {error}")
    if sum(name in cells for name in REFERENCE_COLUMNS) == 1:
        causes.append("give both reference_lower and reference_upper, or neither")
    causes += _contradictions(fields, row)
    if "id" not in fields and "question" in fields:
        dates = [str(fields.get("cutoff")), str(fields.get("resolution_date"))]
        asked = [fields["question"], fields.get("background"), *dates]
        fields["id"] = "q-" + text_hash(repr(asked), 10)
    fields.setdefault("cluster", fields.get("id"))
    return fields, causes


def _read_cell(name: str, cell: object, unit: str, layout: _Layout) -> object:
    if name in _IN_THE_UNIT:
        return number_cell(cell, layout.numbers, unit)
    if name == "log_floor":
        return number_cell(cell, layout.numbers)
    if name in _DATES:
        return date_cell(cell, layout.date_order)
    if name == "history_revised":
        return cell
    if name == "kind":
        if (kind := text_cell(cell).lower()) not in KINDS:
            raise ValueError(f"{kind!r} is neither {' nor '.join(KINDS)}")
        return kind
    return _plain_text(_prompt_text(cell) if name in _SHOWN_TO_MODELS else text_cell(cell))


def _contradictions(fields: dict[str, Any], row: Row) -> list[str]:
    causes = []
    cutoff, resolves = fields.get("cutoff"), fields.get("resolution_date")
    if cutoff and resolves and resolves <= cutoff:
        causes.append(f"it resolves on {resolves}, which is not after its cutoff, {cutoff}")
    lower, upper = (fields.get(name) for name in REFERENCE_COLUMNS)
    if lower is not None and upper is not None and lower > upper:
        causes.append(f"its reference_lower, {lower}, is above its reference_upper, {upper}")
    unit = fields["unit"]
    if _PART_OF_A_NUMBER.fullmatch(unit) and not _POWER_OF_TEN.fullmatch(unit):
        causes.append(f"its unit, {unit!r}, is a number; quote an answer that holds a comma")
    elif row.separator == "," and (split := _split_answer(row)):
        causes.append(f"its answer may be {split}, split in two; quote it, or drop the comma")
    return causes


def _split_answer(row: Row) -> str | None:
    """Return the answer that an unquoted thousands comma would have spread over two cells."""
    for name, following in pairwise(row.fields):
        if name in ("answer", "resolution") and following in (
            *_SHOWN_TO_MODELS,
            "source",
            "domain",
        ):
            joined = f"{row.fields[name]},{row.fields[following]}"
            if re.fullmatch(r"\D{0,4}\d{1,3},\d{3}(?:\.\d+)?", joined):
                return joined
    return None


def _prompt_text(cell: object) -> str:
    """Return a cell's text for a prompt. An object is refused, since it may hold the answer."""
    value = nested_cell(cell)
    parts = value if isinstance(value, list) else [value]
    if any(isinstance(part, dict | list | tuple) for part in parts):
        raise ValueError("it holds an object, not text; keep only the words for the model to read")
    return "\n".join(
        text_cell(part.decode() if isinstance(part, bytes) else part)
        for part in parts
        if part is not None
    )


def _plain_text(text: str) -> str:
    if len(text) > MAX_TEXT_CHARACTERS:
        raise ValueError(f"it is over the limit of {MAX_TEXT_CHARACTERS:,} characters")
    return html_to_text(text) if has_html(text) else text
