"""Chooses and orders questions. Nothing here looks at an outcome's value."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from itertools import zip_longest
from typing import NamedTuple, TypeVar

from quantsight_tasks.hashing import shuffle_key
from quantsight_tasks.series.history import KnownSeries

# Each domain is served first, up to this share of a set.
MIN_DOMAIN_SHARE = 0.06
# A domain or a cluster goes past these shares only if nothing else is left to ask.
MAX_DOMAIN_SHARE = 0.22
MAX_CLUSTER_SHARE = 0.035

T = TypeVar("T")


class Candidate(NamedTuple):
    """Holds a possible question: a series as known at a cutoff, and a period's last day."""

    known: KnownSeries
    end: date


# Gives the last days of the periods of a series that may be asked about.
Periods = Callable[[KnownSeries], list[date]]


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
        priorities.append(
            (
                clusters[cluster] > count * MAX_CLUSTER_SHARE,
                domains[domain] > count * MAX_DOMAIN_SHARE,
                domains[domain] > count * MIN_DOMAIN_SHARE,
            )
        )
    places = sorted(range(len(ranked)), key=priorities.__getitem__)[:count]
    chosen = sorted(
        (ranked[n] for n in places),
        key=lambda c: shuffle_key(seed, c.known.series.id, c.end, c.known.day),
    )
    return _spread_evenly(_groups(chosen, lambda c: c.known.series.source.domain))


def shuffle_across_clusters(every: Iterable[KnownSeries], seed: int) -> list[KnownSeries]:
    """Shuffle series so that clusters take turns, and so do their sources and measures."""
    return round_robin(_cluster_queues(every, seed))


def round_robin(queues: Iterable[Sequence[T]]) -> list[T]:
    """Return the first of each queue, then the second of each, and so on."""
    return [item for turn in zip_longest(*queues) for item in turn if item is not None]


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
