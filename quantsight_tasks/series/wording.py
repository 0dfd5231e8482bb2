"""Writes the question about one period of a series."""

from datetime import date

from quantsight_tasks.files.bulletins import (
    REFERENCE_OPENING,
    figure_clause,
    subject_sentence,
)
from quantsight_tasks.records import Question
from quantsight_tasks.replies.numbers import format_number
from quantsight_tasks.series.calendars import holidays_between
from quantsight_tasks.series.history import KnownSeries
from quantsight_tasks.series.reference import reference_interval
from quantsight_tasks.series.series import Figure

FIGURES_FOR_FLOOR = 24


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


def _background(known: KnownSeries, end: date) -> str:
    series, latest = known.series, known.figures[-1]
    comparable = known.comparable[-1]
    standing = "the latest period known" if known.revised else "the latest known"
    sentences = [
        subject_sentence(series.subject),
        series.measure.about.format_map(series.labels),
        known.facts.get(end, ""),
        f"The week asked about includes {names}." if (names := _holidays(known, end)) else "",
        known.facts.get(comparable.end, ""),
        f"{REFERENCE_OPENING} {_stated(known, latest)}, {standing}.",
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
    return figure_clause(when, figure.value, series.unit)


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
    sizes = [abs(figure.value) for figure in known.comparable[-FIGURES_FOR_FLOOR:]]
    return max(float(f"{sum(sizes) / len(sizes):.1g}"), measure.step)
