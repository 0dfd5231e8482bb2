"""Records where a set's figures come from and how they are resolved, to read them again later."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, Field, FiniteFloat

from quantsight_tasks import upgrade
from quantsight_tasks.clock import utc_today
from quantsight_tasks.errors import UserError
from quantsight_tasks.progress import say
from quantsight_tasks.questions import CORPUS_FILE, read_manifest
from quantsight_tasks.retrieval.locations import without_credentials
from quantsight_tasks.series.archive import Archive, is_only_online, read_archives
from quantsight_tasks.series.declaration import GitFiles, Measure, Source, load_catalogue
from quantsight_tasks.series.figures import Series
from quantsight_tasks.series.history import History, KnownSeries
from quantsight_tasks.series.snapshot import Snapshot
from quantsight_tasks.series.user_table import UserTable, find_table, read_table
from quantsight_tasks.sets.labels import SeriesLabels
from quantsight_tasks.sets.outcomes import Schedule

T = TypeVar("T")

# So many of the last figures are frozen, and as many from all of the history before them.
FIGURES_FROZEN = 6


class Origin(BaseModel):
    """Names the origin of a set's figures: a user's table, or the catalogue."""

    table: UserTable | None = None
    catalogues: list[Path] = []  # Folders of the user's own declarations.
    only: list[str] = []  # The names of the sources to use, or nothing for all.
    redistributable: bool = False  # Whether to use only figures that may be republished.

    def trusted_catalogues(self, set_folder: Path) -> list[Path]:
        """Return the catalogues, or raise a `UserError` for one that a set's sender could fill.

        A catalogue may hold Python. The builder records its real, absolute path, and nobody who
        only hands over a set's folder can put files at such a path outside that folder.
        """
        for path in self.catalogues:
            is_real = path.is_dir() and path == path.resolve()
            if not is_real or any(map(set_folder.samefile, [path, *path.parents])):
                raise UserError(
                    f"{set_folder} names the catalogue {path}, which is not a real, absolute "
                    "folder outside the set. A catalogue can run Python, so it was not read. If "
                    "you trust it, give its folder with --catalogue DIR."
                )
        return self.catalogues

    def read(
        self,
        data_dir: Path | None,
        today: date,
        use: Callable[[History], T],
        *,
        vintages: Callable[[Source], bool] = lambda source: True,
        is_wanted: Callable[[Source], bool] = lambda source: True,
        opened: Mapping[str, Archive] | None = None,
    ) -> tuple[list[T], dict[str, str]]:
        """Apply `use` to each source's history, and return as `read_archives` does.

        `vintages` says whose older copies are read. Given archives that are `opened` already, those
        alone are read.
        """

        def read(archive: Archive) -> T:
            return use(History(archive, vintages(archive.source)))

        if self.table:
            return [read(read_table(self.table, find_table(self.table, data_dir), today))], {}
        sources = self.sources(data_dir) if opened is None else [a.source for a in opened.values()]
        return read_archives(list(filter(is_wanted, sources)), data_dir, read, opened=opened)

    def sources(self, data_dir: Path | None) -> list[Source]:
        """Return the sources to read. One that is named is never passed over in silence."""
        sources = load_catalogue(self.catalogues, self.only)
        if self.redistributable:
            if self.only and (barred := [one.name for one in sources if not one.redistributable]):
                raise UserError(
                    f"The declaration of {barred[0]} does not say that its figures may be "
                    "republished. Leave out that source, or --redistributable."
                )
            sources = [one for one in sources if one.redistributable]
        if data_dir and not self.only:
            absent = [one for one in sources if is_only_online(one, data_dir)]
            if absent:
                say(f"{len(absent)} sources that are read from servers have no copy in {data_dir}.")
            sources = [one for one in sources if one not in absent]
        return sources


class SeriesRule(BaseModel):
    """Holds what was known of a series when it was asked about."""

    key: tuple[str, ...] = ()  # Its measure's name and its labels.
    figures: dict[date, FiniteFloat] = {}  # Its last and some older ones, by their periods' ends.
    is_unterminated: bool = True  # Whether its file ended without a line break.
    fills: bool = False  # Whether its file showed a figure for a period that was under way.


class Rules(Schedule):
    """Holds the part of a manifest by which a set is resolved: what was asked, as it was then."""

    origin: Origin | None = None  # Only a set that was built from data series has one.
    # By source: the measures, where their files were in git, and a hash of each URL.
    measures: dict[str, list[Measure]] = Field(default_factory=dict)
    git_files: dict[str, GitFiles] = Field(default_factory=dict)
    url_hashes: dict[str, dict[str, str]] = Field(default_factory=dict)
    series: dict[str, SeriesRule] = Field(default_factory=dict)  # By id.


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


def read_rules(questions_file: Path) -> Rules:
    """Return the rules of the set that has this questions file."""
    rules = read_manifest(questions_file, Rules)
    if rules.origin and (table := rules.origin.table):
        # A table is read as its options say, and never by a function that a manifest names.
        for own in rules.measures.values():
            own[:] = [m if m.loose else m.model_copy(update=table.reading_keys()) for m in own]
    if rules.origin and rules.lag_days and not rules.series:
        known = upgrade.unfrozen_figures(questions_file.with_name(CORPUS_FILE), rules.lag_days)
        rules.series = {id: SeriesRule(figures=figures) for id, figures in known.items()}
    return rules


def source_record(history: History, known_commits: Sequence[str | None]) -> dict[str, Any]:
    """Return a source's entry in the manifest."""
    source = history.source
    git = None if history.latest.downloaded else source.git
    return {
        "publisher": source.publisher,
        "licence": source.licence,
        "redistributable": source.redistributable,
        "repository": without_credentials(git.repository) if git else None,
        "downloaded": history.latest.downloaded,
        "commit": history.latest.commit,
        "cutoff_commit": next(filter(None, known_commits), None),
        "sha256": history.latest.content_hash(),
        "renewable": source.renewable,
        "data_ends": str(history.last_period() or ""),
    }


def label_record(asked: Sequence[Series]) -> dict[str, Any]:
    """Return the manifest's keys by which forecasts made from the same data find their series.

    A set of several measures has none, since a label such as "Ohio" could then mean any of them.
    """
    if len({(series.source.name, series.measure.name) for series in asked}) > 1:
        return {}
    measure = asked[0].measure

    def spellings(label: str, text: str) -> list[str]:
        renamed = measure.names.get(label, {}) | measure.rename.get(label, {})
        return [text, *(cell for cell, name in renamed.items() if name == text)]

    labels = {
        series.id: {
            measure.by.get(label, label): spellings(label, text)
            for label, text in series.labels.items()
        }
        for series in asked
    }
    return SeriesLabels(labels=labels, date_column=next(iter(measure.date_column), "")).model_dump()


def provenance(source: Source, files: Snapshot) -> str:
    """Return the publisher and the exact copy that an outcome is read from."""
    place = source.path.name
    if source.http and (files.downloaded or not source.git):
        place = source.http.host
    elif source.git:
        place = without_credentials(source.git.url).removeprefix("https://")
    version = files.commit or files.downloaded or f"sha256:{files.content_hash()[:16]}"
    return "; ".join(filter(None, [source.publisher, f"{place}@{version}"]))


def _fills(known: KnownSeries) -> bool:
    """Return whether a copy shows a period before its last day, or on it with a low figure."""
    series = known.series
    day = min(series.copied_on or date.max, utc_today())
    least = min(figure.value for figure in known.figures[-FIGURES_FROZEN:])
    return any(
        value and series.is_under_way(end, day) and (day < end or value < least)
        for end, value in series.written.items()
    )
