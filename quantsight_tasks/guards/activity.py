"""Counts what the model did in a sample, from Inspect's transcript.

The transcript also holds the calls that a solver made on copies of the conversation.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple, TypeVar

from inspect_ai.event import ErrorEvent, ModelEvent, SampleInitEvent, SpanBeginEvent, ToolEvent
from inspect_ai.log import transcript
from inspect_ai.model import ContentToolUse
from inspect_ai.tool import ToolInfo

from quantsight_tasks.replies.numbers import format_number

SEARCH_TOOL = "search_articles"
# Inspect's own agents hand in their answer through a tool of this name.
SUBMIT_TOOL = "submit"
CUT_OFF_REASONS = ("max_tokens", "model_length")
# The title and the first line of each passage that `prompts.search_results` shows.
SEARCH_RESULT = re.compile(r"\[\d+\] (.*)\nDate: .*\nSource: .*\n(.*)")

_SEARCH_TOOLS = (SEARCH_TOOL, "web_search")
_WEB_TOOLS = ("web_search", "web_browser")

Kind = TypeVar("Kind")


class Activity(NamedTuple):
    """Counts a sample's searches and iterations, and notes a missing tool or cut-off reply.

    An iteration is a round of search, or the answer. Refused calls and repairs don't count.
    `found_latest` is whether a search returned the latest known figure of the question's series,
    or None where that can't be told.
    """

    searches: int
    iterations: int
    offered_search: bool
    cut_off: bool
    found_latest: bool | None


def events_of(kind: type[Kind]) -> list[Kind]:
    """Return the current sample's events of one kind."""
    return [event for event in transcript().events if isinstance(event, kind)]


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
            searches_by_turn.append(_web_searches(event))
            offered |= any(tool.name in _SEARCH_TOOLS for tool in event.tools)
            cut_off |= event.output.stop_reason in CUT_OFF_REASONS
        elif isinstance(event, ToolEvent) and event.function in _SEARCH_TOOLS and not event.error:
            searches_by_turn[turn_of_call.get(event.id, 0)] += 1
    rounds = sum(count > 0 for count in searches_by_turn)
    return Activity(sum(searches_by_turn), rounds + 1, offered, cut_off, _found_latest())


def sample_error() -> str | None:
    """Return the error that ended the current sample, if one did."""
    errors = events_of(ErrorEvent)
    return errors[-1].error.message if errors else None


def provider_searches() -> int:
    """Return how many searches providers have run within the current sample's replies."""
    return sum(map(_web_searches, events_of(ModelEvent)))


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
        names = {tool_call.function for tool_call in call.output.message.tool_calls or []}
        tools += [tool for tool in call.tools if tool.name in names]
        tools += [
            ToolInfo(name=f"{use.tool_type}:{use.name}", description="") for use in _own_uses(call)
        ]
    return tools


def _found_latest() -> bool | None:
    """Look for the background's figure, with its period, in a bulletin on the question's subject.

    This reads only the transcript, so `inspect score` can also work it out for an earlier log.
    """
    sample = next((event.sample for event in events_of(SampleInitEvent)), None)
    if not (sample and isinstance(sample.input, str) and (sample.metadata or {}).get("series")):
        return None
    calls = list(_solver_calls())
    texts = {str(one.result) for one in events_of(ToolEvent) if one.function == SEARCH_TOOL}
    # A solver may search by itself, and put the results into a prompt.
    texts |= {one.text for call in calls for one in call.input if one.role in ("system", "user")}
    passages = {passage for text in texts for passage in SEARCH_RESULT.findall(text)}
    if not (passages or any(tool.name == SEARCH_TOOL for call in calls for tool in call.tools)):
        return None
    # Only a task that searches needs this.
    from quantsight_tasks.files import bulletins

    background = sample.input.partition("\n\nResolution criteria: ")[0]
    figure, day = bulletins.reference_figure(background), bulletins.reference_day(background)
    if figure is None or day is None:
        return None
    prompt = sample.input.lower()
    own = (text for title, text in passages if f"about {title.lower()}. " in prompt)
    # Reading every entry would take most of the time that is spent here.
    digits = f": {format_number(figure)}"
    entries = (entry for text in own for entry in text.split(";") if digits in entry)
    listed = (pair for entry in entries for pair in bulletins.bulletin_figures(entry).items())
    # A bulletin names only the month of a figure that is taken on one day of it.
    if any(end >= day and value == figure for end, value in listed):
        return True
    # Prose may give the figure in any form, so only bulletins can be known to lack it.
    has_only_prose = passages and not any(" figures, by " in text for _, text in passages)
    return None if has_only_prose or could_reach_the_web() else False


def _solver_calls() -> Iterator[ModelEvent]:
    for event in transcript().events:
        if isinstance(event, SpanBeginEvent) and event.name == "scorers":
            break
        if isinstance(event, ModelEvent) and event.output.choices:
            yield event


def _own_uses(call: ModelEvent) -> list[ContentToolUse]:
    """Return the uses of tools that a provider ran within its reply."""
    content = call.output.message.content if call.output.choices else ""
    parts = [] if isinstance(content, str) else content
    return [part for part in parts if isinstance(part, ContentToolUse)]


def _web_searches(call: ModelEvent) -> int:
    return sum(use.tool_type == "web_search" and not use.error for use in _own_uses(call))
