"""Opens the dated copies of the sources' files: git's commits, stored downloads, or a folder."""

import gzip
import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cache, cached_property, partial
from itertools import takewhile
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple, TypeVar

from pydantic import AwareDatetime, BaseModel, ValidationError
from rich.filesize import decimal

from quantsight_tasks.clock import utc_today
from quantsight_tasks.errors import UnreadableCopyError, UserError
from quantsight_tasks.files.folders import data_folder
from quantsight_tasks.files.git import Commit, Repository, open_repository
from quantsight_tasks.files.tables import read_rows
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.progress import progress, say
from quantsight_tasks.series.client import Client, download_file
from quantsight_tasks.series.declaration import (
    FileName,
    Git,
    GitFiles,
    Http,
    Releases,
    Source,
    source_function,
)
from quantsight_tasks.series.snapshot import GZIP_MAGIC, ConvertedSnapshot, Snapshot, saved_on

_DOWNLOADS_AT_ONCE = 6
_SNAPSHOTS = "snapshots"
_RECORD_FILE = "download.json"

# The day of a copy, and what reads it.
_DatedCopy = tuple[date, Callable[[], Snapshot]]
T = TypeVar("T")


@dataclass(frozen=True)
class Archive:
    """Holds a source's copies: its commits or downloads, a folder that is newer still, or both."""

    source: Source
    versions: "_Commits | _Downloads | None" = None
    folder: Snapshot | None = None

    @property
    def is_git(self) -> bool:
        """Return whether every copy is a commit, so that none can be lost or misdated."""
        return isinstance(self.versions, _Commits) and not self.folder

    @cached_property
    def latest(self) -> Snapshot:
        if self.folder:
            return self.folder
        if not self.versions:
            raise UserError(
                "its repository holds no file that can be read; give a copy in --data-dir"
            )
        return self.versions.latest()

    def as_of(self, day: date) -> Snapshot | None:
        """Return the files as they stood at the end of a day, or None if no copy shows that."""
        return self.versions.as_of(day) if self.versions else None

    def copies(
        self, since: date, until: date, git_files: GitFiles, url_hashes: Mapping[str, str]
    ) -> list[_DatedCopy]:
        """Return the copies up to `until`, oldest first. None from `since` on is left out.

        `git_files` and `url_hashes` say where else the files were once declared to be.
        """
        found = []
        if isinstance(self.versions, _Commits):
            found = self.versions.copies(since, git_files)
        elif self.versions:
            found = self.versions.copies(url_hashes)
        found = [(day, read) for day, read in found if day <= until]
        if self.folder or not found:
            found.append((until, lambda: self.latest))
        return found


def read_archives(
    sources: Sequence[Source],
    data_dir: Path | None,
    use: Callable[[Archive], T],
    *,
    needs_fresh: bool = True,
    announce: bool = True,
    opened: Mapping[str, Archive] | None = None,
) -> tuple[list[T], dict[str, str]]:
    """Open each source's archive, unless it is `opened` already, and apply `use` to it.

    Return what `use` gave, in the sources' order, and the cause of each failure by source name.
    Downloads run side by side, and with a `data_dir` there are none. With `needs_fresh`, a source
    fails with its server although it has older snapshots. `announce` prints each failure.
    """
    results: dict[str, T] = {}
    failures: dict[str, str] = {}
    client = Client()
    sharing = defaultdict(list)
    for source in sources:
        sharing[_upstream(source)].append(source)

    def open_archive(source: Source, clone: Callable[[str], Repository]) -> Archive:
        name = source.folder or source.name
        if not (source.git or source.http):
            parent = data_dir if data_dir and (data_dir / name).is_dir() else source.path.parent
            return Archive(source, folder=_folder_copy(parent / name))
        if data_dir:
            return _local_archive(source, data_dir)
        return Archive(source, _downloads(source, client, needs_fresh) or _commits(source, clone))

    def read(group: list[Source]) -> None:
        clone = cache(partial(open_repository, lazy=True))
        for source in group:
            try:
                archive = (opened or {}).get(source.name)
                results[source.name] = use(archive or open_archive(source, clone))
            except Exception as error:  # An upstream file can change in any way at all.
                failures[source.name] = cause_of(error)
                if announce:
                    say(f"Left out {source.name}: {failures[source.name]}")
            advance(1)

    pool = ThreadPoolExecutor(1 if data_dir else _DOWNLOADS_AT_ONCE)
    try:
        with progress("Reading sources", len(sources)) as advance:
            # Servers come first, since their rates make some of them the slowest.
            list(pool.map(read, sorted(sharing.values(), key=lambda group: not group[0].http)))
    finally:
        pool.shutdown(cancel_futures=True)
    if client.transfers:
        size, count = decimal(sum(client.transfers)), len(client.transfers)
        folder = data_folder() / _SNAPSHOTS
        say(f"Servers sent {size} in {count} replies. Snapshots are in {folder}")
    return [results[s.name] for s in sources if s.name in results], dict(sorted(failures.items()))


def is_only_online(source: Source, data_dir: Path) -> bool:
    """Return whether a source is read from a server alone, and has no copy in `data_dir`."""
    copies = (data_dir / _SNAPSHOTS / source.name, data_dir / (source.folder or source.name))
    return bool(source.http and not source.git) and not any(map(Path.is_dir, copies))


def cause_of(error: Exception) -> str:
    """Return one line that says why a source could not be read."""
    line = str(error).partition("\n")[0]
    return line if isinstance(error, UserError) else f"{type(error).__name__}: {line}"


@dataclass(frozen=True)
class _Commits:
    """Keeps a source's copies as the commits of its repository."""

    source: Source
    git: Git
    repository: Repository

    def latest(self) -> Snapshot:
        return self._files_at(self.repository.commits()[-1], GitFiles())

    def as_of(self, day: date) -> Snapshot | None:
        if not self.git.vintages:
            return None
        commit = self.repository.commit_as_of(day, paths=list(self.git.files.values()))
        return self._files_at(commit, GitFiles()) if commit else None

    def copies(self, since: date, former: GitFiles) -> list[_DatedCopy]:
        """Return each commit that changes one of the files, where they are or were on `since`."""
        every = self.repository.commits()
        ends = [*[one for one in every if one.day < since][-1:], every[-1]]
        paths = {path for one in ends for _, path in self._locations(one, former).values()}
        commits = self.repository.commits(paths=sorted(paths | set(self.git.files.values())))
        return [(one.day, partial(self._files_at, one, former)) for one in commits]

    def _locations(self, commit: Commit, former: GitFiles) -> dict[str, tuple[str, str]]:
        """Return the commit and path of each wanted file that exists, by its name."""
        paths = set(self.repository.file_hashes(commit.sha))
        named = [*_named(former, paths), *_named(self.git, paths)]
        found = [(name, (commit.sha, path)) for name, path in named]
        if releases := self.git.releases:
            found += _releases(releases, self.repository, commit)
        return {name.removesuffix(".gz"): at for name, at in found}

    def _files_at(self, commit: Commit, former: GitFiles) -> Snapshot:
        wanted = self._locations(commit, former)
        self.repository.download_files(list(wanted.values()))
        changed = cache(partial(self.repository.last_change, commit.sha))

        def read(sha: str, path: str) -> bytes:
            return self.repository.read_files(sha, [path])[path]

        def last_change(names: Collection[str]) -> date | None:
            return changed(tuple(sorted({wanted[name][1] for name in names})))

        readers = {name: partial(read, *at) for name, at in wanted.items()}
        return _converted(self.source, self.git.convert, Snapshot(readers, *commit, last_change))


class _StoredFile(BaseModel):
    """Identifies a stored file by the hash of its declared URL, and by that of its bytes."""

    url_hash: str
    sha256: str


class _DownloadRecord(BaseModel):
    """Says when a download ended, and what it brought. It is stored beside the files."""

    format: Literal[1] = 1
    time: AwareDatetime
    files: dict[FileName, _StoredFile]


class _Download(NamedTuple):
    folder: Path
    record: _DownloadRecord

    @property
    def day(self) -> date:
        return self.record.time.astimezone(UTC).date()

    def is_from(self, url_hashes: Mapping[str, str], former: Collection[str]) -> bool:
        """Return whether it has some of these files, each from its URL or from a `former` one."""
        files = self.record.files
        shared = files.keys() & url_hashes.keys()
        return bool(shared) and all(files[n].url_hash in (url_hashes[n], *former) for n in shared)

    def hash_of(self, name: str) -> str | None:
        return file.sha256 if (file := self.record.files.get(name)) else None

    def read(self, name: str) -> bytes:
        """Return a file's bytes, unless they are no longer those that were downloaded."""
        path = self.folder / f"{name}.gz"
        try:
            content = gzip.decompress(path.read_bytes())
        except Exception as error:  # A damaged file fails in gzip, zlib or the system.
            raise UnreadableCopyError(f"{path} can't be read: {error}") from None
        if hashlib.sha256(content).hexdigest() != self.hash_of(name):
            raise UnreadableCopyError(f"{path} has changed since it was downloaded")
        return content


@dataclass(frozen=True)
class _Downloads:
    """Keeps a source's copies as the snapshots in a folder.

    A server shows only today's figures, so these are the only record of what it said before, and
    none is ever changed or deleted. Two declarations may share a name, so only snapshots of the
    declared URLs are used.
    """

    source: Source
    http: Http
    folder: Path

    def refresh(self, client: Client) -> None:
        """Download every file and store them, unless today's last snapshot holds the same."""
        contents, files = {}, {}
        for declared in self.http.files:
            content = download_file(client, self.http, declared, utc_today())
            name = declared.removesuffix(".gz")
            contents[name] = gzip.decompress(content) if content[:2] == GZIP_MAGIC else content
            if self.http.redact:
                contents[name] = source_function(self.source, self.http.redact)(contents[name])
            sha256 = hashlib.sha256(contents[name]).hexdigest()
            files[name] = _StoredFile(url_hash=self.http.url_hashes[name], sha256=sha256)
        time = datetime.now(UTC)
        for last in self._stored()[-1:]:
            if (last.day, last.record.files) == (time.date(), files):
                return
            # A clock that was set back must not make this one the older.
            time = max(time, last.record.time + timedelta(microseconds=1))
        record = _DownloadRecord(time=time, files=files)
        self.folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self.folder, prefix=".") as scratch:
            (part := Path(scratch, "part")).mkdir()
            for name, content in contents.items():
                (part / f"{name}.gz").write_bytes(gzip.compress(content, 6))
            (part / _RECORD_FILE).write_text(record.model_dump_json(indent=2), encoding="utf-8")
            part.rename(self.folder / f"{record.time:%Y-%m-%dT%H%M%S.%fZ}")

    def latest(self) -> Snapshot:
        if not (stored := self._stored()):
            raise UserError(f"{self.folder} holds no snapshot of the declared URLs")
        return self._newest_of(stored)

    def as_of(self, day: date) -> Snapshot | None:
        """Return the last snapshot made by the end of a day, if there is one."""
        earlier = [one for one in self._stored() if one.day <= day]
        return self._newest_of(earlier) if earlier else None

    def copies(self, as_asked: Mapping[str, str]) -> list[_DatedCopy]:
        """Return every snapshot of the URLs that are declared now, or were."""
        stored = self._stored(as_asked)
        return [
            (one.day, partial(self._newest_of, stored[: place + 1]))
            for place, one in enumerate(stored)
        ]

    def _stored(self, as_asked: Mapping[str, str] | None = None) -> list[_Download]:
        every = map(_read_record, self.folder.glob(f"[!.]*/{_RECORD_FILE}"))
        declared = (self.http.url_hashes, as_asked or {})
        former = [text_hash(url) for url in self.http.former_urls]
        own = (one for one in every if any(one.is_from(urls, former) for urls in declared))
        return sorted((one for one in own if one.day <= utc_today()), key=lambda o: o.record.time)

    def _newest_of(self, downloads: Sequence[_Download]) -> Snapshot:
        newest = downloads[-1]

        def first_seen(name: str) -> date:
            content = newest.hash_of(name)
            *_, first = takewhile(lambda one: one.hash_of(name) == content, downloads[::-1])
            return first.day

        def last_change(names: Collection[str]) -> date:
            return max(map(first_seen, names))

        readers = {name: partial(newest.read, name) for name in newest.record.files}
        time = f"{newest.record.time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
        files = Snapshot(readers, None, newest.day, last_change, downloaded=time)
        return _converted(self.source, self.http.convert, files)


def _upstream(source: Source) -> str:
    if source.http:
        return source.http.host
    return source.git.repository if source.git else source.name


def _downloads(source: Source, client: Client, needs_fresh: bool) -> _Downloads | None:
    if not source.http:
        return None
    downloads = _Downloads(source, source.http, data_folder() / _SNAPSHOTS / source.name)
    try:
        downloads.refresh(client)
    except UserError as error:
        if needs_fresh or not downloads.as_of(utc_today()):
            raise
        say(f"Only the earlier snapshots of {source.name} are read: {error}")
    return downloads


def _local_archive(source: Source, data_dir: Path) -> Archive:
    def local_clone(url: str) -> Repository | None:
        copy = data_dir.joinpath("git", *url.removesuffix(".git").rstrip("/").split("/")[-2:])
        return Repository(copy) if copy.is_dir() else None

    stored, folder = data_dir / _SNAPSHOTS / source.name, data_dir / (source.folder or source.name)
    downloads = _Downloads(source, source.http, stored) if source.http and stored.is_dir() else None
    versions = downloads or _commits(source, local_clone)
    if versions and not folder.is_dir():
        return Archive(source, versions)
    return Archive(source, versions, _folder_copy(folder))


def _commits(source: Source, clone: Callable[[str], Repository | None]) -> _Commits | None:
    if not (git := source.git) or not git.is_downloadable:
        return None
    beside = source.path.parent / git.repository
    repository = open_repository(beside) if git.is_local else clone(git.url)
    return _Commits(source, git, repository) if repository else None


def _folder_copy(folder: Path) -> Snapshot:
    """Return the files in and below a folder. A MANIFEST.csv beside it may give their commits."""
    if not folder.is_dir():
        raise UserError(f"there is no folder {folder}")
    manifest = folder.with_name("MANIFEST.csv")
    rows = read_rows(manifest, [["file"], ["commit"]]) if manifest.is_file() else []
    own = [row.fields for row in rows if row.fields.get("file", "").startswith(f"{folder.name}/")]
    newest = max(own, key=lambda fields: fields.get("commit_date", ""), default={})
    days = {
        one["file"].partition("/")[2].removesuffix(".gz"): date.fromisoformat(stated[:10])
        for one in own
        if (stated := one.get("commit_date"))
    }
    day = max(days.values(), default=None)
    paths = (path for path in folder.rglob("*") if path.is_file())
    files = {path.relative_to(folder).as_posix().removesuffix(".gz"): path for path in paths}

    def last_change(names: Collection[str]) -> date | None:
        return max((days.get(name) or day or saved_on(files[name]) for name in names), default=None)

    readers = {name: path.read_bytes for name, path in files.items()}
    return Snapshot(readers, newest.get("commit"), day, last_change)


def _converted(source: Source, function: str, files: Snapshot) -> Snapshot:
    """Return the tables that one of the source's functions makes of files, if one is named."""
    return ConvertedSnapshot(files, source_function(source, function)) if function else files


def _named(declared: GitFiles, paths: set[str]) -> Iterator[tuple[str, str]]:
    """Yield the name and path of each declared file among `paths`."""
    yield from ((name, path) for name, path in declared.files.items() if path in paths)
    for path in paths if declared.matching else ():
        if match := re.fullmatch(declared.matching, path):
            yield "/".join(match.groups()) or path, path


def _releases(
    releases: Releases, repository: Repository, commit: Commit
) -> Iterator[tuple[str, tuple[str, str]]]:
    """Yield a name for each version of a file, with its commit and path."""
    path, file = releases.path, PurePosixPath(releases.path)
    # Oldest first, so that the later of two commits on one day wins.
    for sha, day in repository.commits(commit.sha, [path]):
        if day >= releases.since and repository.file_hashes(sha, path):
            yield f"{file.stem}_{day}{file.suffix}", (sha, path)


def _read_record(path: Path) -> _Download:
    try:
        return _Download(path.parent, _DownloadRecord.model_validate_json(path.read_bytes()))
    except ValidationError:
        raise UserError(
            f"{path} is damaged, or from a later release. Restore it, or move its folder away"
        ) from None
