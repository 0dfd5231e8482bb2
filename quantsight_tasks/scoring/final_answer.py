"""Reads the forecast in a sample's final reply, for both the solver and the scorers."""

from functools import lru_cache

from inspect_ai.solver import TaskState

from quantsight_tasks.replies.intervals import Interval, read_interval
from quantsight_tasks.replies.quantile_lines import read_quantiles
from quantsight_tasks.scoring.activity import CUT_OFF_REASONS, SUBMIT_TOOL
from quantsight_tasks.scoring.quantiles import Quantiles, as_quantiles, at_nine_levels
from quantsight_tasks.scoring.sample_record import SampleRecord

_read_once = lru_cache(maxsize=256)(read_interval)
_read_nine_once = lru_cache(maxsize=256)(read_quantiles)


def final_forecast(state: TaskState, record: SampleRecord) -> Quantiles:
    """Return the forecast that `record` asks for, or raise a `ValueError` that says why not."""
    if record.asks_quantiles:
        return at_nine_levels(_read_nine_once(_final_reply(state), record.unit))
    return as_quantiles(final_interval(state), float(record.confidence))


def final_interval(state: TaskState) -> Interval:
    """Return the interval in the final reply, or raise a `ValueError` that says why not."""
    record = SampleRecord.read(state.metadata)
    any_level = not record.state_confidence
    return _read_once(_final_reply(state), record.unit, float(record.confidence), any_level)


def _final_reply(state: TaskState) -> str:
    output = state.output
    if output.choices:
        if output.stop_reason == "content_filter":
            raise ValueError("the reply was blocked by the provider's content filter")
        if output.stop_reason in CUT_OFF_REASONS:
            raise ValueError(f"the reply was cut off ({output.stop_reason})")
        if any(call.function != SUBMIT_TOOL for call in output.message.tool_calls or []):
            raise ValueError("the last message calls a tool instead of answering")
    return output.completion
