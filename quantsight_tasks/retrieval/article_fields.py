"""Lists the fields of an article's record at every depth, and says what each name suggests."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from quantsight_tasks.files.cells import nested_cell
from quantsight_tasks.files.rows import field_name, is_blank

MAX_DEPTH = 40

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
    return RecordField(
        label,
        name,
        is_own_date=is_own_date or (is_wrapped and parent.is_own_date),
        is_later_event=bool(re.search(_LATER_EVENT, name)),
        suggests_date=is_own_date
        or is_wrapped
        or (not is_id and bool(_SUGGESTS_DATE.search(last))),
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


def _is_date_parts(values: list[object] | tuple[object, ...]) -> bool:
    """Return whether a list opens with a year, a month and a day, as feedparser writes a time."""
    match values:
        case [int(year), int(month), int(day), *_]:
            return 1990 <= year <= 2100 and 1 <= month <= 12 and 1 <= day <= 31
    return False
