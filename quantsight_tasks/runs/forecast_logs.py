"""Writes forecasts that were made elsewhere as an ordinary Inspect log."""

from collections.abc import Mapping
from dataclasses import replace

import inspect_ai
from inspect_ai import Task, task
from inspect_ai.dataset import MemoryDataset
from inspect_ai.log import EvalLog
from inspect_ai.model import ModelOutput
from inspect_ai.solver import Generate, Solver, TaskState, solver

from quantsight_tasks.analysis.logs import FILE_TASK
from quantsight_tasks.errors import UserError
from quantsight_tasks.forecasting.arguments import read_label
from quantsight_tasks.forecasting.inputs import TASK_VERSION, record_run
from quantsight_tasks.forecasting.prompts import Setting
from quantsight_tasks.forecasting.tasks import answer_to_target, question_to_sample
from quantsight_tasks.questions.sets import QuestionSet
from quantsight_tasks.replies.intervals import Interval
from quantsight_tasks.scoring.quantiles import Quantiles, as_quantiles, central_interval
from quantsight_tasks.scoring.scorers import scorers_for


def write_forecast_log(
    forecasts: Mapping[str, Interval | Quantiles],
    question_set: QuestionSet,
    name: str,
    log_dir: str,
    *,
    confidence: float = 0.9,
    setting: str | None = None,
    quantiles: bool = False,
) -> EvalLog:
    """Score forecasts, given by question id, and write their log. No model is called.

    Args:
        forecasts: The intervals or quantiles. Questions with none are left out of the run.
        question_set: The questions that they answer.
        name: The run's name in reports.
        log_dir: Where the log goes.
        confidence: The level of the intervals.
        setting: The task whose board the run joins. By default, the board with the most models.
        quantiles: Whether every forecast has the nine quantiles, and is scored by WIS too.
    """
    if not (label := read_label(name)):
        raise UserError("The name is empty. Give the name that the run should have in reports.")
    record = replace(
        record_run(question_set, None, label), questions_in_set=len(question_set.questions)
    )
    covered = [question for question in question_set.questions if question.id in forecasts]
    shown = Setting(confidence, state_confidence=True, with_background=True, quantiles=quantiles)
    stored = {
        id: as_quantiles(forecast, confidence) if isinstance(forecast, Interval) else forecast
        for id, forecast in forecasts.items()
    }
    samples = [question_to_sample(one, shown, record, stored[one.id]) for one in covered]
    has_answers = any(question.answer is not None for question in covered)

    @solver
    def stored_forecast() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            # The scorers take the stored numbers. This text is for the viewer.
            text = _as_reply(stored[str(state.sample_id)], confidence)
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
            version=TASK_VERSION,
            metadata=record.as_metadata(),
            display_name=label,
        )

    run = forecasts_from_file(question_set.argument, confidence, setting)
    (log,) = inspect_ai.eval(run, model="none/none", log_dir=log_dir, log_realtime=False)
    if log.status != "success":
        raise UserError(f"The forecasts were not all scored. The cause is in {log.location}.")
    return log


def _as_reply(forecast: Quantiles, confidence: float) -> str:
    lines = {f"P{pair[0] * 100:g}": pair[1] for pair in forecast}
    if len(lines) == 2 and (interval := central_interval(forecast, confidence)):
        lines = {"LOWER": interval.lower, "UPPER": interval.upper}
    return "\n".join(f"{label}: {answer_to_target(value)}" for label, value in lines.items())
