"""Scores nine quantiles against a resolved question, by the weighted interval score."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from quantsight_tasks.questions.record import Question
from quantsight_tasks.replies.quantile_lines import LEVELS
from quantsight_tasks.scoring.forecast import REFERENCE_CONFIDENCE, reference_width, z_score
from quantsight_tasks.scoring.formulas import (
    Floats,
    smooth_exp,
    smooth_log,
    weighted_interval_score,
)
from quantsight_tasks.scoring.quantiles import Quantiles, nine_values

# The score of a forecast that is sure of one value, and is out by a factor of a thousand.
NO_ANSWER_WIS = math.log(1000)

_Z = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
_REFERENCE_Z = z_score(REFERENCE_CONFIDENCE)


class DistributionScores(NamedTuple):
    """Holds one forecast's scores. The last two are NaN where the question has no reference."""

    wis: float = math.nan
    reference_wis: float = math.nan
    scaled_wis: float = math.nan


def score_distribution(quantiles: Quantiles, question: Question) -> DistributionScores:
    """Score a forecast against a question's answer. One without all nine levels is no answer.

    >>> question = Question(id="a", question="How many?", answer=200, cluster="a")
    >>> round(score_distribution([[level, 100] for level in LEVELS], question).wis, 3)
    0.693
    """
    if question.answer is None:
        raise ValueError(f"The question {question.id} is open, so it can't be scored yet.")
    floor, values = question.log_floor, nine_values(quantiles)
    lower, upper = np.array([question.reference_lower, question.reference_upper], dtype=float)
    forecasts = np.array(
        [values or [math.nan] * len(LEVELS), reference_quantiles(lower, upper, floor)]
    )
    own, reference = weighted_interval_score(
        smooth_log(forecasts, floor), smooth_log(question.answer, floor), LEVELS
    ).tolist()
    wis = own if values else NO_ANSWER_WIS
    return DistributionScores(wis, reference, wis / reference_width(question))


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
    values = smooth_exp((low + high) / 2 + (high - low) / 2 * _Z / _REFERENCE_Z, floor)
    return np.where(least >= 0, np.maximum(values, 0), values)
