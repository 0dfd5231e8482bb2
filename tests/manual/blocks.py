"""Reads the fenced blocks, links and headings of the manual's pages."""

import re
from typing import NamedTuple

from helpers import ROOT
from markdown_it import MarkdownIt

PAGES = [
    path.relative_to(ROOT).as_posix()
    for pattern in ("README.md", "docs/**/*.md", "datasets/**/*.md")
    for path in sorted(ROOT.glob(pattern))
]


class Block(NamedTuple):
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def blocks_of(page):
    """Return a page's blocks in order. One that is only indented has no language."""
    tokens = MarkdownIt().parse((ROOT / page).read_text(encoding="utf-8"))
    return [
        Block(page, token.map[0] + 1, token.info.strip(), token.content)
        for token in tokens
        if token.type in ("fence", "code_block")
    ]


def entry_for(block, table):
    """Return the block's value in a table whose keys are a page and some words of a block."""
    for (page, words), value in table.items():
        if page == block.page and words in block.text:
            return value
    return None


def links_of(page):
    """Return the file and the anchor of each link to something in the checkout."""
    path = ROOT / page
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text(encoding="utf-8"))
    return [(path.parent / file if file else path, anchor) for file, anchor in links]


def anchors_of(file):
    """Return the anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
