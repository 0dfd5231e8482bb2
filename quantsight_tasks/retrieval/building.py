"""Builds an index, finishes an interrupted build, or adds to a finished index."""

import hashlib
import shlex
import shutil
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache
from pathlib import Path

import numpy as np

from quantsight_tasks import upgrade
from quantsight_tasks.defaults import LOCAL_MODEL
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.folders import index_folder
from quantsight_tasks.progress import progress, say
from quantsight_tasks.retrieval.articles import (
    RECORD_FILE,
    Article,
    ArticleReader,
    chunk_ids,
    day_of_key,
    since_withdrawn,
    version_of,
)
from quantsight_tasks.retrieval.bundled_vectors import BundledEmbedder
from quantsight_tasks.retrieval.duplicates import Spool
from quantsight_tasks.retrieval.embedders import (
    Embedder,
    EmbedderSpec,
    Vectors,
    load_embedder,
    split_article,
)
from quantsight_tasks.retrieval.faults import DamagedIndexError
from quantsight_tasks.retrieval.keyword_index import open_keyword_index
from quantsight_tasks.retrieval.locations import resolve_location, without_credentials
from quantsight_tasks.retrieval.store import (
    FORMAT_VERSION,
    LOCK_FILE,
    SAVE_INTERVAL,
    IndexManifest,
    Store,
    write_lock,
)
from quantsight_tasks.retrieval.wikipedia import FETCH_AGAIN, is_from_snapshot, snapshot_day

BATCH_CHUNKS = 128

# New chunks link to old ones all over Chroma's vector file, so each save rewrites most of it.
_SAVES_PER_BUILD = 8
# Each addition rereads all that is unsaved, so fewer saves call for larger additions.
_ADDITIONS_PER_SAVE = 20
# Chroma takes at most 5,461 chunks at once.
_MAX_ADDITION = 4000


@dataclass(frozen=True)
class BuildCounts:
    """Counts what a build did. `read` is the sum of the next four; the rest was new to it."""

    read: int
    undated: int
    duplicate: int
    unreadable: int
    indexed: int
    new_articles: int
    new_chunks: int
    tokens: int


@dataclass(frozen=True)
class _IndexPlan:
    """Says by their keys what a build does with the articles. `stored` counts their chunks."""

    stored: dict[str, int]
    kept: set[str]
    to_embed: list[str]
    # An earlier copy of a stored text takes over that article's vectors.
    to_redate: dict[str, str]
    late_edits: dict[date, date]


@dataclass
class Batch:
    """Holds the chunks of whole articles, so that an article is either stored or still to do."""

    ids: list[str] = field(default_factory=list)
    passages: list[Article] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)


def corpus_index(files: list[Path], name: str) -> str:
    """Return the location of the index of a question set's corpus files.

    The index is built on first use, and again if the files change or it is damaged. Its folder's
    name starts with `name`.
    """
    spec = EmbedderSpec()
    digest = hashlib.sha256(f"{FORMAT_VERSION} {spec}".encode())
    for file in files:
        digest.update(file.read_bytes())
    location = str(index_folder() / f"{name}-{digest.hexdigest()[:12]}")
    with write_lock(location):
        try:
            store = Store.open(location)
        except DamagedIndexError:
            say(f"The search index of {name} is damaged, and will be built again.")
            _empty_folder(Path(location))
            store = None
        if store:
            store.close()
        if not store or store.manifest.finish_command:
            say(f"Building the search index of {name}, once, in {location}")
            build_index(files, location, spec)
        elif store.manifest.late_edits is None and any(map(snapshot_day, files)):
            build_index(files, location, spec)  # This embeds nothing, and records the day.
    return location


def build_index(
    sources: list[Path],
    location: str,
    spec: EmbedderSpec | None = None,
    reader: ArticleReader | None = None,
    *,
    dry_run: bool = False,
    command: str | None = None,
    only_given: bool = False,
) -> BuildCounts:
    """Index articles, embedding only those that the index lacks.

    Args:
        sources: Files or folders of articles.
        location: The index's folder or URL.
        spec: The embedder. By default an existing index keeps its own, and a new one is local.
        dry_run: Count the articles and tokens, and write nothing.
        command: The command that repeats this build, shown if it is left unfinished.
        only_given: Remove the stored articles that are not in `sources`.
    """
    reader, location = reader or ArticleReader(), resolve_location(location)
    command = command or f"quantsight index build {shlex.join(map(str, sources))} --out {location}"
    with closing(Spool()) as spool, ExitStack() as stack:
        as_of: dict[str, date] = {}
        given = spool.add(_note_snapshots(reader.read_with_files(sources), as_of))
        if not given:
            raise UserError(
                f"No article could be used: {reader.counts['undated']:,} had no date and "
                f"{reader.counts['unreadable']:,} were unreadable. "
                "Name your fields with --field date=NAME and --field text=NAME."
            )
        if not dry_run:
            stack.enter_context(write_lock(location))
        if store := Store.open(location):
            stack.callback(store.close)
        given_url = spec.base_url if spec else None
        spec = _choose_embedder(store, spec)
        embedder = load_embedder(spec, given_url)
        if spec.name == LOCAL_MODEL:
            embedder = BundledEmbedder(embedder)
        plan = _plan(spool, given, as_of, store, only_given)
        if only_given and (gone := plan.stored.keys() - given):
            say(f"To remove: {len(gone):,} articles that the sources no longer hold")
        if last_edit := max(plan.late_edits.values(), default=None):
            say(f"Wikipedia's edits are undated here, so cutoffs before {last_edit} are refused.")
        chunks, tokens = _split(spool, plan.to_embed, embedder)
        say(f"To embed: {chunks:,} chunks, {tokens:,} tokens, with {spec.name}")
        if not dry_run:
            unfinished = IndexManifest(
                format_version=store.manifest.format_version if store else FORMAT_VERSION,
                embedder=spec,
                articles=len(plan.kept),
                late_edits=plan.late_edits,
                finish_command=without_credentials(command),
            )
            # One article goes first, so that a wrong key or model leaves the index as it was.
            trial = [(b, embedder.embed(b.texts)) for b in _batches_of(spool, plan.to_embed[:1])]
            store = store or stack.enter_context(closing(Store.create(location, unfinished)))
            store.save_manifest(unfinished)
            for batch, vectors in trial:
                store.add(batch.ids, batch.passages, vectors)
            left = chunks - sum(len(batch.ids) for batch, _ in trial)
            _embed_and_store(_batches_of(spool, plan.to_embed[1:]), embedder, store, left)
            if isinstance(embedder, BundledEmbedder) and embedder.spared:
                say(f"{len(embedder.spared):,} of those came with the package, already embedded.")
            _finish(spool, plan, store)
    read, undated, unreadable = (reader.counts[name] for name in ("read", "undated", "unreadable"))
    indexed = len(given & plan.kept)
    duplicate = read - undated - unreadable - indexed
    new_articles = len(plan.to_embed) + len(plan.to_redate)
    return BuildCounts(read, undated, duplicate, unreadable, indexed, new_articles, chunks, tokens)


class BufferedWriter:
    """Gathers embedded batches into additions that suit the size of the build."""

    def __init__(self, store: Store, new_chunks: int) -> None:
        self._store = store
        # By first id, so that a batch that is offered again after a failure is held once.
        self._waiting: dict[str, tuple[Batch, Vectors]] = {}
        share = (store.count() + new_chunks) // (_SAVES_PER_BUILD * _ADDITIONS_PER_SAVE)
        self._size = min(share, _MAX_ADDITION)
        # A save comes up to one addition late. Allow for that, so that the last is near the end.
        interval = self._size * (_ADDITIONS_PER_SAVE - 1)
        if new_chunks > SAVE_INTERVAL:
            store.set_save_interval(max(SAVE_INTERVAL, interval))

    def add(self, batch: Batch, vectors: Vectors) -> None:
        """Take a batch with its vectors, and write to the store once enough are waiting."""
        if self._chunks_waiting() + len(batch.ids) > self._size:
            self.flush()
        self._waiting[batch.ids[0]] = (batch, vectors)
        if self._chunks_waiting() >= self._size:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            batches, vectors = zip(*self._waiting.values(), strict=True)
            self._store.add(
                [chunk_id for batch in batches for chunk_id in batch.ids],
                [passage for batch in batches for passage in batch.passages],
                np.concatenate(vectors),
            )
            self._waiting.clear()

    def _chunks_waiting(self) -> int:
        return sum(len(batch.ids) for batch, _ in self._waiting.values())


def _empty_folder(folder: Path) -> None:
    for path in folder.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        elif path.name != LOCK_FILE:
            path.unlink()


def _note_snapshots(
    articles: Iterable[tuple[Path, Article]], as_of: dict[str, date]
) -> Iterator[Article]:
    """Yield the articles, and put in `as_of` the day of each that is from a snapshot, by key."""
    day_of = cache(snapshot_day)
    for file, article in articles:
        if is_from_snapshot(article):
            if not (day := day_of(file)):
                raise UserError(
                    f"{file} holds Wikipedia's events without the dates of their edits, and no "
                    f"{RECORD_FILE} beside it says when it was fetched. {FETCH_AGAIN}"
                )
            as_of[article.key] = min(day, as_of.get(article.key, day))
        yield article


def _choose_embedder(store: Store | None, wanted: EmbedderSpec | None) -> EmbedderSpec:
    """Return the embedder that the user asked for or the index records, if the two agree."""
    if not store:
        return (wanted or EmbedderSpec()).without_credentials()
    recorded = store.manifest.embedder
    if wanted and wanted.without_credentials() != recorded.without_credentials():
        raise UserError(
            f"{store.location} was built with {recorded}. Use those options, or delete it, or "
            "give another --out."
        )
    return recorded


def _plan(
    spool: Spool, given: set[str], as_of: dict[str, date], store: Store | None, only_given: bool
) -> _IndexPlan:
    """Decide which articles to keep, of those given and those stored, and which to embed.

    `as_of` has the day of each given article that is from a snapshot of Wikipedia, by key.
    """
    stored = store.chunk_counts() if store else {}
    # Nothing that is stored has a claim to stay.
    store = None if only_given else store
    if store:
        if store.manifest.format_version == 1 and _days_told_of(given):
            raise UserError(
                f"{store.location} has format 1, which can't tell one version of a text from "
                "another. Use another --out."
            )
        others = _read_stored(spool, {key: stored[key] for key in stored.keys() - given}, store)
        page_days = set(map(day_of_key, others | (as_of.keys() & stored.keys())))
        known = upgrade.late_edits(page_days) | (store.manifest.late_edits or {})
        as_of = as_of | {key: known[day_of_key(key)] for key in others}
    keys = given | stored.keys() if store else given
    pages = _days_told_of(keys)
    replaced = {key for key in as_of if day_of_key(key) in pages} | _short_lived(stored, given)
    spool.remove(replaced)
    copies = spool.copies()
    kept = keys - replaced - copies.keys()
    if store and store.manifest.finish_command and len(kept) < store.manifest.articles:
        raise UserError(
            f"{store.location} is unfinished, and these files lack some of its articles. "
            f"First run: {without_credentials(store.manifest.finish_command)}"
        )
    to_redate = {
        original: copy
        for copy, original in copies.items()
        if copy in stored and original not in stored and _same_words(spool[copy], spool[original])
    }
    # In order of day, so that each page is left with its latest.
    late_edits = {
        day_of_key(key): as_of[key] for key in sorted(kept & as_of.keys(), key=as_of.__getitem__)
    }
    to_embed = sorted(kept - stored.keys() - to_redate.keys())
    return _IndexPlan(stored, kept, to_embed, to_redate, dict(sorted(late_edits.items())))


def _days_told_of(keys: Iterable[str]) -> set[date]:
    """Return the days that the versions among these articles are about."""
    return {version.about_day for version in map(version_of, keys) if version}


def _short_lived(stored: Collection[str], given: set[str]) -> set[str]:
    """Return the stored versions that were fetched during a day, and were gone by its end."""
    last_stored, last_given = (
        max(map(day_of_key, filter(version_of, keys)), default=date.min) for keys in (stored, given)
    )
    pages, withdrawn = _days_told_of(given), since_withdrawn({*stored, *given})
    return {
        key
        for key in set(stored) - given - withdrawn.keys()
        if (version := version_of(key))
        and version.about_day in pages
        and day_of_key(key) == last_stored <= last_given
    }


def _read_stored(spool: Spool, chunk_counts: dict[str, int], store: Store) -> set[str]:
    """Put stored articles in the spool, and return the keys of those from a snapshot."""
    from_snapshot = set()
    with progress("Reading the index", len(chunk_counts)) as advance:
        for key, chunks in sorted(chunk_counts.items()):
            passages = store.passages(chunk_ids(key, chunks))
            article = replace(passages[0], text=" ".join(passage.text for passage in passages))
            spool.put(key, article)
            if is_from_snapshot(article):
                from_snapshot.add(key)
            advance(1)
    return from_snapshot


def _same_words(one: Article, other: Article) -> bool:
    return one.title == other.title and one.text.split() == other.text.split()


def _split(spool: Spool, keys: list[str], embedder: Embedder) -> tuple[int, int]:
    """Put each article's chunks in the spool, and return how many chunks and tokens they make."""
    chunks = tokens = 0
    with progress("Splitting into chunks", len(keys)) as advance:
        for key in keys:
            pieces = split_article(spool[key], embedder)
            spool.put_chunks(key, pieces)
            chunks += len(pieces)
            tokens += sum(embedder.count_tokens(piece.embedded_text) for piece in pieces)
            advance(1)
    return chunks, tokens


def _batches_of(spool: Spool, keys: list[str]) -> Iterator[Batch]:
    """Yield the chunks of these articles, about one request's worth at a time."""
    batch = Batch()
    for key in keys:
        article, chunks = spool[key], spool.chunks(key)
        batch.ids += chunk_ids(key, len(chunks))
        batch.passages += [replace(article, text=chunk.text) for chunk in chunks]
        batch.texts += [chunk.embedded_text for chunk in chunks]
        if len(batch.ids) >= BATCH_CHUNKS:
            yield batch
            batch = Batch()
    if batch.ids:
        yield batch


def _embed_and_store(
    to_embed: Iterable[Batch], embedder: Embedder, store: Store, total_chunks: int
) -> None:
    """Embed batches side by side and store them. A failure or Ctrl-C loses no paid batch."""
    writer = BufferedWriter(store, total_chunks)
    running: dict[Future[Vectors], Batch] = {}
    with (
        ThreadPoolExecutor(embedder.workers) as pool,
        progress("Embedding", total_chunks) as advance,
    ):

        def store_result(future: Future[Vectors]) -> None:
            batch = running[future]
            writer.add(batch, future.result())
            del running[future]
            advance(len(batch.ids))

        def store_until(at_most: int) -> None:
            while len(running) > at_most:
                wait(running, return_when=FIRST_COMPLETED)
                store_result(next(future for future in running if future.done()))

        try:
            for batch in to_embed:
                running[pool.submit(embedder.embed, batch.texts)] = batch
                store_until(embedder.workers - 1)
            store_until(0)
        finally:
            for future in [future for future in running if not future.exception()]:
                store_result(future)
            writer.flush()


def _finish(spool: Spool, plan: _IndexPlan, store: Store) -> None:
    """Replace stored copies by their earlier originals, and make the index ready to search."""
    for key, copy in plan.to_redate.items():
        old_ids = chunk_ids(copy, plan.stored[copy])
        passages = [replace(spool[key], text=old.text) for old in store.passages(old_ids)]
        store.add(chunk_ids(key, len(old_ids)), passages, store.vectors(old_ids))
    for key in sorted(plan.stored.keys() - plan.kept):
        store.delete(chunk_ids(key, plan.stored[key]))
    store.finish()
    if store.manifest.format_version > 1:
        open_keyword_index(store)
