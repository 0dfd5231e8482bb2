"""Computes errors for figures whose questions move together both by source and by round.

The method is the two-way cluster jackknife of MacKinnon, Nielsen and Webb (arXiv 2406.08880).
"""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from quantsight_tasks.analysis.statistics import ALPHA, DECIMALS
from quantsight_tasks.scores import MIN_CLUSTERS, Floats


class TwoWayEstimate(NamedTuple):
    """Holds figures with their standard errors. Degrees of freedom are NaN for too few clusters."""

    value: Floats
    stderr: Floats
    freedom: Floats

    def with_interval(self) -> Floats:
        """Return the figures, and the ends of their 95% t intervals, along a first axis."""
        margin = stats.t.isf(ALPHA / 2, self.freedom) * self.stderr
        return np.array([self.value, self.value - margin, self.value + margin])

    def p_values(self) -> Floats:
        """Test whether each figure is zero, two-sided. With too few clusters, the p-value is 1."""
        t = np.abs(self.value.round(DECIMALS)) / np.maximum(self.stderr, 10.0**-DECIMALS)
        return np.where(np.isnan(self.freedom), 1, 2 * stats.t.sf(t, self.freedom))


def two_way_jackknife(
    statistic: Callable[[Floats], Floats], cells: pd.DataFrame, totals: Floats, counts: Floats
) -> TwoWayEstimate:
    """Estimate the errors of figures by leaving out each source, each round, and each cell.

    Args:
        statistic: Gives the figures from the sum of `totals`, and keeps any axes before its own.
        cells: A row for each source and round that share a question, with a column for each.
        totals: Each cell's sums, along the first axis.
        counts: For each cell, how many of its questions each figure rests on.
    """
    summed = totals.sum(0)
    value = statistic(summed)

    def variance(parts: Floats) -> Floats:
        # Where a part is the whole, rounding must not leave a residue that passes for a sum.
        left = np.where(np.isclose(parts, summed, rtol=1e-12, atol=0), 0, summed - parts)
        # A figure that rests on one cluster has no value without it, and gets no interval anyway.
        with warnings.catch_warnings(action="ignore"):
            squares: Floats = ((statistic(left) - value) ** 2).sum(0)
        return squares * (len(parts) - 1) / len(parts)

    def by(column: str, values: Floats) -> Floats:
        return np.array([values[own].sum(0) for own in cells.groupby(column).indices.values()])

    one, other = (variance(by(column, totals)) for column in cells.columns)
    # The two-way variance alone can come out too small, or negative, so the largest counts.
    largest = np.max([one + other - variance(totals), one, other], axis=0)
    clusters = np.min([np.count_nonzero(by(column, counts), 0) for column in cells.columns], 0)
    freedom = np.where(clusters < MIN_CLUSTERS, np.nan, clusters - 1)
    return TwoWayEstimate(value, np.sqrt(largest), freedom)
