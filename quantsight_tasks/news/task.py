"""Defines the Inspect task that takes each article through drafting, checks and review."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

import anyio
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import StoreModel
from pydantic import BaseModel, Field

from quantsight_tasks.news import prompts
from quantsight_tasks.news.drafts import checked_question, is_unchanged
from quantsight_tasks.news.replies import Drafts, Review, read_reply
from quantsight_tasks.news.spending import (
    REASONING_TOKENS,
    Models,
    article_tokens,
)
from quantsight_tasks.records import Question
from quantsight_tasks.retrieval.articles import Article
from quantsight_tasks.retrieval.search import Index
from quantsight_tasks.sets.audit import PASSAGES_READ, answer_reported
from quantsight_tasks.sets.evidence import is_distinctive
from quantsight_tasks.spending import CapReached

Step = Literal["reply", "checks", "corpus", "review", "duplicates", "story", "sampling"]

_REVIEWED_FIELDS = {"question", "unit", "background", "resolution_criteria", "answer"}


@dataclass(frozen=True)
class Plan:
    """Holds the window that questions resolve in, the models' names, and an index's location."""

    cutoff: date
    until: date
    model: str
    reviewer: str
    index: str | None = None

    @property
    def passages(self) -> int:
        """Return how many earlier passages the reviewer reads with each draft."""
        return PASSAGES_READ if self.index else 0


class Rejection(BaseModel):
    """Records a rejected draft, with the step that rejected it, the reason and its article."""

    step: Step
    reason: str
    article: str
    draft: Any = None


class Verdicts(StoreModel):
    """Records what became of one article's drafts. The cap may leave an article unfinished."""

    kept: list[Question] = Field(default_factory=list)
    rejected: list[Rejection] = Field(default_factory=list)
    is_finished: bool = False


def drafting_task(articles: list[Article], plan: Plan, index: Index | None, models: Models) -> Task:
    """Return a task with one sample for each article, which stores its `Verdicts`."""
    by_key = {article.key: article for article in articles}
    instructions = prompts.DRAFT.format(cutoff=plan.cutoff, until=plan.until)

    # A closure, because Inspect writes a solver's arguments into the log.
    @solver
    def draft_and_review() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            article = by_key[str(state.sample_id)]
            verdicts = state.store_as(Verdicts)
            most = article_tokens(article, prompts.MAX_DRAFTS, plan.passages, REASONING_TOKENS)
            with suppress(CapReached):
                async with models.hold(most):
                    reply = await models.ask("drafter", state.messages)
                    results = await _judge_reply(reply, article, plan, index, models)
                verdicts.kept = [result for result in results if isinstance(result, Question)]
                verdicts.rejected = [result for result in results if isinstance(result, Rejection)]
                verdicts.is_finished = True
            return state

        return solve

    samples = [
        Sample(prompts.chat_messages(instructions, {"article": prompts.shown_fields(one)}), id=key)
        for key, one in by_key.items()
    ]
    return Task(
        name="questions_from_news",
        dataset=samples,
        solver=draft_and_review(),
        scorer=questions_kept(),
        fail_on_error=False,
    )


@scorer(metrics=[mean()])
def questions_kept() -> Scorer:
    """Score an article by how many questions it gave, so that the viewer shows each verdict."""

    async def score(state: TaskState, target: Target) -> Score:
        verdicts = state.store_as(Verdicts)
        lines = [f"Kept: {question.question}" for question in verdicts.kept]
        lines += [f"Rejected at {one.step}: {one.reason}" for one in verdicts.rejected]
        nothing = "No drafts." if verdicts.is_finished else "Stopped by the cap on spending."
        return Score(value=len(verdicts.kept), explanation="\n\n".join(lines) or nothing)

    return score


async def _judge_reply(
    reply: str, article: Article, plan: Plan, index: Index | None, models: Models
) -> list[Question | Rejection]:
    try:
        drafts = read_reply(reply, Drafts).questions[: prompts.MAX_DRAFTS]
    except ValueError as reason:
        return [Rejection(step="reply", reason=str(reason), article=article.key)]
    return [await _judge_draft(draft, article, plan, index, models) for draft in drafts]


async def _judge_draft(
    draft: Any, article: Article, plan: Plan, index: Index | None, models: Models
) -> Question | Rejection:
    def rejected(step: Step, reason: object) -> Rejection:
        return Rejection(step=step, reason=str(reason), article=article.key, draft=draft)

    try:
        question = checked_question(draft, article, plan.cutoff, plan.until)
    except ValueError as reason:
        return rejected("checks", reason)

    passages: list[Article] = []
    if index:
        search = (question.question, plan.cutoff, PASSAGES_READ)
        passages = await anyio.to_thread.run_sync(index.search, *search)
    would_be_leak = is_distinctive(question.answer) and not is_unchanged(question)
    if would_be_leak and (found := answer_reported(question, passages)):
        return rejected("corpus", f"the answer was reported on {found[0].evidence}")

    material = {
        "draft": question.model_dump(mode="json", include=_REVIEWED_FIELDS),
        "article": prompts.shown_fields(article),
        "earlier_passages": [prompts.shown_fields(passage) for passage in passages],
    }
    messages = prompts.chat_messages(prompts.REVIEW.format(cutoff=plan.cutoff), material)
    reply = await models.ask("reviewer", messages)
    try:
        review = read_reply(reply, Review)
    except ValueError as reason:
        return rejected("review", reason)
    if objections := review.objections():
        return rejected("review", f"{'; '.join(objections)}. {review.reason}".strip())
    label = f"Model-labelled: drafted by {plan.model}, reviewed by {plan.reviewer}."
    labels = {"domain": review.domain, "kind": review.kind, "source": f"{label} {question.source}"}
    return question.model_copy(update=labels)
