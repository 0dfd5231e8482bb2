"""Reads the forecasts that a log stores, from its sample summaries."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

from inspect_ai.log import EvalSampleSummary, read_eval_log_sample_summaries
from inspect_ai.model import ModelUsage
from inspect_ai.scorer import Score

from quantsight_tasks.analysis.logs import Log, unreadable_reason
from quantsight_tasks.clock import utc_day
from quantsight_tasks.prices import Prices, cost_of, tokens_of
from quantsight_tasks.records import (
    Forecast,
    Question,
    SampleRecord,
    interval_levels,
)
from quantsight_tasks.replies.numbers import parse_number
from quantsight_tasks.upgrade import first_format_inputs

SCORERS = ("mlis", "coverage", "answered")

_RETRY = "run it again with `inspect eval-retry`"


@dataclass(frozen=True)
class LoggedForecast:
    """Holds one sample's forecast, as it was read when it was made.

    Attributes:
        sample: The sample's summary, less its input, metadata and scores, which fill memory.
        record: Its metadata.
        question: What was asked, with the answer that the log holds, if any.
        forecast: What was answered.
        activity: The scorer's counts of what the model did.
        logged: The values that the log holds under our scorers' names.
    """

    sample: EvalSampleSummary
    record: SampleRecord
    question: Question
    forecast: Forecast
    activity: dict[str, Any]
    logged: Mapping[str, object]

    @property
    def made_on(self) -> date | None:
        """Return the UTC day on which the log says that the forecast was finished."""
        return utc_day(self.sample.completed_at) if self.sample.completed_at else None

    @property
    def timing(self) -> str:
        """Return "live" if the forecast predates its period, or else "late"; "" if not open."""
        if not self.record.is_open:
            return ""
        asked = self.question.model_copy(update={"answer": None})
        return "live" if self.made_on and asked.is_upcoming(self.made_on) else "late"

    @property
    def days_after_cutoff(self) -> float:
        """Return how long after its cutoff an open question was forecast, or else NaN."""
        if not (self.record.is_open and self.made_on and self.question.cutoff):
            return math.nan
        return max((self.made_on - self.question.cutoff).days, 0)

    @cached_property
    def usage(self) -> ModelUsage:
        """Return the tokens of all the sample's calls. Those of the output include reasoning."""
        return sum(self.sample.model_usage.values(), ModelUsage())

    @property
    def input_tokens(self) -> int:
        """Return the tokens that were sent, whether cached or not."""
        return tokens_of(self.usage)[0]

    def cost(self, prices: Prices | None, day: date) -> float:
        """Return the sample's cost in dollars on a day, or NaN where a price is unknown."""
        costs = (cost_of(*used, prices, day) for used in self.sample.model_usage.items())
        return math.fsum(math.nan if cost is None else cost for cost in costs)


def read_forecasts(log: Log, count_errors: bool = False) -> list[LoggedForecast]:
    """Return every forecast of a run, or raise a `ValueError` that says why it can't be ranked.

    With `count_errors`, a sample that ended in an error is a forecast with no answer.
    """
    try:
        samples = read_eval_log_sample_summaries(log.header.location)
    except Exception as error:
        raise ValueError(unreadable_reason(error)) from error
    _check_finished(log, samples, count_errors)
    places = {id: place for place, id in enumerate(log.header.eval.dataset.sample_ids or [])}
    samples.sort(key=lambda sample: (sample.epoch, places.get(sample.id, 0)))
    forecasts = [_read_forecast(sample, log) for sample in samples]
    inputs = {forecast.record.inputs for forecast in forecasts}
    if log.is_ours and inputs != {log.record.inputs or first_format_inputs(vars(log.record))}:
        raise ValueError("its questions or index changed between attempts; start it afresh")
    if len({(one.record.confidence, one.record.asks_quantiles) for one in forecasts}) > 1:
        raise ValueError("its samples are scored at different levels; run each level apart")
    return forecasts


def _check_finished(log: Log, samples: list[EvalSampleSummary], count_errors: bool) -> None:
    header = log.header
    if header.invalidated:
        raise ValueError(f"some of its samples were invalidated; {_RETRY}")
    if header.error and not samples:
        cause = header.error.message.partition("\n")[0][:300]
        raise ValueError(f"it stopped before its first question: {cause}")
    expected = len(header.eval.dataset.sample_ids or []) * (header.eval.config.epochs or 1)
    errors = [sample.error for sample in samples if sample.error]
    was_stopped = header.error or any("CancelledError" in error for error in errors)
    if was_stopped or header.status not in ("success", "error"):
        cause = f" ({header.error.message[:300]})" if header.error else ""
        raise ValueError(f"it is unfinished, with the status {header.status!r}{cause}; {_RETRY}")
    if not samples or len(samples) < expected:
        raise ValueError(f"it holds {len(samples):,} of its {expected:,} samples")
    if errors and not count_errors:
        raise ValueError(
            f"it is unfinished: {len(errors):,} of its {len(samples):,} samples ended in an "
            f"error; {_RETRY}, or count them as unanswered with --count-errors"
        )


def _read_forecast(sample: EvalSampleSummary, log: Log) -> LoggedForecast:
    record = SampleRecord.read(sample.metadata)
    if not log.is_ours and log.uses_wis:
        record = record.model_copy(update={"asks_quantiles": True})
    target, logged = "".join(sample.target), {}
    if sample.error:
        truth, stored = parse_number(target, record.unit) if target else None, {}
    else:
        needed = _needed_scorers(record, target, log)
        scores = _scores(sample, needed)
        first = scores[needed[0]]
        # Someone else's task may have a scorer of its own under one of our names.
        own = (name for name in scores if log.is_ours or scores[name].answer == first.answer)
        logged = {name: scores[name].value for name in own if name in (*SCORERS, "wis")}
        stored = first.metadata or {}
        if not {"lower", "upper", "truth"} <= stored.keys():
            raise ValueError("its scores hold no interval; score it again with our scorers")
        truth = stored["truth"]
    words = sample.description or (sample.input if isinstance(sample.input, str) else "")
    question = record.as_question(truth, str(sample.id), words)
    summary = sample.model_copy(update={"input": "", "metadata": {}, "scores": None})
    return LoggedForecast(summary, record, question, _forecast(stored, record), stored, logged)


def _forecast(stored: dict[str, Any], record: SampleRecord) -> Forecast:
    """Return the quantiles in a score's metadata. Logs of the first two formats have bounds."""
    if "quantiles" in stored or stored.get("lower") is None:
        return record.as_forecast(stored.get("quantiles", []))
    bounds = stored["lower"], stored["upper"]
    return record.as_forecast(list(zip(interval_levels(record.confidence), bounds, strict=True)))


def _needed_scorers(record: SampleRecord, target: str, log: Log) -> tuple[str, ...]:
    """Return the scorers that a sample must have. The first one stores the forecast."""
    if (record.is_open or record.is_void) and not target:
        return ("answered",)
    if log.is_ours:
        return SCORERS
    return ("wis",) if log.uses_wis else ("mlis",)


def _scores(sample: EvalSampleSummary, needed: tuple[str, ...]) -> dict[str, Score]:
    # Scoring again appends mlis1, mlis2 and so on. The last counts.
    scores = {
        re.sub(r"^quantsight_tasks/|\d+$", "", name): score
        for name, score in (sample.scores or {}).items()
    }
    if missing := [name for name in needed if name not in scores]:
        raise ValueError(f"it has no {' or '.join(missing)} scores; add them with `inspect score`")
    if len({scores[name].answer for name in needed}) > 1:
        raise ValueError("its scorers read different answers; score it again with all three")
    return scores
