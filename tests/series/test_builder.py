"""What a built set asks and shows, and that nothing in it comes from after its cutoff."""

import hashlib
import json
import re
from collections import Counter
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pandas as pd
import pytest
import time_machine
from helpers import (
    ANSWER,
    SHARED,
    means,
    needs_shared,
    quantsight,
    read_rows,
    run,
    saying,
    warnings_in,
    write_rows,
)
from series_helpers import WINDOW, built, commit, declare, from_series, ships_csv

from quantsight_tasks import agentic, context, load_questions, upgrade
from quantsight_tasks.analysis import load_results

BOTH = ("harbours", "quays")


def shown_text(questions, folder="set"):
    bulletins = [row["text"] for row in read_rows(f"{folder}/corpus.jsonl")]
    return " ".join(bulletins + [q.question + q.background for q in questions])


def test_nothing_unpublished_at_the_cutoff_is_shown():
    declare(csv=ships_csv())
    questions, latest = built(*WINDOW), read_rows("set/corpus.jsonl")[0]
    assert Counter(q.series for q in questions) == {
        "harbours.ships-aldport": 4,
        "harbours.ships-brimsea": 4,
    }
    assert min(question.period_start for question in questions) >= date(2025, 9, 1)
    assert not re.search(r"7,\d\d\d", shown_text(questions))
    assert all(q.answer > 7000 and q.reference_lower < q.reference_upper < 400 for q in questions)
    assert latest["date"] == "2025-07-20" and "month: Jun 2025: 129;" in latest["text"]
    aldport = next(q for q in questions if "Aldport" in q.question)
    assert "the figure in June 2025 was 129 (ships)" in aldport.background


def test_outcomes_do_not_decide_which_questions_are_asked():
    declare(csv=ships_csv())
    calm = built(*WINDOW, "--count", 4, out="calm")
    declare(csv=ships_csv(future=50))
    wild = built(*WINDOW, "--count", 4, out="wild")
    hidden = {"answer", "source"}
    assert [q.model_dump(exclude=hidden) for q in calm] == [
        q.model_dump(exclude=hidden) for q in wild
    ]
    assert [q.answer for q in calm] != [q.answer for q in wild]
    assert [q.id for q in built(*WINDOW, "--count", 4, "--seed", 1)] != [q.id for q in calm]


def test_the_corpus_covers_two_years_and_is_the_same_whatever_is_asked():
    declare('ask_only.port = "Aldport"', csv=ships_csv())
    questions = built(*WINDOW)
    built("--cutoff", "2025-08-15", "--until", "2025-09-30", "--count", 1, out="short")
    assert Path("set/corpus.jsonl").read_bytes() == Path("short/corpus.jsonl").read_bytes()
    assert {q.series for q in questions} == {"harbours.ships-aldport"}
    assert "Jun 2023: 205" in shown_text([])


def test_a_domain_with_many_sources_does_not_crowd_out_the_others():
    names = [f"port{n}" for n in range(12)]
    for n, name in enumerate(names):
        path = declare(name=name, csv=ships_csv(ports=list("ABCDEFG")))
        path.write_text(path.read_text().replace("infrastructure", f"domain {max(n, 7)}"))
    questions = built(*WINDOW, "--count", 60, sources=names)
    assert max(Counter(q.domain for q in questions).values()) <= 16
    assert len({q.domain for q in questions[:5]}) == 5


def test_small_counts_and_dead_series_are_not_asked_about():
    months = pd.date_range("2023-01-31", "2026-01-31", freq="ME").date
    tiny = "".join(f"{end},Tiny,{3 + end.month % 4}\n" for end in months)
    dead = "".join(f"{end},Dead,{50 + end.month}\n" for end in months if end.year != 2025)
    declare(csv=ships_csv(ports=["Aldport"]) + tiny + dead)
    assert {q.series for q in built(*WINDOW)} == {"harbours.ships-aldport"}


def test_holidays_and_settled_facts_are_stated():
    days = pd.bdate_range("2025-01-01", "2025-12-31")
    daily = "".join(f"{day.date()},Aldport,{100 + day.day}\n" for day in days)
    fact = 'facts.2025-11-20 = "The regatta closes one berth on 20 November."'
    measure = f'period = "day"\nweekday = "Thursday"\nholidays = "US"\n{fact}'
    declare(measure, lag_days=0, csv=f"date,port,value\n{daily}")
    questions = built("--cutoff", "2025-09-01", "--until", "2025-11-30", "--per-series", 20)
    asked = {str(q.resolution_date): q.background for q in questions}
    assert len(asked) == 12 and "2025-11-27" not in asked
    assert [day for day in asked if "regatta" in asked[day]] == ["2025-11-20"]
    assert "1 September 2025, which was a holiday (Labor Day), was 101" in asked["2025-11-20"]
    assert "on Thursday 28 August 2025 was 128" in asked["2025-11-20"]


def test_the_baseline_finds_a_negative_quarterly_history():
    quarters = pd.period_range("2022Q1", "2025Q4", freq="Q")
    rows = "".join(f"{q},Aldport,{-40 + 3 * (n % 3)}\n" for n, q in enumerate(quarters))
    declare('period = "quarter"\ndate_format = "quarter"', csv=f"date,port,value\n{rows}")
    (question,) = built(*WINDOW)
    assert "in the quarter from October to December 2025" in question.question
    assert (question.answer, question.log_floor) == (-40, 40)
    log = run(agentic("set"), "quantsight/baseline")
    assert "past changes of 10 figures, up to 2025-06-30" in log.samples[0].output.completion
    assert means(log)["coverage"] == 1 and log.samples[0].scores["mlis"].metadata["upper"] < 0


@pytest.mark.parametrize(
    ("window", "advice"),
    [
        (("--cutoff", "2025-08-31", "--until", "2025-01-01"), "Swap them"),
        (("--cutoff", "2026-05-31", "--until", "2026-08-31"), "The data ends on 2026-03-31"),
        (("--until", "2026-08-31"), "Give --cutoff"),
        (("--open", "--cutoff", "2999-01-01", "--until", "2999-08-31"), "after today"),
    ],
)
def test_a_window_with_nothing_in_it_says_why(window, advice):
    declare(csv=ships_csv())
    done = from_series(*window)
    assert done.status == 1 and advice in " ".join(done.err.split())
    assert not Path("set").exists()


def test_a_preview_shows_wording_but_no_outcome():
    declare(csv=ships_csv())
    options = ("--catalogue", "mine", "--source", "harbours", "--preview", *WINDOW)
    done = quantsight("questions", "from-series", *options)
    assert "How many ships will dock at Aldport in January 2026?" in done.out
    assert "128; 129" in done.out and not re.search(r"7,\d\d\d", done.out)


def test_a_monthly_set_gives_each_question_its_own_cutoff():
    declare(csv=ships_csv())
    questions = built("--cutoff", "2024-02-29", "--until", "2024-12-31", "--every", "month")
    assert {q.cutoff for q in questions} == set(
        pd.date_range("2024-02-29", "2024-11-30", freq="ME").date
    )
    bulletins = read_rows("set/corpus.jsonl")
    for question in questions:
        month_before = f"{question.cutoff.replace(day=1) - pd.Timedelta(days=1):%B %Y}"
        assert question.cutoff < question.period_start and month_before in question.background
        own = [b for b in bulletins if b["id"].startswith(question.series)]
        visible = " ".join(b["text"] for b in own if b["date"] <= str(question.cutoff))
        assert f"{month_before[:3]} 2024" in visible and f"{question.cutoff:%b %Y}" not in visible


@pytest.mark.parametrize(
    ("row", "kept"),
    [
        ({"id": "x", "series": "harbours.ships-aldport"}, {"harbours.ships-brimsea"}),
    ],
)
def test_an_excluded_set_takes_its_series_and_its_future_with_it(row, kept):
    declare(csv=ships_csv())
    declare("asked = false", name="quays", csv=ships_csv(ports=["Corvale"]))
    write_rows("test.jsonl", [row | {"question": "How many?", "answer": 1, "cutoff": "2024-08-31"}])
    options = ("--cutoff", "2024-01-31", "--until", "2025-06-30", "--every", "month")
    questions = built(*options, "--exclude", "test.jsonl", sources=("harbours", "quays"))
    assert {q.series for q in questions} == kept | {"quays.ships-corvale"}
    assert max(q.resolution_date for q in questions) == date(2024, 8, 31)
    assert "Aldport" not in shown_text(questions)


def test_an_excluded_series_takes_with_it_the_one_that_replaced_it():
    declare('retired = true\n[[measure]]\nname = "settled"', csv=ships_csv())
    row = {"series": "harbours.ships-aldport", "cutoff": "2024-08-31"}
    write_rows("test.jsonl", [row | {"question": "How many?", "answer": 1}])
    options = ("--cutoff", "2024-01-31", "--until", "2025-06-30", "--every", "month")
    asked = {q.series for q in built(*options, "--exclude", "test.jsonl")}
    assert asked and "harbours.settled-aldport" not in asked
    assert "harbours.settled-aldport" in {q.series for q in built(*options)}


def test_an_open_set_leaves_out_series_that_are_behind_or_often_skip():
    rows = ships_csv(last="2025-06-30", ports=["Aldport", "Behind", "Skips"])
    declare(csv=re.sub(r"2025-0[56].*Behind.*\n|2025-0[1245].*Skips.*\n", "", rows))
    assert {q.series for q in built("--open", "--cutoff", "2025-08-31", *WINDOW[2:])} == {
        "harbours.ships-aldport"
    }


def test_an_open_set_is_not_replaced_by_a_later_one():
    declare(csv=ships_csv())
    built("--open", *WINDOW)
    before = Path("set/questions.jsonl").read_bytes()
    done = from_series("--open", "--cutoff", "2025-09-15", "--until", "2026-01-31")
    assert done.status == 1 and "another --out" in " ".join(done.err.split())
    assert Path("set/questions.jsonl").read_bytes() == before


def test_west_of_utc_an_open_set_asks_about_no_day_that_has_begun_there():
    declare(csv=ships_csv(last="2025-08-31"), lag_days=0)
    evening = datetime(2025, 8, 31, 20, tzinfo=ZoneInfo("America/Los_Angeles"))
    with time_machine.travel(evening):
        questions = built("--open", "--until", "2025-10-31")
    assert {(str(q.cutoff), str(q.period_start)) for q in questions} == {
        ("2025-09-01", "2025-10-01")
    }


def daily_csv(last, ports=("Aldport",)):
    days = pd.date_range("2025-01-01", last)
    rows = (f"{day:%F},{port},{500 + day.day_of_year % 17}\n" for day in days for port in ports)
    return "date,port,value\n" + "".join(rows)


def test_a_closed_set_runs_to_today_by_default():
    declare(csv=ships_csv("2025-11-30"))
    with time_machine.travel("2025-11-15T12:00:00+00:00"):
        assert from_series("--cutoff", "2025-08-15").json["until"] == "2025-11-15"


def test_due_within_asks_only_what_a_source_in_good_order_will_have_published():
    declare('period = "day"', name="quick", lag_days=1, csv=daily_csv("2025-08-14"))
    declare('period = "day"', name="slow", lag_days=12, csv=daily_csv("2025-08-03"))
    declare('period = "day"', name="behind", lag_days=1, csv=daily_csv("2025-08-01"))
    declare(name="monthly", lag_days=1, csv=ships_csv("2025-07-31"))
    options = ("--open", "--cutoff", "2025-08-15", "--per-series", 99)
    sources = ("quick", "slow", "behind", "monthly")
    manifest = from_series(*options, "--due-within", 14, sources=sources).json
    asked = {name: one["questions"] for name, one in manifest["sources"].items()}
    assert asked == {"quick": 13, "slow": 2, "behind": 0, "monthly": 0}
    assert [list(week.values()) for week in manifest["due_by_week"]] == [
        [1, "2025-08-22", 6, 6, 1],
        [2, "2025-08-29", 9, 15, 2],
    ]
    Path("data").mkdir()
    every = ("--due-within", 14, "--catalogue=mine", "--data-dir=data")
    unnamed = from_series(*options, *every, sources=(), out="every").json
    assert unnamed["sources"].keys() == {"quick", "slow", "behind"}
    assert "gold" not in unnamed["failed"] and "vix" in unnamed["failed"]
    chosen = ("--catalogue=mine", "--source=monthly", "--until=2025-09-30", "--out=other")
    printed = quantsight("questions", "from-series", *options, *chosen).out
    assert "Questions due" in printed and "7 2025-10-03 2 2 1" in " ".join(printed.split())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--open"], "--due-within DAYS or --until"),
        (["--cutoff", "2025-08-15", "--due-within", 14], "Add --open"),
        (["--cutoff", "2999-01-01"], "is after today"),
        ([*WINDOW, "--redistributable"], "does not say that its figures may be republished"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message):
    declare(csv=ships_csv())
    assert message in " ".join(from_series(*options).err.split())


def test_redistributable_builds_only_from_sources_that_say_so():
    declare(csv=ships_csv(), source="redistributable = true")
    declare(csv=ships_csv(), name="private")
    Path("data").mkdir()
    options = ("--catalogue", "mine", "--data-dir", "data", "--redistributable")
    done = from_series(*WINDOW, *options, sources=())
    assert list(done.json["sources"]) == ["harbours"]
    assert done.json["sources"]["harbours"]["redistributable"]
    assert "private" not in Path("set/corpus.jsonl").read_text()
    assert "euro-rates" not in done.json["failed"]


@pytest.mark.parametrize("every", [(), ("--every", "month")])
def test_a_total_that_resets_is_asked_about_only_as_increments(every):
    ends = pd.date_range("2023-01-31", "2026-03-31", freq="ME")
    rows = (f"{end:%F},Aldport,{100 * end.month + end.month**2}\n" for end in ends)
    csv = "date,port,value\n" + "".join(rows)
    declare("resets_in_month = 1", csv=csv)
    assert "running total" in " ".join(from_series(*WINDOW, *every).err.split())
    declare('resets_in_month = 1\nchange = "difference"', csv=csv)
    questions = built(*WINDOW, *every)
    assert all(one.answer == 99 + 2 * one.resolution_date.month for one in questions)


def test_a_figure_that_barely_moves_is_not_asked_about():
    ends = pd.date_range("2023-01-31", "2026-03-31", freq="ME")
    rows = (
        f"{end:%F},{port},{400 + n // months}\n"
        for n, end in enumerate(ends)
        for port, months in [("Aldport", 1), ("Brimsea", 3)]
    )
    declare(csv="date,port,value\n" + "".join(rows))
    assert {question.series for question in built(*WINDOW)} == {"harbours.ships-aldport"}


@needs_shared
def test_the_real_sources_ask_no_total_that_resets_and_show_no_partial_week():
    names = ["england-attendance", "us-city-crime", "ai-arena-ratings", "sf-police-incidents"]
    names += ["taiwan-military-activity"]
    sources = [f"--source={name}" for name in names]
    options = ("--cutoff", "2026-04-30", "--data-dir", SHARED / "series", *sources)
    questions = built(*options, "--allow-revised", sources=())
    assert {question.series.partition(".")[0] for question in questions} == set(names[3:])
    assert not any("aircraft" in one.question and "ship" in one.background for one in questions)
    assert all("22 March 2026" in q.background for q in questions if q.series.startswith("sf-"))


def edit_manifest(change):
    path = Path("set/manifest.json")
    path.write_text(json.dumps(change(json.loads(path.read_text()))))


def odd_source():
    """Declare a source with text that would be dropped, rewritten or refused in a user's file."""
    path = declare('unit = "000"', csv=ships_csv(ports=("<b>Aldport</b>",)))
    path.write_text(path.read_text().replace('"infrastructure"', '"None"'))


def test_a_built_set_is_loaded_as_it_was_written():
    odd_source()
    manifest = from_series(*WINDOW).json
    content = Path("set/questions.jsonl").read_bytes()
    assert manifest[upgrade.FORMAT_KEY] == upgrade.FORMAT
    assert manifest["questions_sha256"] == hashlib.sha256(content).hexdigest()
    assert manifest == json.loads(Path("set/manifest.json").read_text())
    for question in load_questions("set"):
        assert (question.domain, question.unit) == ("None", "000")
        assert "at <b>Aldport</b> in" in question.question
        assert question.cutoff == date(2025, 8, 15)


def test_an_edited_file_is_read_as_a_users():
    odd_source()
    built(*WINDOW)
    rows = [row | {"unit": "ships", "answer": "1,200"} for row in read_rows("set/questions.jsonl")]
    write_rows("set/questions.jsonl", rows)
    for question in load_questions("set"):
        assert (question.answer, question.domain) == (1200, "")
        assert "at **Aldport** in" in question.question


@pytest.mark.parametrize(
    "measure",
    [
        "",
        'unit = " ships "',
        'unit = ""\nquestion = "How many dock at {port} {when}, in thousands? "',
    ],
)
def test_an_open_set_of_an_earlier_release_can_be_built_again(measure):
    declare(measure, csv=ships_csv())
    questions = built("--open", *WINDOW)
    new_keys = (upgrade.FORMAT_KEY, "questions_sha256")
    edit_manifest(lambda keys: {key: keys[key] for key in keys if key not in new_keys})
    assert load_questions("set") == questions
    assert built("--open", *WINDOW) == questions


@pytest.mark.parametrize("change", [lambda keys: [], lambda keys: {"cutoff": keys["cutoff"]}])
def test_questions_beside_another_programs_manifest_are_not_replaced(change):
    declare(csv=ships_csv())
    built(*WINDOW)
    edit_manifest(change)
    assert "this command did not write" in " ".join(from_series(*WINDOW).err.split())


def test_two_series_with_one_id_are_refused_before_anything_is_written():
    declare(source='[git]\nrepository = "../board"\nfiles = ["ships.csv"]')
    commit("board", "2025-08-01", {"ships.csv": ships_csv("2025-06-30", ports=["Aldport"])})
    commit("board", "2025-09-01", {"ships.csv": ships_csv("2025-07-31", ports=["ALDPORT"])})
    done = from_series("--open", *WINDOW)
    assert "Two series have the id harbours.ships-aldport" in " ".join(done.err.split())
    assert not Path("set").exists()


@pytest.fixture
def sources(in_own_folder):
    declare(csv=ships_csv())
    declare(source="revised = true", name="quays", csv=ships_csv())


def statuses(folder):
    log = run(context(folder, knowledge_cutoff=20240101), saying(ANSWER), limit=2, log_dir=folder)
    return set(load_results(folder)["contamination"]), warnings_in(log)


def test_a_revised_source_with_no_copy_from_the_cutoff_is_left_out_and_named(sources):
    done = from_series(*WINDOW, sources=BOTH)
    assert done.json["left_out_as_revised"] == {"quays": 2} and "corrections: quays" in done.err
    rows = read_rows("set/questions.jsonl") + read_rows("set/corpus.jsonl")
    assert {row["id"].partition(".")[0] for row in rows} == {"harbours"}
    assert statuses("set") == ({"clean"}, [])


def test_with_nothing_else_left_the_set_is_refused(sources):
    done = from_series(*WINDOW, sources=["quays"])
    assert done.status == 1 and not Path("set").exists()
    assert "no copy from the cutoff" in done.err and "--allow-revised" in done.err


@pytest.mark.parametrize("is_asked_about", [True, False])
def test_no_run_on_a_set_that_keeps_it_is_clean(sources, is_asked_about):
    questions = built(*WINDOW, "--allow-revised", sources=BOTH)
    assert {q.series[:5] for q in questions if q.history_revised} == {"quays"}
    if is_asked_about:
        Path("set/manifest.json").unlink()
    else:
        write_rows("set/questions.jsonl", [q.as_row() for q in questions if not q.history_revised])
    found, (warning,) = statuses("set")
    assert found == {"unknown"} and "revised after its cutoff" in warning


def test_a_monthly_set_shows_each_cutoffs_own_copy():
    declare(source='revised = true\n[git]\nrepository = "../board"\nfiles = ["ships.csv"]')
    commit("board", "2025-04-25", {"ships.csv": ships_csv("2025-03-31")})
    commit("board", "2026-04-25", {"ships.csv": ships_csv(revision=50)})
    window = ("--cutoff", "2025-03-31", "--until", "2025-12-31", "--every", "month")
    questions = [q for q in built(*window) if "Aldport" in q.question]
    # March has no copy yet, and from July on the copy is too far behind.
    assert {str(q.cutoff) for q in questions} == {"2025-04-30", "2025-05-31", "2025-06-30"}
    assert all("in March 2025 was 126 " in q.background for q in questions)


@pytest.mark.parametrize("has_earlier_copy", [True, False])
def test_a_later_cutoffs_revision_is_in_no_bulletin_that_an_earlier_one_can_find(has_earlier_copy):
    declare(source='revised = true\n[git]\nrepository = "../board"\nfiles = ["ships.csv"]')
    if has_earlier_copy:
        commit("board", "2025-04-25", {"ships.csv": ships_csv("2025-03-31")})
    commit("board", "2025-05-10", {"ships.csv": ships_csv("2025-03-31", revision=500)})
    commit("board", "2026-04-25", {"ships.csv": ships_csv(revision=500)})
    built("--cutoff", "2025-04-30", "--until", "2025-12-31", "--every", "month")
    days = [row["date"] for row in read_rows("set/corpus.jsonl") if ": 626" in row["text"]]
    assert days == ["2025-05-01"]
