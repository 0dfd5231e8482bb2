"""The Inspect scorers. All that they need is in the sample, so an old log can be scored again."""

import math
from typing import NamedTuple

from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, mean, metric, scorer
from inspect_ai.solver import TaskState

from quantsight_tasks.parsing.numbers import format_number, parse_number
from quantsight_tasks.parsing.replies import Interval
from quantsight_tasks.questions.record import DEFAULT_LOG_FLOOR
from quantsight_tasks.scoring.final_answer import confidence_of, final_interval
from quantsight_tasks.scoring.formulas import NO_ANSWER_PENALTY, log_interval_score
from quantsight_tasks.scoring.uncertainty import clustered_mean

SEARCH_TOOL = "search_articles"


@metric
def clustered_stderr() -> Metric:
    """The standard error by the samples' `cluster`. Below five clusters, none is shown."""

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
    """The log interval score. Lower is better; no readable answer scores ln 10¹²."""

    async def score(state: TaskState, target: Target) -> Score:
        outcome = _outcome(state, target)
        interval = outcome.interval
        value, working = _log_score(outcome, state)
        return Score(
            value=value,
            answer=outcome.answer,
            explanation=f"{outcome.summary} {working}",
            # Flat and small, so that it survives in the log's sample summaries.
            metadata={
                "lower": interval.lower if interval else None,
                "upper": interval.upper if interval else None,
                "truth": outcome.truth,
                **_search_counts(state),
            },
        )

    return score


@scorer(metrics=[mean(), clustered_stderr()])
def coverage() -> Scorer:
    """1 where the interval holds the truth, bounds included. No readable answer is a miss."""

    async def score(state: TaskState, target: Target) -> Score:
        interval, truth, answer, summary = _outcome(state, target)
        covered = interval is not None and interval.lower <= truth <= interval.upper
        return Score(value=float(covered), answer=answer, explanation=summary)

    return score


@scorer(metrics=[mean(), clustered_stderr()])
def answered() -> Scorer:
    """1 where the final reply holds a readable interval."""

    async def score(state: TaskState, target: Target) -> Score:
        interval, _, answer, summary = _outcome(state, target)
        reason = None if interval else summary
        return Score(value=float(interval is not None), answer=answer, explanation=reason)

    return score


class _Outcome(NamedTuple):
    interval: Interval | None
    truth: float
    answer: str
    summary: str


def _outcome(state: TaskState, target: Target) -> _Outcome:
    truth = parse_number(target.text, state.metadata.get("unit") or "")
    try:
        interval = final_interval(state)
    except ValueError as reason:
        summary = f"No readable answer: {reason}. The truth is {format_number(truth)}."
        return _Outcome(None, truth, "no answer", summary)
    where = "below" if truth < interval.lower else "above" if truth > interval.upper else "inside"
    summary = f"The truth, {format_number(truth)}, is {where} {interval}."
    return _Outcome(interval, truth, str(interval), summary)


def _log_score(outcome: _Outcome, state: TaskState) -> tuple[float, str]:
    """The score, and how it came about."""
    if not (interval := outcome.interval):
        return NO_ANSWER_PENALTY, f"The fixed penalty is {NO_ANSWER_PENALTY:.2f}."
    level, floor = confidence_of(state), float(state.metadata.get("log_floor", DEFAULT_LOG_FLOOR))
    # A truth on a bound costs the width alone.
    truths = [outcome.truth, interval.lower]
    value, width = log_interval_score(
        interval.lower, interval.upper, truths, confidence=level, log_floor=floor
    )
    working = f"Log width {width:.3f} + penalty {value - width:.3f} at the {level * 100:g}% level."
    if min(truths) < floor:
        working += f" The logarithm is continued below the floor, {format_number(floor)}."
    return float(value), working


def _search_counts(state: TaskState) -> dict[str, int]:
    """An iteration is a round of search or the answer. Refused calls and repairs don't count."""
    searches_by_turn = [0]
    for message in state.messages:
        if message.role == "assistant":
            searches_by_turn.append(0)
        elif message.role == "tool" and message.function == SEARCH_TOOL and not message.error:
            searches_by_turn[-1] += 1
    rounds = sum(count > 0 for count in searches_by_turn)
    return {"searches": sum(searches_by_turn), "iterations": rounds + 1}
