"""Makes the baseline's interval from a series' own past changes.

The constants were chosen on 2,000 questions that resolve from September 2024 to June 2025: the
lowest MLIS among the settings whose coverage was within two points of 90%.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import combinations
from statistics import fmean

from quantsight_tasks.replies.intervals import Interval
from quantsight_tasks.scoring.forecast import z_score

NO_DATA_RANGE = (0.01, 1e7)
FIFTY_TWO_WEEKS = timedelta(days=364)
SAME_SEASON = timedelta(days=16)


@dataclass(frozen=True)
class Method:
    """Holds the constants of the baseline, so that a backtest can try others."""

    # How much of last year's move over the same stretch is expected again.
    seasonal_weight: float = 0.25
    # Multiplies the spread of past changes.
    widening: float = 1.0
    # The standard deviation of the log, around a single old figure.
    reference_spread: float = 0.8


DEFAULT_METHOD = Method()


def interval_from_history(
    history: Mapping[date, float], target: date, confidence: float, method: Method = DEFAULT_METHOD
) -> Interval:
    """Return an interval around the last of two or more figures, as wide as their past changes.

    Changes are ratios, unless a figure is negative; then they are differences.
    """
    step = _reporting_step(list(history.values()))
    is_signed = min(history.values()) < 0
    levels = {
        day: value if is_signed else math.log(value + step)
        for day, value in sorted(history.items())
    }
    last = max(levels)
    horizon = max((target - last).days, 1)
    changes = [((b - a).days, levels[b] - levels[a]) for a, b in combinations(levels, 2)]
    # The changes nearest to the horizon in length, stretched to it as a random walk's would be.
    nearest = sorted(changes, key=lambda change: abs(change[0] - horizon))[: len(levels)]
    variance = fmean(change**2 * horizon / days for days, change in nearest)
    centre = levels[last] + method.seasonal_weight * _move_last_year(levels, last, target)
    spread = method.widening * math.sqrt(variance)
    if is_signed:
        margin = z_score(confidence) * spread
        return Interval(centre - margin, centre + margin)
    return _around(centre, spread, confidence, step)


def interval_from_figure(
    figure: float, confidence: float, method: Method = DEFAULT_METHOD
) -> Interval:
    """Return an interval of fixed relative width around a single figure."""
    step = _reporting_step([figure])
    size = _around(math.log(abs(figure) + step), method.reference_spread, confidence, step)
    return size if figure >= 0 else Interval(-size.upper, -size.lower)


def interval_without_data(confidence: float) -> Interval:
    """Return the middle of a guess that is even over nine orders of magnitude."""
    smallest, largest = NO_DATA_RANGE
    margin = (largest / smallest) ** ((1 - confidence) / 2)
    return Interval(smallest * margin, largest / margin)


def _move_last_year(levels: dict[date, float], last: date, target: date) -> float:
    wanted = (last - FIFTY_TWO_WEEKS, target - FIFTY_TWO_WEEKS)
    start, end = (min(levels, key=lambda day: abs(day - near)) for near in wanted)
    found = abs(start - wanted[0]) <= SAME_SEASON and abs(end - wanted[1]) <= SAME_SEASON
    return levels[end] - levels[start] if found else 0


def _around(centre: float, spread: float, confidence: float, step: float) -> Interval:
    margin = min(z_score(confidence) * spread, math.log(NO_DATA_RANGE[1]))
    return Interval(max(math.exp(centre - margin) - step, 0), math.exp(centre + margin) - step)


def _reporting_step(values: list[float]) -> float:
    """Return the last decimal place in use. Adding it before taking logs lets zeros stay."""
    decimals = (n for n in range(6) if all(round(value, n) == value for value in values))
    return 10.0 ** -next(decimals, 6)
