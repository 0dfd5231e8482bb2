"""Reads and writes the bundled corpora's vectors, which spare every user the same embedding.

A vector is found by the hash of its text and the model, so it serves any copy of that text and no
other. Only the files listed in `datasets/vectors.sha256` are read, so a set from a stranger can't
bring vectors, even if it is put among the bundled ones.

After a change to a bundled corpus, the local model or the chunks, write them all again:

    python -m quantsight_tasks.retrieval.bundled_vectors
"""

import argparse
import hashlib
import io
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from quantsight_tasks.defaults import LOCAL_MODEL
from quantsight_tasks.files.folders import DATASETS
from quantsight_tasks.files.writing import write_bytes
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.progress import progress, say
from quantsight_tasks.questions import CORPUS_FILE
from quantsight_tasks.retrieval.articles import ArticleReader
from quantsight_tasks.retrieval.embedders import (
    LOCAL_REVISION,
    LOCAL_WEIGHTS,
    Embedder,
    EmbedderSpec,
    Vectors,
    load_embedder,
    split_article,
)

VECTORS_FILE = "vectors.npy"
CHECKSUMS_FILE = "vectors.sha256"

_KEY_DIGITS = 32
# Half precision would halve the files, but it reorders close results.
_ROW = np.dtype([("key", f"S{_KEY_DIGITS}"), ("vector", "<f4", 384)])


class BundledEmbedder:
    """Stands in for the local model, and lists as `spared` the texts that needed no embedding."""

    def __init__(self, local: Embedder) -> None:
        self.chunk_tokens, self.workers = local.chunk_tokens, local.workers
        # A build counts each short text twice running: to split it, and for the total.
        self.count_tokens: Callable[..., int] = lru_cache(1)(local.count_tokens)
        self._local, self._vectors = local, read_vectors()
        self.spared: list[str] = []

    def embed(self, texts: Sequence[str]) -> Vectors:
        return np.stack([self._embed_one(text) for text in texts])

    def _embed_one(self, text: str) -> Vectors:
        if (key := vector_key(text)) in self._vectors:
            self.spared.append(text)
            return self._vectors[key]
        vector: Vectors = self._local.embed([text])[0]
        return vector


def vector_key(text: str) -> bytes:
    """Return the name of the local model's vector of a text."""
    return text_hash(f"{LOCAL_MODEL} {LOCAL_REVISION} {LOCAL_WEIGHTS} {text}", _KEY_DIGITS).encode()


def read_vectors() -> dict[bytes, Vectors]:
    """Return the bundled vectors by key, leaving out any file that is not as it was written."""
    vectors: dict[bytes, Vectors] = {}
    for line in (DATASETS / CHECKSUMS_FILE).read_text(encoding="utf-8").splitlines():
        checksum, name = line.split(maxsplit=1)
        file = DATASETS / name
        if file.is_file() and hashlib.sha256(content := file.read_bytes()).hexdigest() == checksum:
            rows = np.load(io.BytesIO(content), allow_pickle=False)
            vectors.update(zip(rows["key"].tolist(), rows["vector"], strict=True))
        else:
            say(f"{file} is missing or altered, so it is not used.")
    return vectors


def write_vectors() -> None:
    """Embed every bundled corpus afresh, and write the vectors and their checksums."""
    embedder, checksums = load_embedder(EmbedderSpec()), ""
    for corpus in sorted(DATASETS.glob(f"*/{CORPUS_FILE}")):
        articles, name = ArticleReader().read([corpus]), f"{corpus.parent.name}/{VECTORS_FILE}"
        texts = {chunk.embedded_text for one in articles for chunk in split_article(one, embedder)}
        rows, file = np.empty(len(texts), _ROW), io.BytesIO()
        with progress(f"Embedding {corpus.parent.name}", len(texts)) as advance:
            for row, text in enumerate(sorted(texts)):
                rows[row] = vector_key(text), embedder.embed([text])[0]
                advance(1)
        np.save(file, rows, allow_pickle=False)
        write_bytes(DATASETS / name, file.getvalue())
        checksums += f"{hashlib.sha256(file.getvalue()).hexdigest()}  {name}\n"
        say(f"Wrote {len(rows):,} vectors to {DATASETS / name}")
    write_bytes(DATASETS / CHECKSUMS_FILE, checksums.encode())


if __name__ == "__main__":
    argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    ).parse_args()
    write_vectors()
