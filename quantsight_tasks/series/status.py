"""Shows how sources stand, without building a set: whether they are fresh, and what they ask."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Literal

from quantsight_tasks.replies.numbers import format_number
from quantsight_tasks.series.archive import Archive, read_archives
from quantsight_tasks.series.declaration import Measure, Source
from quantsight_tasks.series.history import History, KnownSeries
from quantsight_tasks.series.selection import (
    coming_periods,
    is_stale,
    next_due,
    reason_not_asked,
    settled_periods,
)
from quantsight_tasks.series.wording import write_question

_Status = Literal["fresh", "stale", "unreadable", "not renewed"]

_SERIES_SHOWN = 12
_FIGURES_SHOWN = 6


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
    status: _Status
    failure: str = ""
    measures: list[LastFigure] = field(default_factory=list)


def check_sources(
    sources: Sequence[Source], data_dir: Path | None, today: date
) -> list[SourceCheck]:
    """Download and read the sources side by side, and return how each stands, by name."""
    checks, failures = read_archives(
        sources, data_dir, lambda archive: _check(archive, today), announce=False
    )
    checks += [SourceCheck(name, "unreadable", cause) for name, cause in failures.items()]
    return sorted(checks, key=lambda check: check.source)


def preview_lines(history: History, cutoff: date, until: date) -> Iterator[str]:
    """Yield lines that list each measure's series as known at the cutoff, and one question."""
    source, every = history.source, history.known_on(cutoff)
    yield f"{source.name} ({source.domain}): the data ends on {history.last_period()}"
    for measure in source.measures:
        own = [known for known in every if known.series.measure is measure]
        asked = [known for known in own if not reason_not_asked(known)]
        yield f"\n  {measure.name}: {len(own)} series, of which {len(asked)} can be asked about"
        for known in sorted(own, key=lambda one: bool(reason_not_asked(one)))[:_SERIES_SHOWN]:
            yield from _series_lines(known, until)
        for known in asked:
            if ends := settled_periods(known, until) or coming_periods(known, until):
                question = write_question(known, ends[-1], None, "")
                yield f"    Question: {question.question}"
                yield f"    Background: {question.background}"
                yield f"    Criteria: {question.resolution_criteria}"
                break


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


def _series_lines(known: KnownSeries, until: date) -> Iterator[str]:
    status = reason_not_asked(known) or (
        f"{len(coming_periods(known, until))} periods to come, "
        f"{len(settled_periods(known, until))} with an outcome"
    )
    if known.revised:
        status += " (revised, with no copy from the cutoff, so it needs --allow-revised)"
    origin = f", as of commit {known.commit[:10]}" if known.commit else ""
    recent = "; ".join(format_number(figure.value) for figure in known.figures[-_FIGURES_SHOWN:])
    yield f"    {known.series.id}: {status}"
    yield (
        f"      {len(known.figures)} figures from {known.figures[0].end} to "
        f"{known.figures[-1].end}{origin}, ending {recent}"
    )
