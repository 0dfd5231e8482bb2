"""Exact search over an index's earliest chunks, held in memory.

Approximate search misses neighbours where few chunks pass the cutoff, and differs between two
builds of one corpus. A small index is searched exactly throughout.
"""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import date
from threading import Lock

import numpy as np

from quantsight_tasks.retrieval.articles import day_of_key
from quantsight_tasks.retrieval.embedders import Vectors
from quantsight_tasks.retrieval.store import Manifest, Store

SMALL_INDEX = 5_000
MAX_CHUNKS = 20_000
MAX_SHARE = 0.25


class EarliestChunks:
    def __init__(self, store: Store, manifest: Manifest) -> None:
        self._store, self._lock = store, Lock()
        self._ids: list[str] = []
        self._vectors = np.empty(0, dtype=np.float32)
        self.last_day = date.min
        room = max(SMALL_INDEX, min(MAX_CHUNKS, MAX_SHARE * manifest.chunks))
        self.count = 0
        for day, chunks in sorted(manifest.chunks_by_day.items()):
            if self.count + chunks > room:
                break
            self.last_day, self.count = day, self.count + chunks

    def ranked(self, vector: Vectors, cutoff: date) -> Iterator[str]:
        """The ids of the chunks up to the cutoff, nearest first."""
        with self._lock:
            if not self._ids:
                self._load()
        eligible = bisect_right(self._ids, cutoff, key=day_of_key)
        order = np.argsort(-(self._vectors[:eligible] @ vector), kind="stable")
        return (self._ids[place] for place in order)

    def _load(self) -> None:
        ids = sorted(self._store.ids_until(self.last_day))
        vectors = self._store.vectors(ids)
        self._vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        self._ids = ids
