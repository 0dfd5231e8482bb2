"""Flags runs that are too good to be true, and so probably remember the outcomes.

An interval is a bullseye where it is a small fraction of the reference's width and still holds an
outcome that moved away from what the reference expected. A lucky or well-informed forecaster gets
some, so a run is suspected only for clearly more than such a forecaster would get.
"""

from decimal import Decimal

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.statistics import ALPHA, holm, on_log_scale, p_values
from quantsight_tasks.scores import MIN_CLUSTERS, REFERENCE_CONFIDENCE, smooth_log

# An interval is narrow where its log width is at most this share of the reference's.
_NARROW = 0.25
# An outcome moved where it is this share of the reference's width from the reference's middle.
# The others are left out, since anyone can hit a flat series by saying "no change".
_MOVED = 0.1
# The errors of the best honest forecaster are taken to be this share of the reference's.
_BEST_HONEST_ERROR = 0.4
# Bullseyes beyond that forecaster's must clearly be more than this share of the moved outcomes.
_TOLERATED_EXCESS = 0.02


def is_suspected(rows: pd.DataFrame) -> bool:
    """Return whether one run's scored rows hold far too many bullseyes.

    A memory ends at some date, so the questions that resolved by the end of each month are judged
    in turn. A run on questions with no reference is never suspected.
    """
    moved = _bullseyes(rows)
    spans = [moved[moved["month"] <= month] for month in np.unique(moved["month"])]
    # Inside knowledge of a few sources is no memory.
    excesses = [
        (span["bullseye"] - span["chance"] - _TOLERATED_EXCESS, span)
        for span in spans
        if span.loc[span["bullseye"], col.CLUSTER].nunique() >= MIN_CLUSTERS
    ]
    return bool((holm(p_values(excesses, "greater")) <= ALPHA).any())


def _bullseyes(rows: pd.DataFrame) -> pd.DataFrame:
    """Return each moved outcome, whether it got a bullseye, and an honest chance of one."""
    low, high, truth = on_log_scale(rows, col.REFERENCE_LOWER, col.REFERENCE_UPPER, col.TRUTH)
    # Outcomes are rounded to a step, so even an interval of one value has that much width.
    half_step, floor = _rounding_steps(rows) / 2, rows[col.LOG_FLOOR]
    lower, upper = rows[col.LOWER] - half_step, rows[col.UPPER] + half_step
    width = smooth_log(upper, floor) - smooth_log(lower, floor)
    with np.errstate(divide="ignore", invalid="ignore"):
        relative_width = width / (high - low)
    is_narrow = relative_width <= _NARROW
    reach = ndtri((1 + REFERENCE_CONFIDENCE) / 2) * relative_width / _BEST_HONEST_ERROR
    table = pd.DataFrame(
        {
            col.CLUSTER: rows[col.CLUSTER],
            "month": [str(day)[:7] for day in rows[col.RESOLUTION_DATE]],
            "bullseye": is_narrow & (rows[col.COVERAGE] == 1),
            "chance": np.where(is_narrow, 2 * ndtr(reach) - 1, 0),
        }
    )
    has_moved = (high > low) & (np.abs(truth - (low + high) / 2) > _MOVED * (high - low))
    return table.loc[has_moved]


def _rounding_steps(rows: pd.DataFrame) -> "pd.Series[float]":
    """Return the step to which each question's series is rounded.

    As a rule that is `log_floor`. A signed series has its usual size there, which its outcomes are
    no multiples of, so its step is the last decimal place that they use.
    """
    truth, floor = rows[col.TRUTH], rows[col.LOG_FLOOR]
    is_multiple = np.isclose(truth / floor, (truth / floor).round(), rtol=0, atol=1e-6)
    places = [Decimal(f"{value:.12g}").as_tuple().exponent for value in truth]
    steps = floor.where(is_multiple, np.minimum(floor, 10.0 ** np.array(places, dtype=float)))
    series = rows[col.SERIES].where(rows[col.SERIES] != "", rows[col.SAMPLE_ID])
    return steps.groupby(series).transform("min")
