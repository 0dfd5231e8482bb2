"""Choosing and ordering questions. Nothing here can see an outcome's value."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import date
from itertools import zip_longest
from typing import NamedTuple, TypeVar

from quantsight_tasks.authoring.lots import lot

MAX_PER_SERIES = 5
# Every series gives this many before any gives more, which keeps the corpus small and varied.
FIRST_PER_SERIES = 3

T = TypeVar("T")


class Candidate(NamedTuple):
    series: str
    end: date
    measure: str
    cluster: str
    domain: str


def choose(candidates: Iterable[Candidate], count: int, seed: int) -> list[Candidate]:
    """Clusters take turns, and so do the measures within one. Any first rows are a fair sample."""
    clusters = [
        _take_turns(_queue(measure, seed) for measure in _groups(cluster, lambda c: c.measure))
        for cluster in _groups(candidates, lambda c: c.cluster)
    ]
    clusters.sort(key=lambda queue: lot(seed, queue[0].cluster))
    chosen = sorted(_take_turns(clusters)[:count], key=lambda c: lot(seed, c.series, c.end))
    return _spread(_groups(chosen, lambda c: c.domain))


def _queue(measure: list[Candidate], seed: int) -> list[Candidate]:
    picks = [_across_horizons(series, seed) for series in _groups(measure, lambda c: c.series)]
    picks.sort(key=lambda series: lot(seed, series[0].series))
    first = [candidate for series in picks for candidate in series[:FIRST_PER_SERIES]]
    return first + _take_turns(series[FIRST_PER_SERIES:] for series in picks)


def _across_horizons(series: list[Candidate], seed: int) -> list[Candidate]:
    """One period from each fifth of the window."""
    periods = sorted(series)
    stretches = _groups(periods, lambda c: str(periods.index(c) * MAX_PER_SERIES // len(periods)))
    picks = [min(stretch, key=lambda c: lot(seed, c.series, c.end)) for stretch in stretches]
    return sorted(picks, key=lambda c: lot(seed, "order", c.series, c.end))


def _groups(items: Iterable[T], key: Callable[[T], str]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return [groups[name] for name in sorted(groups)]


def _take_turns(queues: Iterable[list[T]]) -> list[T]:
    return [item for turn in zip_longest(*queues) for item in turn if item is not None]


def _spread(groups: Iterable[list[T]]) -> list[T]:
    """Merge so that each group is spaced evenly, and appears near the start."""
    placed = [(n / len(group), item) for group in groups for n, item in enumerate(group)]
    return [item for _, item in sorted(placed, key=lambda pair: pair[0])]
