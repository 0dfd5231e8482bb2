"""Finds a loose measure's columns in a file, wherever its header is and however it is spelled."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.cells import Weeks, is_meant_as_date, read_period, year_and_number
from quantsight_tasks.files.rows import MAX_COLUMNS_LISTED, Header, Row, field_name, is_blank
from quantsight_tasks.files.tables import rows_under
from quantsight_tasks.progress import progress, say
from quantsight_tasks.series.declaration import Measure

MAX_ROWS = 2_000_000
MAX_LINES_ABOVE_HEADER = 10_000
# The columns that are added to a file's own: a wide table's periods, each row's place, what
# separates its cells, and why it is left out, if it is.
PERIOD, PLACE, SEPARATOR, WHY = "_period", "_place", "_separator", "_why"
_FIGURE = "_figure"
NO_DATE = "no date"

PARTIAL = re.compile(r"\b(?:partial|incomplete|in progress|[ymq]td|(?<!up )to date)\b", re.I)
_NOTE_COLUMN = re.compile(r"^$|note|status|flag|comment|remark")
_YES_OR_NO_COLUMN = re.compile(
    r"(?:is_?)?(partial|incomplete|complete)(?:_(?:period|day|week|month|quarter|year|data))?"
)


@dataclass(frozen=True)
class _Columns(Header):
    """Recognises the header of a measure's file. In a wide one, two or more names are periods."""

    is_wide: bool = False
    # What stands before a wide column's name, where the rows give the year.
    year: str = ""

    def matches(self, path: Path, cells: Sequence[object]) -> bool:
        has_periods = not self.is_wide or sum(self.is_period(str(cell)) for cell in cells) > 1
        return has_periods and super().matches(path, cells)

    def needs(self, name: str) -> bool:
        is_named = (name,) in self.required or bool(_YES_OR_NO_COLUMN.fullmatch(name))
        return is_named or (self.is_wide and self.is_period(name))

    def wanted(self) -> str:
        periods = ["a column for each period"] if self.is_wide else []
        return " and ".join([super().wanted()] * bool(self.required) + periods)

    def is_period(self, name: str) -> bool:
        """Return whether a column's name is a period, or would be one with another option."""
        return bool(name.strip()) and _is_period(f"{self.year} {name[:100]}".strip())


def loose_table(name: str, content: bytes, measure: Measure) -> pd.DataFrame:
    """Return the cells of the measure's columns, under its own names for them.

    A wide table gets a row for each cell, with its column's name in `PERIOD`.
    """
    table = _cells(name, content, _header(measure))
    own = {column: table[field_name(column)] for column in _columns(measure)}
    if measure.wide:
        own |= {PERIOD: table[PERIOD], measure.value: table[_FIGURE]}
    return pd.DataFrame(own | {column: table[column] for column in (PLACE, SEPARATOR, WHY)})


def has_columns(path: Path, measure: Measure) -> bool:
    """Return whether a file begins as one of the measure's does."""
    header = _header(measure)
    try:
        rows = islice(rows_under(header, path), 100)
        return any(all(key in row.fields for (key,) in header.required) for row in rows)
    except UserError:
        return False


def _columns(measure: Measure) -> list[str]:
    figures = [] if measure.wide else list(measure.values) or [measure.value]
    labels = [measure.by.get(label, label) for label in measure.labels_in_columns]
    others = [*measure.where, *measure.where_not, *filter(None, [measure.release])]
    return list(dict.fromkeys([*measure.date_column, *figures, *labels, *others]))


def _header(measure: Measure) -> _Columns:
    required = tuple(dict.fromkeys((field_name(column),) for column in _columns(measure)))
    year = "2000" if measure.date_column else ""
    return _Columns(required, None, MAX_LINES_ABOVE_HEADER, measure.wide, year)


# A table is read to work out its declaration, and then by that declaration.
@lru_cache(maxsize=1)
def _cells(name: str, content: bytes, header: _Columns) -> pd.DataFrame:
    keys, is_wide = [key for (key,) in header.required], header.is_wide
    records: list[dict[str, object]] = []
    unread: dict[str, None] = {}
    with progress(f"Reading {name}") as advance:
        for row in rows_under(header, Path(name), content):
            if row.problem and not _is_note(row):
                raise UserError(f"{row.place}: {row.problem}.")
            record = {k: _flat(cell) for k, cell in row.fields.items() if k in keys or not is_wide}
            record |= {
                PLACE: row.place,
                SEPARATOR: row.separator,
                WHY: NO_DATE if row.problem else "",
            }
            figures = []
            for column, cell in row.record.items() if is_wide and not row.problem else ():
                if field_name(column) not in keys and header.is_period(str(column)):
                    figures.append(
                        {PERIOD: column, _FIGURE: None if is_blank(cell) else _flat(cell)}
                    )
                elif field_name(column) not in (*keys, ""):
                    unread[str(column)] = None
            records += [record | figure for figure in figures] or [record]
            if len(records) > MAX_ROWS:
                raise UserError(
                    f"{name} has over {MAX_ROWS:,} rows. Keep only the series you want."
                )
            advance(1)
    table = pd.DataFrame(records, dtype=object)
    if table.empty:
        raise UserError(f"{name} holds no figures.")
    if absent := [key for key in (*keys, *[PERIOD] * is_wide) if key not in table]:
        what = (
            "no column for a period" if absent == [PERIOD] else f"nothing in a column {absent[0]!r}"
        )
        names = ", ".join(column for column in table.columns if not column.startswith("_"))
        raise UserError(f"{name} has {what}. It has: {names or 'no other'}.")
    for column in table.columns:
        if column not in keys and (
            _NOTE_COLUMN.search(column) or _YES_OR_NO_COLUMN.fullmatch(column)
        ):
            why = f"a mark in {column or 'a note'} as partial or a forecast"
            table.loc[_marks_unfinished(column, table[column]), WHY] = why
    if unread:
        say(f"  Columns that name no period: {', '.join(list(unread)[:MAX_COLUMNS_LISTED])}")
    return table


def _flat(cell: object) -> object:
    return str(cell) if isinstance(cell, list | dict) else cell


@lru_cache(maxsize=4096)
def _is_period(text: str) -> bool:
    for weeks in get_args(Weeks):
        with suppress(ValueError):
            return bool(year_and_number(text) or read_period(text, "mdy", weeks=weeks))
    return False


def _is_note(row: Row) -> bool:
    """Return whether a line with the wrong cells is a total or a note, and so holds no figure."""
    cells = [str(cell).strip() for cell in row.record.values()]
    if not cells:
        return False
    # A total has no date, so it opens with a blank or with its name.
    is_total = not cells[0] and any("total" in cell.lower() for cell in cells)
    is_named = re.match(r"#|(grand )?total$|(source|note|footnote)s?\b", cells[0], re.I)
    return bool(is_total or is_named) or not any(map(is_meant_as_date, cells))


def _marks_unfinished(column: str, cells: "pd.Series[Any]") -> "pd.Series[bool]":
    """Return which rows a column marks as partial or as forecasts, as `isPartial` does."""
    text = cells.astype(str).where(cells.notna(), "").str.lower()
    if named := _YES_OR_NO_COLUMN.fullmatch(column):
        yes, no = r"t(rue)?|y(es)?|1(\.0)?", r"f(alse)?|no?|0(\.0)?"
        return text.str.fullmatch(no if named[1] == "complete" else yes)
    is_marked = text.str.contains(PARTIAL) | text.str.fullmatch("f|forecast|project(ed|ion)")
    # What is said of most rows describes the series, such as a total for the year to date.
    return is_marked & (is_marked.mean() <= 0.5)
