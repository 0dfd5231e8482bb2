"""Search where too many chunks are eligible for it to be exact."""

from datetime import date, timedelta

import numpy as np
import pytest

from quantsight_tasks.retrieval.articles import Article
from quantsight_tasks.retrieval.batches import Batch, BufferedWriter
from quantsight_tasks.retrieval.embedders import EmbedderSpec
from quantsight_tasks.retrieval.format_1 import MeaningOnlyRanking
from quantsight_tasks.retrieval.manifest import Manifest
from quantsight_tasks.retrieval.rankers import meaning
from quantsight_tasks.retrieval.search import Index
from quantsight_tasks.retrieval.store import Store

START = date(2025, 1, 1)
CHUNKS, CROWD, LAST_DAY = 9_000, 2_000, 100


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
    # As in a large build, batches are gathered, and the vectors are saved only at the end.
    writer = BufferedWriter(store, 700_000)
    for rows in np.split(np.arange(CHUNKS), 6):
        articles = [Article("Text.", START + timedelta(int(days[n])), str(n)) for n in rows]
        writer.add(Batch([f"{article.key}-0" for article in articles], articles), vectors[rows])
    writer.flush()
    store.finish()
    return Index(location), vectors, days


WINDOWS = [(0, 0), (0, 5), (0, 70), (0, 99), (0, 100), (20, 99), (60, 70)]


@pytest.mark.parametrize(("first", "last"), WINDOWS)
def test_results_are_those_of_an_exact_search(corpus, monkeypatch, first, last):
    index, vectors, days = corpus
    window = (START + timedelta(last), 10, START + timedelta(first))

    def search_all():
        return [
            int(p.id) for query in vectors[:10] for p in index.search_embedded("", query, *window)
        ]

    exact = search_all()
    monkeypatch.setattr(meaning, "MAX_EXACT", 0)
    found = search_all()
    assert len(found) == 100 and first <= days[found].min() and days[found].max() <= last
    assert sum(ours == theirs for ours, theirs in zip(found, exact, strict=True)) >= 98


@pytest.mark.parametrize(("first", "last"), WINDOWS)
def test_the_ranking_of_format_1_gives_the_nearest(corpus, first, last):
    index, vectors, days = corpus
    ranking, hits = MeaningOnlyRanking(index.store), 0
    eligible = np.flatnonzero((first <= days) & (days <= last))
    for query in vectors[:10]:
        best = ranking.best("", query, START + timedelta(last), 10, START + timedelta(first))
        found = {int(passage.id) for passage in index.store.passages(best)}
        assert len(found) == 10 and found <= set(eligible)
        hits += len(found & set(eligible[np.argsort(-vectors[eligible] @ query)[:10]]))
    assert hits >= 99
