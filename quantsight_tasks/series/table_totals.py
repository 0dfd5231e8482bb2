"""Finds the series of a user's table that are totals of its others."""

import re

import pandas as pd

from quantsight_tasks.series.eligibility import MIN_FIGURES

MIN_SHARE_ADDING_UP = 0.75
_TOTAL = re.compile(
    r"(?i:(?:grand |sub)?totals?|overall)|[Aa]ll|(?:[Tt]otal|[Aa]ll) [a-z].*|.+ total"
)
# So is "All Regions", but not "All Saints", which only its size can tell.
_MAYBE_TOTAL = re.compile(r"(?:total|all) .+|.+ total", re.I)


def find_totals(
    rows: pd.DataFrame, known: pd.DataFrame, labels: list[str], step: float
) -> dict[str, list[str]]:
    """Return each label's values that are called a total, or are the sum of its others.

    Args:
        rows: The table's rows, of which only the labels are read.
        known: Those published by the cutoff, so that no outcome decides what is asked.
        labels: The columns that tell series apart.
        step: What the figures are rounded to.
    """
    if "release" in known:
        known = known.sort_values("release")
    known = known.drop_duplicates(["end", *labels], keep="last")
    totals = {}
    for label in labels:
        named = _called_totals(rows, known, label)
        if names := named + _sums(known[~known[label].isin(named)], label, labels, step):
            totals[label] = names
    return totals


def _called_totals(rows: pd.DataFrame, known: pd.DataFrame, label: str) -> list[str]:
    every = sorted(map(str, rows[label].unique()))
    largest = known["value"].abs().astype(float).groupby(known[label]).mean().nlargest(1).index
    names = [
        name
        for name in every
        if _TOTAL.fullmatch(name) or (_MAYBE_TOTAL.fullmatch(name) and name in largest)
    ]
    return names if len(names) < len(every) else []


def _sums(rows: pd.DataFrame, label: str, labels: list[str], step: float) -> list[str]:
    """Return the values that are the rounded sum of two or more others in most periods."""
    # A column that follows from this one, as a country's code does, divides nothing further.
    others = [one for one in labels if rows.groupby(label)[one].nunique().max() > 1]
    rows = rows[rows["value"] != 0]
    period = rows.groupby(["end", *others])["value"]
    count, size = period.transform("size"), rows["value"].abs()
    rounding = (count * step / 2).clip(size / 1000, size / 100)
    adds_up = (period.transform("sum") - 2 * rows["value"]).abs() <= rounding
    found = adds_up[count > 2].groupby(rows[label]).agg(["sum", "mean"])
    is_sum = (found["sum"] >= MIN_FIGURES) & (found["mean"] > MIN_SHARE_ADDING_UP)
    return list(map(str, found.index[is_sum]))
