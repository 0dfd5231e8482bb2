"""Checks the arguments that the three tasks share, and makes the parts of an Inspect task."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from inspect_ai.dataset import Dataset, MemoryDataset, Sample
from inspect_ai.solver import Solver, TaskState
from inspect_ai.tool import Tool

from quantsight_tasks.clock import utc_today
from quantsight_tasks.errors import TaskError, UserError
from quantsight_tasks.forecasting.arguments import (
    check_arguments,
    check_quantile_setting,
    read_day,
    read_label,
)
from quantsight_tasks.forecasting.generation import effort_sent, register_call_defaults
from quantsight_tasks.forecasting.indexes import open_index
from quantsight_tasks.forecasting.inputs import TASK_VERSION, record_run
from quantsight_tasks.forecasting.monitor import Monitor, record_sample_end
from quantsight_tasks.forecasting.prompts import Setting, question_prompt
from quantsight_tasks.forecasting.refusal import eval_command, refuse_contaminated, typed_models
from quantsight_tasks.forecasting.setup import setup_step
from quantsight_tasks.forecasting.verdicts import Verdicts
from quantsight_tasks.forecasting.web import check_all_upcoming
from quantsight_tasks.questions.manifest import has_revised_history
from quantsight_tasks.questions.record import Question
from quantsight_tasks.questions.sets import load_set, warn_about_gaps
from quantsight_tasks.retrieval.set_corpus import has_corpus
from quantsight_tasks.scoring.quantiles import Quantiles
from quantsight_tasks.scoring.run_record import RunRecord
from quantsight_tasks.scoring.sample_record import SampleRecord


@dataclass(frozen=True)
class TaskParts:
    """Holds a task's samples and set-up step. `options` are the remaining arguments of `Task`."""

    dataset: Dataset
    setup: Solver
    has_answers: bool
    options: dict[str, Any]


def prepare_task(
    task: str,
    questions: str,
    cutoff: str | int | None,
    confidence: float,
    state_confidence: bool,
    knowledge_cutoff: str | int | None,
    label: str | None,
    *,
    effort: str,
    allow_contaminated: bool,
    search_tool: Tool | None = None,
    index: str | None = None,
    max_iterations: int = 1,
    web_search: bool = False,
    quantiles: bool = False,
) -> TaskParts:
    """Load a task's questions and index. Every fault is found here, before a model call."""
    with _without_traceback():
        check_arguments(
            questions,
            confidence,
            max_iterations,
            effort,
            state_confidence=state_confidence,
            web_search=web_search,
            quantiles=quantiles,
            allow_contaminated=allow_contaminated,
        )
        if quantiles:
            check_quantile_setting(confidence, state_confidence)
        declared_cutoff, name = read_day("knowledge_cutoff", knowledge_cutoff), read_label(label)
        day = read_day("cutoff", cutoff)
        question_set = load_set(str(questions), day)
        asked = question_set.questions

        def check_models(*models: str) -> None:
            if models and not allow_contaminated:
                command = eval_command(task, models[0], declared_cutoff)
                refuse_contaminated(dict.fromkeys(models, declared_cutoff), asked, command)

        # The monitor checks too, but only once the index is built, and Inspect then shows a trace.
        check_models(*typed_models())
        if web_search:
            check_all_upcoming(asked, utc_today())
        web_alone = web_search and not index and not has_corpus(question_set)
        opened = open_index(question_set, index) if search_tool and not web_alone else None
    warn_about_gaps(question_set)
    register_call_defaults()
    rounds, with_background = max_iterations - 1, task != "zero_shot"
    setting = Setting(
        confidence, state_confidence, with_background, rounds, bool(opened), web_search, quantiles
    )
    run = record_run(question_set, opened.manifest.content_hash if opened else None, name)
    inputs = str(run.inputs)
    verdicts = Verdicts(asked, declared_cutoff, has_revised_history(question_set))

    async def cleanup(state: TaskState) -> None:
        await record_sample_end(state)
        verdicts.record(state)
        if sent := effort_sent(str(state.model)):
            state.metadata["reasoning_effort"] = sent

    return TaskParts(
        dataset=MemoryDataset(
            [question_to_sample(question, setting, run) for question in asked],
            name=question_set.name,
        ),
        setup=setup_step(asked, setting, search_tool, opened, verdicts, effort, inputs),
        has_answers=any(question.answer is not None for question in asked),
        options={
            "version": TASK_VERSION,
            "metadata": run.as_metadata(),
            # One failing question must not cancel calls that are already paid for.
            "continue_on_fail": True,
            # It counts as unanswered, where Inspect would leave it out of the headline.
            "score_on_error": True,
            "early_stopping": Monitor(inputs, setting, check_models),
            "cleanup": cleanup,
        },
    )


def question_to_sample(
    question: Question, setting: Setting, run: RunRecord, forecast: Quantiles | None = None
) -> Sample:
    """Return the sample that asks a question, with any `forecast` that was made elsewhere."""
    record = SampleRecord.for_question(question, setting.confidence, setting.state_confidence, run)
    record = replace(record, stored_forecast=forecast, asks_quantiles=setting.quantiles)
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


@contextmanager
def _without_traceback() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise TaskError(str(error)) from None
