"""Defines one series of figures, and gives it an id."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cached_property
from typing import NamedTuple

from quantsight_tasks.hashing import text_hash
from quantsight_tasks.series.declaration import Measure, Source


class Figure(NamedTuple):
    """Holds the value of the period that ends on `end`, as it was published on a day."""

    end: date
    value: float
    published: date


@dataclass(frozen=True)
class Series:
    """Holds the figures of one measure for one set of labels, such as flu admissions in Ohio.

    Attributes:
        source: The declaration that it comes from.
        measure: The part of that declaration which describes it.
        labels: What fills the measure's templates.
        versions: Every figure in order of period. A revised one may appear once for each release.
        facts: A sentence for each period of which something was settled in advance.
        copied_on: The day on which its own files last changed, if known. In doubt, the earliest.
        is_unterminated: Whether one of those files ends without a line break.
        part_periods: The periods whose one row is dated unlike the other rows.
        unfinished: The figures that the copy shows for periods that may still be filling.
        last_row: The date of its last row that is not zero, or of the last in a list of events.
        id: Unique in the catalogue. `assign_ids` sets it.
    """

    source: Source = field(repr=False)
    measure: Measure = field(repr=False)
    labels: dict[str, str]
    versions: list[Figure] = field(repr=False)
    facts: dict[date, str] = field(repr=False)
    copied_on: date | None = None
    is_unterminated: bool = False
    part_periods: frozenset[date] = frozenset()
    unfinished: dict[date, float] = field(default_factory=dict, repr=False)
    last_row: date = date.min
    id: str = ""

    @property
    def key(self) -> tuple[str, ...]:
        """Return what tells it from the source's other series, in any copy of the files."""
        return (self.measure.name, *self.labels.values())

    @property
    def subject(self) -> str:
        """Return in words what the series measures."""
        return self.measure.subject.format_map(self.labels)

    @property
    def unit(self) -> str:
        """Return the unit of the series' figures."""
        return self.measure.unit.format_map(self.labels)

    @property
    def cluster(self) -> str:
        """Return the cluster of its questions: the source's, or else one of its own."""
        shared = self.source.cluster or self.source.name
        return self.id if self.source.cluster_by_series else shared

    @property
    def plain_id(self) -> str:
        """Return the id in ASCII letters and digits, which two series may share."""
        words = " ".join(self.key).replace("the ", "")
        plain = unicodedata.normalize("NFKD", words).encode("ascii", "ignore").decode().lower()
        return f"{self.source.name}.{'-'.join(re.findall('[a-z0-9]+', plain))}"

    @property
    def exact_id(self) -> str:
        """Return the id with its letters in any script, and a hash of the exact labels."""
        words = re.findall(r"[^\W_]+", " ".join(self.key).replace("the ", "").lower())
        digest = text_hash(json.dumps(self.key), 8)
        return f"{self.source.name}.{'-'.join([*words, digest])}"

    @cached_property
    def outcomes(self) -> dict[date, float]:
        """Return the newest value of each period that was due when the files were copied."""
        last = (self.copied_on or date.max) - timedelta(days=self.source.lag_of(self.measure))
        return {figure.end: figure.value for figure in self.versions if figure.end <= last}

    @cached_property
    def written(self) -> dict[date, float]:
        """Return every figure that the copy shows, whole or not, oldest first."""
        return {figure.end: figure.value for figure in self.versions} | self.unfinished

    def is_under_way(self, end: date, day: date) -> bool:
        """Return whether a period's figure could still be filling on a day."""
        is_one_day = self.measure.period in ("day", "irregular")
        return day < end if is_one_day and not self.source.lag_of(self.measure) else day <= end

    def figures_on(self, day: date) -> list[Figure]:
        """Return the newest version of each figure that was published by the end of `day`."""
        return list({f.end: f for f in self.versions if f.published <= day}.values())


def assign_ids(unnamed: Iterable[Series]) -> list[Series]:
    """Give each series its plain id, or its exact one where the plain would lose a difference."""
    every = list(unnamed)
    uses = Counter(series.plain_id for series in every)
    return [
        replace(
            one, id=one.plain_id if uses[one.plain_id] == 1 and _is_plain(one) else one.exact_id
        )
        for one in every
    ]


def _is_plain(series: Series) -> bool:
    decomposed = unicodedata.normalize("NFKD", " ".join(series.key))
    return bool(re.fullmatch(r"""[A-Za-z0-9\u0300-\u036f '’",.:()/&-]*""", decomposed))
