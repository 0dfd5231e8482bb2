"""How often the report's 95% intervals really hold. There is no target: the figures are stated.

A bundled set stands for the population. Each trial draws as many clusters as the set has, with
replacement, and checks whether the interval from that draw holds the whole set's figure.

Usage: python -m benchmarks.interval_coverage [SET ...]
"""

import sys

import numpy as np
import pandas as pd

from benchmarks.forecasters import baseline_rows, variant
from quantsight_tasks.analysis.statistics import ratio_interval, share_interval
from quantsight_tasks.questions import load_set
from quantsight_tasks.scores import cluster_totals

TRIALS = 500


def figures(searching, reading):
    """Yield the kind, name, numerator and denominator of each figure that the report gives."""
    runs = {
        "baseline": searching,
        "context": reading,
        "noisy": variant(searching, "noisy", 1),
        "overconfident": variant(searching, "overconfident", 2, stretch=0.4),
        "cautious": variant(searching, "cautious", 3, stretch=2),
        "refusing": variant(searching, "refusing", 4, refusals=0.02),
    }
    ones = np.ones(len(searching))
    yield "shares", "answered, refusing", runs["refusing"]["answered"], ones
    for name, run in runs.items():
        yield "shares", f"coverage, {name}", run["coverage"], ones
        yield "means", f"MLIS, {name}", run["mlis"], ones
        if run["reference_mlis"].notna().all():
            yield "means", f"scaled MLIS, {name}", run["scaled_mlis"], ones
            yield (
                "ratios",
                f"skill against the reference, {name}",
                run["mlis"],
                run["reference_mlis"],
            )
        if run is not searching:
            yield "ratios", f"skill against the baseline, {name}", run["mlis"], searching["mlis"]
            gaps = run["coverage"] - searching["coverage"]
            yield "paired shares", f"coverage, {name} less baseline", gaps, ones
            for score in ("mlis", "scaled_mlis"):
                if (gaps := run[score] - searching[score]).notna().all():
                    yield "paired means", f"{score}, {name} less baseline", gaps, ones


def share_held(method, above, below, draws):
    low, high = np.array([method(above[draw], below[draw]) for draw in draws]).T
    ratio = above.sum() / below.sum()
    return ((low <= ratio) & (ratio <= high)).mean()


def coverage_by_kind(set_name):
    searching, reading = baseline_rows(load_set(set_name))
    clusters = searching["cluster"].nunique()
    draws = np.random.default_rng(0).integers(clusters, size=(TRIALS, clusters))
    rows = []
    for kind, name, above, below in figures(searching, reading):
        method = share_interval if kind == "shares" else ratio_interval
        totals = cluster_totals(searching["cluster"], above, below)
        rows.append({"kind": kind, "figure": name, "held": share_held(method, *totals, draws)})
    kinds = pd.DataFrame(rows).sort_values("held").groupby("kind")
    return kinds.agg(median=("held", "median"), least=("held", "min"), worst=("figure", "first"))


if __name__ == "__main__":
    for set_name in sys.argv[1:] or ("world-2025", "world-2026"):
        print(f"{set_name}\n{coverage_by_kind(set_name).round(3).to_string()}", flush=True)
