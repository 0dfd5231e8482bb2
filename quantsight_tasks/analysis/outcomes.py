"""Finds the outcomes of the open set that some runs were made on."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from quantsight_tasks.analysis.logs import Run, read_samples
from quantsight_tasks.clock import utc_day
from quantsight_tasks.errors import UserError
from quantsight_tasks.questions import QuestionSet, load_set, read_manifest
from quantsight_tasks.sets.outcomes import (
    Outcome,
    Outcomes,
    Schedule,
    held_path,
    outcomes_path,
    read_outcomes,
    target_key,
)
from quantsight_tasks.upgrade import notes_on_copies, unlogged_set_paths

_FROM_COPIES = "its set was not found, so its outcomes are those of its scored copy"
_OVERRULED = (
    "it was run with another answer to {} than the stored outcome, which is scored; correct that "
    "with resolve --overwrite"
)
_DISPUTED = "another set has other outcomes for the same questions, so their runs are ranked apart"


@dataclass
class SetOutcomes:
    """Holds a set's outcomes, its held readings, when its figures are due, and notes for its runs.

    `disputed` has its answers to the targets for which another set of the same questions differs.
    """

    stored: Outcomes = field(default_factory=Outcomes)
    held: Outcomes = field(default_factory=Outcomes)
    schedule: Schedule = field(default_factory=Schedule)
    notes: list[str] = field(default_factory=list)
    disputed: list[tuple[str, float | None]] = field(default_factory=list)

    def notes_on(self, run: Run) -> list[str]:
        """Return the set's notes, and one more if its outcomes overrule a run's own answers."""
        closed = {one.question.id: one.question for one in run.samples if not one.record.is_open}
        overruled = [
            id
            for id, question in closed.items()
            if (stored := self.stored.of(question))
            and not (stored.replaced or stored.answer == question.answer)
        ]
        return self.notes + [_OVERRULED.format(id) for id in overruled[:1]]


def outcomes_of(runs: Sequence[Run]) -> dict[Run, SetOutcomes]:
    """Return the outcomes on which each of some runs with questions in common is scored.

    They are those of the outcomes file where its set was last resolved, or else where it was run.
    A run whose set is gone takes that of the others. Where all are gone, the scored copies stand
    in, so that logs can travel alone.
    """
    ordered = [run for run in runs if run.log.record.asked_hash]
    ordered.sort(key=lambda run: run.copies[0].record.resolved_at if run.copies else "")
    homes = {run: file for run in ordered if (file := set_file(run))}
    if not homes:
        copied = [one for run in ordered for one in _in_copy(run)]
        found = SetOutcomes(Outcomes(copied), notes=[_FROM_COPIES] if copied else [])
        return dict.fromkeys(runs, found)
    by_file = {file: outcomes_beside(file) for file in dict.fromkeys(homes.values())}
    for file, own in by_file.items():
        copies = [vars(run.copies[0].record) for run in homes if homes[run] == file and run.copies]
        own.notes += notes_on_copies(copies, {one.id: one.answer for one in own.stored})
        own.disputed = sorted(_disputed(own.stored, by_file.values()), key=repr)
        if own.disputed:
            own.notes.append(_DISPUTED)
    *_, newest = homes.values()
    return {run: by_file[homes.get(run, newest)] for run in runs}


def void_cause(outcome: Outcome | None) -> str:
    """Say how a question came to be void, or nothing where it is not."""
    if not outcome or outcome.answer is not None:
        return ""
    if outcome.is_users:
        return f"declared so with resolve --answers on {outcome.read_on} ({outcome.source})"
    if outcome.copy_day:
        return f"its source had given no figure for the period by {outcome.read_on}"
    return f"recorded so on {outcome.read_on} ({outcome.source})"


def set_file(run: Run) -> Path | None:
    """Return the questions file of a run's set, if one that holds its questions can be found."""
    newest = run.copies[0] if run.copies else run.log
    if logged := newest.record.questions_file:
        paths = [newest.folder / newest.record.questions_file_from_log, Path(logged)]
        paths = [path for path in paths if path.is_file()]
    else:
        paths = unlogged_set_paths(run.log.header.eval.task_args, run.log.folder)
    for path in paths:
        with suppress(UserError, OSError):
            if asked_in(found := load_set(path), run):
                return found.file
    return None


def asked_in(question_set: QuestionSet, run: Run) -> set[str]:
    """Return the ids of a run's questions that a set asks: the same target, at the same cutoff."""
    keys = {(target_key(question), question.cutoff) for question in question_set.questions}
    # A row with no cutoff is given one by the run.
    return {
        question.id
        for question in (sample.question for sample in run.samples)
        if any((target_key(question), cutoff) in keys for cutoff in (question.cutoff, None))
    }


def outcomes_beside(file: Path) -> SetOutcomes:
    """Return what is stored beside a questions file."""
    found = SetOutcomes(read_outcomes(outcomes_path(file)), read_outcomes(held_path(file)))
    with suppress(UserError):  # A user's folder may hold a manifest of another kind.
        found.schedule = read_manifest(file, Schedule)
    return found


def _disputed(own: Outcomes, every: Collection[SetOutcomes]) -> Iterator[tuple[str, float | None]]:
    for outcome in own:
        rivals = filter(None, (other.stored.like(outcome) for other in every))
        if any(rival.answer != outcome.answer for rival in rivals):
            yield outcome.id, outcome.answer


def _in_copy(run: Run) -> Iterator[Outcome]:
    for copy in run.copies[:1]:
        with suppress(ValueError):
            for sample in read_samples(copy, count_errors=True):
                question, day = sample.question, utc_day(copy.record.resolved_at)
                if question.answer is not None or sample.record.is_void:
                    yield Outcome.of(question, question.answer, copy.name, day)
