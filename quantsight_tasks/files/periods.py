"""Reads a cell that names a day, a week, a month, a quarter, a half-year or a year."""

import re
from contextlib import suppress
from datetime import date, datetime
from typing import Literal

from epiweeks import Week

from quantsight_tasks.files.cells import date_cell, text_cell
from quantsight_tasks.files.dates import DateOrder
from quantsight_tasks.files.month_names import foreign_month

Numbered = Literal["week", "month", "quarter", "half-year", "year"]
Weeks = Literal["iso", "mmwr"]
MONTHS = {"month": 1, "quarter": 3, "half-year": 6, "year": 12}

_YEAR = r"(?P<year>(?:1[6-9]|20)\d\d)"
_LETTERS: dict[str, Numbered] = {
    **dict.fromkeys(("w", "wk", "week", "ew"), "week"),
    **dict.fromkeys(("m", "month"), "month"),
    **dict.fromkeys(("q", "t", "qtr", "quarter"), "quarter"),
    **dict.fromkeys(("h", "s"), "half-year"),
}
_PART = rf"(?P<letters>{'|'.join(_LETTERS)}) ?(?P<number>\d\d?)"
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
    r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*|week|quarter|month|[a-z]{1,2}"
)
_WORDS_OF_A_NOTE = re.compile(
    r"[*©]|(?:sub)?tota|gesamt|sum|av[eg]|mean|median|annual|year|[ymq]td|all|change|base|partial"
    r"|source|note|table|figure|update|print|copyright|page|date"
)


def read_period(
    cell: object, order: DateOrder | None = None, numbered: Numbered = "month", weeks: Weeks = "iso"
) -> tuple[date, Numbered | Literal[""]]:
    """Return a day in the period that a cell names, and the kind of period, or "" for a day.

    Args:
        cell: Text, or a date or number from a format that has those.
        order: How to read 03/04/2025.
        numbered: What the 04 is in 2003-04. As a year, it is the one in which the period ends.
        weeks: ISO's weeks end on Sundays, and the MMWR's on Saturdays.

    >>> read_period("2026-03"), read_period("Q1 2026")[1]
    ((datetime.date(2026, 3, 1), 'month'), 'quarter')
    >>> str(read_period(202553, numbered="week", weeks="mmwr")[0])
    '2026-01-03'
    """
    text = _plain(cell)
    # The BLS numbers a year's own figure after those of its parts.
    if year := re.fullmatch(rf"(?:[xy]|fy ?)?{_YEAR}(?: ?(?:m13|q05|s03|a01))?", text):
        return date(int(year["year"]), 1, 1), "year"
    try:
        if pair := year_and_number(cell):
            return _numbered_day(*pair, numbered, weeks), numbered
        if found := next(filter(None, (one.fullmatch(text) for one in _LETTERED)), None):
            kind = _LETTERS[found["letters"]]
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
    text = _plain(cell)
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
    words = re.findall(r"[^\W\d]+|[*©]", text := _plain(cell))
    strange = [word for word in words if not _WORDS_OF_A_DATE.fullmatch(word)]
    if not strange:
        is_range = re.fullmatch(r"\d{4} \d{4}", text) and not year_and_number(cell)
        return sum(map(str.isdigit, text)) > 2 and not is_range
    is_note = len(strange) > 1 or _WORDS_OF_A_NOTE.match(strange[0])
    return not is_note and bool(re.search(_YEAR, text))


def _without_notes(cell: object) -> str:
    return _BESIDE_THE_DATE.sub(lambda found: found[1] or "", text_cell(cell)).strip()


def _plain(cell: object) -> str:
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
