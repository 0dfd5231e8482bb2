"""Defines the `search_articles` tool, which keeps the cutoff and the budget under any solver."""

import re
from datetime import date
from pathlib import Path

import anyio
from inspect_ai.tool import Tool, ToolError, tool

from quantsight_tasks import prompts
from quantsight_tasks.defaults import MAX_RESULTS
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.dates import date_as_written
from quantsight_tasks.guards.limits import sample_limits, spend_search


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
    fixed_cutoff = date_as_written(cutoff) if cutoff else None
    own_index = None
    if index:
        # Every task imports this module, and only one that searches needs these.
        from quantsight_tasks.retrieval.search import Index
        from quantsight_tasks.retrieval.set_index import check_no_credentials

        own_index = Index(check_no_credentials(index))
        if fixed_cutoff:
            own_index.check_ready(fixed_cutoff)

    async def execute(query: str, num_results: int = 5, since: str | None = None) -> str:
        """Search dated articles published up to the forecast date.

        Args:
            query: What to look for, in plain words.
            num_results: How many passages to return, from 1 to 10.
            since: Optionally, the earliest publication date to return, as YYYY-MM-DD.
        """
        searched = own_index or sample_limits().index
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
    cutoffs = [date_as_written(day) for day in (fixed_cutoff, sample_limits().cutoff) if day]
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
