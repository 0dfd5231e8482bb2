"""Writes forecasts that were made elsewhere as an ordinary Inspect log."""

from collections.abc import Mapping

import inspect_ai
from inspect_ai import Task, task
from inspect_ai.dataset import MemoryDataset
from inspect_ai.log import EvalLog
from inspect_ai.model import ModelOutput
from inspect_ai.solver import Generate, Solver, TaskState, solver

from quantsight_tasks.analysis.logs import FILE_TASK
from quantsight_tasks.errors import UserError
from quantsight_tasks.guards.arguments import read_label
from quantsight_tasks.prompts import Setting
from quantsight_tasks.questions import QuestionSet
from quantsight_tasks.records import Forecast
from quantsight_tasks.scorers import scorers_for, viewer_for
from quantsight_tasks.task import TASK_VERSION, answer_to_target, question_to_sample, record_run


def write_forecast_log(
    forecasts: Mapping[str, Forecast],
    question_set: QuestionSet,
    name: str,
    log_dir: str,
    setting: str | None,
) -> EvalLog:
    """Score forecasts and write their log. No model is called.

    The forecasts, by question id, are all of one level and form. `setting` is the task whose board
    the run joins: with None, the one with the most models.
    """
    if not (label := read_label(name)):
        raise UserError("The name is empty. Give the name that the run should have in reports.")
    first = next(iter(forecasts.values()))
    confidence, quantiles = first.confidence, first.asks_quantiles
    in_set = {"questions_in_set": len(question_set.questions)}
    record = record_run(question_set, None, label).model_copy(update=in_set)
    covered = [question for question in question_set.questions if question.id in forecasts]
    shown = Setting(confidence, state_confidence=True, with_background=True, quantiles=quantiles)
    samples = [question_to_sample(one, shown, record, forecasts[one.id]) for one in covered]
    has_answers = any(question.answer is not None for question in covered)

    @solver
    def stored_forecast() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            # The scorers take the stored numbers. This text is for the viewer.
            text = _as_reply(forecasts[str(state.sample_id)])
            state.output = ModelOutput.from_content(label, text)
            state.messages.append(state.output.message)
            return state

        return solve

    # The arguments are here for Inspect to log.
    @task(name=FILE_TASK)
    def forecasts_from_file(questions: str, confidence: float, setting: str | None) -> Task:
        return Task(
            dataset=MemoryDataset(samples, name=question_set.name),
            solver=stored_forecast(),
            scorer=scorers_for(has_answers, quantiles),
            viewer=viewer_for(has_answers, quantiles),
            version=TASK_VERSION,
            metadata=record.as_metadata(),
            display_name=label,
        )

    run = forecasts_from_file(question_set.argument, confidence, setting)
    (log,) = inspect_ai.eval(run, model="none/none", log_dir=log_dir, log_realtime=False)
    if log.status != "success":
        raise UserError(f"The forecasts were not all scored. The cause is in {log.location}.")
    return log


def _as_reply(forecast: Forecast) -> str:
    lines = {f"P{level * 100:g}": value for level, value in forecast.quantiles.items()}
    if len(lines) == 2 and (interval := forecast.interval):
        lines = {"LOWER": interval.lower, "UPPER": interval.upper}
    return "\n".join(f"{label}: {answer_to_target(value)}" for label, value in lines.items())
