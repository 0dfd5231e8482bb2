"""Writes a questions file from articles, in batches until enough questions have passed."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import inspect_ai
from inspect_ai.log import EvalSample, read_eval_log_samples

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.writing import write_json, write_json_lines
from quantsight_tasks.guards.monitor import load_model
from quantsight_tasks.hashing import shuffle_key
from quantsight_tasks.news import stories
from quantsight_tasks.news.spending import Models
from quantsight_tasks.news.task import Plan, Rejection, Step, Verdicts, drafting_task
from quantsight_tasks.news.window import CandidateArticles
from quantsight_tasks.prices import tokens_of
from quantsight_tasks.progress import say
from quantsight_tasks.records import Question
from quantsight_tasks.retrieval.articles import Article
from quantsight_tasks.retrieval.search import Index
from quantsight_tasks.sets.repeats import asks_the_same, repeated_questions

SMALLEST_BATCH, FIRST_BATCH, LARGEST_BATCH = 10, 50, 500
ARTICLES_BEFORE_GIVING_UP = 200


@dataclass
class Pipeline:
    """Runs `questions from-news` once, and collects the questions kept and rejected."""

    plan: Plan
    models: Models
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
        _check_output(out)
        for name in (self.plan.model, self.plan.reviewer):
            load_model(name)
        if self.plan.index:
            self.index = Index(self.plan.index)
            self.index.check_ready(self.plan.cutoff)

    def run(self, candidates: CandidateArticles) -> None:
        """Draft, review and group questions until there are enough, or no more can be had."""
        available = len(candidates.keys)
        while size := self._next_batch_size(available):
            self._draft(candidates.articles(self.articles_sent, size))
            say(f"Questions so far: {len(self.kept):,}, from {self.articles_sent:,} articles")
            if not self._next_batch_size(available):
                self._group()
        self.kept.sort(key=lambda question: shuffle_key(self.seed, question.id))
        self._drop("sampling", [(one, "over --count") for one in self.kept[self.count :]])

    def write(self, out: Path, article_counts: dict[str, int]) -> dict[str, Any]:
        """Write the questions, the rejected drafts and a manifest, and return each step's count."""
        counts = article_counts | self._step_counts()
        settings = asdict(self.plan) | {
            "index": self.index.store.location if self.index else None,
            "labels": "model-labelled",
            "count": self.count,
            "seed": self.seed,
        }
        write_json_lines(rejected_file(out), (one.model_dump(mode="json") for one in self.rejected))
        if self.kept:
            write_json(_manifest_file(out), settings | {"counts": counts})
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
        samples = self._evaluate(drafting_task(articles, self.plan, self.index, self.models))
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
        self._drop_repeats(repeated_questions(self.kept, asks_the_same))

    def _group(self) -> None:
        """Merge stories, and drop the repeats and each story's questions beyond the limit."""
        listed = sorted(self.kept, key=lambda one: (one.domain, one.cluster, one.id))
        samples = []
        if len(listed) > 1 and not self.outage:
            samples = self._evaluate(stories.grouping_task(listed, self.models))
        replies = [sample.store["groups"] for sample in samples if "groups" in sample.store]
        self.failed_groupings = len(samples) - len(replies)

        def groups(name: str) -> list[list[Question]]:
            numbers = (group for reply in replies for group in reply[name])
            return [[listed[n] for n in set(group) if 0 <= n < len(listed)] for group in numbers]

        self.kept = stories.merge_stories(groups("same_story") + groups("same_quantity"), listed)
        for group in groups("same_quantity"):
            group.sort(key=self._preference)
            self._drop_repeats((copy, group[0]) for copy in group[1:])
        extra = stories.beyond_story_limit(sorted(self.kept, key=self._preference))
        self._drop("story", [(one, f"{one.cluster} has enough questions") for one in extra])

    def _preference(self, question: Question) -> tuple[bool, int]:
        """Order scheduled questions first and the rest by chance, whatever their answers."""
        return question.kind != "scheduled", shuffle_key(self.seed, question.id)

    def _evaluate(self, task: inspect_ai.Task) -> list[EvalSample]:
        logs = inspect_ai.eval(
            task,
            model=self.plan.model,
            model_roles={"drafter": self.plan.model, "reviewer": self.plan.reviewer},
            log_dir=self.log_dir,
        )
        if not logs or logs[0].status != "success":
            raise UserError("The run stopped. Run this again; no reply is paid for twice.")
        return sorted(read_eval_log_samples(logs[0].location), key=lambda sample: str(sample.id))

    def _drop_repeats(self, pairs: Iterable[tuple[Question, Question]]) -> None:
        self._drop("duplicates", [(copy, f"it repeats: {first.question}") for copy, first in pairs])

    def _drop(self, step: Step, questions: list[tuple[Question, str]]) -> None:
        for question, reason in questions:
            # Two drafts from one article can share an id. The later of them goes.
            if places := [n for n, one in enumerate(self.kept) if one.id == question.id]:
                row, article = self.kept.pop(places[-1]).as_row(), self.article_of[question.id]
                self.rejected.append(
                    Rejection(step=step, reason=reason, article=article, draft=row)
                )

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


def rejected_file(out: Path) -> Path:
    """Return the path of the file of rejected drafts that goes beside `out`."""
    return out.with_suffix(".rejected.jsonl")


def _manifest_file(out: Path) -> Path:
    return out.with_suffix(".manifest.json")


def _check_output(out: Path) -> None:
    if out.suffix.lower() != ".jsonl":
        raise UserError(f"The questions are written as JSON Lines. Give --out {out.stem}.jsonl.")
    if out.exists() and not _manifest_file(out).exists():
        raise UserError(f"{out} was not written by this command. Use another --out.")
    out.parent.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=out.parent).close()
