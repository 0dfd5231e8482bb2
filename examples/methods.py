"""Four ways to run one model on the agentic task, which the report ranks together.

inspect eval quantsight_tasks/agentic --model openai/gpt-5.4 --limit 50 \\
    --solver examples/methods.py@median_of_five -T label="median of five"
"""

import statistics
from contextlib import suppress
from copy import deepcopy

from inspect_ai.agent import as_solver, react
from inspect_ai.model import ModelOutput
from inspect_ai.solver import Generate, Solver, TaskState, chain, solver, system_message, use_tools
from inspect_ai.tool import python

from quantsight_tasks import interval_solver, parse_interval, search_articles


@solver
def with_system_prompt() -> Solver:
    """Give the usual solver some advice first."""
    advice = "Start from the latest figure and its usual swings. Most forecasters are too sure."
    return chain(system_message(advice), interval_solver())


@solver
def median_of_five() -> Solver:
    """Forecast five times, each with its own searches, and give the median of each bound."""
    draw = interval_solver()

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        if state.metadata.get("asks_quantiles"):
            raise ValueError("median_of_five gives an interval. Leave out -T quantiles=true.")
        unit, confidence = state.metadata["unit"], state.metadata["confidence"]
        intervals = []
        for _ in range(5):
            reply = (await draw(deepcopy(state), generate)).output.completion
            with suppress(ValueError):
                intervals.append(parse_interval(reply, unit=unit, confidence=confidence))
        if intervals:
            lower = statistics.median(interval.lower for interval in intervals)
            upper = statistics.median(interval.upper for interval in intervals)
            answer = f"LOWER: {lower}\nUPPER: {upper}"
            state.output = ModelOutput.from_content(str(state.model), answer)
            state.messages.append(state.output.message)
        return state

    return solve


@solver
def with_python() -> Solver:
    """Let the model run Python beside its searches.

    This needs `--sandbox docker`. Inspect's default container has no network and none of your
    files; with `--sandbox local`, the model could read the answers from your disk.
    """
    return chain(use_tools(python(timeout=30), append=True), interval_solver())


@solver
def with_react() -> Solver:
    """Use Inspect's ReAct agent. With no arguments, `search_articles` searches the task's index."""
    return as_solver(react(prompt="Research the question first.", tools=[search_articles()]))
