"""The one solver of all three settings: search if there are tools, answer, repair once."""

from inspect_ai.model import ChatMessageUser
from inspect_ai.solver import Generate, Solver, TaskState, solver

from quantsight_tasks.forecasting import prompts
from quantsight_tasks.forecasting.search_tool import CUTOFF_KEY, allow_searches
from quantsight_tasks.scoring.final_answer import final_interval

DEFAULT_ITERATIONS = 5
# Some models can't be kept from calling a tool. Each call is refused, for this many turns.
TURNS_TO_ANSWER = 2


@solver
def interval_solver(max_iterations: int = DEFAULT_ITERATIONS) -> Solver:
    """Get an interval in up to `max_iterations - 1` rounds of tool calls, then the answer.

    A reply that can't be read gets one request for a repair, which is not an iteration.
    """

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        if not state.tools:
            state = await generate(state)
        else:
            state = await _search_then_answer(state, generate, max_iterations - 1)
        try:
            final_interval(state)
        except ValueError as problem:
            # A reason may name a level, which the inherent setting must never do.
            reason = str(problem) if state.metadata.get("state_confidence", True) else None
            request = prompts.repair_prompt(reason, state.metadata.get("unit") or "")
            state = await _answer(state, generate, request)
        return state

    return solve


async def _search_then_answer(state: TaskState, generate: Generate, rounds: int) -> TaskState:
    if cutoff := state.metadata.get("cutoff"):
        state.store.set(CUTOFF_KEY, str(cutoff))
    for _ in range(rounds):
        searches = prompts.SEARCHES_PER_ROUND
        allow_searches(searches, prompts.ROUND_FULL.format(searches=searches))
        state = await generate(state, tool_calls="single")
        if not _called_a_tool(state):
            return state
    return await _answer(state, generate, prompts.ANSWER_NOW if rounds else None)


async def _answer(state: TaskState, generate: Generate, request: str | None) -> TaskState:
    if state.tools:
        allow_searches(0)
        # The tools stay defined: Anthropic rejects earlier calls to a tool that is gone.
        state.tool_choice = "none"
    if request:
        state.messages.append(ChatMessageUser(content=request))
    for _ in range(TURNS_TO_ANSWER):
        state = await generate(state, tool_calls="single")
        if not _called_a_tool(state):
            break
    return state


def _called_a_tool(state: TaskState) -> bool:
    return bool(state.output.choices and state.output.message.tool_calls)
