"""Writes questions as a sheet for a forecaster to fill in."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from quantsight_tasks.records import Question

_COLUMNS = ("id", "question", "unit", "background", "resolution_criteria", "cutoff")
# A spreadsheet runs a cell that starts so as a formula, or hides its first character.
_UNSAFE_START = re.compile(r"[\t\r']|\s*[=+\-@]")


def forecast_sheet(questions: list[Question], with_background: bool, to_fill: Sequence[str]) -> str:
    """Return CSV text with a row for each question, and empty columns for its forecast."""
    hidden = () if with_background else ("background", "resolution_criteria")
    columns = [name for name in _COLUMNS if name not in hidden]
    cells = ([str(getattr(question, name) or "") for name in columns] for question in questions)
    return csv_text([[*columns, *to_fill], *([*row, *[""] * len(to_fill)] for row in cells)])


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Return rows as CSV, with an apostrophe before any text that could pass for a formula."""
    text = io.StringIO()
    csv.writer(text).writerows(map(spreadsheet_cell, row) for row in rows)
    return text.getvalue()


def spreadsheet_cell(cell: object) -> object:
    """Return a cell so that a spreadsheet shows its text as it is. Numbers stay numbers."""
    return f"'{cell}" if isinstance(cell, str) and _UNSAFE_START.match(cell) else cell
