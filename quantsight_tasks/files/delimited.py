"""Reads the rows of CSV and TSV text, without letting a stray quotation mark merge any."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from quantsight_tasks.files.rows import Header, Row, table_row

MAX_CELL_CHARACTERS = 10_000_000

_DATE = re.compile(
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|20\d{6}(?:\d{6})?|1\d{9}(?:\d{3})?"
    r"|(?:\w{3,9},? )?(?:\d\d?[ -]\w{3,9}|\w{3,9}\.? \d\d?),?[ -]\d{4})"
    r"(?:\.\d+|,?[T ]\d[\d:.+\-A-Z ]*)?"
)
_NUMBER = re.compile(r"[-+$€£]?\d[\d.,]*%?")
# A comma in a sentence or inside 1,200 is no evidence of a new cell.
_SEPARATING_COMMA = re.compile(r",(?! )(?:(?<!\d,)|(?!\d{3}\b))")


class _Lines:
    """Iterates over lines, remembering those of the current record so as to take some back."""

    def __init__(self, rest: Iterator[str]) -> None:
        self.waiting: deque[str] = deque()
        self.rest = rest
        self.taken: list[str] = []

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        line = self.waiting.popleft() if self.waiting else next(self.rest)
        self.taken.append(line)
        return line

    def keep_only_first(self) -> None:
        self.waiting.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]


def delimited_rows(path: Path, text: Iterator[str], header: Header) -> Iterator[Row]:
    """Yield the rows below the header. Commas, semicolons, tabs or bars may separate the cells."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    lines_read, separator, names = _find_header(path, text, header)
    lines = _Lines(text)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        lines_read += len(lines.taken)
        lines.taken.clear()
        place = f"{path}, line {lines_read + 1}"
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            lines.keep_only_first()
            cells = lines.taken[0].rstrip("\r\n").split(separator)
            # Many programs write tabs with no quoting, and there a quotation mark is just text.
            if separator != "\t" or len(cells) != len(names):
                problem = f"its quotation marks don't pair up ({error})"
                yield Row(place, problem=problem, record=dict(enumerate(cells)))
                continue
        merged = _merged_rows(lines.taken, cells, separator, len(names))
        if merged and separator == "\t" and (unquoted := _unquoted(lines.taken, len(names))):
            # In case the lines are one text after all, each row carries that text's dates too.
            dates = {"joined_row": [cell for cell in cells if _DATE.fullmatch(cell.strip())]}
            for number, parts in unquoted.items():
                row = table_row(f"{path}, line {lines_read + number}", names, parts, separator)
                yield replace(row, envelope=dates)
        elif merged:
            problem = (
                f"a quotation mark on line {lines_read + 1} joins several rows into one; "
                "remove it, or save the file as JSON Lines"
            )
            yield from (Row(f"{path}, line {lines_read + n}", problem=problem) for n in merged)
        elif any(cell.strip() for cell in cells[len(names) :]):
            problem = f"it has more cells than the header; quote values that hold {separator!r}"
            yield Row(place, problem=problem, record=dict(enumerate(cells)))
        else:
            yield table_row(place, names, cells, separator)


def _find_header(path: Path, lines: Iterator[str], header: Header) -> tuple[int, str, list[str]]:
    """Read up to the header, and return its line's number, its separator and its cells."""
    top: dict[str, list[list[str]]] = {separator: [] for separator in ",;\t|"}
    for number, line in enumerate(lines, 1):
        for separator, rows in top.items():
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if header.matches(path, cells):
                return number, separator, cells
            rows += [] if line.startswith("#") else [cells]
        if len(rows) >= header.lines:
            break
    # The right separator splits the most lines. A decimal comma splits all but the header.
    splits = max(
        top.values(), key=lambda rows: (sum(len(r) > 1 for r in rows), sum(map(len, rows)))
    )
    raise header.missing_from(path, splits)


def _unquoted(lines: list[str], width: int) -> dict[int, list[str]]:
    """Return the cells of tabbed lines by line number, or nothing unless each is a whole row."""
    rows = {n: line.rstrip("\r\n").split("\t") for n, line in enumerate(lines, 1) if line.strip()}
    return rows if all(len(cells) == width for cells in rows.values()) else {}


def _merged_rows(lines: list[str], cells: list[str], separator: str, width: int) -> list[int]:
    """Return the numbers, from 1, of a record's lines that are rows themselves, if several are.

    Two stray quotation marks make valid CSV of the rows between them. Such a row gives itself away
    by having a date, or else a number, in the column where the whole record has one.
    """
    if len(lines) < 2:
        return []
    dates = [column for column, cell in enumerate(cells) if _DATE.fullmatch(cell.strip())]
    numbers = [column for column, cell in enumerate(cells) if _NUMBER.fullmatch(cell.strip())]

    def is_row(line: str) -> bool:
        if dates:
            parts = [part.strip('" \r\n') for part in line.split(separator)]
            return len(parts) >= width and has_date(parts, dates[0])
        parts = _SEPARATING_COMMA.split(line) if separator == "," else line.split(separator)
        is_whole = bool(numbers) and len(parts) == width == len(cells)
        return is_whole and all(_NUMBER.fullmatch(parts[column].strip()) for column in numbers)

    def has_date(parts: list[str], column: int) -> bool:
        # Unquoted text may hold separators, so a column is counted from either end.
        places = [place for place in (column, column - len(cells)) if abs(place) < len(parts)]
        return any(_DATE.fullmatch(parts[place]) for place in places)

    rows = [number for number, line in enumerate(lines, 1) if is_row(line)]
    return rows if len(rows) > 1 else []
