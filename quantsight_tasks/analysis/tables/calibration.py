"""Finds where the truth fell in a run's forecasts: on which side, and between which quantiles."""

from itertools import pairwise

import numpy as np
import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.estimates import TableRow, answered_rows, share_of, summarise
from quantsight_tasks.analysis.naming import level_text
from quantsight_tasks.records import interval_levels
from quantsight_tasks.replies.intervals import LABELS, LEVELS
from quantsight_tasks.scores import Floats

CENTRAL_LEVELS = (0.5, 0.8, 0.9, 0.95)

_EDGES = (0.0, *LEVELS, 1.0)
_EXPECTED = np.diff(_EDGES).round(12)
_BANDS = (
    f"below {LABELS[0]}",
    *(f"{low} to {high}" for low, high in pairwise(LABELS)),
    f"above {LABELS[-1]}",
)


def misses(board: Board) -> pd.DataFrame:
    """Return how often the truth fell below each run's interval, and how often above it."""
    return summarise(board.rows, [col.NAME], lambda rows: _sides(rows, col.LOWER, col.UPPER))


def calibration(board: Board) -> pd.DataFrame:
    """Return each run's coverage at four levels. A board of intervals has no rows."""
    runs = board.rows.groupby(col.NAME, sort=False) if board.has_quantiles else ()
    return pd.DataFrame(
        {col.NAME: name, col.LEVEL: level_text(level), col.CONFIDENCE: level} | _at(rows, level)
        for name, rows in runs
        for level in CENTRAL_LEVELS
    )


def truth_bands(board: Board) -> pd.DataFrame:
    """Return the share of each run's answers whose truth fell in each band between quantiles."""
    table = []
    runs = answered_rows(board.rows).groupby(col.NAME, sort=False) if board.has_quantiles else ()
    for name, rows in runs:
        bands = zip(_BANDS, pairwise(_EDGES), _EXPECTED, _band_shares(rows).T, strict=True)
        table += [
            {
                col.NAME: name,
                col.BAND: band,
                col.FROM_LEVEL: start,
                col.TO_LEVEL: end,
                col.QUESTIONS: rows[col.SAMPLE_ID].nunique(),
                col.EXPECTED_SHARE: expected,
                **share_of(col.SHARE, hits, rows),
            }
            for band, (start, end), expected, hits in bands
        ]
    return pd.DataFrame(table)


def _at(rows: pd.DataFrame, confidence: float) -> TableRow:
    lower, upper = (col.AT_LEVEL[level] for level in interval_levels(confidence))
    held = rows[col.TRUTH].between(rows[lower], rows[upper])
    return share_of(col.COVERAGE, held, rows) | _sides(rows, lower, upper)


def _sides(rows: pd.DataFrame, lower: str, upper: str) -> TableRow:
    below, above = rows[col.TRUTH] < rows[lower], rows[col.TRUTH] > rows[upper]
    return {
        col.QUESTIONS: rows[col.SAMPLE_ID].nunique(),
        col.MISSES_BELOW: int(below.sum()),
        col.MISSES_ABOVE: int(above.sum()),
        col.UNANSWERED: int(rows[lower].isna().sum()),
        **share_of(col.SHARE_BELOW, below, rows),
        **share_of(col.SHARE_ABOVE, above, rows),
    }


def _band_shares(rows: pd.DataFrame) -> Floats:
    """Return how much of each row's truth falls in each band.

    A truth that equals a quantile, as a count often does, is shared among the bands that it
    touches, in proportion to their probabilities.
    """
    quantiles, truth = rows[list(col.AT_LEVEL.values())].to_numpy(), rows[[col.TRUTH]].to_numpy()
    first, last = (
        is_past.sum(axis=1)[:, None] for is_past in (quantiles < truth, quantiles <= truth)
    )
    places = np.arange(len(_BANDS))
    touched = _EXPECTED * ((first <= places) & (places <= last))
    shares: Floats = touched / touched.sum(axis=1, keepdims=True)
    return shares
