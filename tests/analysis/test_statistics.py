"""The intervals and tests, against other implementations and on populations that are known."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from quantsight_tasks.analysis.compare import Pair, judge
from quantsight_tasks.analysis.statistics import (
    holm,
    mean_gaps,
    mean_of,
    paired_tests,
    ratio_interval,
    share_interval,
    share_of,
    sign_flip_test,
    skill_of,
)

CLUSTERS = 40
SIZES = np.random.default_rng(0).integers(5, 35, CLUSTERS).astype(float)
SCORE = st.floats(0.01, 30)


@pytest.mark.parametrize("hits", [0, 1, 25, 49, 50])
def test_a_share_of_independent_questions_gets_the_exact_interval(hits):
    found = share_interval((np.arange(50) < hits).astype(float), np.ones(50))
    assert found == pytest.approx(tuple(stats.binomtest(hits, 50).proportion_ci()), abs=0.002)


@pytest.mark.parametrize("truth", [0.6, 0.9])
def test_a_shares_interval_holds_when_whole_clusters_fail_together(truth):
    rng = np.random.default_rng(1)
    hits = rng.binomial(SIZES.astype(int), rng.beta(truth, 1 - truth, (500, CLUSTERS)))
    low, high = np.array([share_interval(row, SIZES) for row in hits]).T
    assert ((low <= truth) & (truth <= high)).mean() >= 0.9


def test_with_many_even_clusters_the_interval_is_the_usual_one():
    values = np.random.default_rng(0).normal(size=2000)
    usual = stats.ttest_1samp(values, 0).confidence_interval()
    assert ratio_interval(values, np.ones(len(values))) == pytest.approx(tuple(usual), abs=0.004)


def test_the_sign_flip_test_counts_every_flip_of_a_few_clusters():
    totals = np.array([3, -1, 4, 1, -5, 9, 2, 0])
    sums = np.array(list(product([-1, 1], repeat=8))) @ totals
    assert sign_flip_test(totals[:, None], "greater") == (sums >= 13).mean()
    assert sign_flip_test(totals[:, None], "two-sided") == (np.abs(sums) >= 13).mean()


def test_each_of_hundreds_of_pairs_gets_its_own_p_value():
    totals = np.random.default_rng(0).integers(-9, 10, (8, 300))
    sums = np.array(list(product([-1, 1], repeat=8))) @ totals
    exact = (sums >= totals.sum(0)).mean(0)
    assert sign_flip_test(totals, "greater").tolist() == exact.tolist()


def test_a_pairs_p_value_does_not_depend_on_its_place():
    totals = np.random.default_rng(0).normal(size=(20, 300))
    backwards = sign_flip_test(totals[:, ::-1], "two-sided")
    assert sign_flip_test(totals, "two-sided").tolist() == backwards[::-1].tolist()


def test_a_clear_gap_survives_the_correction_for_hundreds_of_pairs():
    assert holm(sign_flip_test(np.ones((30, 300)), "two-sided")).max() <= 0.05


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
@settings(max_examples=10)
def test_holms_correction_is_that_of_statsmodels(p_values):
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


@given(st.lists(st.tuples(SCORE | st.just(1e6), SCORE), min_size=10, max_size=40))
def test_no_bound_lies_outside_what_the_data_could_give(scores):
    rows = pd.DataFrame(scores, columns=["mlis", "rival"]).assign(cluster=lambda r: r.index // 2)
    gaps = rows["mlis"] - rows["rival"]
    for figure, values in [
        (mean_of("mean", rows["mlis"], rows), rows["mlis"]),
        (mean_of("gap", gaps, rows), gaps),
        (skill_of("skill", rows, "rival"), 1 - rows["mlis"] / rows["rival"]),
        (share_of("share", gaps > 0, rows), pd.Series([0, 1])),
    ]:
        _, low, high = figure.values()
        rounding = 1e-9 * max(values.abs().max(), 1)
        assert values.min() - rounding <= low <= high <= values.max() + rounding


@given(
    seed=st.integers(0, 1000),
    clusters=st.sampled_from([5, 6, 9, 16]),
    harms=st.lists(
        st.tuples(st.integers(0, 31), st.sampled_from([0.01, 1, 1e6, 1e18])), min_size=1
    ),
)
@settings(max_examples=60)
def test_making_a_run_worse_never_gains_it_a_pass(seed, clusters, harms):
    rng = np.random.default_rng(seed)
    old = pd.DataFrame({"mlis": rng.uniform(1, 2, 32), "coverage": 1.0, "answered": 1.0})
    old["cluster"] = (old.index % clusters).astype(str)
    new = old.assign(mlis=old["mlis"] + rng.normal(0.25, 0.5, 32))
    worse = new.copy()
    for place, rise in harms:
        worse.loc[place, "mlis"] += rise
        worse.loc[place, ["coverage", "answered"]] *= rise < 1
    before, after = (judge([Pair(run, old, 0.9)])[0] for run in (new, worse))
    assert all(after.p_values[check] <= p_value for check, p_value in before.p_values.items())
    assert not before.doubtful_clusters or after.doubtful_clusters or after.failed


def test_skill_has_the_noise_of_both_its_terms():
    noisy, steady = np.random.default_rng(0).uniform(1, 5, CLUSTERS), np.ones(CLUSTERS)

    def width(own, rival):
        rows = pd.DataFrame({"mlis": own, "rival": rival, "cluster": range(CLUSTERS)})
        _, low, high = skill_of("skill", rows, "rival").values()
        return high - low

    assert width(steady, noisy) > 0.05
    assert width(noisy / 2, noisy) == pytest.approx(0)


def test_ranks_are_apart_only_after_correcting_for_the_number_of_pairs():
    noise = stats.norm.ppf((np.arange(200) + 0.5) / 200)

    def first_pair(runs):
        scores = [5 + 0 * noise] + [5.19 + noise] * (runs - 1)
        rows = pd.concat(
            pd.DataFrame({"name": str(n), "mlis": mlis, "sample_id": range(200)})
            for n, mlis in enumerate(scores)
        )
        rows = rows.assign(cluster=rows["sample_id"], coverage=1.0, scaled_mlis=1.0, answered=1.0)
        return paired_tests(rows)[0]

    assert first_pair(2).p_value <= 0.05
    among_eight = first_pair(8)
    assert mean_gaps(among_eight.gaps, ["mlis"])["mlis_difference_high"] < 0
    assert among_eight.p_value > 0.05
