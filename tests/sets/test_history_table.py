"""The history that a forecasting library is given, and its forecasts' way back."""

import io
import runpy
import shutil
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, quantsight, read_rows, write_rows
from series_helpers import WINDOW, built, declare, ships_csv

from quantsight_tasks.files.bulletins import bulletin_figures
from quantsight_tasks.questions import load_set, read_manifest
from quantsight_tasks.runs.forecast_files import read_file_forecasts
from quantsight_tasks.sets.history_table import history_table
from quantsight_tasks.sets.labels import SeriesLabels

FIXTURES = ROOT / "tests/fixtures"
CUTOFF = "2025-08-15"


def export(name, *options):
    return quantsight("questions", "export", name, "--history", *options)


def history(name="set", cutoff=None):
    return pd.read_csv(io.StringIO(history_table(load_set(name), cutoff)))


def known(table):
    return dict(table.dropna()[["ds", "y"]].to_numpy())


def entered(forecasts, name="set"):
    """Return the forecasts that `score` reads from a table, by their questions' ids."""
    forecasts.to_csv("forecasts.csv", index=False)
    asked = load_set(name)
    labels = read_manifest(asked.file, SeriesLabels)
    return read_file_forecasts(Path("forecasts.csv"), asked.questions, labels=labels).forecasts


def assert_round_trip(table, name="set"):
    """Each blank row must come back as the question about its own period."""
    days = pd.to_datetime(table["ds"]).map(date.toordinal).where(table["y"].isna())
    found = entered(table.assign(lower=days, upper=days), name)
    asked = {one.id: one.resolution_date.toordinal() for one in load_set(name).questions}
    assert {id: forecast.interval.lower for id, forecast in found.items()} == asked


def from_table(rows, *options, columns=("date", "value")):
    pd.DataFrame(rows, columns=columns).to_csv("table.csv", index=False)
    words = ("--subject", "ships docking", "--unit", "ships", "--lag-days", "5")
    table = ("--table", "table.csv", "--date", "date", "--value", "value")
    return built(*table, *words, *options, sources=())


@pytest.fixture
def stored():
    return shutil.copytree(FIXTURES / "format-3/set", Path("set"))


def edit(path, change):
    write_rows(path, [row | change(row) for row in read_rows(path)])


@pytest.mark.parametrize(
    "name",
    ["world-2025", "world-2026", *sorted(path.parent for path in FIXTURES.rglob("manifest.json"))],
    ids=lambda name: str(name).removeprefix(str(FIXTURES)),
)
def test_bundled_and_stored_sets_give_their_past_and_no_outcome(name):
    table, questions = history(name), load_set(name).questions
    assert list(table) == ["unique_id", "ds", "y"]
    assert not table.duplicated(["unique_id", "ds"]).any()
    assert (table["y"].isna() == (table["ds"] > str(questions[0].cutoff))).all()
    assert table["y"].isna().sum() == len(questions)
    assert_round_trip(table, name)


YEARS = pd.date_range("2012-06-30", "2025-06-30", freq="YE-JUN")
WEDNESDAYS = pd.date_range("2024-01-03", "2025-12-31", freq="7D")
CALENDARS = {
    'period = "week"\nweekday = "Wednesday"': WEDNESDAYS,
    'period = "day"\nweekday = "Wednesday"': WEDNESDAYS,
    'period = "irregular"': pd.date_range("2024-01-03", "2025-12-31", freq="19D"),
    'span_days = 1\nwhen = "on 15 {end:%B %Y}"': pd.date_range("2024", "2026", freq="ME"),
    'period = "quarter"\nends_in_month = 1': pd.date_range("2023", "2026", freq="QE-JAN"),
    'period = "half-year"': pd.date_range("2020-06-30", "2026", freq="6ME"),
    'period = "year"': pd.date_range("2013", "2026", freq="YE"),
    **{
        f'period = "year"\nyear_ends = "06-30"\nwhen = "{when}"': YEARS
        for when in ("", "in {end:%Y}", "in {start:%Y}", "in FY{end:%y}", "on {end:%A %d %B %Y}")
    },
}


@pytest.mark.parametrize("calendar", CALENDARS)
def test_figures_come_back_exactly_with_their_periods_last_days(calendar):
    values = {str(day.date()): (n - 6) * 1234567.125 for n, day in enumerate(CALENDARS[calendar])}
    # Years and figures in the words around a listing are no part of it.
    words = (
        'subject = "trade in 2015 prices, 2019: 5. Net"\nunit = "1,000"\nstep = 0.001\n'
        'question = "What will trade in 2015 prices be {when}?"'
    )
    csv = "date,value\n" + "".join(f"{day},{value}\n" for day, value in values.items())
    declare(f"{calendar}\n{words}", csv=csv, lag_days=5)
    latest = CALENDARS[calendar][-5]
    built("--cutoff", (latest + pd.Timedelta(days=6)).date(), "--until", "2025-12-31")
    table = history()
    assert known(table) == dict(list(values.items())[:-4])
    assert_round_trip(table)


def test_words_before_a_listing_are_no_figures():
    text = "Data bulletin on 2015 prices. Unit: 1,000. Latest figures, by year: 2024: 7."
    assert bulletin_figures(text) == {date(2024, 12, 31): 7}


def test_a_daily_series_gives_two_weeks_and_then_one_weekday():
    days = pd.date_range("2025-06-01", "2025-09-30")
    from_table([(day.date(), 100 + n) for n, day in enumerate(days)], *WINDOW)
    listed = [*pd.date_range("2025-06-01", "2025-07-27", freq="7D"), *days[57:71]]
    assert known(history()) == {str(day.date()): 100 + days.get_loc(day) for day in listed}
    assert_round_trip(history())


def test_years_that_overlap_are_dated_and_matched_by_their_last_days():
    rows = [(f"{year}-{year % 100 + 1}", year - 1000) for year in range(2010, 2025)]
    window = ("--cutoff", "2020-08-15", "--until", "2025-12-31")
    assert len(from_table(rows, "--period", "year", *window)) > 1
    assert known(history()) == {f"{year + 1}-12-31": year - 1000 for year in range(2010, 2019)}
    # A library also forecasts the years between, which end within those that are asked.
    between = history().head(2).assign(ds=["2020-12-31", "2021-12-31"], y=None)
    assert_round_trip(pd.concat([history(), between], ignore_index=True))
    edit(Path("set/questions.jsonl"), lambda row: {"question": f"Ships, {row['id']}?"})
    assert "is no date" in " ".join(export("set").err.split())


def test_each_of_several_cutoffs_has_its_own_table_with_the_versions_known_then():
    ends = pd.date_range("2024-01-31", "2025-12-31", freq="ME")
    rows = [
        (end.date(), (end + pd.Timedelta(days=days)).date(), 1000 + 10 * n + version)
        for n, end in enumerate(ends)
        for version, days in enumerate((5, 36))
    ]
    options = (
        "--as-of",
        "release",
        "--every",
        "month",
        "--cutoff",
        CUTOFF,
        "--until",
        "2025-12-31",
    )
    questions = from_table(rows, *options, columns=("date", "release", "value"))
    cutoffs = sorted({question.cutoff for question in questions})
    assert len({question.target for question in questions}) < len(questions)
    assert f"--cutoff: {CUTOFF}, 2025-09-15" in " ".join(export("set").err.split())
    assert "No question has the cutoff" in export("set", "--cutoff", "2025-08-16").err
    tables = [pd.read_csv(io.StringIO(export("set", "--cutoff", day).out)) for day in cutoffs]
    for cutoff, table in zip(cutoffs, tables, strict=True):
        assert known(table) == {str(end): value for end, day, value in rows if day <= cutoff}
    assert_round_trip(pd.concat(tables, ignore_index=True))
    # A forecast for one cutoff is none for another, even of a period that only the other asks.
    first = tables[0].tail(1).assign(ds="2025-12-31", lower=1, upper=2)
    assert [id.rpartition("-from-")[2] for id in entered(first)] == [CUTOFF]


def test_a_bulletin_from_a_later_cutoff_is_left_out_whatever_its_date(stored):
    before, rows = history(), read_rows(stored / "corpus.jsonl")
    revised = rows[0] | {"text": rows[0]["text"].replace("5,194", "1")}
    later = [
        revised | {"id": f"{revised['id']}-at-2025-09-25"},
        revised | {"id": f"{revised['id']}0", "date": "2025-08-26"},
        rows[0] | {"text": "Unit: ships. Latest figures, by month: Sep 2025: 1."},
        {"text": "An article of the user's own.", "date": "2025-01-01"},
    ]
    write_rows(stored / "corpus.jsonl", rows + later)
    assert history().equals(before)


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("questions", lambda row: {"cutoff": "2025-08-22"}, "as of 2025-08-25"),
        ("questions", lambda row: {"unit": "boats"}, "its bulletins are in 'ships'"),
        ("questions", lambda row: {"series": ""}, "not about a period of a data series"),
        ("corpus", lambda row: {"id": "mine"}, "lacks the latest figure"),
        ("corpus", lambda row: {"text": row["text"].replace("Jul 2025", "Jul 2020")}, "lacks the"),
        ("corpus", lambda row: {"text": row["text"].replace("Jun 2025", "June")}, "is no date"),
    ],
)
def test_edited_files_that_no_longer_agree_are_refused(stored, file, change, cause):
    edit(stored / f"{file}.jsonl", change)
    done = export("set", "--out", "history.csv")
    assert done.status and cause in " ".join(done.err.split())
    assert not Path("history.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["news-2025"], "not about a period of a data series"),
        ([FIXTURES / "format-3/set", "--format", "trl"], "Leave out --format"),
        ([FIXTURES / "format-3/set", "--out", "history.xlsx"], "End its name in .csv."),
        (["questions.jsonl"], "has no corpus.jsonl"),
    ],
)
def test_what_has_no_history_is_refused(arguments, cause):
    shutil.copy(FIXTURES / "format-3/set/questions.jsonl", ".")
    done = export(*arguments)
    assert done.status and cause in " ".join(done.err.split())


def test_a_name_that_a_spreadsheet_would_run_stays_text_and_finds_its_way_back(stored):
    edit(stored / "questions.jsonl", lambda row: {"series": f"={row['series']}"})
    edit(stored / "corpus.jsonl", lambda row: {"id": f"={row['id']}"})
    assert history()["unique_id"].str.startswith("'=ships.").all()
    assert_round_trip(history())


def test_revised_figures_are_given_only_when_asked_for():
    declare("revised = true", csv=ships_csv())
    built(*WINDOW, "--allow-revised")
    refused = export("set")
    assert "revised after its cutoff" in " ".join(refused.err.split()) and not refused.out
    assert export("set", "--allow-revised").out.startswith("unique_id,ds,y")


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(ROOT / "examples/chronos.py")


def steps_ahead(past, steps):
    """Stand in for the model: the latest figure, plus the step, less 4 to plus 4, unsorted."""
    return past[-1] + np.arange(1, steps + 1)[:, None] + np.arange(4, -5, -1)


@pytest.mark.parametrize(
    ("figures", "asked", "past", "ahead"),
    [
        ("2025-01-31 2025-02-28 2025-04-30", "2025-06-30 2026-04-30", [1, 2, None, 3], [2, 12]),
        ("2024-09-30 2024-12-31 2025-03-31", "2025-12-31", [1, 2, 3], [3]),
        ("2022-07-26 2023-07-26 2025-07-26", "2027-07-26", [1, 2, None, 3], [2]),
        ("2025-01-01 2025-01-15 2025-01-22", "2025-02-19", [1, None, 2, 3], [4]),
        ("2025-01-02 2025-01-03 2025-01-06", "2025-01-10", [1, 2, None, None, 3], [4]),
        ("2025-01-01 2025-01-21 2025-02-11", "2025-02-13 2025-04-14", [1, 2, 3], [1, 3]),
    ],
)
def test_the_example_keeps_gaps_and_the_distance_to_each_period(
    example, figures, asked, past, ahead
):
    days = pd.to_datetime(f"{figures} {asked}".split())
    table = pd.DataFrame({"unique_id": "a", "ds": days, "y": [1, 2, 3, *[None] * len(ahead)]})
    seen = []
    rows = example["forecast"](
        table[::-1], lambda *given: seen.append(given) or steps_ahead(*given)
    )
    np.testing.assert_array_equal(seen[0][0], np.array(past, dtype=float))
    assert list(rows["q0.5"] - 3) == ahead
    assert list(rows["q0.025"]) == [max(step - 1, 0) for step in ahead]


@pytest.mark.parametrize(("first", "lowest"), [(0, 0), (-1, -2)])
def test_the_example_goes_below_zero_only_where_the_series_has(example, first, lowest):
    days = pd.date_range("2025-01-01", periods=3)
    table = pd.DataFrame({"unique_id": "a", "ds": days, "y": [first, 1, None]})
    assert example["forecast"](table, steps_ahead)["q0.025"].item() == lowest


def test_the_examples_forecasts_have_nine_quantiles_for_every_question(example):
    declare(csv=ships_csv())
    questions = built(*WINDOW)
    assert export("set", "--out", "history.csv").status == 0
    assert Path("history.csv").read_bytes().startswith(b"unique_id,ds,y")
    table = pd.read_csv("history.csv", parse_dates=["ds"])
    example["forecast"](table, steps_ahead).to_csv("chronos.csv", index=False)
    read = read_file_forecasts(Path("chronos.csv"), questions)
    assert (len(read.forecasts), read.left_out, read.has_nine) == (len(questions), 0, True)
