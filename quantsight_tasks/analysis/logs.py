"""Finds the runs that use our scorers in a folder of Inspect logs."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from inspect_ai.log import EvalLog, list_eval_logs, read_eval_log

from quantsight_tasks.errors import UserError
from quantsight_tasks.records import RunRecord
from quantsight_tasks.upgrade import FIRST_EDITIONS

# Our three tasks, from the one that knows least to the one that knows most.
SETTINGS = ("zero_shot", "context", "agentic")
# The task of a run that `quantsight score` wrote.
FILE_TASK = "file"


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
        """Return the task's name, without this package's prefix."""
        spec = self.header.eval
        return (spec.task_registry_name or spec.task).removeprefix("quantsight_tasks/")

    @cached_property
    def record(self) -> RunRecord:
        """Return the metadata that this package wrote into the log."""
        return RunRecord.read(self.header.eval.metadata)

    @property
    def is_ours(self) -> bool:
        """Return whether this package made the run, and not someone's own task with our scorers."""
        return self.task in (*SETTINGS, FILE_TASK) and bool(self.record.questions_hash)

    @property
    def is_first_edition(self) -> bool:
        """Return whether the run is on the first edition of a bundled set."""
        record = self.record
        return self.is_ours and not record.edition and record.questions_hash in FIRST_EDITIONS

    @property
    def edition(self) -> int | None:
        """Return the edition of the run's set, if it has one."""
        if self.is_first_edition:
            return 1
        return self.record.edition if self.is_ours else None

    @property
    def uses_wis(self) -> bool:
        """Return whether the run has our `wis` scorer, and not another of that name."""
        return any(
            scorer.name.rpartition("/")[2] == "wis" and "clustered_stderr" in str(scorer.metrics)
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
        """Return the folder that holds the log."""
        return Path(self.header.location.removeprefix("file://")).parent

    @property
    def created(self) -> datetime:
        """Return when the run was started."""
        return datetime.fromisoformat(self.header.eval.created)


def find_logs(location: str | Path) -> tuple[list[Log], list[Unranked]]:
    """Return the logs that use our scorers, oldest first, and the files that can't be read.

    `location` is a folder, which is searched to any depth, or one log.
    """
    logs, unreadable = [], []
    for path, name, modified in _log_files(location):
        try:
            log = Log(name, read_eval_log(path, header_only=True), modified)
        except Exception as error:  # A damaged file fails in any of several libraries.
            unreadable.append(Unranked(name, unreadable_reason(error)))
            continue
        if log.is_ours or _uses_our_scorers(log.header):
            logs.append(log)
    return sorted(logs, key=_age), unreadable


def check_log_location(location: str | Path) -> None:
    """Raise a `UserError` if there is no such local folder or file."""
    if "://" not in str(location) and not Path(location).exists():
        raise UserError(f"There is no folder {location}. Give the folder that holds the logs.")


def attempts_by_run(logs: list[Log]) -> list[list[Log]]:
    """Group the logs that retries and rescoring wrote of one run. The newest comes first."""
    attempts: dict[str, list[Log]] = defaultdict(list)
    for log in logs:
        attempts[log.run_id].insert(0, log)
    return list(attempts.values())


def unreadable_reason(error: Exception) -> str:
    """Say briefly why a log could not be read."""
    return f"it can't be read ({type(error).__name__}: {str(error)[:100].strip()})"


def _log_files(location: str | Path) -> list[tuple[str, str, float]]:
    """Return each log's full path, its name within the folder, and when it last changed."""
    if Path(location).is_file():
        return [(str(Path(location).resolve()), Path(location).name, 0)]
    root = str(location) if "://" in str(location) else str(Path(location).resolve())
    return [
        (
            file.name,
            file.name.partition(root.rstrip("/"))[2].lstrip("/") or file.name,
            file.mtime or 0,
        )
        for file in list_eval_logs(root)
    ]


def _uses_our_scorers(header: EvalLog) -> bool:
    # Other evals may well have a scorer called coverage, but not one with our metric.
    return any(
        scorer.name.endswith("mlis") or "clustered_stderr" in str(scorer.metrics)
        for scorer in header.eval.scorers or []
    )


def _age(log: Log) -> tuple[datetime, bool, str, int, float]:
    # A copy has its original's date, and gives way to it. A rescored log has a longer name.
    rescored = log.name.count("-scored")
    return log.created, not log.is_copy, log.record.resolved_at, rescored, log.modified
