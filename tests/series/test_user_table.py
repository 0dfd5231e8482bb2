"""Tables as publishers write them give the right figures, or name the option that settles them."""

# ruff: noqa: E501

import json
import os
import shlex
import time
from pathlib import Path

import pandas as pd
import pytest
import time_machine
from helpers import build, quantsight, write_rows
from series_helpers import built, from_series, history_of, resolved_on, stored_answers

from quantsight_tasks import load_questions

ASK = "--subject ships --unit ships --lag-days 0 --per-series 99 --cutoff 2024-08-10"
COLUMNS = "--date date --value value"
MONTHS = pd.date_range("2023-01-01", "2024-12-01", freq="MS")
CLEAN = {
    str(day.date()): 100 + n for n, day in enumerate(MONTHS + pd.offsets.MonthEnd(0)) if n > 19
}


def table(dates, header="date,value", cell="{}".format):
    return "".join([f"{header}\n", *(f"{day},{cell(100 + n)}\n" for n, day in enumerate(dates))])


def days(first, step, count=24, spelling="%Y-%m-%d"):
    return pd.date_range(first, periods=count, freq=step).strftime(spelling)


@time_machine.travel("2031-01-01")
def ask(text, options=COLUMNS):
    Path("t.csv").write_text(text, encoding="utf-8")
    os.utime("t.csv", (time.time(),) * 2)
    return from_series("--table", "t.csv", *shlex.split(f"{ASK} {options}"), sources=())


def asked(text, options=COLUMNS):
    done = ask(text, options)
    assert done.status == 0, done.err
    return sorted(load_questions("set"), key=lambda q: (q.resolution_date, q.id))


def answers(text, options=COLUMNS):
    return {str(q.resolution_date): q.answer for q in asked(text, options)}


MONTHLY = table(MONTHS.strftime("%Y-%m"))
SCHOOL_YEARS = table(f"{year}-{(year + 1) % 100:02}" for year in range(2003, 2012))
WEEKS = table(f"2024{week:02}" for week in range(20, 40))
MID_MONTH = table(MONTHS.strftime("%Y-%m-15"))
STRAY = table(MONTHS.date) + "2024-03-15,5\n"


@pytest.mark.parametrize(
    ("text", "options", "first_asked", "last_known"),
    [
        (table(days("2020-02-01", "3MS")), "--dated-by start", "2024-11-01 2025-01-31", 117),
        (table(days("2020-03-01", "3MS")), "--dated-by end", "2024-10-01 2024-12-31", 117),
        (table(days("2020-01-31", "3ME")), "", "2024-11-01 2025-01-31", 118),
        (table(days("2020-01-01", "3MS", spelling="%Y-%m")), "", "2024-10-01 2024-12-31", 117),
        (table(days("2018-01-01", "6MS")), "", "2025-01-01 2025-06-30", 112),
        (table(days("2018-04-01", "6MS")), "--dated-by start", "2024-10-01 2025-03-31", 111),
        (table(f"{y}-H{h}" for y in range(2020, 2027) for h in "12"), "", "2025-01-01 2025-06-30", 108),
        (table(days("2010-04-01", "12MS")), "--dated-by start", "2025-04-01 2026-03-31", 113),
        (table(days("2010-10-01", "12MS")), "--period day", "2024-10-01 2024-10-01", 113),
        (table(days("2024-05-05", "7D")), "--dated-by start", "2024-08-11 2024-08-17", 113),
        (table(days("2024-05-05", "7D")), "--dated-by end", "2024-08-12 2024-08-18", 113),
        (table(days("2024-05-06", "7D")), "--weeks iso", "2024-08-12 2024-08-18", 112),
        (table(days("2024-01-01", "14D")), "--period irregular", "2024-08-12 2024-08-12", 115),
        (table(days("2024-05-04", "7D")), "", "2024-08-11 2024-08-17", 113),
        (table(days("2024-05-07", "7D")), "", "2024-08-14 2024-08-20", 112),
        (table(days("2024-05-07", "7D")), "--dated-by start", "2024-08-13 2024-08-19", 112),
        (table(days("2024-05-07", "7D")), "--dated-by end", "2024-08-14 2024-08-20", 113),
        (MID_MONTH, "--period month", "2024-09-01 2024-09-30", 118),
        (MID_MONTH, "--dated-by end", "2024-08-15 2024-08-15", 118),
        (table(days("2023-01-01", "BME")), "", "2024-09-01 2024-09-30", 118),
        (table(days("2023-01-01", "BMS")), "", "2024-09-01 2024-09-30", 118),
        (table(days("2020-03-01", "3MS", spelling="%Y-%m-15")), "--dated-by end", "2024-09-15 2024-09-15", 117),
        (table(days("2024-08-01", "D", spelling="%y/%m/%d")), "--date-order ymd", "2024-08-11 2024-08-11", 109),
        (table(days("2023-01-01", "ME", spelling="%y.%m.%d")), "--date-order ymd", "2024-09-01 2024-09-30", 118),
        (WEEKS, "--weeks mmwr", "2024-08-11 2024-08-17", 112),
        (WEEKS, "--weeks iso", "2024-08-12 2024-08-18", 111),
        (table(f"{y}-{(y + 1) % 100}" for y in range(2015, 2028)), "--year-ends 06-30", "2025-07-01 2026-06-30", 108),
        (table(f"{y}/{y + 1}" for y in range(2015, 2028)), "--period year", "2025-01-01 2026-12-31", 107),
        (table(f"{y}0{q}" for y in range(2021, 2026) for q in "1234"), "--period quarter", "2024-10-01 2024-12-31", 113),
        (table(f"FY{y}" for y in range(2015, 2028)), "--year-ends 09-30 --dated-by end", "2024-10-01 2025-09-30", 108),
        (table(f"{y}-04-06" for y in range(2015, 2028)), "--year-ends 04-05 --dated-by start", "2025-04-06 2026-04-05", 108),
        (table(days("2021-10-02", "91D")), "--dated-by end", "2024-09-28 2024-09-28", 111),
        (STRAY, "--period month", "2024-09-01 2024-09-30", 118),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)  # fmt: skip
def test_a_figure_is_known_only_once_its_period_is_over(text, options, first_asked, last_known):
    first = asked(text, f"{COLUMNS} {options}")[0]
    assert f"{first.period_start} {first.resolution_date}" == first_asked
    assert f"was {last_known} (ships), the latest known" in first.background
    assert f": {last_known + 1};" not in Path("set/corpus.jsonl").read_text()


@pytest.mark.parametrize(
    ("text", "options", "named"),
    [
        (table(days("2020-02-01", "3MS")), COLUMNS, "--dated-by"),
        (table(days("2020-03-01", "3MS")), COLUMNS, "--dated-by"),
        (table(days("2010-07-01", "12MS")), COLUMNS, "--dated-by"),
        (table(days("2024-05-05", "7D")), COLUMNS, "--dated-by"),
        (table(days("2024-05-06", "7D")), COLUMNS, "--dated-by"),
        (table(days("2024-01-01", "14D")), COLUMNS, "--period"),
        (table(days("2024-01-01", "28D", 9)), COLUMNS, "--period"),
        (table(days("2022-01-01", "2MS", spelling="%Y-%m")), COLUMNS, "--period"),
        (table(days("2024-05-04", "7D")) + "2024-06-04,5\n", COLUMNS, "2024-06-04 is dated unlike"),
        (table(days("2024-05-04", "D")) + "May 2024,5000\n", COLUMNS, "--period"),
        (STRAY, COLUMNS, "2024-03-15 is dated unlike"),
        (table(MONTHS.date) + "2025-01-14,60\n", COLUMNS, "2025-01-14 is dated unlike"),
        (WEEKS, COLUMNS, "--weeks"),
        (MID_MONTH, COLUMNS, "--period month if"),
        (table(MONTHS.strftime("%Y-%m-26")), COLUMNS, "--period month if"),
        (table(days("2023-01-01", "LWOM-SUN")), COLUMNS, "--period month if"),
        (table(days("2024-01-01", "28D", 12).delete(4)), COLUMNS, "28 days apart"),
        (table(days("2020-03-01", "3MS", spelling="%Y-%m-15")), COLUMNS, "--dated-by"),
        (table(f"{year}-12-15" for year in range(2015, 2028)), COLUMNS, "--dated-by"),
        (table(days("2024-07-01", "D", 60, "%y/%m/%d")), COLUMNS, "--date-order"),
        (table(days("2023-01-01", "ME", spelling="%y/%m/%d")), COLUMNS, "--date-order"),
        (table(range(202501, 202513), "week,value"), "--date week --value value", "--weeks"),
        (table(f"{y}0{q}" for y in (2022, 2023) for q in "1234"), COLUMNS, "--period"),
        (table(days("2021-10-03", "91D")), COLUMNS, "--dated-by"),
        (
            table(range(2015, 2028)),
            f"{COLUMNS} --year-ends 03-31 --dated-by start",
            "as in 2024-25",
        ),
        (
            table(days("2015-01-01", "12MS")),
            f"{COLUMNS} --year-ends 03-31",
            "neither open nor close",
        ),
        (
            table(["2024 Q1", "2024 Q2"], "fiscal_quarter,value"),
            "--date fiscal_quarter --value value",
            "fiscal",
        ),
        (table(days("2024-04-01", "MS", 5)) + "2024-06-15,5\n2024-07-15,5\n", COLUMNS, "--period"),
        (
            table(["2023-09-04", "2024-01-03", "2024-04-15"], "start,value"),
            "--date start --value value",
            "no known length",
        ),
        (
            table(MONTHS.strftime("%Y,%b"), "y,m,value").replace("2023,Feb", ",Feb"),
            "--date y --date m --value value",
            "line 3: its year is blank",
        ),
        (
            table(
                (f"{(d - pd.DateOffset(months=3)).year},{d:%b}" for d in MONTHS.shift(3)),
                "y,m,value",
            ),
            "--date y --date m --value value",
            "January follows December",
        ),
        (table(MONTHS.date, cell="{}.370".format), COLUMNS, "--decimal"),
        (MONTHLY.replace(",103", ",-666"), COLUMNS, "--missing -666"),
        (
            table((f"{n},{d}" for n, d in enumerate(MONTHS.date)), ",day,value"),
            COLUMNS,
            "has the columns 'day', 'value'",
        ),
        (SCHOOL_YEARS, COLUMNS, "--year-ends"),
        (MONTHLY, f"{COLUMNS} --year-ends 06-30", "--year-ends is for years"),
        (MONTHLY + "2023,1266\n", COLUMNS, "--period"),
        (table(f"{month}/1/2024" for month in range(1, 13)), COLUMNS, "--date-order"),
        (MONTHLY.replace(",121", ",-999.99"), COLUMNS, "--missing -999.99"),
        (MONTHLY.replace(",103", ",9999"), COLUMNS, "--missing 9999"),
        (MONTHLY.replace(",103", ",5 kg"), f"{COLUMNS} --unit tonnes", "line 5"),
        (MONTHLY.replace("2023-05", "2023-31-31"), COLUMNS, "line 6"),
        (MONTHLY.replace("2023-10", "Oct0ber 2023"), COLUMNS, "line 11"),
        (MONTHLY.replace(",103", ",1,030"), COLUMNS, "more cells than the header"),
        (MONTHLY, f"{COLUMNS} --where date=1999", "The rows have: '2023-01'"),
        ("Harbours\n\n" + MONTHLY.replace(",", ";"), "--date day --value value", "'date', 'value'"),
        ("2022,2023\n5,6\n", "--wide --by port", "has the columns '2022', '2023'"),
        (MONTHLY, "--wide", "has the columns 'date', 'value'"),
        (MONTHLY.partition("\n")[2], COLUMNS, "no header row"),
        (
            table(MONTHS.date, "date,value,gdp", lambda n: f"{n},{'' if n % 3 != 1 else n}"),
            f"{COLUMNS} --value gdp",
            "The figures of gdp are",
        ),
    ],
    ids=lambda value: value if "\n" not in value else "",
)
def test_a_table_that_could_mean_two_things_is_refused(text, options, named):
    done = ask(text, options)
    assert (done.status, named in done.err) == (1, True), done.err


@pytest.mark.parametrize(
    ("text", "options", "said"),
    [
        ("# A note, with a comma\n" * 500 + MONTHLY, COLUMNS, "Left out: no rows"),
        ("A line about the station\n" * 90 + MONTHLY, COLUMNS, "First figure: 100 for 2023-01-01"),
        (MONTHLY + "Total,2676\nTotal 2024,1410\n,2676\n", COLUMNS, "3 rows with no date"),
        (MONTHLY + ',2676,Grand total\nSource: Port, 2024, "A\n', COLUMNS, "2 rows with no date"),
        (MONTHLY.replace("value\n", "value\nUnit,ships\nBase,1.000\n"), COLUMNS, "is line 2"),
        (MONTHLY + "Last updated on 03/04/2025\n", COLUMNS, "1 row with no date"),
        (MONTHLY + "2023,1266\n2023 Q1,303\n", f"{COLUMNS} --period month", "2 rows with another"),
        (MONTHLY.replace(",101", ",<1").replace(",102", ",: c"), COLUMNS, "1 row with only a bound"),
        (MONTHLY.replace(",121", ",121 b").replace(",122", ",122*"), COLUMNS, "flags: 2 figures"),
        (MONTHLY + "2025-01,124 f\n2025-02,30 (partial)\n", COLUMNS, "1 row with a forecast"),
        (MONTHLY + "2025-01,-999.9900\n2025-02,x1\n", f"{COLUMNS} --missing -999.99 --missing X1", "2 rows"),
        (table(MONTHS.date, "date,value,isPartial", "{},False".format) + "2025-01-01,9,True\n", COLUMNS, "partial"),
        (table(MONTHS.date, "date,value,complete", "{},1".format) + "2025-01-01,9,0\n", COLUMNS, "partial"),
        (table(MONTHS.date, "date,value,note") + "2025-01-01,9,Month to date\n", COLUMNS, "partial"),
        (MONTHLY + "2025-01 [partial],9\n2018-2024,2676\n", COLUMNS, "1 row with a mark as partial"),
        (table(MONTHS.date, "date,value,obs_flag") + "2025-01-01,9,f\n2025-02-01,9,Data incomplete*\n", COLUMNS, "2 rows"),
        (table(MONTHS.date, "date,value,note,complete_cases", "{},YTD,0".format), COLUMNS, "no rows"),
        (table(MONTHS.date, "date,value,file", "{},A".format), f"{COLUMNS} --by file", "1 (A)"),
        (table(MONTHS.date, "date,value,a,b", "{},,B".format) + "2023-01-01,5,A,C\n", f"{COLUMNS} --by a --by b", "unspecified, B"),
        (table(MONTHS.date, cell="{}.000".format), f"{COLUMNS} --decimal .", "Rounded to: 0.001"),
        (table(MONTHS.date, cell="{}.00 ships".format), COLUMNS, "Rounded to: 0.01"),
        (MONTHLY.replace(",121", ",121B").replace("2024-11", "Nov 2024 r"), COLUMNS, "flags: 1"),
        (table(MONTHS.date, "date,value,flag,flag"), COLUMNS, "Period: month"),
        (table(MONTHS.strftime("%-m/1/%Y")), COLUMNS, "Last figure: 123 for 2024-12-01 to"),
        (table(MONTHS.strftime("1/%-m/%Y")), COLUMNS, "Period: month"),
        (MONTHLY.replace("2024-10", "2024 Okt"), COLUMNS, "no rows"),
        (table(MONTHS.strftime("%-m,%Y"), "m,y,value"), "--date m --date y --value value", "Series: 1"),
        (table(MONTHS.strftime("%Y,M%m"), "y,m,value"), "--date y --date m --value value", "Series: 1"),
        (table(MONTHS.date, "date,value,id", "{},06".format) + "2024-10-01,7,36\n", f"{COLUMNS} --where id=6", "no rows"),
        (
            "\n".join([f"Year,{','.join(MONTHS[:12].strftime('%b'))},J-D", *(
                f"{2023 + y},{','.join(str(100 + 12 * y + m) for m in range(12))},7" for y in (0, 1)
            )]),
            "--wide --date year",
            "name no period: J-D",
        ),
    ],
    ids=lambda value: value if "\n" not in value else "",
)  # fmt: skip
def test_ordinary_rows_are_read_or_counted(text, options, said):
    assert said in ask(text, options).err
    assert {str(q.resolution_date): q.answer for q in load_questions("set")} == CLEAN


def spaced(*parts):
    return [day for first, step, count in parts for day in days(first, step, count)]


QUARTERS_THEN_MONTHS = spaced(("2023-01-01", "QS", 4), ("2024-01-01", "MS", 12))


@pytest.mark.parametrize(
    ("dates", "said"),
    [
        (QUARTERS_THEN_MONTHS, "a quarter apart, and from 2024-01-01 (t.csv, line 6) a month"),
        ([day[:7] for day in QUARTERS_THEN_MONTHS], "from 2024-01-01 (t.csv, line 6) a month"),
        (spaced(("2023-07-01", "QS", 2), ("2024-01-01", "MS", 12)), "line 4) a month"),
        (spaced(("2020-01-01", "QS", 19), ("2024-10-01", "MS", 2)), "line 21) a month"),
        (spaced(("2022-01-01", "MS", 27), ("2024-04-01", "QS", 3)), "line 29) a quarter"),
        (spaced(("2015-01-01", "YS", 8), ("2023-01-01", "QS", 8)), "a year apart, and from 2023"),
        (spaced(("2023-01-01", "ME", 12), ("2024-01-06", "7D", 50)), "line 14) a week"),
        (spaced(("2024-01-01", "7D", 30), ("2024-07-29", "B", 40)), "line 32) a day"),
        (spaced(("2024-01-01", "D", 210), ("2024-07-29", "7D", 4)), "line 212) a week"),
        (spaced(("2021-01-01", "QS", 9), ("2023-06-01", "2MS", 2), ("2023-10-01", "MS", 15)), "line 13) a month"),
        (spaced(("2022-07-01", "MS", 6), ("2023-01-01", "QS", 4), ("2024-01-01", "MS", 12)), "line 8) a quarter"),
        (spaced(("2024-01-06", "14D", 10), ("2024-05-25", "7D", 30)), "14 days apart, and from"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)  # fmt: skip
@pytest.mark.parametrize("option", ["", "--period month"])
def test_a_change_of_spacing_is_refused_at_its_row(dates, said, option):
    done = ask(table(dates), f"{COLUMNS} {option}")
    assert (done.status, said in " ".join(done.err.split())) == (1, True), done.err


def test_a_change_of_spacing_in_one_series_of_a_wide_table_names_it():
    cells = (
        (str(day.date()) in QUARTERS_THEN_MONTHS and str(100 + day.month)) or "" for day in MONTHS
    )
    text = f"port,{','.join(MONTHS.strftime('%Y-%m'))}\nAldport,{','.join(map(str, range(24)))}\n"
    text += f"Brimsea,{','.join(cells)}\n"
    assert (
        "of Brimsea are a quarter apart, and from 2024-01-01" in ask(text, "--wide --by port").err
    )
    assert answers(text, "--wide --by port --where port=Aldport")["2024-09-30"] == 20


def test_a_period_does_not_make_months_of_one_series_quarters():
    text = table(MONTHS.date, "date,value,gdp", lambda n: f"{n},{'' if n % 3 != 1 else n}")
    assert "of gdp are a quarter apart" in ask(text, f"{COLUMNS} --value gdp --period month").err


def test_figures_that_are_known_on_their_dates_may_change_their_spacing():
    assert (
        answers(table(QUARTERS_THEN_MONTHS), f"{COLUMNS} --period irregular")["2024-09-01"] == 112
    )


@pytest.mark.parametrize(
    "absent", [(1, 3), (4, 5, 7, 8), (2, 9, 10, 11, 15), (0, 1, 2, 12, 13, 14)]
)
def test_missing_months_are_no_change_of_spacing(absent):
    lines = MONTHLY.splitlines(keepends=True)
    assert answers("".join(line for n, line in enumerate(lines, -1) if n not in absent)) == CLEAN


@pytest.mark.parametrize(
    "months_before", [(25, 23, 19, 16, 13, 10, 7, 6, 4), (13, 12, 11, 10, 7, 4, 1), (6, 4, 2)]
)
def test_patchy_early_years_are_no_change_of_spacing(months_before):
    early = [MONTHS[0] - pd.DateOffset(months=n) for n in months_before]
    assert answers(MONTHLY + "".join(f"{day:%Y-%m},9\n" for day in early)) == CLEAN


def test_an_occasional_series_has_no_spacing_to_change():
    gaps = pd.Series([0, 2, 9, 5, 7, 7, 7, 12, 1, 6, 20, 3, 11, 5])
    rare = set(pd.Timestamp("2024-06-01") + pd.to_timedelta(gaps.cumsum(), unit="D"))
    rows = (f"{d:%F},{n},{n if d in rare else ''}\n" for n, d in enumerate(pd.date_range("2024-06-01", periods=99)))  # fmt: skip
    found = asked("date,value,rare\n" + "".join(rows), f"{COLUMNS} --value rare")
    assert [q.answer for q in found if "rare" in q.id] == [76, 79, 90, 95]


@pytest.mark.parametrize(
    ("header", "phrase"),
    [
        ("date", "in the week dated 16 August 2024 was 115"),
        ("Weekend", "in the week dated 16 August 2024 was 115"),
        ("weekending", "in the week ending 23 August 2024 was 116"),
        ("week_commencing", "in the week ending 22 August 2024 was 115"),
    ],
)
def test_a_week_is_said_to_end_only_where_the_table_says_so(header, phrase):
    text = table(days("2024-05-03", "7D"), f"{header},value")
    assert phrase in asked(text, f"--date {header} --value value --cutoff 2024-08-24")[0].background
    assert ("by week ending" in Path("set/corpus.jsonl").read_text()) == ("ending" in phrase)


@pytest.mark.parametrize("blanks", [",", ",,", ",2025-01,2025-02"])
def test_a_wide_table_may_end_in_blank_columns(blanks):
    empty = "," * blanks.count(",")
    text = f"port,{','.join(MONTHS.strftime('%Y-%m'))}{blanks}\n"
    text += f"Aldport,{','.join(map(str, range(100, 124)))}{empty}\n"
    assert answers(text, "--wide --by port") == CLEAN
    years = (f"{2023 + y},{','.join(str(100 + 12 * y + m) for m in range(12))}{empty}\n" for y in (0, 1))  # fmt: skip
    text = f"year,{','.join(MONTHS[:12].strftime('%b'))}{empty}\n{''.join(years)}"
    assert answers(text, "--wide --date year") == CLEAN


@pytest.mark.parametrize("names", ["...14,...15", "_1,_2", "-,-", "Unnamed: 13,Unnamed: 14"])
def test_the_names_that_programs_give_blank_columns_are_no_periods(names):
    years = (f"{2023 + y},{','.join(str(100 + 12 * y + m) for m in range(12))},,\n" for y in (0, 1))
    done = ask(f"year,{','.join(MONTHS[:12].strftime('%b'))},{names}\n{''.join(years)}", "--wide --date year")  # fmt: skip
    assert "Left out: no rows" in done.err
    assert {str(q.resolution_date): q.answer for q in load_questions("set")} == CLEAN


def test_a_figure_that_only_looks_like_a_code_or_a_flag_stands():
    assert 999 in answers(table(MONTHS.date, cell=lambda n: n + 878)).values()
    assert -99 in answers(MONTHLY.replace(",121", ",-99"), f"{COLUMNS} --missing none").values()
    assert 1.21e9 in answers(table(MONTHS.date, cell=lambda n: f"{n / 100} b")).values()


def test_the_step_is_that_of_the_figures_published_by_the_cutoff():
    written = table(MONTHS.date, cell="{}.00".format).replace("121.00", "121.40")
    assert answers(written)["2024-10-31"] == 121.4
    # July is over by the cutoff, but not published.
    unpublished = MONTHLY.replace(",118", ",118.25")
    assert asked(unpublished, f"{COLUMNS} --lag-days 20")[0].log_floor == 1


@pytest.mark.parametrize("name", ["Total", "TOTAL", "Total nonfarm", "All Regions", "World"])
def test_a_total_is_no_cluster_of_its_own(name):
    parts = {"North": 1, "South": 2, name: 3}
    rows = (
        f"{day},{k},{v * (50 + n)}\n" for n, day in enumerate(MONTHS.date) for k, v in parts.items()
    )
    text, by = "date,area,value\n" + "".join(rows), f"{COLUMNS} --by area"
    assert {q.cluster for q in asked(text, by)} == {"t.value-north", "t.value-south"}
    named = asked(text, by + "".join(f" --where 'area={part}'" for part in parts))
    assert (len({q.series for q in named}), len({q.cluster for q in named})) == (3, 1)


def areas(world):
    parts = {"North": lambda n: 200 + n, "South": lambda n: 300 + 2 * n, "World": world}
    rows = (f"{d},{k},{k[0]},{v(n)}\n" for n, d in enumerate(MONTHS.date) for k, v in parts.items())
    return "date,area,code,value\n" + "".join(rows)


@pytest.mark.parametrize(
    ("world", "clusters"),
    [
        (lambda n: 500 + 3 * n + n % 2, 2),
        (lambda n: 504 + 3 * n, 3),
        (lambda n: 500 + 3 * n if n < 19 else 7, 2),
        (lambda n: 500 + 3 * n if n > 4 else 7, 3),
    ],
    ids=["rounded", "near", "until the cutoff", "mostly with the outcomes"],
)
def test_a_sum_is_told_by_the_figures_known_at_the_cutoff(world, clusters):
    questions = asked(areas(world), f"{COLUMNS} --by area --by code")
    assert len({q.cluster for q in questions}) == clusters


def test_each_value_column_is_a_series_and_a_preview_shows_no_outcome():
    text = table(MONTHS.date, "date,north,south", lambda n: f"{n},{n + 500}")
    options = "--date date --value north --value south"
    assert [q.answer for q in asked(text, options)[:2]] == [120, 620]
    assert "Last figure: 618" in ask(text, f"{options} --preview").err


def test_only_the_releases_up_to_the_cutoff_are_known():
    releases = [("31 Jul 2024", 19, 0), ("2024-08", 19, 500), ("5 Jan 2025", 24, 500)]
    rows = (
        f"{MONTHS[n]:%F},{100 + n + more},{day}\n" for day, ns, more in releases for n in range(ns)
    )
    text = "date,value,as_of\n" + "".join(rows)
    assert "--as-of" in ask(text).err
    first = asked(text, f"{COLUMNS} --as-of as_of")[0]
    assert (first.answer, "was 118 " in first.background) == (620, True)
    assert ": 6" not in Path("set/corpus.jsonl").read_text()


def open_set(text, options):
    Path("t.csv").write_text(text)
    built("--table", "t.csv", *f"{ASK} --open --until 2024-12-31 {options}".split(), sources=())
    return json.loads(Path("set/manifest.json").read_text())


def test_a_later_export_is_read_with_the_same_options_and_a_new_code_is_held():
    def wide(count, last=""):
        weeks = [f"2024-{week}" for week in range(20, 20 + count)]
        return f"port,{','.join(weeks)},2024-50\nAldport,{','.join(str(100 + n) for n in range(count))},{last}\n"

    open_set(wide(13), "--wide --by port --weeks mmwr")
    Path("t.csv").write_text(wide(14, -999))
    for day in ("2024-12-20", "2024-12-21"):
        (held,) = resolved_on(day).json["held_questions"]
    assert (stored_answers()["2024-08-17"], "a code for a gap" in held["cause"]) == (113, True)


@pytest.mark.parametrize(("step", "end"), [("7D", "2024-12-29"), ("3MS", "2024-12-01")])
def test_a_set_that_froze_no_measure_is_resolved_by_its_questions_period(step, end):
    dates = pd.date_range(end=end, periods=40, freq=step).date
    manifest = open_set(table(dates[dates < MONTHS[19].date()]), f"{COLUMNS} --dated-by end")
    del manifest["measures"], manifest["series"]
    manifest["origin"]["table"] |= {
        "date_column": "date",
        "value_column": "value",
        "dated_by": None,
    }
    Path("set/manifest.json").write_text(json.dumps(manifest))
    Path("t.csv").write_text(table(dates))
    assert resolved_on("2025-01-05").json["pending"] == 0
    assert max(stored_answers().items())[1] == 139


@pytest.mark.parametrize("is_frozen", [True, False])
def test_a_set_that_is_asked_resolves_though_its_table_would_now_be_refused(is_frozen):
    manifest = open_set(table(MONTHS[:19].date), COLUMNS)
    manifest["measures"]["t"][0]["date_order"] = "dmy"
    if not is_frozen:
        del manifest["measures"], manifest["series"]
    Path("set/manifest.json").write_text(json.dumps(manifest))
    quarters = "".join(f"{day},90\n" for day in days("2015-01-01", "QS", 32, "15/%m/%y"))
    Path("t.csv").write_text(table(MONTHS.strftime("15/%m/%y")) + quarters)
    resolved_on("2025-01-05")
    assert stored_answers() == CLEAN


def test_a_week_that_may_open_on_its_date_is_not_resolved_before_it_could_be_over():
    open_set(table(days("2024-05-04", "7D", 14)), COLUMNS)
    Path("t.csv").write_text(table(days("2024-05-04", "7D", 16)))
    resolved_on("2024-08-22")
    assert stored_answers() == {}
    resolved_on("2024-08-23")
    assert stored_answers() == {"2024-08-17": 115}


def test_a_manifest_cannot_name_a_function_for_a_table():
    manifest = open_set(table(MONTHS[:19].date), COLUMNS)
    manifest["measures"]["t"][0] |= {"loose": False, "decimal": ".", "file": [], "function": "read"}
    Path("set/manifest.json").write_text(json.dumps(manifest))
    Path("t.py").write_text("open('ran', 'w')")
    Path("t.csv").write_text(table(MONTHS.date))
    resolved_on("2025-01-05")
    assert (stored_answers(), Path("ran").exists()) == (CLEAN, False)


def test_a_declaration_reads_the_same_tables():
    text = "# Ships\nPort;Q1 2024;Q2 2024\nAldport;1,5 p;2,5\n"
    history = history_of(
        text, 'loose = true\ndecimal = ","\ndate = []\nwide = true\nperiod = "quarter"\nstep = 0.1'
    )
    assert [(str(f.end), f.value) for f in history.series[0].versions] == [
        ("2024-03-31", 1.5),
        ("2024-06-30", 2.5),
    ]


@pytest.mark.parametrize("wrap", [lambda groups: groups, lambda groups: {"news": groups}])
def test_articles_may_be_grouped_under_several_keys(wrap):
    groups = {
        key: [{"text": f"Ships and {key}.", "date": "2024-05-01"}] for key in ("news", "sport")
    }
    assert build(write_rows("feed.json", [wrap(groups)]), "--dry-run")["indexed"] == 2


@pytest.mark.parametrize("unit", ["m**2", "km**3", "m^2", "m/s**2", "kg*m**-3"])
def test_a_unit_may_have_a_power(unit):
    (question,) = load_questions(
        write_rows("q.jsonl", [{"question": "How?", "answer": f"52 {unit}"}])
    )
    assert (question.answer, question.unit) == (52, unit)


def test_other_readers_list_the_columns_that_a_file_has():
    Path("odd.csv").write_text("Made by the port\nname,low,top\nq0,1,2\nq1,3,4\n")
    for words in ("questions check odd.csv", "score odd.csv --name x"):
        assert "has the columns 'name', 'low', 'top'" in quantsight(*words.split()).err
