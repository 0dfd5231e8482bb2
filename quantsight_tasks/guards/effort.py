"""Gives a task's model high reasoning effort and room to reason, where the user set neither.

Both depend on the model, which a task does not know when it is made. So they are filled in by
Inspect's hook before each call, which holds under any solver and for any way to start a run.
"""

import re
from contextvars import ContextVar
from functools import cache
from typing import Any, cast

from inspect_ai.event import ModelEvent
from inspect_ai.hooks import BeforeModelGenerate, Hooks, TaskStart, hooks
from inspect_ai.model import GenerateConfig, Model, get_model, get_model_info
from inspect_ai.solver import Generate, TaskState

from quantsight_tasks.defaults import BASELINE, DEFAULT_EFFORT
from quantsight_tasks.guards.activity import events_of
from quantsight_tasks.guards.limits import sample_limits, set_limits

MIN_REASONING_TOKENS = 16_000

# For these providers, a model that Inspect lists without reasoning has none.
_FULLY_LISTED = ("openai/", "anthropic/", "google/", "grok/")
# Inspect passes no effort on to these.
_WITHOUT_EFFORT = ("hf/", "mockllm/", "nnterp/", "transformer_lens/")
_EFFORT_REFUSED = re.compile(r"reasoning[_. ]?effort|not support thinking", re.IGNORECASE)

# This belongs to a run, and not to a sample. Several runs may share a process.
_given: ContextVar[GenerateConfig] = ContextVar("given_config")


@cache
def register_call_defaults() -> None:
    """Register the hook. This is not done on import, where Inspect would announce it to all."""
    hooks("call_defaults", "Sets the reasoning effort of QuantSight's tasks.")(_CallDefaults)


def given_config() -> GenerateConfig:
    """Return the options that the user gave the current run or its model."""
    return _given.get(None) or get_model().config


def record_effort(state: TaskState) -> None:
    """Write the reasoning effort of a sample's last call to its model into its metadata."""
    calls = [one for one in events_of(ModelEvent) if one.model == str(state.model) and not one.role]
    if calls and (sent := calls[-1].config.reasoning_effort):
        state.metadata["reasoning_effort"] = sent


def without_refused_effort(generate: Generate) -> Generate:
    """Return a `generate` that asks again with no effort, if the provider refuses our default."""

    async def attempt(state: TaskState, *arguments: Any, **options: Any) -> TaskState:
        try:
            return await generate(state, *arguments, **options)
        except Exception:
            is_ours = sample_limits().effort == DEFAULT_EFFORT and not _sets_effort(given_config())
            errors = [call.error or "" for call in events_of(ModelEvent)]
            if not (is_ours and errors and all(errors) and _EFFORT_REFUSED.search(errors[-1])):
                raise
        set_limits(effort="default")
        return await generate(state, *arguments, **options)

    return cast(Generate, attempt)


class _CallDefaults(Hooks):
    async def on_task_start(self, data: TaskStart) -> None:
        _given.set(data.spec.model_generate_config.merge(data.plan.config))

    async def on_before_model_generate(self, data: BeforeModelGenerate) -> None:
        if not (wanted := sample_limits().effort) or data.model_name == BASELINE:
            return
        model, config = get_model(), data.config
        if data.model_name != str(model):
            return
        # By now Inspect has put in the provider's limit, which may depend on the effort.
        is_limit_free = not given_config().max_tokens and config.max_tokens == _limit(model, config)
        if wanted != "default" and has_effort(model) and not _sets_effort(config):
            config.reasoning_effort = cast(Any, wanted)
        if is_limit_free:
            config.max_tokens = _limit_for_reasoning(model, config)


def _sets_effort(config: GenerateConfig) -> bool:
    return bool(config.reasoning_effort or config.effort) or config.reasoning_tokens is not None


def has_effort(model: Model) -> bool:
    """Return whether a model may have the setting. One that Inspect doesn't list is tried."""
    if str(model).startswith(_WITHOUT_EFFORT):
        return False
    if not (info := get_model_info(model)):
        return True
    if info.reasoning is None:
        return not str(model).startswith(_FULLY_LISTED)
    return info.reasoning and info.reasoning_effort_default != "fixed"


def _limit(model: Model, config: GenerateConfig) -> int | None:
    return model.api.max_tokens_for_config(config) or model.api.max_tokens()


def _limit_for_reasoning(model: Model, config: GenerateConfig) -> int | None:
    """Return the provider's limit on a reply, raised where it would cut reasoning off."""
    default, limits = _limit(model, config), [MIN_REASONING_TOKENS]
    if info := get_model_info(model):
        if info.reasoning is False and not config.reasoning_effort:
            return default
        # Half of the window is left for the prompt and the search results.
        limits += filter(None, [info.output_tokens, (info.context_length or 0) // 2])
    return default and max(default, min(limits))
