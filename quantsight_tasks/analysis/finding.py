"""A leaderboard's result, in a few sentences."""

import math
from typing import Any

import pandas as pd

from quantsight_tasks.analysis.display import cell
from quantsight_tasks.analysis.naming import level_text
from quantsight_tasks.scoring.uncertainty import MIN_CLUSTERS


def finding(leaderboard: pd.DataFrame) -> list[str]:
    runs: list[Any] = leaderboard.to_dict("records")
    best, target = runs[0], runs[0]["confidence"]
    scores = "has the lowest MLIS," if len(runs) > 1 else "has an MLIS of"
    sentences = [
        f"{best['name']} {scores} {cell(best, 'mlis')}. Its {level_text(target)} intervals held "
        f"the truth {cell(best, 'coverage')} of the time."
    ]
    if math.isnan(best["mlis_low"]):
        sentences.append(
            f"With fewer than {MIN_CLUSTERS} clusters of questions, no figure has an error bar."
        )
    else:
        sentences += [_lead(runs), _calibration(runs, target)]
    if exposed := [run["name"] for run in runs if run["contamination"] == "contaminated"]:
        sentences.append(f"May have been trained on data after the cutoff: {', '.join(exposed)}.")
    return [sentence for sentence in sentences if sentence]


def _lead(runs: list[Any]) -> str:
    rivals = runs[0]["worst_rank"] - 1
    if len(runs) == 1:
        return ""
    if not rivals:
        return "Its lead over every other model is beyond the noise."
    others = "the other model" if len(runs) == 2 else f"{rivals} of the {len(runs) - 1} others"
    return f"Its lead over {others} is within the noise."


def _calibration(runs: list[Any], target: float) -> str:
    short = sum(run["coverage_high"] < target for run in runs)
    if len(runs) > 1:
        return f"Clearly short of the target, and so overconfident: {short} of {len(runs)} models."
    if runs[0]["coverage_low"] > target:
        return "That is clearly above the target: its intervals are wider than they need be."
    if short:
        return "That is clearly short of the target: it is overconfident."
    return "That is within the noise of the target."
