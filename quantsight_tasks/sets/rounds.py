"""Stores a league's rounds: each is an open set, with its terms, its forecasts and their seal.

The seal lists the hashes of a round's files. An RFC 3161 authority witnesses it with a timestamp.
"""

import csv
import hashlib
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import httpx
from pydantic import AwareDatetime, BaseModel, FiniteFloat, TypeAdapter
from rfc3161_client import HashAlgorithm, TimestampRequestBuilder, decode_timestamp_response
from rfc3161_client.tsp import TimeStampResponse

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.writing import write_bytes, write_json
from quantsight_tasks.questions import (
    CORPUS_FILE,
    MANIFEST_FILE,
    QUESTIONS_FILE,
    load_set,
    read_manifest,
)
from quantsight_tasks.records import Question
from quantsight_tasks.replies.intervals import LABELS
from quantsight_tasks.sets.outcomes import ROUNDS_FOLDER, Schedule
from quantsight_tasks.sets.sheet import csv_text

TERMS_FILE = "round.json"
FORECASTS_FILE = "forecasts.csv"
SEALED_FILES = (TERMS_FILE, QUESTIONS_FILE, CORPUS_FILE, MANIFEST_FILE, FORECASTS_FILE)
SEAL_FILE = "SHA256SUMS"
STAMP_FILE = f"{SEAL_FILE}.tsr"
# Holds the forecasts that were last witnessed, with their timestamp, while newer ones have none.
EARLIER_FOLDER = "earlier"
# Says why each model that has no entry has none. It is the organiser's word, and is not sealed.
ABSENCES_FILE = "absent.json"
REFERENCE = "reference"
MIN_ANSWERED_PERCENT = 90

_ABOUT = ("name", "kind", "note", "made_at", "contamination")
_TIMEOUT_SECONDS = 30
_TEXTS = TypeAdapter(dict[str, str])


class Terms(BaseModel):
    """Says when a round opens and closes.

    Its seal covers that of the `previous` round, and the `outcomes_seal` of the day that it opened.
    """

    format: Literal[1, 2] = 2
    day: date
    deadline: AwareDatetime
    timing: Literal["live", "replay"]
    previous: date | None = None
    outcomes_seal: str = ""

    def is_in_time(self, now: datetime) -> bool:
        """Return whether a forecast made now would be. A replayed round has no real deadline."""
        return self.timing == "replay" or now < self.deadline


class Entry(BaseModel):
    """Holds an entrant's nine quantiles in one round, and what they cost, by question id."""

    name: str
    kind: str
    note: str = ""
    made_at: AwareDatetime
    contamination: str = "unknown"
    quantiles: dict[str, list[FiniteFloat]] = {}
    dollars: dict[str, FiniteFloat] = {}


class Witness(NamedTuple):
    """Holds a round's timestamp. If it is of `earlier` forecasts than today's, those come too."""

    response: TimeStampResponse
    earlier: dict[str, Entry] | None = None

    def names(self, entries: Mapping[str, Entry]) -> set[str]:
        """Return those of the round's entries that it is a timestamp of."""
        stamped = entries if self.earlier is None else self.earlier
        return {name for name, entry in entries.items() if stamped.get(name) == entry}


@dataclass(frozen=True)
class Round:
    """Reads one round's folder, and enters forecasts in it."""

    folder: Path
    terms: Terms

    @property
    def file(self) -> Path:
        """Return the file of its questions."""
        return self.folder / QUESTIONS_FILE

    @cached_property
    def questions(self) -> list[Question]:
        """Return its questions."""
        return load_set(self.file).questions

    @cached_property
    def schedule(self) -> Schedule:
        """Return when its figures are due."""
        return read_manifest(self.file, Schedule)

    @property
    def start(self) -> datetime:
        """Return when the first of its measured periods begins."""
        return midnight(min(question.period_start or date.min for question in self.questions))

    @property
    def is_sealed(self) -> bool:
        """Return whether its files are final."""
        return (self.folder / SEAL_FILE).exists()

    def is_open(self, now: datetime) -> bool:
        """Return whether it takes forecasts. A replayed round does until it is sealed."""
        return not self.is_sealed and self.terms.is_in_time(now)

    def shortfall(self, entry: Entry) -> str:
        """Return why an entry misses this round, or "" if it counts."""
        answered, asked = len(entry.quantiles), len(self.questions)
        if 100 * answered >= MIN_ANSWERED_PERCENT * asked:
            return ""
        return f"it answers {answered:,} of {asked:,} questions, under {MIN_ANSWERED_PERCENT}%"

    def hashes(self, version: str = "") -> bytes:
        """Return its files' hashes, as `sha256sum` would. `version` is the forecasts' subfolder."""
        previous = [f"../{self.terms.previous}/{SEAL_FILE}"] if self.terms.previous else []
        paths = {name: self.folder / name for name in [*SEALED_FILES, *previous]}
        paths[FORECASTS_FILE] = self.folder / version / FORECASTS_FILE
        return "".join(
            f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {name}\n"
            for name, path in paths.items()
            if path.is_file()
        ).encode()

    def entries(self, version: str = "") -> dict[str, Entry]:
        """Return its entries, or those in a subfolder, by their names."""
        path = self.folder / version / FORECASTS_FILE
        entries: dict[str, Entry] = {}
        try:
            with path.open(encoding="utf-8-sig", newline="") as file:
                for row in csv.DictReader(file, restval=""):
                    id, name = row["id"].removeprefix("'"), row["name"].removeprefix("'")
                    if name not in entries:
                        about = {key: row[key].removeprefix("'") for key in _ABOUT}
                        entries[name] = Entry.model_validate(about)
                    if any(row[label] for label in LABELS):
                        entries[name].quantiles[id] = [float(row[label]) for label in LABELS]
                    if row["dollars"]:
                        entries[name].dollars[id] = float(row["dollars"])
            return {name: Entry.model_validate(vars(one)) for name, one in entries.items()}
        except (ValueError, KeyError, csv.Error) as error:
            raise _damaged(path, error) from None

    def enter(self, entry: Entry) -> None:
        """Store an entry, in place of any of its name. An unanswered question's row is blank."""
        path, blank = self.folder / FORECASTS_FILE, [None] * len(LABELS)
        entries = (self.entries() if path.exists() else {}) | {entry.name: entry}
        rows = [
            [*about.values(), q.id, *one.quantiles.get(q.id, blank), one.dollars.get(q.id)]
            for one in entries.values()
            for about in [one.model_dump(mode="json", include=set(_ABOUT))]
            for q in self.questions
        ]
        header = [*_ABOUT, "id", *LABELS, "dollars"]
        if (stamp := self.folder / STAMP_FILE).exists():
            earlier = self.folder / EARLIER_FOLDER
            write_bytes(earlier / FORECASTS_FILE, path.read_bytes())
            write_bytes(earlier / SEAL_FILE, self.hashes())
            stamp.replace(earlier / STAMP_FILE)
        write_bytes(path, csv_text([header, *rows]).encode("utf-8-sig"))

    def absences(self) -> dict[str, str]:
        """Return why models could not be entered, by their names."""
        path = self.folder / ABSENCES_FILE
        try:
            return _TEXTS.validate_json(path.read_bytes()) if path.exists() else {}
        except ValueError as error:
            raise _damaged(path, error) from None

    def note_absence(self, name: str, why: str) -> None:
        """Store why a model could not be entered, in words that may be published."""
        write_json(self.folder / ABSENCES_FILE, self.absences() | {name: why})


def read_rounds(league: Path) -> list[Round]:
    """Return a league's rounds, oldest first."""
    rounds = []
    for folder in sorted(filter(Path.is_dir, (league.resolve() / ROUNDS_FOLDER).glob("[!.]*"))):
        try:
            terms = Terms.model_validate_json((folder / TERMS_FILE).read_bytes())
            if folder.name != str(terms.day):
                raise ValueError(f"it is of the round {terms.day}")
        except (OSError, ValueError) as error:
            raise _damaged(folder / TERMS_FILE, error) from None
        rounds.append(Round(folder, terms))
    return rounds


def round_to_enter(rounds: Sequence[Round], now: datetime) -> Round | None:
    """Return the round that takes forecasts, a live one before a replayed one."""
    taking = (round for round in rounds if round.is_open(now))
    return min(taking, key=lambda round: round.terms.timing != "live", default=None)


def entrants_of(rounds: Sequence[Round]) -> dict[str, Entry]:
    """Return each entrant's latest entry, by its name in folded case."""
    return {name.casefold(): one for past in rounds for name, one in past.entries().items()}


def midnight(day: date) -> datetime:
    """Return when a day begins in UTC."""
    return datetime.combine(day, time(), UTC)


def seal_hash(round: Round) -> str:
    """Return the hash of a round's seal, which stands for all its files and all earlier rounds'."""
    return hashlib.sha256((round.folder / SEAL_FILE).read_bytes()).hexdigest()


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
        reply = httpx.post(authority, content=request, headers=kind, timeout=_TIMEOUT_SECONDS)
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


def _damaged(path: Path, error: Exception) -> UserError:
    return UserError(f"{path} is damaged, or from a later release. Restore it. {error}")
