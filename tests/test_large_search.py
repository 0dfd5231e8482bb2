"""Search where the index is too large to be searched exactly."""

from datetime import date, timedelta

import numpy as np
import pytest

from quantsight_tasks.retrieval.articles import Article
from quantsight_tasks.retrieval.embedders import EmbedderSpec
from quantsight_tasks.retrieval.search import Index
from quantsight_tasks.retrieval.store import Manifest, Store

START = date(2025, 1, 1)
CHUNKS, CROWD, LAST_DAY = 12_000, 3_000, 100


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """The chunks nearest to the first vector are all from the last day."""
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(CHUNKS, 12)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    days = rng.integers(LAST_DAY, size=CHUNKS)
    days[np.argsort(-vectors @ vectors[0])[:CROWD]] = LAST_DAY
    location = str(tmp_path_factory.mktemp("large"))
    store = Store.create(location, Manifest(embedder=EmbedderSpec()))
    for rows in np.split(np.arange(CHUNKS), 3):
        articles = [Article("Text.", START + timedelta(int(days[n])), str(n)) for n in rows]
        store.add([f"{article.key}-0" for article in articles], articles, vectors[rows])
    store.finish()
    return Index(location), vectors, days


@pytest.mark.parametrize("day", [0, 5, 70, 99, 100])
def test_results_are_the_nearest_up_to_the_cutoff(corpus, day):
    index, vectors, days = corpus
    eligible, hits = np.flatnonzero(days <= day), 0
    for query in vectors[:20]:
        found = [int(passage.id) for passage in index.nearest(query, START + timedelta(day), 10)]
        assert len(found) == 10
        assert days[found].max() <= day
        assert found == [int(p.id) for p in index.nearest(query, START + timedelta(day), 10)]
        hits += len(set(found) & set(eligible[np.argsort(-vectors[eligible] @ query)[:10]]))
    assert hits >= 198
