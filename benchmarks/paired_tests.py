"""How often the sign-flip test calls equal models apart, and `compare` fails one of them.

Each trial draws 200 questions of a bundled set, and six forecasters that differ by chance alone.

Usage: python -m benchmarks.paired_tests [SET ...]
"""

import sys
from itertools import combinations

import numpy as np
import pandas as pd

from benchmarks.forecasters import baseline_rows, variant
from benchmarks.measuring import Result, report
from quantsight_tasks.analysis.compare import Pair, judge
from quantsight_tasks.analysis.statistics import ALPHA, holm, sign_flip_test
from quantsight_tasks.questions import load_set

TRIALS = 300
EQUAL_MODELS = 6
# Two standard errors of a rate near `ALPHA`, over so many trials.
ALARM_MARGIN = 2 * (ALPHA * (1 - ALPHA) / TRIALS) ** 0.5


def false_alarms(run, count):
    """Return how often equal models are called apart, fail the gate, or are doubted by it."""
    rng, apart, failed, doubted = np.random.default_rng(0), [], [], []
    for _ in range(TRIALS):
        asked = run.sample(count, random_state=rng)
        runs = [variant(asked, "equal", seed) for seed in rng.integers(2**32, size=EQUAL_MODELS)]
        gaps = pd.DataFrame([one["mlis"] - other["mlis"] for one, other in combinations(runs, 2)])
        totals = gaps.T.groupby(asked["cluster"]).sum()
        apart.append(holm(sign_flip_test(totals, "two-sided")).min() <= ALPHA)
        (verdict,) = judge([Pair(runs[0], runs[1], 0.9)])
        failed.append(bool(verdict.failed))
        doubted.append(bool(verdict.doubtful_clusters))
    return np.mean(apart), np.mean(failed), np.mean(doubted)


def results(set_names):
    for set_name in set_names:
        run, _ = baseline_rows(load_set(set_name))
        alarms = ("called apart", "failed", "given no pass without failing")
        for what, rate in zip(alarms, false_alarms(run, 200), strict=True):
            yield Result(f"{set_name}: equal models {what}", rate, "<=", ALPHA + ALARM_MARGIN)


if __name__ == "__main__":
    sys.exit(report(results(sys.argv[1:] or ("world-2025", "world-2026"))))
