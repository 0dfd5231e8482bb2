"""Computes figures, intervals and paired tests for questions that come in clusters.

Questions in one cluster may move together, so each cluster counts as one observation. A figure and
its 95% interval are the columns `x`, `x_low` and `x_high`. The functions on rows of the results
come first, and then the methods that they rest on, which take one total for each cluster.
`benchmarks/interval_coverage.py` measures how often the results hold.
"""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.display import TableRow
from quantsight_tasks.scores import (
    MIN_CLUSTERS,
    NO_ANSWER_PENALTY,
    NO_ANSWER_WIS,
    Floats,
    cluster_totals,
    smooth_log,
)

_Alternative = Literal["greater", "two-sided"]

LEVEL = 0.95
ALPHA = 0.05
BOOTSTRAP_DRAWS = 1999
_SIGN_FLIPS = 9999
# Smaller differences come from rounding in the arithmetic.
DECIMALS = 9
# The scores in which two runs are compared, each with the column of their difference.
DIFFERENCES = {
    col.WIS: col.WIS_DIFFERENCE,
    col.SCALED_WIS: col.SCALED_WIS_DIFFERENCE,
    col.MLIS: col.MLIS_DIFFERENCE,
    col.COVERAGE: col.COVERAGE_DIFFERENCE,
    col.SCALED_MLIS: col.SCALED_MLIS_DIFFERENCE,
    col.ANSWERED: col.ANSWERED_DIFFERENCE,
}

# With many tests Holm's threshold is small, and it takes more flips to see below it.
_FLIPS_PER_TEST = 200
_NUMBERS_AT_ONCE = 1_000_000
_NUMBERS_KEPT = 5_000_000


class RankingScore(NamedTuple):
    """Names the columns of a score that runs are ranked by, and gives its penalty for no answer."""

    column: str
    scaled: str
    of_reference: str
    of_baseline: str
    no_answer: float

    @property
    def name(self) -> str:
        return col.DECLARED[self.column].heading

    @property
    def compared(self) -> list[str]:
        """Return the scores whose differences are shown for two runs that are ranked by it."""
        scores = [col.MLIS, col.COVERAGE, col.SCALED_MLIS, self.column, self.scaled]
        return list(dict.fromkeys(scores))


BY_MLIS = RankingScore(
    col.MLIS, col.SCALED_MLIS, col.REFERENCE_MLIS, col.BASELINE_MLIS, NO_ANSWER_PENALTY
)
BY_WIS = RankingScore(col.WIS, col.SCALED_WIS, col.REFERENCE_WIS, col.BASELINE_WIS, NO_ANSWER_WIS)


class PairedTest(NamedTuple):
    """Holds two runs' `score_gaps`, and their p-value after a correction for all the pairs."""

    name: str
    other: str
    gaps: pd.DataFrame
    p_value: float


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


def ranking_score(rows: pd.DataFrame) -> RankingScore:
    """Return the score that ranks some rows: WIS where quantiles were asked for, or else MLIS."""
    return BY_WIS if col.QUANTILES in rows and rows[col.QUANTILES].any() else BY_MLIS


def score_shown(table: pd.DataFrame) -> RankingScore:
    """Return the score that a table of figures is read by: WIS if every row has it, or MLIS."""
    return BY_WIS if col.WIS in table and table[col.WIS].notna().all() else BY_MLIS


def answered_rows(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows[col.ANSWERED] == 1]


def on_log_scale(rows: pd.DataFrame, *columns: str) -> list[Floats]:
    """Return `columns` on the scale that they are scored on. A missing value stays NaN."""
    return [smooth_log(rows[column], rows[col.LOG_FLOOR]) for column in columns]


def headline(rows: pd.DataFrame) -> TableRow:
    """Return the number of questions, coverage, MLIS and, on a board of quantiles, WIS."""
    return {
        col.QUESTIONS: rows[col.SAMPLE_ID].nunique(),
        **share_of(col.COVERAGE, rows[col.COVERAGE], rows),
        **means_of(rows, [col.MLIS, ranking_score(rows).column]),
    }


def summarise(
    rows: pd.DataFrame, by: Sequence[str], figures: Callable[[pd.DataFrame], TableRow] = headline
) -> pd.DataFrame:
    """Return a row of `figures` for each group, in the order that the groups first appear."""
    return pd.DataFrame(
        dict(zip(by, key, strict=True)) | figures(group)
        for key, group in rows.groupby(list(by), sort=False)
    )


def scaled_scores(rows: pd.DataFrame) -> TableRow:
    """Return the scaled MLIS and, on a board of quantiles, WIS, of questions with a reference."""
    return means_of(rows, [col.SCALED_MLIS, ranking_score(rows).scaled])


def means_of(rows: pd.DataFrame, columns: Iterable[str]) -> TableRow:
    """Return each column's mean, over the rows that have a value in it."""
    figures: TableRow = {}
    for column in columns:
        known = rows[rows[column].notna()]
        figures |= mean_of(column, known[column], known)
    return figures


def mean_of(name: str, values: ArrayLike, rows: pd.DataFrame) -> TableRow:
    """Return the mean of one value for each of `rows`."""
    return ratio_of(name, values, np.ones(len(rows)), rows)


def share_of(name: str, hits: ArrayLike, rows: pd.DataFrame) -> TableRow:
    """Return the share of `rows` that are hits."""
    if rows.empty:
        return with_interval(name)
    totals, sizes = cluster_totals(rows[col.CLUSTER], hits, np.ones(len(rows)))
    return with_interval(name, totals.sum() / len(rows), *share_interval(totals, sizes))


def ratio_of(name: str, above: ArrayLike, below: ArrayLike, rows: pd.DataFrame) -> TableRow:
    """Return the ratio of two sums over `rows`."""
    tops, bottoms = cluster_totals(rows[col.CLUSTER], above, below)
    if not bottoms.sum() > 0:
        return with_interval(name)
    return with_interval(name, tops.sum() / bottoms.sum(), *ratio_interval(tops, bottoms))


def skill_of(name: str, rows: pd.DataFrame, rival: str) -> TableRow:
    """Return 1 − the mean score ÷ the mean of the column `rival`, over the rows that have one."""
    rows = rows[rows[rival].notna()]
    score = ranking_score(rows).column
    ratio, low, high = ratio_of("ratio", rows[score], rows[rival], rows).values()
    return with_interval(name, 1 - ratio, 1 - high, 1 - low)


def with_interval(
    name: str, value: float = math.nan, low: float = math.nan, high: float = math.nan
) -> TableRow:
    """Return a figure's three columns. What is not given is missing."""
    return {name: float(value), col.low(name): float(low), col.high(name): float(high)}


def side_by_side(
    rows: pd.DataFrame,
    names: Sequence[str],
    scores: Iterable[str] = DIFFERENCES,
    by: str = col.NAME,
) -> pd.DataFrame:
    """Pair the questions of some runs or entrants, which are called `names` in the column `by`.

    The table has a row for each question, with its cluster in the index, and `table[name]` has a
    column for each score. Epochs are averaged, and a question that was not had is NaN.

    >>> rows = pd.DataFrame({"name": [*"aab"], "sample_id": [1, 2, 2], "mlis": [1, 2, 3]})
    >>> side_by_side(rows.assign(cluster="c"), ["a", "b"]).to_numpy().tolist()
    [[1.0, nan], [2.0, 3.0]]
    """
    # A league asks the same id in several rounds.
    question = [key for key in (col.ROUND, col.SAMPLE_ID) if key in rows]
    scores = [score for score in scores if score in rows]
    clusters = rows.groupby(question)[col.CLUSTER].transform("first")
    means: Any = rows.groupby([*question, clusters, by])[scores].mean().unstack(by)
    wanted = pd.MultiIndex.from_product([names, scores])
    return pd.DataFrame(means.swaplevel(axis="columns").reindex(columns=wanted))


def in_common(one: pd.DataFrame, other: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Cut two runs' parts of `side_by_side` down to the questions that both had."""
    both = one[col.ANSWERED].notna() & other[col.ANSWERED].notna()
    return one[both].reset_index(col.CLUSTER), other[both].reset_index(col.CLUSTER)


def score_gaps(one: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """Subtract the second run of `in_common` from the first."""
    scores = one.columns.drop(col.CLUSTER)
    return (one[scores] - other[scores]).assign(**{col.CLUSTER: one[col.CLUSTER]})


def mean_gaps(gaps: pd.DataFrame, scores: Iterable[str]) -> TableRow:
    """Return the mean gap in each of some scores, with their intervals."""
    return means_of(gaps.rename(columns=DIFFERENCES), [DIFFERENCES[score] for score in scores])


def paired_tests(rows: pd.DataFrame, others: pd.DataFrame | None = None) -> list[PairedTest]:
    """Test each run in `rows` against each one after it, and against each in `others`."""
    everyone = pd.concat([rows, others], ignore_index=True)
    names, score = list(everyone[col.NAME].unique()), ranking_score(rows).column
    table = side_by_side(everyone, names)
    runs: dict[str, Any] = {name: table[name] for name in names}
    pairs = [
        (name, other, gaps)
        for place, name in enumerate(rows[col.NAME].unique())
        for other in names[place + 1 :]
        if len(gaps := score_gaps(*in_common(runs[name], runs[other])))
    ]
    corrected = holm(p_values([(gaps[score], gaps) for *_, gaps in pairs]))
    return [PairedTest(*pair, p_value) for pair, p_value in zip(pairs, corrected, strict=True)]


def p_values(
    gaps: Sequence[tuple[ArrayLike, pd.DataFrame]], alternative: _Alternative = "two-sided"
) -> Floats:
    """Test whether each list of paired differences, given with its rows, has a mean of zero."""
    totals = [
        pd.Series(np.asarray(values, dtype=float)).groupby(rows[col.CLUSTER].to_numpy()).sum()
        for values, rows in gaps
    ]
    if not totals:
        return np.ones(0)
    return sign_flip_test(pd.concat(totals, axis="columns", sort=True).fillna(0), alternative)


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


def sign_flip_test(totals: ArrayLike, alternative: _Alternative) -> Floats:
    """Return a p-value for each column of paired differences, which has a row for each cluster.

    If neither side is better, a cluster's difference is as likely to have the other sign. The flips
    are seeded, or else all are tried, so raising a difference never raises a one-sided p-value.

    >>> sign_flip_test([[1, 1], [2, -2], [1, 1], [3, -1], [1, 0]], "greater").tolist()
    [0.03125, 0.75]
    """
    columns = np.round(np.asarray(totals, dtype=float), DECIMALS)
    if len(columns) < MIN_CLUSTERS or not columns.size:
        return np.ones(columns.shape[1])
    flips = max(_SIGN_FLIPS, _FLIPS_PER_TEST * columns.shape[1])
    # SciPy keeps a number for each flip of each column: gigabytes, for the pairs of fifty runs.
    width = max(_NUMBERS_KEPT // flips, 1)
    groups = (columns[:, first : first + width] for first in range(0, columns.shape[1], width))
    return np.concatenate([_flip_signs(group, alternative, flips) for group in groups])


def are_too_few(clusters: int, tests: int, alternative: _Alternative) -> bool:
    """Return whether no difference, however large, could pass the test after Holm's correction.

    >>> [are_too_few(clusters, 3, "greater") for clusters in (5, 6)]
    [True, False]
    """
    sides = 2 if alternative == "two-sided" else 1
    return tests * sides * 0.5**clusters > ALPHA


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


def possible_ranks(
    names: Sequence[str], wins: Sequence[tuple[str, str]]
) -> tuple[list[int], list[int]]:
    """Return each name's best and worst rank, given the winner and loser of each clear pair.

    >>> possible_ranks(["a", "b", "c"], [("a", "c")])
    ([1, 1, 2], [2, 3, 3])
    """
    won, lost = Counter(winner for winner, _ in wins), Counter(loser for _, loser in wins)
    return [1 + lost[name] for name in names], [len(names) - won[name] for name in names]


def two_way_jackknife(
    statistic: Callable[[Floats], Floats], cells: pd.DataFrame, totals: Floats, counts: Floats
) -> TwoWayEstimate:
    """Estimate the errors of figures by leaving out each source, each round, and each cell.

    This is for a league, whose questions move together both by source and by round. It is the
    two-way cluster jackknife of MacKinnon, Nielsen and Webb (arXiv 2406.08880).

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


def _flip_signs(columns: Floats, alternative: _Alternative, flips: int) -> Floats:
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
