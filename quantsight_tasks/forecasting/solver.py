"""Defines the solver of all three tasks: it searches if it may, answers, and repairs once."""

from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageUser, get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver

from quantsight_tasks.forecasting import prompts
from quantsight_tasks.forecasting.budget import rounds_allowed, search_budget
from quantsight_tasks.forecasting.search_tool import use_sample_cutoff
from quantsight_tasks.forecasting.web import capping_own_search
from quantsight_tasks.scoring.final_answer import final_forecast
from quantsight_tasks.scoring.sample_record import SampleRecord

DEFAULT_ITERATIONS = 5


@solver
def interval_solver(max_iterations: int = DEFAULT_ITERATIONS) -> Solver:
    """Make a solver that calls the sample's tools in rounds, and then gets a forecast.

    That is an interval, or nine quantiles where the sample asks for them. A reply that can't be
    read gets one request for a repair, which is not an iteration. The solver may be called several
    times in one sample, and each call has a search budget of its own.

    Args:
        max_iterations: Rounds of tool calls, plus one for the answer. The `agentic` task's own
            limit holds too.

    Example: `Task(samples, solver=[use_tools(search_articles(index)), interval_solver()])`
    """

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        if state.tools:
            rounds = rounds_allowed(max_iterations - 1)
            generate = capping_own_search(generate, rounds * prompts.SEARCHES_PER_ROUND)
            state = await _search_then_answer(state, generate, rounds)
        else:
            state = await generate(state)
        record = SampleRecord.read(state.metadata)
        try:
            final_forecast(state, record)
        except ValueError as problem:
            # A reason may name a level, which the inherent setting must never do.
            reason = str(problem) if record.state_confidence else None
            request = prompts.repair_prompt(reason, record.unit, record.asks_quantiles)
            state = await _answer(state, generate, request)
        return state

    return solve


async def _search_then_answer(state: TaskState, generate: Generate, rounds: int) -> TaskState:
    use_sample_cutoff(state)
    searches = prompts.SEARCHES_PER_ROUND
    for _ in range(rounds):
        with search_budget(searches, prompts.ROUND_FULL.format(searches=searches)):
            state = await generate(state, tool_calls="single")
        if not _called_a_tool(state):
            return state
    return await _answer(state, generate, prompts.ANSWER_NOW if rounds else None)


async def _answer(state: TaskState, generate: Generate, request: str | None) -> TaskState:
    """Get a reply that calls no tool."""
    if request:
        state.messages.append(ChatMessageUser(content=request))
    # For most providers "none" removes the tools, and some of those reject a history of calls to
    # a tool that is not defined.
    has_calls = any(message.role == "tool" for message in state.messages)
    tool_choice = state.tool_choice
    if state.tools and (get_model().api.tools_required() or not has_calls):
        state.tool_choice = "none"
    with search_budget(0):
        state = await generate(state, tool_calls="single")
        state.tool_choice = tool_choice
        return await _answer_without_tools(state, generate) if _called_a_tool(state) else state


async def _answer_without_tools(state: TaskState, generate: Generate) -> TaskState:
    """Force an answer by sending the conversation as plain text, which every provider accepts."""
    history, tools = list(state.messages), list(state.tools)
    state.messages, state.tools = [_as_plain_text(message) for message in history], []
    try:
        return await generate(state, tool_calls="single")
    finally:
        state.messages, state.tools = [*history, *state.messages[len(history) :]], tools


def _as_plain_text(message: ChatMessage) -> ChatMessage:
    if message.role == "tool":
        result = message.error.message if message.error else message.text
        return ChatMessageUser(
            content=prompts.TOOL_RESULT.format(tool=message.function, result=result)
        )
    if message.role == "assistant" and message.tool_calls:
        calls = [
            prompts.TOOL_CALL.format(tool=call.function, arguments=call.arguments)
            for call in message.tool_calls
        ]
        return ChatMessageAssistant(content="\n".join([message.text, *calls]).strip())
    return message


def _called_a_tool(state: TaskState) -> bool:
    return bool(state.output.choices and state.output.message.tool_calls)
