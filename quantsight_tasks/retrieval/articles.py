"""The Article record, and reading articles from files."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from quantsight_tasks.errors import UserError
from quantsight_tasks.parsing.dates import DateOrder, parse_date
from quantsight_tasks.parsing.tables import SUFFIXES, Row, field_name, read_rows, table_suffix
from quantsight_tasks.progress import say

MAX_ARTICLE_CHARACTERS = 500_000
MAX_LABEL_CHARACTERS = 2_000

# A date that went unread could let in a text from after the cutoff, so the list is generous.
_DONE = (
    "published",
    "modified",
    "updated",
    "edited",
    "downloaded",
    "crawled",
    "scraped",
    "fetched",
)
_DOING = ("publish", "publication", "pub", "modify", "update", "download", "crawl", "warc")
_DATE_COLUMNS = (
    *("date", "pubdate", "lastmod", "last_update"),
    *(f"{last}{e}{at}" for e in _DONE for last in ("", "last_") for at in ("", "_at", "_on")),
    *(form.format(e) for e in _DONE + _DOING for form in ("date_{}", "{}_date", "{}_time")),
)
COLUMNS = {
    "text": ("text", "maintext", "content", "body"),
    "date": _DATE_COLUMNS,
    "id": ("id",),
    "title": ("title", "headline"),
    "url": ("url",),
    "source": ("source", "source_domain"),
}


@dataclass(frozen=True)
class Article:
    text: str
    date: date
    id: str = ""
    title: str = ""
    url: str = ""
    source: str = ""

    def as_row(self) -> dict[str, str]:
        return {name: str(value) for name, value in vars(self).items() if value}

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "Article":
        labels = {name: row.get(name, "") for name in ("id", "title", "url", "source")}
        return cls(row["text"], parse_date(row["date"]), **labels)

    @property
    def key(self) -> str:
        """Names the content, and sorts by date."""
        digest = hashlib.sha256(json.dumps(self.as_row(), sort_keys=True).encode()).hexdigest()
        return f"{day_number(self.date):08}-{digest[:16]}"


@dataclass
class ArticleReader:
    """Streams articles, and counts the rows that are `read`, `undated` and `unreadable`.

    Of a row's dates, `pick_date` takes the safe one: the latest for a corpus, since only then is
    this text known to have existed, and the earliest for writing questions.
    """

    field_map: Iterable[tuple[str, str]] = ()
    date_order: DateOrder | None = None
    pick_date: Callable[[list[date]], date] = max
    counts: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self._columns = dict(COLUMNS)
        for ours, theirs in self.field_map:
            if ours not in COLUMNS:
                raise UserError(f"{ours!r} is not an article field. Use {', '.join(COLUMNS)}.")
            self._columns[ours] = (field_name(theirs), *self._columns[ours])

    def read(self, sources: Iterable[Path]) -> Iterator[Article]:
        for file in article_files(sources):
            for row in self._rows(file):
                self.counts["read"] += 1
                try:
                    if article := self._article(row):
                        yield article
                    else:
                        self.counts["undated"] += 1
                except ValueError as problem:
                    self.counts["unreadable"] += 1
                    say(f"{row.place}: {problem}")

    def _rows(self, file: Path) -> Iterator[Row]:
        try:
            yield from read_rows(file, [self._columns["text"], self._columns["date"]])
        except UserError as error:
            yield Row(str(file), problem=str(error).removeprefix(f"{file} "))

    def _article(self, row: Row) -> Article | None:
        if row.problem:
            raise ValueError(row.problem)
        text = row.first(self._columns["text"])
        if not isinstance(text, str):
            raise ValueError("it has no text; name the field with --field text=NAME")
        if len(text) > MAX_ARTICLE_CHARACTERS:
            raise ValueError(f"its text is over the limit of {MAX_ARTICLE_CHARACTERS:,} characters")
        cells = [row.fields[name] for name in self._columns["date"] if name in row.fields]
        cells = [cell for cell in cells if str(cell).lower() not in ("true", "false")]
        if not cells:
            return None
        labels = {
            name: valid_text(str(row.first(self._columns[name]) or ""))
            for name in ("id", "title", "url", "source")
        }
        if long := [name for name, label in labels.items() if len(label) > MAX_LABEL_CHARACTERS]:
            raise ValueError(f"its {long[0]} is over {MAX_LABEL_CHARACTERS:,} characters")
        day = self.pick_date([parse_date(cell, self.date_order) for cell in cells])
        return Article(valid_text(text), day, **labels)


def article_files(sources: Iterable[Path]) -> list[Path]:
    files = []
    for source in sources:
        if not source.exists():
            raise UserError(f"There is no file or folder at {source}. Check the path.")
        inside = [
            file
            for file in sorted(source.rglob("*"))
            if file.is_file()
            and table_suffix(file) in SUFFIXES
            and not any(part.startswith(".") for part in file.relative_to(source).parts)
        ]
        if source.is_dir() and not inside:
            raise UserError(f"{source} holds no JSON Lines, JSON, Parquet or CSV file.")
        files += inside or [source]
    return files


def day_number(day: date) -> int:
    return day.year * 10_000 + day.month * 100 + day.day


def day_of_key(key: str) -> date:
    return date.fromisoformat(key[:8])


def valid_text(text: str) -> str:
    """JSON can spell half of a surrogate pair, which tokenizers and SQLite refuse."""
    return text.encode(errors="replace").decode()
