"""Freezes how an open set's questions are resolved, at the moment when they are asked."""

import json
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, FiniteFloat

from quantsight_tasks.clock import utc_today
from quantsight_tasks.files.bulletins import bulletin_figures
from quantsight_tasks.questions import CORPUS_FILE, read_manifest
from quantsight_tasks.series.archive import FormerPlaces
from quantsight_tasks.series.declaration import Measure
from quantsight_tasks.series.history import KnownSeries
from quantsight_tasks.series.hosting import GitFiles
from quantsight_tasks.series.origins import Origin
from quantsight_tasks.sets.outcomes import Schedule

# So many of the last figures are frozen, and as many from all of the history before them.
FIGURES_FROZEN = 6


class SeriesRule(BaseModel):
    """Holds what was known of a series when it was asked about.

    Attributes:
        key: Its measure's name and its labels.
        figures: Its last figures and some older ones, by their periods' last days.
        is_unterminated: Whether its file ended without a line break.
        fills: Whether its file showed a figure for a period that was under way.
    """

    key: tuple[str, ...] = ()
    figures: dict[date, FiniteFloat] = {}
    is_unterminated: bool = True
    fills: bool = False


class Rules(Schedule):
    """Holds the part of a manifest by which a set is resolved.

    Attributes:
        origin: Where the figures come from, if the set was built from data series.
        measures: The declaration of each measure that is asked about, by source.
        git_files: Where each source's files were in its repository.
        url_hashes: A hash of each URL from which each source's files were downloaded.
        series: The rule of each series that is asked about, by its id.
    """

    origin: Origin | None = None
    measures: dict[str, list[Measure]] = Field(default_factory=dict)
    git_files: dict[str, GitFiles] = Field(default_factory=dict)
    url_hashes: dict[str, dict[str, str]] = Field(default_factory=dict)
    series: dict[str, SeriesRule] = Field(default_factory=dict)

    def places(self, source: str) -> FormerPlaces:
        """Return where a source's files were when the questions were asked."""
        return FormerPlaces(self.git_files.get(source, GitFiles()), self.url_hashes.get(source, {}))


def freeze_rules(asked: Iterable[KnownSeries]) -> dict[str, Any]:
    """Return the manifest's keys that hold the rules of these series."""
    rules = Rules()
    for known in asked:
        series = known.series
        lag = rules.lag_days[series.id] = series.source.lag_of(series.measure)
        measures = rules.measures.setdefault(series.source.name, [])
        if (measure := series.measure.model_copy(update={"lag_days": lag})) not in measures:
            measures.append(measure)
        if git := series.source.git:
            rules.git_files[series.source.name] = GitFiles(files=git.files, matching=git.matching)
        if http := series.source.http:
            rules.url_hashes[series.source.name] = http.url_hashes
        older, last = known.figures[:-FIGURES_FROZEN], known.figures[-FIGURES_FROZEN:]
        spread = older[:: len(older) // FIGURES_FROZEN or 1][:FIGURES_FROZEN]
        figures = {figure.end: figure.value for figure in spread + last}
        rules.series[series.id] = SeriesRule(
            key=series.key,
            figures=figures,
            is_unterminated=series.is_unterminated,
            fills=_fills(known),
        )
    return rules.model_dump(mode="json", by_alias=True, exclude_defaults=True)


def _fills(known: KnownSeries) -> bool:
    """Return whether a copy shows a period before its last day, or on it with a low figure."""
    series = known.series
    day = min(series.copied_on or date.max, utc_today())
    least = min(figure.value for figure in known.figures[-FIGURES_FROZEN:])
    return any(
        value and series.is_under_way(end, day) and (day < end or value < least)
        for end, value in series.written.items()
    )


def read_rules(questions_file: Path) -> Rules:
    """Return a set's rules. Where a set froze no figures, its latest bulletins give them."""
    rules, corpus = read_manifest(questions_file, Rules), questions_file.with_name(CORPUS_FILE)
    if rules.origin and (table := rules.origin.table):
        # A table's measure was once frozen as that of a tidied copy of the file.
        for own in rules.measures.values():
            own[:] = [m if m.loose else m.model_copy(update=table.reading_keys()) for m in own]
    if rules.origin and rules.lag_days and not rules.series and corpus.is_file():
        for line in corpus.read_bytes().splitlines():
            with suppress(ValueError, LookupError, TypeError):  # The user's own articles.
                article = json.loads(line)
                if (series := str(article["id"]).removesuffix(".bulletin-1")) in rules.lag_days:
                    rules.series[series] = SeriesRule(figures=bulletin_figures(article["text"]))
    return rules
