"""Reads the rows of JSON and JSON Lines, including those that an API wraps in an envelope."""

import json
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.rows import Row, field_name, record_row

_LIST_NAMES = frozenset(
    (
        "articles", "data", "docs", "documents", "entries", "graph", "hits", "items", "news",
        "posts", "questions", "records", "results", "rows", "stories", "value",
    )
)  # fmt: skip
_WRAPPER_NAMES = _LIST_NAMES | {"response", "result", "feed", "channel", "rss", "payload"}
_MAX_ENVELOPE_DEPTH = 3

Record = dict[Any, Any]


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
    pairs = (pair for item in items for pair in _records(item, key_names))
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
            pairs = _records(json.loads(text), key_names) if text else []
        except UnicodeDecodeError:
            yield Row(place, problem="this is not UTF-8 text; save the file as UTF-8")
        except (ValueError, RecursionError) as error:
            yield Row(place, problem=f"this is not one line of valid JSON ({error})")
        else:
            yield from (record_row(place, record, envelope=around) for record, around in pairs)


def _records(item: object, key_names: Collection[str]) -> list[tuple[object, Record]]:
    """Return the records that an item is or holds, each with what stands around it."""
    if found := _unwrapped(item, key_names):
        records, envelope = found
        return [(_without_hit(record), envelope) for record in records]
    return [(_without_hit(item), {})]


def _without_hit(record: object) -> object:
    """Return the document that Elasticsearch wraps in a search hit, or else the record."""
    if isinstance(record, dict) and "_index" in record and isinstance(record.get("_source"), dict):
        return record["_source"]
    return record


def _unwrapped(
    item: object, key_names: Collection[str], depth: int = 1
) -> tuple[list[object], Record] | None:
    """Return an envelope's list of records and the rest of it, or None if it is no envelope."""
    if not key_names or not isinstance(item, dict) or depth > _MAX_ENVELOPE_DEPTH:
        return None
    # A feed has a title of its own, beside its items.
    if _has_name(item, [name for name in key_names if name != "title"]):
        return None
    if (groups := _groups(item, key_names)) and (depth > 1 or len(groups) > 1):
        return [record for key in groups for record in item[key]], item | dict.fromkeys(groups)
    for key, value in item.items():
        name = field_name(key)
        if name == "graph" and isinstance(value, list):
            # JSON-LD lists the page, its author and its publisher beside the article.
            others = [node for node in value if not _has_name(node, key_names)]
            if records := [node for node in value if _has_name(node, key_names)]:
                return records, item | {key: others}
        elif name in _LIST_NAMES and isinstance(value, list):
            if value and isinstance(value[0], dict):
                return value, item | {key: None}
        elif name in _WRAPPER_NAMES and (found := _unwrapped(value, key_names, depth + 1)):
            return found[0], item | {key: found[1]}
    return None


def _groups(item: Record, key_names: Collection[str]) -> list[object]:
    """Return the keys under which records are grouped, as by section. A record has none."""
    names = [name for name in key_names if name != "title"]
    if _has_name(item, ("id", "url", "graph")):
        return []
    lists = {key: value for key, value in item.items() if isinstance(value, list)}
    return [key for key, value in lists.items() if any(_has_name(one, names) for one in value)]


def _has_name(item: object, names: Collection[str]) -> bool:
    return isinstance(item, dict) and any(field_name(key) in names for key in item)
