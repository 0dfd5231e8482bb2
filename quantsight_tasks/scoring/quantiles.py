"""Picks what is scored from a forecast's quantiles: an interval, which is two of them, or nine."""

from collections.abc import Sequence

from quantsight_tasks.replies.intervals import Interval
from quantsight_tasks.replies.quantile_lines import LEVELS

# Pairs of a level and its value, which JSON keeps as numbers. No answer has none.
Quantiles = Sequence[Sequence[float]]


def as_quantiles(interval: Interval | None, confidence: float) -> Quantiles:
    """Return an interval's bounds as quantiles.

    >>> as_quantiles(Interval(100, 200), 0.9)
    [[0.05, 100], [0.95, 200]]
    """
    low, high = interval_levels(confidence)
    return [[low, interval.lower], [high, interval.upper]] if interval else []


def central_interval(quantiles: Quantiles, confidence: float) -> Interval | None:
    """Return the interval at a level, or None where the forecast lacks one of its quantiles."""
    values, (low, high) = by_level(quantiles), interval_levels(confidence)
    return Interval(values[low], values[high]) if {low, high} <= values.keys() else None


def at_nine_levels(values: Sequence[float]) -> Quantiles:
    """Return a value for each of `LEVELS` as quantiles."""
    return [[level, value] for level, value in zip(LEVELS, values, strict=True)]


def nine_values(quantiles: Quantiles) -> list[float]:
    """Return the value at each of `LEVELS`, or none where the forecast lacks one of them."""
    values = by_level(quantiles)
    return [values[level] for level in LEVELS] if values.keys() >= set(LEVELS) else []


def by_level(quantiles: Quantiles) -> dict[float, float]:
    """Return a forecast's values by their levels."""
    return {pair[0]: pair[1] for pair in quantiles}


def interval_levels(confidence: float) -> tuple[float, float]:
    """Return the levels of the two quantiles that bound an interval."""
    return round((1 - confidence) / 2, 12), round((1 + confidence) / 2, 12)
