"""Keeps model calls that run side by side within a cap on their dollars."""

import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import anyio
from inspect_ai.event import ModelEvent
from inspect_ai.log import transcript
from inspect_ai.model import ModelUsage

from quantsight_tasks.prices import CHARACTERS_PER_TOKEN


class CapReached(Exception):
    """Signals that the next job could take the spending past the cap."""


@dataclass
class SpendingCap:
    """Starts a job, such as a question or an article, only while there is money for it."""

    limit: float = math.inf
    spent: float = 0
    under_way: list[Callable[[], float]] = field(default_factory=list)

    def left(self, share: float = 1) -> float:
        """Return the dollars that may still be spent, of a share of the limit."""
        return max(self.limit * share - self.spent, 0)

    @asynccontextmanager
    async def hold(
        self, cost: Callable[[], float], alone: Callable[[], bool], share: float = 1
    ) -> AsyncIterator[None]:
        """Hold money for a job. Wait while others hold the rest, and then raise `CapReached`.

        Args:
            cost: Gives the most that the job may still cost, by what is known at the time.
            alone: Says whether jobs must go one by one, since no real cost is known yet.
            share: The part of the limit that this kind of job may use.
        """

        def fits() -> bool:
            return cost() + sum(other() for other in self.under_way) <= self.left(share)

        while self.under_way and (alone() or not fits()):
            await anyio.sleep(0.05)
        if not fits():
            raise CapReached
        self.under_way.append(cost)
        try:
            yield
        finally:
            self.under_way.remove(cost)


def calls_of_sample() -> list[ModelEvent]:
    """Return the model calls of the current sample that got a reply."""
    calls = (event for event in transcript().events if isinstance(event, ModelEvent))
    return [call for call in calls if not (call.error or call.pending)]


def usage_of(call: ModelEvent) -> ModelUsage:
    """Return a call's tokens, from its text if the provider gave no count."""
    if (usage := call.output.usage) and (usage.total_tokens or usage.output_tokens):
        return usage
    return ModelUsage(
        input_tokens=sum(len(message.text) for message in call.input) // CHARACTERS_PER_TOKEN,
        output_tokens=len(call.output.completion) // CHARACTERS_PER_TOKEN,
    )
