"""Decides which runs may be compared, and what to call them.

A study is the runs on the same questions under one edition and task version. A board is a study's
runs with one setting, index, level and kind of prompt: only those are ranked together. `study_key`
and `board_key` decide this, and the names are only for showing.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.display import counted
from quantsight_tasks.analysis.logs import FILE_TASK
from quantsight_tasks.analysis.runs import value_hash
from quantsight_tasks.defaults import BASELINE
from quantsight_tasks.solver import DEFAULT_ITERATIONS

# An ablation varies one of these, and holds the others.
DIMENSIONS = (col.SETTING, col.EFFORT, col.CONFIDENCE, col.STATE_CONFIDENCE, col.QUANTILES)
MAX_OPTION_CHARACTERS = 40

_BOARD_COLUMNS = (
    col.TASK,
    col.MAX_ITERATIONS,
    col.INDEX_HASH,
    col.WEB_SEARCH,
    col.CONFIDENCE,
    col.STATE_CONFIDENCE,
)


def name_runs(runs: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Return a table of runs, oldest first, with each one's board and names added."""
    table = pd.DataFrame(
        {
            **run,
            col.SETTING: _setting(host := _run_deciding_board(run, runs), runs),
            col.QUANTILES: host[col.QUANTILES],
            col.BOARD_KEY: _board_key(host),
        }
        for run in runs
    )
    table[col.EDITION] = table[col.EDITION].astype(float)
    table[col.STUDY] = _studies(table)
    levels = table[col.CONFIDENCE].map(level_text).mask(table[col.QUANTILES], "quantiles")
    prompts = table[col.STATE_CONFIDENCE].map({True: "", False: ", level not stated"})
    table[col.BOARD] = table[col.SETTING] + ", " + levels + prompts
    is_shared = table.groupby([col.STUDY_KEY, col.LABEL])[col.MODEL].transform("nunique") > 1
    table[col.FORECASTER] = table[col.LABEL].mask(
        is_shared, table[col.LABEL] + ": " + table[col.MODEL]
    )
    for _, same_model in table[table[col.LABEL] == ""].groupby([col.STUDY_KEY, col.MODEL]):
        differences = _differences(list(same_model[col.OPTIONS]))
        table.loc[same_model.index, col.FORECASTER] = same_model[col.MODEL] + differences
    repeat = table.groupby([col.STUDY_KEY, col.BOARD_KEY, col.FORECASTER, col.EFFORT]).cumcount()
    table[col.FORECASTER] += repeat.map(lambda earlier: f" #{earlier + 1}" if earlier else "")
    efforts = table[col.EFFORT].map(lambda effort: "" if effort == "default" else f" ({effort})")
    return table.assign(**{col.NAME: table[col.FORECASTER] + efforts})


def level_text(confidence: float) -> str:
    """Write a level as a percentage."""
    return f"{confidence * 100:g}%"


def edition_in(row: "pd.Series[Any]") -> int | None:
    """Return the edition in a row of the results, which hold NaN for none."""
    return None if pd.isna(row[col.EDITION]) else int(row[col.EDITION])


def _board_key(run: Mapping[str, Any]) -> str:
    # A board of intervals keeps the key that users have stored with its rows.
    kind = [col.QUANTILES] if run[col.QUANTILES] else []
    return value_hash([run[name] for name in _BOARD_COLUMNS] + kind)


def _run_deciding_board(
    run: Mapping[str, Any], runs: Sequence[Mapping[str, Any]]
) -> Mapping[str, Any]:
    """Return the run whose setting decides this one's board: as a rule, the run itself.

    Forecasts from a file have no setting, so they join the board with the most models. Nine
    quantiles hold an interval, so they may join a board of either kind.
    """
    if run[col.TASK] != FILE_TASK:
        return run
    candidates = [
        other
        for other in runs
        if other[col.TASK] != FILE_TASK
        and run[col.BOARD_WANTED] in (None, other[col.TASK])
        and all(other[name] == run[name] for name in (col.ASKED_KEY, col.CONFIDENCE))
        and other[col.STATE_CONFIDENCE]
        and (run[col.QUANTILES] or not other[col.QUANTILES])
    ]

    def size_of_board(host: Mapping[str, Any]) -> tuple[int, bool, int, bool]:
        peers = [other for other in candidates if _board_key(other) == _board_key(host)]
        models = sum(peer[col.MODEL] != BASELINE for peer in peers)
        return models, host[col.QUANTILES], len(peers), host[col.TASK] == "agentic"

    return max(candidates, key=size_of_board, default=run)


def _studies(runs: pd.DataFrame) -> "pd.Series[str]":
    keys = runs[col.STUDY_KEY]
    counts = runs[col.ASKED].map(lambda asked: counted(asked, "question"))
    editions = runs[col.EDITION].map(lambda one: "" if pd.isna(one) else f" (edition {one:g})")
    titles = runs.groupby(keys)[col.SET].transform("first") + editions + ", " + counts
    marks = ", version " + runs[col.TASK_VERSION].astype(str) + ", " + keys.str[:8]
    return titles.where(keys.groupby(titles).transform("nunique") == 1, titles + marks)


def _setting(run: Mapping[str, Any], runs: Sequence[Mapping[str, Any]]) -> str:
    parts = [run[col.TASK]]
    if run[col.MAX_ITERATIONS] not in (None, DEFAULT_ITERATIONS):
        parts.append(f"max_iterations={run[col.MAX_ITERATIONS]}")
    indexes = {
        other[col.INDEX_HASH] for other in runs if other[col.ASKED_KEY] == run[col.ASKED_KEY]
    }
    if run[col.INDEX_HASH] and len(indexes - {None}) > 1:
        parts.append(f"index {run[col.INDEX_HASH][:8]}")
    if run[col.WEB_SEARCH]:
        parts.append("web search" if run[col.INDEX_HASH] else "web search alone")
    return ", ".join(parts)


def _differences(options: Sequence[Mapping[str, Any]]) -> list[str]:
    """Name the options that set each run of one model apart. A replaced solver always does."""
    names = sorted({name for own in options for name in own})
    shown = [n for n in names if n == "solver" or len({repr(own.get(n)) for own in options}) > 1]
    return [
        "".join(f" {name}={_brief(own[name])}" for name in shown if own.get(name) is not None)
        for own in options
    ]


def _brief(value: object) -> str:
    return str(value) if len(str(value)) <= MAX_OPTION_CHARACTERS else value_hash(str(value))[:8]
