"""Writes a questions file from articles: chooses them, has them drafted, and groups by story."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import inspect_ai
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.log import EvalSample, read_eval_log_samples
from inspect_ai.solver import Generate, Solver, TaskState, solver
from scipy.cluster.hierarchy import DisjointSet

from quantsight_tasks import upgrade
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.dates import without_dates
from quantsight_tasks.files.writing import write_json, write_json_lines
from quantsight_tasks.guards.monitor import load_model
from quantsight_tasks.hashing import shuffle_key
from quantsight_tasks.news import prompts
from quantsight_tasks.news.costs import PaidModels
from quantsight_tasks.news.drafting import NewsSettings, Rejection, Step, Verdicts, drafting_task
from quantsight_tasks.news.prompts import Groups, read_reply
from quantsight_tasks.prices import tokens_of
from quantsight_tasks.progress import say
from quantsight_tasks.records import Question
from quantsight_tasks.retrieval.articles import Article, ArticleReader, day_of_key, since_withdrawn
from quantsight_tasks.retrieval.duplicates import Spool
from quantsight_tasks.retrieval.search import Index
from quantsight_tasks.sets.audit import asks_the_same, in_digits, repeated_questions
from quantsight_tasks.spending import CapReached

SMALLEST_BATCH, FIRST_BATCH, LARGEST_BATCH = 10, 50, 500
ARTICLES_BEFORE_GIVING_UP = 200
MAX_QUESTIONS_IN_STORY = 6
QUESTIONS_IN_ONE_CALL = 500
# Figures for the window's last days are published after it.
REPORTING_LAG = timedelta(days=90)
# The endings of the two files beside the questions.
REJECTED, _MANIFEST = ".rejected.jsonl", ".manifest.json"


class CandidateArticles(NamedTuple):
    """Holds the articles' keys in the order of sending, their texts, and counts of all."""

    keys: list[str]
    spool: Spool
    counts: dict[str, int]

    def articles(self, count: int, start: int = 0) -> list[Article]:
        """Return `count` articles from position `start` in the order of sending."""
        return [self.spool[key] for key in self.keys[start : start + count]]


@dataclass
class Pipeline:
    """Runs `questions from-news` once, and collects the questions kept and rejected."""

    settings: NewsSettings
    models: PaidModels
    count: int
    seed: int
    log_dir: str
    index: Index | None = None
    kept: list[Question] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)
    article_of: dict[str, str] = field(default_factory=dict)
    articles_sent: int = 0
    provider_errors: int = 0
    failed_groupings: int = 0
    # The error of a batch that mostly failed. Going on would pay for drafts that come to nothing.
    outage: str | None = None

    def prepare(self, out: Path) -> None:
        """Check the output file, the models and the index, before anything is paid for."""
        if out.suffix.lower() != ".jsonl":
            raise UserError(
                f"The questions are written as JSON Lines. Give --out {out.stem}.jsonl."
            )
        if out.exists() and not out.with_suffix(_MANIFEST).exists():
            raise UserError(f"{out} was not written by this command. Use another --out.")
        out.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=out.parent).close()
        for name in (self.settings.model, self.settings.reviewer):
            load_model(name)
        if self.settings.index:
            self.index = Index(self.settings.index)
            self.index.check_ready(self.settings.cutoff)

    def run(self, candidates: CandidateArticles) -> None:
        """Draft, review and group questions until there are enough, or no more can be had."""
        available = len(candidates.keys)
        while size := self._next_batch_size(available):
            self._draft(candidates.articles(size, self.articles_sent))
            say(f"Questions so far: {len(self.kept):,}, from {self.articles_sent:,} articles")
            if not self._next_batch_size(available):
                self._group()
        self.kept.sort(key=lambda question: shuffle_key(self.seed, question.id))
        for question in self.kept[self.count :]:
            self._drop(question, "sampling", "over --count")

    def write(self, out: Path, article_counts: dict[str, int]) -> dict[str, Any]:
        """Write the questions, the rejected drafts and a manifest, and return each step's count."""
        counts = article_counts | self._step_counts()
        manifest = asdict(self.settings) | {
            "index": self.index.store.location if self.index else None,
            "labels": "model-labelled",
            "count": self.count,
            "seed": self.seed,
            "counts": counts,
            upgrade.FORMAT_KEY: upgrade.FORMAT,
        }
        rejected = (one.model_dump(mode="json") for one in self.rejected)
        write_json_lines(out.with_suffix(REJECTED), rejected)
        if self.kept:
            write_json(out.with_suffix(_MANIFEST), manifest)
            write_json_lines(out, (question.as_row() for question in self.kept))
        return counts

    def _next_batch_size(self, available: int) -> int:
        """Return about as many articles as the missing questions take, at the yield so far."""
        missing = self.count - len(self.kept)
        yields_nothing = not self.kept and self.articles_sent >= ARTICLES_BEFORE_GIVING_UP
        if missing <= 0 or yields_nothing or self.outage or self.models.is_stopped:
            return 0
        if self.kept:
            size = min(math.ceil(missing * self.articles_sent / len(self.kept)), LARGEST_BATCH)
        else:
            size = min(missing, FIRST_BATCH)
        return min(max(size, SMALLEST_BATCH), available - self.articles_sent)

    def _draft(self, articles: list[Article]) -> None:
        samples = self._evaluate(drafting_task(articles, self.settings, self.index, self.models))
        errors = [sample.error.message for sample in samples if sample.error]
        finished = [sample for sample in samples if sample.store_as(Verdicts).is_finished]
        if len(errors) > len(finished):
            self.outage = errors[0]
        self.articles_sent += len(finished) + len(errors)
        self.provider_errors += len(errors)
        for sample in finished:
            verdicts = sample.store_as(Verdicts)
            self.kept += verdicts.kept
            self.rejected += verdicts.rejected
            self.article_of |= {question.id: str(sample.id) for question in verdicts.kept}
        for copy, first in repeated_questions(self.kept, asks_the_same):
            self._drop(copy, "duplicates", f"it repeats: {first.question}")

    def _group(self) -> None:
        """Merge stories, and drop the repeats and each story's questions beyond the limit."""
        listed = sorted(self.kept, key=lambda one: (one.domain, one.cluster, one.id))
        samples = []
        if len(listed) > 1 and not self.outage:
            samples = self._evaluate(_grouping_task(listed, self.models))
        replies = [sample.store["groups"] for sample in samples if "groups" in sample.store]
        self.failed_groupings = len(samples) - len(replies)

        def groups(name: str) -> list[list[Question]]:
            numbers = (group for reply in replies for group in reply[name])
            return [[listed[n] for n in set(group) if 0 <= n < len(listed)] for group in numbers]

        self.kept = _merge_stories(groups("same_story") + groups("same_quantity"), listed)
        for group in groups("same_quantity"):
            group.sort(key=self._preference)
            for copy in group[1:]:
                self._drop(copy, "duplicates", f"it repeats: {group[0].question}")
        sizes: Counter[str] = Counter()
        for question in sorted(self.kept, key=self._preference):
            sizes[question.cluster] += 1
            if sizes[question.cluster] > MAX_QUESTIONS_IN_STORY:
                self._drop(question, "story", f"{question.cluster} has enough questions")

    def _preference(self, question: Question) -> tuple[bool, int]:
        """Order scheduled questions first and the rest by chance, whatever their answers."""
        return question.kind != "scheduled", shuffle_key(self.seed, question.id)

    def _evaluate(self, task: Task) -> list[EvalSample]:
        logs = inspect_ai.eval(
            task,
            model=self.settings.model,
            model_roles={"drafter": self.settings.model, "reviewer": self.settings.reviewer},
            log_dir=self.log_dir,
        )
        if not logs or logs[0].status != "success":
            raise UserError("The run stopped. Run this again; no reply is paid for twice.")
        return sorted(read_eval_log_samples(logs[0].location), key=lambda sample: str(sample.id))

    def _drop(self, question: Question, step: Step, reason: str) -> None:
        # Two drafts from one article can share an id. The later of them goes.
        if places := [n for n, one in enumerate(self.kept) if one.id == question.id]:
            row, article = self.kept.pop(places[-1]).as_row(), self.article_of[question.id]
            self.rejected.append(Rejection(step=step, reason=reason, article=article, draft=row))

    def _step_counts(self) -> dict[str, Any]:
        steps = Counter(rejection.step for rejection in self.rejected)
        input_tokens, output_tokens = tokens_of(self.models.usage)
        return {
            "articles_sent": self.articles_sent,
            "provider_errors": self.provider_errors,
            "malformed_replies": steps["reply"],
            "drafted": len(self.kept) + steps.total() - steps["reply"],
            "failed_checks": steps["checks"],
            "already_reported": steps["corpus"],
            "failed_review": steps["review"],
            "duplicates": steps["duplicates"],
            "over_story_limit": steps["story"],
            "not_sampled": steps["sampling"],
            "written": len(self.kept),
            "scheduled": sum(question.kind == "scheduled" for question in self.kept),
            "stories": len({question.cluster for question in self.kept}),
            "failed_groupings": self.failed_groupings,
            "input_tokens": input_tokens,
            "output_tokens": output_tokens,
            "dollars": round(self.models.cap.spent, 4) if self.models.is_priced else None,
            "stopped_at_cap": self.models.is_stopped,
        }


@contextmanager
def candidate_articles(
    sources: Sequence[Path], reader: ArticleReader, settings: NewsSettings, seed: int
) -> Iterator[CandidateArticles]:
    """Yield the articles that hold a number and were first published after the cutoff.

    Earlier articles are read too, since a later copy of one is not news.
    """
    with closing(Spool()) as spool:
        reports = _as_reports(reader.read(sources), settings.cutoff)
        originals = spool.add(reports) - spool.copies().keys()
        last_day = settings.until + REPORTING_LAG
        in_window = [key for key in originals if settings.cutoff < day_of_key(key) <= last_day]
        read, undated, unreadable = (reader.counts[n] for n in ("read", "undated", "unreadable"))
        if not in_window:
            raise UserError(
                f"None of the {read:,} articles was first published from {settings.cutoff} to "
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


def _grouping_task(questions: Sequence[Question], models: PaidModels) -> Task:
    """Return a task whose samples store the reviewer's `Groups` of positions in `questions`.

    A long list takes several calls, so like questions should be next to each other.
    """

    @solver
    def group_by_story() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            with suppress(CapReached, ValueError):
                groups = read_reply(await models.ask("reviewer", state.messages), Groups)
                state.store.set("groups", groups.model_dump())
            return state

        return solve

    numbered = [(str(number), question.question) for number, question in enumerate(questions)]
    starts = range(0, len(numbered), QUESTIONS_IN_ONE_CALL)
    calls = (dict(numbered[start : start + QUESTIONS_IN_ONE_CALL]) for start in starts)
    samples = [
        Sample(prompts.chat_messages(prompts.GROUP, listed), id=number)
        for number, listed in enumerate(calls, 1)
    ]
    return Task(
        name="group_by_story", dataset=samples, solver=group_by_story(), fail_on_error=False
    )


def _merge_stories(
    groups: Sequence[Sequence[Question]], questions: Sequence[Question]
) -> list[Question]:
    """Return the questions with each group's clusters merged, under their commonest name."""
    sizes = Counter(question.cluster for question in questions)
    stories = DisjointSet(sizes)
    for group in groups:
        for question in group[1:]:
            stories.merge(group[0].cluster, question.cluster)
    names = {
        cluster: min(story, key=lambda name: (-sizes[name], name))
        for story in stories.subsets()
        for cluster in story
    }
    return [one.model_copy(update={"cluster": names[one.cluster]}) for one in questions]
