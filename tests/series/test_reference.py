import math
from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from quantsight_tasks.series.reference import reference_interval

CUTOFF = date(2025, 8, 31)


def sampled(figure_on, every, count, noise=0.01, seed=0):
    """A history that ends at the cutoff, with a relative error on each figure."""
    dice = np.random.default_rng(seed)
    days = [CUTOFF - timedelta(days=round(every * back)) for back in range(count)]
    return {day: figure_on(day) * (1 + noise * dice.normal()) for day in days}


def season(day):
    return math.cos(2 * math.pi * day.toordinal() / 365.25)


def growth(day):
    return 1000 * 1.3 ** ((day - CUTOFF).days / 365)


def weekend_dip(day):
    return 400 if day.weekday() >= 5 else 1000


@pytest.mark.parametrize(
    ("figure_on", "every", "count", "ahead"),
    [
        (growth, 30.44, 60, 152),
        (growth, 91.3, 30, 183),
        (lambda day: 30 * growth(day) ** 0.5, 365.25, 12, 365),
        (lambda day: 1000 + 600 * season(day), 7, 260, 140),
        (lambda day: growth(day) * (2 + season(day)), 30.44, 72, 122),
        (lambda day: 5 - 20 * season(day), 1, 2000, 130),
        (lambda day: -growth(day), 30.44, 60, 61),
        (weekend_dip, 1, 120, 31),
        (weekend_dip, 1, 120, 34),
    ],
)
def test_a_regular_pattern_is_followed_closely(figure_on, every, count, ahead):
    target = CUTOFF + timedelta(days=ahead)
    interval = reference_interval(sampled(figure_on, every, count), target, step=0.1)
    truth = figure_on(target)
    assert interval.lower < truth < interval.upper
    assert interval.upper - interval.lower < 0.25 * abs(truth)


@pytest.mark.parametrize("is_walk", [True, False])
def test_nine_intervals_in_ten_hold_the_outcome_of_a_random_series(is_walk):
    dice = np.random.default_rng(0)
    days = [CUTOFF + timedelta(weeks=week) for week in range(-199, 7)]
    held = 0
    for _ in range(300):
        shocks = dice.normal(0, 0.03, len(days))
        figures = 1000 * np.exp(shocks.cumsum() if is_walk else shocks)
        history = dict(zip(days[:200], figures[:200], strict=True))
        interval = reference_interval(history, days[-1], step=0.1)
        held += interval.lower <= figures[-1] <= interval.upper
    assert 0.85 <= held / 300 <= 0.97


def test_the_interval_of_a_random_walk_widens_with_the_horizon():
    walk = np.exp(np.random.default_rng(0).normal(0, 0.01, 1500).cumsum())
    history = {CUTOFF - timedelta(days=back): 100 * figure for back, figure in enumerate(walk)}
    near, far = (reference_interval(history, CUTOFF + timedelta(days=n), 0.01) for n in (7, 140))
    assert far.upper - far.lower > 2 * (near.upper - near.lower)


def test_neither_the_unit_nor_the_order_of_the_history_matters():
    history, target = sampled(growth, 7, 100, noise=0.1), date(2025, 11, 2)
    in_thousandths = {day: 1000 * history[day] for day in sorted(history)}
    plain = reference_interval(history, target, step=1)
    scaled = reference_interval(in_thousandths, target, step=1000)
    assert (scaled.lower, scaled.upper) == pytest.approx((1000 * plain.lower, 1000 * plain.upper))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(
    history=st.dictionaries(
        st.dates(date(1990, 1, 1), CUTOFF) | st.dates(date(2025, 7, 1), CUTOFF),
        st.sampled_from([0, 7, 1e15]) | st.floats(-1e15, 1e15).map(lambda x: round(x, 4)),
        min_size=2,
        max_size=40,
    ),
    target=st.dates(CUTOFF, date(2040, 1, 1)),
    step=st.sampled_from([0.0001, 0.25, 1, 1000]),
)
def test_any_history_gives_a_finite_interval_with_some_width(history, target, step):
    interval = reference_interval(history, target, step)
    assert -math.inf < interval.lower < interval.upper < math.inf
    assert interval.lower >= 0 or min(history.values()) < 0


@pytest.mark.parametrize("figure", [0, 5, -5, 1e15])
def test_a_flat_series_is_expected_to_stay_flat(figure):
    interval = reference_interval(sampled(lambda day: figure, 30, 3, 0), date(2025, 12, 31), 1)
    assert interval.lower <= figure < interval.upper
    assert interval.upper - interval.lower < max(4, 1e-6 * figure)


def test_one_figure_is_too_few():
    with pytest.raises(ValueError, match="at least two"):
        reference_interval({CUTOFF: 1}, date(2025, 12, 31), 1)
