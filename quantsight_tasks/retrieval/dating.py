"""Decides an article's date from the fields of its record, at every depth.

An article needs a date of its own: one for its publishing, editing or crawling. Any other date in
the record can only make it later, so a field that we don't know can't let later text through.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from quantsight_tasks.files.cells import nested_cell
from quantsight_tasks.files.dates import (
    SHORT_MONTH_NAMES,
    DateOrder,
    is_ambiguous,
    possible_days,
    respell_foreign_dates,
)
from quantsight_tasks.files.rows import field_name, is_blank

PickDate = Callable[[list[date]], date]

MAX_DEPTH = 40
_MAX_DATE_CHARACTERS = 100
_MAX_NOTE_CHARACTERS = 5_000

# The names of fields.
_LATER_EVENT = (
    r"modif(?:y|ied|ication)|mod|updated?|edit(?:ed)?|revised|changed|download(?:ed)?"
    r"|crawl(?:ed)?|scraped?|fetch(?:ed)?|retrieved|seen|warc"
)
_EVENT = rf"publish(?:ed)?|publication|pub|posted|created|issued|{_LATER_EVENT}"
_TIME = r"date|time|timestamp"
_FILLER = r"article|post|web|og|dc|first|last|at|on|gmt|utc|iso|ms|unix|epoch|parsed"
# Objects that describe the article itself, as opposed to its author, image or comments.
_OWN_PARENT = r"fields|meta|metadata|attributes|properties|data|dates|open_?graph"
_OWN_DATE = re.compile(
    rf"(?:(?:{_OWN_PARENT}|{_FILLER})_?)*(?:{_EVENT}|{_TIME})(?:_?(?:{_EVENT}|{_TIME}|{_FILLER}))*"
)
_SUGGESTS_DATE = re.compile(
    rf"(?:^|_)(?:last|first)?(?:{_EVENT}|{_TIME}|dates|times|ts|dt|epoch|day|when|updates|edits"
    r"|revisions?|amended|corrected|indexed|saved|[mc]time)(?:date|time|at|on)?(?:_|$)"
    r"|_(?:at|on|utc|gmt)$"
)
_ID_OR_COUNT = re.compile(
    r"(?:^|_)(?:ids?|guid|uuid|by|counts?|views|total|size|bytes|number|version|hash|url|zone)$"
)
# Databases wrap a time, as in {"updated": {"seconds": 1765756800}}.
_WRAPPED_VALUE = ("seconds", "millis", "value", "number_long", "unix", "raw")

# The spellings of dates.
_MONTH = rf"(?:{'|'.join(SHORT_MONTH_NAMES)})[a-z]{{0,6}}\.?"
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
_THEN_DATE = rf"(?:\W|\b(?:on|at)\b|{_WEEKDAY}|{_CLOCK}){{1,12}}?({_DATE})"
_EDITED = "modified|edited|amended|corrected|correction"
_EDIT_NOTE = re.compile(
    rf"\b(?:updated?|{_EDITED}|revised|published|retrieved){_THEN_DATE}", re.IGNORECASE
)
# In a text, only a sentence about the text itself. "Prices will be updated on" is its subject.
_OWN_EDIT_NOTE = re.compile(
    r"(?:^|[.!?|\n])[^\w.!?|\n]{0,6}"
    r"(?:last |this (?:article|story|post|page|report) (?:was|has been) (?:last )?)?"
    rf"(?:updated|{_EDITED}){_THEN_DATE}",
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


@dataclass(frozen=True, eq=False)
class RecordField:
    """Describes a field at any depth in a record.

    Attributes:
        label: The path as the file spells it, such as "fields.lastModified".
        name: The path as `field_name` spells it, such as "fields_last_modified".
        is_own_date: Whether it is named for this article's publishing, editing or crawling.
        is_later_event: Whether it is named for something that follows publication.
        suggests_date: Whether its name suggests a date of any kind, so that a number may be one.
        is_id: Whether it is named as an id or a count.
    """

    label: str
    name: str
    is_own_date: bool = False
    is_later_event: bool = False
    suggests_date: bool = False
    is_id: bool = False

    def is_within(self, name: str) -> bool:
        """Return whether `name` is this field, an object that holds it, or its path's end."""
        parts = [field_name(part) for part in self.label.split(".")]
        ends = range(len(parts) + 1)
        return any("_".join(parts[start:end]) == name for end in ends for start in range(end))


_TOP = RecordField("", "")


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


@lru_cache(maxsize=16_384)
def field_at(key: object, parent: RecordField = _TOP) -> RecordField:
    """Return the field that a key names, inside `parent` or at the top of a record.

    >>> field_at("fields.lastModified").is_own_date, field_at("author.created_at").is_own_date
    (True, False)
    """
    key = str(key).strip()[:100] or "(unnamed)"
    label = f"{parent.label}.{key}" if parent.label else key
    name, last = field_name(label), field_name(key)
    is_wrapped = parent.suggests_date and last in _WRAPPED_VALUE
    is_id = bool(_ID_OR_COUNT.search(last))
    is_own_date = len(name) < 60 and bool(_OWN_DATE.fullmatch(name))
    is_suggestive = not is_id and bool(_SUGGESTS_DATE.search(last))
    return RecordField(
        label,
        name,
        is_own_date=is_own_date or (is_wrapped and parent.is_own_date),
        is_later_event=bool(re.search(_LATER_EVENT, name)),
        suggests_date=is_own_date or is_wrapped or is_suggestive,
        is_id=is_id,
    )


def leaf_values(
    value: object, field: RecordField = _TOP, depth: int = 0
) -> Iterator[tuple[RecordField, object]]:
    """Yield each plain value in a record with its field. Lists and JSON in cells are opened.

    >>> [(field.label, value) for field, value in leaf_values({"a": '{"b": [1, 2]}', "c": None})]
    [('a.b', 1), ('a.b', 2)]
    """
    if depth > MAX_DEPTH:
        raise ValueError(f"its fields are nested more than {MAX_DEPTH} deep")
    value = nested_cell(value)
    if isinstance(value, dict):
        if "month" in value and "year" in value and "day" in value:
            yield field, f"{value['year']}-{value['month']}-{value['day']}"
        for key, inner in value.items():
            if isinstance(key, str) and key[:1].isdigit():
                yield field, key  # A history may be keyed by date.
            yield from leaf_values(inner, field_at(key, field), depth + 1)
    elif isinstance(value, list | tuple):
        if _is_date_parts(value):
            yield field, "-".join(map(str, value[:3]))
        elif isinstance(value, tuple) and len(value) == 2 and isinstance(value[0], str):
            yield from leaf_values(dict([value]), field, depth + 1)  # An entry of a Parquet map.
        else:
            for inner in value:
                yield from leaf_values(inner, field, depth + 1)
    elif isinstance(value, bytes):
        yield field, value.decode(errors="replace")
    elif not is_blank(value):
        yield field, value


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


def _is_date_parts(values: list[object] | tuple[object, ...]) -> bool:
    """Return whether a list opens with a year, a month and a day, as feedparser writes a time."""
    match values:
        case [int(year), int(month), int(day), *_]:
            return 1990 <= year <= 2100 and 1 <= month <= 12 and 1 <= day <= 31
    return False


def _own_days(
    field: RecordField, value: object, order: DateOrder | None, is_named: bool
) -> list[date]:
    text = str(value).strip()
    # dateutil would take the year 0001 for 2001.
    if _NO_DATE.fullmatch(text) or _YEAR_ZERO_OR_ONE.search(text):
        return []
    try:
        return [day for day in _possible_days(text, order) if not _is_placeholder(day)]
    except ValueError as error:
        if days := _days_in(text, True, order):
            return days
        # A column such as `time` or `edited` may hold a time of day, a name or a count.
        is_date_column = is_named or "date" in field.name.split("_") or field.name.endswith("_at")
        is_vague = _VAGUE_DATE.search(text) or (field.is_later_event and re.search(r"\d \w", text))
        if is_date_column or (is_vague and not text.startswith("http")):
            raise _refusal(field, str(error)) from None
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
    return [day for day in days if not _is_placeholder(day)]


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


def _is_placeholder(day: date) -> bool:
    """Return whether a day is one that software writes where it has none, such as 1970-01-01."""
    is_zero = day in (date(1904, 1, 1), date(1969, 12, 31)) or day.year == 1970
    return is_zero or not 1900 < day.year < 9000


def _refuse_unread_dates(unread: list[tuple[RecordField, object]], day: date) -> None:
    """Refuse an article that may have a later date in a spelling that we can't read."""
    for field, value in unread:
        text = str(value).strip()
        if len(text) <= 40 and not _NUMBER.fullmatch(text) and not text.startswith("http"):
            years = [int(year) for year in _YEAR.findall(text)]
            if years and max(years) >= day.year:
                raise _refusal(field, f"{text!r} can't be read as a day")


def _refusal(field: RecordField, fault: str) -> ValueError:
    remedy = f"leave the field out with --ignore-date {field.label}"
    return ValueError(f"{field.label}: {fault}, or {remedy}")
