"""The Inspect task that takes each article through drafting, checks and review."""

import json
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

import anyio
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.model import CachePolicy, ChatMessageSystem, ChatMessageUser, get_model
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import StoreModel
from pydantic import BaseModel, Field

from quantsight_tasks.authoring.audit import PASSAGES_READ, answer_reported
from quantsight_tasks.authoring.evidence import is_distinctive
from quantsight_tasks.authoring.news import prompts
from quantsight_tasks.authoring.news.drafts import Drafts, Review, checked_question, read_reply
from quantsight_tasks.questions.record import Question
from quantsight_tasks.retrieval.articles import Article
from quantsight_tasks.retrieval.search import Index

MAX_ARTICLE_CHARACTERS = 20_000
# Inspect keeps every reply, so a run that is started again pays only for what is left.
KEEP = CachePolicy(expiry=None)

Step = Literal["reply", "checks", "corpus", "review", "duplicates", "sampling"]


@dataclass(frozen=True)
class Plan:
    cutoff: date
    until: date
    model: str
    reviewer: str
    index: str | None = None


class Rejection(BaseModel):
    step: Step
    reason: str
    article: str
    draft: Any = None


class Verdicts(StoreModel):
    kept: list[Question] = Field(default_factory=list)
    rejected: list[Rejection] = Field(default_factory=list)


def drafting_task(articles: list[Article], plan: Plan, index: Index | None) -> Task:
    by_key = {article.key: article for article in articles}
    instructions = prompts.DRAFT.format(cutoff=plan.cutoff, until=plan.until)

    # A closure, because Inspect writes a solver's arguments into the log.
    @solver
    def draft_and_review() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            state = await generate(state, cache=KEEP)
            article = by_key[str(state.sample_id)]
            results = await _judge_reply(state.output.completion, article, plan, index)
            verdicts = state.store_as(Verdicts)
            verdicts.kept = [result for result in results if isinstance(result, Question)]
            verdicts.rejected = [result for result in results if isinstance(result, Rejection)]
            return state

        return solve

    return Task(
        name="questions_from_news",
        dataset=[
            Sample(_messages(instructions, {"article": _shown(article)}), id=key)
            for key, article in by_key.items()
        ],
        solver=draft_and_review(),
        scorer=questions_kept(),
        fail_on_error=False,
    )


@scorer(metrics=[mean()])
def questions_kept() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        verdicts = state.store_as(Verdicts)
        lines = [f"Kept: {question.question}" for question in verdicts.kept]
        lines += [f"Rejected at {one.step}: {one.reason}" for one in verdicts.rejected]
        return Score(value=len(verdicts.kept), explanation="\n\n".join(lines) or "No drafts.")

    return score


async def _judge_reply(
    reply: str, article: Article, plan: Plan, index: Index | None
) -> list[Question | Rejection]:
    try:
        drafts = read_reply(reply, Drafts).questions[: prompts.MAX_DRAFTS]
    except ValueError as reason:
        return [Rejection(step="reply", reason=str(reason), article=article.key)]
    return [await _judge_draft(draft, article, plan, index) for draft in drafts]


async def _judge_draft(
    draft: Any, article: Article, plan: Plan, index: Index | None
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
    if is_distinctive(question.answer) and (found := answer_reported(question, passages)):
        return rejected("corpus", f"the answer was reported on {found[0].evidence}")

    material = {
        "draft": question.model_dump(
            mode="json", include={"question", "unit", "background", "resolution_criteria", "answer"}
        ),
        "article": _shown(article),
        "earlier_passages": [_shown(passage) for passage in passages],
    }
    messages = _messages(prompts.REVIEW.format(cutoff=plan.cutoff), material)
    output = await get_model(role="reviewer").generate(messages, cache=KEEP)
    try:
        review = read_reply(output.completion, Review)
    except ValueError as reason:
        return rejected("review", reason)
    if objections := review.objections():
        return rejected("review", f"{'; '.join(objections)}. {review.reason}".strip())
    label = f"Model-labelled: drafted by {plan.model}, reviewed by {plan.reviewer}."
    labels = {"domain": review.domain, "source": f"{label} {question.source}"}
    return question.model_copy(update=labels)


def _messages(instructions: str, material: dict[str, Any]) -> list[Any]:
    content = json.dumps(material, ensure_ascii=False, indent=1)
    return [ChatMessageSystem(content=instructions), ChatMessageUser(content=content)]


def _shown(article: Article) -> dict[str, str]:
    text = article.text[:MAX_ARTICLE_CHARACTERS]
    return {"published": str(article.date), "title": article.title, "text": text}
