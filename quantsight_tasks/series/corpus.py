"""Chooses the series that a set's corpus covers, and writes their bulletins."""

import re
from collections.abc import Iterable, Iterator
from datetime import timedelta

from quantsight_tasks.files.bulletins import bulletin_text, period_label
from quantsight_tasks.retrieval.articles import Article
from quantsight_tasks.series.calendars import WEEK_DATED
from quantsight_tasks.series.eligibility import reason_left_out, reason_not_asked
from quantsight_tasks.series.history import KnownSeries
from quantsight_tasks.series.selection import shuffle_across_clusters
from quantsight_tasks.series.series import Figure

HISTORY_LISTED = timedelta(days=731)
MIN_FIGURES_LISTED = 10
# The default embedder reads 256 tokens, and a longer bulletin would be split.
MAX_TOKENS = 250
# About one series in this many that the corpus covers is never asked about.
UNASKED_EVERY = 5
DAYS_LISTED_IN_FULL = 14
REVISED_NOTE = "These figures may include later revisions."


def covered_series(every: Iterable[KnownSeries], size: int, seed: int) -> list[KnownSeries]:
    """Return the series that fit a corpus of about `size` bulletins. Clusters take turns.

    Questions are drawn from these afterwards, so the corpus can't hint at what is asked.
    """
    useful = [known for known in every if not reason_left_out(known)]
    askable = {known.series.id for known in useful if not reason_not_asked(known)}
    places: dict[str, int] = {}
    for is_asked, pace in [(True, 1), (False, UNASKED_EVERY - 1)]:
        group = [known for known in useful if (known.series.id in askable) == is_asked]
        places |= {
            k.series.id: n * pace for n, k in enumerate(shuffle_across_clusters(group, seed))
        }
    covered = []
    for known in sorted(useful, key=lambda known: (places[known.series.id], known.series.id)):
        if size <= 0:
            break
        size -= sum(1 for _ in write_bulletins(known))
        covered.append(known)
    return covered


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


def _listed_figures(known: KnownSeries) -> list[Figure]:
    """Return two years of figures. Beyond the latest, a daily series gives one day a week."""
    figures, measure = known.comparable, known.series.measure
    first = figures[-1].end - HISTORY_LISTED
    listed = [figure for figure in figures[-HISTORY_LISTED.days - 1 :] if figure.end >= first]
    if measure.period == "day" and not measure.weekday:
        older, recent = listed[:-DAYS_LISTED_IN_FULL], listed[-DAYS_LISTED_IN_FULL:]
        return [f for f in older if f.end.weekday() == recent[-1].end.weekday()] + recent
    return max(listed, figures[-MIN_FIGURES_LISTED:], key=len)


def _as_many_as_fit(known: KnownSeries, figures: list[Figure], latest: bool) -> list[Figure]:
    room = MAX_TOKENS - _estimate_tokens(known.series.subject + _text(known, [], latest))
    for count, figure in enumerate(figures):
        room -= _estimate_tokens(f"{_label(known, figure)}: {figure.value:,};".replace(".0;", ";"))
        # A very long subject leaves no room, and the index then splits the bulletin.
        if room < 0 and count >= MIN_FIGURES_LISTED // 2:
            return figures[:count]
    return figures


def _text(known: KnownSeries, figures: list[Figure], latest: bool) -> str:
    series = known.series
    entries = [(_label(known, figure), figure.value) for figure in figures]
    # A week whose date may open it must not be listed by its end.
    period = "irregular" if series.measure.when == WEEK_DATED else series.measure.period
    text = bulletin_text(series.subject, series.unit, period, entries, latest=latest)
    return f"{text} {REVISED_NOTE}" if known.revised else text


def _label(known: KnownSeries, figure: Figure) -> str:
    measure = known.series.measure
    if measure.period == "year" and measure.when:
        return measure.calendar.phrase(figure.end)
    return period_label(measure.period, figure.end)


def _estimate_tokens(text: str) -> int:
    """Estimate a text's tokens, on the high side."""
    return len(re.findall(r"\d\d?|[A-Za-z]{1,5}|\S", text))
