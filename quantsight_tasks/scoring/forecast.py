"""Scores one interval against a resolved question.

The scorers, `resolve`, `score`, the results table and the training reward all score here.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from quantsight_tasks.defaults import DEFAULT_CONFIDENCE
from quantsight_tasks.questions.record import Question
from quantsight_tasks.replies.intervals import Interval
from quantsight_tasks.scoring.formulas import NO_ANSWER_PENALTY, interval_score_parts, smooth_log

REFERENCE_CONFIDENCE = 0.9
# A flat series has a reference of almost no width, and would otherwise rule `scaled_mlis`.
MIN_REFERENCE_WIDTH = 0.05


class Scores(NamedTuple):
    """Holds one forecast's scores. The last two are NaN where the question has no reference."""

    mlis: float
    coverage: float
    answered: float
    reference_mlis: float = math.nan
    scaled_mlis: float = math.nan


def score_forecast(
    interval: Interval | None, question: Question, confidence: float = DEFAULT_CONFIDENCE
) -> Scores:
    """Score a forecast against a question's answer.

    Args:
        interval: The forecast in the question's unit, or None for no readable answer.
        question: A question that has an answer.
        confidence: The level that the interval is scored at.

    >>> question = Question(id="a", question="How many?", answer=150, cluster="a",
    ...                     reference_lower=100, reference_upper=400)
    >>> [round(score, 3) for score in score_forecast(Interval(100, 200), question)]
    [0.693, 1.0, 1.0, 1.386, 0.5]
    """
    truth = question.answer
    if truth is None:
        raise ValueError(f"The question {question.id} is open, so it can't be scored yet.")
    bounds = (interval.lower, interval.upper) if interval else (math.nan, math.nan)
    lower, upper, reference_lower, reference_upper, log_truth = smooth_log(
        [*bounds, *_reference(question), truth], question.log_floor
    ).tolist()
    width = reference_upper - reference_lower
    # The reference is stored at one level. At another, it is stretched as a normal one would be.
    margin = width * (z_score(confidence) / z_score(REFERENCE_CONFIDENCE) - 1) / 2
    parts = interval_score_parts(
        np.array([lower, reference_lower - margin]),
        np.array([upper, reference_upper + margin]),
        np.array(log_truth),
        confidence,
    )
    own, reference = (parts.width + parts.too_low + parts.too_high).tolist()
    mlis = own if interval else NO_ANSWER_PENALTY
    covered = interval is not None and interval.lower <= truth <= interval.upper
    return Scores(
        mlis, float(covered), float(interval is not None), reference, mlis / _floored(width)
    )


def reference_width(question: Question) -> float:
    """Return the divisor of `scaled_mlis`, or NaN for a question with no reference.

    It is the log width of the reference's interval, and at least `MIN_REFERENCE_WIDTH`.
    """
    lower, upper = smooth_log(_reference(question), question.log_floor).tolist()
    return _floored(upper - lower)


def z_score(confidence: float) -> float:
    """Return how many standard deviations a normal interval reaches to each side."""
    return NormalDist().inv_cdf((1 + confidence) / 2)


def _reference(question: Question) -> tuple[float, float]:
    if question.reference_lower is None or question.reference_upper is None:
        return math.nan, math.nan
    return question.reference_lower, question.reference_upper


def _floored(width: float) -> float:
    return width if math.isnan(width) else max(width, MIN_REFERENCE_WIDTH)
