"""Gives the dated copies of a source's files, whether git, downloads or a folder keeps them."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.tables import read_rows
from quantsight_tasks.series.declaration import Source
from quantsight_tasks.series.hosting import GitFiles
from quantsight_tasks.series.snapshot import Snapshot

# The day of a copy, and what reads it.
DatedCopy = tuple[date, Callable[[], Snapshot]]


class FormerPlaces(NamedTuple):
    """Says where a source's files were declared to be when some questions were asked."""

    git: GitFiles
    url_hashes: dict[str, str]


class Keeper(Protocol):
    """Keeps a source's files as they stood on many days."""

    def latest(self) -> Snapshot:
        """Return the newest copy."""

    def as_of(self, day: date) -> Snapshot | None:
        """Return the files as they stood at the end of a day, or None if no copy shows that."""

    def copies(self, since: date, former: FormerPlaces) -> list[DatedCopy]:
        """Return the copies, oldest first. None from `since` on is left out."""


@dataclass(frozen=True)
class Archive:
    """Holds a source's copies: its commits or downloads, a folder that is newer still, or both."""

    source: Source
    keeper: Keeper | None = None
    folder: Snapshot | None = None

    @cached_property
    def latest(self) -> Snapshot:
        """Return the newest copy."""
        if self.folder:
            return self.folder
        if not self.keeper:
            raise UserError(
                "its repository holds no file that can be read; give a copy in --data-dir"
            )
        return self.keeper.latest()

    def as_of(self, day: date) -> Snapshot | None:
        """Return the files as they stood at the end of a day, or None if no copy shows that."""
        return self.keeper.as_of(day) if self.keeper else None

    def copies(self, since: date, until: date, former: FormerPlaces) -> list[DatedCopy]:
        """Return the copies up to `until`, oldest first. None from `since` on is left out."""
        kept = self.keeper.copies(since, former) if self.keeper else []
        found = [(day, read) for day, read in kept if day <= until]
        if self.folder or not found:
            found.append((until, lambda: self.latest))
        return found


def local_copy(folder: Path) -> Snapshot:
    """Return a folder's files, with their newest commit if a MANIFEST.csv beside it gives one."""
    if not folder.is_dir():
        raise UserError(f"there is no folder {folder}")
    manifest = folder.with_name("MANIFEST.csv")
    rows = read_rows(manifest, [["file"], ["commit"]]) if manifest.is_file() else []
    own = [row.fields for row in rows if row.fields.get("file", "").startswith(f"{folder.name}/")]
    newest = max(own, key=lambda fields: fields.get("commit_date", ""), default={})
    days = {
        fields["file"].partition("/")[2]: date.fromisoformat(fields["commit_date"][:10])
        for fields in own
        if "commit_date" in fields
    }
    return Snapshot.of_folder(folder, newest.get("commit"), days)
