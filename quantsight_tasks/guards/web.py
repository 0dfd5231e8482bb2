"""Offers Inspect's web search within the budget, and only while no outcome exists to be found."""

import os
import re
from collections.abc import Sequence
from typing import Any, Literal, cast

from inspect_ai.solver import Generate, TaskState
from inspect_ai.tool import Tool, ToolDef, ToolResult, web_search

from quantsight_tasks.clock import utc_today
from quantsight_tasks.errors import UserError
from quantsight_tasks.guards.activity import sample_activity
from quantsight_tasks.guards.effort import given_config
from quantsight_tasks.guards.limits import narrow_budget, sample_limits, set_limits, spend_search
from quantsight_tasks.prompts import SEARCHES_PER_ROUND, Setting
from quantsight_tasks.records import Question

# Inspect's name for each provider's own search, and the models for which it uses that search.
_OWN_SEARCH = {
    "openai": r"openai/(.+/)?(openai\.)?(gpt-([5-9]|[12]\d|4o|4\.1)|o3|o4-mini)",
    "anthropic": r"anthropic/(?!bedrock/|(.+/)?claude-(2|3-(haiku|sonnet|opus)))",
    "gemini": r"google/(.+/)?gemini-(?!1\.)",
    "grok": r"grok/(?!grok-[23])",
    "mistral": "mistral/",
    "perplexity": "perplexity/",
    "openrouter": "openrouter/",
}
_OWN_SEARCH_WORKS_ONLY_ALONE = r"google/(.+/)?gemini-2\."
# The field of a request that limits its searches. Anthropic's limit is part of the tool, so it is
# the same in every request: one round's searches.
_CAP_FIELDS = {
    "openai": "max_tool_calls",
    "openrouter": "max_tool_calls",
    "perplexity": "max_steps",
}
_SERVICE_KEYS = {"tavily": "TAVILY_API_KEY", "exa": "EXA_API_KEY"}


def check_all_upcoming(questions: Sequence[Question]) -> None:
    """Raise a `UserError` unless every question's period is still to come."""
    today = utc_today()
    if begun := [question for question in questions if not question.is_upcoming(today)]:
        raise UserError(
            "web_search is allowed only for open questions whose period is still to come, since "
            f"a search could find the outcome. That does not hold for {len(begun):,} of these, "
            f"such as {begun[0].id}. Build a set with `quantsight questions from-series --open`."
        )


def web_search_fault(model: str, setting: Setting) -> str | None:
    """Return why the setting's web search can't work with this model, or None if it can."""
    if not (setting.has_web and setting.search_rounds):
        return None
    alone = "give the questions file alone, with no corpus or index"
    if model.startswith("perplexity/") and setting.has_articles:
        return f"{model} can't call search_articles. To search only the web, {alone}."
    if _own_provider(model, setting) or _services():
        return None
    keys = " or ".join(_SERVICE_KEYS.values())
    if re.match(_OWN_SEARCH_WORKS_ONLY_ALONE, model):
        return f"{model} can't use its own web search beside another tool. Set {keys}, or {alone}."
    return f"{model} has no web search of its own. Set {keys}."


def offer_web_search(model: str, setting: Setting) -> Tool:
    """Return the current sample's web search: the provider's own, or else a service with a key."""
    provider = _own_provider(model, setting)
    options = {"max_uses": SEARCHES_PER_ROUND} if provider == "anthropic" else {}
    own = {provider: options} if provider else {}
    search = ToolDef(web_search(cast(Any, own | dict.fromkeys(_services(), True))))

    async def execute(query: str) -> ToolResult:
        spend_search()
        return cast(ToolResult, await search.tool(query))

    described = search.name, search.description, search.parameters
    tool = ToolDef(execute, *described, parallel=search.parallel, options=search.options).as_tool()
    set_limits(own_search=(provider, tool) if provider else None)
    return tool


def capping_provider_search(generate: Generate, searches: int) -> Generate:
    """Return a `generate` that keeps a provider's own search within `searches`.

    The tools never change, since Anthropic's models lose their earlier reasoning if they do.
    """
    if not (own_search := sample_limits().own_search):
        return generate
    provider, offered = own_search
    limit = sample_activity().searches + searches

    async def capped(
        state: TaskState, tool_calls: Literal["loop", "single", "none"] = "loop", **config: Any
    ) -> TaskState:
        if offered not in state.tools:
            return await generate(state, tool_calls, **config)
        left, tool_choice = limit - sample_activity().searches, state.tool_choice
        # A call's `extra_body` replaces the user's.
        given = given_config().extra_body or {}
        if narrow_budget(left):
            if field := _CAP_FIELDS.get(provider):
                config["extra_body"] = given | {field: min(left, given.get(field) or left)}
        elif provider == "openrouter":
            # It serves Anthropic's models too, and Inspect's "none" would remove the tools.
            config["extra_body"] = given | {"tool_choice": "none"}
        else:
            state.tool_choice = "none"
        try:
            return await generate(state, tool_calls, **config)
        finally:
            state.tool_choice = tool_choice

    return cast(Generate, capped)


def wanted_more_searches(state: TaskState) -> bool:
    """Return whether Anthropic refused a search in the last reply, since its round was full."""
    parts = state.output.message.content_list if state.output.choices else []
    return any(getattr(part, "error", None) == "max_uses_exceeded" for part in parts)


def _own_provider(model: str, setting: Setting) -> str | None:
    if setting.has_articles and re.match(_OWN_SEARCH_WORKS_ONLY_ALONE, model):
        return None
    return next((name for name, models in _OWN_SEARCH.items() if re.match(models, model)), None)


def _services() -> list[str]:
    return [service for service, key in _SERVICE_KEYS.items() if os.environ.get(key)]
