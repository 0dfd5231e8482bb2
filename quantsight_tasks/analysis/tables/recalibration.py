"""Finds how much wider a run's intervals must be, and tests that on other clusters."""

import math

import numpy as np
import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.estimates import (
    TableRow,
    mean_of,
    on_log_scale,
    share_of,
    summarise,
    with_interval,
)
from quantsight_tasks.scores import Floats, interval_score_parts


def recalibration(board: Board) -> pd.DataFrame:
    """Return each run's widening factor, and its coverage and MLIS before and after."""
    return summarise(board.rows, [col.NAME], lambda rows: _recalibrate(rows, board.confidence))


def _recalibrate(rows: pd.DataFrame, target: float) -> TableRow:
    lower, upper, truth = on_log_scale(rows, col.LOWER, col.UPPER, col.TRUTH)
    centre, half_width = (lower + upper) / 2, (upper - lower) / 2
    with np.errstate(divide="ignore", invalid="ignore"):
        # The least factor that covers each truth. No factor helps a missing answer.
        needed = np.where(truth == centre, 0, np.abs(truth - centre) / half_width)
    needed[np.isnan(needed)] = math.inf

    factors = _fitted_on_other_clusters(needed, rows[col.CLUSTER], target)
    after = with_interval(col.COVERAGE_AFTER) | with_interval(col.MLIS_AFTER)
    if np.isfinite(factors).all():
        reach = factors * half_width
        scores = sum(interval_score_parts(centre - reach, centre + reach, truth, target))
        after = share_of(col.COVERAGE_AFTER, needed <= factors, rows)
        after |= mean_of(
            col.MLIS_AFTER, np.where(rows[col.ANSWERED] == 1, scores, rows[col.MLIS]), rows
        )
    return {
        **_factor(needed, rows, target),
        **share_of(col.COVERAGE, rows[col.COVERAGE], rows),
        **mean_of(col.MLIS, rows[col.MLIS], rows),
        **after,
    }


def _factor(needed: Floats, rows: pd.DataFrame, target: float) -> TableRow:
    """Return the factor, which is a quantile, with Woodruff's interval around it."""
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
