"""Watches a whole run: stops one that would waste calls, and warns of what skews its score.

It uses Inspect's early-stopping interface, the only one that tells a task of its start and end.
"""

import logging
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from inspect_ai.dataset import Sample
from inspect_ai.event import SampleLimitEvent
from inspect_ai.log import EvalSpec, transcript
from inspect_ai.scorer import SampleScore
from inspect_ai.solver import TaskState

from quantsight_tasks.errors import TaskError
from quantsight_tasks.forecasting.disk import check_disk
from quantsight_tasks.forecasting.inputs import logged_fingerprint
from quantsight_tasks.forecasting.prompts import Setting
from quantsight_tasks.forecasting.web import web_search_fault
from quantsight_tasks.scoring.activity import sample_error
from quantsight_tasks.scoring.run_record import RunRecord

# If this many samples at the start all fail, the fault is in the set-up and not in a question.
OPENING_SAMPLES = 20

logger = logging.getLogger(__name__)


@dataclass
class _Run:
    spec: EvalSpec
    samples: int
    scored: int = 0
    cut_off: int = 0
    stopped_by_limit: int = 0
    # A sample is known by its id and its epoch.
    opening: list[tuple[str | int, int]] = field(default_factory=list)
    errors: dict[tuple[str | int, int], str] = field(default_factory=dict)
    was_warned_of_search: bool = False


# One task object may serve several models at once, each in a context of its own.
_run: ContextVar[_Run] = ContextVar("quantsight_run")


def current_spec() -> EvalSpec | None:
    """Return what Inspect was asked to run, or None where the task's monitor was replaced."""
    run = _run.get(None)
    return run.spec if run else None


async def record_sample_end(state: TaskState) -> None:
    """Count the error or the limit that ended this sample, if any, in the task's `cleanup`."""
    if run := _run.get(None):
        events = transcript().events
        run.stopped_by_limit += any(isinstance(event, SampleLimitEvent) for event in events)
        # An earlier attempt at the sample may have failed.
        run.errors.pop((state.sample_id, state.epoch), None)
        if error := sample_error():
            run.errors[state.sample_id, state.epoch] = error


@dataclass(frozen=True)
class Monitor:
    """Watches a run, as the task's `early_stopping`.

    `inputs` is the fingerprint of what the task is made from. `check_model` raises a
    `TaskError` for a model that must not be run.
    """

    inputs: str
    setting: Setting
    check_model: Callable[[str], None]

    async def start_task(self, task: EvalSpec, samples: list[Sample], epochs: int) -> str:
        """Start watching a run, unless its inputs changed before a retry or its model is unfit."""
        run = RunRecord.read(task.metadata)
        if task.metadata and (logged := logged_fingerprint(run)) != self.inputs:
            # This attempt leaves a log too, and a retry of that one must be refused as well.
            task.metadata |= replace(run, inputs=logged).as_metadata()
            raise TaskError(
                "The questions, the index or the task version changed between attempts, so the "
                "log's samples can't be mixed with new ones. Start the run afresh."
            )
        self.check_model(task.model)
        if fault := web_search_fault(task.model, self.setting):
            raise TaskError(fault)
        _run.set(_Run(task, len(samples) * epochs))
        return "quantsight"

    async def schedule_sample(self, id: str | int, epoch: int) -> None:
        """Let a sample start, unless the disk is full or all the first samples have failed."""
        check_disk()
        run = _run.get()
        if len(run.opening) < OPENING_SAMPLES:
            run.opening.append((id, epoch))
        elif not run.scored and all(sample in run.errors for sample in run.opening):
            raise TaskError(
                f"The first {OPENING_SAMPLES} samples all failed, so the run is stopped. "
                f"The first error was: {next(iter(run.errors.values()))[-1000:]}"
            )

    async def complete_sample(
        self, id: str | int, epoch: int, scores: dict[str, SampleScore]
    ) -> None:
        """Count a finished sample, and warn once if it was not offered the search tool."""
        run = _run.get()
        activity = next((s.score.metadata for s in scores.values() if s.score.metadata), {})
        if (id, epoch) in run.errors:
            return
        run.scored += bool(scores)
        run.cut_off += bool(activity.get("cut_off"))
        lacked_search = self.setting.search_rounds and activity.get("offered_search") is False
        if lacked_search and not run.was_warned_of_search:
            run.was_warned_of_search = True
            logger.warning(
                f"{run.spec.model} was not offered the search tool, so this is not an agentic "
                "run. A solver with tools of its own must include `search_articles()`."
            )

    async def complete_task(self) -> dict[str, Any]:
        """Warn of cut-off replies, limits and errors, and return counts for the log."""
        run = _run.get()
        if run.cut_off:
            logger.warning(
                f"{run.spec.model}: a reply was cut off by a token limit in {run.cut_off:,} of "
                f"{run.samples:,} samples. Unless it is repaired, such a reply is scored as no "
                "answer. Raise --max-tokens."
            )
        if run.stopped_by_limit:
            logger.warning(
                f"{run.spec.model}: {run.stopped_by_limit:,} of {run.samples:,} samples were "
                "stopped by a limit on tokens, messages, time or cost. Those that had not "
                "answered by then are scored as no answer."
            )
        if failed := len(run.errors):
            logger.warning(
                f"{run.spec.model}: {failed:,} of {run.samples:,} samples ended in an error. "
                "They count as unanswered in the headline figures, and a report leaves the run "
                "unranked. Ask them again with `inspect eval-retry`."
            )
        return {"cut_off": run.cut_off}
