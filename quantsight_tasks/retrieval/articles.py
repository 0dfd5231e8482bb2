"""Defines an article and the keys that name it and its chunks, and reads articles from files.

A key starts with the article's date, and a chunk's id is KEY-NUMBER, so both sort by date.
"""

import datetime
import html
import json
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.cells import html_to_text
from quantsight_tasks.files.dates import DateOrder
from quantsight_tasks.files.rows import MissingHeaderError, Row, field_name, tidy_text
from quantsight_tasks.files.tables import FORMATS, SUFFIXES, read_rows, table_suffix
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.progress import say
from quantsight_tasks.retrieval.dating import (
    PickDate,
    RecordField,
    date_article,
    edit_dates,
    field_at,
    leaf_values,
)

MAX_ARTICLE_CHARACTERS = 500_000
MAX_METADATA_CHARACTERS = 2_000
MAX_PROBLEMS_SHOWN = 20
# Says where a folder was fetched from. Not JSON, which would be taken for articles.
RECORD_FILE = "fetched.yaml"

_HTML_TEXTS = ("content_rendered", "fields_body", "content_html")
ARTICLE_COLUMNS: dict[str, tuple[str, ...]] = {
    "text": (
        "text", "maintext", "content", "body", "article_body", "body_text", "content_text",
        "fields_body_text", *_HTML_TEXTS, "lead_paragraph",
    ),
    "date": (),  # Dates are recognised by `dating.py`, and not from a list.
    "id": ("id",),
    "title": ("title", "headline", "title_rendered", "headline_main", "web_title", "og_title"),
    "url": ("url", "web_url", "og_url"),
    "source": ("source", "source_domain", "source_name", "source_title", "publisher_name"),
}  # fmt: skip
_LABELS = ("id", "title", "url", "source")
_VERSION_DAYS = ("about_day", "withdrawn_on")


@dataclass(frozen=True)
class Article:
    """Holds a dated text, or a passage of one.

    A text that was edited is several articles, its versions, each dated by its first appearance.

    Attributes:
        about_day: The day that a version tells of. Other articles have none.
        withdrawn_on: The day on which a version was replaced or removed, if it was.
    """

    text: str
    date: date
    id: str = ""
    title: str = ""
    url: str = ""
    source: str = ""
    about_day: datetime.date | None = None
    withdrawn_on: datetime.date | None = None

    def as_row(self) -> dict[str, str]:
        """Return the article as a row of a corpus file."""
        return {name: str(value) for name, value in vars(self).items() if value}

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "Article":
        """Return the article that `as_row` wrote. An index of format 1 has its date as 20250831."""
        labels = {name: row.get(name, "") for name in _LABELS}
        return cls(
            row["text"], date.fromisoformat(str(row["date"])), **labels, **_version_days(row)
        )

    @property
    def key(self) -> str:
        """Return an id that depends only on the content, and that sorts by date.

        A version's goes on with `.ABOUT_DAY` and any `.WITHDRAWN_ON`. The latter is not hashed,
        so that a later edit can't change the order of ids.
        """
        row = self.as_row()
        row.pop("withdrawn_on", None)
        days = "".join(
            f".{day_number(day):08}" for day in (self.about_day, self.withdrawn_on) if day
        )
        return f"{day_number(self.date):08}-{text_hash(json.dumps(row, sort_keys=True))}{days}"


class Version(NamedTuple):
    """Holds the days that end a version's key."""

    about_day: date
    withdrawn_on: date | None = None


class Chunk(NamedTuple):
    """Holds a piece of an article's text, and the heading that is embedded with it."""

    heading: str
    text: str

    @property
    def embedded_text(self) -> str:
        """Return the text that the embedder is given."""
        return self.heading + one_line(self.text)


@dataclass
class ArticleReader:
    """Streams articles from files, and says on standard error how they were dated.

    Attributes:
        field_map: Pairs of one of our field names and the file's name for it.
        date_order: How to read dates such as 03/04/2025.
        pick_date: Takes the safe one of an article's dates: `max` for a corpus, since only then is
            the text known to have existed, and `min` for writing questions.
        counts: The rows that were `read`, and those of them that were `undated` or `unreadable`.
        ignored_dates: Fields that play no part in dating.
        date_fields: Each field that held a date, and how many articles it moved from their day of
            publication.
    """

    field_map: Iterable[tuple[str, str]] = ()
    date_order: DateOrder | None = None
    pick_date: PickDate = max
    counts: Counter[str] = field(default_factory=Counter)
    ignored_dates: Collection[str] = ()
    date_fields: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._columns = dict(ARTICLE_COLUMNS)
        for ours, theirs in self.field_map:
            if ours not in ARTICLE_COLUMNS:
                known = ", ".join(ARTICLE_COLUMNS)
                raise UserError(f"{ours!r} is not an article field. Use {known}.")
            self._columns[ours] = (field_name(theirs), *self._columns[ours])
        self._ambiguous = 0
        self._ignored_and_seen: set[str] = set()
        self._is_ignored = lru_cache(maxsize=4096)(self._matches_ignored)

    def read(self, sources: Iterable[Path]) -> Iterator[Article]:
        """Yield the articles in files and folders. A damaged file raises `UserError`."""
        return (article for _, article in self.read_with_files(sources))

    def read_with_files(self, sources: Iterable[Path]) -> Iterator[tuple[Path, Article]]:
        """Yield what `read` does, each after the file that it is from."""
        for file in _article_files(sources):
            yield from ((file, article) for article in self._read_file(file))
        self._say_date_fields()

    def _read_file(self, file: Path) -> Iterator[Article]:
        counts: Counter[str] = Counter()
        first_row = Row(str(file))
        for row in self._rows(file):
            first_row = first_row if first_row.record else row
            article, outcome = None, "unreadable"
            try:
                article = self._article(row)
                outcome = "usable" if article else "undated"
            except ValueError as problem:
                if counts["unreadable"] < MAX_PROBLEMS_SHOWN:
                    say(f"{row.place}: {problem}")
            counts[outcome] += 1
            self.counts.update(["read"] if article else ["read", outcome])
            if article:
                yield article
        if counts["unreadable"] > MAX_PROBLEMS_SHOWN:
            say(f"{file}: {counts['unreadable'] - MAX_PROBLEMS_SHOWN:,} more rows were unreadable.")
        if not counts["usable"]:
            names = ", ".join(_field_labels(first_row))
            say(
                f"{file} gave no article. Name its fields with --field text=NAME and "
                f"--field date=NAME." + (f" It has: {names}." if names else "")
            )

    def _rows(self, file: Path) -> Iterator[Row]:
        def may_be_date(name: str) -> bool:
            return name in self._columns["date"] or field_at(name).suggests_date

        def is_used(name: str, _: Collection[str]) -> bool:
            is_date = may_be_date(name) and not self._is_ignored(field_at(name))
            return is_date or name in (*self._columns["text"], *self._columns["title"])

        try:
            yield from read_rows(file, [self._columns["text"]], may_be_date, is_used)
        except MissingHeaderError as error:
            yield Row(str(file), problem=f"it {error.found}, and needs a text and a date")

    def _article(self, row: Row) -> Article | None:
        """Return a row's article, or None if it is undated. An unreadable one is a `ValueError`."""
        if row.problem:
            raise ValueError(row.problem)
        values = list(leaf_values(row.record))
        text_name, text = self._text(values)
        version = _version_days({at.name: day for at, day in values if at.name in _VERSION_DAYS})
        to_date = [(at, value) for at, value in values if at.name not in (text_name, *version)]
        to_date += [(field_at("edit_note"), day) for day in edit_dates(text)]
        if row.envelope:
            to_date += leaf_values(row.envelope, field_at("envelope"))
        if self.ignored_dates:
            to_date = [(place, value) for place, value in to_date if not self._is_ignored(place)]
        dating = date_article(to_date, self._columns["date"], self.date_order, self.pick_date)
        if dating.day is None:
            return None
        article = Article(text, dating.day, **self._labels(values), **version)
        for place in dating.fields:
            self.date_fields.setdefault(place.label, 0)
        self._ambiguous += dating.was_ambiguous
        if dating.moved_by:
            self.date_fields[dating.moved_by.label] += 1
        return article

    def _text(self, values: list[tuple[RecordField, object]]) -> tuple[str, str]:
        """Return the name of the field that holds the text, and the text."""
        for name in self._columns["text"]:
            # A text may be a list of paragraphs.
            parts = [value for at, value in values if at.name == name and isinstance(value, str)]
            if text := "\n\n".join(map(tidy_text, parts)):
                if len(text) > MAX_ARTICLE_CHARACTERS:
                    limit = f"{MAX_ARTICLE_CHARACTERS:,} characters"
                    raise ValueError(f"its text is over the limit of {limit}")
                if text := html_to_text(text, keep_links=False) if name in _HTML_TEXTS else text:
                    return name, valid_text(text)
        raise ValueError("it has no text; name the field with --field text=NAME")

    def _labels(self, values: list[tuple[RecordField, object]]) -> dict[str, Any]:
        by_name = {place.name: value for place, value in reversed(values)}
        labels = {}
        for ours in _LABELS:
            # An object stands for its name, as in "source": {"id": 7, "name": "The Courier"}.
            names = [name + end for name in self._columns[ours] for end in ("", "_name")]
            name = next((name for name in names if name in by_name), "")
            label = tidy_text(str(by_name.get(name) or ""))
            if len(label) > MAX_METADATA_CHARACTERS:
                raise ValueError(f"its {ours} is over {MAX_METADATA_CHARACTERS:,} characters")
            labels[ours] = valid_text(html.unescape(label) if name == "title_rendered" else label)
        return labels

    def _matches_ignored(self, place: RecordField) -> bool:
        matches = {name for name in self.ignored_dates if place.is_within(field_name(name))}
        self._ignored_and_seen |= matches
        return bool(matches)

    def _say_date_fields(self) -> None:
        if self.date_fields:
            by_effect = sorted(self.date_fields.items(), key=lambda item: -item[1])
            shown = [f"{label} ({moved:,})" for label, moved in by_effect[:MAX_PROBLEMS_SHOWN]]
            say(f"Date fields, and how many articles each moved: {', '.join(shown)}")
        if any(self.date_fields.values()):
            say("If a field says nothing about an article's text, add --ignore-date FIELD.")
        if self._ambiguous:
            say(
                f"Articles with an ambiguous date such as 03/04/2025: {self._ambiguous:,}. Each "
                "took the safe reading. Give --date-order dmy or mdy for the true one."
            )
        for name in sorted(set(self.ignored_dates) - self._ignored_and_seen):
            say(f"No article has the field {name!r}, which --ignore-date names.")


def day_number(day: date) -> int:
    """Return a day as a number such as 20250831, which Chroma can compare."""
    return day.year * 10_000 + day.month * 100 + day.day


def day_of_key(key: str) -> date:
    """Return the day with which an article's key or a chunk's id starts."""
    return date.fromisoformat(key[:8])


def version_of(key: str) -> Version | None:
    """Return the days in an article's key or a chunk's id, or None if it is not a version's."""
    return Version(*map(day_of_key, key.split(".")[1:])) if "." in key else None


def since_withdrawn(keys: Collection[str]) -> dict[str, str]:
    """Return each version that a later fetch found withdrawn, with its key from that fetch."""
    withdrawn = {key.rpartition(".")[0]: key for key in sorted(keys) if key.count(".") == 2}
    return {standing: key for standing, key in withdrawn.items() if standing in keys}


def chunk_ids(key: str, chunks: int) -> list[str]:
    """Return the ids of the chunks of the article with this key."""
    return [f"{key}-{number}" for number in range(chunks)]


def article_key(chunk_id: str) -> str:
    """Return the key of the article that a chunk belongs to."""
    return chunk_id.rpartition("-")[0]


def rows_between(sorted_ids: Sequence[str], first_day: date, last_day: date) -> range:
    """Return the positions of the ids that are dated from the first day to the last."""
    return range(
        bisect_left(sorted_ids, first_day, key=day_of_key),
        bisect_right(sorted_ids, last_day, key=day_of_key),
    )


def valid_text(text: str) -> str:
    """Replace half of a surrogate pair, which JSON can spell but tokenizers and SQLite refuse."""
    return text.encode(errors="replace").decode()


def one_line(text: str) -> str:
    """Replace each line break and tab by a space, which leaves every offset as it was."""
    return re.sub(r"[^\S ]", " ", text)


def _article_files(sources: Iterable[Path]) -> list[Path]:
    """Return the files themselves, and the tables in the folders, leaving out hidden ones."""
    files = []
    for source in sources:
        if not source.exists():
            raise UserError(f"There is no file or folder at {source}. Check the path.")
        inside = [
            file
            for file in sorted(source.rglob("*"))
            if file.is_file()
            and table_suffix(file) in SUFFIXES
            # Excel keeps a ~$ file beside a workbook that is open.
            and not any(part.startswith((".", "~$")) for part in file.relative_to(source).parts)
        ]
        if source.is_dir() and not inside:
            raise UserError(f"{source} holds no {FORMATS} file.")
        files += inside or [source]
    return files


def _version_days(row: Mapping[str, Any]) -> dict[str, Any]:
    """Return the days that make a row a version. Without `about_day` it is none."""
    names = [name for name in _VERSION_DAYS if name in row] if "about_day" in row else []
    return {name: date.fromisoformat(str(row[name])[:10]) for name in names}


def _field_labels(row: Row) -> list[str]:
    """Return the first few of a row's fields, for a message."""
    labels: dict[str, None] = {}
    with suppress(ValueError):
        labels = dict.fromkeys(place.label for place, _ in leaf_values(row.record))
    return list(labels)[:MAX_PROBLEMS_SHOWN]
