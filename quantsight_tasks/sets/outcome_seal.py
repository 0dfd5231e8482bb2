"""Seals a league's outcomes as they are stored, in a file that only grows.

Each line is a hash, two spaces and an outcome. The hash is the SHA-256 of the line before's hash
and this line's outcome, so the last one stands for them all, and the next round's terms record it.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.writing import write_bytes
from quantsight_tasks.sets.outcomes import (
    OUTCOMES_FILE,
    Outcome,
    Outcomes,
    read_outcomes,
    shown,
    target_key,
)
from quantsight_tasks.sets.rounds import read_rounds

_FILE = "outcomes.seal"
_HEADER = b"QuantSight outcome seal, format 1"


@dataclass(frozen=True)
class Change:
    """Holds a target's earlier and later value, with None for void, and how it came to change."""

    target: str
    old: float | None
    new: float | None
    how: str


class OutcomeSeal:
    """Reads the seal beside a league's outcomes, and adds to it.

    Attributes:
        lines: Each outcome as it was sealed, oldest first, by its line's hash.
        latest: Each target's newest outcome in the seal.
    """

    def __init__(self, league: Path) -> None:
        self._path = league / _FILE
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


def _as_sealed(outcome: Outcome) -> Outcome:
    return outcome.model_copy(update={"revisions": []})
