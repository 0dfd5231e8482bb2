"""Gives a source's files as they stood at one moment."""

import gzip
import hashlib
import io
import json
from collections.abc import Callable, Collection, Mapping
from datetime import UTC, date, datetime
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from quantsight_tasks.errors import UserError

_Readers = Mapping[str, Callable[[], bytes]]

GZIP_MAGIC = b"\x1f\x8b"
_TEXT_TABLES = (".csv", ".tsv", ".txt")
# In a table that a source's Python makes, the name or pattern of the files behind each row.
FROM_FILE = "from_file"


class Snapshot:
    """Reads named files, any of which may be gzipped, and keeps a hash of each one read.

    Args:
        readers: For each file's name, a function that returns its bytes. Or a function that
            gives those, which is called when a file is first needed.
        commit: The git commit that the files come from, if that is known.
        day: The day of that commit, or of the download.
        last_change: Returns the day on which any of the named files last changed.
        downloaded: The UTC time at which a publisher's server gave the files, if one did.
    """

    def __init__(
        self,
        readers: _Readers | Callable[[], _Readers],
        commit: str | None = None,
        day: date | None = None,
        last_change: Callable[[Collection[str]], date | None] | None = None,
        downloaded: str | None = None,
    ) -> None:
        self.downloaded = downloaded
        self.commit = commit
        self.day = day
        self.opened: list[str] = []  # Each file that was read, in order and with repeats.
        self.unterminated: set[str] = set()  # Those that are tables with no last line break.
        self._last_change = last_change
        self._list_readers = readers if callable(readers) else lambda: readers
        self._hashes: dict[str, str] = {}

    def with_last_lines_extended(self) -> "Snapshot":
        """Return these files with a digit added to each table that ends without a line break.

        A figure that this changes would be wrong if its file had been cut short.
        """

        def read(name: str) -> bytes:
            return self.open(name).getvalue() + (b"9" if name in self.unterminated else b"")

        readers = {name: partial(read, name) for name in self._readers}
        return Snapshot(readers, self.commit, self.day, self._last_change, self.downloaded)

    def last_change(self, names: Collection[str]) -> date | None:
        """Return the day on which any of these files, or with no names any file, last changed."""
        return self._last_change(set(names) or self.names()) if self._last_change else self.day

    def matching(self, name: str) -> list[str]:
        """Return the file of this name, or else those that match it as a pattern."""
        name = name.removesuffix(".gz")
        if not (names := [name] if name in self._readers else self.names(name)):
            raise UserError(f"there is no file {name}")
        return names

    def changes(self, name: str) -> set[date]:
        """Return the days on which a file may have last changed. A pattern's files count as one.

        There are several for a table that was made of several files, without saying of which.
        """
        return set(filter(None, [self.last_change(self.matching(name))]))

    @cached_property
    def _readers(self) -> _Readers:
        readers = self._list_readers()
        return {name.removesuffix(".gz"): readers[name] for name in sorted(readers)}

    def names(self, pattern: str = "") -> list[str]:
        """Return the names that match a pattern such as `*/race.yml`, or all of them."""
        return [
            name
            for name in self._readers
            if not pattern or PurePosixPath(f"/{name}").match(f"/{pattern}")
        ]

    def open(self, name: str) -> io.BytesIO:
        """Return a file's content, unzipped."""
        name = name.removesuffix(".gz")
        if name not in self._readers:
            raise UserError(f"there is no file {name}")
        content = self._readers[name]()
        if content.startswith(GZIP_MAGIC):
            content = gzip.decompress(content)
        self._hashes[name] = hashlib.sha256(content).hexdigest()
        self.opened.append(name)
        if name.lower().endswith(_TEXT_TABLES) and not content.endswith((b"\n", b"\r")):
            self.unterminated.add(name)
        return io.BytesIO(content)

    def csv(self, name: str, **options: Any) -> pd.DataFrame:
        """Read a file with `pandas.read_csv`."""
        table: pd.DataFrame = pd.read_csv(self.open(name), **options)
        return table

    def json(self, name: str) -> Any:
        return json.load(self.open(name))

    def content_hash(self) -> str:
        """Return one hash of all the files read so far."""
        return hashlib.sha256(json.dumps(self._hashes, sort_keys=True).encode()).hexdigest()


class ConvertedSnapshot(Snapshot):
    """Reads as CSV the tables that `convert` makes of files. They are cut short if those may be."""

    def __init__(
        self, files: Snapshot, convert: Callable[[Snapshot], Mapping[str, pd.DataFrame]]
    ) -> None:
        def last_change(names: Collection[str]) -> date | None:
            return files.last_change(files.opened)

        super().__init__(self._tables, files.commit, files.day, last_change, files.downloaded)
        self._files, self._convert = files, convert
        self._made_of: dict[str, set[str]] = {}

    def changes(self, name: str) -> set[date]:
        """Return the days on which the files behind a table last changed."""
        origins = {origin for table in self.matching(name) for origin in self._made_of[table]}
        return {day for origin in origins for day in self._files.changes(origin)}

    def with_last_lines_extended(self) -> Snapshot:
        """Return the tables that are made of the lengthened files."""
        return ConvertedSnapshot(self._files.with_last_lines_extended(), self._convert)

    def _tables(self) -> _Readers:
        tables = self._convert(self._files)
        if self._files.unterminated:
            self.unterminated |= {name.removesuffix(".gz") for name in tables}
        readers = {}
        for name, table in tables.items():
            is_told = FROM_FILE in table and table[FROM_FILE].notna().all()
            origins = table[FROM_FILE] if is_told else self._files.opened
            self._made_of[name.removesuffix(".gz")] = set(origins)
            cells = table.drop(columns=FROM_FILE, errors="ignore")
            readers[name] = cells.to_csv(index=False).encode
        return readers


def saved_on(path: Path) -> date:
    """Return the UTC day on which a file was last written."""
    return datetime.fromtimestamp(path.stat().st_mtime, UTC).date()
