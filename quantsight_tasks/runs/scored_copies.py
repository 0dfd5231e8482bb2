"""Exports an open set's runs with their scores, as copies of their logs for `inspect view`."""

import os
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import inspect_ai
from inspect_ai.log import EvalLog, read_eval_log, write_eval_log

from quantsight_tasks.analysis.logs import (
    Run,
    Unranked,
    edit_notes,
    find_logs,
    is_edited_copy,
    read_runs,
    value_hash,
)
from quantsight_tasks.analysis.outcomes import asked_in, set_file
from quantsight_tasks.files.writing import atomic_write
from quantsight_tasks.progress import progress, say
from quantsight_tasks.questions import QuestionSet
from quantsight_tasks.records import SampleRecord, asked_hash
from quantsight_tasks.scorers import scorers_for, viewer_for
from quantsight_tasks.sets.outcomes import Outcomes
from quantsight_tasks.task import answer_to_target

_COPIES_FOLDER = "resolved"


@dataclass
class ScoredCopies:
    """Lists the scored copy of each run, and the logs that could not be scored in full."""

    paths: list[str] = field(default_factory=list)
    runs: int = 0
    skipped: list[Unranked] = field(default_factory=list)


def write_scored_copies(question_set: QuestionSet, stored: Outcomes, log_dir: Path) -> ScoredCopies:
    """Write a scored copy of each run of the set, unless it is up to date. Originals stay as is."""
    logs, unreadable = find_logs(log_dir)
    runs, unfinished = read_runs([log for log in logs if log.record.asked_hash], count_errors=True)
    names = {log.name for log in logs if log.header.eval.dataset.name == question_set.name}
    copies = ScoredCopies(skipped=[*unreadable, *(one for one in unfinished if one.log in names)])
    this_hash = asked_hash(question_set.questions)
    with progress("Scoring runs", len(runs)) as advance:
        for run in runs:
            asked = {forecast.question.id: forecast.question for forecast in run.samples}
            own, home = asked_in(question_set, run), set_file(run)
            # Another set may share questions with this one, and keeps its own runs.
            if home not in (None, question_set.file) and run.log.record.asked_hash != this_hash:
                own = set()
            elif (others := sorted(asked.keys() - own)) and (own or run.log.name in names):
                reason = f"{len(others):,} of its questions, such as {others[0]}, are not"
                copies.skipped.append(Unranked(run.log.name, f"{reason} this set's as it is today"))
            if own:
                copies.runs += 1
                answers = {id: one.answer for id in asked if (one := stored.of(asked[id]))}
                for note in edit_notes(run.samples):
                    say(f"{run.log.name}: {note}.")
                if edited := next(filter(is_edited_copy, run.copies), None):
                    reason = "it was edited, so it is kept as it is; move it away to get a new one"
                    copies.skipped.append(Unranked(edited.name, reason))
                # A copy also records where the set is now.
                elif answers or run.copies or home != question_set.file:
                    copies.paths.append(_copy(run, answers, question_set.file, log_dir))
            advance(1)
    return copies


def _copy(run: Run, answers: dict[str, float | None], questions_file: Path, log_dir: Path) -> str:
    """Return the path of a run's scored copy, which is written if it is missing or out of date."""
    log = run.log
    name = f"{Path(log.name).stem}-resolved.eval"
    path = log_dir / (log.name if log.is_copy else f"{_COPIES_FOLDER}/{name}")
    pairs = [one.forecast.as_pairs() for one in run.samples]
    made_from = {
        "copy_of_task": log.run_id,
        "copy_of_eval": log.record.copy_of_eval or log.header.eval.eval_id,
        "outcomes_hash": value_hash([sorted(answers.items()), pairs]),
        "questions_file": str(questions_file),
        "questions_file_from_log": os.path.relpath(questions_file, path.parent.resolve()),
    }
    if path.exists() and any(made_from.items() <= vars(one.record).items() for one in run.copies):
        return str(path)
    copy = _scored(run, answers)
    now = datetime.now(UTC).isoformat()
    record = log.record.model_copy(update=made_from | {"resolved_at": now})
    spec = copy.eval
    spec.metadata = (spec.metadata or {}) | record.as_metadata()
    # `eval-set` deletes the older logs of a task id, and resumes any log with a task's arguments.
    spec.task_args_passed = spec.task_args_passed | {"scored_copy": True}
    spec.task_id = f"{record.copy_of_task}-resolved"
    spec.eval_id = f"{record.copy_of_eval}-resolved"
    with atomic_write(path) as temporary:
        write_eval_log(copy, temporary, format="eval")
    return str(path)


def _scored(run: Run, answers: dict[str, float | None]) -> EvalLog:
    """Return a run's log, with its stored forecasts scored on these answers. No reply is read."""
    log = read_eval_log(run.log.header.location)
    forecasts = {(one.id, one.epoch): one for one in run.samples}
    samples = log.samples or []
    for sample in samples:
        forecast, id = forecasts[sample.id, sample.epoch], str(sample.id)
        if forecast.record.is_open or id in answers:
            sample.target = answer_to_target(answers.get(id))
        is_void = id in answers and answers[id] is None
        record = SampleRecord.read(sample.metadata)
        # A forecast from a file may hold more quantiles than those that are scored.
        stored = record.stored_forecast or forecast.forecast.as_pairs()
        sample.metadata |= vars(record) | {"stored_forecast": stored, "is_void": is_void}
    # An error is not a no-answer, so those samples stay unscored.
    failed = [sample for sample in samples if sample.error]
    log.samples = [sample for sample in samples if not sample.error]
    if log.samples:
        has_answers = any(sample.target for sample in log.samples)
        quantiles = run.samples[0].forecast.asks_quantiles
        scorers = scorers_for(has_answers, quantiles)
        log.eval.viewer = viewer_for(has_answers, quantiles)
        log = inspect_ai.score(
            log, scorers, model="none/none", action="overwrite", display="none", copy=False
        )
    log.samples = [*(log.samples or []), *failed]
    return log
