"""Finds the formulas of an Excel workbook that no spreadsheet has worked out."""

import re
from typing import Any
from xml.etree.ElementTree import iterparse

NO_RESULT = "a formula with no stored result"


def unworked_formulas(reader: Any, title: str) -> set[tuple[int, int]]:
    """Return the row and column of each in one sheet, given openpyxl's `ExcelReader`.

    This reads the XML, since openpyxl gives no result and a result of "" alike.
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
