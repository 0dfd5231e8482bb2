"""Computes figures with their 95% intervals, as the columns `x`, `x_low` and `x_high`."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.ranking_score import BY_MLIS, ranking_score
from quantsight_tasks.analysis.statistics import (
    Alternative,
    ratio_interval,
    share_interval,
    sign_flip_test,
)
from quantsight_tasks.scores import Floats, cluster_totals, smooth_log

# One row of a table, by column name.
TableRow = dict[str, Any]


def with_interval(
    name: str, value: float = math.nan, low: float = math.nan, high: float = math.nan
) -> TableRow:
    """Return a figure's three columns. What is not given is missing."""
    return {name: float(value), col.low(name): float(low), col.high(name): float(high)}


def mean_of(name: str, values: ArrayLike, rows: pd.DataFrame) -> TableRow:
    """Return the mean of one value for each of `rows`."""
    return ratio_of(name, values, np.ones(len(rows)), rows)


def share_of(name: str, hits: ArrayLike, rows: pd.DataFrame) -> TableRow:
    """Return the share of `rows` that are hits."""
    if rows.empty:
        return with_interval(name)
    totals, sizes = cluster_totals(rows[col.CLUSTER], hits, np.ones(len(rows)))
    return with_interval(name, totals.sum() / len(rows), *share_interval(totals, sizes))


def ratio_of(name: str, above: ArrayLike, below: ArrayLike, rows: pd.DataFrame) -> TableRow:
    """Return the ratio of two sums over `rows`."""
    tops, bottoms = cluster_totals(rows[col.CLUSTER], above, below)
    if not bottoms.sum() > 0:
        return with_interval(name)
    return with_interval(name, tops.sum() / bottoms.sum(), *ratio_interval(tops, bottoms))


def skill_of(name: str, rows: pd.DataFrame, rival: str) -> TableRow:
    """Return 1 − the mean score ÷ the mean of the column `rival`, over the rows that have one."""
    rows = rows[rows[rival].notna()]
    ratio, low, high = ratio_of(
        "ratio", rows[ranking_score(rows).column], rows[rival], rows
    ).values()
    return with_interval(name, 1 - ratio, 1 - high, 1 - low)


def scaled_mlis(rows: pd.DataFrame) -> TableRow:
    """Return the scaled MLIS, over the rows whose question has a reference."""
    rows = rows[rows[col.SCALED_MLIS].notna()]
    return mean_of(col.SCALED_MLIS, rows[col.SCALED_MLIS], rows)


def scaled_scores(rows: pd.DataFrame) -> TableRow:
    """Return the scaled MLIS and, on a board of quantiles, the scaled WIS."""
    scaled, known = ranking_score(rows).scaled, rows[rows[col.SCALED_MLIS].notna()]
    own = {} if scaled == col.SCALED_MLIS else mean_of(scaled, known[scaled], known)
    return scaled_mlis(rows) | own


def headline(rows: pd.DataFrame) -> TableRow:
    """Return the number of questions, coverage, MLIS and, on a board of quantiles, WIS."""
    has_wis = ranking_score(rows) != BY_MLIS
    return {
        col.QUESTIONS: rows[col.SAMPLE_ID].nunique(),
        **share_of(col.COVERAGE, rows[col.COVERAGE], rows),
        **mean_of(col.MLIS, rows[col.MLIS], rows),
        **(mean_of(col.WIS, rows[col.WIS], rows) if has_wis else {}),
    }


def p_values(
    gaps: Sequence[tuple[ArrayLike, pd.DataFrame]], alternative: Alternative = "two-sided"
) -> Floats:
    """Test whether each list of paired differences, given with its rows, has a mean of zero."""
    totals = [
        pd.Series(np.asarray(values, dtype=float)).groupby(rows[col.CLUSTER].to_numpy()).sum()
        for values, rows in gaps
    ]
    if not totals:
        return np.ones(0)
    return sign_flip_test(pd.concat(totals, axis="columns", sort=True).fillna(0), alternative)


def summarise(
    rows: pd.DataFrame, by: Sequence[str], figures: Callable[[pd.DataFrame], TableRow] = headline
) -> pd.DataFrame:
    """Return a row of `figures` for each group, in the order that the groups first appear."""
    return pd.DataFrame(
        dict(zip(by, key, strict=True)) | figures(group)
        for key, group in rows.groupby(list(by), sort=False)
    )


def answered_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that hold an interval."""
    return rows[rows[col.ANSWERED] == 1]


def on_log_scale(rows: pd.DataFrame, *columns: str) -> list[Floats]:
    """Return `columns` on the scale that they are scored on. A missing value stays NaN."""
    return [smooth_log(rows[column], rows[col.LOG_FLOOR]) for column in columns]
