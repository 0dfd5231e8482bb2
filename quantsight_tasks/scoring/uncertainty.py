"""Means with clustered standard errors."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

MIN_CLUSTERS = 5


class Estimate(NamedTuple):
    """A mean. With too few clusters to judge, its error and its interval are NaN."""

    mean: float
    stderr: float
    clusters: int

    def interval(self) -> tuple[float, float]:
        """The 95% interval, from Student's t with clusters − 1 degrees of freedom."""
        from scipy.special import stdtrit

        margin = float(stdtrit(max(self.clusters - 1, 1), 0.975)) * self.stderr
        return self.mean - margin, self.mean + margin


def clustered_mean(values: ArrayLike, clusters: ArrayLike) -> Estimate:
    """Values in one cluster may move together, as do the epochs of one question.

    >>> clustered_mean([0, 0, 1, 1, 1, 1, 0, 0, 1, 1], list("aabbccddee"))  # doctest: +ELLIPSIS
    Estimate(mean=0.6, stderr=0.2449..., clusters=5)
    """
    scores = np.asarray(values, dtype=float)
    names, membership = np.unique(np.asarray(clusters, dtype=str), return_inverse=True)
    count = len(names)
    mean = float(scores.mean()) if count else math.nan
    if count < MIN_CLUSTERS:
        return Estimate(mean, math.nan, count)
    totals = np.bincount(membership, weights=scores - mean)
    return Estimate(mean, math.sqrt(count / (count - 1) * (totals**2).sum()) / len(scores), count)
