"""The leaderboard's arithmetic, on made-up scores."""

import statistics

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.league_ranks import season
from quantsight_tasks.analysis.columns import AT_LEVEL
from quantsight_tasks.league.leaderboard import who_leads
from quantsight_tasks.league.standings import calibration, skill_over_time, standings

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
    # Two rounds in common are too few to tell c from b.
    assert board.loc["c", ["rank", "best_rank", "worst_rank"]].tolist() == [4, 3, 4]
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


def test_sources_of_one_week_are_one_cluster():
    results, _ = board_of({"a": (0.1, ALL)})
    _, board, pairs = standings(results.assign(round=results["round"] // 3), 50)
    assert board.filter(like="_low").isna().all(axis=None)
    assert pairs["apart"].tolist() == [False]


def test_a_lucky_week_in_every_source_is_not_skill():
    results, _ = board_of({"a": (1, ALL)})
    luck = np.where((results["name"] == "a") & (results["round"] == 1), 0.1, 1)
    _, board, pairs = standings(
        results.assign(scaled_wis=results["reference_scaled_wis"] * luck), 50
    )
    assert board.loc[0, "relative_skill"] < 0.95 < 1 < board.loc[0, "relative_skill_high"]
    assert (pairs["apart"].tolist(), board["worst_rank"].tolist()) == ([False], [2, 2])


def test_errors_are_those_of_leaving_out_each_source_round_and_cell():
    results = season(np.random.default_rng(1), {"a": (0.8, ALL)}, weekly_form=0.2)
    own = results.query("name == 'a'")

    def variance(by):
        sums = own.groupby(by)[["scaled_wis", "reference_scaled_wis"]].sum().to_numpy()
        ratios = np.log(np.divide(*(sums.sum(0) - sums).T) / np.divide(*sums.sum(0)))
        return (len(sums) - 1) * np.mean(ratios**2)

    error = np.sqrt(variance("cluster") + variance("round") - variance(["cluster", "round"]))
    row = standings(results, 50).board.set_index("entrant").loc["a"]
    for figure in ("reference_ratio", "relative_skill"):
        margin = np.log(row[f"{figure}_high"] / row[figure])
        assert margin == pytest.approx(stats.t.ppf(0.975, len(ALL) - 1) * error)


def test_a_rank_lies_in_its_range_where_a_head_to_head_goes_the_other_way():
    results, _ = board_of({"a": (1, ALL), "b": (1, range(6))})
    is_a, is_early = results["name"] == "a", results["round"] < 6
    levels = np.select([is_a & is_early, is_a, results["name"] == "b"], [0.8, 0.01, 0.79], 1)
    _, board, pairs = standings(results.assign(scaled_wis=levels), 50)
    assert board["entrant"].tolist() == ["a", "b", "reference"]
    assert (pairs.loc[0, "score_ratio"] > 1, pairs.loc[0, "apart"]) == (True, True)
    assert board["rank"].between(board["best_rank"], board["worst_rank"]).all()


def test_a_missed_round_is_as_if_it_was_never_entered():
    results, _ = board_of({"a": (0.8, ALL), "b": (0.7, ALL), "never": (1, [0])})
    missed = results.eval("(name == 'b' and round == 3) or name == 'never'")
    board = standings(results.assign(missed=missed), 50).board
    assert board.pop("rounds_missed").tolist() == [1, 0, 0, 12]
    without = standings(results[~missed], 50).board
    pd.testing.assert_frame_equal(board[:3], without.drop(columns="rounds_missed"))


@pytest.mark.parametrize("seed", range(8))
def test_two_that_met_in_one_round_keep_narrow_intervals(seed):
    results = season(np.random.default_rng(seed), {"a": (1, range(6)), "b": (1, range(5, 12))})
    levels = results["name"].map({"reference": 1, "a": 0.5, "b": 2})
    board = standings(results.assign(scaled_wis=results["reference_scaled_wis"] * levels), 50).board
    assert board["relative_skill_low"].dropna().tolist() == pytest.approx([0.5, 2])


def test_skill_over_time_is_the_leaderboard_after_each_round():
    results, _ = board_of({"a": (0.8, ALL), "late": (0.6, range(6, 12)), "few": (9, [3])})
    chart = skill_over_time(standings(results, 150)).set_index(["round", "entrant"])
    for last in (0, 5, 6, 11):
        board = standings(results.query("round <= @last and name != 'few'"), 1).board
        wanted = board.set_index("entrant")["relative_skill"].to_dict()
        assert chart["relative_skill"][last].to_dict() == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("entrants", "said"),
    [
        ({"a": (0.3, ALL), "b": (0.8, ALL)}, "over every ranked entrant is beyond noise"),
        ({"a": (0.3, ALL), "b": (0.3, ALL)}, "could still be noise"),
        ({"a": (0.1, range(6)), "b": (0.8, range(6, 12))}, "lead over b could still be noise"),
        ({"a": (0.1, range(4)), "b": (0.8, ALL)}, "too early to tell"),
        ({"a": (3, ALL)}, "The statistical reference leads"),
        ({}, "Nobody but the reference is ranked"),
    ],
)
def test_a_lead_is_beyond_noise_only_where_every_rival_is_beaten(entrants, said):
    assert said in who_leads(standings(board_of(entrants)[0], 50), 50)


def test_a_closed_round_with_no_entry_is_missed_once_an_entrant_has_joined():
    results, _ = board_of({"gappy": (1, [2, 3, 6]), "late": (1, range(9, 12))})
    missed = standings(results, 50, open_rounds=[11]).board.set_index("entrant")["rounds_missed"]
    assert missed.to_dict() == {"reference": 0, "gappy": 6, "late": 0}


def test_coverage_has_one_interval_wherever_it_is_shown():
    results, _ = board_of({"a": (1, ALL)})
    # Whole rounds miss together, which an interval by source alone would not see.
    results["coverage"] = (results["round"] > results["round"].min()).astype(float)
    results["truth"] = 1 + 9 * (1 - results["coverage"])
    results[list(AT_LEVEL.values())] = np.linspace(0, 2, 9)
    ends = ["coverage", "coverage_low", "coverage_high"]
    row = standings(results, 50).board.set_index("entrant").loc["a", ends]
    levels = calibration(results).set_index(["name", "confidence"])
    assert list(levels.loc[("a", 0.9), ends]) == pytest.approx(list(row))
    assert row["coverage_low"] < 0.7
