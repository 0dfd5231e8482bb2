"""Reads whole runs, and describes their inputs, options and what a reader should be told."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from inspect_ai.model import GenerateConfig

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.display import counted
from quantsight_tasks.analysis.forecasts import LoggedForecast, read_forecasts
from quantsight_tasks.analysis.logs import FILE_TASK, Log, Unranked, attempts_by_run
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.progress import progress

# What can change a model's answers, apart from its reasoning effort.
_GENERATE_OPTIONS = {"temperature", "top_p", "top_k", "max_tokens", "seed", "reasoning_tokens"}
_GENERATE_OPTIONS |= {"effort", "verbosity", "system_message"}
_LIMITS = {f"{name}_limit" for name in ("message", "token", "turn", "time", "working", "cost")}


@dataclass(frozen=True, eq=False)
class Run:
    """Holds a run's forecasts, the log that they are from, and its scored copies, newest first."""

    log: Log
    forecasts: list[LoggedForecast]
    copies: list[Log]

    @cached_property
    def questions_hash(self) -> str:
        """Return what stands for the questions. Someone else's task logs no hash of them."""
        if self.log.is_ours:
            return self.log.record.questions_hash
        asked = {
            (f.question.id, f.question.answer, f.record.unit, f.record.log_floor)
            for f in self.forecasts
        }
        return value_hash(sorted(map(repr, asked)))

    @property
    def config(self) -> GenerateConfig:
        """Return the options with which the model was called."""
        return self.log.header.eval.model_generate_config.merge(self.log.header.plan.config)

    @property
    def effort(self) -> str:
        """Return the reasoning effort: the user's, or else the one that our task sent."""
        sent = (one.record.reasoning_effort for one in self.forecasts if not one.sample.error)
        ours = next(filter(None, sent), None) if self.log.is_ours else None
        return self.config.reasoning_effort or ours or "default"

    @property
    def shown_log(self) -> Log:
        """Return the log to open in the viewer: a scored copy, where this attempt has one."""
        own = (
            log for log in self.copies if log.record.copy_of_eval == self.log.header.eval.eval_id
        )
        return next(own, self.log)


def read_runs(logs: list[Log], count_errors: bool) -> tuple[list[Run], list[Unranked]]:
    """Read each run from its newest log that can be ranked, and name those that can't be."""
    runs, unranked = [], []
    every_run = attempts_by_run(logs)
    with progress("Reading logs", len(every_run)) as advance:
        for attempts in every_run:
            for log in attempts:
                try:
                    forecasts = read_forecasts(log, count_errors)
                except ValueError as reason:
                    unranked.append(Unranked(log.name, str(reason)))
                    # Its scored copies and earlier attempts hold the same samples.
                    if log.header.invalidated:
                        break
                    continue
                runs.append(Run(log, forecasts, [one for one in attempts if one.is_copy]))
                break
            advance(1)
    return runs, unranked


class SetKey(NamedTuple):
    """Stands for one edition of a set under one task version."""

    identity: str
    task_version: int | str
    edition: int | None


def runs_by_set(runs: list[Run]) -> dict[SetKey, list[Run]]:
    """Group the runs on any part of one set, under its oldest hash, task version and edition.

    A set that was sorted or added to has a new hash. It is still the same set where it shares
    questions with the old one, and no id stands for two different questions.
    """
    by_hash: dict[SetKey, list[Run]] = defaultdict(list)
    for run in runs:
        by_hash[_set_key(run)].append(run)
    groups: dict[SetKey, list[Run]] = defaultdict(list)
    asked: dict[SetKey, dict[str, str]] = {}
    for key, own in by_hash.items():
        records = ((f.question.id, f.record) for run in own for f in run.forecasts)
        hashes = {id: record.question_hash for id, record in records if record.question_hash}
        alike = (k for k in asked if (k.task_version, k.edition) == (key.task_version, key.edition))
        key = next((k for k in alike if _agree(hashes, asked[k])), key)
        asked[key] = asked.get(key, {}) | hashes
        groups[key] += own
    return groups


def describe_run(run: Run, identity: str, notes: list[str]) -> dict[str, Any]:
    """Return a run's row, which `name_runs` then names. `identity` stands for its set."""
    log, forecasts = run.log, run.forecasts
    spec, record = log.header.eval, forecasts[0].record
    arguments = spec.task_args if log.is_ours else {}
    options = run.config.model_dump(include=_GENERATE_OPTIONS)
    options |= spec.config.model_dump(include=_LIMITS)
    options |= {"solver": spec.solver} | (spec.solver_args or {})
    if not log.is_ours:
        options |= spec.task_args
    ids = sorted({str(forecast.sample.id) for forecast in forecasts})
    label = str(log.record.label)
    return {
        col.RUN: log.run_id,
        col.LOG: run.shown_log.name,
        col.LOG_PATH: run.shown_log.header.location,
        col.CREATED: spec.created,
        col.MODEL: label if log.task == FILE_TASK else spec.model,
        col.LABEL: label,
        col.OPTIONS: options,
        col.TASK: log.task,
        col.BOARD_WANTED: arguments.get("setting"),
        col.MAX_ITERATIONS: arguments.get("max_iterations"),
        col.WEB_SEARCH: bool(arguments.get("web_search")),
        col.EFFORT: run.effort,
        col.CONFIDENCE: float(record.confidence),
        col.STATE_CONFIDENCE: bool(record.state_confidence),
        col.QUANTILES: bool(record.asks_quantiles),
        col.TASK_VERSION: spec.task_version,
        col.PACKAGE_VERSION: log.record.package_version
        or spec.packages.get("quantsight-tasks", ""),
        col.INSPECT_VERSION: spec.packages.get("inspect_ai", ""),
        col.QUESTIONS_HASH: run.questions_hash,
        col.INDEX_HASH: log.record.index_hash,
        col.QUESTIONS_ARG: arguments.get("questions"),
        col.CUTOFF_ARG: arguments.get("cutoff"),
        col.INDEX_ARG: arguments.get("index"),
        col.LIMIT: spec.config.limit if isinstance(spec.config.limit, int) else None,
        col.SET: spec.dataset.name or log.task,
        col.EDITION: log.edition,
        col.ASKED: len(ids),
        col.ASKED_KEY: value_hash([identity, spec.task_version]),
        col.STUDY_KEY: value_hash([identity, spec.task_version, ids]),
        col.NOTES: "; ".join(_notes(log, forecasts, len(ids)) + notes),
    }


def value_hash(value: object) -> str:
    """Return 16 hexadecimal digits that stand for a value made of lists, text and numbers."""
    return text_hash(repr(value))


def _set_key(run: Run) -> SetKey:
    log = run.log
    # Answers may be added to a file of open questions without making another set.
    identity = log.record.asked_hash or run.questions_hash
    # Two editions may differ in their corpus alone. A first one keeps the keys that users stored.
    if log.edition and not log.is_first_edition:
        identity = value_hash([identity, log.edition])
    return SetKey(identity, log.header.eval.task_version, log.edition)


def _agree(one: dict[str, str], other: dict[str, str]) -> bool:
    common = one.keys() & other.keys()
    return bool(common) and all(one[id] == other[id] for id in common)


def _notes(log: Log, forecasts: list[LoggedForecast], asked: int) -> list[str]:
    notes = ["on a first edition, which has known faults"] if log.is_first_edition else []
    if log.task == FILE_TASK:
        notes.append("forecasts from a file")
        if asked < (whole := log.record.questions_in_set):
            notes.append(f"covers {asked:,} of {whole:,} questions")
    may_search = log.task == "agentic" and log.header.eval.task_args.get("max_iterations") != 1
    offered = {forecast.activity.get("offered_search") for forecast in forecasts}
    if may_search and False in offered and True not in offered:
        notes.append("never offered search")
    if log.task in ("context", "zero_shot") and any(f.activity.get("searches") for f in forecasts):
        notes.append("searched, which this setting does not allow")
    if stopped := sum(bool(forecast.sample.limit) for forecast in forecasts):
        notes.append(f"{stopped:,} of {len(forecasts):,} samples stopped by a limit")
    if errors := sum(bool(forecast.sample.error) for forecast in forecasts):
        notes.append(f"{counted(errors, 'error')} counted as unanswered")
    return notes
