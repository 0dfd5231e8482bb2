import math

import numpy as np
import pytest
import scoringrules
from helpers import SHARED, means, needs_shared, read_rows, run, toy, write_rows
from hypothesis import given
from hypothesis import strategies as st

from quantsight_tasks import log_interval_score, zero_shot

values = st.floats(-1e12, 1e12)
floors = st.floats(1e-6, 1e3)
levels = st.sampled_from([0.5, 0.8, 0.9, 0.95])


@pytest.mark.parametrize("confidence", [0.8, 0.9, 0.95])
def test_above_the_floor_it_is_the_interval_score_of_the_logarithms(confidence):
    one, other, truth = np.exp(np.random.default_rng(0).uniform(-5, 20, (3, 500)))
    lower, upper = np.minimum(one, other), np.maximum(one, other)
    expected = scoringrules.interval_score(*np.log([truth, lower, upper]), 1 - confidence)
    assert log_interval_score(lower, upper, truth, confidence=confidence) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("lower", "upper", "truth", "expected"),
    [
        (0, 1, 0, 1),
        (0, math.e, 1, 2),
        (-1, 1, 0, 2),
        (-math.e, -1, -2, 1),
        (1, 1, 0, 20),
        (1, 1, -math.e, 60),
    ],
)
def test_the_logarithm_is_continued_through_zero(lower, upper, truth, expected):
    assert log_interval_score(lower, upper, truth, log_floor=1) == pytest.approx(expected)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=3, max_size=3), floors)
def test_it_is_finite_and_never_negative(numbers, floor):
    score = log_interval_score(*sorted(numbers[:2]), numbers[2], log_floor=floor)
    assert -1e-9 <= score < math.inf


@given(values, values, values, floors, st.floats(1e-3, 1e6))
def test_a_change_of_unit_changes_nothing(one, other, truth, floor, scale):
    numbers = np.array([*sorted([one, other]), truth])
    scaled = log_interval_score(*numbers * scale, log_floor=floor * scale)
    assert scaled == pytest.approx(log_interval_score(*numbers, log_floor=floor), abs=1e-6)


@given(st.lists(values, min_size=1, max_size=40), values, values, floors, levels)
def test_no_interval_beats_the_true_quantiles(outcomes, one, other, floor, level):
    honest = np.quantile(outcomes, [(1 - level) / 2, (1 + level) / 2], method="inverted_cdf")
    best, rival = (
        log_interval_score(*bounds, outcomes, confidence=level, log_floor=floor).mean()
        for bounds in (honest, sorted([one, other]))
    )
    assert best <= rival + 1e-6


@pytest.mark.parametrize(
    ("numbers", "options"),
    [
        ((2, 1, 1), {}),
        ((1, math.inf, 1), {}),
        ((1, 2, math.nan), {}),
        ((1, 2, 1), {"confidence": 90}),
        ((1, 2, 1), {"log_floor": 0}),
    ],
)
def test_impossible_arguments_are_refused(numbers, options):
    with pytest.raises(ValueError):
        log_interval_score(*numbers, **options)


@needs_shared
def test_a_published_coverage_is_reproduced():
    rows = read_rows(SHARED / "forecasts" / "published_coverage_110.jsonl")
    questions = [{"question": f"<{n}>", "answer": row["resolution"]} for n, row in enumerate(rows)]

    def replay(messages):
        number = int(messages[0].text.partition("<")[2].partition(">")[0])
        return "LOWER: {}\nUPPER: {}".format(*rows[number]["confidence_interval"])

    task = zero_shot(str(write_rows("published.jsonl", questions)), confidence=0.8)
    assert means(run(task, toy(replay)))["coverage"] == pytest.approx(80 / 110)
