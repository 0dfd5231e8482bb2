"""Records where a set's figures come from, so that they can be read again."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from quantsight_tasks.errors import UserError
from quantsight_tasks.progress import say
from quantsight_tasks.retrieval.locations import without_credentials
from quantsight_tasks.series.archive import Archive
from quantsight_tasks.series.declaration import Source
from quantsight_tasks.series.fetching import is_only_online, read_archives
from quantsight_tasks.series.history import History
from quantsight_tasks.series.loading import load_catalogue
from quantsight_tasks.series.series import Series
from quantsight_tasks.series.snapshot import Snapshot
from quantsight_tasks.series.table import Table
from quantsight_tasks.series.table_reading import find_table, read_table
from quantsight_tasks.sets.labels import SeriesLabels

T = TypeVar("T")


class Origin(BaseModel):
    """Names the origin of a set's figures: a user's table, or the catalogue.

    Attributes:
        table: The table, if the set is made from one.
        catalogues: Folders of the user's own declarations.
        only: The names of the sources to use, or nothing for all.
        redistributable: Whether to use only sources whose figures may be republished.
    """

    table: Table | None = None
    catalogues: list[Path] = []
    only: list[str] = []
    redistributable: bool = False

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
        if self.table:
            return [
                use(History(read_table(self.table, find_table(self.table, data_dir), today)))
            ], {}
        sources = self.sources(data_dir) if opened is None else [a.source for a in opened.values()]
        return read_archives(
            list(filter(is_wanted, sources)),
            data_dir,
            lambda archive: use(History(archive, vintages(archive.source))),
            opened=opened,
        )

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


def source_record(history: History, known_commits: Sequence[str | None]) -> dict[str, Any]:
    """Return a source's entry in the manifest."""
    source = history.source
    return {
        "publisher": source.publisher,
        "licence": source.licence,
        "redistributable": source.redistributable,
        "repository": _repository(history),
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
    columns = [measure.by.get(label, label) for label in measure.labels]

    def spellings(label: str, text: str) -> list[str]:
        renamed = measure.names.get(label, {}) | measure.rename.get(label, {})
        return [text, *(cell for cell, name in renamed.items() if name == text)]

    labels = {
        series.id: {
            column: spellings(label, series.labels[label])
            for column, label in zip(columns, measure.labels, strict=True)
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


def _repository(history: History) -> str | None:
    git = history.source.git
    return without_credentials(git.repository) if git and not history.latest.downloaded else None
