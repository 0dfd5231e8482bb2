"""Estimates a sweep's tokens and dollars, from assumptions or from an earlier trial."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from quantsight_tasks.analysis.forecasts import LoggedForecast
from quantsight_tasks.analysis.logs import find_logs
from quantsight_tasks.analysis.runs import read_runs
from quantsight_tasks.defaults import BASELINE
from quantsight_tasks.prices import CHARACTERS_PER_TOKEN, Prices, price_of, tokens_of
from quantsight_tasks.prompts import SEARCHES_PER_ROUND, Setting, question_prompt
from quantsight_tasks.records import Question
from quantsight_tasks.runs.sweep import Run
from quantsight_tasks.solver import DEFAULT_ITERATIONS


class Range(NamedTuple):
    """Holds a low and a high estimate."""

    low: float
    high: float


REPLY_TOKENS = Range(100, 600)
REASONING_TOKENS_BY_EFFORT = {
    "minimal": Range(0, 300),
    "low": Range(100, 1_500),
    "medium": Range(300, 4_000),
    "high": Range(500, 8_000),
    "xhigh": Range(1_000, 16_000),
    None: Range(0, 4_000),
}
SEARCH_ROUNDS = Range(1, DEFAULT_ITERATIONS - 1)
SEARCHES_A_ROUND = Range(1, SEARCHES_PER_ROUND)
TOKENS_A_SEARCH = Range(600, 1_600)
TOOL_TOKENS = 150
MIN_TRIAL_SAMPLES = 2


@dataclass(frozen=True)
class CostEstimate:
    """Holds what a whole run will use. `dollars` is None where the price is unknown."""

    input_tokens: Range
    output_tokens: Range
    dollars: Range | None
    basis: str


def estimate_runs(
    runs: Sequence[Run], questions: Sequence[Question], log_dir: str, prices: Prices
) -> list[CostEstimate]:
    """Estimate each run, from a like run in `log_dir` where there is one."""
    trials = _trials(log_dir)
    estimates = []
    for run in runs:
        trial = trials.get((run.model, run.task, run.effort or "default", run.quantiles), [])
        if run.model == BASELINE:
            basis, each = "free", (Range(0, 0), Range(0, 0))
        elif len(trial) >= MIN_TRIAL_SAMPLES:
            basis, each = f"a trial of {len(trial):,} samples", _from_trial(trial)
        else:
            basis, each = "assumptions", _from_assumptions(run, questions)
        inputs, outputs = (Range(*(round(n * len(questions)) for n in one)) for one in each)
        price = price_of(run.model, prices)
        dollars = Range(*map(price.dollars, inputs, outputs)) if price else None
        if price and len(trial) >= MIN_TRIAL_SAMPLES:
            costs = _mean_range([one.cost(prices, date.today()) for one in trial])
            dollars = Range(*(cost * len(questions) for cost in costs))
        estimates.append(CostEstimate(inputs, outputs, dollars, basis))
    return estimates


def sum_ranges(ranges: Sequence[Range]) -> Range:
    """Add ranges up."""
    return Range(sum(one.low for one in ranges), sum(one.high for one in ranges))


def assumptions(runs: Sequence[Run]) -> str:
    """Say what an estimate with no trial assumes."""
    efforts = dict.fromkeys(run.effort for run in runs if run.model != BASELINE)
    reasoning = ", ".join(
        f"{_span(REASONING_TOKENS_BY_EFFORT[effort])} at {effort or 'the default'} effort"
        for effort in efforts
    )
    return (
        f"A token is {CHARACTERS_PER_TOKEN} characters. A call writes {_span(REPLY_TOKENS)} tokens "
        f"and reasons for {reasoning}. An agentic sample makes {_span(SEARCH_ROUNDS)} rounds of "
        f"{_span(SEARCHES_A_ROUND)} searches, each returning {_span(TOKENS_A_SEARCH)} tokens. "
        "A trial with --limit 20 in the same --log-dir replaces these guesses."
    )


def _span(values: Range) -> str:
    return f"{values.low:,.0f} to {values.high:,.0f}"


def _from_assumptions(run: Run, questions: Sequence[Question]) -> tuple[Range, Range]:
    """Return one sample's input and output tokens."""
    searches = run.task == "agentic"
    setting = Setting(
        run.confidence,
        run.state_confidence,
        run.task != "zero_shot",
        int(searches),
        quantiles=run.quantiles,
    )
    characters = statistics.fmean(len(question_prompt(q, setting)) for q in questions)
    prompt = characters / CHARACTERS_PER_TOKEN + (TOOL_TOKENS if searches else 0)
    inputs, outputs = [], []
    for end in (0, 1):
        rounds = SEARCH_ROUNDS[end] if searches else 0
        added_by_a_round = SEARCHES_A_ROUND[end] * TOKENS_A_SEARCH[end] + REPLY_TOKENS[end]
        # Every call sends the earlier rounds again.
        inputs.append((rounds + 1) * (prompt + added_by_a_round * rounds / 2))
        outputs.append(
            (rounds + 1) * (REPLY_TOKENS[end] + REASONING_TOKENS_BY_EFFORT[run.effort][end])
        )
    return Range(*inputs), Range(*outputs)


def _from_trial(trial: Sequence[LoggedForecast]) -> tuple[Range, Range]:
    """Return one sample's input and output tokens."""
    inputs, outputs = zip(*(tokens_of(one.usage) for one in trial), strict=True)
    return _mean_range(inputs), _mean_range(outputs)


def _mean_range(values: Sequence[float]) -> Range:
    """Return the 95% interval of the mean."""
    from scipy.special import stdtrit

    error = statistics.stdev(values) / math.sqrt(len(values))
    mean, margin = statistics.fmean(values), float(stdtrit(len(values) - 1, 0.975)) * error
    return Range(max(mean - margin, 0), mean + margin)


def _trials(log_dir: str) -> dict[tuple[str, str, str, bool], list[LoggedForecast]]:
    """Return the paid samples in a folder, by model, task, effort and kind of forecast."""
    trials: dict[tuple[str, str, str, bool], list[LoggedForecast]] = {}
    # A log that can't be ranked is no guide either.
    for run in read_runs(find_logs(log_dir)[0], count_errors=True)[0]:
        if not (spec := run.log.header.eval).solver:
            quantiles = run.forecasts[0].record.asks_quantiles
            # As it was asked for, since a model without the setting was sent none.
            effort = run.config.reasoning_effort or spec.task_args.get("effort", "default")
            trials.setdefault((spec.model, run.log.task, effort, quantiles), []).extend(
                one for one in run.forecasts if one.sample.model_usage and not one.sample.error
            )
    return trials
