"""Reads a user's file of answers to open questions."""

import re
from collections.abc import Sequence
from datetime import date
from itertools import pairwise
from pathlib import Path

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.cells import is_true, number_cell, number_style, text_cell
from quantsight_tasks.files.question_files import ID_COLUMNS
from quantsight_tasks.files.rows import Row, field_name
from quantsight_tasks.files.tables import read_rows
from quantsight_tasks.records import Question
from quantsight_tasks.sets.outcomes import Outcome, Outcomes

_ANSWER_COLUMNS = ("answer", "resolution", "outcome", "value")
_SPLIT_THOUSANDS = re.compile(r"[^\d,]*\d{1,3},\d{3}(?!\d).*")
_SPLIT_DECIMALS = re.compile(r"[^\d,]*\d[\d.]*,\d\d?%?")


def read_answers(path: Path, questions: Sequence[Question], today: date) -> list[Outcome]:
    """Read rows of `id` and `answer`, or raise one error that lists every row with a problem.

    A blank answer is still pending. The word "void", or a true `void` field, voids a question.
    """
    used = (*ID_COLUMNS, *_ANSWER_COLUMNS, "void")
    rows = list(read_rows(path, [ID_COLUMNS, _ANSWER_COLUMNS], None, lambda name, _: name in used))
    style = number_style([row for row in rows if not _is_void(row)], _ANSWER_COLUMNS)
    by_id = {question.id: question for question in questions}
    outcomes = Outcomes()
    problems = []
    for row in rows:
        try:
            question = _question(row, by_id)
            if row.first(_ANSWER_COLUMNS) is None and not _is_void(row):
                continue
            _refuse_split_number(row)
            cell = row.first(_ANSWER_COLUMNS)
            answer = None if _is_void(row) else number_cell(cell, style, question.unit)
            if (earlier := outcomes.of(question)) and earlier.answer != answer:
                raise ValueError(f"an earlier row gives {question.id!r} another answer")
            source = text_cell(row.first(["source"]) or row.place)
            outcomes.put(earlier or Outcome.of(question, answer, source, today))
        except ValueError as problem:
            problems.append(f"{row.place}: {problem}")
    if problems:
        raise UserError("\n".join(["Mend these rows of the answers file:", *problems]))
    return list(outcomes)


def _question(row: Row, by_id: dict[str, Question]) -> Question:
    if row.problem:
        raise ValueError(row.problem)
    if row.first(ID_COLUMNS) is None:
        raise ValueError("it has no id")
    if (question_id := text_cell(row.first(ID_COLUMNS))) not in by_id:
        raise ValueError(f"the set has no question with the id {question_id!r}")
    return by_id[question_id]


def _refuse_split_number(row: Row) -> None:
    """Refuse an answer that an unquoted comma may have spread over two cells, as in 1,200."""
    cells = row.record.items() if row.separator == "," else ()
    for (name, cell), (next_name, following) in pairwise(cells):
        joined = f"{str(cell).strip()},{str(following).rstrip()}"
        # One or two digits are no source, but may well be a page or a flag.
        is_decimal = field_name(next_name) == "source" and _SPLIT_DECIMALS.fullmatch(joined)
        is_unquoted_answer = field_name(name) in _ANSWER_COLUMNS and "," not in str(cell)
        if is_unquoted_answer and (is_decimal or _SPLIT_THOUSANDS.fullmatch(joined)):
            raise ValueError(
                f"its answer may be {joined}, split in two; drop the comma, or put a word before "
                f"the next cell's {following}"
            )


def _is_void(row: Row) -> bool:
    return str(row.first(_ANSWER_COLUMNS)).lower() == "void" or is_true(row.first(["void"]))
