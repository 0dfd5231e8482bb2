"""Reads Wikipedia's current-events summaries, as they once stood, from a mirror's git history."""

import json
import os
import re
from collections.abc import Iterator
from datetime import date

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.folders import user_path
from quantsight_tasks.files.git import Commit, GitError, Repository, open_repository
from quantsight_tasks.progress import progress
from quantsight_tasks.retrieval.articles import Article

MIRROR_URL = "https://github.com/fordred/wikinews"
MIRROR_VARIABLE = "QUANTSIGHT_WIKIPEDIA"
ARTICLES_FILE = "wikipedia.jsonl"
PORTAL_URL = "https://en.wikipedia.org/wiki/Portal:Current_events/"
SOURCE = "Wikipedia"
CREDIT = (
    "Text by Wikipedia contributors, from Portal:Current events, under CC BY-SA 4.0, by way of "
    f"{MIRROR_URL}. Each article's url is the page to credit."
)
# The mirror starts here. A page with an earlier date is misnamed, and holds later events.
FIRST_DAY = date(2025, 1, 1)

_PAGES = "docs/_posts"
_PAGE_NAME = re.compile(rf"{_PAGES}/(\d{{4}}-\d\d-\d\d)-index\.md")
_WIKIPEDIA_LINK = re.compile(r"https?://\w+\.wikipedia\.org/")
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


def page_hashes(mirror: Repository, commit: str, first: date, last: date) -> dict[date, str]:
    """Return the hash of each of these days' pages at a commit, in order of day."""
    hashes = mirror.file_hashes(commit, _PAGES)
    names = filter(None, map(_PAGE_NAME.fullmatch, sorted(hashes)))
    by_day = {date.fromisoformat(name[1]): hashes[name[0]] for name in names}
    return {day: sha for day, sha in by_day.items() if max(first, FIRST_DAY) <= day <= last}


def read_pages(mirror: Repository, commit: str, days: list[date]) -> Iterator[list[Article]]:
    """Yield the events of each day in turn, as its page stood at a commit."""
    pages = mirror.read_files(commit, [f"{_PAGES}/{day}-index.md" for day in days])
    for day, page in zip(days, pages.values(), strict=True):
        yield list(_page_events(page.decode(errors="replace"), day))


def read_events(mirror: Repository, commit: str, first: date, last: date) -> list[Article]:
    """Return one article for each event of these days, as the pages stood at a commit."""
    days = list(page_hashes(mirror, commit, first, last))
    articles: list[Article] = []
    with progress("Reading Wikipedia's pages", len(days)) as advance:
        for events in read_pages(mirror, commit, days):
            articles += events
            advance(1)
    return articles


def event(day: date, number: int, title: str, text: str) -> Article:
    """Return the event at this place on a day's page."""
    url = f"{PORTAL_URL}{day:%Y_%B}_{day.day}"
    return Article(text, day, f"{day}-{number:03}", title, url, SOURCE)


def articles_file(events: list[Article]) -> bytes:
    """Return the events as JSON Lines. Sets pin the hash of these bytes, so never change them."""
    names = ("id", "date", "title", "text", "url", "source")
    rows = ({name: str(getattr(event, name)) for name in names} for event in events)
    return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows).encode()


def _page_events(page: str, day: date) -> Iterator[Article]:
    events = _cited_items(SyntaxTreeNode(_MARKDOWN.parse(page)), [])
    for number, (topics, text) in enumerate(events):
        yield event(day, number, "; ".join(topics), text)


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
