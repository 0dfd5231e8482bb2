"""Writes what a model reads of a series: a question about one period, and its bulletins."""

import re
from collections.abc import Iterator
from datetime import date, timedelta

from quantsight_tasks.files import bulletins
from quantsight_tasks.records import Question
from quantsight_tasks.replies.numbers import format_number
from quantsight_tasks.retrieval.articles import Article
from quantsight_tasks.series.calendars import WEEK_DATED, holidays_between
from quantsight_tasks.series.figures import Figure
from quantsight_tasks.series.history import KnownSeries
from quantsight_tasks.series.reference import reference_interval

_FIGURES_FOR_FLOOR = 24

_HISTORY_LISTED = timedelta(days=731)
_MIN_FIGURES_LISTED = 10
# The default embedder reads 256 tokens, and a longer bulletin would be split.
_MAX_TOKENS = 250
_DAYS_LISTED_IN_FULL = 14
_REVISED_NOTE = "These figures may include later revisions."


def write_question(
    known: KnownSeries, end: date, answer: float | None, provenance: str
) -> Question:
    """Return the question about the period that ends on `end`. An open one has no answer."""
    series, measure = known.series, known.series.measure
    calendar = measure.calendar
    history = {f.end: f.value for f in known.comparable}
    reference = reference_interval(history, end, measure.step)
    return Question(
        id=f"{series.id}.{end}",
        question=measure.question.format_map(series.labels | {"when": calendar.phrase(end)}),
        answer=answer,
        unit=series.unit,
        background=_background(known, end),
        resolution_criteria=_criteria(known, is_open=answer is None),
        cutoff=known.day,
        resolution_date=end,
        domain=series.source.domain,
        cluster=series.cluster,
        log_floor=_log_floor(known),
        source=provenance,
        history_revised=known.revised,
        series=series.id,
        period_start=calendar.start(end),
        reference_lower=reference.lower,
        reference_upper=reference.upper,
    )


def write_bulletins(known: KnownSeries) -> Iterator[Article]:
    """Yield a series' bulletins, newest first. Each is dated by the last figure to be published."""
    series = known.series
    title = series.subject[0].upper() + series.subject[1:]
    remaining, number = _listed_figures(known)[::-1], 1
    while remaining:
        figures = _as_many_as_fit(known, remaining, latest=number == 1)
        yield Article(
            _text(known, figures, latest=number == 1),
            max(figure.published for figure in figures),
            f"{series.id}.bulletin-{number}",
            title,
            source=series.source.publisher,
        )
        remaining, number = remaining[len(figures) :], number + 1


def _background(known: KnownSeries, end: date) -> str:
    series, latest = known.series, known.figures[-1]
    comparable = known.comparable[-1]
    standing = "the latest period known" if known.revised else "the latest known"
    sentences = [
        bulletins.subject_sentence(series.subject),
        series.measure.about.format_map(series.labels),
        known.facts.get(end, ""),
        f"The week asked about includes {names}." if (names := _holidays(known, end)) else "",
        known.facts.get(comparable.end, ""),
        f"{bulletins.REFERENCE_OPENING} {_stated(known, latest)}, {standing}.",
        f"The figure {_stated(known, comparable)}." if comparable != latest else "",
        "Figures given for this series may include later revisions." if known.revised else "",
    ]
    return " ".join(dict.fromkeys(filter(None, sentences)))


def _stated(known: KnownSeries, figure: Figure) -> str:
    series = known.series
    when = series.measure.calendar.phrase(figure.end)
    if names := _holidays(known, figure.end):
        kind = "which included" if series.measure.period == "week" else "which was"
        when += f", {kind} a holiday ({names}),"
    return bulletins.figure_clause(when, figure.value, series.unit)


def _holidays(known: KnownSeries, end: date) -> str:
    """Name the holidays in a day or a week. Longer periods always have some."""
    measure = known.series.measure
    if measure.period not in ("day", "week"):
        return ""
    return " and ".join(holidays_between(measure.holidays, measure.calendar.start(end), end))


def _criteria(known: KnownSeries, is_open: bool) -> str:
    series, measure = known.series, known.series.measure
    step = "whole number" if measure.step == 1 else format_number(measure.step)
    if not series.source.revises(measure):
        release = measure.release_rule
    elif is_open:
        release = "The figure is revised later; the first release that is recorded counts."
    else:
        release = measure.release_rule or (
            "The figure is revised later; the latest release at the time of scoring counts, "
            "not the first."
        )
    sentences = [
        f"The answer is the published figure, to the nearest {step}.",
        f"Publisher: {series.source.publisher}." if series.source.publisher else "",
        measure.rule.format_map(series.labels),
        "It can be negative." if known.is_signed else "",
        release,
    ]
    return " ".join(filter(None, sentences))


def _log_floor(known: KnownSeries) -> float:
    """Return the step or, where figures cross zero and ratios mean nothing, their usual size."""
    measure = known.series.measure
    if not known.is_signed:
        return measure.step
    sizes = [abs(figure.value) for figure in known.comparable[-_FIGURES_FOR_FLOOR:]]
    return max(float(f"{sum(sizes) / len(sizes):.1g}"), measure.step)


def _listed_figures(known: KnownSeries) -> list[Figure]:
    """Return two years of figures. Beyond the latest, a daily series gives one day a week."""
    figures, measure = known.comparable, known.series.measure
    first = figures[-1].end - _HISTORY_LISTED
    listed = [figure for figure in figures[-_HISTORY_LISTED.days - 1 :] if figure.end >= first]
    if measure.period == "day" and not measure.weekday:
        older, recent = listed[:-_DAYS_LISTED_IN_FULL], listed[-_DAYS_LISTED_IN_FULL:]
        return [f for f in older if f.end.weekday() == recent[-1].end.weekday()] + recent
    return max(listed, figures[-_MIN_FIGURES_LISTED:], key=len)


def _as_many_as_fit(known: KnownSeries, figures: list[Figure], latest: bool) -> list[Figure]:
    room = _MAX_TOKENS - _estimate_tokens(known.series.subject + _text(known, [], latest))
    for count, figure in enumerate(figures):
        room -= _estimate_tokens(f"{_label(known, figure)}: {figure.value:,};".replace(".0;", ";"))
        # A very long subject leaves no room, and the index then splits the bulletin.
        if room < 0 and count >= _MIN_FIGURES_LISTED // 2:
            return figures[:count]
    return figures


def _text(known: KnownSeries, figures: list[Figure], latest: bool) -> str:
    series = known.series
    entries = [(_label(known, figure), figure.value) for figure in figures]
    # A week whose date may open it must not be listed by its end.
    period = "irregular" if series.measure.when == WEEK_DATED else series.measure.period
    text = bulletins.bulletin_text(series.subject, series.unit, period, entries, latest=latest)
    return f"{text} {_REVISED_NOTE}" if known.revised else text


def _label(known: KnownSeries, figure: Figure) -> str:
    measure = known.series.measure
    if measure.period == "year" and measure.when:
        return measure.calendar.phrase(figure.end)
    return bulletins.period_label(measure.period, figure.end)


def _estimate_tokens(text: str) -> int:
    """Estimate a text's tokens, on the high side."""
    return len(re.findall(r"\d\d?|[A-Za-z]{1,5}|\S", text))
