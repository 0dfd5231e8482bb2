"""Decides what a new reading does to a set's stored outcomes."""

import math
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from quantsight_tasks.errors import UserError
from quantsight_tasks.records import Question
from quantsight_tasks.sets.outcome_seal import OutcomeSeal
from quantsight_tasks.sets.outcomes import (
    FAR_OUT_CAUSE,
    Outcome,
    Outcomes,
    held_path,
    league_of,
    outcomes_path,
    read_outcomes,
    target_key,
    write_outcomes,
)


def outcomes_lock(questions_file: Path) -> FileLock:
    """Return the lock to hold from making a `Ledger` until it is saved."""
    path = outcomes_path(questions_file)
    return FileLock(path.with_name(f".{path.name}.lock"))


class Ledger:
    """Holds a set's outcomes and held readings while they are added to.

    Attributes:
        stored: The outcomes that are scored.
        held: The readings that are not trusted yet.
        differing: The user's answers that were not stored, each after the outcome that stands.
    """

    def __init__(self, questions_file: Path, questions: Sequence[Question]) -> None:
        self._file = questions_file
        self.stored = _keyed_by_target(outcomes_path(questions_file), questions)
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
            history = {"revisions": first.revisions, "replaced": [*first.replaced, first.reading]}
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
            revisions = [*first.revisions, later.reading]
            self.stored.put(first.model_copy(update={"revisions": revisions}))


def _keyed_by_target(path: Path, questions: Sequence[Question]) -> Outcomes:
    """Read outcomes, and give each line of the first format its question's target."""
    by_id = {question.id: question for question in questions}
    outcomes = Outcomes()
    for outcome in read_outcomes(path):
        if (question := by_id.get(outcome.id)) and not Outcomes([outcome]).of(question):
            raise UserError(
                f"{path} holds the outcome of another question with the id {outcome.id!r}. If you "
                "changed that question, delete the outcome's line; if all of them, move the file."
            )
        if question and not outcome.target:
            keyed = Outcome.of(question, outcome.answer, outcome.source, outcome.read_on)
            outcome = keyed.model_copy(update={"revisions": outcome.revisions})
        outcomes.put(outcome)
    return outcomes


def _is_final(stored: Outcome | None) -> bool:
    """Return whether a source can't change an outcome. Its own void lasts until a figure comes."""
    return bool(stored and (stored.answer is not None or stored.is_users))


def _is_same(one: float | None, other: float | None) -> bool:
    return one is other if one is None or other is None else math.isclose(one, other)
