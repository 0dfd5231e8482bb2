"""Fetches the news up to a set's cutoffs, and builds the index in which `agentic` searches it."""

from collections.abc import Collection
from contextlib import closing, nullcontext
from datetime import date, timedelta
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.folders import cache_folder
from quantsight_tasks.files.writing import write_json
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.news import fetching
from quantsight_tasks.progress import say
from quantsight_tasks.questions import QuestionSet
from quantsight_tasks.retrieval import news_index, wikipedia
from quantsight_tasks.retrieval.articles import ArticleReader
from quantsight_tasks.retrieval.building import BuildCounts, build_index
from quantsight_tasks.retrieval.embedders import EmbedderSpec
from quantsight_tasks.retrieval.news_index import BUILT_FILE, FETCHED_FILE, SetNews
from quantsight_tasks.retrieval.set_index import corpus_files
from quantsight_tasks.retrieval.store import open_store, write_lock

# The paper's corpus runs from 1 January to its cutoff, 31 August.
LOOK_BACK = date(2025, 8, 31) - date(2025, 1, 1)
_GAPS_SHOWN = 3


def fetch_for_set(
    question_set: QuestionSet,
    first: date | None,
    domains: list[str] | None,
    mirror: str | None,
    *,
    dry_run: bool = False,
) -> dict[str, Any]:
    """Fetch what each source has up to a set's last cutoff, and return a summary.

    Args:
        first: The first day. By default, eight months before the set's first cutoff.
        domains: The sites to keep of forecast-news, or None to leave that source out.
        mirror: Where Wikipedia's mirror is, if not at its own address.
    """
    cutoffs, folder = news_index.cutoffs_of(question_set), news_index.news_folder(question_set)
    first, last = first or cutoffs[0] - LOOK_BACK, cutoffs[-1]
    if first > cutoffs[0]:
        raise UserError(f"--from ({first}) is after a cutoff, {cutoffs[0]}. Give an earlier day.")
    say(f"Getting the news from {first} to {last} for {question_set.name}.")
    days = [first + timedelta(days=n) for n in range((last - first).days + 1)]
    summary: dict[str, Any] = {"first_day": first, "last_day": last}
    files: set[Path] = set()
    gaps: list[str] = []
    events = partial(fetching.fetch_current_events, first, last, location=mirror)
    sources = [(wikipedia.SOURCE, folder / "wikipedia", events, fetching.events_held)]
    if domains is not None:
        # All sets share this folder, so that no day is downloaded twice.
        shared = folder.with_name(f"forecast-news-{text_hash(' '.join(domains), 8)}")
        articles = partial(fetching.fetch_news, first, last, domains)
        sources.append(("forecast-news", shared, articles, fetching.news_held))
    for name, out, fetch, held in sources:
        try:
            with nullcontext() if dry_run else write_lock(str(out)):
                found = fetch(out=out, dry_run=dry_run)
            key = name.lower().replace("-", "_")
            summary |= {f"{key}_{n}": found[n] for n in ("days", "articles", "bytes") if n in found}
            if dry_run and (lacking := len(days) - found["days"]):
                gaps.append(f"There is nothing from {name} for {lacking:,} of the days.")
        except UserError as error:
            say(f"The fetch from {name} failed, so this goes on without it. {error}")
            gaps.append(f"The fetch from {name} failed.")
        if not dry_run:
            # From the disk, so that what an earlier or a stopped fetch brought counts too.
            by_day = held(out, days)
            files.update(file for own in by_day.values() for file in own)
            gaps.extend(_lacking(name, days, by_day))
    if not (any(key.endswith("_days") for key in summary) if dry_run else files):
        raise UserError(f"No source gave any news from {first} to {last}.")
    if gaps:
        say(" ".join([*gaps, "Run this again to add what was out of reach or is still to come."]))
    if not dry_run:
        sizes = {str(one.relative_to(cache_folder())): one.stat().st_size for one in sorted(files)}
        news = SetNews(first=first, last=last, files=sizes, gaps=gaps)
        write_json(folder / FETCHED_FILE, news.model_dump())
        say(f"Next: {news_index.news_commands(question_set)[1]}")
    return summary | {"complete": not gaps, "gaps": " ".join(gaps) or "none"}


def build_for_set(
    question_set: QuestionSet,
    spec: EmbedderSpec | None,
    reader: ArticleReader,
    *,
    dry_run: bool,
    command: str,
) -> BuildCounts:
    """Make a set's index hold its own corpus and its fetched news, as `build_index` would."""
    cutoffs, folder = news_index.cutoffs_of(question_set), news_index.news_folder(question_set)
    news = news_index.read_news(question_set, FETCHED_FILE)
    fetched = [cache_folder() / name for name in news.files] if news else []
    if not news or not news.covers(cutoffs) or not all(map(Path.exists, fetched)):
        raise UserError(
            f"The news up to the cutoffs of {question_set.name} has not been fetched. "
            f"First run: {news_index.news_commands(question_set)[0]}"
        )
    for gap in news.gaps:
        say(gap)
    corpus, location = corpus_files(question_set), str(folder / news_index.INDEX_FOLDER)
    news.corpus_hash = news_index.corpus_hash(corpus)
    with nullcontext() if dry_run else write_lock(location):
        options: dict[str, Any] = {"dry_run": dry_run, "command": command, "only_given": True}
        counts = build_index([*corpus, *fetched], location, spec, reader, **options)
        if dry_run:
            return counts
        with closing(open_store(location)) as store:
            news.index_hash = store.manifest.content_hash
        write_json(folder / BUILT_FILE, news.model_dump())
    if not store.manifest.chunks_until(cutoffs[0]):
        raise UserError(
            f"The index has nothing up to the first cutoff, {cutoffs[0]}, so `agentic` will refuse "
            "it. Fetch again when the sources have those days, or leave out the early questions."
        )
    say(
        f"`agentic` now searches {location} for {question_set.name}. To search without the "
        f"fetched news, or to finish a run that began without it, set {news_index.NEWS_OFF}."
    )
    return counts


def _lacking(source: str, days: list[date], held: Collection[date]) -> list[str]:
    """Return a sentence on the days that a source lacks, if there are any."""
    runs = [list(run) for is_held, run in groupby(days, held.__contains__) if not is_held]
    spans = [f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    # The latest, which matter most to a forecast.
    lead = "the latest are " if len(spans) > _GAPS_SHOWN else ""
    shown = lead + ", ".join(spans[-_GAPS_SHOWN:])
    count = f"{sum(map(len, runs)):,} of the {len(days):,} days"
    return [f"There is nothing from {source} for {count}: {shown}."] if runs else []
