"""Reads the rows of a CSV, TSV, JSON, JSON Lines, Parquet or Excel file, as a stream."""

import csv
import gzip
import re
import warnings
import zlib
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache
from io import BytesIO, TextIOWrapper
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, cast
from xml.etree.ElementTree import ParseError, iterparse
from zipfile import BadZipFile

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.json_records import json_document, json_lines_rows, json_rows
from quantsight_tasks.files.rows import Header, IsUsed, Row, is_blank, record_row, table_row

FORMATS = "CSV, TSV, JSON, JSON Lines, Parquet or Excel (.xlsx)"
SUFFIXES = (".csv", ".tsv", ".json", ".jsonld", ".jsonl", ".ndjson", ".parquet", ".xlsx")
MAX_CELL_CHARACTERS = 10_000_000

# What the standard library, pyarrow and openpyxl raise for a damaged file.
_DAMAGED_FILE_ERRORS = (
    OSError, EOFError, ValueError, KeyError, OverflowError, RecursionError,
    NotImplementedError, csv.Error, zlib.error, BadZipFile, ParseError,
)  # fmt: skip

# In CSV, the cells that tell a row of its own from a line of a long text.
_DATE = re.compile(
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|20\d{6}(?:\d{6})?|1\d{9}(?:\d{3})?"
    r"|(?:\w{3,9},? )?(?:\d\d?[ -]\w{3,9}|\w{3,9}\.? \d\d?),?[ -]\d{4})"
    r"(?:\.\d+|,?[T ]\d[\d:.+\-A-Z ]*)?"
)
_NUMBER = re.compile(r"[-+$€£]?\d[\d.,]*%?")
# A comma in a sentence or inside 1,200 is no evidence of a new cell.
_SEPARATING_COMMA = re.compile(r",(?! )(?:(?<!\d,)|(?!\d{3}\b))")

# In a workbook.
_NO_RESULT = "a formula with no stored result"
_LITERAL_IN_FORMAT = re.compile(r'"[^"]*"|\\.')
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|average:?|mean:?", re.IGNORECASE)


def read_rows(
    path: Path,
    required: Sequence[Collection[str]],
    also: Callable[[str], bool] | None = None,
    is_used: IsUsed | None = None,
) -> Iterator[Row]:
    """Yield a file's rows, and raise `UserError` if it can't be read to its end.

    Args:
        path: The file. Text formats may be gzipped.
        required: A table's header is its first row with a name from each of these. In JSON, the
            first of them tells a record from an envelope around the records.
        also: A test that one more of the header's names must pass.
        is_used: Tells the columns in which a workbook's formulas must have results.
    """
    return rows_under(Header(required, also, is_used=is_used), path)


def rows_under(header: Header, path: Path, content: bytes | None = None) -> Iterator[Row]:
    """Yield rows as `read_rows` does, from the file or from its unzipped `content`."""
    if table_suffix(path) not in (*SUFFIXES, ".txt"):
        raise UserError(f"{path} is not {FORMATS}. Save it as one of those.")
    try:
        with _open(path) if content is None else BytesIO(content) as file:
            yield from (row for row in _rows(path, file, header) if row.fields or row.problem)
    except UserError:
        raise
    except UnicodeDecodeError as error:
        before = error.object[max(0, error.start - 30) : error.start].decode(errors="ignore")
        where = f" (after {before!r})" if before else ""
        raise UserError(f"{path} is not UTF-8 text{where}. Save it again as UTF-8.") from None
    except _DAMAGED_FILE_ERRORS as error:
        raise UserError(f"{path} can't be read to its end: {error}") from error


def table_suffix(path: Path) -> str:
    """Return the suffix that names a file's format, such as ".csv" for NEWS.CSV.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def with_formulas_marked(file: IO[bytes]) -> Any:
    """Return a workbook for pandas, in which no formula without a result is blank or zero."""
    import openpyxl

    reader = _open_workbook(file)
    with closing(reader.wb) as book:
        unworked = {one.title: _unworked_formulas(reader, one.title) for one in book.worksheets}
    if not any(unworked.values()):
        return file
    book = openpyxl.load_workbook(file, data_only=True)
    for title, places in unworked.items():
        for row, column in places:
            book[title].cell(row, column, _NO_RESULT)
    return book


def _open(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


def _rows(path: Path, file: IO[bytes], header: Header) -> Iterator[Row]:
    suffix = table_suffix(path)
    key_names = header.required[0] if header.required else ()
    text = TextIOWrapper(file, encoding="utf-8-sig", newline="")
    if suffix == ".parquet":
        yield from _parquet_rows(path, file)
    elif suffix == ".xlsx":
        yield from _workbook_rows(path, file, header)
    elif suffix in (".csv", ".tsv", ".txt"):
        yield from _delimited_rows(path, text, header)
    elif suffix in (".json", ".jsonld") and (document := json_document(path, text)) is not None:
        yield from json_rows(path, document, key_names)
    else:
        file.seek(0)
        yield from json_lines_rows(path, file, key_names)


def _delimited_rows(path: Path, text: Iterator[str], header: Header) -> Iterator[Row]:
    """Yield the rows below the header. Commas, semicolons, tabs or bars may separate the cells.

    A stray quotation mark never merges rows.
    """
    # The process has one limit. We only raise it, as putting it back could stop another reader.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    lines_read, separator, names = _find_header(path, text, header)
    for lines, cells in _delimited_records(text, separator):
        first, lines_read = lines_read + 1, lines_read + len(lines)
        place = f"{path}, line {first}"
        if isinstance(cells, csv.Error):
            problem = f"its quotation marks don't pair up ({cells})"
            cells = lines[0].rstrip("\r\n").split(separator)
            # Many programs write tabs with no quoting, and there a quotation mark is just text.
            if separator != "\t" or len(cells) != len(names):
                yield Row(place, problem=problem, record=dict(enumerate(cells)))
                continue
        merged = _merged_rows(lines, cells, separator, len(names))
        if merged and separator == "\t" and (unquoted := _unquoted(lines, len(names))):
            # In case the lines are one text after all, each row carries that text's dates too.
            dates = {"joined_row": [cell for cell in cells if _DATE.fullmatch(cell.strip())]}
            for number, parts in unquoted.items():
                row = table_row(f"{path}, line {first + number}", names, parts, separator)
                yield replace(row, envelope=dates)
        elif merged:
            problem = (
                f"a quotation mark on line {first} joins several rows into one; "
                "remove it, or save the file as JSON Lines"
            )
            yield from (Row(f"{path}, line {first + n}", problem=problem) for n in merged)
        elif any(cell.strip() for cell in cells[len(names) :]):
            problem = f"it has more cells than the header; quote values that hold {separator!r}"
            yield Row(place, problem=problem, record=dict(enumerate(cells)))
        else:
            yield table_row(place, names, cells, separator)


def _delimited_records(
    text: Iterator[str], separator: str
) -> Iterator[tuple[list[str], list[str] | csv.Error]]:
    """Yield each record's lines, with its cells or its error. An error costs only one line."""
    put_back: deque[str] = deque()
    taken: list[str] = []

    def lines() -> Iterator[str]:
        while line := put_back.popleft() if put_back else next(text, ""):
            taken.append(line)
            yield line

    while True:
        reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                yield taken.copy(), cells
                taken.clear()
            return
        except csv.Error as error:
            yield taken[:1], error
            put_back.extendleft(reversed(taken[1:]))
            taken.clear()


def _find_header(path: Path, lines: Iterator[str], header: Header) -> tuple[int, str, list[str]]:
    """Read up to the header, and return its line's number, its separator and its cells."""
    top: dict[str, list[list[str]]] = {separator: [] for separator in ",;\t|"}
    for number, line in enumerate(lines, 1):
        for separator, rows in top.items():
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if header.matches(path, names := header.names(rows, cells)):
                return number, separator, names
            rows += [] if line.startswith("#") else [cells]
        if len(rows) >= header.lines:
            break
    # The right separator splits the most lines. A decimal comma splits all but the header.
    splits = max(
        top.values(), key=lambda rows: (sum(len(r) > 1 for r in rows), sum(map(len, rows)))
    )
    raise header.missing_from(path, splits)


def _merged_rows(lines: list[str], cells: list[str], separator: str, width: int) -> list[int]:
    """Return the numbers, from 0, of a record's lines that are rows themselves, if several are.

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

    rows = [number for number, line in enumerate(lines) if is_row(line)]
    return rows if len(rows) > 1 else []


def _unquoted(lines: list[str], width: int) -> dict[int, list[str]]:
    """Return the cells of tabbed lines by number from 0, or nothing unless each is a whole row."""
    rows = {n: line.rstrip("\r\n").split("\t") for n, line in enumerate(lines) if line.strip()}
    return rows if all(len(cells) == width for cells in rows.values()) else {}


def _parquet_rows(path: Path, file: IO[bytes]) -> Iterator[Row]:
    from pyarrow import parquet

    with parquet.ParquetFile(file) as table:
        columns = (table.schema_arrow.pandas_metadata or {}).get("columns", [])
        periods = {
            column["field_name"]: found[1]
            for column in columns
            if (found := re.fullmatch(r"period\[(.+)\]", str(column["numpy_type"])))
        }
        batches = table.iter_batches(batch_size=256)
        for number, record in enumerate(chain.from_iterable(b.to_pylist() for b in batches), 1):
            for name, frequency in periods.items():
                if isinstance(record.get(name), int):
                    record[name] = _period_text(record[name], frequency)
            yield record_row(f"{path}, row {number}", record)


@lru_cache(maxsize=4096)
def _period_text(ordinal: int, frequency: str) -> str:
    """Spell a period that pandas stored as a number. A fiscal 2026Q1 would pass for January's."""
    import pandas as pd

    # Earlier releases of pandas wrote a year as A.
    period = pd.Period(ordinal=ordinal, freq=re.sub("^A", "Y", frequency))
    if period.freqstr in ("D", "M", "Q-DEC", "Y-DEC"):
        return str(period)
    return f"{period.start_time:%F} to {period.end_time:%F}"


def _workbook_rows(path: Path, file: IO[bytes], header: Header) -> Iterator[Row]:
    """Yield the rows of every visible sheet that has the header. A formula gives its result."""
    reader = _open_workbook(file)
    has_header, unmatched = False, list[list[object]]()
    with closing(reader.wb) as book:
        for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
            # Some programs record too small a size, and the rows beyond it would be lost.
            sheet.reset_dimensions()
            rows = _numbered_cells(sheet, _unworked_formulas(reader, sheet.title))
            top: list[list[object]] = []
            for _, headings in islice(rows, header.lines):
                names = header.names(top, headings)
                top.append(headings)
                if header.matches(path, names):
                    has_header = True
                    for number, cells in rows:
                        place = f"{path}, sheet {sheet.title} row {number}"
                        yield _sheet_row(place, names, cells, header)
            unmatched = max(unmatched, top, key=len)
    if not has_header:
        raise header.missing_from(path, unmatched)


def _open_workbook(file: IO[bytes]) -> Any:
    from openpyxl.reader.excel import ExcelReader

    reader = ExcelReader(file, read_only=True, data_only=True)
    with warnings.catch_warnings():
        # openpyxl warns about styles and extensions, which don't affect the values.
        warnings.simplefilter("ignore", UserWarning)
        reader.read()
    return reader


def _numbered_cells(
    sheet: Any, unworked: set[tuple[int, int]]
) -> Iterator[tuple[int, list[object]]]:
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [
            _NO_RESULT if (number, column) in unworked else _shown_value(cell)
            for column, cell in enumerate(row, 1)
        ]
        yield number, cells


def _shown_value(cell: Any) -> object:
    """Return a cell's value. Excel stores the 84.5% that it shows as 0.845."""
    is_number = isinstance(cell.value, int | float) and not isinstance(cell.value, bool)
    if is_number and "%" in _LITERAL_IN_FORMAT.sub("", cell.number_format or ""):
        return f"{Decimal(f'{cell.value:.15g}').scaleb(2):f}%"
    return cell.value


def _sheet_row(place: str, names: list[object], cells: list[object], header: Header) -> Row:
    """Return a row, which has a problem if it needs the result of a formula that has none."""
    known = [None if cell is _NO_RESULT else cell for cell in cells]
    lost = [
        "heading" if name is _NO_RESULT else name
        for name, cell in zip(names, cells, strict=False)
        if (name is _NO_RESULT and not is_blank(cell))
        or (cell is _NO_RESULT and name and header.uses(name, names))
    ]
    if not lost or _TOTAL.fullmatch(" ".join(str(cell) for cell in known if cell).strip()):
        return table_row(place, names, known, "\t")
    problem = f"its {lost[0]} is {_NO_RESULT}; recalculate the file in a spreadsheet, and save it"
    return Row(place, table_row(place, names, cells, "\t").fields, problem)


def _unworked_formulas(reader: Any, title: str) -> set[tuple[int, int]]:
    """Return the row and column of each formula in a sheet that no spreadsheet has worked out.

    This reads the XML from openpyxl's `ExcelReader`, since openpyxl gives no result and a result
    of "" alike.
    """
    from openpyxl.utils import coordinate_to_tuple

    path = next(part.target for sheet, part in reader.parser.find_sheets() if sheet.name == title)
    missing, zeros, worked_columns, row = set(), set(), set(), 0
    with reader.archive.open(path) as xml:
        for element in (one for _, one in iterparse(xml) if one.tag.endswith("}row")):
            row, column = int(float(element.get("r", row + 1))), 0
            space = element.tag.removesuffix("row")
            for cell in element:
                column = coordinate_to_tuple(cell.get("r"))[1] if cell.get("r") else column + 1
                if cell.find(f"{space}f") is None or cell.find(f"{space}is") is not None:
                    continue
                result = cell.findtext(f"{space}v")
                if result is None or (not result and cell.get("t") != "str"):
                    missing.add((row, column))
                elif result == "0":
                    zeros.add((row, column))
                else:
                    worked_columns.add(column)
            element.clear()
    # XlsxWriter stores 0 for each result, and sets a flag that a spreadsheet clears when it saves.
    book = reader.archive.read(reader.parser.workbook_part_name)
    if re.search(rb"""fullCalcOnLoad=["'](1|true)""", book):
        missing |= {place for place in zeros if place[1] not in worked_columns}
    return missing
