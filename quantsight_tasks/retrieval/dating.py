"""Decides an article's date from all the dates in its record.

An article needs a date of its own: one for its publishing, editing or crawling. Any other date in
the record can only make it later, so a field that we don't know can't let later text through.
"""

import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from quantsight_tasks.files.dates import (
    DateOrder,
    is_ambiguous,
    possible_days,
    respell_foreign_dates,
)
from quantsight_tasks.retrieval.article_fields import RecordField

PickDate = Callable[[list[date]], date]

_MAX_DATE_CHARACTERS = 100
_MAX_NOTE_CHARACTERS = 5_000

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_ZONE_NAME = r"(?-i:[A-Z][a-z]+(?:/[\w-]+)+|(?:[A-Z][a-z]+ ){1,3}Time|[A-Z]{1,4}T|UTC|MSK|WIB)\b"
_ZONE = rf"(?:Z\b|(?:GMT|UTC)?[-+]\d\d:?\d\d|{_ZONE_NAME})"
_CLOCK = rf"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]\.?m\b\.?)?(?: ?{_ZONE})?"
_DATE = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}:\d\d:\d\d|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    r"|\d\d-\d\d-\d\d|\d{8}T\d{4,6}Z?"
    rf"|{_DAY}(?: of |[ -]){_MONTH},?[ -]\d{{4}}|\d\d?-{_MONTH}-\d\d|\d{{4}}[ -]{_MONTH}[ -]\d\d?"
    rf"|{_MONTH} +{_DAY},? (?:{_CLOCK} )?\d{{4}})(?!\d)(?:(?:T|,? | at ){_CLOCK})?"
)
_WEEKDAY = r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\b"
_DATE_IN_TEXT = re.compile(rf"(?<![\w/.-]){_DATE}", re.IGNORECASE)
_EDIT_NOTE = re.compile(
    r"\b(?:updated?|modified|edited|revised|amended|corrected|correction|published|retrieved)"
    rf"(?:\W|\b(?:on|at)\b|{_WEEKDAY}|{_CLOCK}){{1,12}}?({_DATE})",
    re.IGNORECASE,
)
# In a text, only a sentence about the text itself. "Prices will be updated on" is its subject.
_OWN_EDIT_NOTE = re.compile(
    r"(?:^|[.!?|\n])[^\w.!?|\n]{0,6}"
    r"(?:last |this (?:article|story|post|page|report) (?:was|has been) (?:last )?)?"
    r"(?:updated|modified|edited|amended|corrected|correction)"
    rf"(?:\W|\b(?:on|at)\b|{_WEEKDAY}|{_CLOCK}){{1,12}}?({_DATE})",
    re.IGNORECASE,
)
_NOT_PROSE = re.compile(rf"{_DATE}|{_CLOCK}|{_WEEKDAY}|\([\w ]+\)|\b(?:GMT|UTC)", re.IGNORECASE)
_MIGHT_HOLD_DATE = re.compile(r"\d(?:\d{3}|[-/](?:\d\d?|[A-Za-z]{3})[-/]\d)")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_WRAPPED_NUMBER = re.compile(r"/Date\((\d+)")
_NO_DATE = re.compile(r"true|false|never|n/?a|nan|none|null|unknown|-1?|[0\W_TZ]+", re.IGNORECASE)
# A year, "2 days ago", Excel's day number, or a Unix time that is rounded or joined to another.
_VAGUE_DATE = re.compile(
    r"(?<!\d)20\d\d(?!\d)|\b(?:ago|today|yesterday)\b|^4\d{4}(?:\.\d+)?$|\de\+\d|\d{10}"
    rf"|\d\d?[-/]\d\d?$|\b{_MONTH} \d|\d {_MONTH}",
    re.IGNORECASE,
)
_YEAR_ZERO_OR_ONE = re.compile(r"^-?000[01]-|(?:[A-Za-z,] |\b0?1[-/.]0?1[-/.])0001\b")
_YEAR = re.compile(r"(?<!\d)20\d\d(?!\d)")


class ArticleDate(NamedTuple):
    """Holds an article's date, and how it was decided.

    Attributes:
        day: The date, or None if the article has none of its own.
        fields: The fields that held a date.
        moved_by: The field that moved the article from its day of publication, if one did.
        was_ambiguous: Whether one of its own dates could be day first or month first.
    """

    day: date | None
    fields: list[RecordField]
    moved_by: RecordField | None = None
    was_ambiguous: bool = False


def date_article(
    values: Iterable[tuple[RecordField, object]],
    named: Collection[str],
    order: DateOrder | None,
    pick: PickDate,
) -> ArticleDate:
    """Return an article's date, or raise `ValueError` if a date that matters can't be read.

    Args:
        values: The record's values, other than its text and the fields that the user excludes.
        named: The fields that the user has named as the article's date.
        order: How to read 03/04/2025.
        pick: `max` or `min`. Of the days that an ambiguous date could mean, it takes the safe one.
    """
    own: list[tuple[RecordField, date]] = []
    others: list[tuple[RecordField, date]] = []
    unread: list[tuple[RecordField, object]] = []
    ambiguous: list[object] = []
    for field, value in values:
        if field.is_own_date or field.name in named:
            if days := _own_days(field, value, order, field.name in named):
                own.append((field, pick(days)))
                if is_ambiguous(value, order):
                    ambiguous.append(value)
        elif not field.is_id or (field.name != "id" and _DATE_IN_TEXT.fullmatch(str(value))):
            if days := _days_in(value, field.suggests_date, order):
                others.append((field, pick(days)))
            elif field.suggests_date:
                unread.append((field, value))
    fields = [field for field, _ in own + others]
    if not own:
        return ArticleDate(None, fields)
    if len(ambiguous) == len(own):
        raise ValueError(
            f"its date, {ambiguous[0]!r}, is ambiguous; "
            "write it as YYYY-MM-DD, or give --date-order dmy or mdy"
        )
    _, published = min(own, key=lambda f: (f[0].name not in named, f[0].is_later_event, f[1]))
    candidates = own + [(field, day) for field, day in others if day > published]
    day = pick([day for _, day in candidates])
    if pick is not min:
        _refuse_unread_dates(unread, day)
    moved_by = next(field for field, its_day in candidates if its_day == day)
    return ArticleDate(day, fields, None if day == published else moved_by, bool(ambiguous))


def edit_dates(text: str) -> list[str]:
    """Return the dates on which a text says that it was edited.

    >>> edit_dates("Fares will be updated on 1 May 2026. Last updated: 15 December 2025")
    ['15 December 2025']
    """
    return _OWN_EDIT_NOTE.findall(text)


def is_placeholder(day: date) -> bool:
    """Return whether a day is one that software writes where it has none, such as 1970-01-01."""
    is_zero = day in (date(1904, 1, 1), date(1969, 12, 31)) or day.year == 1970
    return is_zero or not 1900 < day.year < 9000


def _own_days(
    field: RecordField, value: object, order: DateOrder | None, is_named: bool
) -> list[date]:
    text = str(value).strip()
    # dateutil would take the year 0001 for 2001.
    if _NO_DATE.fullmatch(text) or _YEAR_ZERO_OR_ONE.search(text):
        return []
    try:
        return [day for day in _possible_days(text, order) if not is_placeholder(day)]
    except ValueError as error:
        if days := _days_in(text, True, order):
            return days
        # A column such as `time` or `edited` may hold a time of day, a name or a count.
        is_date_column = is_named or "date" in field.name.split("_") or field.name.endswith("_at")
        is_vague = _VAGUE_DATE.search(text) or (field.is_later_event and re.search(r"\d \w", text))
        if is_date_column or (is_vague and not text.startswith("http")):
            raise ValueError(f"{field.label}: {error}{_exclusion_hint(field)}") from None
        return []


def _days_in(value: object, suggests_date: bool, order: DateOrder | None) -> list[date]:
    """Return the days that a value holds. A date inside a sentence is only its subject."""
    if isinstance(value, date):
        spellings = [str(value)]
    elif isinstance(value, str) or suggests_date:
        spellings = _spellings(str(value).strip(), suggests_date)
    else:
        return []
    days: list[date] = []
    for spelling in spellings:
        with suppress(ValueError):
            days += _possible_days(spelling, order)
    if spellings and _NUMBER.fullmatch(spellings[0]):
        # A large count can pass for a Unix time, and the largest 32-bit number means "never".
        days = [day for day in days if day.year < 2050 and day != date(2038, 1, 19)]
    return [day for day in days if not is_placeholder(day)]


def _spellings(text: str, suggests_date: bool) -> list[str]:
    """Return the parts of a value that are dates."""
    is_object = text[:1] in "[{"
    if len(text) > _MAX_NOTE_CHARACTERS and not (is_object or suggests_date):
        return []
    if text.startswith("http") or not (suggests_date or _MIGHT_HOLD_DATE.search(text)):
        return []
    if _NUMBER.fullmatch(text):
        return [text] if suggests_date else []
    if wrapped := _WRAPPED_NUMBER.match(text):
        return [wrapped[1]]
    text = respell_foreign_dates(text)
    found: list[str] = _DATE_IN_TEXT.findall(text)
    if suggests_date:
        return found + ([text] if len(text) <= _MAX_DATE_CHARACTERS else [])
    if not found or (is_object and text[-1] in "]}"):
        return found
    is_prose = re.search(r"[^\W\d_]{3}", _NOT_PROSE.sub("", text))
    return _EDIT_NOTE.findall(text) if is_prose else found


@lru_cache(maxsize=4096)
def _possible_days(text: str, order: DateOrder | None) -> frozenset[date]:
    # Cameras write a date as 2025:12:15.
    return frozenset(possible_days(re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", text), order))


def _refuse_unread_dates(unread: list[tuple[RecordField, object]], day: date) -> None:
    """Refuse an article that may have a later date in a spelling that we can't read."""
    for field, value in unread:
        text = str(value).strip()
        if len(text) <= 40 and not _NUMBER.fullmatch(text) and not text.startswith("http"):
            years = [int(year) for year in _YEAR.findall(text)]
            if years and max(years) >= day.year:
                raise ValueError(
                    f"{field.label}: {text!r} can't be read as a day{_exclusion_hint(field)}"
                )


def _exclusion_hint(field: RecordField) -> str:
    return f", or leave the field out with --ignore-date {field.label}"
