"""Turns a measure's rows into series, with one rounded and dated figure for each period."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from decimal import Decimal
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from quantsight_tasks.errors import UnreadableCopyError, UserError
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.series.calendars import MIN_SHARE_ON_EDGE
from quantsight_tasks.series.declaration import Measure, Source, Summary
from quantsight_tasks.series.reading import measure_rows
from quantsight_tasks.series.snapshot import Snapshot

# With `gaps = "few"`, the share of a period's days that must have a figure. Trading days make 0.7.
_MIN_SHARE_OF_DAYS = 0.55
_DAY = pd.Timedelta(days=1)


class Figure(NamedTuple):
    """Holds the value of the period that ends on `end`, as it was published on a day."""

    end: date
    value: float
    published: date


@dataclass(frozen=True)
class Series:
    """Holds the figures of one measure for one set of labels, such as flu admissions in Ohio."""

    source: Source = field(repr=False)
    measure: Measure = field(repr=False)
    labels: dict[str, str]  # What fills the measure's templates.
    versions: list[Figure] = field(repr=False)  # By period, and then by release if revised.
    facts: dict[date, str] = field(repr=False)  # What was settled in advance about a period.
    copied_on: date | None = None  # When its own files last changed. In doubt, the earliest.
    is_unterminated: bool = False  # Whether one of those files ends without a line break.
    part_periods: frozenset[date] = frozenset()  # Those whose one row is dated unlike the rest.
    # The figures that the copy shows for periods that may still be filling.
    unfinished: dict[date, float] = field(default_factory=dict, repr=False)
    last_row: date = date.min  # The date of its last non-zero row, or the last in a list of events.
    id: str = ""  # Unique in the catalogue. `assign_ids` sets it.

    @property
    def key(self) -> tuple[str, ...]:
        """Return what tells it from the source's other series, in any copy of the files."""
        return (self.measure.name, *self.labels.values())

    @property
    def subject(self) -> str:
        return self.measure.subject.format_map(self.labels)

    @property
    def unit(self) -> str:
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


def read_series(source: Source, measure: Measure, files: Snapshot) -> Iterator[Series]:
    """Yield the series that one measure finds in one copy of the files."""
    try:
        read_before = len(files.opened)
        table = measure_rows(source, measure, files)
        dates = _FileDates(files, files.opened[read_before:], table.attrs.pop("file_spans", {}))
        groups = table.groupby(measure.labels) if measure.labels else [((), table)]
        for labels, rows in groups:
            rows.attrs = table.attrs
            if (figures := _periodic_figures(rows, measure)).empty:
                continue
            copied_on, held_by, is_unterminated = dates.of(rows, measure)
            written = figures
            if files.downloaded:
                assert files.day and copied_on, "a download is dated"
                last_end = _last_finished(source, measure, files.day, copied_on)
                figures = figures[figures["end"] <= last_end]
                copied_on = held_by = files.day
            if files.day and copied_on:
                figures = figures[_is_over(figures["end"], measure, copied_on)]
            # Without a day of its own, a folder may have been saved at any time.
            if versions := _versions(figures, source, measure, held_by if files.day else None):
                named = dict(zip(measure.labels, map(str, labels), strict=True))
                facts, parts = _facts(rows, measure), _part_periods(rows, measure)
                rest = written.iloc[len(figures) :]
                unfinished = dict(zip(rest["end"].dt.date, rest["value"], strict=True))
                about = copied_on, is_unterminated, parts, unfinished, _last_row(rows, measure)
                yield Series(source, measure, named, versions, facts, *about)
    except UnreadableCopyError:
        raise
    except UserError as error:
        raise UserError(f"measure {measure.name}: {error}") from None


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


def looks_like_a_code(value: float) -> bool:
    """Return whether a figure is spelled as publishers' codes for a gap are.

    >>> [looks_like_a_code(value) for value in (-999.99, 9999, -666, 1e20, 99, 990)]
    [True, True, True, True, False, False]
    """
    codes = r"-9+(\.9+)?|-9{3,}\d|9{3,}(\.9+)?|99\.9+|-(\d)\3{2,}|8{4,}|7{4,}"
    return abs(value) >= 1e20 or bool(re.fullmatch(codes, f"{value:.12g}"))


def rounded(values: "pd.Series[float]", step: float) -> "pd.Series[float]":
    """Round to the nearest multiple of a step such as 0.25 or 1,000, with halves away from zero."""
    decimals = max(0, -int(Decimal(str(step)).as_tuple().exponent))
    # 2.675 / 0.01 falls just short of its half in binary, until the noise is rounded off.
    steps = ((values.abs() / step).round(6) + 0.5) // 1
    signed: pd.Series[float] = (steps * step * np.sign(values)).round(decimals)
    return signed + 0.0  # Turns -0 into 0.


class _FileDates:
    """Dates the series of one measure in one copy, by the files that the measure `opened`.

    For a list of events, `spans` holds the first and last date in each file.
    """

    def __init__(
        self,
        files: Snapshot,
        opened: Collection[str],
        spans: Mapping[str, tuple[pd.Timestamp, pd.Timestamp]],
    ) -> None:
        self._opened, self._spans, self._files = set(opened) or files.names(), spans, files
        self._changes, self._matching = cache(files.changes), cache(files.matching)

    def of(self, rows: pd.DataFrame, measure: Measure) -> tuple[date | None, date | None, bool]:
        """Date the series that has these rows, at least one of which has a value.

        Returns:
            The earliest day on which its files may have last changed, which decides whether a
            figure was due. The latest, which decides whether one was known. And whether one of the
            files ends without a line break.
        """
        rows = rows.dropna(subset=["value"])
        last = rows["date"].max()
        own = newest = self._opened
        if "_file" in rows and rows["_file"].notna().all():
            own, newest = set(rows["_file"]), set(rows["_file"][rows["date"] == last])
            if following := self._following(own):
                last = max(self._spans[name][1] for name in following)
                newest = {name for name in following if self._spans[name][1] == last}
                own |= following
        candidates = self._days(newest)
        # A file that has stood still since before the newest row, as a past season's has, can't
        # be where that row comes from. Any of the others may be.
        since = last.date() if measure.aggregate else _first_day(last, measure)
        possible = [day for day in candidates if day >= since]
        names = (name for pattern in own for name in self._matching(pattern))
        return (
            min(possible, default=max(candidates, default=None)),
            max(self._days(own), default=None),
            not self._files.unterminated.isdisjoint(names),
        )

    def _days(self, names: Collection[str]) -> set[date]:
        return {day for name in names for day in self._changes(name)}

    def _following(self, own: set[str]) -> set[str]:
        """Return the files that go on with a list of events, and so say that a series had none."""
        last = max((self._spans[name][1] for name in own & self._spans.keys()), default=None)
        return {name for name, (first, _) in self._spans.items() if last and first > last}


def _is_plain(series: Series) -> bool:
    decomposed = unicodedata.normalize("NFKD", " ".join(series.key))
    return bool(re.fullmatch(r"""[A-Za-z0-9\u0300-\u036f '’",.:()/&-]*""", decomposed))


def _last_row(rows: pd.DataFrame, measure: Measure) -> date:
    """Return the last day that a series' rows tell of. A zero may only keep a place."""
    is_events = measure.aggregate and measure.gaps in ("zero", "any")
    last = rows.attrs["span"][1] if is_events else rows["date"][rows["value"].abs() > 0].max()
    return date.min if pd.isna(last) else last.date()


def _last_finished(
    source: Source, measure: Measure, downloaded_on: date, changed_on: date
) -> pd.Timestamp:
    """Return the last day on which a period may end, for a download to hold its whole figure.

    A server shows periods that are still filling, and goes on showing one if its updates stop.
    """
    due = downloaded_on - timedelta(days=source.lag_of(measure))
    return pd.Timestamp(due if measure.set_ahead else min(due, changed_on - timedelta(days=1)))


def _is_over(ends: "pd.Series[pd.Timestamp]", measure: Measure, day: date) -> "pd.Series[bool]":
    """Return which periods had ended when a copy was made on a day."""
    copied = pd.Timestamp(day)
    return ends <= copied if measure.period in ("day", "irregular") else ends < copied


def _versions(
    figures: pd.DataFrame, source: Source, measure: Measure, held_by: date | None
) -> list[Figure]:
    """Date each figure by its publication, which is no later than a day when a copy held it."""
    published = figures["end"] + pd.Timedelta(days=source.lag_of(measure))
    for span in sorted(measure.held_up, key=lambda span: span.first):
        first_day, last_day = pd.Timestamp(span.first), pd.Timestamp(span.last)
        published = published.mask(published.between(first_day, last_day), last_day)
    if "published" in figures:
        published = figures["published"].clip(lower=published).fillna(published)
    if "release" in figures:
        published = figures["release"].clip(lower=figures["end"])
    figures = figures.assign(published=published).dropna(subset=["published"])
    if held_by:
        copied = pd.Timestamp(held_by)
        figures["published"] = figures["published"].mask(figures["published"] > copied, copied)
    ends, days = figures["end"].dt.date, figures["published"].dt.date
    versions = list(map(Figure, ends, figures["value"].tolist(), days))
    if "first_value" in figures:
        # The day of a revision isn't given, so no cutoff may see it.
        first = map(Figure, ends, figures["first_value"].fillna(figures["value"]).tolist(), days)
        versions = [*first, *(figure._replace(published=date.max) for figure in versions)]
    return sorted(versions, key=lambda figure: (figure.end, figure.published))


def _facts(rows: pd.DataFrame, measure: Measure) -> dict[date, str]:
    if "fact" not in rows:
        return measure.facts
    stated = rows.dropna(subset=["fact"])
    ends = measure.calendar.ends(stated["date"]).dt.date
    return dict(zip(ends, stated["fact"], strict=True)) | measure.facts


def _periodic_figures(rows: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    """Turn one series' rows into its figures, oldest first, with `end` in the place of `date`."""
    first_day, last_day = rows.attrs["span"]
    last_day -= measure.unfinished_days * _DAY
    rows = rows.dropna(subset=["value"]).sort_values("date", kind="stable")
    if measure.unfinished_days:
        rows = rows[rows["date"] <= last_day]
    if rows.empty:
        return rows.rename(columns={"date": "end"})
    if measure.aggregate:
        figures = _aggregated(rows, measure, measure.aggregate, first_day, last_day)
    else:
        figures = _combined(rows.assign(date=measure.calendar.ends(rows["date"])), measure)
    figures = figures.rename(columns={"date": "end"})
    if measure.change:
        figures["value"] = _changes(figures, measure)
    for column in figures.columns.intersection(["value", "first_value"]):
        figures[column] = rounded(figures[column] * measure.scale, measure.step)
    if measure.since:
        figures = figures[figures["end"] >= pd.Timestamp(measure.since)]
    return figures.dropna(subset=["value"])


def _part_periods(rows: pd.DataFrame, measure: Measure) -> frozenset[date]:
    """Return the periods whose row is not dated as most are: by their first day, or by their last.

    Such a row may be one day's figure, in a table of longer periods.
    """
    if measure.aggregate or measure.combine or measure.period in ("day", "irregular"):
        return frozenset()
    days = rows.dropna(subset=["value"])["date"]
    ends = measure.calendar.ends(days)
    if (days == ends).mean() > MIN_SHARE_ON_EDGE:
        # A weekend or a holiday may end a period early, as is clear once the table goes on.
        after, beyond = (np.asarray(one + _DAY, "datetime64[D]") for one in (days, ends))
        is_last_working_day = (days < days.max()) & (np.busday_count(after, beyond) <= 1)
        return frozenset(ends[(days != ends) & ~is_last_working_day].dt.date)
    is_first_day = measure.calendar.ends(days - _DAY) != ends
    return frozenset(ends[~is_first_day].dt.date if is_first_day.mean() > MIN_SHARE_ON_EDGE else ())


def _combined(rows: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    """Leave one row for each date, or for each release of it."""
    keys = [column for column in ("date", "release") if column in rows]
    columns = [column for column in ("value", "first_value", "published") if column in rows]
    rows = rows[keys + columns]
    if measure.combine:
        published = measure.combine if measure.combine in ("first", "last") else "max"
        summaries = {c: published if c == "published" else measure.combine for c in columns}
        if measure.min_rows > 1:
            rows = rows[rows.groupby(keys)["value"].transform("size") >= measure.min_rows]
        return rows.groupby(keys, as_index=False).agg(summaries)
    rows = rows.drop_duplicates([*keys, "value"])
    if (repeated := rows[rows.duplicated(keys)]).size:
        raise UserError(
            f"one series has two figures for {repeated['date'].iloc[0]:%Y-%m-%d}. "
            "Tell the series apart with a label or where, or give combine."
        )
    return rows.sort_values(keys)


def _aggregated(
    rows: pd.DataFrame, measure: Measure, how: Summary, first: pd.Timestamp, last: pd.Timestamp
) -> pd.DataFrame:
    """Summarise the days of each period that lies wholly between `first` and `last`."""
    if measure.combine or measure.gaps in ("none", "few"):
        rows = _combined(rows, measure)
    if rows.empty:
        return rows
    if measure.gaps in ("none", "few"):
        last = rows["date"].max()
    every_day = pd.Series(pd.date_range(first, last))
    ends = pd.DatetimeIndex(measure.calendar.ends(every_day).unique())
    starts = pd.DatetimeIndex([measure.calendar.start(end) for end in ends.date])
    lengths = (ends - starts).days + 1
    periods = rows.groupby(measure.calendar.ends(rows["date"]))["value"]
    values, days = periods.agg(how).reindex(ends), periods.size().reindex(ends, fill_value=0)
    if measure.gaps == "zero" and how == "mean":
        values = periods.sum().reindex(ends) / lengths
    share_needed = {"none": 1, "few": _MIN_SHARE_OF_DAYS}.get(measure.gaps, 0)
    has_enough = (days >= lengths * share_needed) & ((days > 0) | (measure.gaps == "zero"))
    is_whole = has_enough & (starts >= first) & (ends <= last)
    return pd.DataFrame({"date": ends, "value": values.fillna(0).where(is_whole).to_numpy()})


def _changes(figures: pd.DataFrame, measure: Measure) -> "pd.Series[float]":
    """Return each figure's change on the period before, which is blank where that is missing."""
    previous = figures["value"].shift()
    if measure.period not in ("day", "irregular"):
        previous = previous.where(figures["end"].diff() <= measure.calendar.days * _DAY)
    if measure.resets_in_month:
        previous = previous.mask(figures["end"].dt.month == measure.resets_in_month, 0)
    difference = figures["value"] - previous
    if measure.change == "percent":
        return 100 * difference / previous.where(previous != 0)
    return difference


def _first_day(day: pd.Timestamp, measure: Measure) -> date:
    """Return the first day on which a file could have a row for the period that holds `day`."""
    calendar = measure.calendar
    end: date = calendar.ends(pd.Series([day])).iloc[0].date()
    days = 1 if measure.period == "irregular" else calendar.days
    return min(calendar.start(end), end - timedelta(days=days - 1))
