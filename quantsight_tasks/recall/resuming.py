"""Gathers a model's memory test from the logs that hold parts of it, and asks only the rest.

An eval set can't do this, since the figures grow with each month.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

from inspect_ai.log import EvalSampleSummary, list_eval_logs

from quantsight_tasks.clock import utc_day, utc_today
from quantsight_tasks.errors import UserError
from quantsight_tasks.progress import say
from quantsight_tasks.recall.results import RecallResult, judge_replies, read_replies
from quantsight_tasks.recall.task import MonthlyFigure, run_recall

# Where other commands leave their tests. A name may pass to a newer model, so old ones don't count.
_OTHER_LOGS = "logs"
_MAX_AGE_DAYS = 14
_RETRIES = 2
_SUBFOLDER = "recall"


def logged_replies(model: str, log_dir: Path) -> dict[str, EvalSampleSummary]:
    """Return a model's first reply to each question, in `log_dir` or lately under ./logs."""
    own = [file.name for file in list_eval_logs(str(log_dir / _SUBFOLDER))]
    other = [file.name for file in list_eval_logs(_OTHER_LOGS) if file.task == "recall"]
    replies: dict[str, EvalSampleSummary] = {}
    for file in sorted({*own, *other}, key=lambda file: Path(file).name):
        try:
            header, samples = read_replies(file)
        except UserError as error:
            say(f"Passed over: {error}")
            continue
        is_recent = (utc_today() - utc_day(header.eval.created)).days <= _MAX_AGE_DAYS
        if header.eval.model == model and not header.eval.solver and (file in own or is_recent):
            replies = {str(sample.id): sample for sample in samples} | replies
    return replies


def result_so_far(
    model: str, declared: date | None, log_dir: Path, figures: Sequence[MonthlyFigure]
) -> RecallResult:
    """Judge the logged replies. A figure with none counts as an error."""
    replies = logged_replies(model, log_dir)
    months = {figure.id: figure.month for figure in figures}
    months |= {id: sample.metadata["month"] for id, sample in replies.items()}
    counts = Counter(months.values())
    return judge_replies(model, str(log_dir), replies.values(), counts, utc_today(), declared)


def is_finished(result: RecallResult) -> bool:
    """Return whether every question has a reply that could move the end of the model's memory."""
    last_known = result.last_known or ""
    return not any(month.errors for month in result.months if month.month > last_known)


def finish_test(
    model: str, declared: date | None, log_dir: Path, figures: list[MonthlyFigure], **options: Any
) -> RecallResult:
    """Ask for the figures that have no reply yet, with any of Inspect's `options`, and judge."""
    replies, cause = logged_replies(model, log_dir), ""
    missing = [figure.id for figure in figures if figure.id not in replies]
    say(f"Memory test of {model}: {len(replies):,} replies are logged, {len(missing):,} to ask.")
    if missing:
        options |= {"sample_id": missing, "retry_on_error": _RETRIES}
        log = run_recall(model, str(log_dir / _SUBFOLDER), figures, **options)
        if not log or log.status == "cancelled":
            raise UserError("The memory test was stopped. Run this again to ask only the rest.")
        error = log.error or next((one.error for one in log.samples or [] if one.error), None)
        cause = error.message[:300] if error else ""
    result = result_so_far(model, declared, log_dir, figures)
    if not is_finished(result):
        raise UserError(
            f"The memory test of {model} has no verdict, since questions ended in an error: "
            f"{cause}\nSo no forecast was asked for. Run this again to ask only those questions. "
            "If they always fail, choose a set with --questions in place of --fresh."
        )
    say(result.headline)
    return result
