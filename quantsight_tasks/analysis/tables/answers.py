"""Lists every forecast beside its question and outcome."""

import numpy as np
import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.estimates import on_log_scale

_ANSWER_COLUMNS = [
    col.SAMPLE_ID, col.QUESTION, col.UNIT, col.DOMAIN, col.CLUSTER, col.KIND, col.STATUS, col.TRUTH,
    col.REFERENCE_LOWER, col.REFERENCE_UPPER, col.LOG_FLOOR, col.DISAGREEMENT, col.NAME, col.EPOCH,
    col.LOWER, col.UPPER, col.ANSWERED, col.COVERAGE, col.MLIS, col.SCALED_MLIS, col.TIMING,
    col.LOG,
]  # fmt: skip
_QUANTILE_COLUMNS = [*col.AT_LEVEL.values(), col.WIS, col.SCALED_WIS]


def answers(board: Board) -> pd.DataFrame:
    """Return a row for each question, run and epoch, with the best run first on each question.

    `disagreement` is how far apart the middles of a question's intervals are: the highest less the
    lowest, on the log scale. It needs two intervals.
    """
    ranks = {name: rank for rank, name in enumerate(board.rows[col.NAME].unique())}
    lower, upper = on_log_scale(board.forecasts, col.LOWER, col.UPPER)
    rows = board.forecasts.assign(
        middle=(lower + upper) / 2,
        question_place=pd.factorize(board.forecasts[col.SAMPLE_ID])[0],
        rank=board.forecasts[col.NAME].map(ranks),
    )
    middles = rows.groupby(col.SAMPLE_ID)["middle"]
    spread = middles.transform("max") - middles.transform("min")
    rows[col.DISAGREEMENT] = np.where(middles.transform("count") > 1, spread, np.nan)
    columns = _ANSWER_COLUMNS + (_QUANTILE_COLUMNS if board.has_quantiles else [])
    return rows.sort_values(["question_place", "rank", col.NAME, col.EPOCH])[columns]
