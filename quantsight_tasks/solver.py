"""Defines the solver of all three tasks: it searches if it may, answers, and repairs once."""

from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageUser, get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver

from quantsight_tasks import prompts
from quantsight_tasks.errors import UserError
from quantsight_tasks.guards.effort import without_refused_effort
from quantsight_tasks.guards.limits import sample_limits, search_budget, set_limits
from quantsight_tasks.guards.web import capping_provider_search, wanted_more_searches
from quantsight_tasks.records import SampleRecord
from quantsight_tasks.replies.numbers import parse_number
from quantsight_tasks.scorers import final_forecast

DEFAULT_ITERATIONS = 5


@solver
def interval_solver(max_iterations: int = DEFAULT_ITERATIONS) -> Solver:
    """Make a solver that calls the sample's tools in rounds, and then gets a forecast.

    That is an interval, or nine quantiles where the sample asks for them. A reply that can't be
    read gets one request for a repair, which is not an iteration. The solver may be called several
    times in one sample, and each call has a search budget of its own.

    Args:
        max_iterations: Rounds of tool calls, plus one for the answer, so 5 allows four rounds.
            The `agentic` task's own limit holds too.

    Example: `Task(samples, solver=[use_tools(search_articles(index)), interval_solver()])`
    """

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        record = _checked_record(state)
        generate = without_refused_effort(generate)
        ask = _answer
        if state.tools:
            # Our tasks have set this already, but someone else's has not.
            set_limits(cutoff=record.cutoff)
            rounds, limit = max_iterations - 1, sample_limits().rounds
            rounds = rounds if limit is None else min(rounds, limit)
            generate = capping_provider_search(generate, rounds * prompts.SEARCHES_PER_ROUND)
            state = await _search_then_answer(state, generate, rounds)
            if _called_a_tool(state):
                # It won't stop searching. A repair must then be asked for in the same way, since
                # Anthropic rejects a reply's reasoning once the messages before it have changed.
                ask = _answer_without_tools
                state = await ask(state, generate)
        else:
            state = await generate(state)
        try:
            final_forecast(state, record)
        except ValueError as problem:
            # A reason may name a level, so a prompt that names none gets no reason either.
            reason = str(problem) if record.state_confidence else None
            request = prompts.repair_prompt(reason, record.unit, record.asks_quantiles)
            state.messages.append(ChatMessageUser(content=request))
            state = await ask(state, generate)
            if _called_a_tool(state):
                state = await _answer_without_tools(state, generate)
        return state

    return solve


def _checked_record(state: TaskState) -> SampleRecord:
    """Return a sample's record, or raise a `UserError` for what a scorer would fail on."""
    record = SampleRecord.read(state.metadata)
    if not (state.target.text or record.is_open):
        raise UserError("The sample has no target. Give one, or put is_open: True in its metadata.")
    try:
        if state.target.text:
            parse_number(state.target.text, record.unit)
    except ValueError as problem:
        raise UserError(f"The sample's target must be one number: {problem}.") from None
    return record


async def _search_then_answer(state: TaskState, generate: Generate, rounds: int) -> TaskState:
    """Let the model search until it answers, and tell it to answer once its rounds are used up."""
    searches = prompts.SEARCHES_PER_ROUND
    for rounds_left in reversed(range(rounds)):
        with search_budget(searches, prompts.ROUND_FULL.format(searches=searches)):
            state = await generate(state, tool_calls="single")
        if not _called_a_tool(state):
            # A provider's own web search happens within a reply, and may have wanted another round.
            if not (rounds_left and wanted_more_searches(state)):
                return state
            state.messages.append(ChatMessageUser(content=prompts.NEXT_ROUND))
    if rounds:
        state.messages.append(ChatMessageUser(content=prompts.ANSWER_NOW))
    return await _answer(state, generate)


async def _answer(state: TaskState, generate: Generate) -> TaskState:
    """Get a reply while every search is refused.

    The tools stay on offer, since some providers reject earlier calls to a tool that is gone, and
    Anthropic's models lose their earlier reasoning. A choice of "none" makes Inspect remove them,
    so it is used only before any call, or for a provider whose tools Inspect must keep anyway.
    """
    is_first_call = not any(message.role == "assistant" for message in state.messages)
    tool_choice = state.tool_choice
    if state.tools and (is_first_call or get_model().api.tools_required()):
        state.tool_choice = "none"
    with search_budget(0):
        state = await generate(state, tool_calls="single")
    state.tool_choice = tool_choice
    return state


async def _answer_without_tools(state: TaskState, generate: Generate) -> TaskState:
    """Force an answer with a new conversation of plain text, which every provider accepts."""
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
    if message.role == "assistant":
        calls = [
            prompts.TOOL_CALL.format(tool=call.function, arguments=call.arguments)
            for call in message.tool_calls or []
        ]
        return ChatMessageAssistant(content="\n".join([message.text, *calls]).strip())
    return message


def _called_a_tool(state: TaskState) -> bool:
    return bool(state.output.choices and state.output.message.tool_calls)
