"""Counts what the model did in a sample, from Inspect's transcript.

The transcript also holds the calls that a solver made on copies of the conversation.
"""

from collections.abc import Iterator
from typing import NamedTuple

from inspect_ai.event import ErrorEvent, ModelEvent, SpanBeginEvent, ToolEvent
from inspect_ai.log import transcript
from inspect_ai.model import ContentToolUse
from inspect_ai.tool import ToolInfo

SEARCH_TOOL = "search_articles"
# Inspect's own agents hand in their answer through a tool of this name.
SUBMIT_TOOL = "submit"
CUT_OFF_REASONS = ("max_tokens", "model_length")

_SEARCH_TOOLS = (SEARCH_TOOL, "web_search")
_WEB_TOOLS = ("web_search", "web_browser")


class Activity(NamedTuple):
    """Counts a sample's searches and iterations, and notes a missing tool or cut-off reply.

    An iteration is a round of search, or the answer. Refused calls and repairs don't count.
    """

    searches: int
    iterations: int
    offered_search: bool
    cut_off: bool


def sample_activity() -> Activity:
    """Return the activity of the sample that is being run or scored."""
    searches_by_turn = [0]
    turn_of_call: dict[str, int] = {}
    offered = cut_off = False
    for event in transcript().events:
        if isinstance(event, ModelEvent) and event.output.choices:
            message = event.output.message
            turn_of_call |= {call.id: len(searches_by_turn) for call in message.tool_calls or []}
            # A provider runs its own web search within the reply.
            searches_by_turn.append(sum(map(_is_web_search, message.content_list)))
            offered |= any(tool.name in _SEARCH_TOOLS for tool in event.tools)
            cut_off |= event.output.stop_reason in CUT_OFF_REASONS
        elif isinstance(event, ToolEvent) and event.function in _SEARCH_TOOLS and not event.error:
            searches_by_turn[turn_of_call.get(event.id, 0)] += 1
    rounds = sum(count > 0 for count in searches_by_turn)
    return Activity(sum(searches_by_turn), rounds + 1, offered, cut_off)


def sample_error() -> str | None:
    """Return the error that ended the current sample, if one did."""
    errors = [event.error for event in transcript().events if isinstance(event, ErrorEvent)]
    return errors[-1].message if errors else None


def provider_searches() -> int:
    """Return how many searches providers have run within the current sample's replies."""
    outputs = [event.output for event in transcript().events if isinstance(event, ModelEvent)]
    parts = [part for output in outputs if output.choices for part in output.message.content_list]
    return sum(map(_is_web_search, parts))


def models_that_replied(requested: str) -> list[str]:
    """Return the names on the current sample's replies, and any other model its solver called."""
    names = {name for call in _solver_calls() for name in (call.model, call.output.model)}
    return sorted(names - {requested, ""})


def could_reach_the_web() -> bool:
    """Return whether any call of the current sample had a web tool, or OpenRouter's web plugin.

    Some providers don't report their searches, so the offer counts.
    """
    for call in _solver_calls():
        plugins = (call.config.extra_body or {}).get("plugins") or ()
        if any(tool.name.startswith(_WEB_TOOLS) for tool in call.tools) or any(
            isinstance(plugin, dict) and plugin.get("id") == "web" for plugin in plugins
        ):
            return True
    return False


def tools_called() -> list[ToolInfo]:
    """Return the tools that a model called in the current sample, those of its provider too."""
    tools = []
    for call in _solver_calls():
        message = call.output.message
        names = {tool_call.function for tool_call in message.tool_calls or []}
        tools += [tool for tool in call.tools if tool.name in names]
        own = (part for part in message.content_list if isinstance(part, ContentToolUse))
        tools += [ToolInfo(name=f"{part.tool_type}:{part.name}", description="") for part in own]
    return tools


def _solver_calls() -> Iterator[ModelEvent]:
    for event in transcript().events:
        if isinstance(event, SpanBeginEvent) and event.name == "scorers":
            break
        if isinstance(event, ModelEvent) and event.output.choices:
            yield event


def _is_web_search(content: object) -> bool:
    is_search = isinstance(content, ContentToolUse) and content.tool_type == "web_search"
    return is_search and not getattr(content, "error", None)
