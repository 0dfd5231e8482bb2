"""Defines the Inspect scorers. They need only the sample, so an old log can be scored again."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, mean, metric, scorer
from inspect_ai.solver import TaskState

from quantsight_tasks.replies.intervals import Interval
from quantsight_tasks.replies.numbers import format_number, parse_number
from quantsight_tasks.replies.quantile_lines import LABELS, LEVELS
from quantsight_tasks.scoring.activity import sample_activity, sample_error
from quantsight_tasks.scoring.distribution import NO_ANSWER_WIS, score_distribution
from quantsight_tasks.scoring.final_answer import final_forecast
from quantsight_tasks.scoring.forecast import score_forecast
from quantsight_tasks.scoring.formulas import NO_ANSWER_PENALTY
from quantsight_tasks.scoring.quantiles import (
    Quantiles,
    central_interval,
    interval_levels,
    nine_values,
)
from quantsight_tasks.scoring.sample_record import SampleRecord
from quantsight_tasks.scoring.uncertainty import clustered_mean


@metric
def clustered_stderr() -> Metric:
    """Compute the standard error by the samples' `cluster`. Below five clusters, show none."""

    def compute(scores: list[SampleScore]) -> dict[str, float]:
        estimate = clustered_mean(
            [sample.score.as_float() for sample in scores],
            [
                str((sample.sample_metadata or {}).get("cluster", sample.sample_id))
                for sample in scores
            ],
        )
        return {} if math.isnan(estimate.stderr) else {"stderr": estimate.stderr}

    return compute


@scorer(metrics=[mean(), clustered_stderr()])
def mlis() -> Scorer:
    """Score the final reply by the log interval score. Lower is better.

    No readable answer scores ln 10¹², and an open question gets no score. The sample's target is
    the truth. Its metadata may give `unit`, `confidence`, `log_floor` and `cluster`.

    Example: `Task(dataset=samples, scorer=[mlis(), coverage(), answered()])`
    """

    async def score(state: TaskState, target: Target) -> Score | None:
        forecast = _read_forecast(state, target)
        if forecast.truth is None:
            return None
        value = forecast.score(forecast.truth)
        return Score(
            value=value,
            answer=forecast.answer,
            explanation=f"{_summary(forecast)} {_calculation(forecast, forecast.truth, value)}",
            metadata=_score_metadata(forecast),
        )

    return score


@scorer(metrics=[mean(), clustered_stderr()])
def wis() -> Scorer:
    """Score the nine lines P2.5 to P97.5 by the weighted interval score of their logarithms.

    Lower is better. A reply without all nine, in order, scores ln 1000, and an open question gets
    no score. It reads a sample as `mlis` does. Set `asks_quantiles` in the sample's metadata, so
    that the other scorers and `interval_solver` hold the reply to the nine lines, as reports do.

    Example:
        `sample = Sample(prompt, target="150", metadata={"asks_quantiles": True})`
        `Task(dataset=[sample], scorer=[mlis(), wis(), coverage(), answered()])`
    """

    async def score(state: TaskState, target: Target) -> Score | None:
        forecast = _read_forecast(state, target, needs_nine=True)
        if forecast.truth is None:
            return None
        question = forecast.record.as_question(forecast.truth)
        return Score(
            value=score_distribution(forecast.quantiles, question).wis,
            answer=forecast.answer,
            explanation=f"{_summary(forecast)} {_distribution(forecast)}",
            metadata=_score_metadata(forecast),
        )

    return score


@scorer(metrics=[mean(), clustered_stderr()])
def coverage() -> Scorer:
    """Score 1 where the interval holds the truth, bounds included. No answer is a miss.

    It reads a sample as `mlis` does, and gives an open question no score.

    Example: `Task(dataset=samples, scorer=[mlis(), coverage()])`
    """

    async def score(state: TaskState, target: Target) -> Score | None:
        forecast = _read_forecast(state, target)
        if forecast.truth is None:
            return None
        question = forecast.record.as_question(forecast.truth)
        covered = score_forecast(forecast.interval, question).coverage
        return Score(value=covered, answer=forecast.answer, explanation=_summary(forecast))

    return score


@scorer(metrics=[mean(), clustered_stderr()])
def answered() -> Scorer:
    """Score 1 where the final reply holds a readable forecast.

    For an open question this is the only score, so it also stores the forecast.

    Example: `Task(dataset=samples, scorer=[mlis(), answered()])`
    """

    async def score(state: TaskState, target: Target) -> Score:
        forecast = _read_forecast(state, target)
        is_open = forecast.truth is None
        return Score(
            value=float(forecast.interval is not None),
            answer=forecast.answer,
            explanation=_summary(forecast) if is_open or not forecast.interval else None,
            metadata=_score_metadata(forecast) if is_open else None,
        )

    return score


def scorers_for(has_answers: bool, asks_quantiles: bool) -> list[Scorer]:
    """Return a run's scorers. With no question resolved, there is only `answered`."""
    if not has_answers:
        return [answered()]
    return [mlis(), *([wis()] if asks_quantiles else []), coverage(), answered()]


class _Forecast(NamedTuple):
    quantiles: Quantiles
    problem: str
    truth: float | None
    record: SampleRecord

    @property
    def interval(self) -> Interval | None:
        return central_interval(self.quantiles, float(self.record.confidence))

    @property
    def answer(self) -> str:
        return str(self.interval) if self.interval else "no answer"

    def score(self, truth: float) -> float:
        question = self.record.as_question(truth)
        return score_forecast(self.interval, question, float(self.record.confidence)).mlis


def _read_forecast(state: TaskState, target: Target, needs_nine: bool = False) -> _Forecast:
    record = SampleRecord.read(state.metadata)
    if needs_nine:
        record = replace(record, asks_quantiles=True)
    truth = (
        None
        if (record.is_open or record.is_void) and not target.text
        else parse_number(target.text, record.unit)
    )
    if sample_error():
        # A reply from before the error may be a draft.
        return _Forecast([], "the sample ended in an error", truth, record)
    if (stored := record.stored_forecast) is not None:
        if stored and record.asks_quantiles and not nine_values(stored):
            return _Forecast([], "the stored forecast lacks some of the nine", truth, record)
        return _Forecast(stored, "none was read when the forecast was made", truth, record)
    try:
        return _Forecast(final_forecast(state, record), "", truth, record)
    except ValueError as problem:
        return _Forecast([], str(problem), truth, record)


def _score_metadata(forecast: _Forecast) -> dict[str, Any]:
    """Return the score's metadata: flat and small, so that the log's sample summaries keep it."""
    interval = forecast.interval
    levels = {*LEVELS, *interval_levels(float(forecast.record.confidence))}
    return {
        "lower": interval.lower if interval else None,
        "upper": interval.upper if interval else None,
        "quantiles": [list(pair) for pair in forecast.quantiles if pair[0] in levels],
        "truth": forecast.truth,
        **sample_activity()._asdict(),
    }


def _summary(forecast: _Forecast) -> str:
    interval, truth = forecast.interval, forecast.truth
    failure = "" if interval else f"No readable answer: {forecast.problem}. "
    if truth is None:
        return f"{failure}The question is {'void' if forecast.record.is_void else 'still open'}."
    if not interval:
        return f"{failure}The truth is {format_number(truth)}."
    where = "below" if truth < interval.lower else "above" if truth > interval.upper else "inside"
    return f"The truth, {format_number(truth)}, is {where} {interval}."


def _distribution(forecast: _Forecast) -> str:
    if not (values := nine_values(forecast.quantiles)):
        return f"The fixed penalty is {NO_ANSWER_WIS:.2f}."
    pairs = zip(LABELS, map(format_number, values), strict=True)
    return "; ".join(f"{label}: {value}" for label, value in pairs) + "."


def _calculation(forecast: _Forecast, truth: float, value: float) -> str:
    """Explain how the log interval score came about."""
    if not forecast.interval:
        return f"The fixed penalty is {NO_ANSWER_PENALTY:.2f}."
    level, floor = float(forecast.record.confidence), float(forecast.record.log_floor)
    # A truth on a bound costs the width alone.
    width = forecast.score(forecast.interval.lower)
    calculation = (
        f"Log width {width:.3f} + penalty {value - width:.3f} at the {level * 100:g}% level."
    )
    if min(truth, forecast.interval.lower) < floor:
        calculation += f" The logarithm is continued below the floor, {format_number(floor)}."
    return calculation
