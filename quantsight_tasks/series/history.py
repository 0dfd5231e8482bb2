"""Reads a source's series, and tells what was known of them on any day."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property

from quantsight_tasks.progress import say
from quantsight_tasks.series.archive import Archive, cause_of
from quantsight_tasks.series.figures import Figure, Series, assign_ids, read_series
from quantsight_tasks.series.snapshot import Snapshot

# A copy this far behind what had been published no longer shows what was known.
_MAX_DAYS_BEHIND = 45


@dataclass(frozen=True)
class KnownSeries:
    """Holds a series as it stood on a day, which is usually a cutoff."""

    series: Series
    day: date
    figures: list[Figure]  # Those published by then, oldest first.
    facts: dict[date, str]  # Of periods past or coming, such as how many races a month holds.
    revised: bool  # Whether the figures may hold revisions made after that day.
    commit: str | None = None  # That of the day, if the figures come from one.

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

    Outcomes come from the newest copy. With `vintages`, older ones tell what was known on a day.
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
        # A download of the day itself held all that was published.
        missed = [] if files.downloaded and files.day == day else later
        if not is_revised:
            return KnownSeries(series, day, as_it_stood + missed, facts, False, files.commit)
        if not missed or missed[0].published > day - timedelta(days=_MAX_DAYS_BEHIND):
            return KnownSeries(series, day, as_it_stood, facts, False, files.commit)
    return KnownSeries(series, day, by_lag, facts, is_revised and not series.measure.release)
