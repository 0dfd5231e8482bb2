"""Runs the paper's experiments as one Inspect eval set."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from inspect_ai import Task, eval_set, task_with
from inspect_ai.log import EvalLog
from inspect_ai.model import GenerateConfig

from quantsight_tasks.agentic import agentic
from quantsight_tasks.analysis.logs import Log, find_logs
from quantsight_tasks.context import context
from quantsight_tasks.defaults import BASELINE, DEFAULT_EFFORT
from quantsight_tasks.errors import UserError
from quantsight_tasks.guards.effort import has_effort
from quantsight_tasks.guards.monitor import load_model, watching_disk
from quantsight_tasks.progress import say
from quantsight_tasks.questions import QuestionSet, edition_text
from quantsight_tasks.records import content_hash
from quantsight_tasks.retrieval.set_index import open_index
from quantsight_tasks.task import TASK_VERSION
from quantsight_tasks.zero_shot import zero_shot

TASK_FUNCTIONS: Mapping[str, Callable[..., Task]] = {
    "zero_shot": zero_shot,
    "context": context,
    "agentic": agentic,
}
# What each experiment changes from the main result.
EXPERIMENTS: Mapping[str, list[dict[str, Any]]] = {
    "main": [{}],
    "settings": [{"task": task} for task in TASK_FUNCTIONS],
    "effort": [{"task": "context", "effort": effort} for effort in ("low", "medium", "high")],
    "confidence": [{"task": "context", "confidence": level} for level in (0.8, 0.9, 0.95)],
    "inherent": [{}, {"state_confidence": False}],
}
# These vary the level of the interval, of which quantiles give four at once.
INTERVAL_EXPERIMENTS = ("confidence", "inherent")
RETRIES = 3


@dataclass(frozen=True)
class Run:
    """Describes a run of one model on one task."""

    model: str
    effort: str | None
    task: str = "agentic"
    confidence: float = 0.9
    state_confidence: bool = True
    quantiles: bool = False


@dataclass(frozen=True)
class Inputs:
    """Holds the task arguments in one spelling, since `eval_set` tells runs apart by them."""

    questions: str
    cutoff: str | None
    index: str | None


@dataclass(frozen=True)
class ModelOptions:
    """Says how models are called. `timeout` is in seconds, for a request with its retries."""

    max_tokens: int | None = None
    timeout: int | None = None
    max_connections: int | None = None
    knowledge_cutoffs: Mapping[str, date] = field(default_factory=dict)
    # The models that are run although they are contaminated.
    contaminated: Collection[str] = ()


def plan_runs(
    models: Iterable[str], experiments: Iterable[str], effort: str | None, quantiles: bool = False
) -> dict[Run, list[str]]:
    """Return each run once, with the experiments that need it."""
    plan: dict[Run, list[str]] = {}
    for model in models:
        for experiment in experiments:
            for changes in EXPERIMENTS[experiment]:
                run = replace(Run(model, effort, quantiles=quantiles), **changes)
                served = plan.setdefault(
                    replace(run, effort=None) if model == BASELINE else run, []
                )
                if experiment not in served:
                    served.append(experiment)
    return plan


def check_unchanged(
    log_dir: str,
    inputs: Inputs,
    question_set: QuestionSet,
    models: Collection[str],
    options: ModelOptions,
    *,
    with_index: bool,
) -> None:
    """Raise a `UserError` if the folder's runs would be paid for again instead of resumed."""
    questions_hash = content_hash(question_set.questions)
    logs = find_logs(log_dir)[0]
    _check_edition(logs, question_set, log_dir)
    index = open_index(question_set, inputs.index) if with_index else None
    for log in logs:
        spec, arguments = log.header.eval, log.header.eval.task_args
        if not _is_our_task(log):
            continue
        given = Inputs(arguments["questions"], arguments["cutoff"], arguments.get("index"))
        if (given.questions, given.cutoff) != (inputs.questions, inputs.cutoff):
            continue
        if spec.task_version != TASK_VERSION:
            raise _changed("The task version", log)
        if log.record.questions_hash != questions_hash:
            raise _changed(inputs.questions, log)
        same_index = log.task == "agentic" and given == inputs and log.record.index_hash
        if index and same_index and log.record.index_hash != index.manifest.content_hash:
            raise _changed(f"The index {inputs.index or 'of ' + inputs.questions}", log)
        declared = options.knowledge_cutoffs.get(spec.model)
        declared_text = str(declared) if declared else None
        if spec.model in models and arguments["knowledge_cutoff"] != declared_text:
            raise _changed(f"The knowledge cutoff of {spec.model}", log)


def run_sweep(
    runs: Iterable[Run], inputs: Inputs, options: ModelOptions, log_dir: str, limit: int | None
) -> list[EvalLog]:
    """Make or finish every run, and return the header of each one's log."""
    tasks = {run: _task(run, inputs, options) for run in _distinct(runs)}
    _announce_repeats(tasks, inputs, log_dir)
    with watching_disk(log_dir):
        _, logs = eval_set(
            list(tasks.values()),
            log_dir,
            model=None,
            limit=limit,
            retry_attempts=RETRIES,
            log_dir_allow_dirty=True,
            max_connections=options.max_connections,
            timeout=options.timeout,
            attempt_timeout=options.timeout,
        )
    return logs


def _distinct(runs: Iterable[Run]) -> list[Run]:
    """Return the runs, with one in place of those that differ in an effort their model lacks."""
    distinct = []
    for run in runs:
        if run.effort not in (None, DEFAULT_EFFORT) and not has_effort(load_model(run.model)):
            say(f"{run.model} has no reasoning effort, so none of its runs is at {run.effort}.")
            run = replace(run, effort=DEFAULT_EFFORT)
        distinct.append(run)
    return list(dict.fromkeys(distinct))


def _check_edition(logs: list[Log], question_set: QuestionSet, log_dir: str) -> None:
    edition = question_set.edition
    for log in logs:
        is_same_set = log.header.eval.task_args.get("questions") == question_set.argument
        if log.is_ours and is_same_set and log.edition != edition:
            raise UserError(
                f"{log_dir} holds a run on {question_set.name} ({edition_text(log.edition)}), "
                f"{log.name}, but this sweep is on {question_set.name} ({edition_text(edition)}). "
                "Runs on different editions are never ranked together. Use a new --log-dir."
            )


def _announce_repeats(tasks: Mapping[Run, Task], inputs: Inputs, log_dir: str) -> None:
    """Say which runs start afresh because the folder has them only with another token limit."""
    limits: dict[Run, set[int | None]] = defaultdict(set)
    for log in find_logs(log_dir)[0]:
        spec, config = log.header.eval, log.header.plan.config
        if _is_our_task(log) and spec.task_args["questions"] == inputs.questions:
            level = spec.task_args["confidence"], spec.task_args["state_confidence"]
            quantiles = spec.task_args.get("quantiles", False)
            effort = spec.task_args.get("effort")
            effort = None if effort == "default" else effort
            run = Run(spec.model, effort, log.task, *level, quantiles=quantiles)
            limits[run].add(config.max_tokens)
    for run, task in tasks.items():
        if run in limits and task.config.max_tokens not in limits[run]:
            say(
                f"{run.model} on {run.task} was run here with another --max-tokens, so this is a "
                "new run, and every question is asked again."
            )


def _is_our_task(log: Log) -> bool:
    return log.is_ours and log.task in TASK_FUNCTIONS


def _changed(what: str, log: Log) -> UserError:
    return UserError(f"{what} has changed since {log.name} was run. Use a new --log-dir.")


def _task(run: Run, inputs: Inputs, options: ModelOptions) -> Task:
    arguments: dict[str, Any] = {"index": inputs.index} if run.task == "agentic" else {}
    if declared := options.knowledge_cutoffs.get(run.model):
        arguments["knowledge_cutoff"] = str(declared)
    # An argument changes a run's identity, so a clean model is not asked again for this option.
    if run.model in options.contaminated:
        arguments["allow_contaminated"] = True
    return make_task(run, inputs.questions, options.max_tokens, cutoff=inputs.cutoff, **arguments)


def make_task(run: Run, questions: str, max_tokens: int | None, **arguments: Any) -> Task:
    """Return a run's task with its model, and with any further arguments of that task."""
    task = TASK_FUNCTIONS[run.task](
        questions=questions,
        confidence=run.confidence,
        state_confidence=run.state_confidence,
        quantiles=run.quantiles,
        effort=run.effort or "default",
        **arguments,
    )
    limit = None if run.model == BASELINE else max_tokens
    return task_with(task, model=load_model(run.model), config=GenerateConfig(max_tokens=limit))
