"""Forecasts files as libraries write them."""

import json
from pathlib import Path

import pandas as pd
import pytest
from helpers import NINE

from quantsight_tasks import Question
from quantsight_tasks.runs.forecast_files import read_file_forecasts


def asked(series="Loans", first="2026-01-01", last="2026-01-31"):
    days = {"period_start": first, "resolution_date": last}
    return Question(id=series, series=series, question="How many?", cluster="a", **days)


def read(text, *questions, name="f.csv", **options):
    if text:
        Path(name).write_text(text)
    found = read_file_forecasts(Path(name), questions or [asked()], **options).forecasts
    return {id: one.nine or [one.interval.lower, one.interval.upper] for id, one in found.items()}


@pytest.mark.parametrize(
    "text",
    [
        '"","Point Forecast","Lo 80","Hi 80","Lo 90","Hi 90"\n"Jan 2026",5,3,7,2,8',
        '"",Point.Forecast,Lo.90,Hi.90\n"Jan 2026",5,2,8',
        '.model,Month,Loans,90%_lower,90%_upper,95%_lower,95%_upper\na,2026 Jan,"N(5, 1)",2,8,1,9',
        '"",Month,X90._lower,X90._upper\n1,2026 Jan,2,8',
        ",Loans,Loans,Loans,Loans\n,0.8,0.8,0.9,0.9\n,lower,upper,lower,upper\n2026-01,3,7,2,8",
        "variable,0,0\ncoverage,0.9,0.9\n,lower,upper\nMonth,,\n2026-01,2,8",
        ",target,target\n,0.05,0.95\n2026-01,2,8",
        ",,y,y\n,,0.9,0.9\n,,lower,upper\nshop,time,,\nLoans,2026-01,2,8\nOther,2026-01,1,9",
        "time,0_q0.050,0_q0.500,0_q0.950\n2026-01-01,2,5,8",
        "time,High_q0.05,High_q0.95\n2026-01-01,2,8",
        "Unnamed: 0,Loans_0.05,Loans_0.95\n2026-01-01,2,8",
        "ds,yhat1,yhat1 5.0%,yhat1 95.0%\n2026-01-01,5,2,8",
        "ds,TimeGPT-q-5,TimeGPT-q-95\n2026-01-01,2,8",
        ",lower PI (alpha=0.100000),upper PI (alpha=0.100000)\n2026-01,2,8",
        "Round,52\nid,lower,upper,ci_lower,ci_upper,growth 5%\nLoans,2,8,4,6,1",
    ],
)
def test_a_level_in_a_heading_is_read(text):
    assert read(text) == {"Loans": [2, 8]}


@pytest.mark.parametrize(
    "text",
    [
        ",mean,mean_se,mean_ci_lower,mean_ci_upper\n2026-01-01,5,1,2,8",
        ",mean_ci_lower,mean_ci_upper,obs_ci_lower,obs_ci_upper\n2026-01-01,4,6,2,8",
        ",mean,pi_lower,pi_upper\n2026-01,5,2,8",
        ",lower Loans,upper Loans\n2026-01,2,8",
        ".index,.value,.conf_lo,.conf_hi\n2026-01-01,5,2,8",
    ],
)
def test_a_librarys_bounds_with_no_level_need_one(text):
    with pytest.raises(ValueError, match="doesn't state the level"):
        read(text)
    assert read(text, confidence=0.95) == {"Loans": [2, 8]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (",lower_5,upper_95\n2026-01,2,8", "'lower_5' could be a quantile or an interval's level"),
        (",lower 0.1,upper 0.9\n2026-01,2,8", "could be a quantile"),
        ('Month,80%,90%\n2026 Jan,"[3, 7]80","[2, 8]90"', "'80%' could be a quantile"),
        (",Lo 80,Hi 80,Lo 95,Hi 95\nJan 2026,3,7,1,9", "0.975, but not 0.05 and 0.95"),
        (",y,y\n,0.95,0.95\n,lower,upper\n2026-01,1,9", "0.025, 0.975, but not"),
        (",y,y\n\n,0.95,0.95\n\n,lower,upper\n\n2026-01,1,9", "0.025, 0.975, but not"),
        (",95% interval,\nid,lower,upper\nLoans,1,9", "0.025, 0.975, but not"),
        (",lower PI (alpha=0.05),upper PI (alpha=0.05)\n2026-01,1,9", "0.025, 0.975, but not"),
        (",x_q0.05,x_q0.95,y_q0.05,y_q0.95\n2026-01,1,9,2,8", "models x, y"),
        (",ci_lower,ci_upper,pi_lower,pi_upper\n2026-01,4,6,2,8", "Keep one lower"),
        (",lower,upper\n1,2,8", "bare number"),
    ],
)
def test_a_heading_that_could_be_misread_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


def test_a_level_deep_in_json_is_not_missed():
    rows = [{"id": "Loans", "lower": 1, "upper": 9}]
    with pytest.raises(ValueError, match="its level is 95"):
        read(json.dumps({"run": {"level": 95, "forecasts": rows}}), name="f.json")


def test_four_levels_and_rs_point_forecast_are_the_nine():
    names = [
        "Lo 95",
        "Lo 90",
        "Lo 80",
        "Lo 50",
        "Point Forecast",
        "Hi 50",
        "Hi 80",
        "Hi 90",
        "Hi 95",
    ]
    assert read(pd.DataFrame([NINE], ["Jan 2026"], names).to_csv()) == {"Loans": list(NINE)}


@pytest.mark.parametrize("save", ["csv", "excel", "parquet"])
def test_each_series_may_have_its_own_columns(save):
    columns = pd.MultiIndex.from_product([["North", "South"], [0.8, 0.9], ["lower", "upper"]])
    index = pd.period_range("2026-01", periods=1, freq="M")
    name = f"f.{save.replace('excel', 'xlsx')}"
    getattr(pd.DataFrame([[3, 7, 2, 8, 30, 70, 20, 80]], index, columns), f"to_{save}")(name)
    assert read("", asked("North"), asked("South"), name=name) == {
        "North": [2, 8],
        "South": [20, 80],
    }


@pytest.mark.parametrize(
    ("frequency", "first", "last"),
    [
        ("W-SAT", "2026-01-04", "2026-01-10"),
        ("Q", "2026-01-01", "2026-03-31"),
        ("Q-MAR", "2026-01-01", "2026-03-31"),
        ("Y-JUN", "2025-07-01", "2026-06-30"),
    ],
)
def test_a_period_in_parquet_is_the_days_that_it_covers(frequency, first, last):
    periods = pd.period_range(first, periods=2, freq=frequency)
    pd.DataFrame({"period": periods, "lower": [2, 1], "upper": [8, 9]}).to_parquet("f.parquet")
    assert read("", asked("Loans", first, last), name="f.parquet") == {"Loans": [2, 8]}


def test_a_week_of_other_days_is_refused():
    week = asked("Loans", "2026-01-04", "2026-01-10")
    assert read(",lower,upper\n2026-01-04/2026-01-10,2,8", week) == {"Loans": [2, 8]}
    with pytest.raises(ValueError, match="2026-01-05 to 2026-01-11, but the set asks"):
        read(",lower,upper\n2026-01-05/2026-01-11,2,8", week)
