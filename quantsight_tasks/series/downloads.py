"""Keeps each download from a publisher's server as a dated snapshot.

A server shows only today's figures, so these folders are the only record of what it said before.
Nothing here changes or deletes one.
"""

import gzip
import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import partial
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

from pydantic import AwareDatetime, BaseModel, ValidationError

from quantsight_tasks.clock import utc_today
from quantsight_tasks.errors import UnreadableCopyError, UserError
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.series.archive import DatedCopy, FormerPlaces
from quantsight_tasks.series.client import Client
from quantsight_tasks.series.declaration import Source
from quantsight_tasks.series.hosting import FileName, Http
from quantsight_tasks.series.loading import converted, source_function
from quantsight_tasks.series.pages import download_file
from quantsight_tasks.series.snapshot import GZIP_MAGIC, Snapshot

RECORD_FILE = "download.json"


class _File(BaseModel):
    """Identifies a stored file by the hash of its declared URL, and by that of its bytes."""

    url_hash: str
    sha256: str


class _Record(BaseModel):
    """Says when a download ended, and what it brought. It is stored beside the files."""

    format: Literal[1] = 1
    time: AwareDatetime
    files: dict[FileName, _File]


class _Download(NamedTuple):
    folder: Path
    record: _Record

    @property
    def day(self) -> date:
        """Return the UTC day on which it ended."""
        return self.record.time.astimezone(UTC).date()

    def is_from(self, url_hashes: Mapping[str, str], former: Collection[str]) -> bool:
        """Return whether it has some of these files, each from its URL or from a `former` one."""
        files = self.record.files
        shared = files.keys() & url_hashes.keys()
        return bool(shared) and all(files[n].url_hash in (url_hashes[n], *former) for n in shared)

    def hash_of(self, name: str) -> str | None:
        """Return the hash of a file's bytes, if it has the file."""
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
class Downloads:
    """Keeps a source's copies as the snapshots in a folder.

    Two declarations may share a name, so only snapshots of the declared URLs are used.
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
            files[name] = _File(url_hash=self.http.url_hashes[name], sha256=sha256)
        time = datetime.now(UTC)
        for last in self._stored()[-1:]:
            if (last.day, last.record.files) == (time.date(), files):
                return
            # A clock that was set back must not make this one the older.
            time = max(time, last.record.time + timedelta(microseconds=1))
        record = _Record(time=time, files=files)
        self.folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self.folder, prefix=".") as scratch:
            (part := Path(scratch, "part")).mkdir()
            for name, content in contents.items():
                (part / f"{name}.gz").write_bytes(gzip.compress(content, 6))
            (part / RECORD_FILE).write_text(record.model_dump_json(indent=2), encoding="utf-8")
            part.rename(self.folder / f"{record.time:%Y-%m-%dT%H%M%S.%fZ}")

    def latest(self) -> Snapshot:
        """Return the newest snapshot."""
        if not (stored := self._stored()):
            raise UserError(f"{self.folder} holds no snapshot of the declared URLs")
        return self._newest_of(stored)

    def as_of(self, day: date) -> Snapshot | None:
        """Return the last snapshot made by the end of a day, if there is one."""
        earlier = [one for one in self._stored() if one.day <= day]
        return self._newest_of(earlier) if earlier else None

    def copies(self, since: date, former: FormerPlaces) -> list[DatedCopy]:
        """Return every snapshot of the URLs that are declared now, or were."""
        stored = self._stored(former.url_hashes)
        return [
            (one.day, partial(self._newest_of, stored[: place + 1]))
            for place, one in enumerate(stored)
        ]

    def _stored(self, as_asked: Mapping[str, str] | None = None) -> list[_Download]:
        every = map(_read_record, self.folder.glob(f"[!.]*/{RECORD_FILE}"))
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
        return converted(self.source, self.http.convert, files)


def _read_record(path: Path) -> _Download:
    try:
        return _Download(path.parent, _Record.model_validate_json(path.read_bytes()))
    except ValidationError:
        raise UserError(
            f"{path} is damaged, or from a later release. Restore it, or move its folder away"
        ) from None
