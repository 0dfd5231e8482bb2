"""Describes a user's own table as the options of `--table` give it, and declares how to read it."""

import re
from datetime import date
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from quantsight_tasks.defaults import MAX_LAG_DAYS
from quantsight_tasks.files.cells import Weeks
from quantsight_tasks.files.dates import DateOrder
from quantsight_tasks.files.rows import field_name
from quantsight_tasks.records import Question
from quantsight_tasks.series.calendars import Frequency
from quantsight_tasks.series.declaration import Measure, OneOrMore, Source

START_NAMES = r"start|begin|commenc|week_of|^w_?c$"
_LONGEST = {"day": 1, "week": 7, "month": 31, "quarter": 92, "year": 367}
_PARTS_OF_A_DAY = ["year", "month", "day"]


class Table(BaseModel):
    """Holds the options of `--table`, which `docs/reference/files.md` describes.

    Attributes:
        cutoff: The set's cutoff. Figures are rounded as finely as those known by then are written.
        is_preview: Whether outcomes are kept from the user.
        is_asked: Whether its questions stand already, so that no series or figure may be dropped.
    """

    path: Path
    date_column: OneOrMore[str] = []
    value_column: OneOrMore[str] = []
    by: list[str] = []
    subject: str
    unit: str
    lag_days: int = Field(ge=0, le=MAX_LAG_DAYS)
    cutoff: date
    period: Frequency | None = None
    dated_by: Literal["start", "end"] | None = None
    weeks: Weeks | None = None
    year_ends: str | None = None
    date_order: DateOrder | None = None
    decimal: Literal[".", ","] | None = None
    wide: bool = False
    missing: list[str] = []
    where: dict[str, list[str]] = {}
    as_of: str = ""
    is_preview: bool = Field(default=False, exclude=True)
    is_asked: bool = Field(default=False, exclude=True)

    @property
    def columns(self) -> dict[str, str]:
        """Return the columns that tell series apart, by their labels."""
        return {f"label{n}": column for n, column in enumerate(self.by)}

    def reading_keys(self) -> dict[str, Any]:
        """Return the keys of a measure that find the table's rows."""
        dates, is_one = self.date_column, len(self.value_column) == 1
        if sorted(map(field_name, dates)) == sorted(_PARTS_OF_A_DAY):
            dates = sorted(dates, key=lambda column: _PARTS_OF_A_DAY.index(field_name(column)))
        return {
            "file": ["*"],
            "function": "",
            "loose": True,
            "wide": self.wide,
            "date_column": dates,
            "value": self.value_column[0] if is_one else "_figure",
            "decimal": self.decimal or "any",
            "values": {} if is_one else {column: column for column in self.value_column},
            "by": self.columns,
            "where": self.where,
            "missing": self.missing,
            "release": self.as_of,
            "weeks": self.weeks or "iso",
        }

    def draft(self) -> Measure:
        """Return the table's measure, with its calendar and its step still to be found."""
        keys = self.reading_keys()
        subject, unit = _as_template(self.subject.strip().rstrip(".")), _as_template(self.unit)
        if labels := [*self.columns, *(["item"] if keys["values"] else [])]:
            subject += " for " + ", ".join(f"{{{label}}}" for label in labels)
        wording = {
            "name": _slug(self.value_column[0]) if len(self.value_column) == 1 else "value",
            "subject": subject,
            "question": f"What will the figure for {subject} be {{when}}, in {unit}?",
            "unit": unit,
            "revised": bool(self.as_of) or None,
        }
        unknown = {"period": "irregular", "step": 1, "min_steps": 0}
        return Measure.model_validate(keys | wording | unknown, by_name=True)

    def as_asked(self, question: Question) -> Self:
        """Return the options that give a question's period, for a set that froze no measure."""
        assert question.resolution_date, "a question about a series has a period"
        days = (question.resolution_date - (question.period_start or question.resolution_date)).days
        period = next(name for name, most in _LONGEST.items() if days < most)
        is_start = re.search(START_NAMES, field_name(self.date_column[0]))
        keys = {"period": period, "dated_by": "end" if period == "week" and not is_start else None}
        return self.model_copy(update=keys | {"is_asked": True})

    def source(self, export: Path, measure: Measure) -> Source:
        """Return the declaration of an export of the table. Each series is a cluster."""
        return Source(
            name=_slug(self.path.name.partition(".")[0]),
            path=export,
            domain="",
            publisher="",
            lag_days=self.lag_days,
            cluster_by_series=True,
            measure=[measure],
        )


def _as_template(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _slug(text: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", text.lower())) or "table"
