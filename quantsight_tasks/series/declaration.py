"""Defines and loads the sources' declarations: a TOML file each, with any functions beside it.

`docs/reference/sources.md` describes each key.
"""

import re
import tomllib
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from functools import cache
from pathlib import Path, PurePosixPath
from string import Formatter
from types import ModuleType
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import urlsplit

import jmespath  # type: ignore[import-untyped]
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from quantsight_tasks import upgrade
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.cells import Numbered, Weeks
from quantsight_tasks.files.dates import DateOrder
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.records import DOMAINS
from quantsight_tasks.series.calendars import Calendar, Frequency, Weekday, holiday_calendar

T = TypeVar("T")
OneOrMore = Annotated[list[T], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]
_Name = Annotated[str, Field(pattern=r"^\w[\w-]*$")]
Cell = str | int | float | bool
Summary = Literal["sum", "mean", "median", "max", "min", "first", "last", "count"]

_NOT_WHEN_LOOSE = (
    "function", "separator", "comment", "skip_rows", "header", "sheet", "records", "date_format",
    "published", "first_value",
)  # fmt: skip

# It becomes the name of a file in a snapshot's folder.
FileName = Annotated[str, Field(pattern=r"^\w[\w. -]*$")]

_DAY_IN_URL = re.compile(r"\{(start|today)(?::([^{}]+))?\}")

BUNDLED_CATALOGUE = Path(__file__).with_name("catalogue")


class _Declared(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Releases(_Declared):
    """Declares a file that holds only its latest release, so that its history is in its commits."""

    path: str
    since: date


class GitFiles(_Declared):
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
        return bool(self.files or self.matching or self.releases)


class Paging(_Declared):
    """Declares how a JSON reply is split into pages, and how to tell that all have arrived."""

    rows: str = ""  # The key of a page's list of rows, or "" if the page is that list.
    offset: str = ""  # The parameter that skips rows.
    page: str = ""  # The parameter that numbers pages.
    next: str = ""  # The JMESPath of the next page's URL.
    more: str = ""  # The JMESPath of a flag that is true while pages remain.
    total: str = ""  # The JMESPath of the number of rows in all pages.

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(map(bool, (self.offset, self.page, self.next))) != 1:
            raise ValueError("give one of offset, page and next")
        for path in filter(None, (self.next, self.more, self.total)):
            jmespath.compile(path)
        return self


class Http(_Declared):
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


class Span(_Declared):
    """Declares a run of days, with both ends."""

    first: date
    last: date

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.last < self.first:
            raise ValueError("last is before first")
        return self


class Measure(_Declared):
    """Declares a family of series that one wording fits: how to read and ask about them."""

    name: _Name

    # Reading the file
    file: OneOrMore[str] = []
    function: str = ""
    separator: str = ""
    decimal: Literal[".", ",", "any"] = "."
    comment: str = Field(default="", max_length=1)
    skip_rows: int = Field(default=0, ge=0)
    header: list[str] = []
    sheet: str | int = 0
    records: str = ""
    missing: list[Cell] = []
    loose: bool = False
    wide: bool = False
    date_order: DateOrder | None = None
    numbered: Numbered = "month"
    weeks: Weeks = "iso"

    # From rows to series
    date_column: OneOrMore[str] = Field(default=["date"], alias="date")
    date_format: str = ""
    value: str = "value"
    values: dict[str, str] = {}
    by: dict[str, str] = {}
    names: dict[str, dict[str, str]] = {}
    rename: dict[str, dict[str, str]] = {}
    where: dict[str, OneOrMore[Cell]] = {}
    where_not: dict[str, OneOrMore[Cell]] = {}
    skip_days: list[date] = []
    published: str = ""
    first_value: str = ""
    release: str = ""
    combine: Summary | None = None
    min_rows: int = Field(default=1, ge=1)
    aggregate: Summary | None = None
    gaps: Literal["none", "few", "zero", "any"] = "none"
    unfinished_days: int = Field(default=0, ge=0)
    change: Literal["difference", "percent"] | None = None
    resets_in_month: int | None = Field(default=None, ge=1, le=12)
    scale: float = 1
    since: date | None = None

    # The calendar
    period: Frequency
    weekday: Weekday | None = None
    year_ends: str = Field(default="12-31", pattern=r"^\d\d-\d\d$")
    ends_in_month: int = Field(default=12, ge=1, le=12)
    span_days: int | None = Field(default=None, ge=1)
    lag_days: int | None = Field(default=None, ge=0)
    held_up: OneOrMore[Span] = []
    months_asked: list[Annotated[int, Field(ge=1, le=12)]] = list(range(1, 13))
    set_ahead: bool = False
    scheduled: bool = False
    facts: dict[date, str] = {}
    holidays: str = ""

    # Asking
    subject: str
    question: str
    when: str = ""
    unit: str
    step: float = Field(gt=0)
    signed: bool = False
    about: str = ""
    rule: str = ""
    release_rule: str = ""
    revised: bool | None = None
    min_steps: int = Field(default=20, ge=0)
    asked: bool = True
    retired: bool = False
    ask_only: dict[str, OneOrMore[str]] = {}

    @property
    def calendar(self) -> Calendar:
        keys = self.weekday, self.year_ends, self.span_days, self.when, self.holidays
        return Calendar(self.period, *keys, self.ends_in_month)

    @property
    def labels(self) -> list[str]:
        """Return the placeholders of `subject`, whose values tell one series from another."""
        return _placeholders(self.subject)

    @property
    def labels_in_columns(self) -> list[str]:
        """Return the labels that are read from the file, which `{item}` is not."""
        return [label for label in self.labels if not (self.values and label == "item")]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.file) == bool(self.function):
            raise ValueError("give either file or function")
        if self.loose and (given := [key for key in _NOT_WHEN_LOOSE if getattr(self, key)]):
            raise ValueError(f"{given[0]} can't be used with loose")
        if not self.loose and self.decimal == "any":
            raise ValueError('decimal = "any" needs loose')
        if self.wide and (self.values or not self.loose):
            raise ValueError("wide needs loose, and takes no values")
        if "when" not in _placeholders(self.question):
            raise ValueError("question must hold {when}")
        if missing := set(self.labels) - set(_placeholders(self.question)):
            raise ValueError(f"question must hold {{{min(missing)}}}, as subject does")
        used = {*self.by, *self.names, *self.rename, *self.ask_only}
        if self.values:
            used.add("item")
        for template in (self.question, self.unit, self.about, self.rule):
            used |= set(_placeholders(template)) - {"when"}
        if unknown := used - set(self.labels):
            raise ValueError(f"subject must hold {{{min(unknown)}}}, to tell its series apart")
        if set(_placeholders(self.when)) - {"start", "end"}:
            raise ValueError("when may hold only {start} and {end}")
        if self.min_rows > 1 and not self.combine:
            raise ValueError("min_rows needs combine, to say how the rows are merged")
        if self.aggregate and self.period in ("day", "irregular"):
            raise ValueError("aggregate needs a period of a week or longer")
        if self.aggregate and self.period == "week" and not self.weekday:
            raise ValueError("to aggregate by week, give the weekday on which weeks end")
        if (self.aggregate or self.change) and (self.release or self.first_value):
            raise ValueError("aggregate and change can't be used with release or first_value")
        date.fromisoformat(f"2001-{self.year_ends}")
        if self.holidays:
            holiday_calendar(self.holidays)
        return self


class Source(_Declared):
    """Declares a publisher's data. `name` and `path` are those of the TOML file."""

    name: _Name
    path: Path
    domain: str
    publisher: str
    licence: str = ""
    redistributable: bool = False
    lag_days: int = Field(ge=0)
    revised: bool = False
    renewable: bool = True
    cluster: str = ""
    cluster_by_series: bool = False
    folder: str = ""
    git: Git | None = None
    http: Http | None = None
    measures: list[Measure] = Field(alias="measure", min_length=1)

    @field_validator("domain")
    @classmethod
    def _spell_out(cls, domain: str) -> str:
        """Let a domain's first word, such as "science", stand for its whole name."""
        return DOMAINS.get(domain, domain)

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [measure.name for measure in self.measures]
        if repeated := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"two measures are named {min(repeated)}")
        return self

    @property
    def needs_data_dir(self) -> bool:
        """Return whether the source only credits a repository, and nothing can be downloaded."""
        return bool(self.git and not self.git.is_downloadable and not self.http)

    def lag_of(self, measure: Measure) -> int:
        """Return how many days after a period's end the measure's figure is published."""
        return self.lag_days if measure.lag_days is None else measure.lag_days

    def revises(self, measure: Measure) -> bool:
        """Return whether the measure's figures change after they are first published."""
        return self.revised if measure.revised is None else measure.revised


def load_catalogue(folders: Sequence[Path] = (), only: Sequence[str] = ()) -> list[Source]:
    """Load the sources named in `only`, or all. One in `folders` replaces a bundled namesake."""
    paths = declarations(folders)
    if unknown := set(only) - set(paths):
        raise UserError(f"There is no source {min(unknown)}. Choose from: {', '.join(paths)}.")
    return [load_source(paths[name]) for name in sorted(set(only) or paths)]


def declarations(folders: Sequence[Path]) -> dict[str, Path]:
    """Return the TOML file of each source that is bundled or in `folders`, by its name."""
    paths: dict[str, Path] = {}
    for folder in (BUNDLED_CATALOGUE, *folders):
        if not (found := sorted(folder.glob("[!.]*.toml"))):
            raise UserError(f"{folder} holds no .toml file. Declare each source in one.")
        paths |= {path.stem: path for path in found}
    return paths


def load_source(path: Path) -> Source:
    """Read one declaration, or raise a `UserError` that names each key which is wrong."""
    try:
        declared = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"{path} can't be read as TOML: {error}") from None
    defaults, measures = declared.pop("defaults", {}), declared.get("measure", [])
    if not isinstance(defaults, dict) or not isinstance(measures, list):
        raise UserError(f"{path} must write [defaults] in single brackets, [[measure]] in double.")
    declared["measure"] = [defaults | one if isinstance(one, dict) else one for one in measures]
    try:
        return Source.model_validate(declared | {"name": path.stem, "path": path.resolve()})
    except ValidationError as error:
        raise UserError(f"{path} is not a valid source:{listed_problems(error)}") from None


def source_function(source: Source, name: str) -> Callable[..., Any]:
    """Return a function from the Python file beside the source's declaration."""
    path = source.path.with_name(f"{source.name.replace('-', '_')}.py")
    function: Callable[..., Any] | None = getattr(_module(path), name, None)
    if function is None:
        raise UserError(f"{path} has no function {name}.")
    return function


def listed_problems(error: ValidationError) -> str:
    """Return an indented line for each key of a TOML file that is wrong."""
    plain = {"missing": "this key is needed", "extra_forbidden": "there is no such key here"}
    lines = []
    for problem in error.errors():
        place = " ".join(str(at + 1 if isinstance(at, int) else at) for at in problem["loc"])
        cause = plain.get(problem["type"], problem["msg"].removeprefix("Value error, "))
        lines.append(f"\n  {place}: {cause}" if place else f"\n  {cause}")
    return "".join(lines)


def _placeholders(template: str) -> list[str]:
    """Return the names in a template's braces, in order and without repeats."""
    names = (name for _, name, _, _ in Formatter().parse(template) if name is not None)
    return list(dict.fromkeys(names))


@cache
def _module(path: Path) -> ModuleType:
    if not path.is_file():
        raise UserError(f"The declaration names a function, but there is no file {path}.")
    module = ModuleType(f"quantsight_source_{path.stem}")
    module.__file__ = str(path)
    code = compile(upgrade.with_current_imports(path.read_bytes()), path, "exec")
    exec(code, vars(module))
    return module
