"""Estimates what writing questions will cost, and stops the calls at a cap."""

import math
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import anyio
from inspect_ai.event import ModelEvent
from inspect_ai.log import transcript
from inspect_ai.model import CachePolicy, ChatMessage, get_model

from quantsight_tasks.authoring.news import prompts
from quantsight_tasks.errors import UserError
from quantsight_tasks.prices import CHARACTERS_PER_TOKEN, Price, Prices, price_of
from quantsight_tasks.retrieval.articles import Article

DRAFT_TOKENS, REVIEW_TOKENS, PASSAGE_TOKENS = 200, 80, 512
REASONING_TOKENS = 2000
# The rest of a cap is held back for the last step, which groups the questions by story.
SHARE_FOR_ARTICLES = 0.95

# Inspect keeps every reply, so a run that is started again pays only for what is left.
_CACHE_FOREVER = CachePolicy(expiry=None)


class Tokens(NamedTuple):
    """Counts the tokens that the drafting model and the reviewer read and write."""

    draft_input: float
    draft_output: float
    review_input: float
    review_output: float

    def dollars(self, drafter: Price, reviewer: Price) -> float:
        """Return what these tokens cost at the two models' prices."""
        drafting = drafter.dollars(self.draft_input, self.draft_output)
        return drafting + reviewer.dollars(self.review_input, self.review_output)


def article_tokens(article: Article, drafts: float, passages: int, reasoning: int) -> Tokens:
    """Estimate the tokens for one article that gives this many drafts.

    Args:
        passages: How many earlier passages the reviewer reads with each draft.
        reasoning: The tokens that a model spends on reasoning in each call.
    """
    text = sum(map(len, prompts.shown_fields(article).values())) / CHARACTERS_PER_TOKEN
    review = len(prompts.REVIEW) / CHARACTERS_PER_TOKEN + passages * PASSAGE_TOKENS
    return Tokens(
        draft_input=len(prompts.DRAFT) / CHARACTERS_PER_TOKEN + text,
        draft_output=drafts * DRAFT_TOKENS + reasoning,
        review_input=drafts * (review + text + DRAFT_TOKENS),
        review_output=drafts * (REVIEW_TOKENS + reasoning),
    )


class CapReached(Exception):
    """Signals that the next call could take the spending past the cap."""


@dataclass
class Budget:
    """Counts what this run's calls cost. A reply from Inspect's cache is free.

    Attributes:
        prices: Each role's price, or None where it is unknown.
        cap: The most to spend, in dollars.
    """

    prices: dict[str, Price | None]
    cap: float = math.inf
    spent: float = 0
    input_tokens: int = 0
    output_tokens: int = 0
    is_exhausted: bool = False
    _reserved: list[float] = field(default_factory=list)
    _highest_article_cost: float = 0

    @classmethod
    def for_models(cls, drafter: str, reviewer: str, cap: float | None, prices: Prices) -> "Budget":
        """Return a budget, refusing a cap that can't be kept because a price is unknown."""
        for model in (drafter, reviewer):
            if cap is not None and not price_of(model, prices):
                raise UserError(
                    f"--max-cost needs the price of {model}. Give dollars for a million input and "
                    f"output tokens, as in --price {model}=2.5,15."
                )
        by_role = {"drafter": price_of(drafter, prices), "reviewer": price_of(reviewer, prices)}
        return cls(by_role, math.inf if cap is None else cap)

    def dollars(self, tokens: Tokens) -> float | None:
        """Return what the tokens cost, or None where a price is unknown."""
        drafter, reviewer = self.prices["drafter"], self.prices["reviewer"]
        return tokens.dollars(drafter, reviewer) if drafter and reviewer else None

    @asynccontextmanager
    async def reserve(self, most_tokens: Tokens) -> AsyncIterator[None]:
        """Hold money for all of one article's calls, so that calls in flight stay within the cap.

        Waits while other articles hold what is left. Raises `CapReached` once none does.
        """
        while True:
            amount = max(self.dollars(most_tokens) or 0, self._highest_article_cost)
            fits = self.spent + sum(self._reserved) + amount <= self.cap * SHARE_FOR_ARTICLES
            # Estimates may be far out, so articles go one by one until a real cost is known.
            is_untested = self.cap < math.inf and amount and not self._highest_article_cost
            if self.is_exhausted or not (fits or self._reserved):
                self.is_exhausted = True
                raise CapReached
            if fits and not (is_untested and self._reserved):
                break
            await anyio.sleep(0.05)
        self._reserved.append(amount)
        try:
            yield
        finally:
            self._reserved.remove(amount)
            cost = sum(self._cost(call) for call in calls_of_sample())
            self._highest_article_cost = max(self._highest_article_cost, cost)

    async def ask(self, role: str, messages: Sequence[ChatMessage]) -> str:
        """Return the reply of the "drafter" or the "reviewer", and count what it cost."""
        price = self.prices[role]
        tokens = sum(len(message.text) for message in messages) / CHARACTERS_PER_TOKEN
        if price and self.spent + price.dollars(tokens, REVIEW_TOKENS) > self.cap:
            self.is_exhausted = True
            raise CapReached
        output = await get_model(role=role).generate(list(messages), cache=_CACHE_FOREVER)
        call = calls_of_sample()[-1]
        if call.cache != "read":
            read, written = tokens_used(call)
            self.spent += self._cost(call)
            self.input_tokens += read
            self.output_tokens += written
        return output.completion

    def _cost(self, call: ModelEvent) -> float:
        price = self.prices[str(call.role)]
        return price.dollars(*tokens_used(call)) if price else 0


def calls_of_sample() -> list[ModelEvent]:
    """Return the model calls of the current sample that got a reply."""
    events = transcript().events
    return [event for event in events if isinstance(event, ModelEvent) and not event.error]


def tokens_used(call: ModelEvent) -> tuple[int, int]:
    """Return a call's input and output tokens, from its text if the provider gave no count."""
    if (usage := call.output.usage) and usage.total_tokens:
        read = usage.input_tokens
        read += (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
        # Some providers count reasoning only in the total.
        return read, max(usage.output_tokens, usage.total_tokens - read)
    prompt = sum(len(message.text) for message in call.input)
    return prompt // CHARACTERS_PER_TOKEN, len(call.output.completion) // CHARACTERS_PER_TOKEN
