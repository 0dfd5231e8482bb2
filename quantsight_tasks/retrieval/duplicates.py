"""Finds the copies in a corpus, and tells them from texts that only share a template.

The corpus is kept in a temporary file, the spool, so that it need not fit in memory.
"""

import json
import re
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from quantsight_tasks.errors import UserError
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.progress import progress
from quantsight_tasks.replies.numbers import plain_text
from quantsight_tasks.replies.units import SCALE_WORDS
from quantsight_tasks.retrieval.articles import Article, Chunk, since_withdrawn, version_of

SIMILARITY = 0.8
SHINGLE_WORDS = 3
# Below this, the numbers are too few to tell one place's report from another's.
SHORT_TEXT_WORDS = 100
CACHED_TEXTS = 1000

# 20 bands of 5 offer a pair at the threshold for comparison 99.96% of the time.
_BANDS, _ROWS = 20, 5
# A template's own words put all of its texts in the same buckets. Those are left once full: a
# copy still meets its original in the buckets of the words that set the two apart from the rest.
_BUCKET_SIZE = 10
_NUMBER_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety "
    "dozen dozens"
)
_SPELLED = frozenset(_NUMBER_WORDS.split()) | SCALE_WORDS.keys()
_TOKEN = re.compile(r"(?<![\w%])-\d+(?:[.,]\d+)*|\d+(?:[.,]\d+)*|[^\W\d]+")


class Spool:
    """Stores articles by key in a temporary table. Close it to delete it."""

    def __init__(self) -> None:
        # With no name, SQLite makes a file that vanishes even if the process is killed.
        self._database = sqlite3.connect("")
        self._execute("CREATE TABLE articles (key PRIMARY KEY, numbers, article)")
        self._execute("CREATE TABLE chunks (key PRIMARY KEY, chunks)")

    def close(self) -> None:
        self._database.close()

    def add(self, articles: Iterable[Article]) -> set[str]:
        """Add articles, and return their keys."""
        keys = set()
        with progress("Reading articles") as advance:
            for article in articles:
                self.put(key := article.key, article)
                keys.add(key)
                advance(1)
        return keys

    def put(self, key: str, article: Article) -> None:
        """Store an article under a key, unless that key is taken."""
        self._execute(
            "INSERT OR IGNORE INTO articles VALUES (?, ?, ?)",
            (key, numbers_signature(article.text), _pack(article.as_row())),
        )

    def remove(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._execute("DELETE FROM articles WHERE key = ?", (key,))

    def __getitem__(self, key: str) -> Article:
        (row,) = self._execute("SELECT article FROM articles WHERE key = ?", (key,))
        return Article.from_row(_unpack(row[0]))

    def put_chunks(self, key: str, chunks: list[Chunk]) -> None:
        self._execute("INSERT INTO chunks VALUES (?, ?)", (key, _pack(chunks)))

    def chunks(self, key: str) -> list[Chunk]:
        (row,) = self._execute("SELECT chunks FROM chunks WHERE key = ?", (key,))
        return [Chunk(*fields) for fields in _unpack(row[0])]

    def copies(self) -> dict[str, str]:
        """Return the key of each duplicate, with that of the earliest article that it repeats.

        Versions are not compared by their words, since the earlier may be withdrawn.
        """
        rows = self._execute("SELECT numbers, key FROM articles ORDER BY 1, 2")
        found = since_withdrawn({key for _, key in rows if version_of(key)})
        rows = [row for row in rows if not version_of(row[1])]
        with progress("Finding duplicates", len(rows)) as advance:
            for _, group in groupby(rows, key=lambda row: row[0]):
                keys = [key for _, key in group]
                if len(keys) > 1:
                    found.update(find_copies(keys, lambda key: self[key].text))
                advance(len(keys))
        return found

    def _execute(self, statement: str, values: Sequence[str | bytes] = ()) -> list[Any]:
        try:
            return self._database.execute(statement, values).fetchall()
        except sqlite3.OperationalError as error:
            raise UserError(
                f"The articles can't be kept in a temporary file: {error}. "
                "Point TMPDIR at a folder with room for their text."
            ) from error


def numbers_signature(text: str) -> str:
    """Return a hash that is equal for texts that hold the same numbers in the same order."""
    numbers = [
        token for token in words_and_numbers(text) if token[-1].isdigit() or token in _SPELLED
    ]
    return text_hash(" ".join(numbers))


def words_and_numbers(text: str) -> list[str]:
    """Return a text's words and numbers, in lower case."""
    return _TOKEN.findall(plain_text(text).casefold())


def find_copies(keys: Sequence[str], text_of: Callable[[str], str]) -> Iterator[tuple[str, str]]:
    """Yield (copy, original) for each text that repeats an earlier one which was itself kept.

    A text is compared only with the few that share a bucket with it, so time is linear.
    """
    features_of = lru_cache(CACHED_TEXTS)(lambda key: _features(text_of(key)))
    kept: dict[int, tuple[str, ...]] = {}
    for key in keys:
        features = features_of(key)
        buckets = _buckets(features)
        for candidate in sorted({other for bucket in buckets for other in kept.get(bucket, ())}):
            if _is_copy(features, features_of(candidate)):
                yield key, candidate
                break
        else:
            for bucket in buckets:
                kept[bucket] = (*kept.get(bucket, ()), key)[:_BUCKET_SIZE]


class _Features(NamedTuple):
    """Holds what two texts are compared by. A shingle is a run of three words."""

    words: str
    shingles: set[str]
    names: str
    characters: int
    is_short: bool


def _features(text: str) -> _Features:
    words = words_and_numbers(text)
    starts = range(max(1, len(words) - SHINGLE_WORDS + 1))
    return _Features(
        words=" ".join(words) or text,
        shingles={" ".join(words[start : start + SHINGLE_WORDS]) or text for start in starts},
        names="".join(f" {word} " for word in _TOKEN.findall(text) if word[0].isupper()),
        characters=len(text),
        is_short=len(text.split()) < SHORT_TEXT_WORDS,
    )


@cache
def _empty_minhash() -> Any:
    # This loads SciPy, which is slow, and most runs compare no texts.
    from datasketch import MinHash

    return MinHash(num_perm=_BANDS * _ROWS)


def _buckets(features: _Features) -> list[int]:
    """Return a text's buckets: one for each band of its MinHash, its words and its names."""
    sketch = _empty_minhash().copy()
    sketch.update_batch([shingle.encode() for shingle in features.shingles])
    bands = [band.tobytes() for band in sketch.hashvalues.reshape(_BANDS, _ROWS)]
    return [hash(pair) for pair in enumerate([*bands, features.words, features.names])]


def _is_copy(one: _Features, other: _Features) -> bool:
    if one.words == other.words:
        return True
    shorter, longer = (one, other) if one.characters <= other.characters else (other, one)
    if shorter.is_short and shorter.names not in longer.names:
        return False
    shared = len(one.shingles & other.shingles)
    return shared >= SIMILARITY * (len(one.shingles) + len(other.shingles) - shared)


def _pack(value: object) -> bytes:
    return zlib.compress(json.dumps(value).encode(), level=1)


def _unpack(packed: bytes) -> Any:
    return json.loads(zlib.decompress(packed))
