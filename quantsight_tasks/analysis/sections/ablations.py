"""Makes the sections that compare runs of one model which differ in one thing."""

from functools import partial
from typing import Any

import pandas as pd

from quantsight_tasks.analysis import charts
from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.display import TableRow, level_text
from quantsight_tasks.analysis.logs import SETTINGS
from quantsight_tasks.analysis.sections import Plot, section
from quantsight_tasks.analysis.statistics import (
    ALPHA,
    DIFFERENCES,
    answered_rows,
    headline,
    holm,
    in_common,
    mean_gaps,
    mean_of,
    on_log_scale,
    p_values,
    ranking_score,
    score_gaps,
    share_of,
    side_by_side,
    summarise,
    with_interval,
)

# An ablation varies one of these, and holds the others.
_DIMENSIONS = (col.SETTING, col.EFFORT, col.CONFIDENCE, col.STATE_CONFIDENCE, col.QUANTILES)
# The order in which the values of each dimension are shown.
_ORDER = (
    *SETTINGS,
    "default", "none", "minimal", "low", "medium", "high", "xhigh", "max",
    "inherent", "stated",
)  # fmt: skip


@section(
    "The three settings",
    [
        col.NAME,
        col.SETTING,
        col.COVERAGE,
        col.MLIS,
        col.WIS,
        col.OTHER,
        col.MLIS_DIFFERENCE,
        col.WIS_DIFFERENCE,
        col.APART,
    ],
    "Each setting is paired with the one before it, question by question. Agentic minus "
    "context is the difference that search makes; below zero, it helps.",
    Plot(
        partial(charts.by_variant, varied=col.SETTING),
        "After the paper's Figure 6. Each setting knows more than the one before, so {score} "
        "should fall.",
    ),
    spans_boards=True,
)
def settings(board: Board) -> pd.DataFrame:
    rows = _varying(board, col.SETTING)
    table = summarise(rows, [col.NAME, col.SETTING, col.CONFIDENCE], _scores)
    steps = {}
    for name, own in rows.groupby(col.NAME, sort=False):
        runs: Any = side_by_side(own, list(own[col.SETTING].unique()), by=col.SETTING)
        for setting, run in own.groupby(col.SETTING, sort=False):
            if len(before := own[own["order"] < run["order"].iloc[0]]):
                other = before.loc[before["order"].idxmax(), col.SETTING]
                gaps = score_gaps(*in_common(runs[setting], runs[other]))
                steps[name, setting, other] = gaps, ranking_score(run).column
    if table.empty:
        return table
    corrected = holm(p_values([(gaps[score], gaps) for gaps, score in steps.values()]))
    scores = [score for score in (col.MLIS, col.WIS) if score in table]
    figures = [name for score in scores for name in with_interval(DIFFERENCES[score])]
    differences = pd.DataFrame(
        [(*step, *mean_gaps(gaps, scores).values()) for step, (gaps, _) in steps.items()],
        columns=[col.NAME, col.SETTING, col.OTHER, *figures],
    ).assign(**{col.APART: pd.array(corrected <= ALPHA, dtype="boolean")})
    return table.merge(differences, how="left", on=[col.NAME, col.SETTING]).fillna({col.OTHER: ""})


@section(
    "Reasoning effort",
    [col.NAME, col.EFFORT, col.COVERAGE, col.MLIS, col.WIS],
    "",
    Plot(
        partial(charts.by_variant, varied=col.EFFORT),
        "After the paper's Table 2. If more reasoning helps, {score} falls as the effort rises.",
    ),
    spans_boards=True,
)
def effort(board: Board) -> pd.DataFrame:
    return summarise(_varying(board, col.EFFORT), [col.NAME, col.EFFORT, col.CONFIDENCE], _scores)


@section(
    "Confidence levels",
    [col.NAME, col.LEVEL, col.COVERAGE, col.WIDTH, col.MLIS, col.WIS],
    "",
    Plot(
        partial(charts.by_variant, varied=col.LEVEL),
        "After the paper's Figure 5. Each coverage should sit on its own dashed line. A miss costs "
        "more at a higher level, so compare MLIS only within a level.",
    ),
    spans_boards=True,
)
def confidence(board: Board) -> pd.DataFrame:

    def figures(rows: pd.DataFrame) -> TableRow:
        replied = answered_rows(rows)
        lower, upper = on_log_scale(replied, col.LOWER, col.UPPER)
        return _scores(rows) | mean_of(col.WIDTH, upper - lower, replied)

    rows = _varying(board, col.CONFIDENCE)
    return summarise(
        rows.assign(**{col.LEVEL: rows["varied"]}), [col.NAME, col.LEVEL, col.CONFIDENCE], figures
    )


@section(
    "Consistency across levels",
    [col.NAME, col.LEVELS, col.QUESTIONS, col.NESTED],
    "How often each interval lies within those of the higher levels, among the questions "
    "answered at every level.",
    spans_boards=True,
)
def nesting(board: Board) -> pd.DataFrame:
    return summarise(_varying(board, col.CONFIDENCE), [col.NAME], _nested)


@section(
    "Stated against inherent confidence",
    [col.NAME, col.PROMPT, col.COVERAGE, col.MLIS, col.WIS],
    "",
    Plot(
        partial(charts.by_variant, varied=col.PROMPT),
        "After the paper's Table 3. The inherent prompt names no level; both are scored at the "
        "dashed line's.",
    ),
    spans_boards=True,
)
def inherent(board: Board) -> pd.DataFrame:
    rows = _varying(board, col.STATE_CONFIDENCE)
    return summarise(
        rows.assign(**{col.PROMPT: rows["varied"]}), [col.NAME, col.PROMPT, col.CONFIDENCE], _scores
    )


def _varying(board: Board, dimension: str) -> pd.DataFrame:
    """Return the rows of runs that differ in `dimension` alone, each group under one `name`."""
    held = [column for column in _DIMENSIONS if column != dimension]
    runs = board.study_rows.drop_duplicates(col.RUN)
    runs = runs[runs.groupby([col.FORECASTER, *held])[dimension].transform("nunique") > 1]
    if runs.empty:
        return runs.assign(varied="")
    texts = {
        col.SETTING: runs[col.SETTING],
        col.EFFORT: runs[col.EFFORT],
        col.CONFIDENCE: runs[col.CONFIDENCE].map(level_text),
        col.STATE_CONFIDENCE: runs[col.STATE_CONFIDENCE].map({True: "stated", False: "inherent"}),
        col.QUANTILES: runs[col.QUANTILES].map({True: "quantiles", False: "intervals"}),
    }
    names = runs[col.FORECASTER]
    for column in held:
        if runs[column].nunique() > 1:
            names = names + ", " + texts[column]
    named = pd.DataFrame({col.RUN: runs[col.RUN], col.NAME: names, "varied": texts[dimension]})
    named["order"] = (
        runs[dimension] if dimension == col.CONFIDENCE else named["varied"].map(_display_order)
    )
    rows = board.study_rows.drop(columns=col.NAME).merge(named, on=col.RUN)
    return rows.sort_values(["order", "varied", col.NAME], kind="stable")


def _display_order(text: str) -> int:
    first = text.partition(",")[0]
    return _ORDER.index(first) if first in _ORDER else len(_ORDER)


def _scores(rows: pd.DataFrame) -> TableRow:
    return headline(rows) | _whose(rows)


def _whose(rows: pd.DataFrame) -> TableRow:
    return {column: rows[column].iloc[0] for column in (col.SETTING, col.FORECASTER)}


def _nested(rows: pd.DataFrame) -> TableRow:
    bounds = rows.pivot(
        index=[col.SAMPLE_ID, col.CLUSTER, col.EPOCH],
        columns=col.CONFIDENCE,
        values=[col.LOWER, col.UPPER],
    ).dropna()
    lower, upper = (
        bounds[side].sort_index(axis="columns").to_numpy() for side in (col.LOWER, col.UPPER)
    )
    nests = ((lower[:, 1:] <= lower[:, :-1]) & (upper[:, 1:] >= upper[:, :-1])).all(axis=1)
    compared = bounds.index.to_frame(index=False)
    return {
        col.LEVELS: ", ".join(rows["varied"].unique()),
        col.QUESTIONS: compared[col.SAMPLE_ID].nunique(),
        **share_of(col.NESTED, nests, compared),
        **_whose(rows),
    }
