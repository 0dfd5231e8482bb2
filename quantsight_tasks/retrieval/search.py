"""Searches an index for passages dated up to a cutoff."""

from dataclasses import replace
from datetime import date
from pathlib import Path

from quantsight_tasks import upgrade
from quantsight_tasks.errors import UserError
from quantsight_tasks.retrieval import wikipedia
from quantsight_tasks.retrieval.articles import Article, valid_text
from quantsight_tasks.retrieval.embedders import MAX_QUERY_CHARACTERS, Vectors, load_embedder
from quantsight_tasks.retrieval.faults import DamagedIndexError
from quantsight_tasks.retrieval.format_1 import MeaningOnlyRanking
from quantsight_tasks.retrieval.locations import without_credentials
from quantsight_tasks.retrieval.ranking import FusedRanking
from quantsight_tasks.retrieval.store import open_store


class Index:
    """Opens a finished index by its folder or URL, and searches it from any number of threads.

    Example: `Index("my-index").search("tourist arrivals", date(2025, 8, 31), count=5)`
    """

    def __init__(self, index: str | Path) -> None:
        self.store = open_store(index)
        self.manifest = self.store.manifest
        if self.manifest.finish_command:
            raise UserError(
                f"The index {self.store.location} is unfinished. "
                f"Finish it with: {without_credentials(self.manifest.finish_command)}"
            )
        ranking = MeaningOnlyRanking if self.manifest.format_version == 1 else FusedRanking
        self._ranking = ranking(self.store)
        if (late_edits := self.manifest.late_edits) is None:
            events = filter(wikipedia.is_from_snapshot, self._ranking.wikipedia_passages())
            late_edits = upgrade.late_edits({event.date for event in events})
        self._late_edits = late_edits

    def check_sound(self, cutoff: date) -> None:
        """Raise a UserError if a search at this cutoff could return a text written after it."""
        edits = (edit for day, edit in self._late_edits.items() if day <= cutoff)
        if (last_edit := max(edits, default=cutoff)) > cutoff:
            raise UserError(
                f"The index {self.store.location} holds Wikipedia's events with undated edits "
                f"that may be from as late as {last_edit}, after the cutoff, {cutoff}. "
                f"{wikipedia.FETCH_AGAIN}"
            )

    def check_covers(self, cutoff: date) -> None:
        """Raise a UserError if the index holds nothing up to this cutoff."""
        if not self.manifest.chunks_until(cutoff):
            raise UserError(
                f"The index {self.store.location} has nothing on or before the cutoff, {cutoff}: "
                f"it starts on {min(self.manifest.chunks_by_day)}. Add earlier articles to it."
            )

    def check_ready(self, cutoff: date) -> None:
        """Fail now, before any model is paid, if searches up to this cutoff would."""
        self.check_covers(cutoff)
        self.search("news", cutoff, 1)

    def search(
        self, query: str, cutoff: date, count: int, since: date | None = None
    ) -> list[Article]:
        """Return the passages that best answer a query, best first.

        They are dated from `since` to `cutoff`. Only a query's first 1,000 characters count.
        """
        query = valid_text(query[:MAX_QUERY_CHARACTERS])
        vector = load_embedder(self.manifest.embedder).embed([query])[0]
        return self.search_embedded(query, vector, cutoff, count, since)

    def search_embedded(
        self, query: str, vector: Vectors, cutoff: date, count: int, since: date | None = None
    ) -> list[Article]:
        """Search as `search` does, given the query's vector as well."""
        self.check_sound(cutoff)
        passages = self._ranking.passages(self._ranking.best(query, vector, cutoff, count, since))
        if any(passage.date > cutoff for passage in passages):
            raise DamagedIndexError(self.store.location, "a chunk's date differs from its id")
        # That a text is going to be withdrawn was not known at the cutoff.
        return [replace(one, withdrawn_on=None) if one.withdrawn_on else one for one in passages]
