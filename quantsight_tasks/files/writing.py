"""Writes files so that a reader never sees half of one, and two writers take turns."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from quantsight_tasks.progress import say


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a hidden file to write, which takes the place of `path` only if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    """Write a file atomically."""
    with atomic_write(path) as temporary:
        temporary.write_bytes(content)


def write_json_lines(path: Path, records: Iterable[Mapping[str, Any]]) -> None:
    """Write a JSON Lines file atomically, with one record on each line."""
    with atomic_write(path) as temporary, temporary.open("wb") as file:
        file.writelines(_json_bytes(record) for record in records)


def write_json(path: Path, record: Mapping[str, Any]) -> None:
    """Write a record atomically as an indented JSON file."""
    write_bytes(path, _json_bytes(record, indent=2))


def _json_bytes(record: Mapping[str, Any], indent: int | None = None) -> bytes:
    text = json.dumps(record, indent=indent, ensure_ascii=False, default=str)
    return f"{text}\n".encode(errors="replace")


def wait_for(lock: FileLock, doing: str) -> AbstractContextManager[object]:
    """Take a lock, saying what its holder is `doing` if that means waiting. `with` releases it."""
    try:
        return lock.acquire(blocking=False)
    except Timeout:
        say(f"Waiting for another process that is {doing}")
        return lock.acquire()
