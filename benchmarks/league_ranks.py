"""Simulate seasons of a league, to see whether its leaderboard is fair.

A season has 12 weeks of 100 questions from 25 sources of unequal size. Weeks differ in how far
their outcomes move, each source's questions move together, and each entrant has its own lasting
strength in each source. A forecaster of level 0.8 errs by 0.8 times as much as the reference.
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.measuring import Result, report
from quantsight_tasks.analysis.results import CAP
from quantsight_tasks.league.standings import compare_entrants
from quantsight_tasks.progress import progress
from quantsight_tasks.replies.intervals import LEVELS
from quantsight_tasks.scores import weighted_interval_score

WEEKS, QUESTIONS, SOURCES, SEASONS = 12, 100, 25, 1000
ALL, EASY = range(WEEKS), range(0, WEEKS, 3)
Z = stats.norm.ppf(LEVELS)


def season(rng, entrants, weekly_form=0.0):
    """Return the results of the reference and of `entrants`, each given as its level and weeks."""
    week = np.repeat(ALL, QUESTIONS)
    sizes = 1 / np.sqrt(np.arange(1, SOURCES + 1))
    source = rng.choice(SOURCES, len(week), p=sizes / sizes.sum())
    spread = np.where(np.isin(week, EASY), 0.3, 1) * rng.lognormal(0, 0.3, WEEKS)[week]

    def errors():
        return (rng.standard_t(5, (WEEKS, SOURCES))[week, source] + rng.normal(size=len(week))) / 2

    shared, tables = errors(), []
    for name, (level, weeks) in ({"reference": (1, ALL)} | entrants).items():
        form = rng.lognormal(0, 0.2, SOURCES)[source] * rng.lognormal(0, weekly_form, WEEKS)[week]
        scale = level * spread * form
        wis = weighted_interval_score(scale[:, None] * Z, scale * (shared + errors()), LEVELS)
        rows = pd.DataFrame({"round": week, "sample_id": range(len(week)), "cluster": source})
        tables.append(rows.assign(name=name, scaled_wis=wis.clip(max=CAP))[np.isin(week, weeks)])
    return pd.concat(tables).assign(
        reference_scaled_wis=tables[0]["scaled_wis"],
        **dict.fromkeys(["coverage", "answered"], 1.0),
        **dict.fromkeys(["entrant_kind", "proof", "timing"], ""),
        status="resolved",
        missed=False,
    )


def results():
    rng, seen = np.random.default_rng(0), []
    pair = {"a": (0.8, ALL), "b": (0.8, ALL)}
    field = pair | {"easy": (0.8, EASY), "late": (0.8, range(6, WEEKS))}
    ten = {str(number): (0.8, ALL) for number in range(10)}
    with progress("Seasons", SEASONS) as advance:
        for _ in range(SEASONS):
            scores = season(rng, field, weekly_form=0.1)
            means, skill = scores.groupby("name")["scaled_wis"].mean(), board_of(scores, field)
            # One skip of b's, in a hard week, which "easy" didn't enter.
            scores.loc[(scores["name"] == "b") & (scores["sample_id"] == 100), "scaled_wis"] = CAP
            seen.append(
                {
                    "mean": means["easy"] / means["a"],
                    "skill": easy_over_steady(skill),
                    "skip": easy_over_steady(board_of(scores, field)) / easy_over_steady(skill),
                    "holds": skill.loc["a", "relative_skill_low"]
                    < 0.8
                    < skill.loc["a", "relative_skill_high"],
                    "two": are_apart(rng, pair, 0),
                    "form": are_apart(rng, pair, 0.1),
                    "four": are_apart(rng, field, 0.1),
                    "ten": are_apart(rng, ten, 0.1),
                    "unequal": are_apart(rng, pair | {"b": (1, ALL)}, 0.1),
                }
            )
            advance(1)
    table = pd.DataFrame(seen)
    ratio, share = table[["mean", "skill", "skip"]].apply(stats.gmean), table.mean()
    detail = f"skill {ratio['skill']:.3f} times a steady equal's; mean score {ratio['mean']:.2f}"
    yield Result("Gain from joining only in easy weeks", 1 - ratio["skill"], "<=", 0.01, detail)
    yield Result("Loss from being absent when a rival skips", ratio["skip"] - 1, "<=", 0.01)
    yield Result("Two equal entrants called apart", share["two"], "<=", 0.07)
    yield Result("The same, where form varies by 10% a week", share["form"], "<=", 0.07)
    yield Result("Any two of four such equals called apart", share["four"], "<=", 0.07)
    yield Result("Any two of ten such equals called apart", share["ten"], "<=", 0.07)
    print(f"The 95% interval of relative skill holds the truth: {share['holds']:.3f}")
    print(f"An entrant called apart from one whose errors are 20% smaller: {share['unequal']:.3f}")


def board_of(scores, entrants):
    names = ["reference", *entrants]
    return compare_entrants(scores, names, names)[0]


def easy_over_steady(board):
    return board.loc["easy", "relative_skill"] / board.loc["a", "relative_skill"]


def are_apart(rng, entrants, weekly_form):
    names = list(entrants)
    return compare_entrants(season(rng, entrants, weekly_form), names, names)[1]["apart"].any()


if __name__ == "__main__":
    sys.exit(report(results()))
