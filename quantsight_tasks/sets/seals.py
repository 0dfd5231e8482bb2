"""Checks a round against its seal, and has an RFC 3161 authority witness its files."""

import hashlib
import shutil
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import httpx
from rfc3161_client import HashAlgorithm, TimestampRequestBuilder, decode_timestamp_response
from rfc3161_client.tsp import TimeStampResponse

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.writing import write_bytes
from quantsight_tasks.sets.rounds import EARLIER_FOLDER, SEAL_FILE, STAMP_FILE, Entry, Round

TIMEOUT_SECONDS = 30


class Witness(NamedTuple):
    """Holds a round's timestamp. If it is of `earlier` forecasts than today's, those come too."""

    response: TimeStampResponse
    earlier: dict[str, Entry] | None = None

    def names(self, entries: Mapping[str, Entry]) -> set[str]:
        """Return those of the round's entries that it is a timestamp of."""
        stamped = entries if self.earlier is None else self.earlier
        return {name for name, entry in entries.items() if stamped.get(name) == entry}


def changed_files(round: Round) -> list[str]:
    """Return the names of the files that differ from the round's seal, if it has one."""
    if not round.is_sealed:
        return []
    sealed = (round.folder / SEAL_FILE).read_bytes()
    differing = set(sealed.splitlines(True)) ^ set(round.hashes().splitlines(True))
    return sorted({line[66:].decode(errors="replace").strip() for line in differing})


def witness(round: Round) -> Witness | None:
    """Return a live round's newest timestamp that is of its files and came before the periods.

    Who signed it is for `league verify` to judge.
    """
    for version in ("", EARLIER_FOLDER) if round.terms.timing == "live" else ():
        with suppress(FileNotFoundError, ValueError):
            response = _checked(round, (round.folder / version / STAMP_FILE).read_bytes(), version)
            return Witness(response, round.entries(version) if version else None)
    return None


def is_stamped(round: Round) -> bool:
    """Return whether a round has a timestamp of all its entries as they stand."""
    return bool((found := witness(round)) and found.earlier is None)


def stamp(round: Round, authority: str) -> None:
    """Get a timestamp of a live round's files, unless they have one or it is too late."""
    is_wanted = authority and round.terms.timing == "live" and datetime.now(UTC) < round.start
    if not is_wanted or is_stamped(round):
        return
    request = TimestampRequestBuilder(round.hashes(), HashAlgorithm.SHA256).build().as_bytes()
    kind = {"Content-Type": "application/timestamp-query"}
    try:
        reply = httpx.post(authority, content=request, headers=kind, timeout=TIMEOUT_SECONDS)
        _checked(round, reply.raise_for_status().content)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise UserError(
            f"no timestamp came, so run the league again before {round.start:%F %H:%M} UTC: {error}"
        ) from None
    write_bytes(round.folder / STAMP_FILE, reply.content)
    shutil.rmtree(round.folder / EARLIER_FOLDER, ignore_errors=True)


def _checked(round: Round, content: bytes, version: str = "") -> TimeStampResponse:
    response = decode_timestamp_response(content)
    if response.status:
        raise ValueError("the authority refused the request")
    if response.tst_info.message_imprint.message != hashlib.sha256(round.hashes(version)).digest():
        raise ValueError("the timestamp is of other files")
    if response.tst_info.gen_time >= round.start:
        raise ValueError("by the authority's clock, a measured period has begun")
    return response
