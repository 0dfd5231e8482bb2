"""The forecast in a sample's final reply. The solver and the scorers read it the same way."""

from functools import lru_cache

from inspect_ai.solver import TaskState

from quantsight_tasks.parsing.replies import Interval, read_interval

DEFAULT_CONFIDENCE = 0.9

_CUT_OFF = ("max_tokens", "model_length", "content_filter")
# Inspect's own agents hand in their answer through a tool of this name.
_SUBMIT_TOOL = "submit"

_read_once = lru_cache(maxsize=256)(read_interval)


def final_interval(state: TaskState) -> Interval:
    """Raises a `ValueError` that says why the sample has no readable answer."""
    output = state.output
    if output.choices and output.stop_reason in _CUT_OFF:
        raise ValueError(f"the reply was cut off ({output.stop_reason})")
    calls = (output.message.tool_calls or []) if output.choices else []
    if any(call.function != _SUBMIT_TOOL for call in calls):
        raise ValueError("the last message calls a tool instead of answering")
    return _read_once(
        output.completion,
        state.metadata.get("unit") or "",
        confidence_of(state),
        not state.metadata.get("state_confidence", True),
    )


def confidence_of(state: TaskState) -> float:
    return float(state.metadata.get("confidence", DEFAULT_CONFIDENCE))
