"""Makes the reference forecast: a statistical 90% interval from a series' own history.

Figures go on a logarithmic scale, unless they have lately been negative, and a daily series loses
its weekly pattern. Twelve rules take a level (the latest figure, a month's mean or a year's), with
or without a season and a damped trend. A thirteenth continues half of the latest movement.

Each rule is tried on the series' own past at the question's horizon, or at shorter ones, scaled up,
where the history is short. The rules are averaged by how well they did, with recent trials counting
most. The average's past errors give the spread, which grows when the series has been moving more
than usual and when there are few independent trials.

Every constant was chosen for the lowest MLIS at a coverage near 90%, at eleven cutoffs from October
2022 to June 2025 with horizons of up to five months. Do not tune one on later outcomes, since the
bundled sets are scored on them.
"""

from bisect import bisect_left
from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quantsight_tasks.replies.intervals import Interval
from quantsight_tasks.scores import Floats

_YEAR = 365
_YEARS_READ = 10
_MIN_FIGURES_READ = 20
# The days back to the same date in each of the last six years, as a column.
_YEARS_BACK = np.round(365.25 * np.arange(1, 7))[:, None]
_MAX_TRIALS = 260
_MIN_TRIALS = 8
_TREND_DAMPING = 0.8
# A rule whose past errors were 7% larger than another's gets half of its weight.
_WEIGHT_POWER = 10
_WIDENING = 2.0
_MARGIN_LIMITS = (1e-9, 6.0)


def reference_interval(history: Mapping[date, float], target: date, step: float) -> Interval:
    """Return a finite 90% interval, of non-zero width, for the period that ends on `target`.

    Args:
        history: Each period's last day, and its figure as known at the cutoff. It needs two
            figures or more, and may have any spacing, gaps, zeros and negative figures.
        target: The last day of the period to forecast.
        step: The precision at which the figures are published: the question's `log_floor`.

    >>> history = {date(year, 12, 31): 100 * 1.1 ** (year - 2010) for year in range(2010, 2025)}
    >>> interval = reference_interval(history, date(2025, 12, 31), step=1)
    >>> interval.lower < 100 * 1.1**15 < interval.upper
    True
    """
    if len(history) < 2:
        raise ValueError("A reference forecast needs at least two figures.")
    days, figures = _as_arrays(history)
    scale = _scale(days, figures, step)
    values = np.arcsinh(figures / scale)
    weekday_effects = _weekday_effects(days, values)
    series = _TransformedSeries(days, values - weekday_effects[days.astype(int) % 7])

    horizon = max(target.toordinal() - days[-1], 1)
    centre, trials = _combined_forecast(series, horizon)
    margin = _margin(series, trials, horizon, resolution=step / (scale * np.cosh(centre)))
    centre += weekday_effects[target.toordinal() % 7]

    # The outcome is rounded to the step, which can carry it half a step either way.
    lower = float(scale * np.sinh(centre - margin) - step / 2)
    upper = float(scale * np.sinh(centre + margin) + step / 2)
    if figures.min() >= 0:
        return Interval(max(lower, 0.0), max(upper, step / 2))
    return Interval(lower, upper)


class _TransformedSeries:
    """Holds transformed figures by day number, oldest first."""

    def __init__(self, days: Floats, values: Floats) -> None:
        self.days, self.values = days, values
        self.spacing = float(np.median(np.diff(days)))
        self._totals = np.concatenate([[0], np.cumsum(values)])

    def mean(self, ends: Floats, before: float, after: float = 0) -> Floats:
        """Return the mean in a window of days around each end, or NaN where it holds no figure."""
        first = np.searchsorted(self.days, ends - before, side="right")
        stop = np.searchsorted(self.days, ends + after, side="right")
        totals = self._totals[stop] - self._totals[first]
        means: Floats = totals / np.where(stop > first, stop - first, np.nan)
        return means

    def recency_weights(self, days: Floats, half_life: float, min_periods: int = 5) -> Floats:
        """Return weights that halve every `half_life` days, or `min_periods` if that is longer."""
        half_life = max(half_life, min_periods * self.spacing)
        weights: Floats = 0.5 ** ((self.days[-1] - days) / half_life)
        return weights


class _Trials(NamedTuple):
    """Holds the combined rules' past forecasts, newest first: the days forecast, and the errors."""

    days: Floats
    errors: Floats


def _as_arrays(history: Mapping[date, float]) -> tuple[Floats, Floats]:
    ends = sorted(history)
    first = bisect_left(ends, ends[-1].toordinal() - _YEARS_READ * _YEAR, key=date.toordinal)
    ends = ends[-max(len(ends) - first, _MIN_FIGURES_READ) :]
    days = np.fromiter(map(date.toordinal, ends), float)
    return days, np.fromiter(map(history.__getitem__, ends), float)


def _scale(days: Floats, figures: Floats, step: float) -> float:
    """Return the size below which arcsinh is nearly linear, and above which it is a logarithm.

    A series that has lately been negative, such as a temperature, moves by amounts and not by
    ratios, so it is kept in the linear part.
    """
    recent = figures[-max(24, int(np.sum(days > days[-1] - 2 * _YEAR))) :]
    return 4 * step if recent.min() >= 0 else 3 * float(np.abs(figures).mean())


def _weekday_effects(days: Floats, values: Floats) -> Floats:
    """Return how far each day of the week lies above its week's mean, for a daily series."""
    if len(days) < 21 or np.median(np.diff(days)) >= 4:
        return np.zeros(7)
    above_week = (values[3:-3] - np.convolve(values, np.ones(7) / 7, "valid"))[-_YEAR:]
    weekdays = days[3:-3][-_YEAR:].astype(int) % 7
    return np.bincount(weekdays, above_week, 7) / (np.bincount(weekdays, minlength=7) + 1.0)


def _combined_forecast(series: _TransformedSeries, horizon: float) -> tuple[float, _Trials]:
    """Return the weighted average of the rules' forecasts, and that average's past errors."""
    days = series.days
    origins, targets = _trial_positions(series, horizon)
    forecasts = _rule_forecasts(
        series, np.append(days[origins], days[-1]), np.append(days[targets], days[-1] + horizon)
    )
    # A short history has only trials at shorter horizons, whose errors would be too small.
    stretch = np.maximum(horizon / (days[targets] - days[origins]), 1) ** (1 / 3)
    errors = (series.values[targets] - forecasts[:, :-1]) * stretch
    losses = np.abs(errors) @ series.recency_weights(days[targets], 2 * _YEAR) + 1e-12
    weights = (losses.min() / losses) ** _WEIGHT_POWER
    weights /= weights.sum()
    reach = _MARGIN_LIMITS[1]
    centre = np.clip(
        weights @ forecasts[:, -1], series.values.min() - reach, series.values.max() + reach
    )
    return float(centre), _Trials(days[targets], np.abs(weights @ errors))


def _trial_positions(
    series: _TransformedSeries, horizon: float
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the positions of pairs of past figures that lie `horizon` days apart, newest first."""
    about_weekly = max(1, int(6.9 / series.spacing))
    targets = np.arange(len(series.days) - 1, 0, -about_weekly)[:_MAX_TRIALS]
    wanted = series.days[targets] - horizon + series.spacing / 2
    origins = np.searchsorted(series.days, wanted, side="right") - 1
    count = max(int(np.sum(origins >= 0)), _MIN_TRIALS)
    return np.clip(origins, 0, targets - 1)[:count], targets[:count]


def _rule_forecasts(series: _TransformedSeries, origins: Floats, targets: Floats) -> Floats:
    """Return a row for each rule, with its forecast of each target day from each origin day."""
    half = series.spacing / 2
    ahead = targets - origins
    yearly_slopes = _slopes(series, origins - _YEARS_BACK + _YEAR, _YEAR, window=45 + half)
    usual_slope = _mean_of_years(yearly_slopes)
    last_year = _slopes(series, origins, max(_YEAR, 4 * half), window=45 + half)
    trend = _TREND_DAMPING * np.nan_to_num(last_year)
    at_target = series.mean(targets - _YEARS_BACK, max(7, half), max(7, half))

    rules = []
    # The level is the latest figure, the mean of a month, or the mean of a year.
    for window in (half, max(30, 4 * half) - half, max(_YEAR, 16 * half) - half):
        level = series.mean(origins, window)
        level_age = ahead + (window - half) / 2
        at_origin = series.mean(origins - _YEARS_BACK, max(window, 3.5), min(half, 3.5))
        season = _mean_of_years(at_target - at_origin - usual_slope * level_age)
        drift = trend * level_age
        rules += [level, level + season, level + drift, level + season + drift]
    momentum = _slopes(series, origins, max(45, 4 * half), window=max(half, 2))
    return np.array([*rules, rules[0] + np.nan_to_num(momentum) * ahead / 2])


def _slopes(series: _TransformedSeries, ends: Floats, span: float, window: float) -> Floats:
    """Return the daily change over the `span` days before each end, between means of `window`."""
    earlier = series.mean(ends - span, window, min(series.spacing / 2, window))
    return (series.mean(ends, window) - earlier) / span


def _mean_of_years(by_year: Floats) -> Floats:
    """Return the mean of each column without its NaNs, or 0 where there is nothing else."""
    means: Floats = np.nansum(by_year, axis=0) / np.maximum(np.isfinite(by_year).sum(axis=0), 1)
    return means


def _margin(
    series: _TransformedSeries, trials: _Trials, horizon: float, resolution: float
) -> float:
    """Return half of the interval's width. `resolution` is one step, on the transformed scale."""
    least = resolution / 4
    recent_error = least + np.average(
        trials.errors, weights=series.recency_weights(trials.days, half_life=180)
    )
    median_error = least + np.median(trials.errors[:60])
    # The powers sum to just under 1, since very small and very large errors both tend not to last.
    typical_error = recent_error**0.73 * median_error**0.19

    moves, days = np.abs(np.diff(series.values)), series.days[1:]
    latest_move = least + np.average(moves, weights=series.recency_weights(days, 30, min_periods=3))
    usual_move = least + np.average(moves, weights=series.recency_weights(days, 180))
    turbulence = np.sqrt(latest_move / usual_move)

    # Trials overlap where the horizon is longer than the time between them.
    overlap = max(horizon, series.spacing) / max(series.spacing, 7)
    independent_trials = series.recency_weights(trials.days, 2 * _YEAR).sum() / overlap
    caution = 1 + 0.75 / (1 + independent_trials)
    return float(np.clip(_WIDENING * typical_error * turbulence * caution, *_MARGIN_LIMITS))
