"""Finds which of a file's columns hold the fields of a question."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any

from quantsight_tasks.files.cells import NumberStyle, date_cell, is_true, nested_cell, number_cell
from quantsight_tasks.files.dates import date_order
from quantsight_tasks.files.rows import Row, column_names, tidy_fields
from quantsight_tasks.records import Question

Columns = dict[str, tuple[str, ...]]

ID_COLUMNS = ("id", "question_id", "qid")
QUESTION_COLUMNS: Columns = {name: (name,) for name in Question.model_fields} | {
    "id": ID_COLUMNS,
    "question": ("question", "question_title"),
    "answer": ("answer", "resolution"),
    "unit": ("unit", "units"),
    "background": ("background", "background_info"),
    "cutoff": ("cutoff", "cut_off", "cutoff_date", "cut_off_date"),
    "open": ("open",),
}
HEADER = (
    (*QUESTION_COLUMNS["question"], "title"),
    (*QUESTION_COLUMNS["answer"], "open", "question_resolution"),
)
REFERENCE_COLUMNS = ("reference_lower", "reference_upper")
KINDS = ("scheduled", "conditional")

_TITLES = ("title", "question_title", "question", "text")


def flat_rows(row: Row) -> Iterator[Row]:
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
    elif "question_resolution" in outer and row.first(QUESTION_COLUMNS["answer"]) is None:
        # pandas flattens the inner question into columns such as question.resolution.
        prefixed = [name for name in outer if name.startswith("question_")]
        own = {name.removeprefix("question_"): outer.pop(name) for name in prefixed}
        yield replace(row, fields=_merged(outer, own))
    else:
        yield row


def is_open(row: Row) -> bool:
    """Return whether a row has no answer yet, and says so."""
    return row.first(QUESTION_COLUMNS["answer"]) is None and is_true(row.fields.get("open"))


def is_used(name: str, names: Collection[str]) -> bool:
    """Return whether a column, among these, may hold a field of a question."""
    if name == "title":
        return "question" not in names
    return any(name.removeprefix("question_") in own for own in QUESTION_COLUMNS.values())


def columns_in_use(rows: list[Row]) -> Columns:
    """Return the column names for each field, leaving out columns that only share a field's name.

    A file of answered questions may well have a `kind` or `period_start` of its own.
    """
    columns = dict(QUESTION_COLUMNS)
    present = set(column_names(rows))
    if not present & set(QUESTION_COLUMNS["question"]):
        columns["question"] = ("title",)
    if any(map(is_open, rows)):
        return columns

    def all_fit(name: str, read: Callable[[Any], object]) -> bool:
        try:
            return all(read(row.fields[name]) is not False for row in rows if name in row.fields)
        except ValueError:
            return False

    dates = ("period_start", "resolution_date", *QUESTION_COLUMNS["cutoff"])
    order = date_order(row.fields.get(name) for row in rows for name in dates)
    has_reference = all(
        name in present and any(_is_number(row.fields.get(name)) for row in rows)
        for name in REFERENCE_COLUMNS
    )
    fits = dict.fromkeys(REFERENCE_COLUMNS, has_reference) | {
        "kind": all_fit("kind", lambda cell: str(cell).lower() in KINDS),
        "series": all_fit("series", lambda cell: isinstance(cell, str | int | float)),
        "period_start": all_fit("period_start", lambda cell: date_cell(cell, order)),
        "open": all_fit("open", lambda cell: str(cell).lower() in ("false", "no", "0")),
    }
    return {name: names for name, names in columns.items() if fits.get(name, True)}


def _merged(outer: dict[str, Any], inner: dict[str, Any]) -> dict[str, Any]:
    title = next((inner[name] for name in _TITLES if name in inner), outer.get("title"))
    if "description" in inner and not inner.keys() & set(QUESTION_COLUMNS["background"]):
        inner["background_info"] = inner.pop("description")
    fields = {name: cell for name, cell in (inner | outer).items() if name not in _TITLES}
    return fields | ({} if title is None else {"question": title})


def _is_number(cell: object) -> bool:
    for style in (NumberStyle("."), NumberStyle(",")):
        try:
            number_cell(cell, style)
        except ValueError:
            continue
        return True
    return False
