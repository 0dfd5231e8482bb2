"""Which runs may be compared, and what to call them.

A study is the runs on the same questions under one task version. A board is a study's runs with
one setting, index, level and kind of prompt: only those are ranked together.
"""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from quantsight_tasks.forecasting.solver import DEFAULT_ITERATIONS

# The paper's ablations each vary one of these.
DIMENSIONS = ("setting", "effort", "confidence", "state_confidence")
MAX_OPTION_CHARACTERS = 40


def name_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Add `study`, `setting`, `board`, `forecaster` and `name` to a table of runs, oldest first."""
    runs = runs.assign(study=_studies(runs), setting=_settings(runs))
    levels = runs["confidence"].map(level_text)
    prompts = runs["state_confidence"].map({True: "", False: ", level not stated"})
    runs["board"] = runs["setting"] + ", " + levels + prompts
    for _, same_model in runs.groupby(["study", "model"]):
        notes = _differences(list(same_model["options"]))
        runs.loc[same_model.index, "forecaster"] = same_model["model"] + notes
    repeat = runs.groupby(["study", "forecaster", *DIMENSIONS]).cumcount()
    runs["forecaster"] += repeat.map(lambda earlier: f" #{earlier + 1}" if earlier else "")
    efforts = runs["effort"].map(lambda effort: "" if effort == "default" else f" ({effort})")
    return runs.assign(name=runs["forecaster"] + efforts)


def level_text(confidence: float) -> str:
    return f"{confidence * 100:g}%"


def _studies(runs: pd.DataFrame) -> "pd.Series[str]":
    identity = runs["questions_hash"] + runs["asked_hash"] + runs["task_version"].astype(str)
    counts = runs["asked"].map(lambda asked: f"{asked:,} question{'s' * (asked != 1)}")
    titles = runs.groupby(identity)["set"].transform("first") + ", " + counts
    marks = ", version " + runs["task_version"].astype(str) + ", " + identity.map(_short_hash)
    return titles.where(identity.groupby(titles).transform("nunique") == 1, titles + marks)


def _settings(runs: pd.DataFrame) -> list[str]:
    indexes = runs.groupby("questions_hash")["index_hash"].transform("nunique")
    settings = []
    for run, several in zip(runs.to_dict("records"), indexes > 1, strict=True):
        parts = [run["task"]]
        if run["task"] == "agentic" and run["max_iterations"] != DEFAULT_ITERATIONS:
            parts.append(f"max_iterations={run['max_iterations']:g}")
        if run["task"] == "agentic" and several:
            parts.append(f"index {run['index_hash'][:8]}")
        settings.append(", ".join(parts))
    return settings


def _differences(options: Sequence[Mapping[str, Any]]) -> list[str]:
    """For each run of one model, the options that set it apart. A replaced solver always does."""
    names = sorted({name for own in options for name in own})
    shown = [n for n in names if n == "solver" or len({repr(own.get(n)) for own in options}) > 1]
    return [
        "".join(f" {name}={_brief(own[name])}" for name in shown if own.get(name) is not None)
        for own in options
    ]


def _brief(value: object) -> str:
    return str(value) if len(str(value)) <= MAX_OPTION_CHARACTERS else _short_hash(str(value))


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
