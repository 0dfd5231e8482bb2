"""Builds an index, finishes an interrupted build, or adds to a finished index."""

import hashlib
import shlex
import shutil
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.folders import index_folder
from quantsight_tasks.progress import progress, say
from quantsight_tasks.retrieval.articles import Article, ArticleReader, day_of_key
from quantsight_tasks.retrieval.batches import batches_of, embed_and_store
from quantsight_tasks.retrieval.chunk_ids import chunk_ids
from quantsight_tasks.retrieval.chunking import split_article
from quantsight_tasks.retrieval.embedders import Embedder, EmbedderSpec, load_embedder
from quantsight_tasks.retrieval.embedding_keys import allow_service
from quantsight_tasks.retrieval.faults import DamagedIndexError
from quantsight_tasks.retrieval.keyword_index import open_keyword_index
from quantsight_tasks.retrieval.late_edits import (
    LateEdits,
    infer_late_edits,
    is_from_snapshot,
    note_snapshots,
    snapshot_day,
)
from quantsight_tasks.retrieval.locations import resolve_location, without_credentials
from quantsight_tasks.retrieval.locking import LOCK_FILE, write_lock
from quantsight_tasks.retrieval.manifest import FORMAT_VERSION, Manifest
from quantsight_tasks.retrieval.spool import Spool
from quantsight_tasks.retrieval.store import Store
from quantsight_tasks.retrieval.versions import days_told_of, short_lived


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
class _Plan:
    stored: dict[str, int]
    kept: set[str]
    to_embed: list[str]
    # An earlier copy of a stored text takes over that article's vectors.
    to_redate: dict[str, str]
    late_edits: LateEdits


def corpus_index(corpora: Sequence[Path] | Path, name: str | None = None) -> str:
    """Return the location of the index of a question set's corpus files.

    The index is built on first use, and again if the files change or it is damaged.

    Args:
        corpora: The files of articles.
        name: The start of the index's folder name. By default, the first file's folder's name.
    """
    files = [corpora] if isinstance(corpora, Path) else list(corpora)
    name = name or files[0].parent.name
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
) -> BuildCounts:
    """Index articles, embedding only those that the index lacks.

    Args:
        sources: Files or folders of articles.
        location: The index's folder or URL.
        spec: The embedder. By default an existing index keeps its own, and a new one is local.
        reader: How to read the files.
        dry_run: Count the articles and tokens, and write nothing.
        command: The command that repeats this build, shown if it is left unfinished.
    """
    reader, location = reader or ArticleReader(), resolve_location(location)
    command = command or f"quantsight index build {shlex.join(map(str, sources))} --out {location}"
    with closing(Spool()) as spool, ExitStack() as stack:
        as_of: dict[str, date] = {}
        given = spool.add(note_snapshots(reader.read_with_files(sources), as_of))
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
        spec = _choose_embedder(store, spec)
        embedder = load_embedder(spec)
        plan = _plan(spool, given, as_of, store)
        if last_edit := max(plan.late_edits.values(), default=None):
            say(f"Wikipedia's edits are undated here, so cutoffs before {last_edit} are refused.")
        chunks, tokens = _split(spool, plan.to_embed, embedder)
        say(f"To embed: {chunks:,} chunks, {tokens:,} tokens, with {spec.name}")
        if not dry_run:
            unfinished = Manifest(
                format_version=store.manifest.format_version if store else FORMAT_VERSION,
                embedder=spec,
                articles=len(plan.kept),
                late_edits=plan.late_edits,
                finish_command=without_credentials(command),
            )
            # One article goes first, so that a wrong key or model leaves the index as it was.
            trial = [(b, embedder.embed(b.texts)) for b in batches_of(spool, plan.to_embed[:1])]
            store = store or stack.enter_context(closing(Store.create(location, unfinished)))
            store.save_manifest(unfinished)
            for batch, vectors in trial:
                store.add(batch.ids, batch.passages, vectors)
            left = chunks - sum(len(batch.ids) for batch, _ in trial)
            embed_and_store(batches_of(spool, plan.to_embed[1:]), embedder, store, left)
            _finish(spool, plan, store)
    read, undated, unreadable = (reader.counts[name] for name in ("read", "undated", "unreadable"))
    indexed = len(given & plan.kept)
    duplicate = read - undated - unreadable - indexed
    new_articles = len(plan.to_embed) + len(plan.to_redate)
    return BuildCounts(read, undated, duplicate, unreadable, indexed, new_articles, chunks, tokens)


def _empty_folder(folder: Path) -> None:
    for path in folder.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        elif path.name != LOCK_FILE:
            path.unlink()


def _choose_embedder(store: Store | None, wanted: EmbedderSpec | None) -> EmbedderSpec:
    """Return the embedder that the user asked for or the index records, if the two agree."""
    if wanted and wanted.base_url:
        allow_service(wanted.base_url)
    if not store:
        return (wanted or EmbedderSpec()).without_credentials()
    recorded = store.manifest.embedder
    if wanted and wanted.without_credentials() != recorded.without_credentials():
        raise UserError(
            f"{store.location} was built with {recorded}. Use those options, or another --out."
        )
    return recorded


def _plan(spool: Spool, given: set[str], as_of: dict[str, date], store: Store | None) -> _Plan:
    """Decide which articles to keep, of those given and those stored, and which to embed.

    Args:
        as_of: The day of each given article that is from a snapshot of Wikipedia, by key.
    """
    stored = store.chunk_counts() if store else {}
    if store:
        if store.manifest.format_version == 1 and days_told_of(given):
            raise UserError(
                f"{store.location} has format 1, which can't tell one version of a text from "
                "another. Use another --out."
            )
        others = _read_stored(spool, {key: stored[key] for key in stored.keys() - given}, store)
        page_days = set(map(day_of_key, others | (as_of.keys() & stored.keys())))
        known = infer_late_edits(page_days) | (store.manifest.late_edits or {})
        as_of = as_of | {key: known[day_of_key(key)] for key in others}
    keys = given | stored.keys()
    pages = days_told_of(keys)
    replaced = {key for key in as_of if day_of_key(key) in pages} | short_lived(stored, given)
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
    return _Plan(stored, kept, to_embed, to_redate, dict(sorted(late_edits.items())))


def _read_stored(spool: Spool, chunk_counts: dict[str, int], store: Store) -> set[str]:
    """Put stored articles in the spool, and return the keys of those from a snapshot."""
    from_snapshot = set()
    with progress("Reading the index", len(chunk_counts)) as advance:
        for key, chunks in sorted(chunk_counts.items()):
            spool.put(key, article := store.article(key, chunks))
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
            pieces = split_article(spool[key], embedder.count_tokens, embedder.chunk_tokens)
            spool.put_chunks(key, pieces)
            chunks += len(pieces)
            tokens += sum(embedder.count_tokens(piece.embedded_text) for piece in pieces)
            advance(1)
    return chunks, tokens


def _finish(spool: Spool, plan: _Plan, store: Store) -> None:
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
