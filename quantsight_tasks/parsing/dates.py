"""Dates in any common spelling. What could be two different days is refused."""

import re
from datetime import UTC, date, datetime
from typing import Literal

from dateutil import parser, tz

DateOrder = Literal["dmy", "mdy"]

_ZONE_HOURS = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONE_HOURS |= {"CET": 1, "CEST": 2, "JST": 9}
_DAY_AND_MONTH_FIRST = re.compile(r"(?<![\d/.:-])(\d\d?)([/. -]) ?(\d\d?)\2 ?(?:\d{4}|\d\d)\b")
_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_DAY = r"[0-3]?\d(?:st|nd|rd|th)?\b(?![.,]\d|%)"
_YEAR = r"(?:19|20)\d\d\b"
_DATE_IN_PROSE = re.compile(
    rf"(?<![\w.,])(?:{_YEAR}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]{_YEAR}"
    rf"|(?:{_DAY} (?:of )?{_MONTH}|{_MONTH}\.? {_DAY})(?:,? {_YEAR})?|{_MONTH} {_YEAR})"
)


def parse_date(value: object, order: DateOrder | None = None) -> date:
    """The day that a value names. A time with a zone is taken in UTC.

    >>> [str(parse_date(day)) for day in (20250831, "31 Aug 2025", "2025-08-30T22:00-04:00")]
    ['2025-08-31', '2025-08-31', '2025-08-31']
    """
    if isinstance(value, datetime):
        return (value.astimezone(UTC) if value.tzinfo else value).date()
    if isinstance(value, date):
        return value
    text = str(value).strip()
    if number := re.fullmatch(r"(\d+)(?:\.\d+)?", text):
        text = number[1]
        if len(text) in (10, 13):
            return datetime.fromtimestamp(int(text[:10]), UTC).date()
        if len(text) not in (8, 14):
            raise ValueError(f"{value!r} is a bare number, not a date; write it as YYYY-MM-DD")
    try:
        return parse_date(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        return _parse_spelled(text, order)


def format_date(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def without_dates(text: str) -> str:
    """Blank out the dates in running text, leaving every other character in its place.

    >>> without_dates("On 5 May 2025, 12 left.")
    'On           , 12 left.'
    """
    return _DATE_IN_PROSE.sub(lambda found: " " * len(found[0]), text)


def _parse_spelled(text: str, order: DateOrder | None) -> date:
    # dateutil reads GMT-4 as POSIX does, with the sign reversed.
    text = re.sub(r"(?:GMT|UTC) ?(?=[-+]\d)|\([A-Za-z ]+\)$", " ", text)
    day_first = False
    if numeric := _DAY_AND_MONTH_FIRST.search(text):
        first, second = int(numeric[1]), int(numeric[3])
        # Nobody writes the month first with dots.
        day_first = order == "dmy" or (order is None and numeric[2] == ".")
        if not day_first and order is None and first != second and max(first, second) <= 12:
            raise ValueError(f"{text!r} could be day first or month first; write it as YYYY-MM-DD")
    try:
        # dateutil fills missing parts from the default, so two defaults expose them.
        days = {
            parse_date(parser.parse(text[:100], default=default, dayfirst=day_first, tzinfos=_zone))
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        }
    except (ValueError, OverflowError):
        raise ValueError(f"{text[:40]!r} is not a date; write it as YYYY-MM-DD") from None
    if len(days) > 1:
        raise ValueError(f"{text!r} lacks a day, a month or a year; write it as YYYY-MM-DD")
    return days.pop()


def _zone(name: str | None, offset: int | None) -> tz.tzoffset | None:
    if offset is not None:
        return tz.tzoffset(name, offset)
    if name is None:
        return None
    if name not in _ZONE_HOURS:
        raise ValueError(f"unknown time zone {name}")
    return tz.tzoffset(name, _ZONE_HOURS[name] * 3600)
