"""Defines the `[git]` and `[http]` tables of a declaration, which say where its files are."""

import re
from datetime import date, timedelta
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

import jmespath  # type: ignore[import-untyped]
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from quantsight_tasks.hashing import text_hash

# It becomes the name of a file in a snapshot's folder.
FileName = Annotated[str, Field(pattern=r"^\w[\w. -]*$")]

STRICT = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

_DAY_IN_URL = re.compile(r"\{(start|today)(?::([^{}]+))?\}")


class _Table(BaseModel):
    model_config = STRICT


class Releases(_Table):
    """Declares a file that holds only its latest release, so that its history is in its commits."""

    path: str
    since: date


class GitFiles(_Table):
    """Declares which of a repository's files to take, and their names."""

    files: dict[str, str] = {}
    matching: str = ""

    @field_validator("files", mode="before")
    @classmethod
    def _name_by_last_part(cls, files: Any) -> Any:
        if isinstance(files, list):
            return {PurePosixPath(str(path)).name: path for path in files}
        return files

    @field_validator("matching")
    @classmethod
    def _compiles(cls, matching: str) -> str:
        try:
            re.compile(matching)
        except re.error as error:
            raise ValueError(f"this is not a regular expression: {error}") from None
        return matching


class Git(GitFiles):
    """Declares a git repository, and what to take from it."""

    repository: str
    releases: Releases | None = None
    convert: str = ""
    vintages: bool = True

    @property
    def is_local(self) -> bool:
        """Return whether the repository is a folder, given from the root or from the TOML file."""
        return self.repository.startswith(".") or Path(self.repository).is_absolute()

    @property
    def url(self) -> str:
        """Return the repository's URL or folder. A bare `owner/name` is on GitHub."""
        is_whole = self.is_local or "://" in self.repository
        return self.repository if is_whole else f"https://github.com/{self.repository}"

    @property
    def is_downloadable(self) -> bool:
        """Return whether any file is declared that could be taken from the repository."""
        return bool(self.files or self.matching or self.releases)


class Paging(_Table):
    """Declares how a JSON reply is split into pages, and how to tell that all have arrived.

    Attributes:
        rows: The key of a page's list of rows, or "" if the page is that list.
        offset: The parameter that skips rows.
        page: The parameter that numbers pages.
        next: The JMESPath of the next page's URL.
        more: The JMESPath of a flag that is true while pages remain.
        total: The JMESPath of the number of rows in all pages.
    """

    rows: str = ""
    offset: str = ""
    page: str = ""
    next: str = ""
    more: str = ""
    total: str = ""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(map(bool, (self.offset, self.page, self.next))) != 1:
            raise ValueError("give one of offset, page and next")
        for path in filter(None, (self.next, self.more, self.total)):
            jmespath.compile(path)
        return self


class Http(_Table):
    """Declares the files that a publisher serves, by their names and URLs."""

    files: dict[FileName, str] = Field(min_length=1)
    former_urls: list[str] = []
    history_days: int = Field(default=1461, ge=1, le=36_500)
    requests_per_minute: float = Field(default=60, ge=1)
    paging: Paging | None = None
    redact: str = ""
    convert: str = ""

    @field_validator("files")
    @classmethod
    def _are_urls(cls, files: dict[str, str]) -> dict[str, str]:
        for name, url in files.items():
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ValueError(f"the URL of {name} must start with https:// or http://")
            if other := re.search(r"\{\w+(:[^{}]*)?\}", _DAY_IN_URL.sub("", url)):
                raise ValueError(f"a URL may hold {{start}} and {{today}}, but not {other[0]}")
        return files

    @property
    def host(self) -> str:
        """Return the host of the first file."""
        return str(urlsplit(next(iter(self.files.values()))).hostname)

    @property
    def url_hashes(self) -> dict[str, str]:
        """Return a hash of each file's URL, which identifies it and gives away no key in it."""
        return {name.removesuffix(".gz"): text_hash(url) for name, url in self.files.items()}

    def url_on(self, name: str, today: date) -> str:
        """Return a file's URL, with days in the place of `{start}` and `{today}`."""
        days = {"start": today - timedelta(days=self.history_days), "today": today}
        return _DAY_IN_URL.sub(lambda day: format(days[day[1]], day[2] or ""), self.files[name])
