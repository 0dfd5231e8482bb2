"""Defines the `Row` that every file format gives, and recognises a table's header row."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from statistics import multimode
from typing import Any

from quantsight_tasks.errors import UserError

MAX_COLUMNS_LISTED = 40

# news-please writes a missing value as the word None.
_BLANKS = frozenset(("", "None", "null", "NULL", "NaN", "NaT", "N/A", "#N/A"))

# Says whether a column is read, given its name and those of all the columns.
IsUsed = Callable[[str, Collection[str]], bool]


class MissingHeaderError(UserError):
    """Reports that a table has no row that names the required columns.

    `found` says what it has in their place, to follow the file's name or "it".
    """

    def __init__(self, path: Path, wanted: str, found: str) -> None:
        super().__init__(f"{path} {found}. It needs {wanted}.")
        self.found = found


@dataclass(frozen=True)
class Row:
    """Holds one record of a file, or the reason why it can't be read.

    Attributes:
        place: The file and the line or row, for messages.
        fields: The values that are not blank, under names spelled by `field_name`.
        problem: Why the record can't be read, if it can't.
        separator: What separates the cells, in a format whose numbers may be text.
        record: The record with the file's own names. A line that can't be read has its cells here.
        envelope: What a JSON file holds around its list of records.
    """

    place: str
    fields: dict[str, Any] = field(default_factory=dict)
    problem: str | None = None
    separator: str | None = None
    record: dict[Any, Any] = field(default_factory=dict)
    envelope: dict[Any, Any] = field(default_factory=dict)

    def first(self, names: Iterable[str]) -> Any:
        """Return the value of the first of these fields that the row has, or None."""
        return next((self.fields[name] for name in names if name in self.fields), None)


@dataclass(frozen=True)
class Header:
    """Recognises a header row: it has a name from each of `required`, and one passing `also`.

    It is looked for in the first `lines` lines, of which comments that start with # don't count.
    `is_used` tells the columns in which a workbook's formulas must have results. By default, all.
    """

    required: Sequence[Collection[str]]
    also: Callable[[str], bool] | None = None
    lines: int = 30
    is_used: IsUsed | None = field(default=None, kw_only=True)

    def names(self, above: Sequence[Sequence[object]], cells: Sequence[Any]) -> list[Any]:
        """Return the names that a row would give as the header, below these rows."""
        return list(cells)

    def matches(self, path: Path, cells: Sequence[object]) -> bool:
        """Return whether these cells are the header. One with a repeated name is refused."""
        names = [field_name(str(cell)[:200]) for cell in cells if cell is not None]
        if not all(set(choices) & set(names) for choices in self.required):
            return False
        if self.also and not any(map(self.also, names)):
            return False
        if repeated := {name for name, n in Counter(names).items() if n > 1 and self.needs(name)}:
            raise UserError(f"{path} has two columns named {min(repeated)}. Remove one.")
        return True

    def needs(self, name: str) -> bool:
        """Return whether a column of this name may be read."""
        return bool(name)

    def uses(self, heading: object, headings: Sequence[object]) -> bool:
        """Return whether the cells under a heading, as the file spells it, are read."""
        if self.is_used:
            return self.is_used(field_name(heading), set(map(field_name, headings)))
        return self.needs(field_name(heading)) or self.needs(str(heading))

    def wanted(self) -> str:
        """Return in words what the header must hold."""
        return "the columns " + " and ".join(repr(next(iter(one))) for one in self.required)

    def missing_from(self, path: Path, top: Iterable[Sequence[object]]) -> MissingHeaderError:
        """Return the error for a file that has no such row, given the cells of its first lines."""
        rows = [["" if is_blank(cell) else str(cell).strip() for cell in row] for row in top]
        rows = [row for row in rows if any(row) and not row[0].startswith("#")]
        # The header is the first row that reaches as far as most, unless it holds only figures.
        widths = [max(place for place, cell in enumerate(row) if cell) for row in rows]
        usual = max(multimode(widths[-1000:]), default=0)
        first = next((row for row, width in zip(rows, widths, strict=True) if width >= usual), [])
        names = list(filter(None, first))
        has_words = any(re.search(r"[^\W\d]{2}|^[^\W\d]$", name) for name in names)
        are_periods = len(names) > 1 and all(re.match(r"(19|20)\d\d", name) for name in names)
        found = "has no header row"
        if has_words or are_periods:
            more = ["and more"] if len(names) > MAX_COLUMNS_LISTED else []
            listed = [repr(name[:60]) for name in names[:MAX_COLUMNS_LISTED]]
            found = f"has the columns {', '.join(listed + more)}"
        return MissingHeaderError(path, self.wanted(), found)


@lru_cache(maxsize=4096, typed=True)
def field_name(header: object) -> str:
    """Spell "Resolution Date" and "resolutionDate" as "resolution_date"."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", str(header))
    return re.sub(r"[\W_]+", "_", spaced).strip("_").lower()


def record_row(
    place: str, record: object, separator: str | None = None, envelope: dict[Any, Any] | None = None
) -> Row:
    """Return the row for a record with named fields."""
    if not isinstance(record, dict):
        return Row(place, problem="this is not an object with named fields")
    return Row(place, tidy_fields(record), None, separator, record, envelope or {})


def table_row(place: str, header: Sequence[Any], cells: Sequence[Any], separator: str) -> Row:
    """Return the row for the cells under a header. A repeat of the header gives an empty row."""
    if len(cells) == len(header) and all(
        field_name(str(name)[:200]) == field_name(str(cell)[:200])
        for name, cell in zip(header, cells, strict=True)
    ):
        return Row(place)
    names = [*header, *[""] * (len(cells) - len(header))]
    # Columns with no name are told apart by their number of spaces, so that none is lost.
    record = {
        str(name).strip() if name else " " * number: cell
        for number, (name, cell) in enumerate(zip(names, cells, strict=False))
    }
    return record_row(place, record, separator)


def tidy_fields(record: dict[Any, Any]) -> dict[str, Any]:
    """Return a record with its names spelled by `field_name`, and without its blank values."""
    return {
        field_name(name): tidy_text(value) if isinstance(value, str) else value
        for name, value in record.items()
        if not is_blank(value)
    }


def tidy_text(text: str) -> str:
    """Return text without outer spaces or Windows line endings."""
    return text.strip().replace("\r\n", "\n")


def column_names(rows: Iterable[Row]) -> list[str]:
    """Return the names of the fields that any row fills in, in the order first met."""
    return list(dict.fromkeys(name for row in rows for name in row.fields))


def is_blank(value: object) -> bool:
    """Return whether a value is one of the ways in which files say "nothing"."""
    if isinstance(value, str):
        return value.strip() in _BLANKS
    return value is None or (isinstance(value, float) and math.isnan(value))
