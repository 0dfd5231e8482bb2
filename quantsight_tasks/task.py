"""Makes the parts of an Inspect task that the three settings share. Start reading here.

As in section 3.1 of the QuantSightBench paper, a model is asked for an interval that should hold a
future quantity 90% of the time:

1. `questions.py` loads the questions, and `prompts.py` words each one as a sample.
2. The set-up step below gives a sample its cutoff, the last day whose information may be used, and
   in `agentic` the tool of `search_tool.py`.
3. `solver.py` lets the model search in rounds, and gets its forecast.
4. `scorers.py` reads the forecast in the final reply, and `scores.py` scores it.
   `metrics.py` sums the scores up.

`records.py` defines what passes between these steps, and `defaults.py` the default set and effort.
The steps lean on `guards/`, which you need not read to know that:

- A search returns nothing dated after the cutoff, and keeps to its budget under any solver. The web
  is offered only while a question's period is still to come.
- A model that is known to be trained past the cutoff is refused. One whose training is not known,
  or any on a set with revised history, runs with a warning, and is recorded as "unknown".
- A model reasons at the task's `effort`, unless the user gave Inspect another.
- A run stops if its first 20 samples all fail. Any other error counts as no forecast in Inspect's
  headline, with a warning, and a report leaves that run unranked.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from inspect_ai.agent import as_solver, react
from inspect_ai.dataset import Dataset, MemoryDataset, Sample
from inspect_ai.scorer import Scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import Tool, think

from quantsight_tasks import __version__, upgrade
from quantsight_tasks.errors import TaskError, UserError
from quantsight_tasks.guards.arguments import TaskArguments, read_arguments
from quantsight_tasks.guards.contamination import ContaminationCheck
from quantsight_tasks.guards.effort import record_effort, register_call_defaults
from quantsight_tasks.guards.limits import limit_rounds, set_limits
from quantsight_tasks.guards.monitor import Monitor, current_spec, record_sample_end
from quantsight_tasks.guards.web import check_all_upcoming, offer_web_search
from quantsight_tasks.prompts import Setting, question_prompt
from quantsight_tasks.questions import QuestionSet, choose_questions, warn_about_gaps
from quantsight_tasks.records import (
    Forecast,
    Question,
    RunRecord,
    SampleRecord,
    asked_hash,
    content_hash,
)
from quantsight_tasks.scorers import scorers_for, viewer_for
from quantsight_tasks.search_tool import search_articles

if TYPE_CHECKING:
    from quantsight_tasks.retrieval.search import Index

# Raise this whenever a change to prompts, data or scoring makes scores incomparable.
TASK_VERSION = 3

# The arguments of `react` that come back from a log as they were given.
_PLAIN_REACT_ARGUMENTS = {"name", "description", "prompt", "attempts", "retry_refusals", "submit"}


@dataclass(frozen=True)
class TaskParts:
    """Holds all of a `Task` but its solver. `options` are its remaining arguments."""

    dataset: Dataset
    setup: Solver
    scorers: list[Scorer]
    options: dict[str, Any]


def prepare_task(
    name: str,
    given: Mapping[str, Any],
    *,
    with_background: bool,
    open_index: Callable[[QuestionSet, TaskArguments], "Index | None"] | None = None,
) -> TaskParts:
    """Load a task's questions and index. Every fault is found here, before a model call.

    `given` holds the task's arguments by name. Only a task that searches gives `open_index`.
    """
    search_tool = search_articles()
    try:
        arguments = read_arguments(given)
        whole_set, question_set = choose_questions(
            arguments.questions, arguments.cutoff, arguments.domain
        )
        questions = question_set.questions
        # A solver may bring other tools. Only these two are known to stay off the web.
        safe_tools = [search_tool, think()]
        contamination = ContaminationCheck(name, arguments, question_set, safe_tools)
        contamination.refuse_command_line_models()
        if arguments.web_search:
            check_all_upcoming(questions)
        index = open_index(question_set, arguments) if open_index else None
    except UserError as error:
        # Inspect prints this kind without a traceback.
        raise TaskError(str(error)) from None
    warn_about_gaps(question_set)
    register_call_defaults()

    setting = Setting(
        confidence=arguments.confidence,
        state_confidence=arguments.state_confidence,
        with_background=with_background,
        search_rounds=arguments.max_iterations - 1,
        has_articles=bool(index),
        has_web=arguments.web_search,
        quantiles=arguments.quantiles,
    )
    # A run on part of a set records the whole, so that reports can pair it with fuller runs.
    run = record_run(whole_set, index.manifest.content_hash if index else None, arguments.label)
    samples = [question_to_sample(question, setting, run) for question in questions]
    by_id = {question.id: question for question in questions}

    # This runs before the solver, and also when `--solver` replaces ours.
    # `inputs`, the hashes of the questions and the index, is here only for Inspect to log:
    # `eval-set` tells runs apart by their solvers' arguments, so it never mixes changed inputs.
    @solver
    def forecast_setup(inputs: str) -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            contamination.record(state)
            # A long run may reach the day on which a question's period begins.
            if setting.has_web and (question := by_id.get(str(state.sample_id))):
                check_all_upcoming([question])
            # The cutoff is set in every task, since a solver may bring its own `search_articles`.
            set_limits(cutoff=SampleRecord.read(state.metadata).cutoff, effort=arguments.effort)
            if setting.search_rounds:
                set_limits(index=index)
                state = await _offer_search(state, generate, setting, search_tool)
            return state

        return solve

    async def cleanup(state: TaskState) -> None:
        record_sample_end(state)
        contamination.record(state)
        record_effort(state)

    has_outcomes = any(question.answer is not None for question in questions)
    return TaskParts(
        dataset=MemoryDataset(samples, name=question_set.name),
        setup=forecast_setup(run.inputs),
        scorers=scorers_for(has_outcomes, setting.quantiles),
        options={
            "version": TASK_VERSION,
            "viewer": viewer_for(has_outcomes, setting.quantiles),
            # Marked, so that the monitor can tell a retry of an earlier release's log.
            "metadata": upgrade.watched_for_retry(run.as_metadata()),
            # One failing question must not cancel calls that are already paid for.
            "continue_on_fail": True,
            # It counts as unanswered, where Inspect would leave it out of the headline.
            "score_on_error": True,
            # This stops a run that would waste calls. No other hook hears of its start and end.
            "early_stopping": Monitor(run.inputs, setting, contamination.refuse),
            "cleanup": cleanup,
        },
    )


def question_to_sample(
    question: Question, setting: Setting, run: RunRecord, forecast: Forecast | None = None
) -> Sample:
    """Return the sample that asks a question, with any `forecast` that was made elsewhere."""
    record = SampleRecord(
        **question.model_dump(mode="json", include=set(SampleRecord.model_fields)),
        confidence=setting.confidence,
        state_confidence=setting.state_confidence,
        asks_quantiles=setting.quantiles,
        is_open=question.answer is None,
        inputs=run.inputs,
        question_hash=(asked_hash if run.asked_hash else content_hash)([question]),
        stored_forecast=forecast.as_pairs() if forecast else None,
    )
    return Sample(
        id=question.id,
        input=question_prompt(question, setting),
        description=question.question,
        target=answer_to_target(question.answer),
        metadata=record.as_metadata(),
    )


def answer_to_target(answer: float | None) -> str:
    """Write an answer as a sample's target, losing no digit."""
    return "" if answer is None else repr(answer).removesuffix(".0")


def record_run(question_set: QuestionSet, index_hash: str | None, label: str) -> RunRecord:
    """Return the record of what a new run is made from."""
    questions, questions_hash = question_set.questions, content_hash(question_set.questions)
    is_open = any(question.answer is None for question in questions)
    return RunRecord(
        quantsight_format=upgrade.FORMAT,
        package_version=__version__,
        label=label,
        edition=question_set.stated_edition,  # `upgrade.edition` works out any other.
        questions_hash=questions_hash,
        index_hash=index_hash,
        inputs="+".join(filter(None, [f"v{TASK_VERSION}", questions_hash, index_hash])),
        asked_hash=asked_hash(questions) if is_open else "",
        questions_file=str(question_set.file) if is_open else "",
    )


async def _offer_search(
    state: TaskState, generate: Generate, setting: Setting, search_tool: Tool
) -> TaskState:
    """Give a sample its search tools, and the limits that they keep under any solver."""
    tools = [search_tool] if setting.has_articles else []
    if setting.has_web:
        tools.append(offer_web_search(str(state.model), setting))
    state.tools = list(tools)
    limit_rounds(setting.search_rounds)
    # Inspect's `react` ignores a sample's tools, so one with ours takes its place, and runs here.
    if agent := _react_with(tools):
        state = await agent(state, generate)
        state.completed = True
    return state


def _react_with(tools: list[Tool]) -> Solver | None:
    """Return the agent that `--solver react` asked for, with these tools; or else None.

    One whose arguments can't be copied runs as it is, and the monitor warns that it had no search.
    """
    spec = current_spec()
    if not spec or spec.solver not in ("react", "inspect_ai/react"):
        return None
    arguments = spec.solver_args_passed or {}
    is_plain = all(
        name in _PLAIN_REACT_ARGUMENTS and isinstance(value, str | int | None)
        for name, value in arguments.items()
    )
    return as_solver(react(**arguments, tools=tools)) if is_plain else None
