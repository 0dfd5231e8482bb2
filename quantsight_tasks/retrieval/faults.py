"""Finds damage to an index's files, waits out a server's outage, and names each fault's cause."""

import shutil
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from time import sleep
from typing import Any

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, wait_fixed

from quantsight_tasks.errors import UserError
from quantsight_tasks.progress import say
from quantsight_tasks.retrieval.locations import CREDENTIALS_VARIABLE, is_server

OUTAGE_SECONDS = 90
SECONDS_BETWEEN_TRIES = 2

_NEARLY_FULL_BYTES = 1_000_000
# The start of hnswlib's header.bin: the layout's version, and the vectors' number and size.
_HEADER = struct.Struct("<i16xQQ")
_KNOWN_VERSION = 1


class DamagedIndexError(UserError):
    """Reports that an index's files are incomplete or corrupt, so it must be built again."""

    def __init__(self, location: str, cause: str) -> None:
        super().__init__(
            f"The index {location} is damaged: {cause}. "
            "Copy it again whole, with its subfolder, or delete it and build it again."
        )


@contextmanager
def explain_storage_errors(location: str) -> Iterator[None]:
    """Turn a failure of the storage at this location into a UserError that names the cause."""
    try:
        yield
    except UserError:
        raise
    except BaseException as error:
        # Chroma raises plain Exceptions, and a panic in its Rust core is not even one of those.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        explain = _server_fault if is_server(location) else _folder_fault
        raise explain(location, error) from error


def retry_during_outage(location: str, request: Callable[[], Any]) -> Any:
    """Make a request to an index, trying again for OUTAGE_SECONDS while its server is down."""
    with explain_storage_errors(location):
        if not is_server(location):
            return request()

        def announce(state: RetryCallState) -> None:
            if state.attempt_number == 1:
                say(f"{location} does not answer. Trying again for {OUTAGE_SECONDS} seconds.")

        return Retrying(
            sleep=sleep,
            retry=retry_if_exception(_is_outage),
            wait=wait_fixed(SECONDS_BETWEEN_TRIES),
            stop=stop_after_attempt(1 + OUTAGE_SECONDS // SECONDS_BETWEEN_TRIES),
            before_sleep=announce,
            reraise=True,
        )(request)


def check_vector_files(folder: str) -> None:
    """Raise DamagedIndexError if a vector file in an index's folder is missing or cut short."""
    for header in Path(folder).glob("*/header.bin"):
        version, count, size = _HEADER.unpack_from(header.read_bytes().ljust(_HEADER.size, b"\0"))
        if version != _KNOWN_VERSION or not count:
            continue
        links = header.with_name("link_lists.bin")
        least_sizes = {
            header.with_name("data_level0.bin"): count * size,
            header.with_name("length.bin"): count * 4,
            links: _size_of_links(links, count),
        }
        for file, least in least_sizes.items():
            if not file.is_file() or file.stat().st_size < least:
                raise DamagedIndexError(folder, f"{file.relative_to(folder)} is not all there")


def _is_outage(error: BaseException) -> bool:
    return isinstance(error, httpx.TransportError) or _status(error) in (429, 502, 503, 504)


def _status(error: BaseException | None) -> int | None:
    """Return the HTTP status behind an error, which Chroma's client wraps in others."""
    from chromadb.errors import ChromaError

    while error:
        if isinstance(error, httpx.HTTPStatusError):
            return error.response.status_code
        if isinstance(error, ChromaError):
            return error.code()
        error = error.__context__
    return None


def _server_fault(location: str, error: BaseException) -> UserError:
    if _status(error) in (401, 403):
        return UserError(
            f"The server at {location} wants other credentials. "
            f"Set {CREDENTIALS_VARIABLE} to USER:PASSWORD, or to a token."
        )
    if _status(error) == 500:
        return UserError(
            f"The server at {location} failed. Check its disk space and its files. ({error})"
        )
    return UserError(
        f"The index {location} can't be reached. Check that `chroma run` serves it. ({error})"
    )


def _folder_fault(location: str, error: BaseException) -> UserError:
    message = str(error).lower()
    is_full = Path(location).is_dir() and shutil.disk_usage(location).free < _NEARLY_FULL_BYTES
    if is_full or "disk is full" in message or "no space left" in message:
        return UserError(
            f"The disk that holds {location} is full. Free some space and run the command again."
        )
    if any(sign in message for sign in ("readonly", "read-only", "permission", "unable to open")):
        return UserError(
            f"The index {location} can't be opened. Check that it is writable, "
            f"which Chroma needs even to search. ({error})"
        )
    if any(sign in message for sign in ("locked", "i/o error", "dimension", "timed out")):
        return UserError(f"The index {location} can't be used: {error}")
    return DamagedIndexError(location, str(error).rstrip("."))


def _size_of_links(file: Path, count: int) -> int:
    """Return the bytes that the vectors' links need. Each vector's start with their own size."""
    content, end = file.read_bytes() if file.is_file() else b"", 0
    for _ in range(count):
        end += 4 + int.from_bytes(content[end : end + 4], "little")
        if end > len(content):
            break
    return end
