"""Joins questions, forecasts and outcomes, with a row for each run, question and epoch."""

import logging
import math
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.forecasts import LoggedForecast
from quantsight_tasks.analysis.league_results import league_results
from quantsight_tasks.analysis.logs import (
    Log,
    Unranked,
    check_log_location,
    find_logs,
)
from quantsight_tasks.analysis.naming import name_runs
from quantsight_tasks.analysis.outcomes import SetOutcomes, outcome_columns, outcomes_of
from quantsight_tasks.analysis.runs import describe_run, read_runs, runs_by_set, value_hash
from quantsight_tasks.analysis.scores import EDITS_UNUSED, edit_notes, is_edited, score_columns
from quantsight_tasks.clock import utc_day
from quantsight_tasks.guards.arguments import read_day
from quantsight_tasks.guards.contamination import ModelKnowledge
from quantsight_tasks.prices import Prices
from quantsight_tasks.progress import without_controls
from quantsight_tasks.sets.outcomes import LEAGUE_FILE
from quantsight_tasks.sets.rounds import read_rounds
from quantsight_tasks.upgrade import SHOWED_REVISED_HISTORY

_MAY_BE_MISSING = (col.TRUTH, col.LOWER, col.UPPER, col.REFERENCE_LOWER, col.REFERENCE_UPPER)

logger = logging.getLogger(__name__)


def load_results(
    log_dir: str | Path, count_errors: bool = False, prices: Prices | None = None
) -> pd.DataFrame:
    """Return a table with a row for each run, question and epoch, and a column for each score.

    A retried or resolved run counts once. Runs that are unreadable or unfinished are left out, each
    with a warning. Only rows with the same `study_key` and `board_key` may be ranked together. An
    open question's scores are NaN until its `status` is "resolved".

    Args:
        log_dir: A folder of Inspect logs, one log, or a league's folder.
        count_errors: Count samples that ended in an error as unanswered, and keep their run.
        prices: Prices for models that are not listed, as `prices.parse_prices` returns them.

    Example: `load_results("logs").groupby(["study", "board", "name"])["mlis"].mean()`
    """
    if Path(log_dir, LEAGUE_FILE).is_file():
        return league_results(read_rounds(Path(log_dir)))
    results, unranked = read_results(log_dir, count_errors, prices)
    for log, reason in unranked:
        logger.warning(without_controls(f"Left out {log}: {reason}."))
    for warning in edit_warnings(results):
        logger.warning(without_controls(warning))
    return results


def edit_warnings(results: pd.DataFrame) -> list[str]:
    """Return a line for each run whose scores were edited in Inspect."""
    runs = results[[col.LOG, col.NOTES]].drop_duplicates().to_numpy()
    return [f"{log}: {notes}." for log, notes in runs if EDITS_UNUSED in notes]


def read_results(
    log_dir: str | Path, count_errors: bool = False, prices: Prices | None = None
) -> tuple[pd.DataFrame, list[Unranked]]:
    """Return the table of `load_results`, and the logs that were left out of it."""
    check_log_location(log_dir)
    logs, unreadable = find_logs(log_dir)
    runs, unranked = read_runs(logs, count_errors)
    if not runs:
        return pd.DataFrame(columns=list(col.RESULTS)), unreadable + unranked
    # Columns take far less memory than a dict for each row would.
    described, columns = {}, defaultdict(list)
    for (identity, *_), own in runs_by_set(runs).items():
        for run, outcomes in outcomes_of(own).items():
            version = value_hash([identity, outcomes.disputed]) if outcomes.disputed else identity
            edited = []
            for forecast in run.forecasts:
                row = _question(forecast) | _forecast(run.log, forecast, prices)
                row |= _outcome(forecast, outcomes)
                edited += [forecast] if is_edited(forecast, row) else []
                for column, value in row.items():
                    columns[column].append(value)
            copy = run.shown_log if run.shown_log is not run.log else None
            notes = outcomes.notes_on(run) + edit_notes(edited, copy)
            described[run] = describe_run(run, version, notes)
    results = name_runs([described[run] for run in runs]).merge(pd.DataFrame(columns), on=col.RUN)
    results = results[list(col.RESULTS)].astype(dict.fromkeys(_MAY_BE_MISSING, float))
    return results, unreadable + unranked


def _question(forecast: LoggedForecast) -> dict[str, Any]:
    question, record = forecast.question, forecast.record
    return {
        col.SAMPLE_ID: question.id,
        col.TARGET: question.target,
        col.QUESTION: question.question,
        col.UNIT: str(record.unit),
        col.DOMAIN: str(record.domain),
        col.KIND: str(record.kind),
        col.SERIES: str(record.series),
        col.CLUSTER: str(record.cluster or question.id),
        col.LOG_FLOOR: question.log_floor,
        col.CUTOFF: record.cutoff,
        col.RESOLUTION_DATE: record.resolution_date,
        col.REFERENCE_LOWER: question.reference_lower,
        col.REFERENCE_UPPER: question.reference_upper,
    }


def _forecast(log: Log, forecast: LoggedForecast, prices: Prices | None) -> dict[str, Any]:
    interval, values = forecast.forecast.interval, forecast.forecast.quantiles
    return {
        col.RUN: log.run_id,
        col.EPOCH: forecast.sample.epoch,
        col.LOWER: interval.lower if interval else None,
        col.UPPER: interval.upper if interval else None,
        **{column: float(values.get(level, math.nan)) for level, column in col.AT_LEVEL.items()},
        col.MADE_ON: forecast.made_on and str(forecast.made_on),
        col.DAYS_AFTER_CUTOFF: forecast.days_after_cutoff,
        col.TIMING: forecast.timing,
        col.CONTAMINATION: _contamination(log, forecast),
        col.SEARCHES: forecast.activity.get("searches", 0),
        col.ITERATIONS: forecast.activity.get("iterations", 1),
        col.ERRORED: bool(forecast.sample.error),
        col.CUT_OFF: forecast.activity.get("cut_off", False),
        col.TOKENS: forecast.usage.total_tokens,
        col.INPUT_TOKENS: forecast.input_tokens,
        col.OUTPUT_TOKENS: forecast.usage.output_tokens,
        col.REASONING_TOKENS: forecast.usage.reasoning_tokens or 0,
        col.COST: forecast.cost(prices, log.created.date()),
    }


def _outcome(forecast: LoggedForecast, outcomes: SetOutcomes) -> dict[str, Any]:
    """Return the outcome of a forecast's target, and the forecast's scores on it."""
    question, is_open = forecast.question, forecast.record.is_open
    stored, held = outcomes.stored.of(question), outcomes.held.of(question)
    # An open question's answer in a log is only a scored copy's, which may be out of date.
    truth = stored.answer if stored else None if is_open else question.answer
    due = outcomes.schedule.due(question) if is_open else None
    return outcome_columns(truth, stored, held, due) | score_columns(forecast, truth)


def _contamination(log: Log, forecast: LoggedForecast) -> str:
    record = forecast.record
    if forecast.timing == "live":
        return "clean"
    if record.contamination != "clean" or not log.is_ours:
        return record.contamination
    # A late forecast may have been started in time, and a reroute may have come to light since.
    # The logged date may be from Inspect's list, so only one that the user declared stands.
    spec = log.header.eval
    cutoff = read_day("knowledge_cutoff", spec.task_args.get("knowledge_cutoff"))
    day = forecast.made_on or utc_day(spec.created)
    knowledge = _knowledge(spec.model, day, cutoff, tuple(record.served_by or ()))
    status = knowledge.status_of_past(forecast.question.cutoff, forecast.question.resolution_date)
    # The first `news-2025` had no such questions, but its corpus held the first `world-2025`'s.
    saw_revisions = log.record.questions_hash in SHOWED_REVISED_HISTORY or log.task == "agentic"
    is_revised = log.is_first_edition and saw_revisions
    return "unknown" if status == "clean" and is_revised else status


_knowledge = cache(ModelKnowledge.of)
