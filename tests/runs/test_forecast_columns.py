"""Which level the bounds in a forecasts file have."""

import json
from pathlib import Path

import pytest
from helpers import NINE

from quantsight_tasks import Question
from quantsight_tasks.runs.forecast_files import read_file_forecasts

ASKED = {"question": "How many?", "cluster": "a", "series": "s"}
MONTHS = [
    Question(id=last, period_start=f"{last[:7]}-01", resolution_date=last, **ASKED)
    for last in ("2026-01-31", "2026-02-28")
]


def read(text, name="f.csv", **options):
    Path(name).write_text(text)
    return read_file_forecasts(Path(name), MONTHS, **options)


def with_column(name, *cells):
    rows = (f"{one.id},100,160,{cell}\n" for one, cell in zip(MONTHS, cells * 2, strict=False))
    return "".join([f"id,lower,upper,{name}\n", *rows])


@pytest.mark.parametrize(
    ("name", "cell", "level"),
    [
        (".width", "0.95", 0.95),
        (".width", "9.5E-01", 0.95),
        ("conf.level", "0.973", 0.973),
        ("Coverage", "95%", 0.95),
        ("interval", "95% PI", 0.95),
        ("range", "50", 0.5),
        ("CI", '"0,8"', 0.8),
        ("level", "87", 0.87),
        ("level", "60", 0.6),
        ("confidence", "40%", 0.4),
        ("alpha", "0.05", 0.95),
        ("alpha", "0.95", 0.95),
    ],
)
def test_bounds_are_read_only_at_the_level_that_they_state(name, cell, level):
    with pytest.raises(ValueError, match=f"line 2: .* give --confidence {level},"):
        read(with_column(name, cell))
    found = read(with_column(name, cell), confidence=level).forecasts["2026-01-31"].quantiles
    assert list(found) == pytest.approx([(1 - level) / 2, (1 + level) / 2])
    assert list(found.values()) == [100, 160]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("level", ["national"]),
        ("level", [1, 2]),
        ("level", [76.3, 77.1]),
        ("level", [762]),
        ("confidence", [3]),
        ("width", [60]),
        ("range", ["100-160"]),
        ("interval", ["90 days", "60 days"]),
        ("interval", [7]),
        ("coverage", [0, 1]),
        ("coverage", [0.87, 0.93]),
        ("alpha", [0.3127]),
        ("alpha", [0.1]),
    ],
)
def test_a_column_that_only_has_a_levels_name_changes_nothing(name, cells):
    found = read(with_column(name, *cells)).forecasts
    assert [one.quantiles for one in found.values()] == [{0.05: 100, 0.95: 160}] * 2


def test_stacked_levels_give_the_one_that_is_asked_and_the_nine_quantiles():
    rows = zip((0.95, 0.9, 0.8, 0.5), NINE, reversed(NINE), strict=False)
    lines = [f"2026-01-31,{NINE[4]},{low},{high},{level},qi\n" for level, low, high in rows]
    text = "".join(["id,median,.lower,.upper,.width,.interval\n", *lines])
    found = read(text)
    assert found.has_nine and found.forecasts["2026-01-31"].nine == list(NINE)
    assert read(text, confidence=0.8).forecasts["2026-01-31"].quantiles[0.1] == 110
    with pytest.raises(ValueError, match=r"line 6: '2026-02-28' has no 90% interval"):
        read(f"{text}2026-02-28,2,1,3,0.8,qi\n")


def test_a_level_that_is_mistyped_is_refused():
    with pytest.raises(ValueError, match="line 3: its level, 950, is not a level"):
        read(with_column("level", 90, 950))


def test_a_level_may_stand_once_beside_the_records_of_json():
    text = json.dumps({"level": 95, "forecasts": [{"id": "2026-01-31", "lower": 1, "upper": 2}]})
    with pytest.raises(ValueError, match="its level is 95"):
        read(text, name="f.json")


def test_prophets_bounds_need_no_option_where_their_level_is_stated():
    assert read("ds,yhat_lower,yhat_upper,interval_width\n2026-01-01,1,2,0.9\n").forecasts
