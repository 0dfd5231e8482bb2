"""The reference forecast beside the baseline's agentic run, and statsmodels' ETS and Theta.

Usage: python -m benchmarks.reference [SET] [--data-dir DIR] [--sample N]

SET is a bundled set or a folder written by `quantsight questions from-series`. ETS and Theta are
slow, so they get a seeded sample of its questions, and the reference is made again from the same
histories for that comparison.
"""

import argparse
import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

import inspect_ai
import numpy as np

from benchmarks.measuring import Result, report
from benchmarks.textbook_forecasts import ets_interval, theta_interval
from quantsight_tasks import agentic, log_interval_score
from quantsight_tasks.analysis import load_results
from quantsight_tasks.authoring.series.fetching import read_archives
from quantsight_tasks.authoring.series.history import History
from quantsight_tasks.authoring.series.loading import load_catalogue
from quantsight_tasks.authoring.series.reference import reference_interval
from quantsight_tasks.forecasting.baseline import BASELINE
from quantsight_tasks.parsing.replies import Interval
from quantsight_tasks.questions.sets import load_set
from quantsight_tasks.scoring.distribution import reference_quantiles

DATA_DIR = Path(__file__).resolve().parents[2] / "shared" / "data" / "series"
MAX_FITTING_SECONDS = 600


def mlis(questions, intervals):
    return fmean(
        log_interval_score(interval.lower, interval.upper, q.answer, log_floor=q.log_floor)
        for q, interval in zip(questions, intervals, strict=True)
    )


def coverage(questions, intervals):
    pairs = zip(questions, intervals, strict=True)
    return fmean(interval.lower <= q.answer <= interval.upper for q, interval in pairs)


def beside_baseline(name, questions):
    stored = [Interval(q.reference_lower, q.reference_upper) for q in questions]
    held = coverage(questions, stored)
    yield Result("Reference's coverage", held, ">=", 0.87, f"{len(questions):,} questions")
    yield Result("Reference's coverage", held, "<=", 0.93)
    run = baseline_run(agentic(questions=name))
    ours, theirs = mlis(questions, stored), run["mlis"].mean()
    detail = f"{ours:.3f} against {theirs:.3f}, whose coverage is {run['coverage'].mean():.1%}"
    yield Result("Reference's MLIS over the baseline's", ours / theirs, "<=", 0.8, detail)


def with_quantiles(name, questions):
    truths = np.array([q.answer for q in questions])
    nine = np.array(
        [reference_quantiles(q.reference_lower, q.reference_upper, q.log_floor) for q in questions]
    )
    held = [np.mean((nine[:, n] <= truths) & (truths <= nine[:, -1 - n])) for n in (3, 2, 1, 0)]
    run = baseline_run(agentic(questions=name, quantiles=True))
    ours, theirs = run["reference_wis"].mean(), run["wis"].mean()
    shares = ", ".join(f"{share:.1%}" for share in held)
    detail = f"{ours:.3f} against {theirs:.3f}; its 50, 80, 90 and 95% intervals hold {shares}"
    yield Result("Reference's WIS over the baseline's", ours / theirs, "<=", 1, detail)


def baseline_run(task):
    with tempfile.TemporaryDirectory() as logs:
        inspect_ai.eval(task, model=BASELINE, log_dir=logs, display="none", log_realtime=False)
        return load_results(logs)


def forecast_inputs(questions, data_dir):
    """Yield each question with the history, target and step that a forecasting method takes."""
    sources = load_catalogue(only=sorted({q.series.partition(".")[0] for q in questions}))
    cutoff = questions[0].cutoff
    by_source, _ = read_archives(sources, data_dir, lambda one: History(one).known_on(cutoff))
    by_id = {known.series.id: known for own in by_source for known in own}
    for question in questions:
        if (known := by_id.get(question.series)) and len(known.comparable) >= 3:
            figures = {figure.end: figure.value for figure in known.comparable}
            yield question, (figures, question.resolution_date, known.series.measure.step)


def beside_textbook_methods(sample, data_dir):
    questions, inputs = zip(*forecast_inputs(sample, data_dir), strict=True)
    start = time.process_time()
    references = [reference_interval(*one) for one in inputs]
    milliseconds = 1000 * (time.process_time() - start) / len(inputs)
    for name, method in (("Theta", theta_interval), ("ETS", ets_interval)):
        start, intervals = time.process_time(), []
        for one in inputs:
            intervals.append(method(*one))
            if time.process_time() - start > MAX_FITTING_SECONDS:
                break
        done = questions[: len(intervals)]
        ours, theirs = mlis(done, references[: len(done)]), mlis(done, intervals)
        detail = (
            f"{ours:.3f} against {theirs:.3f}, whose coverage is {coverage(done, intervals):.1%}; "
            f"{len(done)} questions; {milliseconds:.1f} ms each against "
            f"{1000 * (time.process_time() - start) / len(done):.0f}"
        )
        yield Result(f"Reference's MLIS over {name}'s", ours / theirs, "<=", 1, detail)


def results(name, data_dir, sample_size):
    questions = load_set(name).questions
    if any(question.reference_lower is None for question in questions):
        sys.exit(f"{name} holds no reference forecasts.")
    yield from beside_baseline(name, questions)
    yield from with_quantiles(name, questions)
    if data_dir.is_dir():
        sample = random.Random(0).sample(questions, min(sample_size, len(questions)))
        yield from beside_textbook_methods(sample, data_dir)
    else:
        print(f"ETS and Theta were not run: there is no {data_dir}. Give --data-dir.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", nargs="?", default="world-2025")
    parser.add_argument("--data-dir", type=Path, default=DATA_DIR)
    parser.add_argument("--sample", type=int, default=300)
    arguments = parser.parse_args()
    sys.exit(report(results(arguments.set, arguments.data_dir, arguments.sample)))
