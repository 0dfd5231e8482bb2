"""Reads a source's series, and tells what was known of them on any day."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property

import pandas as pd

from quantsight_tasks.errors import UnreadableCopyError, UserError
from quantsight_tasks.progress import say
from quantsight_tasks.series.archive import Archive
from quantsight_tasks.series.dating import FileDates
from quantsight_tasks.series.declaration import Measure, Source
from quantsight_tasks.series.periodic import part_periods, periodic_figures
from quantsight_tasks.series.reading import measure_rows
from quantsight_tasks.series.series import Figure, Series, assign_ids
from quantsight_tasks.series.snapshot import Snapshot

# A copy this far behind what had been published no longer shows what was known.
MAX_DAYS_BEHIND = 45


@dataclass(frozen=True)
class KnownSeries:
    """Holds a series as it stood on a day.

    Attributes:
        series: Which series it is.
        day: The day, usually a cutoff.
        figures: Those published by then, oldest first.
        facts: Sentences about periods, past or coming, such as how many races a month holds.
        revised: Whether the figures may hold revisions made after that day.
        commit: The commit of that day, if the figures come from one.
    """

    series: Series
    day: date
    figures: list[Figure]
    facts: dict[date, str]
    revised: bool
    commit: str | None = None

    @cached_property
    def comparable(self) -> list[Figure]:
        """Return the figures of periods like those asked about, such as ordinary Wednesdays."""
        measure = self.series.measure
        if measure.period != "day":
            return self.figures
        calendar = measure.calendar
        sampled = [figure for figure in self.figures if calendar.is_usual(figure.end)]
        return sampled if len(sampled) > 1 else self.figures

    @property
    def is_signed(self) -> bool:
        """Return whether the series is declared to go below zero, or has lately done so."""
        return self.series.measure.signed or any(f.value < 0 for f in self.figures[-24:])


class History:
    """Reads every series of a source once, and gives them as they stood on any day.

    Args:
        archive: The source's copies. Outcomes come from the newest.
        vintages: Whether older copies are read, to tell what was known on a day.

    Example:
        for known in History(archive).known_on(date(2025, 8, 31)):
            print(known.series.id, known.figures[-1])
    """

    def __init__(self, archive: Archive, vintages: bool = True) -> None:
        self.source = archive.source
        self.latest = archive.latest
        self.series = assign_ids(
            series
            for measure in self.source.measures
            for series in read_series(self.source, measure, self.latest)
        )
        self._files_on = archive.as_of if vintages else lambda day: None
        self._unreadable: set[str] = set()

    def known_on(self, day: date, only: Collection[str] | None = None) -> list[KnownSeries]:
        """Return each series, or each with an id in `only`, as it stood at the end of `day`."""
        copied_on = self.latest.day or self.latest.last_change(())
        files = self.latest if copied_on and copied_on <= day else self._files_on(day)
        vintages = self._series_in(files) if files else {}
        keys = {series.key for series in self.series}
        since_dropped = (replace(one, versions=[]) for k, one in vintages.items() if k not in keys)
        known = (
            _known(series, vintages.get(series.key), files, day)
            for series in [*self.series, *assign_ids(since_dropped)]
            if only is None or series.id in only
        )
        return [one for one in known if one.figures]

    def last_period(self) -> date | None:
        """Return the day on which the data ends."""
        return max((series.versions[-1].end for series in self.series), default=None)

    def _series_in(self, files: Snapshot) -> dict[tuple[str, ...], Series]:
        if files is self.latest:
            return {series.key: series for series in self.series}
        found: dict[tuple[str, ...], Series] = {}
        for measure in self.source.measures:
            try:
                found |= {one.key: one for one in read_series(self.source, measure, files)}
            except Exception as error:  # An old commit may have any other layout.
                if measure.name not in self._unreadable:
                    self._unreadable.add(measure.name)
                    say(
                        f"{self.source.name}.{measure.name} can't be read as it stood on "
                        f"{files.day}, so it has no copy from then: {cause_of(error)}"
                    )
        return found


def cause_of(error: Exception) -> str:
    """Return one line that says why a source could not be read."""
    line = str(error).partition("\n")[0]
    return line if isinstance(error, UserError) else f"{type(error).__name__}: {line}"


def _known(
    series: Series, vintage: Series | None, files: Snapshot | None, day: date
) -> KnownSeries:
    by_lag = series.figures_on(day)
    is_revised = series.source.revises(series.measure)
    # A schedule in a newer copy may have changed since, so only its past is shown.
    past = {end: fact for end, fact in series.facts.items() if end <= day}
    facts = vintage.facts if vintage else past | series.measure.facts
    if vintage and files and (as_it_stood := vintage.figures_on(day)):
        later = [figure for figure in by_lag if figure.end > as_it_stood[-1].end]
        if not is_revised:
            # A download of the day itself held all that was published.
            missed = [] if files.downloaded and files.day == day else later
            return KnownSeries(series, day, as_it_stood + missed, facts, False, files.commit)
        is_recent = not later or later[0].published > day - timedelta(days=MAX_DAYS_BEHIND)
        if is_recent or (files.downloaded and files.day == day):
            return KnownSeries(series, day, as_it_stood, facts, False, files.commit)
    return KnownSeries(series, day, by_lag, facts, is_revised and not series.measure.release)


def read_series(source: Source, measure: Measure, files: Snapshot) -> Iterator[Series]:
    """Yield the series that one measure finds in one copy of the files."""
    try:
        read_before = len(files.opened)
        table = measure_rows(source, measure, files)
        dates = FileDates(files, files.opened[read_before:], table.attrs.pop("file_spans", {}))
        groups = table.groupby(measure.labels) if measure.labels else [((), table)]
        for labels, rows in groups:
            rows.attrs = table.attrs
            if (figures := periodic_figures(rows, measure)).empty:
                continue
            copied_on, held_by, is_loose = dates.of(rows, measure)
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
                facts, parts = _facts(rows, measure), part_periods(rows, measure)
                rest = written.iloc[len(figures) :]
                unfinished = dict(zip(rest["end"].dt.date, rest["value"], strict=True))
                about = copied_on, is_loose, parts, unfinished, _last_row(rows, measure)
                yield Series(source, measure, named, versions, facts, *about)
    except UnreadableCopyError:
        raise
    except UserError as error:
        raise UserError(f"measure {measure.name}: {error}") from None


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
