"""The paper's experiments, as one Inspect eval set."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from inspect_ai import Task, eval_set, task_with
from inspect_ai.model import GenerateConfig

from quantsight_tasks.agentic import agentic
from quantsight_tasks.analysis.logs import Log, find_logs
from quantsight_tasks.context import context
from quantsight_tasks.errors import UserError
from quantsight_tasks.forecasting.baseline import BASELINE
from quantsight_tasks.forecasting.models import load_model
from quantsight_tasks.forecasting.tasks import open_index
from quantsight_tasks.questions.record import content_hash
from quantsight_tasks.questions.sets import QuestionSet
from quantsight_tasks.zero_shot import zero_shot

TASKS = {"zero_shot": zero_shot, "context": context, "agentic": agentic}
# What each experiment changes from the main result.
EXPERIMENTS: Mapping[str, list[dict[str, Any]]] = {
    "main": [{}],
    "settings": [{"task": task} for task in TASKS],
    "effort": [{"task": "context", "effort": effort} for effort in ("low", "medium", "high")],
    "confidence": [{"task": "context", "confidence": level} for level in (0.8, 0.9, 0.95)],
    "inherent": [{}, {"state_confidence": False}],
}
RETRIES = 3


@dataclass(frozen=True)
class Run:
    model: str
    effort: str | None
    task: str = "agentic"
    confidence: float = 0.9
    state_confidence: bool = True


@dataclass(frozen=True)
class Inputs:
    """Task arguments, spelled one way, since `eval_set` tells runs apart by them."""

    questions: str
    cutoff: str | None
    index: str | None


def plan_runs(
    models: Iterable[str], experiments: Iterable[str], effort: str | None
) -> dict[Run, list[str]]:
    """Each run, once, with the experiments that need it."""
    plan: dict[Run, list[str]] = {}
    for model in models:
        for experiment in experiments:
            for changes in EXPERIMENTS[experiment]:
                run = replace(Run(model, effort), **changes)
                served = plan.setdefault(
                    replace(run, effort=None) if model == BASELINE else run, []
                )
                served += [] if experiment in served else [experiment]
    return plan


def check_unchanged(
    log_dir: str, inputs: Inputs, question_set: QuestionSet, *, with_index: bool
) -> None:
    """`eval_set` would take a run on an earlier version of the same file as done."""
    questions_hash = content_hash(question_set.questions)
    index = open_index(question_set, inputs.index) if with_index else None
    for log in find_logs(log_dir)[0]:
        arguments = log.header.eval.task_args
        given = Inputs(arguments["questions"], arguments["cutoff"], arguments.get("index"))
        same_file = (given.questions, given.cutoff) == (inputs.questions, inputs.cutoff)
        if same_file and log.inputs["questions_hash"] != questions_hash:
            raise _changed(inputs.questions, log)
        same_index = log.task == "agentic" and given == inputs
        if index and same_index and log.inputs["index_hash"] != index.manifest.content_hash:
            raise _changed(f"The index {inputs.index or 'of ' + inputs.questions}", log)


def _changed(what: str, log: Log) -> UserError:
    return UserError(f"{what} has changed since {log.name} was run. Use a new --log-dir.")


def run_sweep(runs: Iterable[Run], inputs: Inputs, log_dir: str, **options: Any) -> bool:
    """Whether every run finished. `options` go to `eval_set`."""
    tasks = [_task(run, inputs) for run in runs]
    success, _ = eval_set(
        tasks, log_dir, model=None, retry_attempts=RETRIES, log_dir_allow_dirty=True, **options
    )
    return success


def _task(run: Run, inputs: Inputs) -> Task:
    task = TASKS[run.task](
        questions=inputs.questions,
        cutoff=inputs.cutoff,
        confidence=run.confidence,
        state_confidence=run.state_confidence,
        **({"index": inputs.index} if run.task == "agentic" else {}),
    )
    config = GenerateConfig.model_validate({"reasoning_effort": run.effort})
    return task_with(task, model=load_model(run.model), config=config)
