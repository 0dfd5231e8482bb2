"""Which period and which level a row of a forecasts file is for."""

import json
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
from helpers import LEVELS, NINE, SHARED, needs_shared

from quantsight_tasks import Question
from quantsight_tasks.runs.forecast_files import read_file_forecasts
from quantsight_tasks.sets.labels import SeriesLabels


def periods(*spans):
    asked = {"question": "How many?", "cluster": "a", "series": "s"}
    return [
        Question(id=last, period_start=first, resolution_date=last, **asked)
        for first, last in (span.split() for span in spans)
    ]


# From Sunday to Saturday.
WEEKS = periods("2026-01-25 2026-01-31", "2026-02-01 2026-02-07", "2026-02-08 2026-02-14")
MONTHS = periods("2026-01-01 2026-01-31", "2026-02-01 2026-02-28")
QUARTERS = periods("2026-01-01 2026-03-31", "2026-04-01 2026-06-30")
DAYS = periods("2026-01-31 2026-01-31", "2026-02-01 2026-02-01")
HUB = "reference_date,horizon,target_end_date"


def read(text, questions=MONTHS, name="f.csv", **options):
    Path(name).write_text(text)
    return read_file_forecasts(Path(name), questions, **options)


def dated(questions, header, rows):
    """The questions that rows of dates find. The set's own column is the first."""
    text = "".join([f"{header},lower,upper\n", *(f"{row},1,2\n" for row in rows.split(";"))])
    own = header if "," not in header else ""
    return list(read(text, questions, labels=SeriesLabels(date_column=own)).forecasts)


@pytest.mark.parametrize(
    ("questions", "header", "rows", "cause"),
    [
        (WEEKS, "target_end_date", "2026-02-01", "Sunday 2026-02-01, is not the last day"),
        (WEEKS, "target_end_date", "2026-02-04", "not the last day"),
        (WEEKS, "Week ending", "2026-02-02", "not the last day"),
        (WEEKS, "week_start", "2026-01-31", "not the first day"),
        (WEEKS, "w/c", "2026-01-31", "not the first day"),
        (MONTHS, "target_end_date", "2026-02-01", "not the last day"),
        (MONTHS, "month_start", "2026-01-31", "not the first day"),
        (QUARTERS, "target_end_date", "2026-04-01", "not the last day"),
        (QUARTERS, "target_end_date", "2026-02-28", "not the last day"),
        (WEEKS, "ds,week_ending", "2026-02-01,2026-01-31", "week_ending, Saturday 2026-01-31"),
        (WEEKS, "ds", "2026-02-01;2026-02-08;2026-02-15", "a day past its end"),
        (MONTHS, "timestamp,month", "2026-01-02 09:15:07,Feb 2026", "different periods"),
        (MONTHS, "ds", "2026-01-31T23:00:00.000Z", "may be 2026-02-01"),
        (MONTHS, "ds", "1769900400000", "may be 2026-02-01"),
        (MONTHS, "ds", "2026-02-01T04:59:59Z", "may be 2026-01-31"),
        (DAYS, "target_end_date", "2026-01-31T18:30:00Z", "may be 2026-02-01"),
        (WEEKS, HUB, "2026-01-24,1,2026-02-07", "horizon of 1"),
        (WEEKS, HUB, "2026-01-31,1,2026-01-31", "horizon of 1"),
        (WEEKS, "forecast_date,target,target_end_date", "2026-01-24,1 wk ahead,2026-02-07", "of 1"),
    ],
)
def test_a_date_that_may_mean_another_period_is_refused(questions, header, rows, cause):
    with pytest.raises(ValueError, match=cause):
        dated(questions, header, rows)


@pytest.mark.parametrize(
    ("questions", "header", "rows", "ends"),
    [
        (WEEKS, "target_end_date", "2026-01-30", "01-31"),
        (WEEKS, "week_start", "2026-02-01;2026-02-08;2026-02-15", "02-07 02-14"),
        (WEEKS, "week_start", "2026-02-02", "02-07"),
        (WEEKS, "ds", "2026-01-25;2026-02-01;2026-02-08;2026-02-15", "01-31 02-07 02-14"),
        (WEEKS, "date,month", "2026-02-07,2026-02", "02-07"),
        (WEEKS, "target_end_date,date", "2026-02-07,2026-01-24", "02-07"),
        (MONTHS, "month_end", "2026-01-30;2026-02-27", "01-31 02-28"),
        (MONTHS, "target_end_date", "2026-02", "02-28"),
        (MONTHS, "target_end_date", "2026-01-31T23:00:00Z", "01-31"),
        (MONTHS, "ds", "2026-02-01;2026-03-01", "02-28"),
        (MONTHS, "ds", "2026-01-31T12:00:00Z;2026-02-01T05:00:00Z", "01-31 02-28"),
        (MONTHS, "ds", "2026-01-31T23:00:00-05:00;2026-02-01T00:00:00+01:00", "01-31 02-28"),
        (DAYS, "date,week_ending", "2026-02-01,2026-02-07", "02-01"),
        (WEEKS, HUB, "2026-02-07,-1,2026-01-31;2026-02-07,0,2026-02-07", "01-31 02-07"),
        (WEEKS, HUB, "2026-01-24,14,2026-02-07", "02-07"),
        (WEEKS, "forecast_date,horizon,target_end_date", "2026-01-26,1,2026-01-31", "01-31"),
        (WEEKS, "forecast_date,horizon,target_end_date", "2026-01-27,1,2026-02-07", "02-07"),
        (WEEKS, "origin_date,horizon,target_end_date", "2026-02-03,1,2026-01-31", "01-31"),
        (MONTHS, HUB, "2025-12-31,2,2026-02-28", "02-28"),
    ],
)
def test_a_date_that_is_clear_finds_its_period(questions, header, rows, ends):
    assert dated(questions, header, rows) == [f"2026-{end}" for end in ends.split()]


@needs_shared
@pytest.mark.parametrize("hub", ["us-covid-forecasts-all", "us-flu-forecasts", "us-rsv-forecasts"])
def test_a_hubs_real_dates_and_horizons_pass(hub):
    rows = pd.read_csv(SHARED / "series" / hub / "ensemble.csv.gz", dtype=str)
    rows = rows[(rows["location"] == "06") & (rows["horizon"] == "2")]
    ends = [date.fromisoformat(day) for day in rows["target_end_date"]]
    weeks = periods(*(f"{date.fromordinal(end.toordinal() - 6)} {end}" for end in ends))
    text = rows.drop(columns="location").to_csv(index=False)
    assert len(read(text, weeks).forecasts) == len(ends) > 10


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
    assert found == [pytest.approx([(1 - level) / 2, 100]), pytest.approx([(1 + level) / 2, 160])]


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
    assert found.has_nine and dict(found.forecasts["2026-01-31"].quantiles) == dict(
        zip(LEVELS, NINE, strict=True)
    )
    assert dict(read(text, confidence=0.8).forecasts["2026-01-31"].quantiles)[0.1] == 110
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
