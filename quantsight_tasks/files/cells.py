"""Reads the cells of a user's table as numbers, dates and text.

Every reader of tables uses these, so that a cell means the same in each. A cell that can't be read
raises a `ValueError` that says why, and the caller adds the row.
"""

import ast
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from quantsight_tasks.files.dates import DateOrder, date_as_written
from quantsight_tasks.files.rows import Row
from quantsight_tasks.replies.numbers import DecimalMark, decimal_mark_shown, parse_number
from quantsight_tasks.replies.units import read_unit

_EITHER_MARK = re.compile(r"(?<![\d.,])[1-9]\d{0,2}([.,])\d{3}(?![\d.,])")
_DOTTED_DATE = re.compile(r"\d\d?\. ?\d\d?\. ?\d\d")
_OPENS_AN_OBJECT = re.compile(r"""\[?\s*\{\s*["']|\[\s*["']|\[\s*\d{10}""")


@dataclass(frozen=True)
class NumberStyle:
    """Says how a file writes its numbers.

    Attributes:
        mark: The decimal mark, or None if no number in the file shows it.
        tabbed: Whether tabs or bars separate the cells. Those are used with either decimal mark.
    """

    mark: DecimalMark | None = "."
    tabbed: bool = False


def number_style(rows: Sequence[Row], columns: Iterable[str]) -> NumberStyle:
    """Work out a file's decimal mark from the cells in its number columns.

    >>> number_style([Row("", {"lower": "7,236", "upper": "84,5"})], ["lower", "upper"]).mark
    ','
    """
    cells = (row.fields.get(name) for name in columns for row in rows)
    return style_of(cells, {row.separator for row in rows})


def style_of(cells: Iterable[object], separators: set[str | None]) -> NumberStyle:
    """Work out the decimal mark of some number cells, from a file with these separators."""
    shown = decimal_mark_shown({cell for cell in cells if isinstance(cell, str)})
    if len(shown) == 1:
        return NumberStyle(shown.pop())
    if shown or ";" in separators:
        return NumberStyle("unknown")
    return NumberStyle(None, tabbed=bool(separators & {"\t", "|"}))


def number_cell(cell: object, style: NumberStyle, unit: str = "") -> float:
    """Read a cell as one finite number.

    Args:
        cell: Text, or a number from a format that has numbers.
        style: The file's `number_style`.
        unit: The unit into which a scale word or a percent sign is converted.

    >>> number_cell("($3.76 billion)", NumberStyle(), "million USD")
    -3760.0
    """
    if isinstance(cell, int | float | Decimal) and not isinstance(cell, bool):
        if not math.isfinite(number := float(Decimal(cell))):
            raise ValueError(f"{number} is not a finite number")
        return number
    text = str(cell)
    either = _EITHER_MARK.search(text) if style.mark is None else None
    if either and _is_in_doubt(either, unit, style.tabbed):
        whole, decimal = either[0].replace(either[1], ""), either[0].replace(",", ".")
        raise ValueError(
            f"{either[0]!r} is ambiguous, since no other number shows the decimal mark; "
            f"write {whole} or {decimal}0"
        )
    # Accounts write a negative number as (12) or 12-.
    if negative := re.fullmatch(r"\((.+)\)|(.+?) ?[-−]", text):
        return -abs(parse_number(negative[1] or negative[2], unit, style.mark or "."))
    return parse_number(text, unit, style.mark or ".")


def date_cell(cell: object, order: DateOrder | None = None) -> date:
    """Read a cell as the day that is written in it, whatever its time zone.

    Args:
        cell: Text, or a date or time from a format that has those.
        order: The `date_order` of the file's date cells. With dots, the month is never first.

    >>> str(date_cell("10/6/2025", "mdy"))
    '2025-10-06'
    """
    is_dotted = order == "mdy" and _DOTTED_DATE.match(str(cell))
    return date_as_written(cell, None if is_dotted else order)


def text_cell(cell: object) -> str:
    """Read a cell as an id or a label.

    >>> text_cell(12.0), text_cell(" a ")
    ('12', 'a')
    """
    # A column of numeric ids that has a gap is saved as floats.
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    return text.encode(errors="replace").decode().strip()


def loosely(cell: object) -> str:
    """Spell a label without what saving a file may change: its case, spaces and leading zeros.

    >>> loosely("06"), loosely(6.0), loosely(" New  York")
    ('6', '6', 'new york')
    """
    text = " ".join(unicodedata.normalize("NFKC", text_cell(cell)).casefold().split())
    return re.sub(r"^0*(\d+?)(?:\.0)?$", r"\1", text)


def is_true(cell: object) -> bool:
    """Return whether a cell says true, yes or 1, in any letter case."""
    return text_cell(cell).lower() in ("true", "yes", "1", "1.0")


def nested_cell(cell: object) -> object:
    """Return the object or list that a cell spells in JSON or as pandas saves it, or else the cell.

    >>> nested_cell("{'name': 'Example Courier'}"), nested_cell("[Updated] Ships")
    ({'name': 'Example Courier'}, '[Updated] Ships')
    """
    if isinstance(cell, str) and _OPENS_AN_OBJECT.match(cell):
        for decode in (json.loads, ast.literal_eval):
            try:
                return decode(cell)
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
    return cell


def _is_in_doubt(number: re.Match[str], unit_text: str, tabbed: bool) -> bool:
    """Return whether the English reading of 4,125 or 1.200 is doubtful for a quantity in this unit.

    A rate is seldom in the thousands, and a count seldom has three decimals.
    """
    unit = read_unit(unit_text)
    is_rate = unit.is_percent or unit.is_share or "%" in number.string
    is_scaled = unit.scale != 1 or bool(re.search(r"\bper\b|/", unit.text))
    is_scaled |= bool(re.match(r" ?[^\W\d]", number.string[number.end() :]))
    families = {family for family, _ in unit.measures}
    if number[1] == ",":
        return is_rate or (tabbed and (is_scaled or bool(families - {"currency"})))
    if is_rate or is_scaled:
        return False
    return tabbed or (bool(unit.text) and not families and number[0].endswith("0"))
