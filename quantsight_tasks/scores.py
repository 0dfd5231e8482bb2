"""Scores a forecast against its question's answer, and gives a mean score its standard error.

The headline is the paper's MLIS, the mean log interval score. The scorers print it, with coverage.
Reports, leaderboards and the training reward score here too, and also use the scaled scores.
"""

import math
from bisect import bisect_right
from functools import cache
from statistics import NormalDist
from typing import Generic, NamedTuple, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from quantsight_tasks.defaults import DEFAULT_CONFIDENCE
from quantsight_tasks.records import DEFAULT_LOG_FLOOR, Forecast, Question
from quantsight_tasks.replies.intervals import LEVELS

Floats = NDArray[np.float64]
Value = TypeVar("Value", float, Floats)

# The score of an interval that spans twelve orders of magnitude, which anyone could give. It is no
# ceiling: a narrow interval that is far out scores worse. `coverage` and `answered` show a refusal.
NO_ANSWER_PENALTY = math.log(1e12)
# The WIS of a forecast that is sure of one value, and is out by a factor of a thousand.
NO_ANSWER_WIS = math.log(1000)
# A question's reference is a statistical interval at this level, made at its cutoff.
REFERENCE_CONFIDENCE = 0.9
# A flat series has a reference of almost no width, and would otherwise rule the scaled scores.
MIN_REFERENCE_WIDTH = 0.05
# Below this many clusters, no error or interval is given.
MIN_CLUSTERS = 5
# Below this many, intervals are given with a warning that they may be too narrow.
RELIABLE_CLUSTERS = 30
# The paper's bands of an outcome's size.
MAGNITUDES = ("0–1", "1–10", "10–100", "100–1K", "1K–10K", "10K–100K", "100K+")

_EDGES = [10**power for power in range(len(MAGNITUDES) - 1)]
_Z = np.array([NormalDist().inv_cdf(level) for level in LEVELS])


class Scores(NamedTuple, Generic[Value]):
    """Holds the scores of one forecast, or an array of each. Those that don't apply are NaN.

    Attributes:
        mlis: The `log_interval_score`, whose mean over questions is the MLIS.
        coverage: 1 where the interval holds the truth, and otherwise 0.
        answered: 1 where there is an interval. It is the only score of an open question.
        reference_mlis: What the question's reference scores.
        scaled_mlis: `mlis` over the `reference_width`, which evens out hard and easy questions.
        wis: The `weighted_interval_score` of the logarithms, where nine quantiles were asked for.
        reference_wis: As `reference_mlis`.
        scaled_wis: As `scaled_mlis`.
    """

    mlis: Value
    coverage: Value
    answered: Value
    reference_mlis: Value
    scaled_mlis: Value
    wis: Value
    reference_wis: Value
    scaled_wis: Value


def score(forecast: Forecast, question: Question) -> Scores[float]:
    """Score a forecast against a question's answer. No answer is a miss, at a fixed penalty.

    >>> question = Question(id="a", question="How many?", answer=150, cluster="a",
    ...                     reference_lower=100, reference_upper=400)
    >>> scores = score(Forecast({0.05: 100, 0.95: 200}), question)
    >>> round(scores.mlis, 3), scores.coverage, round(scores.scaled_mlis, 3)
    (0.693, 1.0, 0.5)
    >>> round(score(Forecast({}), question).mlis, 3)
    27.631
    """
    values, nine = values_to_score(forecast, question)
    scores = score_arrays(np.array(values, float), nine, question.log_floor, forecast.confidence)
    return Scores._make(map(float, scores))


def values_to_score(
    forecast: Forecast, question: Question
) -> tuple[list[float | None], list[float] | None]:
    """Return one forecast's part of the `values` and the `nine` that `score_arrays` takes."""
    interval = forecast.interval
    lower, upper = (interval.lower, interval.upper) if interval else (None, None)
    nine = (forecast.nine or [math.nan] * len(LEVELS)) if forecast.asks_quantiles else None
    return [lower, upper, question.answer, question.reference_lower, question.reference_upper], nine


def score_arrays(
    values: Floats, nine: ArrayLike | None, log_floor: ArrayLike, confidence: float
) -> Scores[Floats]:
    """Do what `score` does, for many forecasts at once. Whatever is missing is NaN.

    Args:
        values: Five rows: the lower and upper bounds, the truths, and the references' two bounds.
        nine: The quantiles along a last axis, or None where they were not asked for.
        log_floor: Each question's floor.
        confidence: The level of the intervals.
    """
    lower, upper, truth, *reference = values
    low, high, actual, reference_low, reference_high = smooth_log(values, log_floor)
    is_answered = ~np.isnan(lower)
    # Adding this leaves a score as it is, unless its question is open.
    unless_open = 0 * truth
    mlis = interval_score_parts(low, high, actual, confidence).total
    mlis = np.where(is_answered, mlis, NO_ANSWER_PENALTY + unless_open)
    coverage = ((lower <= truth) & (truth <= upper)) + unless_open

    stretched = stretched_reference(reference_low, reference_high, z_score(confidence))
    reference_mlis = interval_score_parts(*stretched, actual, confidence).total

    wis = reference_wis = math.nan * truth
    if nine is not None:
        both = np.array([nine, reference_quantiles(reference[0], reference[1], log_floor)])
        logs = smooth_log(both, np.asarray(log_floor)[..., None])
        wis, reference_wis = weighted_interval_score(logs, actual, LEVELS)
        wis = np.where(np.isnan(wis), NO_ANSWER_WIS + unless_open, wis)

    scale = np.maximum(reference_high - reference_low, MIN_REFERENCE_WIDTH)
    of_interval = mlis, coverage, is_answered * 1.0, reference_mlis, mlis / scale
    return Scores(*of_interval, wis, reference_wis, wis / scale)


@overload
def log_interval_score(
    lower: float, upper: float, truth: float, *, confidence: float = ..., log_floor: float = ...
) -> float: ...
@overload
def log_interval_score(
    lower: ArrayLike,
    upper: ArrayLike,
    truth: ArrayLike,
    *,
    confidence: ArrayLike = ...,
    log_floor: ArrayLike = ...,
) -> Floats: ...
def log_interval_score(
    lower: ArrayLike,
    upper: ArrayLike,
    truth: ArrayLike,
    *,
    confidence: ArrayLike = DEFAULT_CONFIDENCE,
    log_floor: ArrayLike = DEFAULT_LOG_FLOOR,
) -> float | Floats:
    """Return the interval score of the logarithms. Lower is better.

    With l, u and y the natural logs of the bounds and the truth, and α = 1 − confidence:

        (u − l) + (2/α)·max(l − y, 0) + (2/α)·max(y − u, 0)

    Below `log_floor` the logarithm is continued by `smooth_log`.

    Args:
        lower: The lower bound. Every argument is a number or an array of them.
        upper: The upper bound.
        truth: The true value.
        confidence: The level that the interval is scored at.
        log_floor: The smallest step in which the quantity is reported.

    >>> round(log_interval_score(100, 200, 150), 3)
    0.693
    >>> log_interval_score(100, 200, [150, 400]).round(3).tolist()
    [0.693, 14.556]
    """
    low, high, actual, level, floor = (
        np.asarray(values, dtype=float) for values in (lower, upper, truth, confidence, log_floor)
    )
    if not all(np.isfinite(values).all() for values in (low, high, actual, floor)):
        raise ValueError("The bounds, the truth and log_floor must be finite.")
    if (low > high).any():
        raise ValueError("A lower bound is above its upper bound.")
    if not ((level > 0) & (level < 1)).all() or (floor <= 0).any():
        raise ValueError("confidence must be between 0 and 1, and log_floor above 0.")
    logs = smooth_log(low, floor), smooth_log(high, floor), smooth_log(actual, floor)
    total = interval_score_parts(*logs, level).total
    return total if np.ndim(total) else float(total)


class ScoreParts(NamedTuple):
    """Holds the three terms that add up to the interval score."""

    width: Floats
    too_low: Floats
    too_high: Floats

    @property
    def total(self) -> Floats:
        return self.width + self.too_low + self.too_high


def interval_score_parts(
    lower: Floats, upper: Floats, truth: Floats, confidence: ArrayLike
) -> ScoreParts:
    """Return the Winkler score's terms. `too_low` penalises an interval below the truth."""
    penalty = 2 / (1 - np.asarray(confidence, dtype=float))
    return ScoreParts(
        width=upper - lower,
        too_low=penalty * np.maximum(truth - upper, 0),
        too_high=penalty * np.maximum(lower - truth, 0),
    )


def weighted_interval_score(quantiles: Floats, truth: Floats, levels: ArrayLike) -> Floats:
    """Return twice the mean pinball loss of the quantiles, which lie along the last axis.

    >>> float(weighted_interval_score(np.array([1.0, 2, 3]), np.array(5.0), [0.25, 0.5, 0.75]))
    2.6666666666666665
    """
    errors = truth[..., None] - quantiles
    scores: Floats = 2 * np.mean(errors * (np.asarray(levels) - (errors < 0)), axis=-1)
    return scores


def smooth_log(value: ArrayLike, floor: ArrayLike) -> Floats:
    """Return ln x from `floor` up, a straight line through zero, and the mirror image below.

    >>> smooth_log([-1, 0, 1, math.e], 1).tolist()
    [-2.0, -1.0, 0.0, 1.0]
    """
    x, f = np.asarray(value, dtype=float), np.asarray(floor, dtype=float)
    outer: Floats = np.log(np.maximum(np.abs(x), f))
    # Most values need nothing else, and a reward is worked out for each reply in training.
    if not (x < f).any():
        return outer
    inner = np.log(f) + np.clip(x, -f, f) / f - 1
    mirrored = 2 * np.log(f) - 2 - outer
    logs: Floats = np.where(x >= f, outer, np.where(x <= -f, mirrored, inner))
    return logs


def smooth_exp(log: ArrayLike, floor: ArrayLike) -> Floats:
    """Undo `smooth_log`.

    >>> smooth_exp([-2, -1, 0], 1).tolist()
    [-1.0, 0.0, 1.0]
    """
    f = np.asarray(floor, dtype=float)
    from_zero = np.asarray(log, dtype=float) - np.log(f) + 1
    size = np.abs(from_zero)
    values: Floats = f * np.sign(from_zero) * np.where(size < 1, size, np.exp(size - 1))
    return values


def stretched_reference(low: Floats, high: Floats, z: float | Floats) -> tuple[Floats, Floats]:
    """Return the reference's log bounds at the level with this `z_score`, as if it were normal."""
    margin = (high - low) * (z / z_score(REFERENCE_CONFIDENCE) - 1) / 2
    return low - margin, high + margin


def reference_width(question: Question) -> float:
    """Return the log width of a question's reference, at least `MIN_REFERENCE_WIDTH`, or NaN."""
    bounds = np.array([question.reference_lower, question.reference_upper], float)
    lower, upper = smooth_log(bounds, question.log_floor)
    return float(np.maximum(upper - lower, MIN_REFERENCE_WIDTH))


def reference_quantiles(lower: ArrayLike, upper: ArrayLike, log_floor: ArrayLike) -> Floats:
    """Return the reference's nine quantiles, along a last axis, from its 90% interval.

    They are those of a normal distribution on the log scale. None is below zero unless the
    interval is.

    >>> reference_quantiles(100, 400, 1).round().tolist()
    [88.0, 100.0, 117.0, 151.0, 200.0, 266.0, 343.0, 400.0, 457.0]
    """
    least, most, floor = (
        np.asarray(given, dtype=float)[..., None] for given in (lower, upper, log_floor)
    )
    low, high = smooth_log(least, floor), smooth_log(most, floor)
    reach = (high - low) / 2 * _Z / z_score(REFERENCE_CONFIDENCE)
    values = smooth_exp((low + high) / 2 + reach, floor)
    return np.where(least >= 0, np.maximum(values, 0), values)


@cache
def z_score(confidence: float) -> float:
    """Return how many standard deviations a normal interval reaches to each side."""
    return NormalDist().inv_cdf((1 + confidence) / 2)


def magnitude(value: float) -> str:
    """Return the paper's band for a value's size. A band holds its lower edge."""
    return MAGNITUDES[bisect_right(_EDGES, abs(value))]


class Estimate(NamedTuple):
    """Holds a mean and its standard error, which is NaN with too few clusters to judge."""

    mean: float
    stderr: float
    clusters: int


def clustered_mean(values: ArrayLike, clusters: ArrayLike) -> Estimate:
    """Return the mean of `values`, with its standard error by their `clusters`.

    Questions in one cluster may move together, as do the epochs of one question, so each cluster
    counts as one observation.

    >>> clustered_mean([0, 0, 1, 1, 1, 1, 0, 0, 1, 1], list("aabbccddee"))  # doctest: +ELLIPSIS
    Estimate(mean=0.6, stderr=0.2449..., clusters=5)
    """
    scores = np.asarray(values, dtype=float)
    totals, sizes = cluster_totals(clusters, scores, np.ones_like(scores))
    count = len(sizes)
    mean = float(scores.mean()) if count else math.nan
    if count < MIN_CLUSTERS:
        return Estimate(mean, math.nan, count)
    squares = ((totals - mean * sizes) ** 2).sum()
    return Estimate(mean, math.sqrt(count / (count - 1) * squares) / len(scores), count)


def cluster_totals(clusters: ArrayLike, *columns: ArrayLike) -> list[Floats]:
    """Return each column's sum within each cluster.

    >>> cluster_totals(["a", "b", "a"], [1, 2, 3])
    [array([4., 2.])]
    """
    _, membership = np.unique(np.asarray(clusters, dtype=str), return_inverse=True)
    return [
        np.bincount(membership, np.asarray(column, dtype=float)).astype(float) for column in columns
    ]
