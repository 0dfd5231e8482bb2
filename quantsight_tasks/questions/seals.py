"""Seals a round with its files' hashes, and has an RFC 3161 authority witness them."""

import hashlib
from datetime import UTC, datetime

import httpx
from rfc3161_client import HashAlgorithm, TimestampRequestBuilder, decode_timestamp_response
from rfc3161_client.tsp import TimeStampResponse

from quantsight_tasks.errors import UserError
from quantsight_tasks.questions.rounds import (
    FORECASTS_FILE,
    SEAL_FILE,
    STAMP_FILE,
    TERMS_FILE,
    Round,
)
from quantsight_tasks.questions.sets import CORPUS_FILE, MANIFEST_FILE, QUESTIONS_FILE
from quantsight_tasks.writing import write_bytes

TIMEOUT_SECONDS = 30


def hashes(round: Round) -> bytes:
    """Return the hashes of a round's files as they are now, as `sha256sum` would print them."""
    names = [TERMS_FILE, QUESTIONS_FILE, CORPUS_FILE, MANIFEST_FILE, FORECASTS_FILE]
    names += [f"../{round.terms.previous}/{SEAL_FILE}"] if round.terms.previous else []
    found = {name: path for name in names if (path := round.folder / name).is_file()}
    lines = (f"{hashlib.sha256(found[name].read_bytes()).hexdigest()}  {name}\n" for name in found)
    return "".join(lines).encode()


def changed_files(round: Round) -> list[str]:
    """Return the names of the files that differ from the round's seal, if it has one."""
    if not round.is_sealed:
        return []
    sealed = (round.folder / SEAL_FILE).read_bytes()
    differing = set(sealed.splitlines(True)) ^ set(hashes(round).splitlines(True))
    return sorted({line[66:].decode(errors="replace").strip() for line in differing})


def witness(round: Round) -> TimeStampResponse | None:
    """Return a live round's timestamp, if it is of these very files and came before the periods.

    Who signed it is for `league verify` to judge.
    """
    path = round.folder / STAMP_FILE
    try:
        return _checked(round, path.read_bytes()) if round.terms.timing == "live" else None
    except (FileNotFoundError, ValueError):
        return None


def stamp(round: Round, authority: str) -> None:
    """Get a timestamp of a live round's files, unless they have one or it is too late."""
    is_wanted = authority and round.terms.timing == "live" and datetime.now(UTC) < round.start
    if not is_wanted or witness(round):
        return
    request = TimestampRequestBuilder(hashes(round), HashAlgorithm.SHA256).build().as_bytes()
    kind = {"Content-Type": "application/timestamp-query"}
    try:
        reply = httpx.post(authority, content=request, headers=kind, timeout=TIMEOUT_SECONDS)
        _checked(round, reply.raise_for_status().content)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise UserError(
            f"no timestamp came, so run the league again before {round.start:%F %H:%M} UTC: {error}"
        ) from None
    write_bytes(round.folder / STAMP_FILE, reply.content)


def _checked(round: Round, content: bytes) -> TimeStampResponse:
    response = decode_timestamp_response(content)
    if response.status:
        raise ValueError("the authority refused the request")
    if response.tst_info.message_imprint.message != hashlib.sha256(hashes(round)).digest():
        raise ValueError("the timestamp is of other files")
    if response.tst_info.gen_time >= round.start:
        raise ValueError("by the authority's clock, a measured period has begun")
    return response
