"""Allows one writer to an index at a time, since two damage a Chroma folder with no error."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.folders import cache_folder
from quantsight_tasks.files.writing import wait_for
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.retrieval.locations import is_server

LOCK_FILE = ".lock"


def local_folder(location: str) -> Path:
    """Return where an index's local files go: its own folder, or a server's cache."""
    if not is_server(location):
        return Path(location)
    return cache_folder() / "servers" / text_hash(location)


@contextmanager
def write_lock(location: str) -> Iterator[None]:
    """Hold an index's lock, after waiting for any other local writer."""
    folder = local_folder(location)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = wait_for(FileLock(folder / LOCK_FILE, is_singleton=True), f"building {location}")
    except OSError as error:
        raise UserError(f"{folder} can't be written ({error.strerror}). Use another.") from error
    with held:
        yield
