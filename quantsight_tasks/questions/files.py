"""Question files as people save them."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from quantsight_tasks.errors import UserError
from quantsight_tasks.parsing.dates import parse_date
from quantsight_tasks.parsing.numbers import DecimalMark, decimal_mark_shown, parse_number
from quantsight_tasks.parsing.tables import Row, read_rows
from quantsight_tasks.parsing.units import unit_in_question
from quantsight_tasks.questions.record import Question

MAX_QUESTIONS = 100_000
MAX_BYTES = 200_000_000
MAX_TEXT_CHARACTERS = 100_000

COLUMNS = {name: (name,) for name in Question.model_fields} | {
    "id": ("id", "question_id", "qid"),
    "question": ("question", "question_title"),
    "answer": ("answer", "resolution"),
    "unit": ("unit", "units"),
    "background": ("background", "background_info"),
    "cutoff": ("cutoff", "cut_off", "cutoff_date", "cut_off_date"),
}
_HTML_TAG = re.compile(r"</(?:ul|ol|li|p|b|i|a|em|strong|div|span|h\d)>|<br ?/?>", re.IGNORECASE)


@dataclass(frozen=True)
class QuestionFile:
    questions: list[Question]
    ignored_columns: list[str]


def read_question_file(path: Path, cutoff: date | None = None) -> QuestionFile:
    """Read every row, or raise one error that lists every row with a problem."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB. Split it.")
    rows = list(
        islice(read_rows(path, [COLUMNS["question"], COLUMNS["answer"]]), MAX_QUESTIONS + 1)
    )
    if len(rows) > MAX_QUESTIONS:
        raise UserError(f"{path} is over the limit of {MAX_QUESTIONS:,} questions. Split it.")
    if not rows:
        raise UserError(f"{path} holds no questions.")
    mark = _decimal_mark(rows)
    questions, problems = [], []
    first_with_id: dict[str, Row] = {}
    for row in rows:
        fields, causes = _read_fields(row, mark, cutoff)
        if "id" in fields and (first := first_with_id.setdefault(fields["id"], row)) is not row:
            what = f"the id {fields['id']!r}" if row.first(COLUMNS["id"]) else "the question"
            causes.append(f"{what} repeats {first.place.rpartition(', ')[2]}")
        try:
            questions += [] if causes else [Question(**fields)]
        except ValidationError as error:
            causes += [f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors()]
        problems += [f"{row.place}: {cause}" for cause in causes]
    if problems:
        raise UserError("\n".join(["Mend these rows of the questions file:", *problems]))
    known = {name for names in COLUMNS.values() for name in names}
    ignored = {name or "(unnamed)" for row in rows for name in row.fields if name not in known}
    return QuestionFile(questions, sorted(ignored))


def _decimal_mark(rows: list[Row]) -> DecimalMark:
    """How to read 7,236 and 1.234: as the file's other numbers are written."""
    cells = (row.first(COLUMNS[name]) for row in rows for name in ("answer", "log_floor"))
    shown = decimal_mark_shown(cell for cell in cells if isinstance(cell, str))
    if len(shown) == 1:
        return shown.pop()
    return "unknown" if shown or any(row.separator == ";" for row in rows) else "."


def _read_fields(
    row: Row, mark: DecimalMark, cutoff: date | None
) -> tuple[dict[str, Any], list[str]]:
    if row.problem:
        return {}, [row.problem]
    fields: dict[str, Any] = {"cutoff": cutoff} if cutoff else {}
    readers: dict[str, Callable[[Any], Any]] = {
        "answer": lambda cell: _number(cell, fields["unit"], mark),
        "log_floor": lambda cell: _number(cell, "", mark),
        "cutoff": parse_date,
        "resolution_date": parse_date,
        "history_revised": lambda cell: cell,
    }
    causes = [f"it has no {n}" for n in ("question", "answer") if row.first(COLUMNS[n]) is None]
    fields["unit"] = unit_in_question(str(row.first(COLUMNS["question"])))
    for name in sorted(COLUMNS, key=lambda name: name == "answer"):
        if (cell := row.first(COLUMNS[name])) is not None:
            try:
                fields[name] = readers.get(name, _text)(cell)
            except ValueError as error:
                causes.append(f"{name}: {error}")
    known_until, resolves = fields.get("cutoff"), fields.get("resolution_date")
    if known_until and resolves and resolves <= known_until:
        causes.append(f"it resolves on {resolves}, which is not after its cutoff, {known_until}")
    if "id" not in fields and "question" in fields:
        asked = [fields["question"], fields.get("background"), str(known_until), str(resolves)]
        fields["id"] = "q-" + hashlib.sha256(repr(asked).encode()).hexdigest()[:10]
    fields.setdefault("cluster", fields.get("id"))
    return fields, causes


def _number(cell: object, unit: str, mark: DecimalMark) -> float:
    if isinstance(cell, int | float | Decimal) and not isinstance(cell, bool):
        return float(Decimal(cell))
    # Accounts write a negative number as (12) or 12-.
    if negative := re.fullmatch(r"\((.+)\)|(.+?) ?[-−]", str(cell)):
        return -abs(parse_number(negative[1] or negative[2], unit, mark))
    return parse_number(str(cell), unit, mark)


def _text(cell: object) -> str:
    # A numeric id column with a gap is saved as floats.
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    if len(text) > MAX_TEXT_CHARACTERS:
        raise ValueError(f"it is over the limit of {MAX_TEXT_CHARACTERS:,} characters")
    if _HTML_TAG.search(text):
        from markdownify import markdownify

        text = markdownify(text, escape_asterisks=False, escape_underscores=False, bullets="-")
    return text.encode(errors="replace").decode().strip()
