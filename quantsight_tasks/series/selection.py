"""Chooses the series and periods to ask about, and their order.

Everything is judged on what the cutoff knew. Nothing here looks at an outcome's value.
"""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import date, timedelta
from itertools import pairwise, zip_longest
from typing import NamedTuple, TypeVar

from quantsight_tasks.hashing import shuffle_key
from quantsight_tasks.series.declaration import Source
from quantsight_tasks.series.history import KnownSeries
from quantsight_tasks.series.wording import write_bulletins

# Each domain is served first, up to this share of a set.
_MIN_DOMAIN_SHARE = 0.06
# A domain or a cluster goes past these shares only if nothing else is left to ask.
_MAX_DOMAIN_SHARE = 0.22
_MAX_CLUSTER_SHARE = 0.035
# About one series in this many that the corpus covers is never asked about.
_UNASKED_EVERY = 5

MIN_FIGURES = 3
_RECENT_FIGURES = 12
_MAX_DAYS_OVERDUE = 100
# An open question waits on its source, which must therefore be up to date and seldom skip.
_MAX_DAYS_OVERDUE_IF_OPEN = 31
_MIN_SHARE_PUBLISHED_IF_OPEN = 0.8
# A figure may be this late before its series is stale, which allows for weekends and holidays.
DAYS_OF_GRACE = 7

T = TypeVar("T")


class Candidate(NamedTuple):
    """Holds a possible question: a series as known at a cutoff, and a period's last day."""

    known: KnownSeries
    end: date


# Gives the last days of the periods of a series that may be asked about.
Periods = Callable[[KnownSeries], list[date]]


def covered_series(every: Iterable[KnownSeries], size: int, seed: int) -> list[KnownSeries]:
    """Return the series that fit a corpus of about `size` bulletins. Clusters take turns.

    Questions are drawn from these afterwards, so the corpus can't hint at what is asked.
    """
    useful = [known for known in every if not _reason_left_out(known)]
    askable = {known.series.id for known in useful if not reason_not_asked(known)}
    places: dict[str, int] = {}
    for is_asked, pace in [(True, 1), (False, _UNASKED_EVERY - 1)]:
        group = [known for known in useful if (known.series.id in askable) == is_asked]
        in_turn = round_robin(_cluster_queues(group, seed))
        places |= {known.series.id: n * pace for n, known in enumerate(in_turn)}
    covered = []
    for known in sorted(useful, key=lambda known: (places[known.series.id], known.series.id)):
        if size <= 0:
            break
        size -= sum(1 for _ in write_bulletins(known))
        covered.append(known)
    return covered


def rank_candidates(
    askable: Iterable[KnownSeries], periods: Periods, per_series: int, seed: int
) -> list[Candidate]:
    """Return one cutoff's candidates in the order in which they are to be taken.

    Clusters take turns, and within a cluster every series is asked once before any is asked twice.
    """
    clusters = [
        round_robin(
            [Candidate(known, end) for end in _across_horizons(known, periods, per_series, seed)]
            for known in cluster
        )
        for cluster in _cluster_queues(askable, seed)
    ]
    return round_robin(clusters)


def choose(ranked: Sequence[Candidate], count: int, seed: int) -> list[Candidate]:
    """Take `count` of the ranked candidates, in an order whose first rows are a fair sample."""
    domains: Counter[str] = Counter()
    clusters: Counter[str] = Counter()
    priorities = []
    for known, _ in ranked:
        domain, cluster = known.series.source.domain, known.series.cluster
        domains[domain] += 1
        clusters[cluster] += 1
        is_served = domains[domain] > count * _MIN_DOMAIN_SHARE
        is_full = domains[domain] > count * _MAX_DOMAIN_SHARE
        priorities.append((clusters[cluster] > count * _MAX_CLUSTER_SHARE, is_full, is_served))
    places = sorted(range(len(ranked)), key=priorities.__getitem__)[:count]
    chosen = sorted(
        (ranked[n] for n in places),
        key=lambda c: shuffle_key(seed, c.known.series.id, c.end, c.known.day),
    )
    return _spread_evenly(_groups(chosen, lambda c: c.known.series.source.domain))


def round_robin(queues: Iterable[Sequence[T]]) -> list[T]:
    """Return the first of each queue, then the second of each, and so on."""
    return [item for turn in zip_longest(*queues) for item in turn if item is not None]


def reason_not_asked(known: KnownSeries, *, for_training: bool = False) -> str:
    """Return why no question is asked about a series, or "" if it is worth asking about.

    A training set also asks about the series that a declaration keeps for the corpus.
    """
    series, measure = known.series, known.series.measure
    if reason := _reason_left_out(known):
        return reason
    is_listed = all(series.labels[label] in listed for label, listed in measure.ask_only.items())
    if not (for_training or (measure.asked and is_listed)):
        return "its declaration keeps it for the corpus"
    if measure.resets_in_month and not measure.change:
        return "it is a running total that starts again each year"
    recent = [figure.value for figure in known.comparable[-_RECENT_FIGURES:]]
    if sum(before == after for before, after in pairwise(recent)) > (len(recent) - 1) / 2:
        return "most of its figures equal the one before"
    steps = [abs(value) / measure.step for value in recent]
    lower_quartile, median, _ = statistics.quantiles(steps, method="inclusive")
    is_small = median < measure.min_steps or lower_quartile <= measure.min_steps / 2
    if measure.min_steps and is_small and not known.is_signed:
        return "its figures are so small that they are mostly noise"
    return ""


def coming_periods(known: KnownSeries, until: date) -> list[date]:
    """Return the periods on the series' calendar that start after the cutoff and end by `until`.

    A series that is behind, or often skips a period, has none: its questions would be void.
    """
    measure = known.series.measure
    if _days_overdue(known) > _MAX_DAYS_OVERDUE_IF_OPEN:
        return []
    if measure.scheduled or measure.period == "irregular":
        return [end for end in sorted(known.facts) if _is_askable(known, end, until)]
    recent = {figure.end for figure in known.comparable[-_RECENT_FIGURES:]}
    ends = measure.calendar.following(min(recent), until)
    if measure.period == "day":
        # A market's series has no weekends.
        weekdays = {figure.end.weekday() for figure in known.figures[-60:]}
        ends = [end for end in ends if end.weekday() in weekdays]
    past = [end for end in ends if end <= max(recent) and _is_on_calendar(known, end)]
    if len(recent.intersection(past)) < _MIN_SHARE_PUBLISHED_IF_OPEN * len(past):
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


def _cluster_queues(every: Iterable[KnownSeries], seed: int) -> list[list[KnownSeries]]:
    shuffled = sorted(every, key=lambda known: shuffle_key(seed, known.series.id))
    clusters = [
        round_robin(
            round_robin(_groups(source, lambda known: known.series.measure.name))
            for source in _groups(cluster, lambda known: known.series.source.name)
        )
        for cluster in _groups(shuffled, lambda known: known.series.cluster)
    ]
    return sorted(clusters, key=lambda queue: shuffle_key(seed, queue[0].series.cluster))


def _across_horizons(known: KnownSeries, periods: Periods, count: int, seed: int) -> list[date]:
    """Return one period from each of `count` equal stretches of the window."""
    ends, name = periods(known), f"{known.series.id} {known.day}"
    stretches = _groups(enumerate(ends), lambda pair: str(pair[0] * count // len(ends)))
    picks = [
        min(stretch, key=lambda pair: shuffle_key(seed, name, pair[1]))[1] for stretch in stretches
    ]
    return sorted(picks, key=lambda end: shuffle_key(seed, "order", name, end))


def _groups(items: Iterable[T], key: Callable[[T], str]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return [groups[name] for name in sorted(groups)]


def _spread_evenly(groups: Iterable[list[T]]) -> list[T]:
    """Merge so that each group is spaced evenly, and appears near the start."""
    placed = [(n / len(group), item) for group in groups for n, item in enumerate(group)]
    return [item for _, item in sorted(placed, key=lambda pair: pair[0])]


def _reason_left_out(known: KnownSeries) -> str:
    """Return why a series is of no use even to the corpus, or "" if it is of use."""
    if known.series.measure.retired:
        return "its declaration keeps it only to resolve earlier questions"
    if len(known.figures) < MIN_FIGURES:
        return f"it has fewer than {MIN_FIGURES} figures"
    if _days_overdue(known) > _MAX_DAYS_OVERDUE:
        return f"its figures stop at {known.figures[-1].end}"
    if len({figure.value for figure in known.comparable[-_RECENT_FIGURES:]}) == 1:
        return "its figures don't move"
    return ""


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
