"""Computes the paper's equation 3 and the weighted interval score, on numbers or arrays."""

import math
from typing import NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from quantsight_tasks.questions.record import DEFAULT_LOG_FLOOR

Floats = NDArray[np.float64]

NO_ANSWER_PENALTY = math.log(1e12)


class ScoreParts(NamedTuple):
    """Holds the three terms that add up to the interval score."""

    width: Floats
    too_low: Floats
    too_high: Floats


def smooth_log(value: ArrayLike, floor: ArrayLike) -> Floats:
    """Return ln x from `floor` up, a straight line through zero, and the mirror image below.

    >>> smooth_log([-1, 0, 1, math.e], 1).tolist()
    [-2.0, -1.0, 0.0, 1.0]
    """
    x, f = np.asarray(value, dtype=float), np.asarray(floor, dtype=float)
    outer = np.log(np.maximum(np.abs(x), f))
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


def weighted_interval_score(quantiles: Floats, truth: Floats, levels: ArrayLike) -> Floats:
    """Return twice the mean pinball loss of the quantiles, which lie along the last axis.

    >>> float(weighted_interval_score(np.array([1.0, 2, 3]), np.array(5.0), [0.25, 0.5, 0.75]))
    2.6666666666666665
    """
    errors = truth[..., None] - quantiles
    scores: Floats = 2 * np.mean(errors * (np.asarray(levels) - (errors < 0)), axis=-1)
    return scores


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
    confidence: ArrayLike = 0.9,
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
    parts = interval_score_parts(
        smooth_log(low, floor), smooth_log(high, floor), smooth_log(actual, floor), level
    )
    score = parts.width + parts.too_low + parts.too_high
    return score if np.ndim(score) else float(score)
