"""Judges which series and periods are worth a question, only on what the cutoff knew."""

import statistics
from datetime import date, timedelta
from itertools import pairwise

from quantsight_tasks.series.declaration import Source
from quantsight_tasks.series.history import KnownSeries

MIN_FIGURES = 3
RECENT_FIGURES = 12
MAX_DAYS_OVERDUE = 100
# An open question waits on its source, which must therefore be up to date and seldom skip.
MAX_DAYS_OVERDUE_IF_OPEN = 31
MIN_SHARE_PUBLISHED_IF_OPEN = 0.8
# A figure may be this late before its series is stale, which allows for weekends and holidays.
DAYS_OF_GRACE = 7


def reason_left_out(known: KnownSeries) -> str:
    """Return why a series is of no use even to the corpus, or "" if it is of use."""
    if known.series.measure.retired:
        return "its declaration keeps it only to resolve earlier questions"
    if len(known.figures) < MIN_FIGURES:
        return f"it has fewer than {MIN_FIGURES} figures"
    if _days_overdue(known) > MAX_DAYS_OVERDUE:
        return f"its figures stop at {known.figures[-1].end}"
    if len({figure.value for figure in known.comparable[-RECENT_FIGURES:]}) == 1:
        return "its figures don't move"
    return ""


def reason_not_asked(known: KnownSeries, *, for_training: bool = False) -> str:
    """Return why no question is asked about a series, or "" if it is worth asking about.

    A training set also asks about the series that a declaration keeps for the corpus.
    """
    series, measure = known.series, known.series.measure
    if reason := reason_left_out(known):
        return reason
    is_listed = all(series.labels[label] in listed for label, listed in measure.ask_only.items())
    if not (for_training or (measure.asked and is_listed)):
        return "its declaration keeps it for the corpus"
    if measure.resets_in_month and not measure.change:
        return "it is a running total that starts again each year"
    steps = list(pairwise(figure.value for figure in known.comparable[-RECENT_FIGURES:]))
    if sum(before == after for before, after in steps) > len(steps) / 2:
        return "most of its figures equal the one before"
    recent = [abs(figure.value) / measure.step for figure in known.comparable[-RECENT_FIGURES:]]
    lower_quartile, median, _ = statistics.quantiles(recent, method="inclusive")
    is_small = median < measure.min_steps or lower_quartile <= measure.min_steps / 2
    if measure.min_steps and is_small and not known.is_signed:
        return "its figures are so small that they are mostly noise"
    return ""


def coming_periods(known: KnownSeries, until: date) -> list[date]:
    """Return the periods on the series' calendar that start after the cutoff and end by `until`.

    A series that is behind, or often skips a period, has none: its questions would be void.
    """
    measure = known.series.measure
    if _days_overdue(known) > MAX_DAYS_OVERDUE_IF_OPEN:
        return []
    if measure.scheduled or measure.period == "irregular":
        return [end for end in sorted(known.facts) if _is_askable(known, end, until)]
    recent = {figure.end for figure in known.comparable[-RECENT_FIGURES:]}
    ends = measure.calendar.following(min(recent), until)
    if measure.period == "day":
        # A market's series has no weekends.
        weekdays = {figure.end.weekday() for figure in known.figures[-60:]}
        ends = [end for end in ends if end.weekday() in weekdays]
    past = [end for end in ends if end <= max(recent) and _is_on_calendar(known, end)]
    if len(recent.intersection(past)) < MIN_SHARE_PUBLISHED_IF_OPEN * len(past):
        return []
    return [end for end in ends if _is_askable(known, end, until)]


def settled_periods(known: KnownSeries, until: date) -> list[date]:
    """Return the periods in the same window that have an outcome."""
    ends = [end for end in known.series.outcomes if known.day < end <= until]
    if known.series.measure.scheduled:
        ends = [end for end in ends if end in known.facts]
    return [end for end in ends if _is_askable(known, end, until)]


def next_due(known: KnownSeries) -> date | None:
    """Return the day on which the next figure to be asked about is due, if one is foreseen."""
    measure, last = known.series.measure, known.figures[-1].end
    if measure.scheduled:
        ends = sorted(end for end in known.facts if end > last)
    elif measure.period == "irregular":
        ends = [last + timedelta(days=measure.calendar.days)]
    else:
        ends = measure.calendar.following(last, last + timedelta(days=400))
    end = next((end for end in ends if _is_on_calendar(known, end)), None)
    return end and end + timedelta(days=known.series.source.lag_of(measure))


def is_stale(known: KnownSeries) -> bool:
    """Return whether the series' next figure is over a week late."""
    due = next_due(known)
    return bool(due and (known.day - due).days > DAYS_OF_GRACE)


def periods_due_by(known: KnownSeries, day: date, until: date) -> list[date]:
    """Return the coming periods that should be published by `day`. A stale series has none."""
    lag = timedelta(days=known.series.source.lag_of(known.series.measure))
    ends = coming_periods(known, min(until, day - lag))
    return ends if ends and not is_stale(known) else []


def fewest_days_to_due(source: Source) -> int:
    """Return the least time from a cutoff until one of the source's later periods is published."""
    end = date(2027, 2, 28)  # That of the shortest month
    return min(
        (end - measure.calendar.start(end)).days + 1 + source.lag_of(measure)
        for measure in source.measures
    )


def _days_overdue(known: KnownSeries) -> int:
    """Return how long ago the figure after the last known one should have been published."""
    measure, last = known.series.measure, known.figures[-1].end
    following = last + timedelta(days=measure.calendar.days)
    if measure.scheduled:
        following = min((end for end in known.facts if end > last), default=known.day)
    return (known.day - following).days - known.series.source.lag_of(measure)


def _is_askable(known: KnownSeries, end: date, until: date) -> bool:
    start = known.series.measure.calendar.start(end)
    return known.day < start and end <= until and _is_on_calendar(known, end)


def _is_on_calendar(known: KnownSeries, end: date) -> bool:
    measure = known.series.measure
    return end.month in measure.months_asked and measure.calendar.is_usual(end)
