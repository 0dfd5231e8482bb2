"""Searches an index of format 1, which ranks by meaning alone.

Published results depend on this order, so it must not change.
"""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np

from quantsight_tasks.retrieval import wikipedia
from quantsight_tasks.retrieval.articles import Article, article_key, day_of_key, rows_between
from quantsight_tasks.retrieval.embedders import Vectors
from quantsight_tasks.retrieval.store import Store, date_filter

CHUNKS_PER_ARTICLE = 2

# The earliest chunks are searched exactly: this many, or a share of the index up to a maximum.
_MIN_EXACT, _EXACT_SHARE, _MAX_EXACT = 5_000, 0.25, 20_000
# Approximate search is least sure of its furthest results, so choose from a deeper pool.
_POOL = 30
_WIDENING = 4


class MeaningOnlyRanking:
    """Ranks by the distance between vectors, with at most two chunks from one article."""

    def __init__(self, store: Store) -> None:
        self._store, self._manifest, self._lock = store, store.manifest, Lock()
        self._exact_chunks = max(_MIN_EXACT, min(_MAX_EXACT, _EXACT_SHARE * store.manifest.chunks))

    def best(
        self, query: str, vector: Vectors, cutoff: date, count: int, since: date | None
    ) -> list[str]:
        """Return the ids of the nearest chunks from `since` to `cutoff`, nearest first."""
        first_day = since or date.min
        by_day = self._manifest.chunks_by_day
        eligible = sum(chunks for day, chunks in by_day.items() if first_day <= day <= cutoff)
        if not eligible:
            return []
        if self._manifest.chunks_until(cutoff) <= self._exact_chunks:
            return _varied(self._exactly_nearest(vector, first_day, cutoff), count)
        total, pool = self._manifest.chunks, max(_POOL, 3 * count)
        # The number of ids that can be fetched in the time that Chroma's date filter takes.
        cost_of_filter = eligible // 3 + total // 100
        fetch = math.ceil(2 * pool * total / eligible)
        while fetch <= cost_of_filter:
            found = self._nearest(vector, fetch)
            ranked = [chunk for chunk in found if first_day <= day_of_key(chunk) <= cutoff]
            if len(ranked) >= pool and _is_varied(best := _varied(ranked, count)):
                return best
            fetch *= _WIDENING
        fetch = pool
        while True:
            best = _varied(self._nearest(vector, fetch, date_filter(cutoff, since)), count)
            if fetch >= eligible or (len(best) == count and _is_varied(best)):
                return best
            fetch *= _WIDENING

    def passages(self, ids: list[str]) -> list[Article]:
        return self._store.passages(ids)

    def wikipedia_passages(self) -> list[Article]:
        """Return the chunks whose source is Wikipedia, which this format lets Chroma match."""
        return self.passages(self._store.ids_where({"source": wikipedia.SOURCE}))

    def _nearest(self, vector: Vectors, fetch: int, where: Any = None) -> list[str]:
        return [chunk for _, chunk in self._store.nearest(vector, fetch, where)]

    def _exactly_nearest(self, vector: Vectors, first_day: date, cutoff: date) -> Iterator[str]:
        with self._lock:
            ids, vectors = self._earliest
        rows = rows_between(ids, first_day, cutoff)
        order = np.argsort(-(vectors[rows.start : rows.stop] @ vector), kind="stable")
        return (ids[rows[place]] for place in order)

    @cached_property
    def _earliest(self) -> tuple[list[str], Vectors]:
        """Read the ids and vectors of the days that are searched exactly."""
        days = sorted(self._manifest.chunks_by_day)
        fitting = bisect_right(days, self._exact_chunks, key=self._manifest.chunks_until)
        ids = self._store.ids_where(date_filter(days[fitting - 1]))
        return ids, self._store.unit_vectors(ids)


def _varied(ranked: Iterable[str], count: int) -> list[str]:
    """Return the first chunks, with an article's further ones only if too few others are left."""
    seen: Counter[str] = Counter()
    best: list[str] = []
    spare: list[str] = []
    for chunk in ranked:
        seen[article_key(chunk)] += 1
        (best if seen[article_key(chunk)] <= CHUNKS_PER_ARTICLE else spare).append(chunk)
        if len(best) == count:
            break
    return (best + spare)[:count]


def _is_varied(chunks: list[str]) -> bool:
    return max(Counter(map(article_key, chunks)).values()) <= CHUNKS_PER_ARTICLE
