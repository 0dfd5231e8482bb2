"""Reads the cells of a user's table as numbers, dates, periods and text.

Every reader of tables uses these, so that a cell means the same in each. A cell that can't be read
raises a `ValueError` that says why, and the caller adds the row.
"""

import ast
import json
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from itertools import pairwise
from typing import Any, Literal

from epiweeks import Week

from quantsight_tasks.files.dates import (
    SHORT_MONTH_NAMES,
    DateOrder,
    date_as_written,
    foreign_month,
)
from quantsight_tasks.files.rows import Row, field_name
from quantsight_tasks.replies.numbers import DecimalMark, decimal_mark_shown, parse_number
from quantsight_tasks.replies.units import read_unit

Numbered = Literal["week", "month", "quarter", "half-year", "year"]
Weeks = Literal["iso", "mmwr"]
MONTHS = {"month": 1, "quarter": 3, "half-year": 6, "year": 12}

_EITHER_MARK = re.compile(r"(?<![\d.,])[1-9]\d{0,2}([.,])\d{3}(?![\d.,])")
_DOTTED_DATE = re.compile(r"\d\d?\. ?\d\d?\. ?\d\d")
_OPENS_AN_OBJECT = re.compile(r"""\[?\s*\{\s*["']|\[\s*["']|\[\s*\d{10}""")

_YEAR = r"(?P<year>(?:1[6-9]|20)\d\d)"
_PERIOD_LETTERS: dict[str, Numbered] = {
    **dict.fromkeys(("w", "wk", "week", "ew"), "week"),
    **dict.fromkeys(("m", "month"), "month"),
    **dict.fromkeys(("q", "t", "qtr", "quarter"), "quarter"),
    **dict.fromkeys(("h", "s"), "half-year"),
}
_PART = rf"(?P<letters>{'|'.join(_PERIOD_LETTERS)}) ?(?P<number>\d\d?)"
_LETTERED = (
    re.compile(rf"{_YEAR} ?{_PART}"),
    re.compile(rf"{_PART} ?{_YEAR}"),
    re.compile(rf"(?P<number>\d)(?P<letters>[qh]) ?{_YEAR}"),
)
_NUMBERED = (
    re.compile(rf"{_YEAR}(?: |(?=\d\d))(?P<number>\d\d?)"),
    re.compile(rf"(?P<number>\d\d?) {_YEAR}"),
)
_MONTH_SPELLINGS = ("%b %Y", "%B %Y", "%Y %b", "%Y %B", "%b %y")
# A footnote or a flag, and the zero that a spreadsheet or pandas adds to a whole number.
_BESIDE_THE_DATE = re.compile(r"\[[^\]]*\]|\([pre]\)|(?<=\d{4}) ?[pre]$|(?<![.:\d])(\d+)\.0(?= |$)")
_WORDS_OF_A_DATE = re.compile(
    rf"\b(?:{'|'.join(SHORT_MONTH_NAMES).lower()})[a-z]*|week|quarter|month|[a-z][a-z]?"
)
_WORDS_OF_A_NOTE = re.compile(
    r"[*©]|(?:sub)?tota|gesamt|sum|av[eg]|mean|median|annual|year|[ymq]td|all|change|base|partial"
    r"|source|note|table|figure|update|print|copyright|page|date"
)

# A tag that plain text would not hold.
HTML_SIGN = re.compile(r"</(?:ul|ol|li|p|b|i|a|em|strong|div|span|h\d)>|<br ?/?>", re.IGNORECASE)
_TAG_NAME = (
    r"a|abbr|article|aside|b|blockquote|body|br|caption|center|cite|code|col|colgroup|dd|del|details"
    r"|div|dl|dt|em|figcaption|figure|font|footer|h[1-6r]|head|header|html|i|iframe|img|ins|li|mark"
    r"|ol|p|pre|q|s|script|section|small|span|strong|style|sub|summary|sup|table|tbody|td|tfoot|th"
    r"|thead|time|tr|u|ul|wbr|\w+:\w+|\w+(?=\s+[\w:-]+=[\"'])"
)
# A tag's attributes have values, which tells <a href="x"> from "<a limit and ozone >80".
_NOT_A_TAG = re.compile(
    rf"<(?!!|/[a-z]|(?:{_TAG_NAME})"
    r"""(?:\s+(?:[\w:-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s<>]+)"""
    r"|allowfullscreen|async|controls|defer|download|hidden|nowrap|reversed))*+\s*/?>)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class NumberStyle:
    """Says how a file writes its numbers.

    `mark` is None if no number shows the decimal mark. A `tabbed` file, whose cells are parted by
    tabs or bars, may have either.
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
    """Read a cell as one finite number. A scale word or a percent sign is converted into `unit`.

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


def split_number(
    cells: Mapping[str, Any], columns: Collection[str], patterns: Mapping[str, str]
) -> str | None:
    r"""Return the number that an unquoted comma may have spread over two cells, if there is one.

    Args:
        cells: A row of a file with commas, in the order of its columns.
        columns: The columns in which such a number would start.
        patterns: What it would look like, by the column of its second part, or "*" for any other.

    >>> split_number({"Answer": "7", "Unit": "236"}, ["answer"], {"unit": r"\d+,\d{3}"})
    '7,236'
    """
    for (name, cell), (next_name, following) in pairwise(cells.items()):
        if field_name(name) in columns and "," not in str(cell):
            joined = f"{str(cell).strip()},{str(following).rstrip()}"
            pattern = patterns.get(field_name(next_name)) or patterns.get("*")
            if pattern and re.fullmatch(pattern, joined):
                return joined
    return None


def date_cell(cell: object, order: DateOrder | None = None) -> date:
    """Read a cell as the day that is written in it, whatever its time zone.

    `order` is the `date_order` of the file's date cells. With dots, the month is never first.

    >>> str(date_cell("10/6/2025", "mdy"))
    '2025-10-06'
    """
    is_dotted = order == "mdy" and _DOTTED_DATE.match(str(cell))
    return date_as_written(cell, None if is_dotted else order)


def read_period(
    cell: object, order: DateOrder | None = None, numbered: Numbered = "month", weeks: Weeks = "iso"
) -> tuple[date, Numbered | Literal[""]]:
    """Return a day in the period that a cell names, and the kind of period, or "" for a day.

    `numbered` says what the 04 is in 2003-04. As a year, it is the one in which the period ends.
    ISO's weeks end on Sundays, and the MMWR's on Saturdays.

    >>> read_period("2026-03"), read_period("Q1 2026")[1]
    ((datetime.date(2026, 3, 1), 'month'), 'quarter')
    >>> str(read_period(202553, numbered="week", weeks="mmwr")[0])
    '2026-01-03'
    """
    text = _period_words(cell)
    # The BLS numbers a year's own figure after those of its parts.
    if year := re.fullmatch(rf"(?:[xy]|fy ?)?{_YEAR}(?: ?(?:m13|q05|s03|a01))?", text):
        return date(int(year["year"]), 1, 1), "year"
    try:
        if pair := year_and_number(cell):
            return _numbered_day(*pair, numbered, weeks), numbered
        if found := next(filter(None, (one.fullmatch(text) for one in _LETTERED)), None):
            kind = _PERIOD_LETTERS[found["letters"]]
            return _numbered_day(int(found["year"]), int(found["number"]), kind, weeks), kind
    except ValueError as error:
        raise ValueError(f"{text_cell(cell)!r} is no period: {error}") from None
    for spelling in _MONTH_SPELLINGS if text.count(" ") < 2 else ():
        with suppress(ValueError):
            return datetime.strptime(text.replace("sept ", "sep "), spelling).date(), "month"
    in_order = re.fullmatch(rf"{_YEAR} (\D+)", " ".join(sorted(text.split())))
    if in_order and (month := foreign_month(in_order[2])):
        return date(int(in_order[1]), month, 1), "month"
    return date_cell(_without_notes(cell) if isinstance(cell, str) else cell, order), ""


def year_and_number(cell: object) -> tuple[int, int] | None:
    """Return the two numbers of a cell such as 202503, whose second may mean several things.

    >>> year_and_number("2003/04"), year_and_number("2003-2004"), year_and_number("2003-04-01")
    ((2003, 4), (2003, 2004), None)
    """
    text = _period_words(cell)
    span = re.fullmatch(rf"{_YEAR} (?P<number>\d{{4}})", text)
    if span and int(span["number"]) != int(span["year"]) + 1:
        return None
    found = span or next(filter(None, (one.fullmatch(text) for one in _NUMBERED)), None)
    return (int(found["year"]), int(found["number"])) if found else None


def is_meant_as_date(cell: object) -> bool:
    """Return whether a cell has digits, and at most one strange word, which may be a month.

    >>> [is_meant_as_date(cell) for cell in ("2024-13-01", "Okt 2024", "Total 2024", "Source")]
    [True, True, False, False]
    """
    words = re.findall(r"[^\W\d]+|[*©]", text := _period_words(cell))
    strange = [word for word in words if not _WORDS_OF_A_DATE.fullmatch(word)]
    if not strange:
        is_range = re.fullmatch(r"\d{4} \d{4}", text) and not year_and_number(cell)
        return sum(map(str.isdigit, text)) > 2 and not is_range
    is_note = len(strange) > 1 or _WORDS_OF_A_NOTE.match(strange[0])
    return not is_note and bool(re.search(_YEAR, text))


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
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return decode(cell)
    return cell


def html_to_text(html: str, *, keep_links: bool = True) -> str:
    """Return HTML as Markdown. A less-than sign that opens no tag is kept.

    >>> html_to_text("<b>Dust</b> <limit and ozone >80")
    '**Dust** <limit and ozone >80'
    """
    from markdownify import markdownify

    return markdownify(
        _NOT_A_TAG.sub("&lt;", html),
        escape_asterisks=False,
        escape_underscores=False,
        bullets="-",
        strip=None if keep_links else ["a", "img"],
    ).strip()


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


def _without_notes(cell: object) -> str:
    return _BESIDE_THE_DATE.sub(lambda found: found[1] or "", text_cell(cell)).strip()


def _period_words(cell: object) -> str:
    return " ".join(re.split(r"[-–/.,_\s]+", _without_notes(text_cell(cell).lower()))).strip()


def _numbered_day(year: int, number: int, kind: Numbered, weeks: Weeks) -> date:
    if kind == "week":
        return Week(year, number, "cdc" if weeks == "mmwr" else "iso").enddate()
    if kind == "year":
        if number not in (year + 1, (year + 1) % 100):
            raise ValueError("its years don't follow one another")
        return date(year + 1, 1, 1)
    months = MONTHS[kind]
    if not 1 <= number <= 12 // months:
        raise ValueError(f"a year has no {kind} {number}")
    return date(year, months * number, 1)
