"""The one tidy table: a row for each run, question and epoch."""

import hashlib
import logging
from pathlib import Path
from typing import Any

import pandas as pd
from inspect_ai.log import EvalSampleSummary
from inspect_ai.scorer import Score

from quantsight_tasks.analysis.logs import (
    SCORERS,
    Log,
    Unranked,
    attempts_by_run,
    find_logs,
    scored_samples,
)
from quantsight_tasks.analysis.naming import name_runs
from quantsight_tasks.errors import UserError
from quantsight_tasks.progress import progress

COLUMNS = (
    *("run", "log", "model", "name", "forecaster", "study", "board", "setting", "task", "effort"),
    *("confidence", "state_confidence", "questions_hash", "index_hash", "task_version"),
    *("sample_id", "epoch", "question", "unit", "domain", "cluster", "log_floor"),
    *("truth", "lower", "upper", *SCORERS, "searches", "iterations", "tokens", "contamination"),
)

# What can change a model's answers, apart from its reasoning effort.
_GENERATE_OPTIONS = {"temperature", "top_p", "top_k", "max_tokens", "seed", "reasoning_tokens"}
_GENERATE_OPTIONS |= {"effort", "verbosity", "system_message"}
_LIMITS = {
    "message_limit",
    "token_limit",
    "turn_limit",
    "time_limit",
    "working_limit",
    "cost_limit",
}

logger = logging.getLogger(__name__)


def load_results(log_dir: str | Path) -> pd.DataFrame:
    """A row for each run, question and epoch, with a column for each scorer.

    A retried run counts once. Runs that are unreadable, unfinished or have errored samples are
    left out, each with a warning. Only rows with the same `study` and `board` may be ranked.
    """
    results, unranked = read_results(log_dir)
    for log, reason in unranked:
        logger.warning(f"Left out {log}: {reason}.")
    return results


def read_results(log_dir: str | Path) -> tuple[pd.DataFrame, list[Unranked]]:
    if "://" not in str(log_dir) and not Path(log_dir).is_dir():
        raise UserError(f"There is no folder {log_dir}. Give the folder that holds the logs.")
    logs, unranked = find_logs(log_dir)
    runs, tables = [], []
    every_run = attempts_by_run(logs)
    with progress("Reading logs", len(every_run)) as advance:
        for attempts in every_run:
            for log in attempts:
                try:
                    table = pd.DataFrame(_row(*sample) for sample in scored_samples(log))
                except ValueError as reason:
                    unranked.append(Unranked(log.name, str(reason)))
                    continue
                runs.append(_run(log, table))
                tables.append(table.assign(run=log.header.eval.task_id))
                break
            advance(1)
    if not runs:
        return pd.DataFrame(columns=list(COLUMNS)), unranked
    results = name_runs(pd.DataFrame(runs)).merge(pd.concat(tables), on="run")
    return results[list(COLUMNS)].astype({"lower": float, "upper": float}), unranked


def _run(log: Log, table: pd.DataFrame) -> dict[str, Any]:
    spec = log.header.eval
    config = spec.model_generate_config.merge(log.header.plan.config)
    asked = sorted(set(table["sample_id"]))
    options = config.model_dump(include=_GENERATE_OPTIONS) | spec.config.model_dump(include=_LIMITS)
    return log.inputs | {
        "run": spec.task_id,
        "log": log.name,
        "model": spec.model,
        "options": options | {"solver": spec.solver} | (spec.solver_args or {}),
        "task": log.task,
        "max_iterations": spec.task_args.get("max_iterations"),
        "effort": config.reasoning_effort or "default",
        "confidence": spec.task_args["confidence"],
        "state_confidence": spec.task_args["state_confidence"],
        "task_version": spec.task_version,
        "set": spec.dataset.name,
        "asked": len(asked),
        "asked_hash": hashlib.sha256(repr(asked).encode()).hexdigest(),
    }


def _row(sample: EvalSampleSummary, scores: dict[str, Score]) -> dict[str, Any]:
    asked, read = sample.metadata, scores["mlis"].metadata or {}
    return {
        "sample_id": str(sample.id),
        "epoch": sample.epoch,
        "question": sample.description,
        **{name: asked[name] for name in ("unit", "domain", "cluster", "log_floor")},
        **{name: read.get(name) for name in ("truth", "lower", "upper", "searches", "iterations")},
        **{name: scores[name].as_float() for name in SCORERS},
        "tokens": sum(usage.total_tokens for usage in sample.model_usage.values()),
        "contamination": asked.get("contamination", "unknown"),
    }
