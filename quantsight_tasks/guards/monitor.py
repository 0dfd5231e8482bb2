"""Keeps a run from wasting calls, and warns of what skews its score.

A run is stopped if its model is unfit, its inputs changed before a retry, its first samples all
fail, or its replies can't be stored, since each retry would pay for them again. Inspect's
early-stopping interface is used for this, as the only one that tells a task of its start and end.
"""

import errno
import logging
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inspect_ai.dataset import Sample
from inspect_ai.event import SampleLimitEvent
from inspect_ai.hooks import Hooks, SampleEnd, TaskEnd, hooks
from inspect_ai.log import EvalError, EvalSpec
from inspect_ai.model import Model, get_model
from inspect_ai.scorer import SampleScore
from inspect_ai.solver import TaskState

from quantsight_tasks import upgrade
from quantsight_tasks.errors import TaskError, UserError
from quantsight_tasks.guards.activity import events_of, sample_error
from quantsight_tasks.guards.web import web_search_fault
from quantsight_tasks.prompts import Setting

# If this many samples at the start all fail, the fault is in the set-up and not in a question.
OPENING_SAMPLES = 20
# Stopping with this much left lets Inspect store the replies that are already paid for.
MIN_FREE_BYTES = 20_000_000

# Inspect keeps only an error's text. A provider's error may quote the same words, but not first.
_NO_ROOM = re.compile(
    rf"OSError\(({errno.ENOSPC}|{errno.EDQUOT}|{errno.EFBIG}),"
    r"|OperationalError\('(database or disk is full|disk I/O error)"
)

logger = logging.getLogger(__name__)


@dataclass
class _RunCounts:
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
_run: ContextVar[_RunCounts] = ContextVar("quantsight_run")


def current_spec() -> EvalSpec | None:
    """Return what Inspect was asked to run, or None where the task's monitor was replaced."""
    run = _run.get(None)
    return run.spec if run else None


def record_sample_end(state: TaskState) -> None:
    """Count the error or the limit that ended this sample, if any, in the task's `cleanup`."""
    if run := _run.get(None):
        run.stopped_by_limit += bool(events_of(SampleLimitEvent))
        # An earlier attempt at the sample may have failed.
        run.errors.pop((state.sample_id, state.epoch), None)
        if error := sample_error():
            run.errors[state.sample_id, state.epoch] = error


@dataclass(frozen=True)
class Monitor:
    """Watches a run, as the task's `early_stopping`."""

    inputs: str
    setting: Setting
    # Raises a `TaskError` for a model that must not be run.
    check_model: Callable[[str], None]

    async def start_task(self, task: EvalSpec, samples: list[Sample], epochs: int) -> str:
        """Start watching a run, unless its inputs changed before a retry or its model is unfit."""
        if task.metadata and (logged := upgrade.starting_inputs(task.metadata)) != self.inputs:
            # This attempt leaves a log too, and a retry of that one must be refused as well.
            task.metadata["inputs"] = logged
            raise TaskError(
                "The questions, the index or the task version changed between attempts, so the "
                "log's samples can't be mixed with new ones. Start the run afresh."
            )
        self.check_model(task.model)
        if fault := web_search_fault(task.model, self.setting):
            raise TaskError(fault)
        _run.set(_RunCounts(task, len(samples) * epochs))
        return "quantsight"

    async def schedule_sample(self, id: str | int, epoch: int) -> None:
        """Let a sample start, unless the disk is full or all the first samples have failed."""
        _check_disk()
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
        if (id, epoch) in run.errors:
            return
        activity = next((s.score.metadata for s in scores.values() if s.score.metadata), {})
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


@dataclass
class _DiskWatch:
    log_dir: str
    fault: str = ""

    def message(self) -> str:
        return (
            f"The disk is full ({self.fault}), so the sweep is stopped. Make room for "
            f"{self.log_dir}, the temporary folder and Inspect's data folder, and run this again. "
            "The replies that were stored are kept."
        )


# Inspect runs one eval at a time in a process.
_watches: list[_DiskWatch] = []


@contextmanager
def watching_disk(log_dir: str) -> Iterator[None]:
    """Let no sample start in the block once the disk is full, and then raise a `UserError`."""
    # Not on import, because Inspect announces a registered hook in every eval.
    hooks("disk", "Stops the sweep if the disk fills up.")(_DiskHooks)
    _watches.append(watch := _DiskWatch(log_dir))
    try:
        _check_disk()
        yield
    except OSError as error:
        if not _NO_ROOM.match(repr(error)):
            raise
        watch.fault = watch.fault or repr(error)
    finally:
        _watches.pop()
    if watch.fault:
        raise UserError(watch.message())


def _check_disk() -> None:
    """Raise a `TaskError` if a watched disk is nearly full, or a write has failed for room."""
    for watch in _watches:
        if not watch.fault and (free := _free_bytes(watch.log_dir)) < MIN_FREE_BYTES:
            watch.fault = f"{free / 1e6:.1f} MB left"
        if watch.fault:
            raise TaskError(watch.message())


class _DiskHooks(Hooks):
    """Hears of a failed write before Inspect retries the task."""

    def enabled(self) -> bool:
        return bool(_watches)

    async def on_sample_end(self, data: SampleEnd) -> None:
        _note_full_disk(data.sample.error)

    async def on_task_end(self, data: TaskEnd) -> None:
        _note_full_disk(data.log.error)


def _note_full_disk(error: EvalError | None) -> None:
    if error and _NO_ROOM.match(error.message):
        for watch in _watches:
            watch.fault = watch.fault or error.message[:300]


def _free_bytes(folder: str) -> float:
    """Return the room in a folder. A remote store, or a mount that gives no size, has no limit."""
    if "://" not in folder:
        path = Path(folder).resolve()
        usage = shutil.disk_usage(next(one for one in (path, *path.parents) if one.exists()))
        if usage.total:
            return usage.free
    return float("inf")


def load_model(name: str) -> Model:
    """Return the Inspect model of this name, or raise a `UserError` if the name is wrong.

    Inspect reports a missing key itself.
    """
    try:
        return get_model(name)
    except ValueError as error:
        raise UserError(f"The model {name} can't be used: {error}") from error
