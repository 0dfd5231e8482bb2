"""Search speed, recall and leaks, beside Chroma's own date filter on the same index."""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import fmean, median

import numpy as np

from benchmarks import synthetic
from benchmarks.measuring import Result, report, seconds
from quantsight_tasks.progress import progress
from quantsight_tasks.retrieval.articles import Article
from quantsight_tasks.retrieval.embedders import EmbedderSpec
from quantsight_tasks.retrieval.search import Index
from quantsight_tasks.retrieval.store import Manifest, Store, up_to

CROWD = 3000


def fill(folder, count, rng):
    """Returns the vectors and their days. Those nearest to the first vector are all late."""
    vectors, days = synthetic.vectors(rng, count), rng.integers(synthetic.DAYS, size=count)
    days[np.argsort(-vectors @ vectors[0])[:CROWD]] = synthetic.DAYS - 1
    store = Store.create(folder, Manifest(embedder=EmbedderSpec()))
    with progress(f"Storing {count:,} chunks", count) as advance:
        for start in range(0, count, 5000):
            rows = range(start, min(start + 5000, count))
            articles = [
                Article(synthetic.text(rng, 10), synthetic.day(days[n]), str(n)) for n in rows
            ]
            store.add([f"{article.key}-0" for article in articles], articles, vectors[rows])
            advance(len(rows))
    store.finish()
    return vectors, days


def plain_search(index, cutoff, vector):
    where = up_to(cutoff)
    return index.store.collection.query(vector, n_results=10, where=where, include=["metadatas"])


def our_search(index, cutoff, vector):
    return index.nearest(vector, cutoff, 10)


def per_second(search, queries):
    with ThreadPoolExecutor(32) as pool:
        return len(queries) / seconds(lambda: list(pool.map(search, queries)))


def accuracy(index, vectors, days, share, queries):
    """Recall@10 against exact search, and the number of results after the cutoff."""
    cutoff = synthetic.cutoff_passing(share)
    eligible = np.flatnonzero(days <= (cutoff - synthetic.FIRST_DAY).days)
    recalls, late = [], 0
    for query, scores in zip(queries, queries @ vectors[eligible].T, strict=True):
        found = our_search(index, cutoff, query)
        exact = set(eligible[np.argpartition(-scores, 10)[:10]])
        recalls.append(len(exact & {int(passage.id) for passage in found}) / 10)
        late += sum(passage.date > cutoff for passage in found)
    return fmean(recalls), late


def results():
    rng = np.random.default_rng(3)
    queries, cutoff = synthetic.vectors(rng, 1000), synthetic.cutoff_passing(0.7)
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        fill(small, 20_000, rng)
        vectors, days = fill(large, 200_000, rng)
        index = Index(large)
        plain = per_second(partial(plain_search, index, cutoff), queries[:96])
        ours = per_second(partial(our_search, index, cutoff), queries)
        detail = f"{ours:.0f} against {plain:.1f} a second"
        yield Result("Searches a second, times the plain design", ours / plain, ">=", 50, detail)

        late = 0
        for share in (1, 0.7, 0.05):
            recall, leaked = accuracy(index, vectors, days, share, queries[:300])
            late += leaked
            yield Result(f"Recall@10 with {share:.0%} before the cutoff", recall, ">=", 0.99)
        recall, leaked = accuracy(index, vectors, days, 0.7, vectors[:1])
        detail = f"recall {recall:.1f} behind {CROWD:,} later chunks"
        yield Result("Results dated after the cutoff", late + leaked, "<=", 0, detail)

        pair = (Index(small), index)
        times = [[seconds(our_search, one, cutoff, query) for one in pair] for query in queries]
        few, many = (median(column) * 1000 for column in zip(*times, strict=True))
        detail = f"{many:.1f} ms against {few:.1f} ms"
        yield Result("Search time at 200,000 chunks, times 20,000", many / few, "<=", 2, detail)


if __name__ == "__main__":
    sys.exit(report(results()))
