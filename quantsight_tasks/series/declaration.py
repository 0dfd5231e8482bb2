"""Defines what a source's TOML file may say. `docs/reference/sources.md` describes each key."""

import re
from datetime import date
from pathlib import Path
from string import Formatter
from typing import Annotated, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, field_validator, model_validator

from quantsight_tasks.files.cells import Numbered, Weeks
from quantsight_tasks.files.dates import DateOrder
from quantsight_tasks.series.calendars import Calendar, Frequency, Weekday, holiday_calendar
from quantsight_tasks.series.hosting import STRICT, Git, Http
from quantsight_tasks.sets.labels import DOMAINS

T = TypeVar("T")
OneOrMore = Annotated[list[T], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]
Name = Annotated[str, Field(pattern=r"^\w[\w-]*$")]
Cell = str | int | float | bool
Summary = Literal["sum", "mean", "median", "max", "min", "first", "last", "count"]

_NOT_WHEN_LOOSE = (
    "function", "separator", "comment", "skip_rows", "header", "sheet", "records", "date_format",
    "published", "first_value",
)  # fmt: skip


class Span(BaseModel):
    """Declares a run of days, with both ends."""

    model_config = STRICT

    first: date
    last: date

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.last < self.first:
            raise ValueError("last is before first")
        return self


class Measure(BaseModel):
    """Declares a family of series that one wording fits: how to read and ask about them."""

    model_config = STRICT

    name: Name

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
        """Return the calendar that the measure's keys describe."""
        keys = self.weekday, self.year_ends, self.span_days, self.when, self.holidays
        return Calendar(self.period, *keys, self.ends_in_month)

    @property
    def labels(self) -> list[str]:
        """Return the placeholders of `subject`, whose values tell one series from another."""
        return placeholders(self.subject)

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
        if "when" not in placeholders(self.question):
            raise ValueError("question must hold {when}")
        if missing := set(self.labels) - set(placeholders(self.question)):
            raise ValueError(f"question must hold {{{min(missing)}}}, as subject does")
        used = {*self.by, *self.names, *self.rename, *self.ask_only}
        if self.values:
            used.add("item")
        for template in (self.question, self.unit, self.about, self.rule):
            used |= set(placeholders(template)) - {"when"}
        if unknown := used - set(self.labels):
            raise ValueError(f"subject must hold {{{min(unknown)}}}, to tell its series apart")
        if set(placeholders(self.when)) - {"start", "end"}:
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


class Source(BaseModel):
    """Declares a publisher's data. `name` and `path` are those of the TOML file."""

    model_config = STRICT

    name: Name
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
        return {re.split(r"\W", full)[0].lower(): full for full in DOMAINS}.get(domain, domain)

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


def placeholders(template: str) -> list[str]:
    """Return the names in a template's braces, in order and without repeats."""
    names = (name for _, name, _, _ in Formatter().parse(template) if name is not None)
    return list(dict.fromkeys(names))
