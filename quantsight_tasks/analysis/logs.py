"""Finding the runs of our tasks in a folder of Inspect logs."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from inspect_ai.log import (
    EvalLog,
    EvalSampleSummary,
    list_eval_logs,
    read_eval_log,
    read_eval_log_sample_summaries,
)
from inspect_ai.scorer import Score

from quantsight_tasks.forecasting.tasks import inputs_mark

TASKS = ("agentic", "context", "zero_shot")
SCORERS = ("mlis", "coverage", "answered")
INPUT_HASHES = ("questions_hash", "index_hash")

_RETRY = "run it again with `inspect eval-retry`"


class Unranked(NamedTuple):
    log: str
    reason: str


@dataclass(frozen=True)
class Log:
    name: str
    header: EvalLog
    modified: float

    @property
    def task(self) -> str:
        spec = self.header.eval
        return (spec.task_registry_name or spec.task).removeprefix("quantsight_tasks/")

    @property
    def inputs(self) -> dict[str, Any]:
        return {name: (self.header.eval.metadata or {}).get(name) for name in INPUT_HASHES}

    @property
    def age_order(self) -> tuple[datetime, int, float]:
        """A rescored copy has its original's date, and a longer name."""
        created = datetime.fromisoformat(self.header.eval.created)
        return created, self.name.count("-scored"), self.modified


def find_logs(log_dir: str | Path) -> tuple[list[Log], list[Unranked]]:
    """The logs of our tasks, oldest first, and the files that can't be read at all."""
    logs, unreadable = [], []
    root = str(log_dir) if "://" in str(log_dir) else str(Path(log_dir).resolve())
    for file in list_eval_logs(root):
        name = file.name.partition(root.rstrip("/"))[2].lstrip("/") or file.name
        try:
            log = Log(name, read_eval_log(file, header_only=True), file.mtime or 0)
        except Exception as error:  # A damaged file fails in any of several libraries.
            unreadable.append(Unranked(name, _unreadable(error)))
            continue
        if log.task in TASKS and log.inputs["questions_hash"]:
            logs.append(log)
    return sorted(logs, key=lambda log: log.age_order), unreadable


def attempts_by_run(logs: list[Log]) -> list[list[Log]]:
    """A retry or a rescoring writes a new log of the same run. The newest comes first."""
    attempts: dict[str, list[Log]] = defaultdict(list)
    for log in logs:
        attempts[log.header.eval.task_id].insert(0, log)
    return list(attempts.values())


def scored_samples(log: Log) -> list[tuple[EvalSampleSummary, dict[str, Score]]]:
    """Every sample with its three scores. Raises a `ValueError` if the run can't be ranked."""
    header = log.header
    if header.status != "success":
        raise ValueError(f"it is unfinished, with the status {header.status!r}; {_RETRY}")
    if header.invalidated:
        raise ValueError(f"some of its samples were invalidated; {_RETRY}")
    try:
        samples = read_eval_log_sample_summaries(header.location)
    except Exception as error:
        raise ValueError(_unreadable(error)) from error
    if errors := sum(bool(sample.error) for sample in samples):
        raise ValueError(f"{errors:,} of its {len(samples):,} samples ended in an error; {_RETRY}")
    expected = len(header.eval.dataset.sample_ids or []) * (header.eval.config.epochs or 1)
    if not samples or len(samples) < expected:
        raise ValueError(f"it holds {len(samples):,} of its {expected:,} samples")
    if {sample.metadata.get("inputs") for sample in samples} != {inputs_mark(log.inputs)}:
        raise ValueError("its questions or index changed between attempts; start it afresh")
    return [(sample, _scores(sample)) for sample in samples]


def _scores(sample: EvalSampleSummary) -> dict[str, Score]:
    # Scoring again appends mlis1, mlis2 and so on. The last counts.
    names = {name: re.sub(r"^quantsight_tasks/|\d+$", "", name) for name in sample.scores or {}}
    scores = {names[name]: score for name, score in (sample.scores or {}).items()}
    if missing := [name for name in SCORERS if name not in scores]:
        raise ValueError(f"it has no {' or '.join(missing)} scores; add them with `inspect score`")
    if len({scores[name].answer for name in SCORERS}) > 1:
        raise ValueError("its scorers read different answers; score it again with all three")
    return scores


def _unreadable(error: Exception) -> str:
    return f"it can't be read ({type(error).__name__}: {str(error)[:100].strip()})"
