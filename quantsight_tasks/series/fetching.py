"""Gets the sources' files from their publishers' servers, from git, or from local copies."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from rich.filesize import decimal

from quantsight_tasks.clock import utc_today
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.folders import data_folder
from quantsight_tasks.files.git import Repository, open_repository
from quantsight_tasks.progress import progress, say
from quantsight_tasks.series.archive import Archive, Keeper, local_copy
from quantsight_tasks.series.client import Client
from quantsight_tasks.series.commits import Commits
from quantsight_tasks.series.declaration import Source
from quantsight_tasks.series.downloads import Downloads
from quantsight_tasks.series.history import cause_of

DOWNLOADS_AT_ONCE = 6
SNAPSHOTS = "snapshots"

T = TypeVar("T")


def read_archives(
    sources: Sequence[Source],
    data_dir: Path | None,
    use: Callable[[Archive], T],
    *,
    needs_fresh: bool = True,
    announce: bool = True,
    opened: Mapping[str, Archive] | None = None,
) -> tuple[list[T], dict[str, str]]:
    """Open each source's archive, downloading side by side, and apply `use` to it.

    Args:
        sources: What to open.
        data_dir: Local copies to read, in which case nothing is downloaded.
        use: Takes what is wanted from an archive.
        needs_fresh: Whether a source fails with its server, although it has older snapshots.
        announce: Whether each failure is named on standard error.
        opened: Archives that are open already, by their sources' names.

    Returns:
        What `use` gave, in the sources' order, and the cause of each failure by source name.
    """
    results: dict[str, T] = {}
    failures: dict[str, str] = {}
    client = Client()
    sharing = defaultdict(list)
    for source in sources:
        sharing[_upstream(source)].append(source)

    def read(group: list[Source]) -> None:
        clone = cache(partial(open_repository, lazy=True))

        def open_archive(source: Source) -> Archive:
            if data_dir:
                return _archive(source, _local_keeper(source, data_dir), data_dir)
            keeper = _downloads(source, client, needs_fresh) or _commits(source, clone)
            return _archive(source, keeper, None)

        for source in group:
            try:
                results[source.name] = use((opened or {}).get(source.name) or open_archive(source))
            except Exception as error:  # An upstream file can change in any way at all.
                failures[source.name] = cause_of(error)
                if announce:
                    say(f"Left out {source.name}: {failures[source.name]}")
            advance(1)

    pool = ThreadPoolExecutor(1 if data_dir else DOWNLOADS_AT_ONCE)
    try:
        with progress("Reading sources", len(sources)) as advance:
            # Servers come first, since their rates make some of them the slowest.
            list(pool.map(read, sorted(sharing.values(), key=lambda group: not group[0].http)))
    finally:
        pool.shutdown(cancel_futures=True)
    if client.transfers:
        size, count = decimal(sum(client.transfers)), len(client.transfers)
        say(f"Servers sent {size} in {count} replies. Snapshots are in {data_folder() / SNAPSHOTS}")
    return [results[s.name] for s in sources if s.name in results], dict(sorted(failures.items()))


def is_only_online(source: Source, data_dir: Path) -> bool:
    """Return whether a source is read from a server alone, and has no copy in `data_dir`."""
    copies = (data_dir / SNAPSHOTS / source.name, data_dir / (source.folder or source.name))
    return bool(source.http and not source.git) and not any(map(Path.is_dir, copies))


def _upstream(source: Source) -> str:
    if source.http:
        return source.http.host
    return source.git.repository if source.git else source.name


def _archive(source: Source, keeper: Keeper | None, data_dir: Path | None) -> Archive:
    folder = (data_dir or source.path.parent) / (source.folder or source.name)
    if not (source.git or source.http):
        beside = source.path.parent / (source.folder or source.name)
        return Archive(source, folder=local_copy(folder if folder.is_dir() else beside))
    is_local = data_dir and (folder.is_dir() or not keeper)
    return Archive(source, keeper, local_copy(folder) if is_local else None)


def _downloads(source: Source, client: Client, needs_fresh: bool) -> Downloads | None:
    if not source.http:
        return None
    downloads = Downloads(source, source.http, data_folder() / SNAPSHOTS / source.name)
    try:
        downloads.refresh(client)
    except UserError as error:
        if needs_fresh or not downloads.as_of(utc_today()):
            raise
        say(f"Only the earlier snapshots of {source.name} are read: {error}")
    return downloads


def _local_keeper(source: Source, data_dir: Path) -> Keeper | None:
    if source.http and (folder := data_dir / SNAPSHOTS / source.name).is_dir():
        return Downloads(source, source.http, folder)

    def local_clone(url: str) -> Repository | None:
        copy = data_dir.joinpath("git", *url.removesuffix(".git").rstrip("/").split("/")[-2:])
        return Repository(copy) if copy.is_dir() else None

    return _commits(source, local_clone)


def _commits(source: Source, clone: Callable[[str], Repository | None]) -> Commits | None:
    if not (git := source.git) or not git.is_downloadable:
        return None
    beside = source.path.parent / git.repository
    repository = open_repository(beside) if git.is_local else clone(git.url)
    return Commits(source, git, repository) if repository else None
