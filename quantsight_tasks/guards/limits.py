"""Holds what the current sample may do, for the tools and hooks that can't see its state.

This is a context variable and not Inspect's store. A `@subtask` starts with an empty store, so its
searches would lose the sample's cutoff and budget, and solvers that run side by side share one.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from inspect_ai.tool import Tool, ToolError

from quantsight_tasks import prompts
from quantsight_tasks.guards.activity import provider_searches

if TYPE_CHECKING:
    from quantsight_tasks.retrieval.search import Index


@dataclass
class _SearchBudget:
    searches: int
    refusal: str
    # A provider runs its own searches unasked, so they are counted from the transcript.
    earlier_provider_searches: int = field(default_factory=provider_searches)

    def left(self) -> int:
        return self.searches - (provider_searches() - self.earlier_provider_searches)


@dataclass(frozen=True)
class SampleLimits:
    """Holds one sample's limits. Each is None where nothing has set it.

    Attributes:
        cutoff: The last day whose articles may be returned.
        index: What `search_articles()` searches when it is given no index.
        rounds: The task's limit on rounds of search.
        budget: The searches that are left.
        own_search: The provider that searches the web by itself, and the tool that asks it to.
        effort: The reasoning effort of the model's calls, or "default" for the provider's.
    """

    cutoff: str | None = None
    index: "Index | None" = None
    rounds: int | None = None
    budget: _SearchBudget | None = None
    own_search: tuple[str, Tool] | None = None
    effort: str | None = None


_limits: ContextVar[SampleLimits] = ContextVar("sample_limits")


def sample_limits() -> SampleLimits:
    return _limits.get(None) or SampleLimits()


def set_limits(**changes: Any) -> None:
    _limits.set(replace(sample_limits(), **changes))


def limit_rounds(rounds: int) -> None:
    """Allow the rest of the current sample this many rounds' searches, whichever solver runs."""
    budget = _SearchBudget(rounds * prompts.SEARCHES_PER_ROUND, prompts.ANSWER_NOW)
    set_limits(rounds=rounds, budget=budget)


@contextmanager
def search_budget(count: int, refusal: str = prompts.ANSWER_NOW) -> Iterator[None]:
    """Allow `count` searches within the block, and answer further calls with `refusal`."""
    outer = sample_limits().budget
    set_limits(budget=_SearchBudget(count, refusal))
    try:
        yield
    finally:
        set_limits(budget=outer)


def narrow_budget(count: int) -> bool:
    """Leave the current budget at most `count` searches, and return whether it has any."""
    if not (budget := sample_limits().budget):
        return count > 0
    if count < budget.left():
        budget.searches -= budget.left() - count
        budget.refusal = prompts.ANSWER_NOW
    return budget.left() > 0


def spend_search() -> None:
    """Count one search, or raise the `ToolError` that tells the model there is none left."""
    if budget := sample_limits().budget:
        if budget.left() <= 0:
            raise ToolError(budget.refusal)
        budget.searches -= 1
