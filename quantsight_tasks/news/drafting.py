"""Defines the Inspect task that takes each article through drafting, checks and review."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Literal

import anyio
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import StoreModel
from pydantic import BaseModel, Field

from quantsight_tasks.files.dates import parse_date
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.news import prompts
from quantsight_tasks.news.costs import REASONING_TOKENS, PaidModels, article_tokens
from quantsight_tasks.news.prompts import Draft, Drafts, Review, read_reply, validated
from quantsight_tasks.records import Question
from quantsight_tasks.replies.numbers import parse_number
from quantsight_tasks.retrieval.articles import Article
from quantsight_tasks.retrieval.search import Index
from quantsight_tasks.sets.audit import (
    LAST_KNOWN_OPENING,
    PASSAGES_READ,
    answer_reported,
    could_be_year,
    in_digits,
    is_distinctive,
    is_small_integer,
    quotes_of_answer,
    split_background,
    states_exactly,
)
from quantsight_tasks.spending import CapReached

Step = Literal["reply", "checks", "corpus", "review", "duplicates", "story", "sampling"]

# A run of this many words in common with the article is copied wording, not a long name.
COPIED_WORDS = 12

_REVIEWED_FIELDS = {"question", "unit", "background", "resolution_criteria", "answer"}
_TIME_ZONES = timedelta(days=1)
_STRAIGHT_QUOTES = str.maketrans("“”‘", '""\'')
_NO_CHANGE = re.compile(
    r"\b(?:unchanged|no change|steady|same|holds?|held|keeps?|kept|leaves|left"
    r"|(?:maintain|remain|retain|stay)(?:s|ed)?)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class NewsSettings:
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


def drafting_task(
    articles: list[Article], settings: NewsSettings, index: Index | None, models: PaidModels
) -> Task:
    """Return a task with one sample for each article, which stores its `Verdicts`."""
    by_key = {article.key: article for article in articles}
    instructions = prompts.DRAFT.format(cutoff=settings.cutoff, until=settings.until)

    async def judge(reply: str, article: Article) -> list[Question | Rejection]:
        try:
            drafts = read_reply(reply, Drafts).questions[: prompts.MAX_DRAFTS]
        except ValueError as reason:
            return [Rejection(step="reply", reason=str(reason), article=article.key)]
        return [await _judge_draft(draft, article, settings, index, models) for draft in drafts]

    # A closure, because Inspect writes a solver's arguments into the log.
    @solver
    def draft_and_review() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            article = by_key[str(state.sample_id)]
            verdicts = state.store_as(Verdicts)
            most = article_tokens(article, prompts.MAX_DRAFTS, settings.passages, REASONING_TOKENS)
            with suppress(CapReached):
                async with models.hold(most):
                    results = await judge(await models.ask("drafter", state.messages), article)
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


def checked_question(fields: Any, article: Article, cutoff: date, until: date) -> Question:
    """Return a draft's question, or raise a `ValueError` for its first fault that code can see."""
    draft = validated(fields, Draft)
    answer = parse_number(in_digits(draft.answer, draft.unit), draft.unit)
    _check_answer(answer, draft, article)
    resolves = parse_date(draft.resolution_date)
    if not cutoff < resolves <= until:
        raise ValueError(f"it resolves on {resolves}, outside the window")
    if resolves > article.date + _TIME_ZONES:
        raise ValueError("it resolves after the article was published, so that is no outcome")
    # An article states no number for an acquittal, so only the other outcome makes a question.
    if re.search(r"\bif any\b", draft.question) or "acquittal" in draft.resolution_criteria.lower():
        raise ValueError("it allows for an outcome of none, which would have given no question")
    digest = text_hash(f"{article.key} {draft.question}", 12)
    question = Question(
        id=f"news-{digest}",
        **draft.model_dump(include={"question", "resolution_criteria", "unit"}),
        answer=answer,
        cutoff=cutoff,
        resolution_date=resolves,
        cluster="-".join(_words(draft.story)) or article.key,
        log_floor=draft.step,
        source=f"{article.url or article.source or article.id}, {article.date}",
    )
    question = question.model_copy(update={"background": _background(draft, question)})
    _check_wording(question, answer, article)
    return question


async def _judge_draft(
    draft: Any, article: Article, settings: NewsSettings, index: Index | None, models: PaidModels
) -> Question | Rejection:
    def rejected(step: Step, reason: object) -> Rejection:
        return Rejection(step=step, reason=str(reason), article=article.key, draft=draft)

    try:
        question = checked_question(draft, article, settings.cutoff, settings.until)
    except ValueError as reason:
        return rejected("checks", reason)

    passages: list[Article] = []
    if index:
        search = (question.question, settings.cutoff, PASSAGES_READ)
        passages = await anyio.to_thread.run_sync(index.search, *search)
    is_unchanged = quotes_of_answer(split_background(question.background)[1], question)
    would_be_leak = is_distinctive(question.answer) and not is_unchanged
    if would_be_leak and (found := answer_reported(question, passages)):
        return rejected("corpus", f"the answer was reported on {found[0].evidence}")

    material = {
        "draft": question.model_dump(mode="json", include=_REVIEWED_FIELDS),
        "article": prompts.shown_fields(article),
        "earlier_passages": [prompts.shown_fields(passage) for passage in passages],
    }
    messages = prompts.chat_messages(prompts.REVIEW.format(cutoff=settings.cutoff), material)
    reply = await models.ask("reviewer", messages)
    try:
        review = read_reply(reply, Review)
    except ValueError as reason:
        return rejected("review", reason)
    if objections := review.objections():
        return rejected("review", f"{'; '.join(objections)}. {review.reason}".strip())
    label = f"Model-labelled: drafted by {settings.model}, reviewed by {settings.reviewer}."
    labels = {"domain": review.domain, "kind": review.kind, "source": f"{label} {question.source}"}
    return question.model_copy(update=labels)


def _check_answer(answer: float, draft: Draft, article: Article) -> None:
    text = _comparable(f"{article.title}. {article.text}", draft.unit)
    quote = re.escape(_comparable(draft.sentence, draft.unit))
    spans = [found.span() for found in re.finditer(quote, text, re.IGNORECASE)]
    if not spans:
        raise ValueError("the sentence is not in the article")
    # Prose writes a count with a comma, and a year without: 2,025 and 2025.
    bare = rf"(?<![\d.,$€£]){answer:.0f}(?![.,]?\d)"
    is_year = could_be_year(answer) and re.search(bare, draft.sentence)
    if is_year or draft.unit.lower() in ("year", "date", "calendar year"):
        raise ValueError("the answer is a year or a date")
    if not any(states_exactly(text, span, answer, draft.unit) for span in spans):
        raise ValueError("the answer is not in the sentence, or only in a date, a bound or a range")
    if 0 < abs(answer) < draft.step:
        raise ValueError("the answer is smaller than the step that it is reported in")


def _background(draft: Draft, question: Question) -> str:
    """Return the draft's background, closed by the last known figure where it has one.

    Where the source reports no change, a sentence that holds the answer states that figure.
    """
    sentences = re.split(r"(?<=[.!?]) +(?=[A-Z])", draft.background)
    last_known = [draft.last_known] if draft.last_known else []
    if _NO_CHANGE.search(draft.sentence):
        last_known += [sentence for sentence in sentences if quotes_of_answer(sentence, question)]
    if not last_known:
        return draft.background
    others = [sentence for sentence in sentences if sentence not in last_known]
    return " ".join([*others, LAST_KNOWN_OPENING, *last_known])


def _check_wording(question: Question, answer: float, article: Article) -> None:
    """Refuse wording that holds the answer or is copied. The reviewer judges small integers."""
    shown = {
        "question": question.question,
        "background": split_background(question.background)[0],
        "resolution criteria": question.resolution_criteria,
    }
    for place, text in shown.items():
        if not is_small_integer(answer) and (quotes := quotes_of_answer(text, question)):
            raise ValueError(f"answer in the {place}: {quotes[0]}")
    ours = _word_runs(f"{question.question} {question.background} {question.resolution_criteria}")
    if copied := ours & _word_runs(f"{article.title} {article.text}"):
        raise ValueError(f"it copies the article's words: {min(copied)}")


def _word_runs(text: str) -> set[str]:
    words = _words(text)
    starts = range(len(words) - COPIED_WORDS + 1)
    return {" ".join(words[start : start + COPIED_WORDS]) for start in starts}


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _comparable(text: str, unit: str) -> str:
    return " ".join(in_digits(text, unit).translate(_STRAIGHT_QUOTES).split())
