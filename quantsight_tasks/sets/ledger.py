"""Decides what a new reading does to a set's stored outcomes, and seals those of a league."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.writing import write_bytes
from quantsight_tasks.records import Question
from quantsight_tasks.sets.outcomes import (
    FAR_OUT_CAUSE,
    OUTCOMES_FILE,
    Outcome,
    Outcomes,
    held_path,
    league_of,
    outcomes_path,
    read_outcomes,
    shown,
    target_key,
    write_outcomes,
)
from quantsight_tasks.sets.rounds import read_rounds

OUTCOME_SEAL_FILE = "outcomes.seal"
_HEADER = b"QuantSight outcome seal, format 1"


@dataclass(frozen=True)
class Change:
    """Holds a target's earlier and later value, with None for void, and how it came to change."""

    target: str
    old: float | None
    new: float | None
    how: str


class Ledger:
    """Holds a set's outcomes and held readings while they are added to.

    Attributes:
        stored: The outcomes that are scored.
        held: The readings that are not trusted yet.
        differing: The user's answers that were not stored, each after the outcome that stands.
    """

    def __init__(self, questions_file: Path, questions: Sequence[Question]) -> None:
        self._file = questions_file
        self.stored = read_outcomes(path := outcomes_path(questions_file))
        _refuse_reused_ids(self.stored, questions, path)
        self.held = read_outcomes(held_path(questions_file))
        self.differing: list[tuple[Outcome, Outcome]] = []
        self._seal = OutcomeSeal(league) if (league := league_of(questions_file)) else None
        broken = self._seal.broken_by(self.stored) if self._seal else []
        self._breached = {target_key(sealed): sealed for sealed in broken}

    def add_answer(self, answer: Outcome, overwrite: bool = False) -> None:
        """Store a user's answer. One that differs from the stored one needs `overwrite`."""
        answer = answer.model_copy(update={"is_users": True})
        # A correction replaces the value that was sealed, whatever was typed over it.
        if overwrite and (sealed := self._breached.pop(target_key(answer), None)):
            self.stored.put(sealed)
        first = self.stored.like(answer)
        if not first or (not _is_final(first) and not overwrite):
            self.stored.put(answer)
        elif _is_same(first.answer, answer.answer):
            if not _is_final(first):
                self.stored.put(answer)
        elif overwrite:
            history = {
                "revisions": first.revisions,
                "replaced": [*first.replaced, first.dated_value],
            }
            self.stored.put(answer.model_copy(update=history))
        else:
            self.differing.append((first, answer))
            self._note_revision(first, answer)

    def add_readings(self, readings: Sequence[Outcome]) -> None:
        """Store what the sources say, or hold it. A first value stands, as does a user's void."""
        # A fault that gave no figure is over unless it is found again.
        self.held = Outcomes(one for one in self.held if one.answer is not None)
        for reading in readings:
            self._add_reading(reading)

    def save(self) -> None:
        """Write both files, where they have changed, and seal a league's new outcomes."""
        self.held = Outcomes(one for one in self.held if not _is_final(self.stored.like(one)))
        write_outcomes(outcomes_path(self._file), self.stored)
        write_outcomes(held_path(self._file), self.held)
        if self._seal:
            self._seal.add(one for one in self.stored if target_key(one) not in self._breached)

    def _add_reading(self, reading: Outcome) -> None:
        first, earlier = self.stored.like(reading), self.held.like(reading)
        if first and (_is_final(first) or reading.answer is None):
            if not reading.held:
                self._note_revision(first, reading)
        elif not reading.held:
            # A held figure is not voided by vanishing.
            if reading.answer is not None or not earlier:
                self.stored.put(reading)
        elif earlier and reading.answer is None:
            return  # The figure that is held says more than a later fault.
        elif not earlier or (earlier.answer, earlier.held) != (reading.answer, reading.held):
            self.held.put(reading)
        elif reading.held == FAR_OUT_CAUSE and earlier.read_on < reading.read_on:
            self.stored.put(reading.model_copy(update={"held": ""}))

    def _note_revision(self, first: Outcome, later: Outcome) -> None:
        seen = [first, *first.revisions[-1:], *first.replaced]
        if later.answer is not None and not any(_is_same(one.answer, later.answer) for one in seen):
            revisions = [*first.revisions, later.dated_value]
            self.stored.put(first.model_copy(update={"revisions": revisions}))


class OutcomeSeal:
    """Seals a league's outcomes as they are stored, in a file that only grows.

    Each line is a hash, two spaces and an outcome. The hash is the SHA-256 of the line before's
    hash and this line's outcome, so the last stands for them all, and the next round records it.

    Attributes:
        lines: Each outcome as it was sealed, oldest first, by its line's hash.
        latest: Each target's newest outcome in the seal.
    """

    def __init__(self, league: Path) -> None:
        self._path = league / OUTCOME_SEAL_FILE
        self._text = self._path.read_bytes().splitlines() if self._path.exists() else [_HEADER]
        self.lines: dict[str, Outcome] = {}
        if self._text[:1] != [_HEADER]:
            raise UserError(f"{self._path} is damaged, or from a later release. Restore it.")
        for number, line in enumerate(self._text[1:], 2):
            if line != self._line(content := line.partition(b"  ")[2]):
                raise UserError(f"{self._path} was changed at line {number}. Restore it.")
            self.lines[line[:64].decode()] = Outcome.model_validate_json(content)
        for terms in (round.terms for round in read_rounds(league)):
            if terms.outcomes_seal and terms.outcomes_seal not in self.lines:
                raise UserError(
                    f"{self._path} lacks what it held when round {terms.day} opened. Restore it."
                )
        self.latest = Outcomes(self.lines.values())

    @property
    def last_hash(self) -> str:
        """Return the hash that stands for all that is sealed, or "" if nothing is."""
        return next(reversed(self.lines), "")

    def holds(self, outcome: Outcome | None) -> bool:
        """Return whether an outcome is as it was last sealed. A revision may be noted freely."""
        return bool(outcome and self.latest.like(outcome) == _as_sealed(outcome))

    def add(self, outcomes: Iterable[Outcome]) -> None:
        """Seal those of some outcomes that are new or have changed."""
        new = [_as_sealed(outcome) for outcome in outcomes if not self.holds(outcome)]
        for outcome in new:
            self._text.append(self._line(outcome.model_dump_json(exclude_defaults=True).encode()))
            self.lines[self._text[-1][:64].decode()] = outcome
            self.latest.put(outcome)
        if new:
            write_bytes(self._path, b"\n".join([*self._text, b""]))

    def broken_by(self, stored: Outcomes) -> list[Outcome]:
        """Return the sealed outcomes that have been changed or removed with no record."""
        return [sealed for sealed in self.latest if not self.holds(stored.like(sealed))]

    def breaches(self, stored: Outcomes) -> Iterator[Change]:
        """Yield what became of each outcome whose seal is broken."""
        for sealed in self.broken_by(stored):
            found = stored.like(sealed)
            how = f"{'changed' if found else 'removed'} with no record"
            yield Change(sealed.target, sealed.answer, found.answer if found else None, how)

    def corrections(self, stored: Outcomes) -> Iterator[Change]:
        """Yield each recorded change of a value, and any from before its target was sealed."""
        histories = defaultdict(list)
        for outcome in [*self.lines.values(), *(o for o in stored if not self.latest.like(o))]:
            histories[target_key(outcome)].append(outcome)
        for first, *later in histories.values():
            for old, new in pairwise([*first.replaced, first, *later]):
                if old.answer != new.answer:
                    how = f"corrected on {new.read_on}, from {new.source}"
                    yield Change(first.target, old.answer, new.answer, how)

    def _line(self, content: bytes) -> bytes:
        digest = hashlib.sha256(self.last_hash.encode() + content).hexdigest()
        return b"  ".join([digest.encode(), content])


def sealed_outcomes(league: Path) -> tuple[OutcomeSeal, Outcomes]:
    """Read a league's seal, and its outcomes as they stand."""
    return OutcomeSeal(league), read_outcomes(league / OUTCOMES_FILE)


def outcome_faults(seal: OutcomeSeal, stored: Outcomes) -> list[str]:
    """Say which of a league's outcomes differ from their seal, and how to mend that."""
    return [
        f"The outcome of {one.target} was sealed as {shown(one.old)}, and {one.how}. Restore "
        f"{OUTCOMES_FILE}, or record a correction with `quantsight resolve --answers --overwrite`"
        for one in seal.breaches(stored)
    ]


def _refuse_reused_ids(stored: Outcomes, questions: Sequence[Question], path: Path) -> None:
    by_id = {question.id: question for question in questions}
    for outcome in stored:
        if (question := by_id.get(outcome.id)) and not Outcomes([outcome]).of(question):
            raise UserError(
                f"{path} holds the outcome of another question with the id {outcome.id!r}. If you "
                "changed that question, delete the outcome's line; if all of them, move the file."
            )


def _is_final(stored: Outcome | None) -> bool:
    """Return whether a source can't change an outcome. Its own void lasts until a figure comes."""
    return bool(stored and (stored.answer is not None or stored.is_users))


def _is_same(one: float | None, other: float | None) -> bool:
    return one is other if one is None or other is None else math.isclose(one, other)


def _as_sealed(outcome: Outcome) -> Outcome:
    return outcome.model_copy(update={"revisions": []})
