"""Runs that are too good to be true, among forecasters whose knowledge is known."""

import numpy as np
import pandas as pd
import pytest

from quantsight_tasks import load_questions
from quantsight_tasks.analysis.memory import is_suspected

COUNT = 600
MONTHS = ["2025-09", "2025-10", "2025-11", "2025-12", "2026-01"]
NUMBERS = np.arange(COUNT)
MONTH = NUMBERS % len(MONTHS)
CLUSTER = NUMBERS // 15


def world(seed):
    """Return the spread of each question's log, its true move, and noise for a forecaster."""
    rng = np.random.default_rng(seed)
    spread = np.exp(rng.normal(-2, 0.7, COUNT // 15))[CLUSTER]
    shared = rng.normal(size=COUNT // 15)[CLUSTER]
    return spread, spread * (0.6 * shared + 0.7 * rng.standard_t(5, COUNT)), rng.normal(size=COUNT)


def rows(spread, move, middle, half_width, cluster=CLUSTER):
    truth, lower, upper = (
        1e4 * np.exp(x) for x in (move, middle - half_width, middle + half_width)
    )
    return pd.DataFrame(
        {
            "cluster": cluster,
            "series": "",
            "sample_id": NUMBERS.astype(str),
            "resolution_date": [f"{MONTHS[month]}-28" for month in MONTH],
            "log_floor": 1.0,
            "reference_lower": 1e4 * np.exp(-1.645 * spread),
            "reference_upper": 1e4 * np.exp(1.645 * spread),
            "truth": truth,
            "lower": lower,
            "upper": upper,
            "coverage": ((lower <= truth) & (truth <= upper)).astype(float),
        }
    )


def remembering(seed, last_month, share=1.0, otherwise=1.645):
    """Knows outcomes to about 1% up to a month, and gives `otherwise` spreads on the rest."""
    spread, move, noise = world(seed)
    knows = (last_month >= MONTH) & (np.random.default_rng(seed).random(COUNT) < share)
    middle = np.where(knows, move + 0.005 * noise, 0)
    return rows(spread, move, middle, np.where(knows, 0.01, otherwise * spread))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("last_month", [0, 2, 4])
@pytest.mark.parametrize("otherwise", [1.645, 0.2])
def test_a_planted_memory_is_suspected_whichever_month_it_ends(seed, last_month, otherwise):
    assert is_suspected(remembering(seed, last_month, otherwise=otherwise))


def test_remembering_a_third_of_the_outcomes_is_enough():
    assert is_suspected(remembering(0, last_month=2, share=1 / 3))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("error", [1, 0.6, 0.4])
@pytest.mark.parametrize("stretch", [0.02, 0.2, 0.5, 1])
def test_honest_forecasters_are_not_suspected_however_sharp_or_overconfident(seed, error, stretch):
    spread, move, noise = world(seed)
    middle = (1 - error**2) * move + error * np.sqrt(1 - error**2) * spread * noise
    assert not is_suspected(rows(spread, move, middle, 1.645 * error * stretch * spread))


def test_saying_no_change_on_flat_series_is_not_memory():
    spread, move, _ = world(0)
    is_flat = CLUSTER < 25
    assert not is_suspected(rows(spread, np.where(is_flat, 0, move), 0 * move, 0.01 * spread))


def test_a_memory_of_signed_series_is_suspected_although_their_floor_is_large():
    truth = np.random.default_rng(0).normal(size=COUNT).round(2)
    run = remembering(0, last_month=4).assign(
        truth=truth, lower=truth - 0.01, upper=truth + 0.01, coverage=1.0, log_floor=1.0
    )
    assert is_suspected(run.assign(reference_lower=-1.6, reference_upper=1.6, series=CLUSTER))


def test_hitting_a_small_count_exactly_is_not_memory():
    truth = np.random.default_rng(0).choice([2.0, 4.0], COUNT)
    run = remembering(0, last_month=4).assign(truth=truth, lower=truth, upper=truth, coverage=1.0)
    assert not is_suspected(run.assign(reference_lower=2, reference_upper=4))


def test_knowing_a_few_sources_well_is_not_memory():
    spread, move, _ = world(0)
    clusters = np.where(NUMBERS < 400, NUMBERS % 4, NUMBERS)
    knows = clusters < 4
    run = rows(spread, move, np.where(knows, move, 0), np.where(knows, 0.005, 2 * spread), clusters)
    assert not is_suspected(run)


@pytest.mark.parametrize("reference", [np.nan, 1e4])
def test_without_a_reference_of_some_width_nothing_is_claimed(reference):
    run = remembering(0, last_month=4).assign(reference_lower=reference, reference_upper=reference)
    assert not is_suspected(run)


@pytest.mark.parametrize("name", ["world-2025", "world-2026"])
def test_on_real_outcomes_one_month_of_memory_is_told_from_a_narrow_guess(name):
    asked = pd.DataFrame(q.model_dump() | {"sample_id": q.id} for q in load_questions(name))
    truth, low, high = asked["answer"], asked["reference_lower"], asked["reference_upper"]

    def is_suspected_with(middle, reach):
        held = ((middle - truth).abs() <= reach).astype(float)
        run = asked.assign(truth=truth, lower=middle - reach, upper=middle + reach, coverage=held)
        return is_suspected(run)

    guess, reach = (low + high) / 2, (high - low) / 20
    months = asked["resolution_date"].astype(str).str[:7]
    knows = months == months.min()
    assert not is_suspected_with(guess, reach)
    assert is_suspected_with(guess.mask(knows, truth), reach.mask(knows, truth.abs() / 50))
