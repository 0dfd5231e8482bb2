"""Makes the sections that compare runs of one model which differ in one thing."""

from functools import partial
from typing import Any

import pandas as pd

from quantsight_tasks.analysis import charts
from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis import statistics as stats
from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.display import TableRow, level_text
from quantsight_tasks.analysis.logs import SETTINGS
from quantsight_tasks.analysis.sections import Plot, section

# An ablation varies one of these, and holds the others.
_DIMENSIONS = (col.SETTING, col.EFFORT, col.LEVEL, col.PROMPT, col.QUANTILES)
# The order in which the values of each dimension are shown.
_ORDER = (
    *SETTINGS,
    "default", "none", "minimal", "low", "medium", "high", "xhigh", "max",
    "inherent", "stated",
)  # fmt: skip
_SCORES = (col.COVERAGE, col.MLIS, col.WIS)
_DIFFERENCES = (col.MLIS_DIFFERENCE, col.WIS_DIFFERENCE)


@section(
    "The three settings",
    [col.NAME, col.SETTING, *_SCORES, col.OTHER, *_DIFFERENCES, col.APART],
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
    table = stats.summarise(rows, [col.NAME, col.SETTING, col.CONFIDENCE], _scores)
    steps = {}
    for name, own in rows.groupby(col.NAME, sort=False):
        runs: Any = stats.side_by_side(own, list(own[col.SETTING].unique()), by=col.SETTING)
        for setting, run in own.groupby(col.SETTING, sort=False):
            if len(before := own[own["order"] < run["order"].iloc[0]]):
                other = before.loc[before["order"].idxmax(), col.SETTING]
                gaps = stats.score_gaps(*stats.in_common(runs[setting], runs[other]))
                steps[name, setting, other] = gaps, stats.ranking_score(run).column
    if table.empty:
        return table
    corrected = stats.holm(stats.p_values([(gaps[score], gaps) for gaps, score in steps.values()]))
    scores = [score for score in (col.MLIS, col.WIS) if score in table]
    figures = [name for score in scores for name in stats.with_interval(stats.DIFFERENCES[score])]
    differences = pd.DataFrame(
        [(*step, *stats.mean_gaps(gaps, scores).values()) for step, (gaps, _) in steps.items()],
        columns=[col.NAME, col.SETTING, col.OTHER, *figures],
    ).assign(**{col.APART: pd.array(corrected <= stats.ALPHA, dtype="boolean")})
    return table.merge(differences, how="left", on=[col.NAME, col.SETTING]).fillna({col.OTHER: ""})


@section(
    "Reasoning effort",
    [col.NAME, col.EFFORT, *_SCORES],
    "",
    Plot(
        partial(charts.by_variant, varied=col.EFFORT),
        "After the paper's Table 2. If more reasoning helps, {score} falls as the effort rises.",
    ),
    spans_boards=True,
)
def effort(board: Board) -> pd.DataFrame:
    rows = _varying(board, col.EFFORT)
    return stats.summarise(rows, [col.NAME, col.EFFORT, col.CONFIDENCE], _scores)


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
        replied = stats.answered_rows(rows)
        lower, upper = stats.on_log_scale(replied, col.LOWER, col.UPPER)
        return _scores(rows) | stats.mean_of(col.WIDTH, upper - lower, replied)

    rows = _varying(board, col.LEVEL)
    return stats.summarise(rows, [col.NAME, col.LEVEL, col.CONFIDENCE], figures)


@section(
    "Consistency across levels",
    [col.NAME, col.LEVELS, col.QUESTIONS, col.NESTED],
    "How often each interval lies within those of the higher levels, among the questions "
    "answered at every level.",
    spans_boards=True,
)
def nesting(board: Board) -> pd.DataFrame:
    return stats.summarise(_varying(board, col.LEVEL), [col.NAME], _nested)


@section(
    "Stated against inherent confidence",
    [col.NAME, col.PROMPT, *_SCORES],
    "",
    Plot(
        partial(charts.by_variant, varied=col.PROMPT),
        "After the paper's Table 3. The inherent prompt names no level; both are scored at the "
        "dashed line's.",
    ),
    spans_boards=True,
)
def inherent(board: Board) -> pd.DataFrame:
    rows = _varying(board, col.PROMPT)
    return stats.summarise(rows, [col.NAME, col.PROMPT, col.CONFIDENCE], _scores)


def _varying(board: Board, dimension: str) -> pd.DataFrame:
    """Return the rows of runs that differ in `dimension` alone, each group under one `name`."""
    runs = board.study_rows.drop_duplicates(col.RUN).copy()
    runs[col.LEVEL] = runs[col.CONFIDENCE].map(level_text)
    runs[col.PROMPT] = runs[col.STATE_CONFIDENCE].map({True: "stated", False: "inherent"})
    runs[col.QUANTILES] = runs[col.QUANTILES].map({True: "quantiles", False: "intervals"})
    held = [column for column in _DIMENSIONS if column != dimension]
    runs = runs[runs.groupby([col.FORECASTER, *held])[dimension].transform("nunique") > 1].copy()
    runs[col.NAME] = runs[col.FORECASTER]
    for column in held:
        if runs[column].nunique() > 1:
            runs[col.NAME] += ", " + runs[column]
    runs["order"] = runs[col.CONFIDENCE] if dimension == col.LEVEL else runs[dimension].map(_place)
    named = runs[[col.RUN, col.NAME, col.LEVEL, col.PROMPT, "order"]]
    rows = board.study_rows.drop(columns=col.NAME).merge(named, on=col.RUN)
    return rows.sort_values(["order", dimension, col.NAME], kind="stable")


def _place(text: str) -> int:
    first = text.partition(",")[0]
    return _ORDER.index(first) if first in _ORDER else len(_ORDER)


def _scores(rows: pd.DataFrame) -> TableRow:
    return stats.headline(rows) | _whose(rows)


def _whose(rows: pd.DataFrame) -> TableRow:
    return {column: rows[column].iloc[0] for column in (col.SETTING, col.FORECASTER)}


def _nested(rows: pd.DataFrame) -> TableRow:
    bounds = rows.pivot(
        index=[col.SAMPLE_ID, col.CLUSTER, col.EPOCH],
        columns=col.CONFIDENCE,
        values=[col.LOWER, col.UPPER],
    ).dropna()
    bounds = bounds.sort_index(axis="columns")
    lower, upper = bounds[col.LOWER].to_numpy(), bounds[col.UPPER].to_numpy()
    nests = ((lower[:, 1:] <= lower[:, :-1]) & (upper[:, 1:] >= upper[:, :-1])).all(axis=1)
    compared = bounds.index.to_frame(index=False)
    return {
        col.LEVELS: ", ".join(rows[col.LEVEL].unique()),
        col.QUESTIONS: compared[col.SAMPLE_ID].nunique(),
        **stats.share_of(col.NESTED, nests, compared),
        **_whose(rows),
    }
