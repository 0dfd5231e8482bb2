"""Computes intervals and tests for figures whose questions come in clusters.

Questions in one cluster may move together, so every function takes one total for each cluster.
`benchmarks/interval_coverage.py` measures how often the results hold.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from quantsight_tasks.scores import MIN_CLUSTERS, Floats

Alternative = Literal["greater", "two-sided"]

LEVEL = 0.95
ALPHA = 0.05
BOOTSTRAP_DRAWS = 1999
SIGN_FLIPS = 9999
# Smaller differences come from rounding in the arithmetic.
DECIMALS = 9

# With many tests Holm's threshold is small, and it takes more flips to see below it.
_FLIPS_PER_TEST = 200
_NUMBERS_AT_ONCE = 1_000_000
_NUMBERS_KEPT = 5_000_000


def ratio_interval(above: Floats, below: Floats) -> tuple[float, float]:
    """Return the percentile bootstrap interval of sum(above) ÷ sum(below).

    A mean is a ratio with the clusters' sizes below. The draws are seeded.

    >>> ratio_interval(np.array([1.0, 2, 2, 3, 2, 1, 3, 10]), np.ones(8))
    (1.625, 5.125)
    """
    if np.count_nonzero(below) < MIN_CLUSTERS:
        return math.nan, math.nan
    low, high = stats.bootstrap(
        (np.arange(len(above)),),
        lambda drawn, axis: above[drawn].sum(-1) / below[drawn].sum(-1),
        n_resamples=BOOTSTRAP_DRAWS,
        batch=max(_NUMBERS_AT_ONCE // len(above), 1),
        confidence_level=LEVEL,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return float(low), float(high)


def share_interval(hits: Floats, sizes: Floats) -> tuple[float, float]:
    """Return Korn and Graubard's interval of the share sum(hits) ÷ sum(sizes).

    It is Clopper and Pearson's, at the effective sample size. A bootstrap would have no width at 0
    and 100%; there nothing shows how far clusters differ, so each counts as one try.

    >>> low, high = share_interval(np.array([1.0] * 49 + [0]), np.ones(50))
    >>> round(low, 3), round(high, 3)
    (0.892, 1.0)
    """
    clusters, count = len(hits), sizes.sum()
    if clusters < MIN_CLUSTERS:
        return math.nan, math.nan
    share, tail = hits.sum() / count, ALPHA / 2
    tries = clusters
    if 0 < share < 1:
        variance = clusters / (clusters - 1) * ((hits - share * sizes) ** 2).sum() / count**2
        for_few_clusters = (stats.t.ppf(tail, count - 1) / stats.t.ppf(tail, clusters - 1)) ** 2
        tries = min(share * (1 - share) / variance * for_few_clusters, count) if variance else count
    found, missed = share * tries, (1 - share) * tries
    low = stats.beta.ppf(tail, found, missed + 1) if found else 0
    high = stats.beta.isf(tail, found + 1, missed) if missed else 1
    return float(low), float(high)


def sign_flip_test(totals: ArrayLike, alternative: Alternative) -> Floats:
    """Return a p-value for each column of paired differences, which has a row for each cluster.

    If neither side is better, a cluster's difference is as likely to have the other sign. The flips
    are seeded, or else all are tried, so raising a difference never raises a one-sided p-value.

    >>> sign_flip_test([[1, 1], [2, -2], [1, 1], [3, -1], [1, 0]], "greater").tolist()
    [0.03125, 0.75]
    """
    columns = np.round(np.asarray(totals, dtype=float), DECIMALS)
    if len(columns) < MIN_CLUSTERS or not columns.size:
        return np.ones(columns.shape[1])
    flips = max(SIGN_FLIPS, _FLIPS_PER_TEST * columns.shape[1])
    # SciPy keeps a number for each flip of each column: gigabytes, for the pairs of fifty runs.
    width = max(_NUMBERS_KEPT // flips, 1)
    groups = (columns[:, first : first + width] for first in range(0, columns.shape[1], width))
    return np.concatenate([_flip_signs(group, alternative, flips) for group in groups])


def _flip_signs(columns: Floats, alternative: Alternative, flips: int) -> Floats:
    # The flipped clusters alone are added up, so that a huge one elsewhere can't round them away.
    p_values: Floats = stats.permutation_test(
        (np.ones(len(columns)),),
        lambda signs, axis: np.round(np.minimum(signs, 0) @ columns, DECIMALS),
        permutation_type="samples",
        alternative=alternative,
        n_resamples=flips,
        batch=max(_NUMBERS_AT_ONCE // len(columns), 1),
        rng=np.random.default_rng(0),
    ).pvalue
    return p_values


def are_too_few(clusters: int, tests: int, alternative: Alternative) -> bool:
    """Return whether no difference, however large, could pass the test after Holm's correction.

    >>> [are_too_few(clusters, 3, "greater") for clusters in (5, 6)]
    [True, False]
    """
    sides = 2 if alternative == "two-sided" else 1
    return tests * sides * 0.5**clusters > ALPHA


def possible_ranks(
    names: Sequence[str], wins: Sequence[tuple[str, str]]
) -> tuple[list[int], list[int]]:
    """Return each name's best and worst rank, given the winner and loser of each clear pair.

    >>> possible_ranks(["a", "b", "c"], [("a", "c")])
    ([1, 1, 2], [2, 3, 3])
    """
    won, lost = Counter(winner for winner, _ in wins), Counter(loser for _, loser in wins)
    return [1 + lost[name] for name in names], [len(names) - won[name] for name in names]


def holm(p_values: ArrayLike) -> Floats:
    """Return p-values after Holm's correction for testing them all.

    >>> holm([0.01, 0.04, 0.03]).tolist()
    [0.03, 0.06, 0.06]
    """
    given = np.asarray(p_values, dtype=float)
    order = np.argsort(given)
    corrected = np.empty_like(given)
    corrected[order] = np.maximum.accumulate(given[order] * np.arange(len(given), 0, -1))
    return corrected.clip(max=1)
