"""The baseline's statistics: an interval from a series' own past changes.

The constants were chosen by `benchmarks/baseline_backtest.py`, on outcomes before September 2025:
the lowest MLIS among the settings whose coverage was within two points of 90%.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import combinations
from statistics import NormalDist, fmean

from quantsight_tasks.parsing.replies import Interval

WIDEST = (0.01, 1e7)
YEAR = timedelta(days=364)
SAME_SEASON = timedelta(days=16)


@dataclass(frozen=True)
class Method:
    # How much of last year's move over the same stretch is expected again.
    seasonal_weight: float = 0.25
    # Multiplies the spread of past changes.
    widening: float = 1.0
    # The standard deviation of the log, around a single old figure.
    reference_spread: float = 0.8


CHOSEN = Method()


def from_history(
    history: Mapping[date, float], target: date, confidence: float, method: Method = CHOSEN
) -> Interval:
    """Needs two figures or more, none of them negative."""
    step = _reporting_step(list(history.values()))
    logs = {day: math.log(value + step) for day, value in sorted(history.items())}
    last = max(logs)
    horizon = max((target - last).days, 1)
    changes = [((b - a).days, logs[b] - logs[a]) for a, b in combinations(logs, 2)]
    # The changes nearest to the horizon in length, stretched to it as a random walk's would be.
    nearest = sorted(changes, key=lambda change: abs(change[0] - horizon))[: len(logs)]
    variance = fmean(change**2 * horizon / days for days, change in nearest)
    centre = logs[last] + method.seasonal_weight * _move_last_year(logs, last, target)
    return _around(centre, method.widening * math.sqrt(variance), confidence, step)


def from_reference(figure: float, confidence: float, method: Method = CHOSEN) -> Interval:
    step = _reporting_step([figure])
    size = _around(math.log(abs(figure) + step), method.reference_spread, confidence, step)
    return size if figure >= 0 else Interval(-size.upper, -size.lower)


def from_nothing(confidence: float) -> Interval:
    """The middle of a guess that is even over nine orders of magnitude."""
    smallest, largest = WIDEST
    margin = (largest / smallest) ** ((1 - confidence) / 2)
    return Interval(smallest * margin, largest / margin)


def _move_last_year(logs: dict[date, float], last: date, target: date) -> float:
    wanted = (last - YEAR, target - YEAR)
    start, end = (min(logs, key=lambda day: abs(day - near)) for near in wanted)
    found = abs(start - wanted[0]) <= SAME_SEASON and abs(end - wanted[1]) <= SAME_SEASON
    return logs[end] - logs[start] if found else 0


def _around(centre: float, spread: float, confidence: float, step: float) -> Interval:
    margin = min(NormalDist().inv_cdf((1 + confidence) / 2) * spread, math.log(WIDEST[1]))
    return Interval(max(math.exp(centre - margin) - step, 0), math.exp(centre + margin) - step)


def _reporting_step(values: list[float]) -> float:
    """Added before taking logs, so that zeros can stay in the history."""
    decimals = (n for n in range(6) if all(round(value, n) == value for value in values))
    return 10.0 ** -next(decimals, 6)
