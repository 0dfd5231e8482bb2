"""Computes skill: 1 − a run's mean score ÷ that of the baseline's agentic run."""

import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.estimates import TableRow, mean_of, skill_of, summarise
from quantsight_tasks.analysis.ranking_score import ranking_score
from quantsight_tasks.defaults import BASELINE


def skill(board: Board) -> pd.DataFrame:
    """Return each run's skill, on the questions that it shares with the baseline."""
    return summarise(_beside_baseline(board), [col.NAME], _skill)


def skill_by_cluster(board: Board) -> pd.DataFrame:
    """Return each run's skill within each cluster."""
    rows = _beside_baseline(board)
    return summarise(rows.sort_values(col.CLUSTER, kind="stable"), [col.NAME, col.CLUSTER], _skill)


def baseline_rows(board: Board) -> pd.DataFrame:
    """Return the rows of the baseline's agentic run that shares most questions with the board."""
    if board.first[col.TASK] == "agentic" and not board.first[col.WEB_SEARCH]:
        alike = board.rows_sharing(col.CONFIDENCE, col.QUANTILES, col.INDEX_HASH)
    else:
        alike = board.rows_sharing(col.CONFIDENCE, col.QUANTILES)
    baselines = alike[
        (alike[col.FORECASTER] == BASELINE)
        & (alike[col.TASK] == "agentic")
        & alike[col.STATE_CONFIDENCE]
        & (alike[col.SEARCHES] > 0).groupby(alike[col.RUN]).transform("any")
    ]
    if baselines.empty:
        return baselines
    shared = baselines[col.SAMPLE_ID].isin(board.rows[col.SAMPLE_ID])
    run = shared.groupby(baselines[col.RUN], sort=False).sum().idxmax()
    return baselines[baselines[col.RUN] == run]


def _beside_baseline(board: Board) -> pd.DataFrame:
    baseline, score = baseline_rows(board), board.score.column
    rows = board.rows[~board.rows[col.RUN].isin(baseline[col.RUN])]
    scores = rows[col.SAMPLE_ID].map(baseline.groupby(col.SAMPLE_ID)[score].mean())
    rows = rows[[col.NAME, col.CLUSTER, col.SAMPLE_ID, col.QUANTILES, score]].assign(
        baseline=scores
    )
    return rows.dropna(subset="baseline")


def _skill(rows: pd.DataFrame) -> TableRow:
    score = ranking_score(rows)
    return {
        col.QUESTIONS: rows[col.SAMPLE_ID].nunique(),
        **skill_of(col.SKILL, rows, "baseline"),
        **mean_of(score.column, rows[score.column], rows),
        **mean_of(score.of_baseline, rows["baseline"], rows),
    }
