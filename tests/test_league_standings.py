"""The leaderboard's arithmetic, on made-up scores."""

import statistics

import numpy as np
import pandas as pd
import pytest

from benchmarks.league_ranks import season
from quantsight_tasks.league.standings import standings

ALL = range(12)


def board_of(entrants, min_resolved=50):
    results = season(np.random.default_rng(0), entrants)
    return results, standings(results, min_resolved).board.set_index("entrant")


def test_relative_skill_is_the_geometric_mean_of_pairwise_ratios():
    results, board = board_of({"a": (0.8, ALL), "b": (0.6, range(6, 12)), "c": (2, range(8))})
    scores = results.pivot(index=["round", "sample_id"], columns="name", values="scaled_wis")

    def skill(name):
        pairs = (pd.concat([scores[name], scores[one]], axis=1).dropna() for one in scores)
        return statistics.geometric_mean(p.iloc[:, 0].mean() / p.iloc[:, 1].mean() for p in pairs)

    wanted = {name: skill(name) / skill("reference") for name in ("b", "a", "reference", "c")}
    assert board["relative_skill"].to_dict() == pytest.approx(wanted)
    assert list(board.index) == list(wanted)
    assert board.loc["c", ["rank", "best_rank", "worst_rank"]].tolist() == [4, 4, 4]
    assert (
        board.loc["a", "relative_skill_low"] < wanted["a"] < board.loc["a", "relative_skill_high"]
    )


def test_it_is_no_gain_never_to_have_met_the_best():
    entrants = {"best": (0.1, range(6)), "always": (0.8, ALL), "later": (0.8, range(6, 12))}
    results, levels = (
        board_of(entrants)[0],
        {"reference": 1, "best": 0.1, "always": 0.8, "later": 0.8},
    )
    exact = results.assign(scaled_wis=results["reference_scaled_wis"] * results["name"].map(levels))
    board = standings(exact, 50).board.set_index("entrant")
    assert board["relative_skill"].to_dict() == pytest.approx(levels)


def test_an_entrant_that_is_not_ranked_moves_nobody():
    results, board = board_of({"a": (0.8, ALL), "b": (0.8, range(6)), "wild": (50, [11])}, 150)
    without = standings(results.query("name != 'wild'"), 150).board
    assert board["relative_skill"].dropna().tolist() == without["relative_skill"].tolist()
    assert pd.isna(board.loc["wild", "rank"])


def test_weeks_of_one_source_are_one_cluster():
    results, _ = board_of({"a": (0.1, ALL)})
    _, board, pairs = standings(results.assign(cluster="one"), 50)
    assert board["relative_skill_low"].isna().all()
    assert (board["rank"].tolist(), pairs["apart"].tolist()) == ([1, 2], [False])
