"""Makes the sections that show where the truth fell, and how much wider the intervals must be."""

import math
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from quantsight_tasks.analysis import charts
from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.display import TableRow, level_text
from quantsight_tasks.analysis.sections import Plot, section
from quantsight_tasks.analysis.statistics import (
    answered_rows,
    headline,
    mean_of,
    on_log_scale,
    ranking_score,
    share_of,
    summarise,
    with_interval,
)
from quantsight_tasks.records import interval_levels
from quantsight_tasks.replies.intervals import LABELS, LEVELS
from quantsight_tasks.scores import Floats, interval_score_parts, weighted_interval_score

_CENTRAL_LEVELS = (0.5, 0.8, 0.9, 0.95)
_EDGES = (0.0, *LEVELS, 1.0)
_EXPECTED = np.diff(_EDGES).round(12)
_BANDS = (
    f"below {LABELS[0]}",
    *(f"{low} to {high}" for low, high in pairwise(LABELS)),
    f"above {LABELS[-1]}",
)


@section(
    "Coverage at four levels",
    [col.NAME, col.LEVEL, col.COVERAGE, col.SHARE_BELOW, col.SHARE_ABOVE],
    "The nine quantiles hold a 50, an 80, a 90 and a 95% interval. A question with no answer "
    "counts as a miss at each.",
    Plot(
        charts.calibration,
        "A calibrated model lies on the dashed diagonal. Below it, its intervals hold the "
        "truth too seldom.",
        title="Coverage against the level",
    ),
    needs_quantiles=True,
)
def calibration(board: Board) -> pd.DataFrame:
    return coverage_at_levels(board.rows)


def coverage_at_levels(scored: pd.DataFrame) -> pd.DataFrame:
    """Return each forecaster's coverage at four levels."""
    return pd.DataFrame(
        {col.NAME: name, col.LEVEL: level_text(level), col.CONFIDENCE: level} | _at(rows, level)
        for name, rows in scored.groupby(col.NAME, sort=False)
        for level in _CENTRAL_LEVELS
    )


@section(
    "Where the truth fell",
    [col.NAME, col.BAND, col.EXPECTED_SHARE, col.SHARE],
    "The quantiles cut each forecast into ten bands. A truth that equals a quantile is shared "
    "among the bands that it touches. Questions with no answer are left out.",
    Plot(
        charts.truth_bands,
        "A calibrated model's bars all reach the dashed line. High ends mean too narrow, a "
        "high middle too wide, and a high right end that the forecasts were too low.",
    ),
    needs_quantiles=True,
)
def truth_bands(board: Board) -> pd.DataFrame:
    """Return the share of each run's answers whose truth fell in each band between quantiles."""
    table = []
    for name, rows in answered_rows(board.rows).groupby(col.NAME, sort=False):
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


@section(
    "Misses below and above",
    [
        col.NAME,
        col.MISSES_BELOW,
        col.SHARE_BELOW,
        col.MISSES_ABOVE,
        col.SHARE_ABOVE,
        col.UNANSWERED,
    ],
    "How often the truth fell on each side of the interval. The two should be equally rare: 5% "
    "each at the 90% level. More truths above mean that the forecasts were too low.",
)
def misses(board: Board) -> pd.DataFrame:
    """Return how often the truth fell below each run's interval, and how often above it."""
    return summarise(board.rows, [col.NAME], lambda rows: _sides(rows, col.LOWER, col.UPPER))


@section(
    "Recalibration",
    [
        col.NAME, col.FACTOR, col.ANSWERED, col.COVERAGE, col.COVERAGE_AFTER, col.WIS,
        col.WIS_AFTER, col.MLIS, col.MLIS_AFTER,
    ],
    "The factor on each interval's log half-width that reaches the target coverage, fitted on the "
    "answered questions alone; above 1 means that they were too narrow. The other figures count "
    "every question, so a missing answer stays a miss. For those “after”, each cluster gets the "
    "factor fitted on the others. They need two clusters, and a factor that reaches the target.",
)  # fmt: skip
def recalibration(board: Board) -> pd.DataFrame:
    """Return each run's widening factor, and its coverage and scores before and after."""
    return summarise(board.rows, [col.NAME], lambda rows: _recalibrate(rows, board.confidence))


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


def _recalibrate(rows: pd.DataFrame, target: float) -> TableRow:
    replied = answered_rows(rows)
    lower, upper, truth = on_log_scale(replied, col.LOWER, col.UPPER, col.TRUTH)
    centre, half_width = (lower + upper) / 2, (upper - lower) / 2
    with np.errstate(divide="ignore", invalid="ignore"):
        # The least factor that covers each truth.
        needed = np.where(truth == centre, 0, np.abs(truth - centre) / half_width)
    factors = _fitted_on_other_clusters(needed, replied[col.CLUSTER], target)
    can_widen = len(replied) > 0 and np.isfinite(factors).all()
    factors = np.nan_to_num(factors, posinf=0)

    def after(name: str, column: str, of_answers: ArrayLike) -> TableRow:
        values = rows[column].to_numpy(copy=True)
        values[rows[col.ANSWERED] == 1] = of_answers
        figure = share_of if column == col.COVERAGE else mean_of
        return figure(name, values, rows) if can_widen else with_interval(name)

    reach = factors * half_width
    mlis = interval_score_parts(centre - reach, centre + reach, truth, target).total
    figures = {
        **_factor(needed, replied, target),
        **headline(rows),
        **share_of(col.ANSWERED, rows[col.ANSWERED], rows),
        **after(col.COVERAGE_AFTER, col.COVERAGE, needed <= factors),
        **after(col.MLIS_AFTER, col.MLIS, mlis),
    }
    if ranking_score(rows).column == col.WIS:
        nine = centre + factors * (np.array(on_log_scale(replied, *col.AT_LEVEL.values())) - centre)
        figures |= after(col.WIS_AFTER, col.WIS, weighted_interval_score(nine.T, truth, LEVELS))
    return figures


def _factor(needed: Floats, rows: pd.DataFrame, target: float) -> TableRow:
    """Return the factor, which is a quantile, with Woodruff's interval around it."""
    if rows.empty:
        return with_interval(col.FACTOR)
    ordered = np.sort(needed)

    def quantile(share: float) -> float:
        found = (
            ordered[_quantile_position(share, len(ordered))] if not math.isnan(share) else math.nan
        )
        return float(found) if math.isfinite(found) else math.nan

    reached, low, high = share_of("reached", needed <= quantile(target), rows).values()
    shares = (target, target - (reached - low), target + (high - reached))
    return with_interval(col.FACTOR, *map(quantile, shares))


def _fitted_on_other_clusters(needed: Floats, clusters: "pd.Series[str]", target: float) -> Floats:
    """Return for each row the factor that reaches the target on all the other clusters."""
    order = np.argsort(needed)
    factors = np.full(len(needed), math.nan)
    for places in pd.Series(order).groupby(clusters.to_numpy()[order]).indices.values():
        if others := len(needed) - len(places):
            wanted = _quantile_position(target, others)
            passed_over = np.count_nonzero(places - np.arange(len(places)) <= wanted)
            factors[order[places]] = needed[order[wanted + passed_over]]
    return factors


def _quantile_position(share: float, count: int) -> int:
    """Return the first place in a sorted list that has this share of it at or before it."""
    return min(max(math.ceil(round(share * count, 9)) - 1, 0), count - 1)
