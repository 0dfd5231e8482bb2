"""Finds the records in JSON and JSON Lines, however an API or a feed wraps them."""

import json
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.rows import Row, field_name, record_row

MAX_JSON_CHARACTERS = 200_000_000

# The keys under which an API wraps its records in an envelope.
_LIST_NAMES = {
    "articles", "data", "docs", "documents", "entries", "graph", "hits", "items", "news",
    "posts", "questions", "records", "results", "rows", "stories", "value",
}  # fmt: skip
_WRAPPER_NAMES = _LIST_NAMES | {
    "response",
    "result",
    "feed",
    "channel",
    "rss",
    "payload",
    "sections",
}
# A record, and what stands around it.
_Wrapped = tuple[object, dict[Any, Any]]


def json_document(path: Path, file: IO[str]) -> object:
    """Return the one value in a JSON file, or None if the file is really JSON Lines."""
    text = file.read(MAX_JSON_CHARACTERS + 1)
    if len(text) > MAX_JSON_CHARACTERS:
        raise UserError(f"{path} is over 200 MB, too large for JSON. Save it as JSON Lines.")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        return None


def json_rows(path: Path, document: object, key_names: Collection[str]) -> Iterator[Row]:
    """Yield the rows of a JSON file. An object with one of `key_names` is a row, not a wrapper."""
    if isinstance(document, dict):
        lists = {name: value for name, value in document.items() if isinstance(value, list)}
        of_records = [n for n, value in lists.items() if value and _has_name(value[0], key_names)]
        if len(document) == len(lists) == 1 and "@graph" not in document:
            document = next(iter(lists.values()))
        elif len(of_records) == 1 and not _has_name(document, (*key_names, "id", "url", "graph")):
            document = {"records": document.pop(of_records[0])} | document
    items = document if isinstance(document, list) else [document]
    pairs = (pair for item in items for pair in _json_records(item, key_names))
    for number, (record, envelope) in enumerate(pairs, 1):
        yield record_row(f"{path}, row {number}", record, envelope=envelope)


def json_lines_rows(
    path: Path, lines: Iterable[bytes], key_names: Collection[str]
) -> Iterator[Row]:
    """Yield the rows of JSON Lines. A line may be a whole page of an API's results."""
    for number, line in enumerate(lines, 1):
        place = f"{path}, line {number}"
        if number == 1 and line.strip() == b"[":
            raise UserError(f"{path} holds one JSON list. Rename it to end in .json.")
        try:
            text = line.decode("utf-8-sig").strip()
            pairs = _json_records(json.loads(text), key_names) if text else []
        except UnicodeDecodeError:
            yield Row(place, problem="this is not UTF-8 text; save the file as UTF-8")
        except (ValueError, RecursionError) as error:
            yield Row(place, problem=f"this is not one line of valid JSON ({error})")
        else:
            yield from (record_row(place, record, envelope=around) for record, around in pairs)


def _json_records(item: object, key_names: Collection[str], is_top: bool = True) -> list[_Wrapped]:
    """Return the records that a line or a list's member holds, or else the item itself."""
    found = _unwrapped(item, key_names, is_top, may_be_record=True) if key_names else []
    # One object inside another, with no list between them, is only a part of a record.
    if len(found) == 1 and isinstance(item, dict) and _is_part(found[0][0], item):
        found = []
    return found or [(_without_hit(item), {})]


def _without_hit(record: object) -> object:
    """Return the document that Elasticsearch wraps in a search hit, or else the record."""
    if isinstance(record, dict) and "_index" in record and isinstance(record.get("_source"), dict):
        return record["_source"]
    return record


def _unwrapped(
    item: object, key_names: Collection[str], is_wrapper: bool, may_be_record: bool = False
) -> list[_Wrapped]:
    """Return the records at any depth in an item, or none if it is itself one or holds none.

    Around each stands only what the objects above it say, so that no record is dated by another.
    In a wrapper, a list with a name such as "results" holds records, whatever their fields.
    """
    # A feed has a title of its own, beside its items.
    names = [name for name in key_names if name != "title"]
    if not isinstance(item, dict) or _is_record(item, names):
        return []
    lists = {key: value for key, value in item.items() if isinstance(value, list)}
    if graph := next((key for key in lists if field_name(key) == "graph"), None):
        # JSON-LD lists the page, its author and its publisher beside the article.
        others = item | {graph: [node for node in item[graph] if not _has_name(node, key_names)]}
        return [(node, others) for node in item[graph] if _has_name(node, key_names)]
    groups = [key for key, value in lists.items() if any(_is_record(one, names) for one in value)]
    # An article whose text we don't find may have comments, which must not take its place.
    is_labelled = may_be_record and _has_name(item, ("id", "url"))
    is_titled = may_be_record and len(groups) == 1 and _has_name(item, ["title"])
    if groups and lists == item and _LIST_NAMES.isdisjoint(map(field_name, groups)):
        groups = list(lists)
    held: dict[object, list[_Wrapped]] = {}
    for key, value in item.items():
        name = field_name(key)
        if (is_labelled or (is_titled and key in groups)) and name not in _WRAPPER_NAMES:
            continue
        if key in lists:
            inner = [pair for one in value for pair in _json_records(one, key_names, is_top=False)]
            is_named = is_wrapper and not groups and name in _LIST_NAMES
            is_named = is_named and any(isinstance(one, dict) for one in value[:1])
            if key in groups or is_named or any(around for _, around in inner):
                held[key] = inner
        # Any object may have an id, so that alone makes no record outside a list.
        elif _is_record(value, names) and "id" not in names:
            held[key] = [(value, {})]
        elif found := _unwrapped(value, key_names, is_wrapper and name in _WRAPPER_NAMES):
            held[key] = found
    rest = {key: value for key, value in item.items() if key not in held}
    return [(record, rest | {key: own}) for key in held for record, own in held[key]]


def _is_record(item: object, names: Collection[str], parent: str = "") -> bool:
    """Return whether an object has one of these fields, which may be a path, as fields.body is."""
    if parent and isinstance(item, list):
        return any(_is_record(one, names, parent) for one in item)
    if not isinstance(item, dict):
        return False
    paths = {field_name(f"{parent}.{key}"): value for key, value in item.items()}
    return not paths.keys().isdisjoint(names) or any(
        _is_record(value, names, path)
        for path, value in paths.items()
        if any(name.startswith(f"{path}_") for name in names)
    )


def _is_part(record: object, item: dict[Any, Any]) -> bool:
    inner = (value for value in item.values() if isinstance(value, dict))
    return any(value is record or _is_part(record, value) for value in inner)


def _has_name(item: object, names: Collection[str]) -> bool:
    return isinstance(item, dict) and any(field_name(key) in names for key in item)
