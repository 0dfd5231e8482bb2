"""Finds the dated copies of a source's files in the commits of a git repository."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date
from functools import cache, partial
from pathlib import PurePosixPath

from quantsight_tasks.files.git import Commit, Repository
from quantsight_tasks.series.archive import DatedCopy, FormerPlaces
from quantsight_tasks.series.declaration import Source
from quantsight_tasks.series.hosting import Git, GitFiles, Releases
from quantsight_tasks.series.loading import converted
from quantsight_tasks.series.snapshot import Snapshot


@dataclass(frozen=True)
class Commits:
    """Keeps a source's copies as the commits of its repository."""

    source: Source
    git: Git
    repository: Repository

    def latest(self) -> Snapshot:
        """Return the files at the last commit."""
        return self._files_at(self.repository.commits()[-1], GitFiles())

    def as_of(self, day: date) -> Snapshot | None:
        """Return the files as they stood at the end of a day, or None if no commit shows that."""
        if not self.git.vintages:
            return None
        commit = self.repository.commit_as_of(day, paths=list(self.git.files.values()))
        return self._files_at(commit, GitFiles()) if commit else None

    def copies(self, since: date, former: FormerPlaces) -> list[DatedCopy]:
        """Return each commit that changes one of the files, where they are or were on `since`."""
        every = self.repository.commits()
        ends = [*[one for one in every if one.day < since][-1:], every[-1]]
        paths = {path for one in ends for _, path in self._locations(one, former.git).values()}
        commits = self.repository.commits(paths=sorted(paths | set(self.git.files.values())))
        return [(one.day, partial(self._files_at, one, former.git)) for one in commits]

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
        return converted(self.source, self.git.convert, Snapshot(readers, *commit, last_change))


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
