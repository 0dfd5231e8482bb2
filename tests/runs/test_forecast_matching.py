"""Which period a row of a forecasts file is for."""

from datetime import date
from pathlib import Path

import pandas as pd
import pytest
from helpers import SHARED, needs_shared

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


def read(text, questions, **options):
    Path("f.csv").write_text(text)
    return read_file_forecasts(Path("f.csv"), questions, **options)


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
