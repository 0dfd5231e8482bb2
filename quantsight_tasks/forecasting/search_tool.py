"""The `search_articles` tool. It holds the cutoff and the budget, whichever solver calls it."""

from contextvars import ContextVar
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import anyio
from inspect_ai.tool import Tool, ToolError, tool
from inspect_ai.util import store

from quantsight_tasks.errors import UserError
from quantsight_tasks.forecasting import prompts
from quantsight_tasks.parsing.dates import parse_date
from quantsight_tasks.retrieval.search import Index

MAX_RESULTS = 10

CUTOFF_KEY = "cutoff"


@dataclass
class _Allowance:
    searches: int
    refusal: str


# Each sample runs in its own context. In the sample's store, every change would be logged.
_allowance: ContextVar[_Allowance | None] = ContextVar("search_allowance", default=None)


def allow_searches(count: int, refusal: str = prompts.ANSWER_NOW) -> None:
    """Let the current sample search `count` more times, and answer further calls with `refusal`."""
    _allowance.set(_Allowance(count, refusal))


# Inspect would otherwise cut the middle out of results over 16 KiB.
@tool(max_output=0, parallel=True)
def search_articles(index: str | Path, cutoff: str | date | None = None) -> Tool:
    """Search an index, given by its folder or its server's URL, for nothing later than a cutoff.

    The cutoff is this argument or the sample store's "cutoff", whichever is earlier.
    `interval_solver` fills the store from the sample's metadata.
    """
    opened = Index(index)
    fixed_cutoffs = [parse_date(cutoff)] if cutoff else []
    if fixed_cutoffs:
        opened.check_ready(fixed_cutoffs[0])

    async def execute(query: str, num_results: int = 5) -> str:
        """Search dated articles published up to the forecast date.

        Args:
            query: What to look for, in plain words.
            num_results: How many passages to return, from 1 to 10.
        """
        own_cutoff = store().get(CUTOFF_KEY)
        cutoffs = fixed_cutoffs + ([parse_date(own_cutoff)] if own_cutoff else [])
        if not cutoffs:
            raise UserError(
                "search_articles has no cutoff. Pass cutoff=, or give each sample a `cutoff` in "
                "its metadata and use interval_solver."
            )
        _spend_one_search()
        if not query.strip():
            raise ToolError(prompts.EMPTY_QUERY)
        count = max(1, min(num_results, MAX_RESULTS))
        passages = await anyio.to_thread.run_sync(opened.search, query, min(cutoffs), count)
        return prompts.search_results(passages)

    return execute


def _spend_one_search() -> None:
    if allowance := _allowance.get():
        if not allowance.searches:
            raise ToolError(allowance.refusal)
        allowance.searches -= 1
