"""Ranks the chunks that a search may return, by meaning, keywords, figures and recency together.

A chunk is named by its row, its position among the index's sorted ids, so the eligible ones are a
range. Nothing outside it is scored, and nor are the versions that were withdrawn by the cutoff.
"""

import math
import re
from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from itertools import chain, cycle, islice
from threading import Lock
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quantsight_tasks.files.dates import MONTH_NAMES, SHORT_MONTH_NAMES, month_end
from quantsight_tasks.retrieval import wikipedia
from quantsight_tasks.retrieval.articles import (
    Article,
    article_key,
    day_of_key,
    rows_between,
    version_of,
)
from quantsight_tasks.retrieval.embedders import Vectors
from quantsight_tasks.retrieval.keyword_index import Rows, RowScores, open_keyword_index
from quantsight_tasks.retrieval.store import Store, date_filter

# Keywords make this share of relevance, and meaning the rest.
KEYWORD_SHARE = 0.3
# Up to this share of the best keyword score is no match. Such chunks are many, and slow to rank.
WEAK_KEYWORDS = 1 / 3
# A report gives figures. The most that they raise relevance by, and how many give half of that.
FIGURES_WEIGHT, HALF_WEIGHT_FIGURES = 0.25, 3
# A shortlist of the latest reports is ranked again, by likeness to this many of the best matches
# as well as to the query (Rocchio's feedback). Those supply the words that the articles use.
FEEDBACK_MATCHES = 5
SHORTLIST = 40

# This many of the nearest chunks are scored by meaning.
NEIGHBOURS = 100
# Up to this many eligible chunks, a search is exact. Their vectors are read in blocks, and kept.
MAX_EXACT = 20_000
_BLOCK = 1000
_CACHED_BLOCKS = 50
_WIDENING = 4
# Where eligible chunks have less than this much of their share of the results, later chunks crowd
# the query, and the eligible ones found so far are stragglers and not the nearest.
_FAIR_SHARE = 0.75
# Chroma's date filter costs about as much as fetching one id for each 3 rows that pass it, and
# one for each 100 rows in the index.
_PASSING_ROWS_PER_ID = 3
_ROWS_PER_ID = 100

# A report this much older than the latest scores a half, and one twice as old a third.
HALF_SCORE_DAYS = 21
# A period's figures are reported during it, or within this many days of its end.
REPORTING_DAYS = 31
# A month with no year is the coming one if it starts within this many months.
MONTHS_AHEAD = 5

_QUARTERS = ("first", "second", "third", "fourth")
_MONTH = "|".join((*MONTH_NAMES, "Sept", *SHORT_MONTH_NAMES))
_PERIOD = re.compile(
    rf"""\b(?:
        (?: (?P<month>{_MONTH})\.? (?:\ \d\d?(?:st|nd|rd|th)?)?,?
          | q(?P<quarter>[1-4]) | (?P<ordinal>{"|".join(_QUARTERS)})\ quarter,?
        )\ (?:of\ )?
    )? (?P<year>(?:19|20)\d\d) (?:-(?P<number>0[1-9]|1[0-2])|[-\ ]?q(?P<late_quarter>[1-4]))?
    \b (?!\ ?=)  # "2020 = 100" is the base of an index.
    | \b(?P<lone_month>(?!may\b|mar\b)(?:{_MONTH})|(?<=in\ )may)\b (?!\.?\ \d{{4}})
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


class RecencyBlend(NamedTuple):
    """Describes one way to trade relevance against recency."""

    # The largest share that its date can add to a chunk's relevance.
    recency_weight: float
    # Age counts from the newest chunk with this share of the best relevance, so that a loose match
    # gains nothing over a close one by being newer than the last report on the subject.
    close_match: float


# Results are taken from these in turn. The first keeps the closest matches, however old, and uses
# dates to choose among them. The second brings the latest reports, even if worded differently.
CLOSEST = RecencyBlend(recency_weight=0.2, close_match=0.9)
LATEST = RecencyBlend(recency_weight=1.5, close_match=0.55)


class QueryPeriod(NamedTuple):
    first_day: date
    last_day: date


class FusedRanking:
    def __init__(self, store: Store) -> None:
        self._keywords = open_keyword_index(store)
        self._ids = self._keywords.ids
        self._days = np.array([day_of_key(chunk).toordinal() for chunk in self._ids], np.int32)
        withdrawals = []
        for row, version in enumerate(map(version_of, self._ids)):
            if version:
                # An edit doesn't make an old event recent.
                self._days[row] = version.about_day.toordinal()
                if version.withdrawn_on:
                    withdrawals.append((row, version.withdrawn_on.toordinal()))
        self._withdrawn_rows, self._withdrawn_on = np.array(withdrawals, np.intp).reshape(-1, 2).T
        figures = self._keywords.figure_counts
        self._weights = 1 + FIGURES_WEIGHT * figures / (figures + HALF_WEIGHT_FIGURES)
        self._meaning = MeaningRanker(store, self._ids)
        self._lock = Lock()

    def best(
        self, query: str, vector: Vectors, cutoff: date, count: int, since: date | None
    ) -> list[str]:
        """Return the ids of the best chunks from `since` to `cutoff`, best first."""
        eligible = rows_between(self._ids, since or date.min, cutoff)
        withdrawn = self._withdrawn_rows[self._withdrawn_on <= cutoff.toordinal()]
        withdrawn = withdrawn[withdrawn < eligible.stop]
        if len(eligible) == np.count_nonzero(withdrawn >= eligible.start):
            return []
        nearest, similarities = self._meaning.nearest(vector, eligible, withdrawn)
        # Threads that shared this arithmetic would spend their time passing Python's lock around.
        with self._lock:
            rows, meaning, keywords = self._matches(
                query, nearest, similarities, eligible, withdrawn
            )
            relevance = self._relevance(rows, meaning, keywords)
            days, period = self._days.take(rows), earlier_period(query, cutoff)
            closest = _best_first(_fused(relevance, days, period, CLOSEST))
            latest = _best_first(_fused(relevance, days, period, LATEST))

            examples = list(islice(_best_first(relevance), FEEDBACK_MATCHES))
            short = np.array(sorted({*examples, *islice(latest, SHORTLIST)}))
            vectors = self._keywords.vectors(rows[short])
            feedback = vectors[short.searchsorted(examples)].mean(axis=0)
            meaning = vectors @ (vector / np.linalg.norm(vector) + feedback)
            relevance = self._relevance(rows[short], meaning, keywords[short])
            again = short[list(_best_first(_fused(relevance, days[short], period, LATEST)))]
            # Chunks that match in no way come last, newest first.
            rankings = [
                chain(map(rows.item, places), _newest_first(eligible, withdrawn))
                for places in (closest, chain(again, latest))
            ]
            return _take_in_turn([map(self._ids.__getitem__, one) for one in rankings], count)

    def passages(self, ids: list[str]) -> list[Article]:
        return self._keywords.passages(ids)

    def wikipedia_passages(self) -> list[Article]:
        """Return the chunks that may be from Wikipedia's current events."""
        return self._keywords.passages_holding(wikipedia.PORTAL_URL)

    def _matches(
        self, query: str, nearest: Rows, similarities: RowScores, eligible: range, withdrawn: Rows
    ) -> tuple[Rows, RowScores, RowScores]:
        """Return the rows that match by meaning or by keywords, ascending, and both scores."""
        keywords = self._keywords.scores(query, eligible, withdrawn)
        matching = keywords > WEAK_KEYWORDS * keywords.max()
        matching[nearest - eligible.start] = True
        rows = np.flatnonzero(matching) + eligible.start
        # A keyword match that is not among the nearest is taken to be just beyond them.
        meaning = np.full(len(rows), similarities[-1])
        meaning[rows.searchsorted(nearest)] = similarities
        return rows, meaning, _relative_to_best(keywords.take(rows - eligible.start))

    def _relevance(self, rows: Rows, meaning: RowScores, keywords: RowScores) -> RowScores:
        relevance = KEYWORD_SHARE * keywords
        relevance += (1 - KEYWORD_SHARE) * _relative_to_best(meaning.clip(0))
        relevance *= self._weights.take(rows)
        return relevance


class MeaningRanker:
    """Finds the nearest chunks: exactly among a few, and approximately among many."""

    def __init__(self, store: Store, ids: list[str]) -> None:
        self._store, self._ids, self._lock = store, ids, Lock()
        self._rows = {chunk_id: row for row, chunk_id in enumerate(ids)}
        self._block = lru_cache(_CACHED_BLOCKS)(self._read_block)

    def nearest(self, vector: Vectors, eligible: range, withdrawn: Rows) -> tuple[Rows, RowScores]:
        """Return the nearest eligible rows, nearest first, and their cosine similarities."""
        if len(eligible) <= MAX_EXACT:
            return self._exact(vector, eligible, withdrawn)
        gone = {self._ids[row] for row in withdrawn}
        found = self._approximate(vector, eligible, gone)[:NEIGHBOURS]
        rows = np.array([self._rows[chunk_id] for _, chunk_id in found], dtype=np.intp)
        return rows, np.array([1 - distance for distance, _ in found], dtype=np.float32)

    def _exact(self, vector: Vectors, eligible: range, withdrawn: Rows) -> tuple[Rows, RowScores]:
        unit = vector / np.linalg.norm(vector)
        similarities = np.concatenate([block @ unit for block in self._blocks(eligible)])
        nearest = np.argsort(-similarities, kind="stable")[: NEIGHBOURS + len(withdrawn)]
        nearest = nearest[np.isin(nearest + eligible.start, withdrawn, invert=True)][:NEIGHBOURS]
        return nearest + eligible.start, similarities[nearest]

    def _blocks(self, rows: range) -> Iterator[Vectors]:
        for start in range(rows.start - rows.start % _BLOCK, rows.stop, _BLOCK):
            with self._lock:
                block = self._block(start)
            yield block[max(0, rows.start - start) : rows.stop - start]

    def _read_block(self, start: int) -> Vectors:
        return self._store.unit_vectors(self._ids[start : start + _BLOCK])

    def _approximate(
        self, vector: Vectors, eligible: range, gone: set[str]
    ) -> list[tuple[float, str]]:
        """Fetch ever more ids and drop the ineligible, until Chroma's filter would be cheaper."""
        first, last, total = self._ids[eligible[0]], self._ids[eligible[-1]], len(self._ids)
        cost_of_filter = len(eligible) // _PASSING_ROWS_PER_ID + total // _ROWS_PER_ID
        fetch = math.ceil(1.3 * NEIGHBOURS * total / len(eligible))
        while fetch <= cost_of_filter:
            found = [hit for hit in self._store.nearest(vector, fetch) if first <= hit[1] <= last]
            is_fair = len(found) >= _FAIR_SHARE * fetch * len(eligible) / total
            found = [hit for hit in found if hit[1] not in gone]
            if is_fair and len(found) >= NEIGHBOURS:
                return found
            fetch *= _WIDENING
        where, fetch = date_filter(day_of_key(last), day_of_key(first)), NEIGHBOURS
        while True:
            hits = self._store.nearest(vector, fetch, where)
            found = [hit for hit in hits if hit[1] not in gone]
            if len(found) >= NEIGHBOURS or len(hits) < fetch:
                return found
            fetch *= _WIDENING


def earlier_period(query: str, cutoff: date) -> QueryPeriod | None:
    """Return the last month, quarter or year that a query names, if later ones are reported too.

    >>> earlier_period("inflation in January 2025", date(2025, 8, 31)).last_day
    datetime.date(2025, 1, 31)
    >>> earlier_period("inflation in October 2025, against October 2024", date(2025, 8, 31))
    """
    periods = [_period(found, cutoff) for found in _PERIOD.finditer(query)]
    last = max(periods, key=lambda period: period.last_day, default=None)
    return last if last and (cutoff - last.last_day).days > REPORTING_DAYS else None


def _period(found: re.Match[str], cutoff: date) -> QueryPeriod:
    name = found["month"] or found["lone_month"]
    month = SHORT_MONTH_NAMES.index(name[:3].title()) + 1 if name else int(found["number"] or 0)
    if found["lone_month"]:
        year = cutoff.year + 1 if month < cutoff.month else cutoff.year
        if (month - cutoff.month) % 12 > MONTHS_AHEAD:
            year -= 1
        return _months(max(year, 1), month, month)
    year = int(found["year"])
    if month:
        return _months(year, month, month)
    if found["ordinal"]:
        quarter = _QUARTERS.index(found["ordinal"].casefold()) + 1
    else:
        quarter = int(found["quarter"] or found["late_quarter"] or 0)
    return _months(year, 3 * quarter - 2, 3 * quarter) if quarter else _months(year, 1, 12)


def _months(year: int, first: int, last: int) -> QueryPeriod:
    return QueryPeriod(date(year, first, 1), month_end(year, last))


def _fused(
    relevance: RowScores, days: NDArray[np.int32], period: QueryPeriod | None, blend: RecencyBlend
) -> RowScores:
    """Return relevance, raised for dates near the named period or else near the latest report."""
    if period:
        first, last = period.first_day.toordinal(), period.last_day.toordinal() + REPORTING_DAYS
        days_away = np.maximum(first - days, days - last)
    else:
        days_away = days[relevance >= blend.close_match * relevance.max()].max() - days
    # Slower than halving, so that last year's report of a yearly figure still beats older ones.
    age = np.maximum(days_away.astype(np.float32), 0)
    timeliness: RowScores = HALF_SCORE_DAYS / (HALF_SCORE_DAYS + age)
    return relevance * (1 + blend.recency_weight * timeliness)


def _relative_to_best(scores: RowScores) -> RowScores:
    return scores / (float(scores.max()) or 1)


def _best_first(scores: RowScores) -> Iterator[int]:
    """Yield positions from the highest score down. Most searches need only a shortlist sorted."""
    bar = np.partition(scores, -SHORTLIST)[-SHORTLIST] if len(scores) > SHORTLIST else 0
    for compare in (np.greater_equal, np.less):
        newest_first = np.flatnonzero(compare(scores, bar))[::-1]
        yield from newest_first[np.argsort(-scores[newest_first], kind="stable")].tolist()


def _newest_first(eligible: range, withdrawn: Rows) -> Iterator[int]:
    gone = set(withdrawn.tolist())
    yield from (row for row in reversed(eligible) if row not in gone)


def _take_in_turn(rankings: list[Iterator[str]], count: int) -> list[str]:
    """Take from each ranking in turn its best chunk of an article that is not yet taken.

    An article's further chunks are returned only if there are too few articles.
    """
    taken: dict[str, str] = {}
    passed_over: list[str] = []
    for ranking in islice(cycle(rankings), count):
        for chunk in ranking:
            if article_key(chunk) not in taken:
                taken[article_key(chunk)] = chunk
                break
            passed_over.append(chunk)
    return list(dict.fromkeys([*taken.values(), *passed_over]))[:count]
