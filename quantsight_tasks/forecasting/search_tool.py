"""Defines the `search_articles` tool, which keeps the cutoff and the budget under any solver."""

import re
from contextvars import ContextVar
from datetime import date
from pathlib import Path

import anyio
from inspect_ai.solver import TaskState
from inspect_ai.tool import Tool, ToolError, tool
from inspect_ai.util import store

from quantsight_tasks.defaults import MAX_RESULTS
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.dates import date_as_written
from quantsight_tasks.forecasting import prompts
from quantsight_tasks.forecasting.budget import spend_search
from quantsight_tasks.forecasting.indexes import check_no_credentials
from quantsight_tasks.retrieval.search import Index
from quantsight_tasks.scoring.sample_record import SampleRecord

_sample_cutoff: ContextVar[str | None] = ContextVar("sample_cutoff", default=None)
_task_index: ContextVar[Index | None] = ContextVar("task_index", default=None)


def use_index(index: Index) -> None:
    """Make this the index that `search_articles()` searches in the current sample."""
    _task_index.set(index)


def use_sample_cutoff(state: TaskState) -> None:
    """Hand the cutoff in a sample's metadata to the tool, which can't see metadata."""
    _sample_cutoff.set(SampleRecord.read(state.metadata).cutoff)


# Inspect would otherwise cut the middle out of results over 16 KiB.
@tool(max_output=0, parallel=True)
def search_articles(index: str | Path | None = None, cutoff: str | date | None = None) -> Tool:
    """Make a tool that searches an index for articles dated up to a cutoff.

    Args:
        index: An index's folder or its server's URL. In a solver for the `agentic` task, leave it
            out to search that task's index.
        cutoff: The last day to search. A sample's own cutoff holds too, whichever is earlier:
            `agentic` and `interval_solver` take that from the sample's metadata.

    Example: `react(tools=[search_articles("my-index", cutoff="2025-08-31")])`
    """
    own_index = Index(check_no_credentials(index)) if index else None
    fixed_cutoff = date_as_written(cutoff) if cutoff else None
    if own_index and fixed_cutoff:
        own_index.check_ready(fixed_cutoff)

    async def execute(query: str, num_results: int = 5, since: str | None = None) -> str:
        """Search dated articles published up to the forecast date.

        Args:
            query: What to look for, in plain words.
            num_results: How many passages to return, from 1 to 10.
            since: Optionally, the earliest publication date to return, as YYYY-MM-DD.
        """
        searched = own_index or _task_index.get()
        if not searched:
            raise UserError("Outside the agentic task, search_articles needs an index. Pass one.")
        last_day, first_day = _earliest_cutoff(fixed_cutoff), _read_since(since)
        spend_search()
        if not query.strip():
            raise ToolError(prompts.EMPTY_QUERY)
        count = max(1, min(num_results, MAX_RESULTS))
        passages = await anyio.to_thread.run_sync(
            searched.search, query, last_day, count, first_day
        )
        return prompts.search_results(passages)

    return execute


def _earliest_cutoff(fixed_cutoff: date | None) -> date:
    # Someone's own solver may give a sample's cutoff in the store.
    given = (fixed_cutoff, _sample_cutoff.get(), store().get("cutoff"))
    cutoffs = [date_as_written(day) for day in given if day]
    if not cutoffs:
        raise UserError(
            "search_articles has no cutoff. Pass cutoff=, or give each sample a `cutoff` in "
            "its metadata and use interval_solver."
        )
    return min(cutoffs)


def _read_since(since: str | None) -> date | None:
    if not (text := (since or "").strip()):
        return None
    if year_or_month := re.fullmatch(r"(\d{4})(-\d\d)?", text):
        text = f"{year_or_month[1]}{year_or_month[2] or '-01'}-01"
    try:
        return date_as_written(text)
    except ValueError:
        raise ToolError(prompts.BAD_SINCE) from None
