"""Reads the rows of an Excel workbook."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from decimal import Decimal
from itertools import islice, tee
from pathlib import Path
from typing import IO, Any

from quantsight_tasks.parsing.rows import Header, Row, table_row

_LITERAL_IN_FORMAT = re.compile(r'"[^"]*"|\\.')


def workbook_rows(path: Path, file: IO[bytes], header: Header) -> Iterator[Row]:
    """Yield the rows of every visible sheet that has the header. A formula gives its result."""
    import openpyxl

    with warnings.catch_warnings():
        # openpyxl warns about styles and extensions, which don't affect the values.
        warnings.simplefilter("ignore", UserWarning)
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    has_header, unmatched = False, list[list[object]]()
    with closing(book):
        for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
            # Some programs record too small a size, and the rows beyond it would be lost.
            sheet.reset_dimensions()
            rows = enumerate(([_value(cell) for cell in row] for row in sheet.iter_rows()), 1)
            top, seen = tee(cells for _, cells in islice(rows, header.lines))
            if names := next((cells for cells in top if header.matches(path, cells)), None):
                has_header = True
                for number, cells in rows:
                    yield table_row(f"{path}, sheet {sheet.title} row {number}", names, cells, "\t")
            else:
                unmatched = max(unmatched, list(seen), key=len)
    if not has_header:
        raise header.missing_from(path, unmatched)


def _value(cell: Any) -> object:
    """Return a cell's value. Excel stores the 84.5% that it shows as 0.845."""
    is_number = isinstance(cell.value, int | float) and not isinstance(cell.value, bool)
    if is_number and "%" in _LITERAL_IN_FORMAT.sub("", cell.number_format or ""):
        return f"{Decimal(f'{cell.value:.15g}').scaleb(2):f}%"
    return cell.value
