"""Reads and writes an index as it is kept in Chroma, in a folder or on a server.

A chunk's text is kept in its metadata, because Chroma builds a large, slow trigram index over
documents. It also keeps a sorted copy of every metadata value, which can't be turned off. Format 1
gives each field its own value, so each new chunk rewrites pages all over that copy. Format 2 cuts
one JSON object into parts that each start with the chunk's id, so that they are appended in order.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import numpy as np
from filelock import FileLock
from pydantic import BaseModel, Field

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.folders import cache_folder
from quantsight_tasks.files.writing import wait_for
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.retrieval.articles import Article, article_key, day_number, day_of_key
from quantsight_tasks.retrieval.embedders import EmbedderSpec, Vectors
from quantsight_tasks.retrieval.faults import (
    DamagedIndexError,
    check_vector_files,
    explain_storage_errors,
    retry_during_outage,
)
from quantsight_tasks.retrieval.locations import is_server, resolve_location, server_headers

if TYPE_CHECKING:
    from chromadb.api.models.Collection import Collection

FORMAT_VERSION = 2
# These words are part of the hash that logs record, so they must change whenever the ranking does.
RANKING_BY_FORMAT = {1: "meaning", 2: "meaning, keywords, figures and recency, with feedback"}

DEFAULT_COLLECTION = "articles"
LOCK_FILE = ".lock"
HNSW = {"space": "cosine", "ef_construction": 100, "ef_search": 200, "max_neighbors": 16}
# Chroma saves its vector files after this many new chunks. Until then they wait in its log.
SAVE_INTERVAL = 1000

_MANIFEST_KEY = "quantsight"
_IDS_PAGE = 20_000
_VECTORS_PAGE = 1000
# In SQLite's index, an entry of over 1,000 bytes takes a further page of 4,096.
_PART_CHARACTERS = 900


class IndexManifest(BaseModel, serialize_by_alias=True):
    """Describes an index, and is stored with it."""

    format_version: int = FORMAT_VERSION
    embedder: EmbedderSpec
    articles: int = 0
    chunks_by_day: dict[date, int] = {}
    stored_hash: str = Field(default="", alias="content_hash")
    # For each page of a snapshot of Wikipedia, the last day on which it may have been edited.
    # None in an index that was built before these were recorded.
    late_edits: dict[date, date] | None = None
    # Set while a build is under way.
    finish_command: str | None = None

    @property
    def ranking(self) -> str:
        return RANKING_BY_FORMAT[self.format_version]

    @property
    def content_hash(self) -> str:
        """Return the hash of a finished index's articles and embedder, and of today's ranking."""
        if self.format_version == 1 or not self.stored_hash:
            return self.stored_hash
        return text_hash(f"{self.stored_hash} {self.ranking}")

    @property
    def chunks(self) -> int:
        return sum(self.chunks_by_day.values())

    def chunks_until(self, cutoff: date) -> int:
        return sum(count for day, count in self.chunks_by_day.items() if day <= cutoff)

    def finished(self, chunks_by_article: Mapping[str, int]) -> "IndexManifest":
        """Return the manifest of the finished index, given each stored article's chunk count."""
        articles = sorted(chunks_by_article.items())
        by_day: Counter[date] = Counter()
        for key, chunks in articles:
            by_day[day_of_key(key)] += chunks
        contents: list[object] = [self.embedder.model_dump(exclude={"base_url"}), articles]
        if self.format_version > 1:
            # As the format was first described, so that the same articles keep the same hash.
            contents.append([self.format_version, "meaning, keywords and recency"])
        totals = {"articles": len(articles), "chunks_by_day": dict(by_day), "finish_command": None}
        return self.model_copy(update=totals | {"stored_hash": text_hash(json.dumps(contents))})


class Store:
    """Reads and writes one index's chunks. Every failure is a `UserError` naming its cause."""

    def __init__(self, location: str, client: Any, collection: "Collection") -> None:
        self.location, self.collection, self._client = location, collection, client
        if not (recorded := (collection.metadata or {}).get(_MANIFEST_KEY)):
            raise UserError(f"{location} was not made by `quantsight index build`.")
        if json.loads(recorded)["format_version"] > FORMAT_VERSION:
            raise UserError(f"{location} has a newer index format. Upgrade quantsight-tasks.")
        self.manifest = IndexManifest.model_validate_json(recorded)

    @classmethod
    def open(cls, location: str) -> "Store | None":
        """Return the index at a resolved location, checked for damage, or None if there is none."""
        from chromadb.errors import NotFoundError

        if not is_server(location) and not Path(location, "chroma.sqlite3").is_file():
            return None
        with explain_storage_errors(location):
            client = _connect(location)
            try:
                store = cls(location, client, _get_collection(client, location))
                store._check_complete()
            except BaseException as error:
                client.close()
                if isinstance(error, NotFoundError):
                    return None
                raise
        return store

    @classmethod
    def create(cls, location: str, manifest: IndexManifest) -> "Store":
        with explain_storage_errors(location):
            client = _connect(location)
            collection = client.create_collection(
                _collection_name(location),
                configuration={"hnsw": HNSW},
                metadata={_MANIFEST_KEY: manifest.model_dump_json()},
                embedding_function=None,
            )
        return cls(location, client, collection)

    def close(self) -> None:
        self._client.close()

    def count(self) -> int:
        return int(self._call(self.collection.count))

    def ids(self) -> list[str]:
        """Return every chunk's id, in order of date."""
        pages = (
            self._get(include=[], limit=_IDS_PAGE, offset=offset)["ids"]
            for offset in range(0, self.count(), _IDS_PAGE)
        )
        return sorted(chunk_id for page in pages for chunk_id in page)

    def ids_where(self, where: Any) -> list[str]:
        """Return the ids of the chunks that pass a filter of Chroma's, in order of date."""
        return sorted(self._get(where=where, include=[])["ids"])

    def chunk_counts(self) -> dict[str, int]:
        """Return how many chunks each stored article has, by its key."""
        return dict(Counter(map(article_key, self.ids())))

    def passages(self, ids: list[str]) -> list[Article]:
        """Return the chunks with these ids, in this order, each as an article of its own."""
        if not ids:
            return []
        found = self._get(ids=ids, include=["metadatas"])
        rows = dict(zip(found["ids"], found["metadatas"], strict=True))
        version = self.manifest.format_version
        try:
            return [_from_metadata(chunk_id, rows[chunk_id], version) for chunk_id in ids]
        except (KeyError, TypeError, ValueError) as error:
            raise DamagedIndexError(self.location, "a chunk's text is missing") from error

    def vectors(self, ids: list[str]) -> Vectors:
        """Return the vectors of the chunks with these ids, in this order."""
        by_id: dict[str, Vectors] = {}
        for start in range(0, len(ids), _VECTORS_PAGE):
            found = self._get(ids=ids[start : start + _VECTORS_PAGE], include=["embeddings"])
            vectors = np.asarray(found["embeddings"], dtype=np.float32)
            by_id.update(zip(found["ids"], vectors, strict=True))
        return np.stack([by_id[chunk_id] for chunk_id in ids])

    def unit_vectors(self, ids: list[str]) -> Vectors:
        """Return what `vectors` does, each scaled to a length of 1."""
        vectors = self.vectors(ids)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors

    def nearest(self, vector: Vectors, count: int, where: Any = None) -> list[tuple[float, str]]:
        """Return the cosine distance and id of the approximately nearest chunks, nearest first."""
        query = {"query_embeddings": vector, "n_results": count, "where": where}
        found = self._call(self.collection.query, **query, include=["distances"])
        return sorted(zip(found["distances"][0], found["ids"][0], strict=True))

    def add(self, ids: list[str], passages: Sequence[Article], vectors: Vectors) -> None:
        """Store chunks. One call is stored whole or not at all."""
        rows = [
            _to_metadata(chunk_id, passage, self.manifest.format_version)
            for chunk_id, passage in zip(ids, passages, strict=True)
        ]
        self._call(self.collection.add, ids=ids, embeddings=vectors, metadatas=rows)

    def delete(self, ids: list[str]) -> None:
        self._call(self.collection.delete, ids=ids)

    def save_manifest(self, manifest: IndexManifest) -> None:
        self._call(self.collection.modify, metadata={_MANIFEST_KEY: manifest.model_dump_json()})
        self.manifest = manifest

    def finish(self) -> None:
        """Record what is stored, which opens the index to evals."""
        self.set_save_interval(SAVE_INTERVAL)
        self.save_manifest(self.manifest.finished(self.chunk_counts()))

    def set_save_interval(self, chunks: int) -> None:
        """Have Chroma save its vector files after every so many new chunks."""
        if self.collection.configuration_json["hnsw"]["sync_threshold"] == chunks:
            return
        self._call(self.collection.modify, configuration={"hnsw": {"sync_threshold": chunks}})
        # Chroma reads the setting only when it loads the vectors.
        with explain_storage_errors(self.location):
            self.close()
            self._client = _connect(self.location)
            self.collection = _get_collection(self._client, self.location)

    def _check_complete(self) -> None:
        """Raise DamagedIndexError if chunks or vectors are missing.

        Without its vector files, or with those of an earlier state, Chroma silently searches
        what is left. So read the first vector, and the last few that it should have saved.
        """
        count = self.count()
        if not self.manifest.finish_command and count != self.manifest.chunks:
            cause = f"it holds {count:,} of its {self.manifest.chunks:,} chunks"
            raise DamagedIndexError(self.location, cause)
        if not count:
            return
        ids = self._get(include=[], limit=1)["ids"]
        ids += self._get(include=[], offset=max(1, count - SAVE_INTERVAL - 1))["ids"]
        try:
            intact = np.linalg.norm(self.vectors(ids), axis=1).all()
        except (KeyError, ValueError) as error:
            if isinstance(error, UserError) and "finding id" not in str(error):
                raise
            intact = False
        if not intact:
            raise DamagedIndexError(self.location, "some of its vectors are missing")

    def _get(self, **arguments: Any) -> Any:
        return self._call(self.collection.get, **arguments)

    def _call(self, request: Callable[..., Any], **arguments: Any) -> Any:
        return retry_during_outage(self.location, partial(request, **arguments))


def open_store(index: str | Path) -> Store:
    """Return the store in a folder or at a URL, finished or not."""
    location = resolve_location(index)
    if store := Store.open(location):
        return store
    raise UserError(
        f"There is no index at {location}. "
        f"Build one with: quantsight index build ARTICLES --out {location}"
    )


@contextmanager
def write_lock(location: str) -> Iterator[None]:
    """Wait for other local writers and lock them out, since two damage a folder with no error."""
    folder = local_folder(location)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = wait_for(FileLock(folder / LOCK_FILE, is_singleton=True), f"building {location}")
    except OSError as error:
        raise UserError(f"{folder} can't be written ({error.strerror}). Use another.") from error
    with held:
        yield


def local_folder(location: str) -> Path:
    """Return where an index's local files go: its own folder, or a server's cache."""
    if not is_server(location):
        return Path(location)
    return cache_folder() / "servers" / text_hash(location)


def date_filter(last_day: date, first_day: date | None = None) -> Any:
    """Return Chroma's own filter for the chunks from the first day to the last."""
    until = {"date": {"$lte": day_number(last_day)}}
    return {"$and": [until, {"date": {"$gte": day_number(first_day)}}]} if first_day else until


def _connect(location: str) -> Any:
    import chromadb
    from chromadb.api.client import Client
    from chromadb.config import Settings

    settings = Settings(anonymized_telemetry=False)
    if is_server(location):
        url = urlsplit(location)
        secure = url.scheme == "https"
        port, headers = url.port or (443 if secure else 80), server_headers(location)
        return chromadb.HttpClient(url.hostname or "", port, secure, headers, settings)
    check_vector_files(location)
    try:
        return chromadb.PersistentClient(location, settings)
    except BaseException:
        # Chroma would keep the half-started client, and hand it out even once the folder is mended.
        Client.clear_system_cache()
        raise


def _collection_name(location: str) -> str:
    """Return the name of an index's collection, which is the path of a server's URL."""
    return (is_server(location) and urlsplit(location).path.strip("/")) or DEFAULT_COLLECTION


def _get_collection(client: Any, location: str) -> Any:
    """Return an index's collection, or raise Chroma's NotFoundError."""
    return client.get_collection(_collection_name(location), embedding_function=None)


def _to_metadata(chunk_id: str, passage: Article, format_version: int) -> dict[str, str | int]:
    """Return the Chroma metadata of a chunk. `date` is a number, which Chroma can filter on."""
    metadata: dict[str, str | int] = {"date": day_number(passage.date)}
    if format_version == 1:
        return {**passage.as_row(), **metadata}
    packed = json.dumps(passage.as_row())
    for number, start in enumerate(range(0, len(packed), _PART_CHARACTERS)):
        metadata[f"part{number}"] = chunk_id + packed[start : start + _PART_CHARACTERS]
    return metadata


def _from_metadata(chunk_id: str, metadata: Mapping[str, Any], format_version: int) -> Article:
    """Return the chunk that `_to_metadata` laid out."""
    if format_version == 1:
        return Article.from_row(metadata)
    parts = (metadata[f"part{number}"] for number in range(len(metadata) - 1))
    return Article.from_row(json.loads("".join(part.removeprefix(chunk_id) for part in parts)))
