"""Reads the runs in a folder of Inspect logs, with the forecast that each sample stores."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from inspect_ai.log import (
    EvalLog,
    EvalSampleSummary,
    list_eval_logs,
    read_eval_log,
    read_eval_log_sample_summaries,
)
from inspect_ai.model import GenerateConfig, ModelUsage
from inspect_ai.scorer import Score

from quantsight_tasks import upgrade
from quantsight_tasks.clock import utc_day
from quantsight_tasks.errors import UserError
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.metrics import marks_our_scorer
from quantsight_tasks.prices import Prices, cost_of
from quantsight_tasks.progress import progress
from quantsight_tasks.records import Forecast, Question, RunRecord, SampleRecord
from quantsight_tasks.replies.numbers import parse_number
from quantsight_tasks.scores import score_arrays, values_to_score

# Our three tasks, from the one that knows least to the one that knows most.
SETTINGS = ("zero_shot", "context", "agentic")
# The task of a run that `quantsight score` wrote.
FILE_TASK = "file"
EDITS_UNUSED = "the edits are not used, so Inspect's figures differ from these"

_SCORERS = ("mlis", "coverage", "answered")
_ACTIVITY = ("searches", "iterations", "cut_off", "offered_search", "found_latest")
_RETRY = "run it again with `inspect eval-retry`"


class Unranked(NamedTuple):
    """Names a log that is left out of the results, and says why."""

    log: str
    reason: str


@dataclass(frozen=True)
class Log:
    """Holds a log's header, with its name within the folder and the time of its last change."""

    name: str
    header: EvalLog
    modified: float

    @property
    def task(self) -> str:
        spec = self.header.eval
        return (spec.task_registry_name or spec.task).removeprefix("quantsight_tasks/")

    @cached_property
    def record(self) -> RunRecord:
        return RunRecord.read(self.header.eval.metadata)

    @property
    def is_ours(self) -> bool:
        """Return whether this package made the run, and not someone's own task with our scorers."""
        return self.task in (*SETTINGS, FILE_TASK) and bool(self.record.questions_hash)

    @property
    def edition(self) -> int | None:
        record = self.record
        return upgrade.edition(record.edition, record.questions_hash) if self.is_ours else None

    @property
    def uses_wis(self) -> bool:
        """Return whether the run has our `wis` scorer, and not another of that name."""
        return any(
            scorer.name.rpartition("/")[2] == "wis" and marks_our_scorer(scorer.metrics)
            for scorer in self.header.eval.scorers or []
        )

    @property
    def is_copy(self) -> bool:
        """Return whether `quantsight resolve` wrote this log, as a scored copy of another."""
        return bool(self.record.resolved_at)

    @property
    def run_id(self) -> str:
        """Return the id that every attempt at a run, and every scored copy of it, shares."""
        return self.record.copy_of_task or self.header.eval.task_id

    @property
    def folder(self) -> Path:
        return Path(self.header.location.removeprefix("file://")).parent

    @property
    def created(self) -> datetime:
        return datetime.fromisoformat(self.header.eval.created)


@dataclass(frozen=True, slots=True)
class LoggedSample:
    """Holds what results need of a sample. A report keeps tens of thousands, so it is kept small.

    Attributes:
        made_on: The UTC day on which the log says that it was finished.
        question: What was asked, with the answer that the log holds, if any.
        forecast: What was answered, as it was read when it was made.
        activity: The scorer's counts of what the model did.
        logged_scores: The values that the log holds under our scorers' names.
    """

    id: int | str
    epoch: int
    error: str | None
    hit_limit: bool
    made_on: date | None
    model_usage: dict[str, ModelUsage]
    record: SampleRecord
    question: Question
    forecast: Forecast
    activity: dict[str, Any]
    logged_scores: Mapping[str, object]

    @property
    def timing(self) -> str:
        """Return "live" if the forecast predates its period, or else "late"; "" if not open."""
        if not self.record.is_open:
            return ""
        asked = self.question.model_copy(update={"answer": None})
        return "live" if self.made_on and asked.is_upcoming(self.made_on) else "late"

    @property
    def days_after_cutoff(self) -> float:
        """Return how long after its cutoff an open question was forecast, or else NaN."""
        if not (self.record.is_open and self.made_on and self.question.cutoff):
            return math.nan
        return max((self.made_on - self.question.cutoff).days, 0)

    @property
    def usage(self) -> ModelUsage:
        """Return the tokens of all the sample's calls. Those of the output include reasoning."""
        return sum(self.model_usage.values(), ModelUsage())

    def cost(self, prices: Prices | None, day: date) -> float:
        """Return the sample's cost in dollars on a day, or NaN where a price is unknown."""
        costs = (cost_of(*used, prices, day) for used in self.model_usage.items())
        return math.fsum(math.nan if cost is None else cost for cost in costs)


@dataclass(frozen=True, eq=False)
class Run:
    """Holds a run's samples, the log that they are from, and its scored copies, newest first."""

    log: Log
    samples: list[LoggedSample]
    copies: list[Log]

    @cached_property
    def questions_hash(self) -> str:
        """Return the hash of the questions. Someone else's task logs none, so one is made."""
        if self.log.is_ours:
            return self.log.record.questions_hash
        asked = {
            (one.question.id, one.question.answer, one.record.unit, one.record.log_floor)
            for one in self.samples
        }
        return value_hash(sorted(map(repr, asked)))

    @property
    def config(self) -> GenerateConfig:
        return self.log.header.eval.model_generate_config.merge(self.log.header.plan.config)

    @property
    def effort(self) -> str:
        """Return the reasoning effort: the user's, or else the one that our task sent."""
        sent = (one.record.reasoning_effort for one in self.samples if not one.error)
        ours = next(filter(None, sent), None) if self.log.is_ours else None
        return self.config.reasoning_effort or ours or "default"

    @property
    def shown_log(self) -> Log:
        """Return the log to open in the viewer: a scored copy, where this attempt has one."""
        attempt = self.log.header.eval.eval_id
        return next((log for log in self.copies if log.record.copy_of_eval == attempt), self.log)


def check_log_location(location: str | Path) -> None:
    """Raise a `UserError` if there is no such local folder or file."""
    if "://" not in str(location) and not Path(location).exists():
        raise UserError(f"There is no folder {location}. Give the folder that holds the logs.")


def find_logs(location: str | Path) -> tuple[list[Log], list[Unranked]]:
    """Return the logs that use our scorers, oldest first, and the files that can't be read.

    `location` is a folder, which is searched to any depth, or one log.
    """
    logs, unreadable = [], []
    for path, name, modified in _log_files(location):
        try:
            log = Log(name, read_eval_log(path, header_only=True), modified)
        except Exception as error:  # A damaged file fails in any of several libraries.
            unreadable.append(Unranked(name, _unreadable(error)))
            continue
        # A later release may have other scorers. Its log is kept, to be named as left out.
        is_later = upgrade.is_later_format(log.header.eval.metadata)
        if log.is_ours or is_later or _uses_our_scorers(log.header):
            logs.append(log)
    return sorted(logs, key=_age), unreadable


def read_runs(logs: list[Log], count_errors: bool) -> tuple[list[Run], list[Unranked]]:
    """Read each run from its newest log that can be ranked, and name those that can't be."""
    # Retries and rescoring write several logs of one run.
    by_run: dict[str, list[Log]] = defaultdict(list)
    for log in logs:
        by_run[log.run_id].insert(0, log)
    runs, unranked = [], []
    # Runs mostly ask the same questions, so memory is saved by keeping each once.
    kept: dict[Question, Question] = {}
    with progress("Reading logs", len(by_run)) as advance:
        for attempts in by_run.values():
            for log in attempts:
                try:
                    read = read_samples(log, count_errors)
                except ValueError as reason:
                    unranked.append(Unranked(log.name, str(reason).removesuffix(".")))
                    # Its scored copies and earlier attempts hold the same samples.
                    if log.header.invalidated:
                        break
                    continue
                samples = [
                    replace(one, question=kept.setdefault(one.question, one.question))
                    for one in read
                ]
                runs.append(Run(log, samples, [one for one in attempts if one.is_copy]))
                break
            advance(1)
    return runs, unranked


def read_samples(log: Log, count_errors: bool = False) -> list[LoggedSample]:
    """Return every sample of a run, or raise a `ValueError` that says why it can't be ranked.

    With `count_errors`, a sample that ended in an error has a forecast with no answer.
    """
    upgrade.check_format(log.header.eval.metadata, "it")
    try:
        summaries = read_eval_log_sample_summaries(log.header.location)
    except Exception as error:
        raise ValueError(_unreadable(error)) from error
    _check_finished(log, summaries, count_errors)
    places = {id: place for place, id in enumerate(log.header.eval.dataset.sample_ids or [])}
    summaries.sort(key=lambda summary: (summary.epoch, places.get(summary.id, 0)))
    samples = [_read_sample(summary, log) for summary in summaries]
    inputs = {one.record.inputs for one in samples}
    if log.is_ours and inputs != {upgrade.logged_inputs(vars(log.record))}:
        raise ValueError("its questions or index changed between attempts; start it afresh")
    if len({(one.record.confidence, one.record.asks_quantiles) for one in samples}) > 1:
        raise ValueError("its samples are scored at different levels; run each level apart")
    return samples


def edit_notes(samples: list[LoggedSample], copy: Log | None = None) -> list[str]:
    """Return a note on a run's edited scores or, with none, on an edited scored copy.

    Results never follow an edit, since every other figure is worked out from the forecast too.
    """
    if ids := _edited_ids(samples):
        where = f"{len(ids):,} {'samples' if ids[1:] else 'sample'}, such as {ids[0]}"
        return [f"its log has edited scores in {where}; {EDITS_UNUSED}"]
    return [f"its scored copy was edited; {EDITS_UNUSED}"] if copy and is_edited_copy(copy) else []


def is_edited_copy(copy: Log) -> bool:
    """Return whether a scored copy's scores were edited, or its samples invalidated."""
    try:
        return bool(_edited_ids(read_samples(copy, count_errors=True)))
    except ValueError:
        return True


def value_hash(value: object) -> str:
    """Return a short hash of a value that is made of lists, text and numbers."""
    return text_hash(repr(value))


def _log_files(location: str | Path) -> list[tuple[str, str, float]]:
    """Return each log's full path, its name within the folder, and when it last changed."""
    if Path(location).is_file():
        return [(str(Path(location).resolve()), Path(location).name, 0)]
    root = str(location) if "://" in str(location) else str(Path(location).resolve())
    files = list_eval_logs(root)
    names = (file.name.partition(root.rstrip("/"))[2].lstrip("/") or file.name for file in files)
    return [(file.name, name, file.mtime or 0) for file, name in zip(files, names, strict=True)]


def _uses_our_scorers(header: EvalLog) -> bool:
    return any(
        scorer.name.endswith("mlis") or marks_our_scorer(scorer.metrics)
        for scorer in header.eval.scorers or []
    )


def _age(log: Log) -> tuple[datetime, bool, str, int, float]:
    # A copy has its original's date, and gives way to it. A rescored log has a longer name.
    rescored = log.name.count("-scored")
    return log.created, not log.is_copy, log.record.resolved_at, rescored, log.modified


def _unreadable(error: Exception) -> str:
    return f"it can't be read ({type(error).__name__}: {str(error)[:100].strip()})"


def _check_finished(log: Log, samples: list[EvalSampleSummary], count_errors: bool) -> None:
    header = log.header
    if header.invalidated:
        raise ValueError(f"some of its samples were invalidated; {_RETRY}")
    if header.error and not samples:
        cause = header.error.message.partition("\n")[0][:300]
        raise ValueError(f"it stopped before its first question: {cause}")
    expected = len(header.eval.dataset.sample_ids or []) * (header.eval.config.epochs or 1)
    errors = [sample.error for sample in samples if sample.error]
    was_stopped = header.error or any("CancelledError" in error for error in errors)
    if was_stopped or header.status not in ("success", "error"):
        cause = f" ({header.error.message[:300]})" if header.error else ""
        raise ValueError(f"it is unfinished, with the status {header.status!r}{cause}; {_RETRY}")
    if not samples or len(samples) < expected:
        raise ValueError(f"it holds {len(samples):,} of its {expected:,} samples")
    if errors and not count_errors:
        raise ValueError(
            f"it is unfinished: {len(errors):,} of its {len(samples):,} samples ended in an "
            f"error; {_RETRY}, or count them as unanswered with --count-errors"
        )


def _read_sample(summary: EvalSampleSummary, log: Log) -> LoggedSample:
    record = SampleRecord.read(summary.metadata)
    if not log.is_ours and log.uses_wis:
        record = record.model_copy(update={"asks_quantiles": True})
    target, logged = "".join(summary.target), {}
    if summary.error:
        truth, stored = parse_number(target, record.unit) if target else None, {}
    else:
        needed = _needed_scorers(record, target, log)
        scores = _scores(summary, needed)
        first = scores[needed[0]]
        # Someone else's task may have a scorer of its own under one of our names.
        own = (name for name in scores if log.is_ours or scores[name].answer == first.answer)
        logged = {name: scores[name].value for name in own if name in (*_SCORERS, "wis")}
        stored = first.metadata or {}
        if not {"lower", "upper", "truth"} <= stored.keys():
            raise ValueError("its scores hold no interval; score it again with our scorers")
        truth = stored["truth"]
    words = summary.description or (summary.input if isinstance(summary.input, str) else "")
    return LoggedSample(
        id=summary.id,
        epoch=summary.epoch,
        error=summary.error,
        hit_limit=bool(summary.limit),
        made_on=utc_day(summary.completed_at) if summary.completed_at else None,
        model_usage=summary.model_usage,
        record=record,
        question=record.as_question(truth, str(summary.id), words),
        forecast=record.as_forecast(upgrade.logged_quantiles(stored, record.confidence)),
        activity={name: stored[name] for name in _ACTIVITY if name in stored},
        logged_scores=logged,
    )


def _needed_scorers(record: SampleRecord, target: str, log: Log) -> tuple[str, ...]:
    """Return the scorers that a sample must have. The first one stores the forecast."""
    if (record.is_open or record.is_void) and not target:
        return ("answered",)
    if log.is_ours:
        return _SCORERS
    return ("wis",) if log.uses_wis else ("mlis",)


def _scores(sample: EvalSampleSummary, needed: tuple[str, ...]) -> dict[str, Score]:
    # Scoring again appends mlis1, mlis2 and so on. The last counts.
    scores = {
        re.sub(r"^quantsight_tasks/|\d+$", "", name): score
        for name, score in (sample.scores or {}).items()
    }
    if missing := [name for name in needed if name not in scores]:
        raise ValueError(f"it has no {' or '.join(missing)} scores; add them with `inspect score`")
    if len({scores[name].answer for name in needed}) > 1:
        raise ValueError("its scorers read different answers; score it again with all three")
    return scores


def _edited_ids(samples: list[LoggedSample]) -> list[str]:
    """Return the ids of a run's samples whose logged scores are not those of their forecasts.

    A log's summaries keep no history of edits, so the values are all there is to go by.
    """
    each = (values_to_score(one.forecast, one.question) for one in samples)
    values, nine = zip(*each, strict=True)
    floors = [one.question.log_floor for one in samples]
    asked = samples[0].record
    right = score_arrays(
        np.array(values, float).T, nine if asked.asks_quantiles else None, floors, asked.confidence
    )._asdict()
    return [
        sample.question.id
        for place, sample in enumerate(samples)
        if not all(
            isinstance(value, int | float) and math.isclose(value, right[name][place], abs_tol=1e-9)
            for name, value in sample.logged_scores.items()
        )
    ]
