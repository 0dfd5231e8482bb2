"""Runs the recall task, and reads its log."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import inspect_ai
from inspect_ai.log import read_eval_log, read_eval_log_sample_summaries

from quantsight_tasks.clock import utc_day, utc_today
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.folders import data_folder
from quantsight_tasks.guards.contamination import (
    LIVE_COMMAND,
    LIVE_SET,
    ModelKnowledge,
    build_command,
    eval_command,
)
from quantsight_tasks.guards.monitor import load_model
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.recall.figures import MonthlyFigure, load_figures, save_figures
from quantsight_tasks.recall.months import MonthResult, judge_months, last_known_month
from quantsight_tasks.recall.safety import SetSafety, cutoff_for_new_set, judge_bundled_sets
from quantsight_tasks.recall.task import QUESTION_COUNTS

TASK_NAME = "quantsight_tasks/recall"
# A wrong key or a spent quota fails every question, so the run stops early.
MAX_ERRORS = 20
CAVEAT = (
    "A negative result proves little: a model can remember a month's news without remembering "
    "these figures, and can decline to give a figure that it knows."
)


@dataclass(frozen=True)
class RecallResult:
    """Holds the verdicts of one recall run, on each month, each bundled set and a new set."""

    model: str
    log: str
    months: list[MonthResult]
    sets: list[SetSafety]
    new_set: SetSafety | None

    @property
    def command(self) -> str:
        """Return the command that builds a set for the model."""
        return build_command(self.new_set.cutoff) if self.new_set else LIVE_COMMAND

    def eval_command(self, on: SetSafety | None) -> str:
        """Return the command that runs the model on a set, or on live questions.

        A declared cutoff gives `clean`, so it has one only where the test saw the model's memory
        and then saw it end.
        """
        sets = (on, self.new_set) if last_known_month(self.months) else ()
        safe = [one.cutoff for one in sets if one and one.status == "safe"]
        command = eval_command("agentic", self.model, min(safe, default=None))
        return f"{command.line} {command.set_option}{on.name if on else LIVE_SET}"

    def as_json(self) -> dict[str, Any]:
        """Return the result as `--json` prints it."""
        return {
            "model": self.model,
            "last_known_month": last_known_month(self.months),
            "safe_sets": [one.name for one in self.sets if one.status == "safe"],
            "sets": [asdict(one) for one in self.sets],
            "new_set": self.new_set and asdict(self.new_set),
            "command": self.command,
            "eval_command": self.eval_command(self.new_set),
            "months": [asdict(month) | {"share": month.share} for month in self.months],
            "caveat": CAVEAT,
            "log": self.log,
        }


def run_recall(
    model: str,
    log_dir: str,
    max_connections: int | None = None,
    figures: Sequence[MonthlyFigure] = (),
) -> str:
    """Ask a model for these figures or the bundled ones, and return where the log is."""
    logs = inspect_ai.eval(
        TASK_NAME,
        model=load_model(model),
        task_args={"figures": str(_stored(figures))} if figures else {},
        log_dir=log_dir,
        fail_on_error=MAX_ERRORS,
        log_realtime=False,
        max_connections=max_connections,
    )
    if not logs:
        raise UserError(f"The run was stopped. Finish its log in {log_dir}: `inspect eval-retry`.")
    return logs[0].location


def read_recall_log(location: str) -> RecallResult:
    """Judge the months and the bundled sets from a finished log, with no model call."""
    try:
        header = read_eval_log(location, header_only=True)
        samples = read_eval_log_sample_summaries(location)
    except Exception as error:  # A damaged file fails in any of several libraries.
        raise UserError(f"{location} can't be read as an Inspect log: {error}") from error
    if header.eval.task != TASK_NAME:
        raise UserError(f"{location} is a log of {header.eval.task}, not of {TASK_NAME}.")
    if header.status != "success":
        cause = header.error.message[:300] if header.error else header.status
        raise UserError(f"The run did not finish: {cause}\n{how_to_finish(location)}")
    relative_errors = defaultdict(list)
    served_by = set()
    for sample in samples:
        # Further epochs repeat a question, so they are not further evidence.
        if sample.scores and sample.epoch == 1:
            *_, score = sample.scores.values()
            stored = score.metadata or {}
            relative_errors[sample.metadata["month"]].append(stored.get("relative_error"))
            served_by.add(stored.get("served_by", ""))
    logged = Counter({month: len(replies) for month, replies in relative_errors.items()})
    # A log that doesn't give its counts is of the bundled figures.
    counts = (header.eval.metadata or {}).get(QUESTION_COUNTS) or [f.month for f in load_figures()]
    months = judge_months(relative_errors, Counter(counts) | logged)
    model = header.eval.model
    day = utc_day(header.eval.created)
    knowledge = ModelKnowledge.of(model, day, served_by=sorted(served_by - {""}))
    new_set = cutoff_for_new_set(knowledge, months, utc_today())
    return RecallResult(model, location, months, judge_bundled_sets(knowledge, months), new_set)


def how_to_finish(location: str) -> str:
    """Return the sentence that tells the user how to finish the run with this log."""
    return (
        f"To ask only what is missing, run `inspect eval-retry {location}`, "
        "and give the log that it writes to `quantsight recall --log`."
    )


def _stored(figures: Sequence[MonthlyFigure]) -> Path:
    """Write figures where `inspect eval-retry` will find them again, and return the file."""
    path = data_folder() / "recall" / f"figures-{text_hash(repr(figures))}.jsonl"
    save_figures(path, figures)
    return path
