"""Chooses the articles to write questions from, and estimates what sending them will cost."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.dates import without_dates
from quantsight_tasks.hashing import shuffle_key
from quantsight_tasks.news.spending import (
    REASONING_TOKENS,
    Models,
    Tokens,
    article_tokens,
)
from quantsight_tasks.news.task import Plan
from quantsight_tasks.retrieval.articles import Article, ArticleReader, day_of_key
from quantsight_tasks.retrieval.spool import Spool
from quantsight_tasks.retrieval.versions import since_withdrawn
from quantsight_tasks.sets.evidence import in_digits

# Figures for the window's last days are published after it.
REPORTING_LAG = timedelta(days=90)
# What a dry run assumes at each end of its range. The articles of news-2025 gave 0.17 each.
QUESTIONS_PER_ARTICLE = {"low": 1.0, "high": 0.1}
DRAFTS_PER_QUESTION = {"low": 1.2, "high": 2.5}
REASONING = {"low": 0, "high": REASONING_TOKENS}
ASSUMPTIONS = (
    f"Low: {QUESTIONS_PER_ARTICLE['low']:g} question an article, and no reasoning. "
    f"High: {QUESTIONS_PER_ARTICLE['high']:g} questions an article, and {REASONING_TOKENS:,} "
    "tokens of reasoning a call. Replies already in Inspect's cache are free."
)


class CandidateArticles(NamedTuple):
    """Holds the articles' keys in the order of sending, their texts, and counts of all."""

    keys: list[str]
    spool: Spool
    counts: dict[str, int]

    def articles(self, start: int, count: int) -> list[Article]:
        """Return `count` articles from position `start` in the order of sending."""
        return [self.spool[key] for key in self.keys[start : start + count]]


@contextmanager
def candidate_articles(
    sources: Sequence[Path], reader: ArticleReader, plan: Plan, seed: int
) -> Iterator[CandidateArticles]:
    """Yield the articles that hold a number and were first published after the cutoff.

    Earlier articles are read too, since a later copy of one is not news.
    """
    with closing(Spool()) as spool:
        originals = (
            spool.add(_as_reports(reader.read(sources), plan.cutoff)) - spool.copies().keys()
        )
        last_day = plan.until + REPORTING_LAG
        in_window = [key for key in originals if plan.cutoff < day_of_key(key) <= last_day]
        read, undated, unreadable = (reader.counts[n] for n in ("read", "undated", "unreadable"))
        if not in_window:
            raise UserError(
                f"None of the {read:,} articles was first published from {plan.cutoff} to "
                f"{last_day}; {undated:,} have no date. Check the dates, or name the field with "
                "--field date=NAME."
            )
        keys = [key for key in in_window if _holds_number(spool[key])]
        if not keys:
            raise UserError(f"None of the {len(in_window):,} articles in the window has a number.")
        counts = {
            "articles_read": read,
            "articles_undated": undated,
            "articles_unreadable": unreadable,
            "articles_duplicate": read - undated - unreadable - len(originals),
            "articles_in_window": len(in_window),
            "articles_without_numbers": len(in_window) - len(keys),
        }
        yield CandidateArticles(sorted(keys, key=lambda key: shuffle_key(seed, key)), spool, counts)


def estimate_cost(
    candidates: CandidateArticles, plan: Plan, count: int, models: Models
) -> dict[str, Any]:
    """Return low and high estimates of the articles, tokens and dollars for `count` questions."""
    estimates = {}
    for end, rate in QUESTIONS_PER_ARTICLE.items():
        articles = candidates.articles(0, math.ceil(count / rate))
        if len(articles) < count / rate and end == "high":
            # With too few articles, the dearest case is that they give many drafts.
            rate = min(count / len(articles), QUESTIONS_PER_ARTICLE["low"])
        drafts = rate * DRAFTS_PER_QUESTION[end]
        each = (article_tokens(one, drafts, plan.passages, REASONING[end]) for one in articles)
        total = Tokens(*map(sum, zip(*each, strict=True)))
        estimates[end] = {
            "articles_sent": len(articles),
            "input_tokens": round(total.draft_input + total.review_input),
            "output_tokens": round(total.draft_output + total.review_output),
            "dollars": round(models.dollars(total), 4) if models.is_priced else None,
        }
    return {f"{name}_{end}": estimates[end][name] for name in estimates["low"] for end in estimates}


def _as_reports(articles: Iterable[Article], cutoff: date) -> Iterator[Article]:
    """Yield the articles, with an edited one as its last version, dated by the day it tells of.

    Of the days up to the cutoff every version is kept, so that a later copy of any is found.
    """
    versions: dict[str, Article] = {}
    for article in articles:
        if article.about_day:
            versions[article.key] = article
        else:
            yield article
    for key in versions.keys() - since_withdrawn(versions).keys():
        version = versions[key]
        if (day := version.about_day) and (day <= cutoff or not version.withdrawn_on):
            yield replace(version, date=day, about_day=None, withdrawn_on=None)


def _holds_number(article: Article) -> bool:
    text = without_dates(f"{article.title} {article.text}")
    return bool(re.search(r"\d", text) or re.search(r"\d", in_digits(text)))
