"""Reads Wikipedia's current-events summaries, as they once stood, from a mirror's git history."""

import json
import os
import re
from collections.abc import Iterator
from datetime import date

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from quantsight_tasks.errors import UserError
from quantsight_tasks.folders import user_path
from quantsight_tasks.git import Repository, open_repository
from quantsight_tasks.git_process import GitError
from quantsight_tasks.progress import progress
from quantsight_tasks.retrieval.articles import Article

MIRROR_URL = "https://github.com/fordred/wikinews"
MIRROR_VARIABLE = "QUANTSIGHT_WIKIPEDIA"
ARTICLES_FILE = "wikipedia.jsonl"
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


def read_events(mirror: Repository, commit: str, first: date, last: date) -> list[Article]:
    """Return one article for each event of these days, as the pages stood at a commit."""
    names = (_PAGE_NAME.fullmatch(path) for path in mirror.list_files(commit, _PAGES))
    days = {name[0]: date.fromisoformat(name[1]) for name in names if name}
    paths = sorted(path for path, day in days.items() if max(first, FIRST_DAY) <= day <= last)
    articles: list[Article] = []
    with progress("Reading Wikipedia's pages", len(paths)) as advance:
        for path, page in mirror.read_files(commit, paths).items():
            articles += _page_events(page.decode(errors="replace"), days[path])
            advance(1)
    return articles


def articles_file(events: list[Article]) -> bytes:
    """Return the events as JSON Lines. Sets pin the hash of these bytes, so never change them."""
    names = ("id", "date", "title", "text", "url", "source")
    rows = ({name: str(getattr(event, name)) for name in names} for event in events)
    return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows).encode()


def _page_events(page: str, day: date) -> Iterator[Article]:
    url = f"https://en.wikipedia.org/wiki/Portal:Current_events/{day:%Y_%B}_{day.day}"
    events = _cited_items(SyntaxTreeNode(_MARKDOWN.parse(page)), [])
    for number, (topics, text) in enumerate(events):
        yield Article(text, day, f"{day}-{number:03}", "; ".join(topics), url, "Wikipedia")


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
