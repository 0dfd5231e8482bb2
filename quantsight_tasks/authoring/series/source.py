"""What the catalogue declares about a source of open data."""

import gzip
import hashlib
import io
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from quantsight_tasks.authoring.series.periods import Period


class Files:
    """A source's folder. Any file may be gzipped. It keeps a hash of what was read."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._hashes: dict[str, str] = {}

    def names(self, pattern: str) -> list[str]:
        paths = [*self._folder.glob(pattern), *self._folder.glob(f"{pattern}.gz")]
        return sorted({p.relative_to(self._folder).as_posix().removesuffix(".gz") for p in paths})

    def open(self, name: str) -> io.BytesIO:
        zipped = self._folder / f"{name}.gz"
        plain = self._folder / name
        content = gzip.decompress(zipped.read_bytes()) if zipped.exists() else plain.read_bytes()
        self._hashes[name] = hashlib.sha256(content).hexdigest()
        return io.BytesIO(content)

    def csv(self, name: str, **options: Any) -> pd.DataFrame:
        table: pd.DataFrame = pd.read_csv(self.open(name), **options)
        return table

    def json(self, name: str) -> Any:
        return json.load(self.open(name))

    def content_hash(self) -> str:
        return hashlib.sha256(json.dumps(self._hashes, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Measure:
    """A family of series that one wording fits.

    `tidy` returns the columns `end` (the period's last day) and `value`, and optionally `published`
    and `first_value` (as first published). Every other column tells the series apart, and fills the
    templates `subject`, `question` and `unit`. `question` also gets `{when}`.
    """

    name: str
    tidy: Callable[[Files], pd.DataFrame]
    period: Period
    subject: str
    question: str
    unit: str
    log_floor: float
    about: str
    rule: str = ""
    months_asked: Sequence[int] = range(1, 13)


@dataclass(frozen=True)
class Upstream:
    """A GitHub repository, and the files to take from it."""

    repository: str
    paths: Sequence[str] = ()
    # Every path that this expression matches, saved under its groups.
    matching: str | None = None
    # Every version of this path since a date, saved with the date of its commit.
    releases: tuple[str, str] | None = None


@dataclass(frozen=True)
class Source:
    name: str
    domain: str
    publisher: str
    licence: str
    upstream: Upstream
    lag_days: int
    measures: Sequence[Measure]
    # The files hold today's history, which differs from what was first published.
    revised: bool = False
    # False for a one-off copy that its keeper does not update.
    renewable: bool = True
    # Sources that move together share a cluster.
    cluster: str | None = None
