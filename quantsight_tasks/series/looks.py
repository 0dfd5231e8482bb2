"""Keeps what a source was seen to say of each target that has no outcome yet.

A file's time is reset by a checkout, and snapshots can be lost. This record travels with the
outcomes. It holds days and hashes, and no figure but an asked one from its due day on.
"""

from datetime import date
from itertools import groupby
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from quantsight_tasks.clock import utc_today
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.writing import write_json_lines
from quantsight_tasks.records import Question
from quantsight_tasks.sets.outcomes import Outcomes


class Sighting(BaseModel):
    """Holds what one copy says of one question.

    Attributes:
        day: When the files that hold the series last changed, or were downloaded.
        source: The publisher and the exact copy.
        value: The period's figure, if the copy has one and is from the due day or later.
        fault: Why the copy or the figure can't be trusted, if it can't.
        mark: A hash of the figure that the copy shows for the period, whole or not.
        is_early: Whether the copy is from before the period was over.
        is_low: Whether the figure is low enough to be a part of the period's.
        is_closed: Whether the copy itself shows that it was written after the period.
        is_passed: Whether the copy has a later period's figure.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    day: date
    source: str
    value: float | None = None
    fault: str = ""
    mark: str = ""
    is_early: bool = False
    is_low: bool = False
    is_closed: bool = False
    is_passed: bool = False


class _Line(BaseModel):
    format: Literal[1]
    target: str
    looks: list[Sighting]


class Looks:
    """Holds a set's or a league's sightings while they are added to, under the outcomes' lock."""

    def __init__(self, folder: Path, today: date) -> None:
        self._path = folder / "looks.jsonl"
        # A replay reads today's files as if on a past day, so it would misdate them.
        self.is_live = today == utc_today()
        self._saved = _read(self._path)
        self._by_target = dict(self._saved)

    def of(self, question: Question) -> list[Sighting]:
        """Return the sightings of a question's target, oldest first."""
        return self._by_target.get(question.target, [])

    def add(self, question: Question, seen: Sighting) -> None:
        """Keep the last figure from within the period, and the first sight of each later state."""
        if seen in self.of(question) or (not seen.mark and (seen.fault or seen.is_early)):
            return
        every = sorted([*self.of(question), seen], key=lambda one: one.day)
        later = (one for one in every if not one.is_early)
        states = groupby(later, lambda one: (one.mark, one.value, one.fault, one.is_closed))
        early = [one for one in every if one.is_early][-1:]
        self._by_target[question.target] = early + [next(same) for _, same in states]

    def save(self, stored: Outcomes) -> None:
        """Write the file, without the targets that are settled."""
        outcomes = {one.target: one for one in stored}

        def is_needed(target: str, looks: list[Sighting]) -> bool:
            if not (known := outcomes.get(target)):
                return bool(looks)
            # A source's void lasts until a figure counts, which one that stalled must not.
            return known.answer is None and not known.is_users and any(one.mark for one in looks)

        kept = {key: own for key, own in sorted(self._by_target.items()) if is_needed(key, own)}
        if not self.is_live or kept == self._saved:
            return
        lines = (_Line(format=1, target=target, looks=own) for target, own in kept.items())
        if kept:
            rows = (line.model_dump(mode="json", exclude_defaults=True) for line in lines)
            write_json_lines(self._path, rows)
        else:
            self._path.unlink()


def _read(path: Path) -> dict[str, list[Sighting]]:
    found = {}
    texts = path.read_text("utf-8-sig", "replace").split("\n") if path.exists() else []
    for number, text in enumerate(texts, 1):
        try:
            if text.strip():
                line = _Line.model_validate_json(text)
                found[line.target] = line.looks
        except ValidationError:
            raise UserError(
                f"{path}, line {number} is damaged, or from a later release. Restore it, or "
                "delete the line."
            ) from None
    return found
