"""Reads dates in any common spelling, and never guesses between two different days.

No reading depends on today's date or on the machine's time zone.
"""

import calendar
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Literal

from dateutil import parser, tz

# A file is "unclear" where its dates, taken together, may well start with the year.
DateOrder = Literal["dmy", "mdy", "ymd", "unclear"]

MONTH_NAMES = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip
SHORT_MONTH_NAMES = tuple(name[:3] for name in MONTH_NAMES)

_EPOCH_DIGITS = (10, 13, 16, 19)  # Seconds, milliseconds, microseconds and nanoseconds.
_COMPACT_DIGITS = (8, 12, 14)  # YYYYMMDD, then perhaps HHMM and SS.
_DAY_AND_MONTH_FIRST = re.compile(r"(?<![\d/.:-])(\d\d?)([/. -]) ?(\d\d?)\2 ?(\d{4}|\d\d)\b")
_MONTH = rf"(?:{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in MONTH_NAMES)}|Sept)\b"
_DAY = r"[0-3]?\d(?:st|nd|rd|th)?\b(?![.,]\d|%)"
_YEAR = r"(?:19|20)\d\d\b"
_DATE_IN_PROSE = re.compile(
    rf"(?<![\w.,])(?:{_YEAR}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]{_YEAR}"
    rf"|(?:{_DAY} (?:of )?{_MONTH}|{_MONTH}\.? {_DAY})(?:,? {_YEAR})?|{_MONTH} {_YEAR})"
)

# German, French, Spanish, Italian, Portuguese and Dutch.
_FOREIGN_NAMES = (
    "januar janvier enero gennaio janeiro januari",
    "februar février febrero febbraio fevereiro februari",
    "märz mars marzo março maart",
    "avril abril aprile",
    "mai mayo maggio maio mei",
    "juni juin junio giugno junho",
    "juli juillet julio luglio julho",
    "août agosto augustus",
    "septembre septiembre settembre setembro",
    "oktober octobre octubre ottobre outubro",
    "novembre noviembre novembro",
    "dezember décembre diciembre dicembre dezembro",
)
_FOREIGN_MONTHS = {name: n for n, names in enumerate(_FOREIGN_NAMES, 1) for name in names.split()}
_FOREIGN_DATE = re.compile(r"\b(\d\d?)(?:\.|er)? (?:de )?([^\W\d]+),? (?:de )?(\d{4})\b")
_EAST_ASIAN_DATE = re.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]")

# Hours ahead of UTC. Some abbreviations are in use in several parts of the world.
_ZONE_HOURS: dict[str, tuple[float, ...]] = {
    **dict.fromkeys(("UTC", "UT", "GMT", "WET"), (0,)),
    "EST": (-5,), "EDT": (-4,), "ET": (-5, -4), "CST": (-6, 8), "CDT": (-5,), "CT": (-6, -5),
    "MST": (-7,), "MDT": (-6,), "MT": (-7, -6), "PST": (-8,), "PDT": (-7,), "PT": (-8, -7),
    "AKST": (-9,), "AKDT": (-8,), "HST": (-10,), "AST": (-4, 3), "ADT": (-3,), "BRT": (-3,),
    "BST": (1, 6), "IST": (1, 5.5), "WEST": (1,), "CET": (1,), "CEST": (2,), "EET": (2,),
    "EEST": (3,), "MSK": (3,), "WAT": (1,), "CAT": (2,), "SAST": (2,), "EAT": (3,),
    "PKT": (5,), "ICT": (7,), "WIB": (7,), "SGT": (8,), "HKT": (8,), "PHT": (8,), "JST": (9,),
    "KST": (9,), "AWST": (8,), "ACST": (9.5,), "ACDT": (10.5,), "AEST": (10,), "AEDT": (11,),
    "NZST": (12,), "NZDT": (13,),
}  # fmt: skip
_ANY_ZONE = (-12, 14)
_NAMED_ZONE = re.compile(
    r"(?P<time>\d:\d\d(?:[\d:.]*+)(?: ?[AaPp]\.?[Mm]\b\.?)?+|\d ?[AaPp]\.?[Mm]\b\.?+)"
    r"(?P<offset>Z| ?[-+]\d\d:?\d\d)?+,? *"
    r"[(\[]?(?P<name>[A-Z][a-z]+(?:/[A-Za-z_-]+)+|(?:[A-Z][a-z]+ )+Time|[A-Z]{1,4}T|UTC|MSK|WIB)"
    r"\b(?<!OCT)(?<!SEPT)(?<!SAT)[)\]]?"
)


class _FixedCenturies(parser.parserinfo):
    """Reads a short year as one of 1976 to 2075. dateutil's own window moves with the clock."""

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        if century_specified or year >= 100:
            return year
        return year + (2000 if year < 76 else 1900)


_CENTURIES = _FixedCenturies()


def parse_date(value: object, order: DateOrder | None = None) -> date:
    """Return the day that a value names. A time with a zone is taken in UTC.

    A number may be 20250831 or a Unix time. With no `order`, 03/04/2025 raises a `ValueError`.

    >>> [str(parse_date(day)) for day in (20250831, "31 Aug 2025", "2025-08-30T22:00-04:00")]
    ['2025-08-31', '2025-08-31', '2025-08-31']
    """
    return _only_day(value, order, possible_days(value, order))


def date_as_written(value: object, order: DateOrder | None = None) -> date:
    """Return the day as its writer sees it, whatever the time zone. Arguments are `parse_date`'s.

    >>> str(date_as_written("2025-08-31T23:59:59-04:00"))
    '2025-08-31'
    """
    return _only_day(value, order, {moment.date() for moment in _moments(value, order)})


def possible_days(value: object, order: DateOrder | None = None) -> set[date]:
    """Return every day in UTC that a value could mean, or raise `ValueError` if it is no date.

    >>> sorted(map(str, possible_days("03/04/2025")))
    ['2025-03-04', '2025-04-03']
    """
    try:
        moments = _moments(value, order)
        return {(moment.astimezone(UTC) if moment.tzinfo else moment).date() for moment in moments}
    except OverflowError:
        raise ValueError(f"{value!r} is outside the calendar") from None


@lru_cache(maxsize=1024)
def local_day(value: str) -> date | None:
    """Return the other day that a time in UTC means, if it was a local day's start or end.

    >>> [str(local_day(f"2026-01-31T{time}")) for time in ("23:00Z", "04:59:59Z", "23:00")]
    ['2026-02-01', '2026-01-30', 'None']
    """
    with suppress(ValueError, OverflowError):
        moment = _moments(value, None)[0]
        clock = f"{moment:%H:%M:%S}" if moment.utcoffset() == timedelta(0) else ""
        if re.fullmatch(r"(11|1[3-9]|2\d):(00|15|30):00", clock):
            return moment.date() + timedelta(days=1)
        if re.fullmatch(r"0\d:[25]9:59", clock):
            return moment.date() - timedelta(days=1)
    return None


def date_order(cells: Iterable[object], stated: DateOrder | None = None) -> DateOrder | None:
    """Return the order of day and month that these dates prove, or else the one that is stated.

    >>> date_order(["10/6/2025", "12/14/2025"]), date_order(["10/6/2025", "2025-12-14"])
    ('mdy', None)
    """
    texts = {cell for cell in cells if isinstance(cell, str)}
    numerics = [found for text in texts if (found := _DAY_AND_MONTH_FIRST.search(text[:100]))]
    if stated == "ymd" or _seem_to_start_with_years(numerics):
        return stated or "unclear"
    shown: set[DateOrder] = set()
    if _start_with_days([numeric for numeric in numerics if _could_be_year_first(numeric)]):
        shown.add("dmy")
    for numeric in numerics:
        if not _could_be_year_first(numeric):
            first, second = int(numeric[1]), int(numeric[3])
            if min(first, second) <= 12 < max(first, second):
                shown.add("dmy" if first > 12 else "mdy")
    return shown.pop() if len(shown) == 1 else stated


def is_ambiguous(value: object, order: DateOrder | None = None) -> bool:
    """Return whether it is unclear which of a date's numbers are its day, month and year."""
    numeric = _DAY_AND_MONTH_FIRST.search(value[:100]) if isinstance(value, str) else None
    return numeric is not None and len(_numeric_days(numeric, order)) > 1


def foreign_month(word: str) -> int | None:
    """Return the month that a foreign name or its first letters mean, if they mean only one.

    >>> foreign_month("Okt"), foreign_month("janv"), foreign_month("jui")
    (10, 1, None)
    """
    months = {month for name, month in _FOREIGN_MONTHS.items() if name.startswith(word.lower())}
    return months.pop() if len(months) == 1 and len(word) > 2 else None


def respell_foreign_dates(text: str) -> str:
    """Return the text with its dates in other languages than English as year-month-day.

    >>> respell_foreign_dates("15 de diciembre de 2025"), respell_foreign_dates("2025年12月15日")
    ('2025-12-15', '2025-12-15 ')
    """

    def respell(found: re.Match[str]) -> str:
        month = _FOREIGN_MONTHS.get(found[2].lower())
        return f"{found[3]}-{month}-{found[1]}" if month else found[0]

    return _FOREIGN_DATE.sub(respell, _EAST_ASIAN_DATE.sub(r"\1-\2-\3 ", text))


def without_dates(text: str) -> str:
    """Blank out the dates in running text, leaving every other character in its place.

    >>> without_dates("On 5 May 2025, 12 left.")
    'On           , 12 left.'
    """
    return _DATE_IN_PROSE.sub(lambda found: " " * len(found[0]), text)


def day_or_month_end(text: str) -> date:
    """Read a date, taking a month such as 2026-01 as its last day."""
    if found := re.fullmatch(r"(\d{4})-(\d\d)", text.strip()):
        return month_end(int(found[1]), int(found[2]))
    return date_as_written(text)


def month_end(year: int, month: int) -> date:
    """Return the last day of a month.

    >>> str(month_end(2024, 2))
    '2024-02-29'
    """
    return date(year, month, calendar.monthrange(year, month)[1])


def format_date(day: date) -> str:
    """Write a day as in "31 August 2025"."""
    return f"{day.day} {day:%B %Y}"


def _only_day(value: object, order: DateOrder | None, days: set[date]) -> date:
    if len(days) == 1:
        return days.pop()
    cause = "it could be day first, month first or year first"
    if not is_ambiguous(value, order):
        cause = "its time zone has several meanings"
    raise ValueError(f"{value!r} is ambiguous: {cause}; write it as YYYY-MM-DD")


def _moments(value: object, order: DateOrder | None) -> list[datetime]:
    """Return each time that a value could mean, in the zone in which it is written."""
    if isinstance(value, datetime):
        return [value]
    text = str(value).strip()
    if number := re.fullmatch(r"(\d+)(?:\.\d+)?", text):
        digits = number[1]
        if len(digits) in _EPOCH_DIGITS:
            return [datetime.fromtimestamp(int(digits[:10]), UTC)]
        if len(digits) not in _COMPACT_DIGITS:
            raise ValueError(f"{value!r} is a bare number, not a date; write it as YYYY-MM-DD")
        text = digits[:8]
    try:
        return [datetime.fromisoformat(text)]
    except ValueError:
        return _spelled_moments(text[:100], order)


def _spelled_moments(text: str, order: DateOrder | None) -> list[datetime]:
    local, zones = _split_zone(respell_foreign_dates(text))
    spellings = [local]
    if numeric := _DAY_AND_MONTH_FIRST.search(local):
        spellings = [local.replace(numeric[0], str(day)) for day in _numeric_days(numeric, order)]
    moments = []
    for spelling in spellings:
        with suppress(ValueError, OverflowError):
            # dateutil fills missing parts from the default, so two defaults expose them.
            moments += [
                parser.parse(spelling, _CENTURIES, default=default, tzinfos=_offset_only)
                for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
            ]
    if not moments:
        raise ValueError(f"{text[:40]!r} is not a date; write it as YYYY-MM-DD")
    if moments[0].date() != moments[1].date():
        raise ValueError(f"{text!r} lacks a day, a month or a year; write it as YYYY-MM-DD")
    if zones and not moments[0].tzinfo:
        return [moment.replace(tzinfo=zone) for moment in moments for zone in zones]
    return moments


def _split_zone(text: str) -> tuple[str, list[tzinfo]]:
    """Return a time without its zone's name, and the zones that the name could mean.

    An offset such as -04:00 stays in the text. An unknown name could be any zone on Earth.

    >>> text, zones = _split_zone("15 Jul 2025 11:30 IST")
    >>> text, [str(zone) for zone in zones]
    ('15 Jul 2025 11:30', ['UTC+01:00', 'UTC+05:30'])
    """
    # dateutil reads GMT-4 as POSIX does, with the sign reversed.
    text = re.sub(r"(?:GMT|UTC) ?(?=[-+]\d)", "", text)
    named = _NAMED_ZONE.search(text)
    if not named:
        return re.sub(r"\([A-Za-z ]+\)$", "", text), []
    rest = text[: named.start()] + named["time"] + (named["offset"] or "") + text[named.end() :]
    rest = re.sub(r"\([A-Za-z ]+\)$", "", rest)
    if "/" in named["name"] and (zone := tz.gettz(named["name"])):
        return rest, [zone]
    return rest, [timezone(timedelta(hours=h)) for h in _ZONE_HOURS.get(named["name"], _ANY_ZONE)]


def _offset_only(name: str | None, offset: int | None) -> int | None:
    if name is not None and offset is None:
        raise ValueError(f"{name} is not a time zone")
    return offset


def _numbers(numeric: re.Match[str]) -> tuple[int, int, int]:
    return int(numeric[1]), int(numeric[3]), int(numeric[4])


def _numeric_days(numeric: re.Match[str], order: DateOrder | None) -> set[date]:
    """Return the days that three numbers such as 03/04/25 could mean."""
    first, second, last = _numbers(numeric)
    year = last if len(numeric[4]) == 4 else _CENTURIES.convertyear(last)
    is_short = len(numeric[4]) == 2
    # Nobody writes the month first with dots.
    stated = order if order in ("dmy", "mdy") else "dmy" if numeric[2] == "." else None
    readings = []
    if stated != "mdy" or first > 12:
        readings.append((year, second, first))
    if stated != "dmy" or second > 12:
        readings.append((year, first, second))
    if order == "ymd" and is_short:
        readings = [(_CENTURIES.convertyear(first), second, last)]
    elif order == "unclear" or (order is None and _could_be_year_first(numeric)):
        readings.append((2000 + first, second, last))
    days = set()
    for reading in readings:
        with suppress(ValueError):
            days.add(date(*reading))
    return days


def _is_valid_year_first(numeric: re.Match[str]) -> bool:
    if len(numeric[1]) != 2 or len(numeric[4]) != 2:
        return False
    first, second, last = _numbers(numeric)
    return first <= 31 and 1 <= second <= 12 and 1 <= last <= month_end(2000, second).day


def _could_be_year_first(numeric: re.Match[str]) -> bool:
    """Tell 25-12-15 from 25/12/25: other marks follow a year only if the last number is no year."""
    is_usual = numeric[2] == "-" or int(numeric[4]) < 20 <= int(numeric[1])
    return is_usual and _is_valid_year_first(numeric)


def _seem_to_start_with_years(numerics: list[re.Match[str]]) -> bool:
    """Return whether the last numbers of dates such as 26/01/25 behave more like days than years.

    They do if they all start or all end a month, or range more widely than the first numbers.
    """
    dates = set(map(_numbers, numerics))
    if len(dates) < 2 or not all(map(_is_valid_year_first, numerics)):
        return False
    firsts, lasts = {first for first, _, _ in dates}, {last for _, _, last in dates}
    if max(firsts) <= 12 or _end_months({(last, month, first) for first, month, last in dates}):
        return False
    is_wider = max(lasts) - min(lasts) > max(4, max(firsts) - min(firsts))
    return is_wider or lasts == {1} or _end_months(dates)


def _end_months(dates: set[tuple[int, int, int]]) -> bool:
    return all(day == month_end(2000 + year, month).day for year, month, day in dates)


def _start_with_days(numerics: list[re.Match[str]]) -> bool:
    """Return whether dates such as 28-02-25, which could each start with a year, together can't.

    As years, their first numbers would match each month's length, or lie ten or more apart while
    the days keep to a few that neither start, halve nor end a month.
    """
    dates = set(map(_numbers, numerics))
    firsts, lasts = {first for first, _, _ in dates}, {last for _, _, last in dates}
    if len(firsts) < 2 or max(firsts) < 28 or max(lasts) >= 28:
        return False
    if _end_months({(last, month, first) for first, month, last in dates}):
        return True
    spread = max(firsts) - min(firsts)
    return max(lasts) > 15 and spread >= max(10, 2 * (max(lasts) - min(lasts)))
