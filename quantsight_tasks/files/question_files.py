"""Reads users' own questions: files as people save them, and lists from Python."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.cells import (
    HTML_SIGN,
    NumberStyle,
    date_cell,
    html_to_text,
    is_true,
    nested_cell,
    number_cell,
    number_style,
    split_number,
    text_cell,
)
from quantsight_tasks.files.dates import DateOrder, date_order
from quantsight_tasks.files.rows import Row, column_names, tidy_fields
from quantsight_tasks.files.tables import read_rows
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.records import Question
from quantsight_tasks.replies.numbers import unit_in_answer
from quantsight_tasks.replies.units import unit_in_question

MAX_QUESTIONS = 100_000
MAX_BYTES = 200_000_000
MAX_TEXT_CHARACTERS = 100_000

ID_COLUMNS = ("id", "question_id", "qid")
# The columns that may hold each field of a question.
_COLUMNS: dict[str, tuple[str, ...]] = {name: (name,) for name in Question.model_fields} | {
    "id": ID_COLUMNS,
    "question": ("question", "question_title"),
    "answer": ("answer", "resolution"),
    "unit": ("unit", "units"),
    "background": ("background", "background_info"),
    "cutoff": ("cutoff", "cut_off", "cutoff_date", "cut_off_date"),
    "open": ("open",),
}
_HEADER = (
    (*_COLUMNS["question"], "title"),
    (*_COLUMNS["answer"], "open", "question_resolution"),
)
_REFERENCES = ("reference_lower", "reference_upper")
_KINDS = ("scheduled", "conditional")
_TITLES = ("title", "question_title", "question", "text")

_IN_THE_UNIT = ("answer", *_REFERENCES)
_DATES = ("cutoff", "resolution_date", "period_start")
_SHOWN_TO_MODELS = ("question", "unit", "background", "resolution_criteria")

# What is left of 7,236 or 4,5% in the next cell when a comma is not quoted.
_PART_OF_A_NUMBER = re.compile(r"\d[\d.,]*+%?")
_SPLIT = dict.fromkeys((*_SHOWN_TO_MODELS, "source", "domain"), r"\D{0,4}\d{1,3},\d{3}(?:\.\d+)?")
_POWER_OF_TEN = re.compile(r"1(?:,?000)*")


@dataclass(frozen=True)
class _FileStyle:
    """Holds what the file as a whole says about how to read each of its rows."""

    columns: dict[str, tuple[str, ...]]
    numbers: NumberStyle
    date_order: DateOrder | None


def read_question_file(path: Path, cutoff: date | None = None) -> tuple[list[Question], list[str]]:
    """Return the questions and the unused columns, or raise a `UserError` that lists bad rows.

    `cutoff` is for the rows that have none.
    """
    rows = _read_limited(path)
    style = _file_style(rows)
    questions, problems = [], []
    first_with_id: dict[str, Row] = {}
    for row in rows:
        fields, causes = _read_fields(row, style, cutoff)
        if "id" in fields and (first := first_with_id.setdefault(fields["id"], row)) is not row:
            has_id = row.first(style.columns["id"]) is not None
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
    known = {name for names in style.columns.values() for name in names}
    ignored = {name or "(unnamed)" for row in rows for name in row.fields if name not in known}
    return questions, sorted(ignored)


def read_question_list(given: list[object], cutoff: date | None) -> list[Question]:
    """Check a list of questions, which a retry reads from its log as dicts of their fields."""
    if not 0 < len(given) <= MAX_QUESTIONS:
        raise UserError(f"The list must hold from 1 to {MAX_QUESTIONS:,} questions.")
    questions: dict[str, Question] = {}
    problems = []
    for place, one in enumerate(given):
        try:
            question = Question.model_validate(one, extra="forbid")
        except ValidationError as error:
            causes = [": ".join([*map(str, f["loc"]), f["msg"]]) for f in error.errors()]
        else:
            question = question.model_copy(update={"cutoff": question.cutoff or cutoff})
            causes = _contradictions(vars(question))
            if question.answer is None:
                causes.append(
                    "it has no answer. Outcomes are kept beside a set's file, so give an open "
                    "set by its path, and choose its questions with eval's sample_id"
                )
            if questions.setdefault(question.id, question) is not question:
                causes.append(f"the id {question.id!r} is repeated")
        problems += [f"questions[{place}]: {cause}" for cause in causes]
    if problems:
        raise UserError("\n".join(["Mend these questions:", *problems[:20]]))
    return list(questions.values())


def _read_limited(path: Path) -> list[Row]:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB. Split it.")
    every_row = chain.from_iterable(map(_flat_rows, read_rows(path, _HEADER, is_used=_is_used)))
    rows = list(islice(every_row, MAX_QUESTIONS + 1))
    if len(rows) > MAX_QUESTIONS:
        raise UserError(f"{path} is over the limit of {MAX_QUESTIONS:,} questions. Split it.")
    if not rows:
        raise UserError(f"{path} holds no questions.")
    return rows


def _is_used(name: str, names: Collection[str]) -> bool:
    """Return whether a column, among these, may hold a field of a question."""
    if name == "title":
        return "question" not in names
    return any(name.removeprefix("question_") in own for own in _COLUMNS.values())


def _flat_rows(row: Row) -> Iterator[Row]:
    """Yield a row with the fields of its inner question beside its own, as Metaculus nests them.

    A post that holds a group of questions gives one row for each.
    """
    outer = dict(row.fields)
    group = nested_cell(outer.pop("group_of_questions", None))
    inner = nested_cell(outer.get("question"))
    if isinstance(inner, dict):
        yield replace(row, fields=_merged(outer, tidy_fields(inner)))
    elif inner is None and isinstance(group, dict) and isinstance(group.get("questions"), list):
        shared = tidy_fields(group | {"questions": None})
        outer.pop("id", None)
        for member in group["questions"]:
            own = tidy_fields(member) if isinstance(member, dict) else {}
            yield replace(row, fields=_merged(outer, shared | own))
    elif "question_resolution" in outer and row.first(_COLUMNS["answer"]) is None:
        # pandas flattens the inner question into columns such as question.resolution.
        prefixed = [name for name in outer if name.startswith("question_")]
        own = {name.removeprefix("question_"): outer.pop(name) for name in prefixed}
        yield replace(row, fields=_merged(outer, own))
    else:
        yield row


def _merged(outer: dict[str, Any], inner: dict[str, Any]) -> dict[str, Any]:
    title = next((inner[name] for name in _TITLES if name in inner), outer.get("title"))
    if "description" in inner and not inner.keys() & set(_COLUMNS["background"]):
        inner["background_info"] = inner.pop("description")
    fields = {name: cell for name, cell in (inner | outer).items() if name not in _TITLES}
    return fields | ({} if title is None else {"question": title})


def _file_style(rows: list[Row]) -> _FileStyle:
    columns = _columns_in_use(rows)
    numbers = [name for field in (*_IN_THE_UNIT, "log_floor") for name in columns.get(field, ())]
    return _FileStyle(columns, number_style(rows, numbers), _date_order(rows, columns))


def _columns_in_use(rows: list[Row]) -> dict[str, tuple[str, ...]]:
    """Return the column names for each field, leaving out columns that only share a field's name.

    A file of answered questions may well have a `kind` or `period_start` of its own.
    """
    columns = dict(_COLUMNS)
    present = set(column_names(rows))
    if not present & set(_COLUMNS["question"]):
        columns["question"] = ("title",)
    if any(map(_is_open, rows)):
        return columns

    def all_fit(name: str, read: Callable[[Any], object]) -> bool:
        try:
            return all(read(row.fields[name]) is not False for row in rows if name in row.fields)
        except ValueError:
            return False

    order = _date_order(rows, columns)
    has_reference = all(
        name in present and any(_is_number(row.fields.get(name)) for row in rows)
        for name in _REFERENCES
    )
    fits = dict.fromkeys(_REFERENCES, has_reference) | {
        "kind": all_fit("kind", lambda cell: str(cell).lower() in _KINDS),
        "series": all_fit("series", lambda cell: isinstance(cell, str | int | float)),
        "period_start": all_fit("period_start", lambda cell: date_cell(cell, order)),
        "open": all_fit("open", lambda cell: str(cell).lower() in ("false", "no", "0")),
    }
    return {name: names for name, names in columns.items() if fits.get(name, True)}


def _date_order(rows: list[Row], columns: dict[str, tuple[str, ...]]) -> DateOrder | None:
    names = [name for field in _DATES for name in columns.get(field, ())]
    return date_order(row.fields.get(name) for row in rows for name in names)


def _is_number(cell: object) -> bool:
    for style in (NumberStyle("."), NumberStyle(",")):
        with suppress(ValueError):
            number_cell(cell, style)
            return True
    return False


def _is_open(row: Row) -> bool:
    """Return whether a row has no answer yet, and says so."""
    return row.first(_COLUMNS["answer"]) is None and is_true(row.fields.get("open"))


def _read_fields(
    row: Row, style: _FileStyle, cutoff: date | None
) -> tuple[dict[str, Any], list[str]]:
    """Return a row's fields, and the causes that keep it from being a question."""
    if row.problem:
        return {}, [row.problem]
    cells = {name: row.first(names) for name, names in style.columns.items() if name != "open"}
    cells = {name: cell for name, cell in cells.items() if cell is not None}
    causes = [] if "question" in cells else ["it has no question"]
    if "answer" not in cells and not _is_open(row):
        causes.append("it has no answer; if the outcome is not known yet, set `open` to true")
    fields: dict[str, Any] = {"cutoff": cutoff} if cutoff else {}
    answer = cells.get("answer")
    fields["unit"] = unit_in_question(str(cells.get("question"))) or (
        unit_in_answer(answer) if isinstance(answer, str) else ""
    )
    # The unit is read before the numbers that are converted into it.
    for name in sorted(cells, key=lambda name: name in _IN_THE_UNIT):
        try:
            fields[name] = _read_cell(name, cells[name], fields["unit"], style)
        except ValueError as error:
            causes.append(f"{name}: {error}")
    if sum(name in cells for name in _REFERENCES) == 1:
        causes.append("give both reference_lower and reference_upper, or neither")
    causes += _contradictions(fields) + _split_answer(fields["unit"], row)
    if "id" not in fields and "question" in fields:
        dates = [str(fields.get("cutoff")), str(fields.get("resolution_date"))]
        asked = [fields["question"], fields.get("background"), *dates]
        fields["id"] = "q-" + text_hash(repr(asked), 10)
    fields.setdefault("cluster", fields.get("id"))
    return fields, causes


def _read_cell(name: str, cell: object, unit: str, style: _FileStyle) -> object:
    if name in _IN_THE_UNIT:
        return number_cell(cell, style.numbers, unit)
    if name == "log_floor":
        return number_cell(cell, style.numbers)
    if name in _DATES:
        return date_cell(cell, style.date_order)
    if name == "history_revised":
        return cell
    if name == "kind":
        if (kind := text_cell(cell).lower()) not in _KINDS:
            raise ValueError(f"{kind!r} is neither {' nor '.join(_KINDS)}")
        return kind
    text = _prompt_text(cell) if name in _SHOWN_TO_MODELS else text_cell(cell)
    if len(text) > MAX_TEXT_CHARACTERS:
        raise ValueError(f"it is over the limit of {MAX_TEXT_CHARACTERS:,} characters")
    return html_to_text(text) if HTML_SIGN.search(text) else text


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


def _contradictions(fields: dict[str, Any]) -> list[str]:
    causes = []
    cutoff, resolves = fields.get("cutoff"), fields.get("resolution_date")
    if cutoff and resolves and resolves <= cutoff:
        causes.append(f"it resolves on {resolves}, which is not after its cutoff, {cutoff}")
    lower, upper = (fields.get(name) for name in _REFERENCES)
    if lower is not None and upper is not None and lower > upper:
        causes.append(f"its reference_lower, {lower}, is above its reference_upper, {upper}")
    return causes


def _split_answer(unit: str, row: Row) -> list[str]:
    if _PART_OF_A_NUMBER.fullmatch(unit) and not _POWER_OF_TEN.fullmatch(unit):
        return [f"its unit, {unit!r}, is a number; quote an answer that holds a comma"]
    if row.separator == "," and (split := split_number(row.fields, _COLUMNS["answer"], _SPLIT)):
        return [f"its answer may be {split}, split in two; quote it, or drop the comma"]
    return []
