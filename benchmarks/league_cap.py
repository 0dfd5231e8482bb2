"""The share of real forecasts whose scaled WIS reaches a league's cap.

Give a checkout of cdcepi/FluSight-forecast-hub. Its forecasts of flu admissions in the 2024-25
season, one to three weeks ahead, are scaled by our reference. That is made from the figures as they
stand in the checkout, up to the week before each forecast.
"""

import sys
from datetime import date, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from quantsight_tasks import load_questions
from quantsight_tasks.analysis.results import CAP
from quantsight_tasks.records import Forecast
from quantsight_tasks.replies.intervals import LEVELS
from quantsight_tasks.scores import (
    MIN_REFERENCE_WIDTH,
    reference_quantiles,
    score,
    smooth_log,
    weighted_interval_score,
)
from quantsight_tasks.series.reference import reference_interval

FIRST, LAST = "2024-11-23", "2025-05-31"
KEY = ["location", "reference_date", "target_end_date"]


def hub_scores(hub):
    figures = pd.read_csv(hub / "target-data/target-hospital-admissions.csv", dtype=str).dropna()
    figures = figures.assign(date=figures["date"].map(date.fromisoformat)).astype({"value": float})
    truths = figures.set_index(["location", "date"])["value"].sort_index()

    @cache
    def truth_and_width(place, made, ends):
        made, ends = map(date.fromisoformat, (made, ends))
        history = truths[place][: made - timedelta(days=7)].to_dict()
        bounds = reference_interval(history, ends, 1)
        truth = truths[place].get(ends, np.nan)
        truth, lower, upper = smooth_log([truth, bounds.lower, bounds.upper], 1)
        return truth, max(upper - lower, MIN_REFERENCE_WIDTH)

    for path in sorted(hub.glob("model-output/*/*.csv")):
        if not FIRST <= path.name[:10] <= LAST:
            continue
        rows = pd.read_csv(path, dtype=str).query("target == 'wk inc flu hosp'")
        rows = rows[(rows["output_type"] == "quantile") & (rows["horizon"].astype(float) > 0)]
        rows = rows.astype({"output_type_id": float, "value": float})
        nine = rows.pivot_table("value", KEY, "output_type_id").reindex(columns=LEVELS).dropna()
        if len(nine):
            truth, width = np.transpose([truth_and_width(*key) for key in nine.index])
            scores = weighted_interval_score(smooth_log(nine, 1), truth, LEVELS) / width
            yield pd.DataFrame({"model": path.parent.name, "score": scores}).dropna()


def reference_score(question):
    bounds = question.reference_lower, question.reference_upper
    nine = Forecast.of_nine(reference_quantiles(*bounds, question.log_floor))
    return score(nine, question).scaled_wis


if __name__ == "__main__":
    for name in ("world-2025", "world-2026"):
        own = np.array([reference_score(question) for question in load_questions(name)])
        print(f"The reference on {name}: {sum(own >= CAP)} of {len(own):,}; mean {own.mean():.2f}")
    scores = pd.concat(hub_scores(Path(sys.argv[1])))
    capped = scores["score"] >= CAP
    by_model = capped.groupby(scores["model"]).mean()
    print(f"The hub's {len(by_model)} models: {capped.mean():.2%} of {len(capped):,}")
    print(f"Its median model: {by_model.median():.2%}; its worst: {by_model.max():.2%}")
