"""Reads Wikipedia's current-events summaries, as they once stood, from a mirror's git history.

A history has every version of each event, dated by the day on which it appeared. A snapshot has the
pages as they stood on one day, with each event dated by its page, so it hides later edits: it is
safe only for cutoffs from that day on. Sets pin snapshots.
"""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

import yaml
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.dates import MONTH_NAMES
from quantsight_tasks.files.folders import user_path
from quantsight_tasks.files.git import Commit, GitError, Repository, open_repository
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.progress import progress
from quantsight_tasks.retrieval.articles import RECORD_FILE, Article

MIRROR_URL = "https://github.com/fordred/wikinews"
MIRROR_VARIABLE = "QUANTSIGHT_WIKIPEDIA"
ARTICLES_FILE = "wikipedia.jsonl"
PORTAL_URL = "https://en.wikipedia.org/wiki/Portal:Current_events/"
SOURCE = "Wikipedia"
CREDIT = (
    "Text by Wikipedia contributors, from Portal:Current events, under CC BY-SA 4.0, by way of "
    f"{MIRROR_URL}. Each article's url is the page to credit."
)
FETCH_AGAIN = (
    "Fetch again with `quantsight corpus fetch --from-wikipedia`, which dates each edit, and run "
    "`quantsight index build` again. Both can use the same --out as before."
)
# The mirror starts here. A page with an earlier date is misnamed, and holds later events.
FIRST_DAY = date(2025, 1, 1)

_PAGES = "docs/_posts"
_PAGE_NAME = re.compile(rf"{_PAGES}/(\d{{4}}-\d\d-\d\d)-index\.md")
_WIKIPEDIA_LINK = re.compile(r"https?://\w+\.wikipedia\.org/")
_PINNED_NAME = re.compile(r"wikipedia-(\d{4}-\d\d-\d\d)-([0-9a-f]{12})\.jsonl")
_MARKDOWN = MarkdownIt()


def open_mirror(location: str | None = None) -> Repository:
    """Open the mirror at a URL or in a folder; by default, where `QUANTSIGHT_WIKIPEDIA` says."""
    location = location or os.environ.get(MIRROR_VARIABLE) or MIRROR_URL
    try:
        return open_repository(location if "://" in location else user_path(location))
    except GitError as error:
        raise UserError(
            f"Wikipedia's current events could not be fetched. {error}\n"
            f"Without a network, run `git clone {MIRROR_URL}` on a machine that has one, copy the "
            f"folder here, and set {MIRROR_VARIABLE} to its path."
        ) from error


def daily_commits(mirror: Repository) -> list[Commit]:
    """Return the commit that held the pages at the end of each day that had one, oldest first."""
    return mirror.daily_commits(paths=[_PAGES])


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
            hashes = _page_hashes(mirror, commit, first, day)
            for removed in pages.keys() - hashes.keys():
                pages[removed].update("", [], day)
            edited = [at for at, sha in hashes.items() if pages.setdefault(at, _Page()).sha != sha]
            for at, events in _read_pages(mirror, commit, edited):
                pages[at].update(hashes[at], events, day)
            advance(1)
    return [row for at in sorted(pages) for row in pages[at].rows()]


def standing_events(history: bytes) -> list[Article]:
    """Return the events of a history's last day, as `read_events` gives them."""
    rows = [row for row in map(json.loads, history.splitlines()) if "place" in row]
    return [
        _event(
            date.fromisoformat(row["about_day"]), row["place"], row.get("title", ""), row["text"]
        )
        for row in sorted(rows, key=lambda row: (row["about_day"], row["place"]))
    ]


def read_events(mirror: Repository, commit: str, first: date, last: date) -> list[Article]:
    """Return one article for each event of these days, as the pages stood at a commit."""
    days = list(_page_hashes(mirror, commit, first, last))
    articles: list[Article] = []
    with progress("Reading Wikipedia's pages", len(days)) as advance:
        for _, events in _read_pages(mirror, commit, days):
            articles += events
            advance(1)
    return articles


def articles_file(events: list[Article]) -> bytes:
    """Return the events as JSON Lines. Sets pin the hash of these bytes, so never change them."""
    names = ("id", "date", "title", "text", "url", "source")
    rows = ({name: str(getattr(event, name)) for name in names} for event in events)
    return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows).encode()


def is_from_snapshot(article: Article) -> bool:
    """Return whether an article is one of Wikipedia's events, dated only by its page."""
    return (
        article.source == SOURCE
        and article.url.startswith(PORTAL_URL)
        and article.id.startswith(f"{article.date}-")
    )


def pinned_name(as_of: date, sha256: str) -> str:
    """Return the name for a set's snapshot, from which `snapshot_day` reads its day."""
    return f"wikipedia-{as_of}-{sha256[:12]}.jsonl"


def snapshot_day(file: Path) -> date | None:
    """Return the day on which a file was a snapshot, if its name or its fetch's record says."""
    with suppress(OSError, ValueError, KeyError, TypeError, yaml.YAMLError):
        if named := _PINNED_NAME.fullmatch(file.name):
            day, sha256 = named.groups()
        else:
            record = yaml.safe_load(file.with_name(RECORD_FILE).read_bytes())
            day, sha256 = record["as_of"], record["sha256"]
        if hashlib.sha256(file.read_bytes()).hexdigest().startswith(sha256):
            return date.fromisoformat(str(day))
    return None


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
                id = f"{event.date}-{text_hash(json.dumps(words), 8)}"
                # A search shows the source, but doesn't rank by it.
                source = f"{event.source}, events of {event.date}"
                version = replace(event, date=day, about_day=event.date, id=id, source=source)
                self.versions.append(version)
        for number in before.values():
            self.versions[number] = replace(self.versions[number], withdrawn_on=day)

    def rows(self) -> Iterator[dict[str, object]]:
        places = {number: {"place": place} for place, number in enumerate(self.shown.values())}
        for number, version in enumerate(self.versions):
            yield {**version.as_row(), **places.get(number, {})}


def _page_hashes(mirror: Repository, commit: str, first: date, last: date) -> dict[date, str]:
    """Return the hash of each of these days' pages at a commit, in order of day."""
    hashes = mirror.file_hashes(commit, _PAGES)
    names = filter(None, map(_PAGE_NAME.fullmatch, sorted(hashes)))
    by_day = {date.fromisoformat(name[1]): hashes[name[0]] for name in names}
    return {day: sha for day, sha in by_day.items() if max(first, FIRST_DAY) <= day <= last}


def _read_pages(
    mirror: Repository, commit: str, days: list[date]
) -> Iterator[tuple[date, list[Article]]]:
    """Yield each day with its events, as its page stood at a commit."""
    pages = mirror.read_files(commit, [f"{_PAGES}/{day}-index.md" for day in days])
    for day, page in zip(days, pages.values(), strict=True):
        tree = SyntaxTreeNode(_MARKDOWN.parse(page.decode(errors="replace")))
        items = enumerate(_cited_items(tree, []))
        yield day, [_event(day, place, "; ".join(topics), text) for place, (topics, text) in items]


def _event(day: date, number: int, title: str, text: str) -> Article:
    """Return the event at this place on a day's page."""
    url = f"{PORTAL_URL}{day.year}_{MONTH_NAMES[day.month - 1]}_{day.day}"
    return Article(text, day, f"{day}-{number:03}", title, url, SOURCE)


def _cited_items(parent: SyntaxTreeNode, topics: list[str]) -> Iterator[tuple[list[str], str]]:
    """Yield each list item that cites a source, with the items above it, which name its topics."""
    lists = [node for node in parent.children if node.type == "bullet_list"]
    for item in (item for node in lists for item in node.children):
        paragraphs = [node for node in item.children if node.type == "paragraph"]
        text = " ".join(" ".join(map(_plain_text, paragraphs)).split())
        is_event = any(_is_citation(node) for one in paragraphs for node in one.walk())
        if is_event and text:
            yield topics, text
        yield from _cited_items(item, topics if is_event or not text else [*topics, text])


def _is_citation(node: SyntaxTreeNode) -> bool:
    return node.type == "link" and not _WIKIPEDIA_LINK.match(str(node.attrs["href"]))


def _plain_text(node: SyntaxTreeNode) -> str:
    if _is_citation(node):
        return ""
    if node.type in ("text", "code_inline"):
        return node.content
    return " " if node.type.endswith("break") else "".join(map(_plain_text, node.children))
