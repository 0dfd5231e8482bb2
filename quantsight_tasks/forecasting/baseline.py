"""Defines `quantsight/baseline`, a statistical forecaster that reads what a model would read."""

import re
from collections.abc import Callable
from datetime import date
from functools import partial
from itertools import accumulate

from inspect_ai.model import (
    ChatMessage,
    GenerateConfig,
    ModelAPI,
    ModelOutput,
    ModelUsage,
    modelapi,
)
from inspect_ai.tool import ToolChoice, ToolInfo

from quantsight_tasks.defaults import DEFAULT_CONFIDENCE, MAX_RESULTS
from quantsight_tasks.errors import TaskError
from quantsight_tasks.files import bulletins
from quantsight_tasks.files.dates import without_dates
from quantsight_tasks.forecasting.extrapolation import (
    interval_from_figure,
    interval_from_history,
    interval_without_data,
)
from quantsight_tasks.forecasting.prompts import QUANTILE_GOAL
from quantsight_tasks.replies.intervals import Interval
from quantsight_tasks.replies.numbers import parse_number
from quantsight_tasks.replies.quantile_lines import LABELS, LEVELS
from quantsight_tasks.scoring.activity import SEARCH_TOOL

BASELINE = "quantsight/baseline"
# Its method was chosen on data up to this day.
KNOWLEDGE_CUTOFF = date(2025, 8, 31)

_RESULT = re.compile(r"^\[\d+\] (.*)\nDate: .*\nSource: .*\n(.*)", re.MULTILINE)


@modelapi(name="quantsight")
class Baseline(ModelAPI):
    """Searches once if it may, then extrapolates the figures that it was shown."""

    def __init__(
        self,
        model_name: str,
        base_url: str | None = None,
        api_key: str | None = None,
        config: GenerateConfig | None = None,
    ) -> None:
        if model_name != "baseline":
            raise TaskError(f"There is no model quantsight/{model_name}. Use {BASELINE}.")
        super().__init__(model_name, base_url, api_key, [], config or GenerateConfig())

    async def generate(
        self,
        input: list[ChatMessage],
        tools: list[ToolInfo],
        tool_choice: ToolChoice,
        config: GenerateConfig,
    ) -> ModelOutput:
        """Return a search call on the first turn, if search is offered, or else a forecast."""
        prompt = next((message.text for message in input if message.role == "user"), "")
        results = [message.text for message in input if message.role == "tool"]
        if not results and tool_choice != "none" and any(t.name == SEARCH_TOOL for t in tools):
            search = {"query": search_query(prompt), "num_results": MAX_RESULTS}
            output = ModelOutput.for_tool_call(self.model_name, SEARCH_TOOL, search)
        else:
            output = ModelOutput.from_content(self.model_name, _reply(prompt, "\n".join(results)))
        output.usage = ModelUsage()
        return output

    async def count_text_tokens(self, text: str) -> int:
        """Count no tokens, which saves Inspect from downloading a tokenizer."""
        return 0


def search_query(prompt: str) -> str:
    """Return the subject that the prompt's background names, or else its question."""
    subject = bulletins.subject_named(_part(prompt, "Background"))
    return subject or _part(prompt, "Question") or prompt


def own_history(prompt: str, results: str) -> dict[date, float]:
    """Return the dated figures of the bulletins whose title is the prompt's subject."""
    return {
        end: value
        for title, text in _RESULT.findall(results)
        if f"about {title.lower()}. " in prompt.lower()
        for end, value in bulletins.bulletin_figures(text).items()
    }


def period_asked(prompt: str) -> date | None:
    """Return the last day of the period that the prompt's question names."""
    return bulletins.last_day_named(_part(prompt, "Question"))


def background_figure(prompt: str) -> float | None:
    """Return the background's reference figure, or else its last number that is not in a date."""
    background = _part(prompt, "Background")
    if (stated := bulletins.reference_figure(background)) is not None:
        return stated
    text = without_dates(background)
    undated = re.sub(r"(?<![\d.,])\b(?:19|20)\d\d\b", " ", text)
    pattern = rf"(?<![\w.,-]){bulletins.FIGURE}(?:%| (?:thousand|[mb]illion|trillion))?"
    try:
        return parse_number(re.findall(pattern, undated)[-1], _part(prompt, "Unit"))
    except (IndexError, ValueError):
        return None


def _reply(prompt: str, results: str) -> str:
    basis, interval_at = _forecast(prompt, results)
    if QUANTILE_GOAL in prompt:
        lines = dict(zip(LABELS, _quantiles(interval_at), strict=True))
    else:
        level = re.search(r"^Forecast the quantity above with a ([\d.]+)% ", prompt, re.MULTILINE)
        interval = interval_at(float(level[1]) / 100 if level else DEFAULT_CONFIDENCE)
        lines = {"LOWER": interval.lower, "UPPER": interval.upper}
    return "\n".join([basis, *(f"{label}: {value:.7g}" for label, value in lines.items())])


def _forecast(prompt: str, results: str) -> tuple[str, Callable[[float], Interval]]:
    """Return what the forecast rests on, and a function that gives its interval at any level."""
    history, target = own_history(prompt, results), period_asked(prompt)
    if target and len(history) > 1:
        basis = f"From the past changes of {len(history)} figures, up to {max(history)}."
        return basis, partial(interval_from_history, history, target)
    if (figure := background_figure(prompt)) is not None:
        return "From the figure in the background.", partial(interval_from_figure, figure)
    return "With no figure to go on.", interval_without_data


def _quantiles(interval_at: Callable[[float], Interval]) -> list[float]:
    intervals = {level: interval_at(abs(1 - 2 * level)) for level in LEVELS}
    values = (one.lower if level <= 0.5 else one.upper for level, one in intervals.items())
    # Only lower bounds stop at zero, so near it an upper bound may be less.
    return list(accumulate(values, max))


def _part(prompt: str, label: str) -> str:
    ends = "Unit: |Background: |Resolution criteria: |Forecast the quantity above "
    match = re.search(rf"^{label}: (.*?)(?=\n\n(?:{ends})|\Z)", prompt, re.MULTILINE | re.DOTALL)
    return match[1] if match else ""
