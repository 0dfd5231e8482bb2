"""Reads each source, and says whether its figures are as new as its lag promises."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Literal

from quantsight_tasks.series.archive import Archive
from quantsight_tasks.series.declaration import Measure, Source
from quantsight_tasks.series.eligibility import is_stale, next_due
from quantsight_tasks.series.fetching import read_archives
from quantsight_tasks.series.history import History, KnownSeries

Status = Literal["fresh", "stale", "unreadable", "not renewed"]


@dataclass(frozen=True)
class LastFigure:
    """Describes how far one measure has come. `age_days` counts from its period's end."""

    measure: str
    series: str
    period_end: date
    value: float
    unit: str
    age_days: int
    lag_days: int
    next_due: date | None
    is_stale: bool


@dataclass(frozen=True)
class SourceCheck:
    """Says how a source stands. `measures` starts with the one that is furthest behind."""

    source: str
    status: Status
    failure: str = ""
    measures: list[LastFigure] = field(default_factory=list)

    @property
    def is_failed(self) -> bool:
        """Return whether questions from this source would wait for their outcomes."""
        return self.status in ("stale", "unreadable")


def check_sources(
    sources: Sequence[Source], data_dir: Path | None, today: date
) -> list[SourceCheck]:
    """Download and read the sources side by side, and return how each stands, by name."""
    checks, failures = read_archives(
        sources, data_dir, lambda archive: _check(archive, today), announce=False
    )
    checks += [SourceCheck(name, "unreadable", cause) for name, cause in failures.items()]
    return sorted(checks, key=lambda check: check.source)


def _check(archive: Archive, today: date) -> SourceCheck:
    source, every = archive.source, History(archive, vintages=False).known_on(today)
    in_use = [one for one in source.measures if not one.retired]
    figures, empty = [], []
    for measure in [one for one in in_use if one.asked] or in_use:
        own = [known for known in every if known.series.measure is measure]
        groups = _by_declared_label(measure, own) if source.http else {}
        groups = groups or {f"measure {measure.name}": own}
        empty += [name for name, group in groups.items() if not group]
        # Single series come to an end, as when a driver retires, so the newest speaks for a group.
        newest = (
            max(one, key=lambda known: known.figures[-1].end) for one in groups.values() if one
        )
        figures += sorted(map(_last_figure, newest), key=_next_due)[:1]
    figures.sort(key=_next_due)
    if empty:
        failure = f"no whole period has a figure for {', '.join(dict.fromkeys(empty))}"
        return SourceCheck(source.name, "unreadable", failure, figures)
    if not source.renewable:
        return SourceCheck(source.name, "not renewed", "", figures)
    if figures and figures[0].is_stale:
        failure = f"the next figure of {figures[0].series} was due on {figures[0].next_due}"
        return SourceCheck(source.name, "stale", failure, figures)
    return SourceCheck(source.name, "fresh", "", figures)


def _by_declared_label(measure: Measure, own: list[KnownSeries]) -> dict[str, list[KnownSeries]]:
    """Group series under each label's value that is spelled out, since a server may lack any."""
    declared = {"item": measure.values} | measure.names
    return {
        word: [known for known in own if known.series.labels[label] == word]
        for label, words in declared.items()
        for word in measure.ask_only.get(label, words.values())
        if words
    }


def _next_due(figure: LastFigure) -> date:
    return figure.next_due or date.max


def _last_figure(known: KnownSeries) -> LastFigure:
    series, last = known.series, known.figures[-1]
    return LastFigure(
        measure=series.measure.name,
        series=series.id,
        period_end=last.end,
        value=last.value,
        unit=series.unit,
        age_days=(known.day - last.end).days,
        lag_days=series.source.lag_of(series.measure),
        next_due=next_due(known),
        is_stale=is_stale(known),
    )
