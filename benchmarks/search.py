"""Search speed, recall and leaks, beside Chroma's own date filter on the same index."""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import partial
from statistics import fmean, median

import numpy as np

from benchmarks import synthetic
from benchmarks.measuring import Result, report, seconds
from quantsight_tasks.progress import progress
from quantsight_tasks.retrieval.articles import Article, rows_between
from quantsight_tasks.retrieval.building import Batch, BufferedWriter
from quantsight_tasks.retrieval.embedders import EmbedderSpec
from quantsight_tasks.retrieval.ranking import MeaningRanker
from quantsight_tasks.retrieval.search import Index
from quantsight_tasks.retrieval.store import IndexManifest, Store, date_filter

TURNS = 4
NO_ROWS = np.empty(0, np.intp)
CROWD = 3000
CROWDED = synthetic.vectors(np.random.default_rng(5), 1)[0]


def fill(folder, count, rng):
    """Build an index, and return its ids and their vectors, in order of date.

    The chunks nearest to the topic of `CROWDED` are all from the last day.
    """
    vectors, days = synthetic.vectors(rng, count), rng.integers(synthetic.DAYS, size=count)
    days[np.argsort(-vectors @ CROWDED)[:CROWD]] = synthetic.DAYS - 1
    articles = [Article(synthetic.text(rng, 10), synthetic.day(day)) for day in days]
    ids = np.array([f"{article.key}-0" for article in articles])
    order = np.argsort(ids)
    store = Store.create(folder, IndexManifest(embedder=EmbedderSpec()))
    writer = BufferedWriter(store, count)
    with progress(f"Storing {count:,} chunks", count) as advance:
        for rows in np.array_split(order, count // 125):
            writer.add(Batch(ids[rows].tolist(), [articles[n] for n in rows]), vectors[rows])
            advance(len(rows))
    writer.flush()
    store.finish()
    return ids[order].tolist(), vectors[order]


def plain_search(index, cutoff, query):
    _, vector = query
    where = date_filter(cutoff)
    return index.store.collection.query(vector, n_results=10, where=where, include=["metadatas"])


def our_search(index, cutoff, query):
    return index.search_embedded(*query, cutoff, 10)


def seconds_a_search(search, queries):
    """Return the time on the clock for each search, with 32 at once."""
    with ThreadPoolExecutor(32) as pool:
        return seconds(lambda: list(pool.map(search, queries))) / len(queries)


def searches_a_second(index, cutoff, queries):
    """Return our rate and the plain design's. They take turns, since a machine's speed drifts."""
    turns = [
        (
            seconds_a_search(partial(our_search, index, cutoff), queries[turn::TURNS]),
            seconds_a_search(partial(plain_search, index, cutoff), queries[turn::TURNS][:32]),
        )
        for turn in range(TURNS)
    ]
    return [1 / fmean(times) for times in zip(*turns, strict=True)]


def recall(index, ids, vectors, cutoff, queries):
    """Return the share of the ten nearest eligible chunks that the ranker by meaning puts first."""
    ranker, eligible = MeaningRanker(index.store, ids), rows_between(ids, date.min, cutoff)
    return fmean(
        len(
            set(ranker.nearest(vector, eligible, NO_ROWS)[0][:10])
            & set(np.argpartition(-(vectors[: eligible.stop] @ vector), 10)[:10])
        )
        / 10
        for _, vector in queries
    )


def results():
    rng = np.random.default_rng(3)
    queries, cutoff = synthetic.queries(rng, 4000), synthetic.cutoff_passing(0.7)
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        fill(small, 20_000, rng)
        ids, vectors = fill(large, 200_000, rng)
        index = Index(large)
        ours, plain = searches_a_second(index, cutoff, queries)
        detail = f"{ours:.0f} against {plain:.1f}"
        yield Result("Searches a second, times the plain design", ours / plain, ">=", 100, detail)

        late = 0
        for share in (1, 0.7, 0.05):
            day = synthetic.cutoff_passing(share)
            found = recall(index, ids, vectors, day, queries[:200])
            yield Result(f"Recall@10 with {share:.0%} before the cutoff", found, ">=", 0.99)
            for query in [*queries[:200], ("", CROWDED)]:
                late += sum(passage.date > day for passage in our_search(index, day, query))
        crowded = recall(index, ids, vectors, cutoff, [("", CROWDED)])
        yield Result(f"Recall@10 behind {CROWD:,} later chunks", crowded, ">=", 0.9)
        yield Result("Results dated after the cutoff", late, "<=", 0)

        pair, fresh = (Index(small), index), synthetic.queries(rng, 500)
        times = [[seconds(our_search, one, cutoff, query) for one in pair] for query in fresh]
        few, many = (median(column) * 1000 for column in zip(*times, strict=True))
        detail = f"{many:.1f} ms against {few:.1f} ms"
        yield Result("Search time at 200,000 chunks, times 20,000", many / few, "<=", 2, detail)


if __name__ == "__main__":
    sys.exit(report(results()))
