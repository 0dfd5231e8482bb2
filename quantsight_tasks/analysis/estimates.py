"""Figures with their 95% intervals, as the columns `x`, `x_low` and `x_high`."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from quantsight_tasks.scoring.formulas import Floats, smooth_log
from quantsight_tasks.scoring.uncertainty import clustered_mean

Figures = dict[str, Any]


def with_interval(name: str, value: float, low: float, high: float) -> Figures:
    return {name: float(value), f"{name}_low": float(low), f"{name}_high": float(high)}


def mean_of(
    name: str, values: ArrayLike, rows: pd.DataFrame, least: float = 0, most: float = math.inf
) -> Figures:
    """The interval is kept within what the figure can be."""
    estimate = clustered_mean(values, rows["cluster"])
    low, high = estimate.interval()
    return with_interval(name, estimate.mean, max(low, least), min(high, most))


def share_of(name: str, hits: ArrayLike, rows: pd.DataFrame) -> Figures:
    """All hits or all misses have no spread, so they get the exact binomial interval."""
    estimate = clustered_mean(hits, rows["cluster"])
    low, high = estimate.interval()
    if estimate.mean in (0, 1) and not math.isnan(estimate.stderr):
        margin = 1 - 0.025 ** (1 / rows["sample_id"].nunique())
        low, high = estimate.mean - margin, estimate.mean + margin
    return with_interval(name, estimate.mean, max(low, 0), min(high, 1))


def ratio_of(
    name: str,
    above: "pd.Series[float]",
    below: "pd.Series[float]",
    rows: pd.DataFrame,
    most: float = math.inf,
) -> Figures:
    """The ratio of two means, with its error by linearisation."""
    if not below.mean() > 0:
        return with_interval(name, math.nan, math.nan, math.nan)
    ratio = above.mean() / below.mean()
    return mean_of(name, ratio + (above - ratio * below) / below.mean(), rows, most=most)


def headline(rows: pd.DataFrame) -> Figures:
    return {
        "questions": rows["sample_id"].nunique(),
        **share_of("coverage", rows["coverage"], rows),
        **mean_of("mlis", rows["mlis"], rows),
    }


def summarise(
    rows: pd.DataFrame, by: Sequence[str], figures: Callable[[pd.DataFrame], Figures] = headline
) -> pd.DataFrame:
    """A row of figures for each group, in the order that the groups first appear."""
    return pd.DataFrame(
        dict(zip(by, key, strict=True)) | figures(group)
        for key, group in rows.groupby(list(by), sort=False)
    )


def answered(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["answered"] == 1]


def logs_of(rows: pd.DataFrame) -> tuple[Floats, Floats, Floats]:
    """The bounds and the truth on the scale that they are scored on. No answer gives NaN."""
    lower, upper, truth = (
        smooth_log(rows[c], rows["log_floor"]) for c in ("lower", "upper", "truth")
    )
    return lower, upper, truth
