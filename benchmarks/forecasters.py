"""Forecasters for the report's benchmarks: the baseline's real intervals, and made-up variants."""

import json

import numpy as np
import pandas as pd

from quantsight_tasks.analysis.statistics import on_log_scale
from quantsight_tasks.baseline import (
    background_figure,
    interval_from_figure,
    interval_from_history,
    period_asked,
)
from quantsight_tasks.files.bulletins import bulletin_figures
from quantsight_tasks.records import Forecast
from quantsight_tasks.scores import (
    NO_ANSWER_PENALTY,
    log_interval_score,
    score,
    smooth_exp,
)

# A normal 90% interval is this many standard deviations wide.
WIDTH_IN_DEVIATIONS = 3.29


def baseline_rows(question_set):
    """Return the baseline's scored intervals from each series' bulletins, and from backgrounds.

    They are what its agentic run gives where every search succeeds, and what its context run gives.
    """
    histories = {}
    for line in question_set.corpus.read_text(encoding="utf-8").splitlines():
        bulletin = json.loads(line)
        figures = bulletin_figures(bulletin["text"])
        histories.setdefault(f"about {bulletin['title'].lower()}. ", {}).update(figures)
    searching, reading = [], []
    for question in question_set.questions:
        prompt = f"Question: {question.question}\n\nBackground: {question.background}"
        subject = prompt.lower()
        history = next((found for about, found in histories.items() if about in subject), {})
        interval = interval_from_figure(background_figure(prompt), 0.9)
        reading.append(_row(question, interval))
        if len(history) > 1 and (target := period_asked(prompt)):
            interval = interval_from_history(history, target, 0.9)
        searching.append(_row(question, interval))
    return pd.DataFrame(searching), pd.DataFrame(reading)


def _row(question, interval):
    forecast = {"truth": question.answer, "lower": interval.lower, "upper": interval.upper}
    return (
        question.model_dump() | forecast | score(Forecast.of_interval(interval), question)._asdict()
    )


def variant(run, name, seed, stretch=1.0, noise=0.5, refusals=0.0):
    """Return a run like `run`, with its intervals stretched, moved at random and partly refused.

    `noise` is the spread of the moves, in the standard deviations that each interval implies.
    """
    rng = np.random.default_rng(seed)
    lower, upper = on_log_scale(run, "lower", "upper")
    moves = noise * (upper - lower) / WIDTH_IN_DEVIATIONS * rng.normal(size=len(run))
    middle, reach = (lower + upper) / 2 + moves, stretch * (upper - lower) / 2
    lower, upper = (smooth_exp(middle + side * reach, run["log_floor"]) for side in (-1, 1))
    scores = log_interval_score(lower, upper, run["truth"], log_floor=run["log_floor"])
    answered = rng.random(len(run)) >= refusals
    mlis = np.where(answered, scores, NO_ANSWER_PENALTY)
    return run.assign(
        **dict.fromkeys(["run", "model", "name", "forecaster"], name),
        lower=np.where(answered, lower, np.nan),
        upper=np.where(answered, upper, np.nan),
        answered=answered.astype(float),
        coverage=(answered & (lower <= run["truth"]) & (run["truth"] <= upper)).astype(float),
        mlis=mlis,
        scaled_mlis=mlis * run["scaled_mlis"] / run["mlis"],
    )
