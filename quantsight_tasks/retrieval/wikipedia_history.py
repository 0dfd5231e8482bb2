"""Follows Wikipedia's current events from day to day, and dates each version of each one."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date

from quantsight_tasks.files.git import Commit, Repository
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.progress import progress
from quantsight_tasks.retrieval import wikipedia
from quantsight_tasks.retrieval.articles import Article


@dataclass
class _Page:
    """Holds a page's versions so far, and which of them it now shows, in its own order."""

    sha: str = ""
    versions: list[Article] = field(default_factory=list)
    shown: dict[tuple[str, str, int], int] = field(default_factory=dict)

    def update(self, sha: str, events: list[Article], day: date) -> None:
        before, self.shown, self.sha = self.shown, {}, sha
        repeats: Counter[tuple[str, str]] = Counter()
        for event in events:
            repeats[event.title, event.text] += 1
            words = (event.title, event.text, repeats[event.title, event.text])
            self.shown[words] = before.pop(words, len(self.versions))
            if self.shown[words] == len(self.versions):
                self.versions.append(_version(event, text_hash(json.dumps(words), 8), day))
        for number in before.values():
            self.versions[number] = replace(self.versions[number], withdrawn_on=day)

    def rows(self) -> Iterator[dict[str, object]]:
        places = {number: {"place": place} for place, number in enumerate(self.shown.values())}
        for number, version in enumerate(self.versions):
            yield {**version.as_row(), **places.get(number, {})}


def read_history(
    mirror: Repository, commits: list[Commit], first: date, last: date
) -> list[dict[str, object]]:
    """Return a row for each version that these days' pages showed at the end of a day.

    Those that still stand on `last` have their `place` on the page, for `standing_events`.
    """
    shas = {commit.day: commit.sha for commit in commits}
    start = max(first, commits[0].day)
    commit = [commit.sha for commit in commits if commit.day <= start][-1]
    pages: dict[date, _Page] = {}
    # Days without a commit count too, since a page may be written before its own day.
    days = range(start.toordinal(), min(last, max(date.today(), commits[-1].day)).toordinal() + 1)
    with progress("Reading Wikipedia's edits, day by day", len(days)) as advance:
        for day in map(date.fromordinal, days):
            commit = shas.get(day, commit)
            hashes = wikipedia.page_hashes(mirror, commit, first, day)
            for removed in pages.keys() - hashes.keys():
                pages[removed].update("", [], day)
            edited = [at for at, sha in hashes.items() if pages.setdefault(at, _Page()).sha != sha]
            for at, events in zip(
                edited, wikipedia.read_pages(mirror, commit, edited), strict=True
            ):
                pages[at].update(hashes[at], events, day)
            advance(1)
    return [row for at in sorted(pages) for row in pages[at].rows()]


def standing_events(history: bytes) -> list[Article]:
    """Return the events of a history's last day, as `wikipedia.read_events` gives them."""
    rows = [row for row in map(json.loads, history.splitlines()) if "place" in row]
    return [
        wikipedia.event(
            date.fromisoformat(row["about_day"]), row["place"], row.get("title", ""), row["text"]
        )
        for row in sorted(rows, key=lambda row: (row["about_day"], row["place"]))
    ]


def _version(event: Article, digest: str, day: date) -> Article:
    # A search shows the source, but doesn't rank by it.
    source = f"{event.source}, events of {event.date}"
    return replace(
        event, date=day, about_day=event.date, id=f"{event.date}-{digest}", source=source
    )
