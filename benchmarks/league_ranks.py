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
from quantsight_tasks.league.standings import compare_entrants
from quantsight_tasks.parsing.quantile_lines import LEVELS
from quantsight_tasks.progress import progress
from quantsight_tasks.scoring.distribution import NO_ANSWER_WIS
from quantsight_tasks.scoring.formulas import weighted_interval_score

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
        rows = {"round": week, "sample_id": range(len(week)), "cluster": source, "scaled_wis": wis}
        tables.append(pd.DataFrame(rows).assign(name=name)[np.isin(week, weeks)])
    return pd.concat(tables).assign(
        reference_scaled_wis=tables[0]["scaled_wis"],
        **dict.fromkeys(["coverage", "answered"], 1.0),
        **dict.fromkeys(["entrant_kind", "proof", "timing"], ""),
        status="resolved",
    )


def results():
    rng, seen = np.random.default_rng(0), []
    pair = {"a": (0.8, ALL), "b": (0.8, ALL)}
    field = pair | {"easy": (0.8, EASY), "late": (0.8, range(6, WEEKS))}
    with progress("Seasons", SEASONS) as advance:
        for _ in range(SEASONS):
            scores = season(rng, field)
            means = scores.groupby("name")["scaled_wis"].mean()
            skill = compare_entrants(scores, ["reference", *field])[0].set_index("entrant")
            # One unreadable reply of b's, in a hard week, to a question whose scale is 0.05.
            scores.loc[(scores["name"] == "b") & (scores["sample_id"] == 100), "scaled_wis"] = (
                NO_ANSWER_WIS / 0.05
            )
            slipped = compare_entrants(scores, ["reference", *field])[0].set_index("entrant")
            seen.append(
                {
                    "mean": means["easy"] / means["a"],
                    "skill": easy_over_steady(skill),
                    "slipped": easy_over_steady(slipped),
                    "holds": skill.loc["a", "relative_skill_low"]
                    < 0.8
                    < skill.loc["a", "relative_skill_high"],
                    "two": are_apart(season(rng, pair), pair),
                    "four": are_apart(season(rng, field), field),
                    "form": are_apart(season(rng, pair, weekly_form=0.1), pair),
                }
            )
            advance(1)
    table = pd.DataFrame(seen)
    ratio, share = table[["mean", "skill", "slipped"]].apply(stats.gmean), table.mean()
    detail = f"skill {ratio['skill']:.3f} times a steady equal's; mean score {ratio['mean']:.2f}"
    yield Result("Gain from joining only in easy weeks", 1 - ratio["skill"], "<=", 0.01, detail)
    yield Result("Two equal entrants called apart", share["two"], "<=", 0.07)
    yield Result("Any two of four equal entrants called apart", share["four"], "<=", 0.07)
    print(f"The 95% interval of relative skill holds the truth: {share['holds']:.3f}")
    print(f"Two called apart, with 10% of weekly form across all sources: {share['form']:.3f}")
    print(f"Skill over an equal's, of one who missed a rival's no-answer: {ratio['slipped']:.3f}")


def easy_over_steady(board):
    return board.loc["easy", "relative_skill"] / board.loc["a", "relative_skill"]


def are_apart(scores, entrants):
    return compare_entrants(scores, list(entrants))[1]["apart"].any()


if __name__ == "__main__":
    sys.exit(report(results()))
