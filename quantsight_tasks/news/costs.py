"""Estimates what writing questions will cost, and makes the calls within a cap."""

import math
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from inspect_ai.event import ModelEvent
from inspect_ai.model import CachePolicy, ChatMessage, ModelUsage, get_model

from quantsight_tasks.errors import UserError
from quantsight_tasks.news import prompts
from quantsight_tasks.prices import CHARACTERS_PER_TOKEN, Prices, cost_of, dollars_for, price_of
from quantsight_tasks.retrieval.articles import Article
from quantsight_tasks.spending import CapReached, SpendingCap, calls_of_sample, usage_of

DRAFT_TOKENS, REVIEW_TOKENS, PASSAGE_TOKENS = 200, 80, 512
REASONING_TOKENS = 2000
# The rest of a cap is held back for the last step, which groups the questions by story.
SHARE_FOR_ARTICLES = 0.95

# What a dry run assumes at each end of its range. The articles of news-2025 gave 0.17 each.
QUESTIONS_PER_ARTICLE = {"low": 1.0, "high": 0.1}
DRAFTS_PER_QUESTION = {"low": 1.2, "high": 2.5}
REASONING = {"low": 0, "high": REASONING_TOKENS}
ASSUMPTIONS = (
    f"Low: {QUESTIONS_PER_ARTICLE['low']:g} question an article, and no reasoning. "
    f"High: {QUESTIONS_PER_ARTICLE['high']:g} questions an article, and {REASONING_TOKENS:,} "
    "tokens of reasoning a call. Replies already in Inspect's cache are free."
)

# Inspect keeps every reply, so a run that is started again pays only for what is left.
_CACHE_FOREVER = CachePolicy(expiry=None)


class Tokens(NamedTuple):
    """Counts the tokens that the drafting model and the reviewer read and write."""

    draft_input: float
    draft_output: float
    review_input: float
    review_output: float


class PaidModels:
    """Calls the drafter and the reviewer, and counts the cost. A cached reply is free."""

    def __init__(self, drafter: str, reviewer: str, limit: float | None, prices: Prices) -> None:
        """Refuse a limit, in dollars, that can't be kept because a price is unknown."""
        self._names, self._prices = {"drafter": drafter, "reviewer": reviewer}, prices
        unpriced = [name for name in (drafter, reviewer) if not price_of(name, prices)]
        if unpriced and limit is not None:
            raise UserError(
                f"--max-cost needs the price of {unpriced[0]}. Give dollars for a million input "
                f"and output tokens, as in --price {unpriced[0]}=2.5,15."
            )
        self.cap = SpendingCap(math.inf if limit is None else limit)
        self.is_priced, self.is_stopped = not unpriced, False
        self.usage = ModelUsage()
        self._dearest_article = 0.0

    def dollars(self, tokens: Tokens) -> float:
        """Return what the tokens would cost, at those prices that are known."""
        drafting = self._estimate("drafter", tokens.draft_input, tokens.draft_output)
        return drafting + self._estimate("reviewer", tokens.review_input, tokens.review_output)

    @asynccontextmanager
    async def hold(self, most_tokens: Tokens) -> AsyncIterator[None]:
        """Hold money for all of one article's calls, or raise `CapReached`."""
        estimate = self.dollars(most_tokens)

        def cost() -> float:
            return math.inf if self.is_stopped else max(estimate, self._dearest_article)

        def alone() -> bool:
            return self.cap.limit < math.inf and estimate > 0 and not self._dearest_article

        try:
            async with self.cap.hold(cost, alone, SHARE_FOR_ARTICLES):
                yield
        except CapReached:
            self.is_stopped = True
            raise
        finally:
            paid = sum(map(self._cost, calls_of_sample()))
            self._dearest_article = max(self._dearest_article, paid)

    async def ask(self, role: str, messages: Sequence[ChatMessage]) -> str:
        """Return the reply of the "drafter" or the "reviewer", and count what it cost."""
        tokens = sum(len(message.text) for message in messages) / CHARACTERS_PER_TOKEN
        if self._estimate(role, tokens, REVIEW_TOKENS) > self.cap.left():
            self.is_stopped = True
            raise CapReached
        model = get_model(role=role, required=True)
        output = await model.generate(list(messages), cache=_CACHE_FOREVER)
        if (call := calls_of_sample()[-1]).cache != "read":
            self.cap.spent += self._cost(call)
            self.usage += usage_of(call)
        return output.completion

    def _estimate(self, role: str, input: float, output: float) -> float:
        price = price_of(self._names[role], self._prices)
        return dollars_for(price, input, output) if price else 0

    def _cost(self, call: ModelEvent) -> float:
        return cost_of(self._names[str(call.role)], usage_of(call), self._prices) or 0


def article_tokens(article: Article, drafts: float, passages: int, reasoning: int) -> Tokens:
    """Estimate the tokens for one article that gives this many drafts.

    The reviewer reads `passages` with each draft, and every call spends `reasoning` tokens.
    """
    text = sum(map(len, prompts.shown_fields(article).values())) / CHARACTERS_PER_TOKEN
    review = len(prompts.REVIEW) / CHARACTERS_PER_TOKEN + passages * PASSAGE_TOKENS
    return Tokens(
        draft_input=len(prompts.DRAFT) / CHARACTERS_PER_TOKEN + text,
        draft_output=drafts * DRAFT_TOKENS + reasoning,
        review_input=drafts * (review + text + DRAFT_TOKENS),
        review_output=drafts * (REVIEW_TOKENS + reasoning),
    )


def estimate_cost(
    first_articles: Callable[[int], list[Article]], count: int, passages: int, models: PaidModels
) -> dict[str, Any]:
    """Return low and high estimates of the articles, tokens and dollars for `count` questions.

    `first_articles(n)` gives the first `n` that would be sent.
    """
    estimates = {}
    for end, rate in QUESTIONS_PER_ARTICLE.items():
        articles = first_articles(math.ceil(count / rate))
        if len(articles) < count / rate and end == "high":
            # With too few articles, the dearest case is that they give many drafts.
            rate = min(count / len(articles), QUESTIONS_PER_ARTICLE["low"])
        drafts = rate * DRAFTS_PER_QUESTION[end]
        each = (article_tokens(one, drafts, passages, REASONING[end]) for one in articles)
        total = Tokens(*map(sum, zip(*each, strict=True)))
        estimates[end] = {
            "articles_sent": len(articles),
            "input_tokens": round(total.draft_input + total.review_input),
            "output_tokens": round(total.draft_output + total.review_output),
            "dollars": round(models.dollars(total), 4) if models.is_priced else None,
        }
    return {f"{name}_{end}": estimates[end][name] for name in estimates["low"] for end in estimates}
