"""The Inspect scorers. All that they need is in the sample, so an old log can be scored again."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, mean, metric, scorer
from inspect_ai.solver import TaskState

from quantsight_tasks.parsing.numbers import format_number, parse_number
from quantsight_tasks.parsing.replies import Interval
from quantsight_tasks.questions.record import DEFAULT_LOG_FLOOR
from quantsight_tasks.scoring.final_answer import confidence_of, final_interval
from quantsight_tasks.scoring.formulas import NO_ANSWER_PENALTY, log_interval_score
from quantsight_tasks.scoring.uncertainty import clustered_mean

SEARCH_TOOL = "search_articles"


@dataclass(frozen=True)
class Outcome:
    interval: Interval | None
    truth: float
    confidence: float
    log_floor: float

    @property
    def covered(self) -> bool:
        return bool(self.interval and self.interval.lower <= self.truth <= self.interval.upper)

    @property
    def log_score(self) -> float:
        if not self.interval:
            return NO_ANSWER_PENALTY
        return log_interval_score(
            self.interval.lower,
            self.interval.upper,
            self.truth,
            confidence=self.confidence,
            log_floor=self.log_floor,
        )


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
    return _score_with(lambda outcome: outcome.log_score, _explain_log_score)


@scorer(metrics=[mean(), clustered_stderr()])
def coverage() -> Scorer:
    """1 where the interval holds the truth, bounds included. No readable answer is a miss."""
    return _score_with(lambda outcome: outcome.covered)


@scorer(metrics=[mean(), clustered_stderr()])
def answered() -> Scorer:
    """1 where the final reply holds a readable interval."""
    return _score_with(lambda outcome: outcome.interval is not None)


def _score_with(
    value: Callable[[Outcome], float], detail: Callable[[Outcome], str] = lambda _: ""
) -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        truth = parse_number(target.text, state.metadata.get("unit") or "")
        try:
            interval = final_interval(state)
            summary = _explain_position(interval, truth)
        except ValueError as reason:
            interval = None
            summary = f"No readable answer: {reason}. The truth is {format_number(truth)}."
        floor = float(state.metadata.get("log_floor", DEFAULT_LOG_FLOOR))
        outcome = Outcome(interval, truth, confidence_of(state), floor)
        return Score(
            value=float(value(outcome)),
            answer=str(interval or "no answer"),
            explanation=f"{summary} {detail(outcome)}".strip(),
            # Flat and small, so that it survives in the log's sample summaries.
            metadata={
                "lower": interval.lower if interval else None,
                "upper": interval.upper if interval else None,
                "truth": truth,
                **_search_counts(state),
            },
        )

    return score


def _explain_position(interval: Interval, truth: float) -> str:
    where = "below" if truth < interval.lower else "above" if truth > interval.upper else "inside"
    return f"The truth, {format_number(truth)}, is {where} {interval}."


def _explain_log_score(outcome: Outcome) -> str:
    if not (interval := outcome.interval):
        return f"The fixed penalty is {NO_ANSWER_PENALTY:.2f}."
    width = Outcome(interval, interval.lower, outcome.confidence, outcome.log_floor).log_score
    text = (
        f"Log width {width:.3f} + penalty {outcome.log_score - width:.3f} "
        f"at the {outcome.confidence * 100:g}% level."
    )
    if min(interval.lower, outcome.truth) < outcome.log_floor:
        text += f" The logarithm is continued below the floor, {format_number(outcome.log_floor)}."
    return text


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
