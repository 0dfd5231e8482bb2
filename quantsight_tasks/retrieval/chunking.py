"""Splits an article at sentence ends into chunks that the embedder sees whole."""

import re
from collections.abc import Callable
from typing import NamedTuple

from semantic_text_splitter import TextSplitter

from quantsight_tasks.retrieval.articles import Article


class Chunk(NamedTuple):
    """Holds a piece of an article's text, and the heading that is embedded with it."""

    heading: str
    text: str

    @property
    def embedded_text(self) -> str:
        """Return the text that the embedder is given."""
        return self.heading + _one_line(self.text)


def split_article(article: Article, count_tokens: Callable[[str], int], limit: int) -> list[Chunk]:
    """Return chunks of at most `limit` tokens, each under the title unless that is very long."""
    heading = f"{article.title}\n" if article.title else ""
    if count_tokens(heading) > limit // 4:
        heading = ""
    splitter = TextSplitter.from_callback(lambda text: count_tokens(heading + text), limit)
    # A line break inside a sentence is no place to split. The offsets hold for both texts.
    return [
        Chunk(heading, article.text[start : start + len(piece)])
        for start, piece in splitter.chunk_indices(_one_line(article.text))
    ]


def _one_line(text: str) -> str:
    return re.sub(r"[^\S ]", " ", text)
