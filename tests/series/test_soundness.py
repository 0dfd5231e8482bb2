"""What `resolve` stores, holds or leaves pending when a source misbehaves."""

import gzip
import json
import re
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
import time_machine
from helpers import ANSWER, quantsight, read_rows, run, saying, write_rows
from series_helpers import built, commit, declare, from_series, resolved_on, stored_answers

from quantsight_tasks import context
from quantsight_tasks.analysis import load_results
from quantsight_tasks.series.archive import read_archives
from quantsight_tasks.series.declaration import load_catalogue
from quantsight_tasks.series.history import History

IN_GIT = 'revised = true\n[git]\nrepository = "../board"\nfiles = ["ships.csv"]'
OPEN = ("--open", "--cutoff", "2025-08-25", "--until", "2025-11-30")
SEPTEMBER, OCTOBER, NOVEMBER = "2025-09-30", "2025-10-31", "2025-11-30"
MONTHS = [f"{year}-{month:02}" for year in (2023, 2024, 2025) for month in range(1, 13)]
PAST = {month: 5000 + 97 * (number * 5 % 11) for number, month in enumerate(MONTHS[:31])}


def table(september=5656, october=None, factor=1):
    figures = PAST | {"2025-08": 5500, "2025-09": september, "2025-10": october}
    return "date,port,value\n" + "".join(
        f"{month}-01,Aldport,{value * factor:.10g}\n"
        for month, value in figures.items()
        if value is not None
    )


AT_FIRST = table(september=None)


def scaled_after(month, factor):
    rows = zip(table().splitlines(True), table(factor=factor).splitlines(True), strict=True)
    return "".join(new if old > month else old for old, new in rows)


def publish(day, text):
    commit("board", day, {"ships.csv": text})


def holds(done):
    return {one["id"][-10:]: one["cause"] for one in done.json["held_questions"]}


@pytest.fixture
def asked():
    """Ask about September to November, each of which is due 20 days after its end."""
    declare(source=IN_GIT)
    publish("2025-08-21", AT_FIRST)
    assert len(built(*OPEN)) == 3


def test_a_question_is_pending_until_it_is_due_and_void_if_its_period_is_skipped(asked):
    publish("2025-10-20", table())
    assert resolved_on("2025-10-19").json["next_due"] == "2025-10-20" and not stored_answers()
    resolved_on("2025-10-20")
    assert stored_answers() == {SEPTEMBER: 5656}
    publish("2025-11-25", table() + "2025-11-01,Aldport,1\n2025-10-01,Brimsea,1\n")
    resolved_on("2025-11-26")
    assert stored_answers() == {SEPTEMBER: 5656}
    publish("2025-12-21", table() + "2025-11-01,Aldport,5400\n")
    resolved_on("2025-12-22")
    assert stored_answers() == {SEPTEMBER: 5656, OCTOBER: None, NOVEMBER: 5400}
    publish("2026-01-05", table(october=5300) + "2025-11-01,Aldport,5400\n")
    resolved_on("2026-01-06")
    assert stored_answers()[OCTOBER] == 5300


@pytest.mark.parametrize("last_update", ["2025-09-15", "2025-10-05"])
def test_a_partial_figure_stays_pending_whatever_else_changes(asked, last_update):
    publish(last_update, table(4900))
    commit("board", "2025-10-25", {"README.md": "Figures."})
    done = resolved_on("2025-10-26")
    assert (done.json["pending"], done.json["held"]) == (3, 0) and last_update in done.err
    resolved_on("2026-05-01")
    assert stored_answers() == {SEPTEMBER: None}


def test_a_change_to_another_of_the_sources_files_is_no_new_copy():
    declare(source=IN_GIT.replace('"]', '", "tugs.csv"]'))
    publish("2025-08-21", AT_FIRST)
    built(*OPEN)
    publish("2025-10-05", table(4900))
    commit("board", "2025-10-25", {"tugs.csv": "date,value\n"})
    assert resolved_on("2025-10-26").json["resolved"] == 0


@pytest.mark.parametrize("by_pattern", [False, True])
@pytest.mark.parametrize(
    ("releases", "stored"),
    [({"2025-10-05": 4900}, {}), ({"2025-10-21": 5656, "2025-11-05": 5700}, {SEPTEMBER: 5656})],
)
def test_a_file_that_moves_keeps_its_history(by_pattern, releases, stored):
    pattern = IN_GIT.replace('files = ["ships.csv"]', 'matching = "(?:data/)?(ships.csv)"')
    declare(source=pattern if by_pattern else IN_GIT)
    publish("2025-08-21", AT_FIRST)
    built(*OPEN)
    for day, figure in releases.items():
        publish(day, table(figure))
    Path("board/ships.csv").unlink()
    commit("board", "2025-11-10", {"data/ships.csv": table(figure)})
    declare(source=pattern if by_pattern else IN_GIT.replace("ships", "data/ships"))
    assert resolved_on("2025-11-11").json["held"] == 0 and stored_answers() == stored


def test_a_late_reading_takes_the_first_copy_from_the_due_day_on(asked):
    for day, figure in [("2025-10-10", 5100), ("2025-10-21", 5656), ("2025-11-05", 5700)]:
        publish(day, table(figure))
    resolved_on("2025-11-10")
    resolved_on("2025-11-11")
    (stored,) = read_rows("set/outcomes.jsonl")
    assert (stored["answer"], stored["copy_day"]) == (5656, "2025-10-21")
    assert [revision["answer"] for revision in stored["revisions"]] == [5700]


def test_of_stacked_releases_the_first_from_the_due_day_on_counts():
    def stacked(releases):
        rows = (f"{row},{day}\n" for day, text in releases for row in text.splitlines()[1:])
        declare('release = "release"', csv="date,port,value,release\n" + "".join(rows))

    releases = [("2025-08-21", AT_FIRST), ("2025-10-21", table()), ("2025-11-05", table(5700))]
    stacked(releases[:1])
    built(*OPEN)
    stacked(releases)
    resolved_on("2025-11-10")
    assert stored_answers() == {SEPTEMBER: 5656}


DAILY = "".join(f"2025-09-{day},Aldport,{180 + day}\n" for day in range(10, 31))
FAULTS = {
    "thousands": (table(factor=0.001), "times as large"),
    "split": (table(factor=0.5), "0.5 times as large"),
    "rebased": (table(factor=0.95), "0.95 times as large"),
    "thousands from now on": (table(5.656), "multiplied by 1,000"),
    "daily rows": (AT_FIRST + DAILY, "two figures"),
    "one daily row": (AT_FIRST + "2025-09-10,Aldport,5200\n", "one day's"),
    "a month's last day": (AT_FIRST + "2025-09-30,Aldport,190\n", "one day's"),
    "quarters": (re.sub(r".*-(0[124578]|1[01])-01.*\n", "", table()), "periods are no longer"),
    "quarters from now on": (re.sub("2025-08.*\n", "", table(16_800)), "a longer period"),
    "split of late": (scaled_after("2025-03", 0.5), "0.5 times as large"),
    "split, new rows alone": ("date,port,value\n2025-09-01,Aldport,2828\n", "check its scale"),
    "cut": (table()[:-3], "cut short"),
    "cut decimal": (table(5656.7)[:-3], "cut short"),
    "zero": (table(0), "placeholder"),
    "renamed": (table().replace("Aldport", "Port Ald"), "no longer has"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_copy_is_held_however_often_it_is_read_until_it_is_mended(asked, fault):
    text, cause = FAULTS[fault]
    publish("2025-10-21", text)
    for day in ("2025-10-22", "2025-10-23"):
        done = resolved_on(day)
        assert cause in holds(done)[SEPTEMBER] and cause in done.err
        assert done.json["pending"] == 3 and not stored_answers()
    publish("2025-10-25", table())
    assert resolved_on("2025-10-26").json["held"] == 0
    assert stored_answers() == {SEPTEMBER: 5656}


def test_thousands_are_held_although_rounding_hides_them():
    declare("scale = 0.25", IN_GIT)
    publish("2025-08-21", AT_FIRST)
    built(*OPEN)
    publish("2025-10-21", table(5.656))  # 1.414, which is rounded to 1.
    assert "multiplied by 1,000" in holds(resolved_on("2025-10-22"))[SEPTEMBER]


@pytest.mark.parametrize(("cut", "stored"), [(3, {}), (0, {SEPTEMBER: 5656})])
def test_a_cut_file_is_seen_through_its_conversion(cut, stored):
    declare(source=f'{IN_GIT}\nconvert = "plain"')
    Path("mine/harbours.py").write_text(
        'plain = lambda files: {"ships.csv": files.csv("ships.csv")}'
    )
    publish("2025-08-21", AT_FIRST)
    built(*OPEN)
    publish("2025-10-21", table()[: -cut or None])
    resolved_on("2025-10-22")
    assert resolved_on("2025-10-23").json["held"] == 1 - len(stored) and stored_answers() == stored


@pytest.mark.parametrize(("day", "stored"), [("04", {"2025-09-05": 5656}), ("02", {})])
def test_a_week_that_a_holiday_ends_early_stands_once_the_table_goes_on(day, stored):
    fridays = pd.date_range(end="2025-08-22", periods=len(PAST), freq="W-FRI").date
    past = "date,port,value\n" + "".join(map("{},Aldport,{}\n".format, fridays, PAST.values()))
    declare('period = "week"\nweekday = "Friday"', IN_GIT, lag_days=1)
    publish("2025-08-23", past)
    built("--open", "--cutoff", "2025-08-25", "--until", "2025-09-05")
    early = f"{past}2025-08-29,Aldport,5500\n2025-09-{day},Aldport,5656\n"
    publish("2025-09-06", early)
    assert "one day's" in holds(resolved_on("2025-09-07"))["2025-09-05"]
    publish("2025-09-13", f"{early}2025-09-12,Aldport,5400\n")
    resolved_on("2025-09-14")
    assert stored_answers() == stored


def test_uneven_revisions_of_known_figures_hold_nothing(asked):
    header, *rows = table().splitlines()
    revised = [f"{row[:-4]}{int(row[-4:]) + 90 * (n % 7)}\n" for n, row in enumerate(rows[:-1])]
    publish("2025-10-21", f"{header}\n{''.join(revised)}{rows[-1]}\n")
    assert resolved_on("2025-10-22").json["resolved"] == 1


def test_an_even_revision_of_recent_figures_alone_holds_nothing(asked):
    publish("2025-10-21", scaled_after("2025-02", 1.08))
    assert resolved_on("2025-10-22").json["resolved"] == 1


def test_a_missing_line_break_after_another_periods_figure_holds_nothing(asked):
    publish("2025-10-21", table(october=300).rstrip())
    assert resolved_on("2025-10-22").json["resolved"] == 1


def test_a_held_figure_is_shown_as_it_was_first_released(asked):
    publish("2025-10-21", table(factor=0.5))
    publish("2025-10-22", table(5800, factor=0.5))
    assert resolved_on("2025-10-23").json["held_questions"][0]["value"] == 2828


@pytest.mark.parametrize("later_copy", [None, table(41_000)])
def test_a_far_out_figure_stands_once_a_later_days_reading_agrees(asked, later_copy):
    publish("2025-10-21", table(40_000))
    for _ in range(2):
        assert "far outside" in holds(resolved_on("2025-10-22"))[SEPTEMBER]
    if later_copy:
        publish("2025-10-23", later_copy)
    resolved_on("2025-10-23")
    assert stored_answers() == {SEPTEMBER: 40_000}


def test_a_true_zero_stands_once_the_series_goes_on(asked):
    publish("2025-10-21", table(0))
    publish("2025-11-21", table(0, october=5300))
    resolved_on("2025-11-22")
    resolved_on("2025-11-23")
    assert stored_answers() == {SEPTEMBER: 0, OCTOBER: 5300}


def test_a_held_question_is_shown_in_the_report_until_the_user_settles_it(asked):
    run(context("set"), saying(ANSWER))
    publish("2025-10-21", table(factor=0.5))
    (held,) = resolved_on("2025-10-22").json["held_questions"]
    assert set(load_results("logs")["status"]) == {"pending"}
    assert "0.5 times as large" in quantsight("report", "logs").out
    assert "0.5 times as large" in Path("report/index.html").read_text(encoding="utf-8")
    answers = write_rows("answers.jsonl", [{"id": held["id"], "answer": "void"}])
    assert resolved_on("2025-10-22", "--answers", answers).json["held"] == 0
    publish("2025-10-25", table())
    resolved_on("2025-10-26")
    assert stored_answers() == {SEPTEMBER: None}


REDECLARED = ['unit = "thousand ships"\nscale = 0.001\nstep = 0.001', 'name = "vessels"']


@pytest.mark.parametrize("change", REDECLARED)
def test_the_rule_holds_as_it_was_when_asked(asked, change):
    declare(change, IN_GIT, lag_days=90)
    publish("2025-10-21", table())
    resolved_on("2025-10-22")
    assert stored_answers() == {SEPTEMBER: 5656}


def test_a_declaration_may_be_mended_to_follow_its_publisher(asked):
    declare('value = "thousands"\nscale = 1000', IN_GIT)
    publish("2025-10-21", table(factor=0.001).replace("value", "thousands"))
    resolved_on("2025-10-22")
    assert stored_answers() == {SEPTEMBER: 5656}


def test_a_mended_declaration_is_read_where_the_frozen_one_finds_no_figure(asked):
    declare('rename.port = { "Port Ald" = "Aldport" }', IN_GIT)
    publish("2025-10-21", AT_FIRST + "2025-09-01,Port Ald,5656\n")
    resolved_on("2025-10-22")
    assert stored_answers() == {SEPTEMBER: 5656}


@pytest.mark.parametrize(
    ("change", "factor", "stored"),
    [("", 1, {SEPTEMBER: 5656}), ("", 0.5, {}), (REDECLARED[0], 1, {}), (REDECLARED[1], 1, {})],
)
def test_a_set_that_froze_no_rule_is_checked_against_its_bulletins(asked, change, factor, stored):
    manifest = json.loads(Path("set/manifest.json").read_text())
    del manifest["measures"], manifest["series"]
    Path("set/manifest.json").write_text(json.dumps(manifest))
    declare(change, IN_GIT)
    publish("2025-10-21", table(factor=factor))
    assert resolved_on("2025-10-22").json["held"] == 1 - len(stored)
    assert stored_answers() == stored


@pytest.fixture
def asked_of_table():
    Path("ships.csv").write_text(AT_FIRST)
    columns = ("--table", "ships.csv", "--date", "date", "--value", "value", "--by", "port")
    built(*columns, "--subject", "ships", "--unit", "ships", "--lag-days", 20, *OPEN, sources=())


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_export_of_a_table_is_held_too(asked_of_table, fault):
    Path("ships.csv").write_text(FAULTS[fault][0])
    assert SEPTEMBER in holds(resolved_on("2025-10-22")) and not stored_answers()


def test_a_cut_export_is_held_when_it_is_gzipped_too(asked_of_table):
    Path("new.csv.gz").write_bytes(gzip.compress(table()[:-3].encode()))
    assert "cut short" in holds(resolved_on("2025-10-22", "--data-dir", "new.csv.gz"))[SEPTEMBER]


@pytest.mark.parametrize(
    "export",
    [
        re.sub(r",(\w+),(\w+)", r",\2,\1", table()).rstrip(),
        table() + "2025-10-01,Aldport,",
        table().replace("Aldport", "ALDPORT"),
    ],
    ids=["ends in a label", "ends in a gap", "capitals"],
)
def test_a_sound_export_that_is_written_another_way_is_not_held(asked_of_table, export):
    Path("ships.csv").write_text(export)
    resolved_on("2025-10-22")
    assert stored_answers() == {SEPTEMBER: 5656}


def test_a_newer_export_is_read_under_any_name(asked_of_table):
    write_rows("new/answers.jsonl", [{"id": "q0", "answer": 1}])
    Path("new/export (1).csv").write_text(re.sub(r"202[34].*\n", "", table()))
    Path("new/other.csv").write_text(table(5000))
    assert "Several files" in resolved_on("2025-10-22", "--data-dir", "new").err
    Path("new/other.csv").unlink()
    assert "export (1).csv" in resolved_on("2025-10-22", "--data-dir", "new").err
    assert stored_answers() == {SEPTEMBER: 5656}


def test_a_figure_that_was_withdrawn_is_still_read_and_a_held_one_is_not_voided(asked):
    publish("2025-10-21", table())
    publish("2025-11-21", table(october=0))
    publish("2025-11-25", AT_FIRST)
    assert "placeholder" in holds(resolved_on("2026-05-25"))[OCTOBER]
    assert stored_answers() == {SEPTEMBER: 5656}


def test_a_tables_held_figure_is_not_voided_and_a_passing_fault_is_forgotten(asked_of_table):
    Path("ships.csv").write_text(table(0))
    resolved_on("2025-10-22")
    Path("ships.csv").write_text("No table.")
    assert "can't be read" in holds(resolved_on("2025-11-22"))[OCTOBER]
    Path("ships.csv").write_text(AT_FIRST + "2025-11-01,Aldport,5400\n")
    assert list(holds(resolved_on("2025-11-23"))) == [SEPTEMBER]


def test_a_days_row_among_months_is_held(asked_of_table):
    Path("ships.csv").write_text(AT_FIRST.replace("-01,", ",") + "2025-09-01,Aldport,5200\n")
    assert "one day's" in holds(resolved_on("2025-10-22"))[SEPTEMBER]


def test_a_folders_manifest_dates_each_file_by_itself():
    declare(csv=AT_FIRST)
    built(*OPEN)
    declare(csv=table(4900))
    days = {"ships.csv": "2025-10-05", "README.md": "2025-10-25"}
    rows = "".join(f"harbours/{name},abc,{day}\n" for name, day in days.items())
    Path("mine/MANIFEST.csv").write_text(f"file,commit,commit_date\n{rows}")
    assert "2025-10-05" in resolved_on("2025-10-26").err and not stored_answers()


def test_a_set_that_moved_before_any_outcome_is_found_again(asked):
    run(context("set"), saying(ANSWER))
    Path("set").rename("moved")
    resolved_on("2025-09-01", folder="moved")
    assert load_results("logs")["due"].min() == "2025-10-20"


JOINING = """
import pandas as pd

def joined(files):
    return pd.concat(map(files.csv, files.names("*.csv")))

def told(files):
    return pd.concat(files.csv(name).assign(from_file=name) for name in files.names("*.csv"))

def one_table(files):
    return {"ships.csv": joined(files)}

def own_tables(files):
    return {name: files.csv(name).assign(from_file=name) for name in files.names()}
"""
# Each way to read several files, and whether it says which of them a series comes from.
WAYS = {
    "pattern": ('file = "*.csv"', "", True),
    "function": ('file = []\nfunction = "joined"', "", False),
    "function that tells": ('file = []\nfunction = "told"', "", True),
    "convert": ("", 'convert = "one_table"', False),
    "convert that tells": ('file = "*.csv"', 'convert = "own_tables"', True),
}


def declare_several(way):
    measure, convert, _ = WAYS[way]
    declare(measure, IN_GIT.replace('files = ["ships.csv"]', f"matching = '.*csv'\n{convert}"))
    Path("mine/harbours.py").write_text(JOINING)


def brimsea(day, text):
    commit("board", day, {"others.csv": text.replace("Aldport", "Brimsea")})


@pytest.mark.parametrize("way", WAYS)
def test_no_figure_is_stored_before_its_own_file_changes(way):
    declare_several(way)
    brimsea("2025-08-20", AT_FIRST)
    publish("2025-08-21", AT_FIRST)
    built(*OPEN)
    publish("2025-10-05", table(4900))
    brimsea("2025-10-21", table(5300))
    assert resolved_on("2025-10-22").json["resolved"] == WAYS[way][2]
    with time_machine.travel("2025-10-22"):
        from_series("--cutoff", "2025-08-25", "--until", SEPTEMBER, out="closed")
    closed = Path("closed/questions.jsonl")
    answers = [row["answer"] for row in read_rows(closed)] if closed.exists() else []
    assert answers == [5300] * WAYS[way][2]
    publish("2025-10-23", table())
    resolved_on("2025-10-24")
    assert sorted(row["answer"] for row in read_rows("set/outcomes.jsonl")) == [5300, 5656]


@pytest.mark.parametrize("way", WAYS)
def test_a_past_seasons_file_neither_delays_a_figure_nor_dates_it(way):
    def season(text, is_past):
        header, *rows = text.splitlines(True)
        return header + "".join(row for row in rows if (row < "2025") == is_past)

    declare_several(way)
    commit("board", "2025-01-21", {"2024.csv": season(AT_FIRST, True)})
    publish("2025-08-21", season(AT_FIRST, False))
    built(*OPEN)
    publish("2025-10-21", season(table(), False))
    resolved_on("2025-10-22")
    assert stored_answers() == {SEPTEMBER: 5656}
    publish("2025-11-05", season(table(october=4900), False))
    commit("board", "2025-11-21", {"2024.csv": season(AT_FIRST, True) + "\n"})
    resolved_on("2025-11-22")
    assert stored_answers() == {SEPTEMBER: 5656}


def test_a_file_in_doubt_makes_no_figure_known_early():
    declare_several("function")
    brimsea("2025-10-03", table())
    publish("2025-10-25", table())
    [history], _ = read_archives(load_catalogue([Path("mine")], ["harbours"]), None, History)
    assert max(history.series[0].figures_on(date(2025, 10, 19))).end == date(2025, 8, 31)


@pytest.mark.parametrize(
    ("other", "zero_until"),
    [("2025-06-01,Brimsea,1\n", "2025-06-30"), ("2025-08-01,Brimsea,1\n", SEPTEMBER)],
    ids=["another series' file", "the next file"],
)
def test_no_events_count_as_zero_only_where_the_series_own_list_goes_on(other, zero_until):
    declare_several("pattern")
    source = Path("mine/harbours.toml")
    source.write_text(source.read_text() + 'aggregate = "sum"\ngaps = "zero"\n')
    publish("2025-07-25", "date,port,value\n2025-06-01,Aldport,4\n2025-07-02,Aldport,3\n")
    brimsea("2025-10-25", f"date,port,value\n{other}2025-10-24,Brimsea,1\n")
    [history], _ = read_archives(load_catalogue([Path("mine")], ["harbours"]), None, History)
    assert str(max(history.series[0].outcomes)) == zero_until
