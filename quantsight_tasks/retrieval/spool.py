"""Articles and their chunks in a temporary file, so that a corpus is never held in memory."""

import json
import sqlite3
from collections.abc import Iterable
from itertools import groupby

from quantsight_tasks.progress import progress
from quantsight_tasks.retrieval.articles import Article
from quantsight_tasks.retrieval.chunking import Chunk
from quantsight_tasks.retrieval.duplicates import find_copies, numbers_signature


class Spool:
    def __init__(self) -> None:
        # With no name, SQLite makes a file that vanishes even if the process is killed.
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE articles (key PRIMARY KEY, numbers, article)")
        self._database.execute("CREATE TABLE chunks (key PRIMARY KEY, chunks)")

    def close(self) -> None:
        self._database.close()

    def add(self, articles: Iterable[Article], label: str = "Reading articles") -> set[str]:
        """Returns the articles' keys."""
        keys = set()
        with progress(label) as advance:
            for article in articles:
                keys.add(self.put(article.key, article))
                advance(1)
        return keys

    def put(self, key: str, article: Article) -> str:
        self._database.execute(
            "INSERT OR IGNORE INTO articles VALUES (?, ?, ?)",
            (key, numbers_signature(article.text), json.dumps(article.as_row())),
        )
        return key

    def __getitem__(self, key: str) -> Article:
        (row,) = self._database.execute("SELECT article FROM articles WHERE key = ?", (key,))
        return Article.from_row(json.loads(row[0]))

    def put_chunks(self, key: str, chunks: list[Chunk]) -> None:
        self._database.execute("INSERT INTO chunks VALUES (?, ?)", (key, json.dumps(chunks)))

    def chunks(self, key: str) -> list[Chunk]:
        (row,) = self._database.execute("SELECT chunks FROM chunks WHERE key = ?", (key,))
        return [Chunk(*fields) for fields in json.loads(row[0])]

    def copies(self) -> dict[str, str]:
        """The key of each duplicate, with the key of the earliest article that it repeats."""
        rows = self._database.execute("SELECT numbers, key FROM articles ORDER BY 1, 2").fetchall()
        found: dict[str, str] = {}
        with progress("Finding duplicates", len(rows)) as advance:

            def text_of(key: str) -> str:
                return self[key].text

            for _, group in groupby(rows, key=lambda row: row[0]):
                keys = [key for _, key in group]
                if len(keys) > 1:
                    found.update(find_copies(keys, text_of))
                advance(len(keys))
        return found
