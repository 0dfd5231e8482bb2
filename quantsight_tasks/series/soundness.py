"""Finds the signs that a figure in a source's copy is not the outcome that was asked about."""

import math
import statistics
from collections.abc import Mapping
from datetime import date
from itertools import groupby, pairwise

from quantsight_tasks.records import Question
from quantsight_tasks.replies.numbers import format_number
from quantsight_tasks.scores import reference_width, smooth_log
from quantsight_tasks.series.periodic import looks_like_a_code
from quantsight_tasks.series.rules import FIGURES_FROZEN, SeriesRule
from quantsight_tasks.series.series import Series

# A figure is far out where it lies this many of the reference's log widths beyond a bound.
FAR_OUT = 2
# Within this many, it fits the reference.
NEAR = 0.5
# Known figures that all moved by one factor, and by more than this, are on another scale.
MAX_SHIFT = 0.02
# Revisions can move figures alike too. Up to this, the factor must be exact to tell them apart.
MAX_REVISION = 0.1
UNIT_FACTORS = (1e3, 1e6, 1e-3, 1e-6)
# A figure under this share of the least that was expected may be a part of its period's.
LOW_SHARE = 0.9
# So many figures before a repeat tell whether the series repeats by nature.
FIGURES_COMPARED = 100
ODDS_AGAINST_A_REPEAT = 50

Figures = Mapping[date, float]


def changed_series(question: Question, rule: SeriesRule, series: Series, figures: Figures) -> str:
    """Return how a series is no longer what the question asked about, or "" if it still is."""
    start, end = question.period_start, question.resolution_date
    assert end, "a question about a series has a period"
    if series.unit.split() != question.unit.split() and not rule.key:
        return f"the series is now declared in {series.unit!r}, not {question.unit!r}"
    revises, step = series.source.revises(series.measure), series.measure.step
    recent = dict(sorted(rule.figures.items())[-FIGURES_FROZEN:])
    if factor := (
        _rescaling(rule.figures, figures, step, MAX_SHIFT, MAX_REVISION if revises else MAX_SHIFT)
        or _rescaling(recent, figures, step, MAX_REVISION, math.inf)
    ):
        return f"the figures that were known when it was asked are now {factor} times as large"
    has_shorter_periods = series.measure.period not in ("day", "irregular") and any(
        (start or end) <= other < end for other in figures
    )
    # A bulletin may name a year by another day than its last.
    frozen = rule.figures if rule.key or series.measure.period != "year" else {}
    spanned = [day for day in frozen if min(figures, default=end) <= day]
    has_longer_periods = sum(day not in figures for day in spanned) > len(spanned) / 2
    if start != series.measure.calendar.start(end) or has_shorter_periods or has_longer_periods:
        return "the series' periods are no longer those that were asked about"
    if end in series.part_periods:
        return "its row is dated unlike the others, so it may be one day's"
    return ""


def wrong_figure(question: Question, rule: SeriesRule, value: float, figures: Figures) -> str:
    """Return why a figure looks like a fault that reading it again would not reveal, or ""."""
    lower, end = question.reference_lower, question.resolution_date
    is_followed = any(later for day, later in figures.items() if end and day > end)
    if not value and (lower or 0) > 0 and 0 not in rule.figures.values() and not is_followed:
        return "it is zero and no later figure follows, so it may be a placeholder"
    is_well_outside = _widths_outside(question, value) > NEAR
    if looks_like_a_code(value) and is_far_out(question, value):
        return "it is far outside the reference, and looks like a code for a gap"
    if is_well_outside and rule.figures and figures.keys().isdisjoint(rule.figures):
        return (
            "it is well outside the reference, and no known figure is there to check its scale by"
        )
    if is_well_outside and end and _is_beside_a_gap(end, rule, figures):
        return "it is well outside the reference and beside a gap, so it may cover a longer period"
    return ""


def is_low(question: Question, value: float, figures: Figures) -> bool:
    """Return whether a figure is well below the reference interval, or each of the last seven."""
    end, lower = question.resolution_date, question.reference_lower
    recent = [figure for day, figure in figures.items() if end and day < end][-7:]
    return 0 <= value < LOW_SHARE * max(lower or 0, min(recent, default=0))


def is_carried_forward(end: date, figures: Figures, step: float) -> bool:
    """Return whether a period's figure repeats the one before, in a run that chance hardly gives.

    One repeat is put down to chance once the series moves on. Zeros have a rule of their own.
    """
    runs = [list(days) for _, days in groupby(sorted(figures), figures.get)]
    place = next((place for place, days in enumerate(runs) if end in days[1:]), 0)
    if place < 3 or not figures[end]:
        return False
    past, repeats = runs[max(0, place - FIGURES_COMPARED) : place], len(runs[place]) - 1
    repeated = sum(len(days) > 1 for days in past)
    # With few figures, small moves or coarse rounding, a first repeat is only a matter of time.
    steps = [round(figures[days[0]] / step) for days in past]
    move = statistics.median(abs(b - a) for a, b in pairwise(steps)) / (math.gcd(*steps) or 1)
    if not repeated and len(past) + 4 * move > ODDS_AGAINST_A_REPEAT:
        return repeats > 1 or place == len(runs) - 1
    return repeats >= 3 and max(repeated, 1) <= len(past) / 20


def other_unit(question: Question, unrounded: float) -> str:
    """Return how a far-out figure would fit the reference in another unit, or "" if it wouldn't."""
    for factor in UNIT_FACTORS if unrounded else ():
        if _widths_outside(question, unrounded * factor) < NEAR:
            return f"it fits the reference only when multiplied by {format_number(factor)}"
    return ""


def is_far_out(question: Question, value: float) -> bool:
    """Return whether a figure lies far outside the question's reference interval."""
    return _widths_outside(question, value) > FAR_OUT


def readings_agree(question: Question, one: float, other: float) -> bool:
    """Return whether two readings of a figure differ by less than the reference's width."""
    first, second = smooth_log([one, other], question.log_floor).tolist()
    return bool(abs(first - second) <= reference_width(question))


def _is_beside_a_gap(end: date, rule: SeriesRule, figures: Figures) -> bool:
    """Return whether a period lies much further from a neighbour than the last known ones did."""
    usual = [later - day for day, later in pairwise(sorted(rule.figures)[-FIGURES_FROZEN:])]
    beside = [later - day for day, later in pairwise(sorted(figures)) if end in (day, later)]
    return bool(usual and beside) and max(beside) > 1.5 * max(usual)


def _widths_outside(question: Question, value: float) -> float:
    if question.reference_lower is None or question.reference_upper is None:
        return 0
    values = [question.reference_lower, question.reference_upper, value]
    lower, upper, figure = smooth_log(values, question.log_floor).tolist()
    return float(max(lower - figure, figure - upper, 0) / reference_width(question))


def _rescaling(
    known: Figures, figures: Figures, step: float, least_if_exact: float, least_if_even: float
) -> str | None:
    """Return the factor by which most known figures moved alike, if it is far enough from 1."""
    pairs = [(old, figures[end]) for end, old in known.items() if old and end in figures]
    moved = [(old, new) for old, new in pairs if abs(new - old) > 1.5 * step]
    if len(moved) <= len(pairs) / 2:
        return None
    factor = statistics.median(new / old for old, new in moved)
    unevenness = statistics.median(abs(new / old - factor) for old, new in moved)
    exact = sum(abs(new - old * factor) <= step for old, new in moved)
    least = least_if_exact if exact > len(pairs) / 2 else least_if_even
    return f"{factor:.3g}" if abs(factor - 1) > max(least, 4 * unevenness) else None
