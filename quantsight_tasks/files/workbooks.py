"""Reads the rows of an Excel workbook."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import IO, Any

from quantsight_tasks.files.formulas import NO_RESULT, unworked_formulas
from quantsight_tasks.files.rows import Header, Row, is_blank, table_row

_LITERAL_IN_FORMAT = re.compile(r'"[^"]*"|\\.')
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|average:?|mean:?", re.IGNORECASE)


def workbook_rows(path: Path, file: IO[bytes], header: Header) -> Iterator[Row]:
    """Yield the rows of every visible sheet that has the header. A formula gives its result."""
    reader = _opened(file)
    has_header, unmatched = False, list[list[object]]()
    with closing(reader.wb) as book:
        for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
            # Some programs record too small a size, and the rows beyond it would be lost.
            sheet.reset_dimensions()
            rows, top = _numbered_cells(sheet, unworked_formulas(reader, sheet.title)), []
            for _, names in islice(rows, header.lines):
                top.append(names)
                if header.matches(path, names):
                    has_header = True
                    for number, cells in rows:
                        yield _row(
                            f"{path}, sheet {sheet.title} row {number}", names, cells, header
                        )
            unmatched = max(unmatched, top, key=len)
    if not has_header:
        raise header.missing_from(path, unmatched)


def with_formulas_marked(file: IO[bytes]) -> Any:
    """Return a workbook for pandas, in which no formula without a result is blank or zero."""
    import openpyxl

    reader = _opened(file)
    with closing(reader.wb) as book:
        unworked = {one.title: unworked_formulas(reader, one.title) for one in book.worksheets}
    if not any(unworked.values()):
        return file
    book = openpyxl.load_workbook(file, data_only=True)
    for title, places in unworked.items():
        for row, column in places:
            book[title].cell(row, column, NO_RESULT)
    return book


def _opened(file: IO[bytes]) -> Any:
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
        cells = enumerate(row, 1)
        yield number, [NO_RESULT if (number, n) in unworked else _value(cell) for n, cell in cells]


def _row(place: str, names: list[object], cells: list[object], header: Header) -> Row:
    """Return a row, which has a problem if it needs the result of a formula that has none."""
    known = [None if cell is NO_RESULT else cell for cell in cells]
    lost = [
        "heading" if name is NO_RESULT else name
        for name, cell in zip(names, cells, strict=False)
        if (name is NO_RESULT and not is_blank(cell))
        or (cell is NO_RESULT and name and header.uses(name, names))
    ]
    if not lost or _TOTAL.fullmatch(" ".join(str(cell) for cell in known if cell).strip()):
        return table_row(place, names, known, "\t")
    problem = f"its {lost[0]} is {NO_RESULT}; recalculate the file in a spreadsheet, and save it"
    return Row(place, table_row(place, names, cells, "\t").fields, problem)


def _value(cell: Any) -> object:
    """Return a cell's value. Excel stores the 84.5% that it shows as 0.845."""
    is_number = isinstance(cell.value, int | float) and not isinstance(cell.value, bool)
    if is_number and "%" in _LITERAL_IN_FORMAT.sub("", cell.number_format or ""):
        return f"{Decimal(f'{cell.value:.15g}').scaleb(2):f}%"
    return cell.value
