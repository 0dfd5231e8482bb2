"""Shows a source's series, wording and past figures, without any outcome."""

from collections.abc import Iterator
from datetime import date

from quantsight_tasks.replies.numbers import format_number
from quantsight_tasks.series.eligibility import coming_periods, reason_not_asked, settled_periods
from quantsight_tasks.series.history import History, KnownSeries
from quantsight_tasks.series.wording import write_question

SERIES_SHOWN = 12
FIGURES_SHOWN = 6


def preview(history: History, cutoff: date, until: date) -> Iterator[str]:
    """Yield lines that list each measure's series as known at the cutoff, and one question."""
    source, every = history.source, history.known_on(cutoff)
    yield f"{source.name} ({source.domain}): the data ends on {history.last_period()}"
    for measure in source.measures:
        own = [known for known in every if known.series.measure is measure]
        asked = [known for known in own if not reason_not_asked(known)]
        yield f"\n  {measure.name}: {len(own)} series, of which {len(asked)} can be asked about"
        for known in sorted(own, key=lambda one: bool(reason_not_asked(one)))[:SERIES_SHOWN]:
            yield from _series_lines(known, until)
        for known in asked:
            if ends := settled_periods(known, until) or coming_periods(known, until):
                question = write_question(known, ends[-1], None, "")
                yield f"    Question: {question.question}"
                yield f"    Background: {question.background}"
                yield f"    Criteria: {question.resolution_criteria}"
                break


def _series_lines(known: KnownSeries, until: date) -> Iterator[str]:
    status = reason_not_asked(known) or (
        f"{len(coming_periods(known, until))} periods to come, "
        f"{len(settled_periods(known, until))} with an outcome"
    )
    if known.revised:
        status += " (revised, with no copy from the cutoff, so it needs --allow-revised)"
    origin = f", as of commit {known.commit[:10]}" if known.commit else ""
    recent = "; ".join(format_number(figure.value) for figure in known.figures[-FIGURES_SHOWN:])
    yield f"    {known.series.id}: {status}"
    yield (
        f"      {len(known.figures)} figures from {known.figures[0].end} to "
        f"{known.figures[-1].end}{origin}, ending {recent}"
    )
