"""`quantsight questions from-series --table`, on made-up tables and on publishers' own."""

import json
import os
import shutil
import time
from datetime import date, timedelta
from pathlib import Path

import pandas as pd
import pytest
from helpers import SHARED, quantsight, read_rows
from series_helpers import WINDOW, built, from_series, resolved_on, ships_csv

from quantsight_tasks import load_questions
from quantsight_tasks.replies.numbers import format_number

WORDING = ("--subject", "ships {docking}", "--unit", "ships", "--lag-days", 20)
MONTHS = pd.date_range("2023-01-01", "2026-03-01", freq="MS")
FOLDER = SHARED.with_name("cases") / "tables"
CASES = json.loads((FOLDER / "cases.json").read_text()) if FOLDER.is_dir() else []


def options(name="ships.csv", date="Date"):
    return ("--table", name, "--date", date, "--value", "Value", *WORDING)


def write_table(dates, header="date"):
    rows = "".join(f"{day},{n % 7 + 0.5}\n" for n, day in enumerate(dates))
    Path("ships.csv").write_text(f"{header},value\n{rows}")


def test_a_table_gives_a_cluster_for_each_series():
    Path("ships.csv").write_text(ships_csv(ports=["東京", "大阪"]), encoding="utf-8")
    questions = built(*options(), "--by", "Port", *WINDOW, sources=())
    assert len(questions) == 8 and len({q.cluster for q in questions}) == 2
    question = next(q for q in questions if "東京" in q.id and q.resolution_date.year == 2026)
    assert question.question == (
        "What will the figure for ships {docking} for 東京 be in January 2026, in ships?"
    )
    assert question.answer == 7136 and "June 2025 was 129" in question.background


def test_a_label_in_another_case_is_the_same_series_unless_their_dates_overlap():
    text = ships_csv(ports=["Aldport", "b", "B"]).replace("06-30,Aldport", "06-30,ALDPORT.")
    Path("ships.csv").write_text(text)
    questions = built(*options(), "--by", "Port", *WINDOW, sources=())
    assert len({q.series for q in questions}) == 3
    assert all("in June 2025 was" in q.background for q in questions)


@pytest.mark.parametrize(
    "save",
    [
        lambda t: t.assign(date=MONTHS.strftime("%Y-%m")).to_csv("ships.csv", index=False),
        lambda t: t.assign(date=MONTHS.strftime("%b %Y")).to_csv("ships.tsv", sep="\t"),
        lambda t: t.assign(date=MONTHS.strftime("%d.%m.%Y")).to_csv(
            "ships.csv", sep=";", decimal=","
        ),
        lambda t: t[::-1].to_parquet("ships.parquet"),
        lambda t: t.to_excel("ships.xlsx", index=False),
        lambda t: t.to_json("ships.jsonl", orient="records", lines=True, date_format="iso"),
    ],
)
def test_any_format_and_spelling_gives_the_same_questions(save):
    save(pd.DataFrame({"date": MONTHS, "value": [100.25 + n for n in range(len(MONTHS))]}))
    (file,) = Path().glob("ships.*")
    questions = built(*options(file), *WINDOW, "--per-series", 5, sources=())
    answers = {str(q.resolution_date): q.answer for q in questions}
    assert len(answers) == 5 and (answers["2025-09-30"], answers["2026-01-31"]) == (132.25, 136.25)


@pytest.mark.parametrize(
    ("dates", "header", "period"),
    [
        (pd.bdate_range("2025-01-01", "2026-01-30").date, "date", "on Friday 30 January 2026"),
        (pd.date_range("2025-01-04", "2026-01-31", freq="7D").date, "date", "dated 31 January"),
        (pd.date_range("2025-01-06", "2026-01-19", freq="7D").date, "week start", "25 January"),
        (pd.date_range("2023-01-01", "2025-10-01", freq="QS").date, "date", "October to December"),
        (pd.period_range("2023Q1", "2025Q4", freq="Q"), "date", "October to December 2025"),
        (range(2015, 2026), "year", "be in 2025"),
        ([f"{year}-09-30" for year in range(2015, 2026)], "date", "on 30 September 2025"),
    ],
)
def test_the_period_is_found(dates, header, period):
    write_table(dates, header)
    cutoff = "2024-12-31" if header == "year" else "2025-08-15"
    window = ("--cutoff", cutoff, "--until", "2026-01-31", "--per-series", 200)
    questions = built(*options(date=header), *window, sources=())
    assert period in max(questions, key=lambda q: q.resolution_date).question


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ships_csv(), "line 3 is a second figure for 2023-01-31"),
        ("date,value\n2025-01,3\n2025-02,many\n", "line 3"),
        ("date,value\n03/04/2025,3\n", "--date-order"),
        ("date,value\n2025-01,3\n2025-Q2,4\n", "both months and quarters"),
        ("when,value\n2025-01,3\n", "has the columns 'when', 'value'"),
    ],
    ids=["repeat", "number", "date", "mixed", "column"],
)
def test_a_wrong_table_is_refused_with_its_cause(text, cause):
    Path("ships.csv").write_text(text)
    done = from_series(*options(), *WINDOW, sources=())
    assert done.status == 1 and cause in " ".join(done.err.split())


def test_an_open_set_starts_today_and_reads_its_table_again(monkeypatch):
    today = date.today()
    write_table(pd.bdate_range(end=today, periods=60).date)
    until = today + timedelta(days=14)
    questions = built(*options(), "--open", "--until", until, "--per-series", 20, sources=())
    assert {q.cutoff for q in questions} == {today} and len(questions) == 10
    first = min(questions, key=lambda q: q.period_start)
    with Path("ships.csv").open("a") as table:
        table.write(f"{first.resolution_date},3.5\n")
    folder = Path("set").resolve()
    monkeypatch.chdir(folder)
    assert resolved_on(until, folder=folder).json["resolved"] == 0
    later = until + timedelta(days=30)
    # Saved before it was due, the figure may be partial.
    assert "before they were due" in resolved_on(later, folder=folder).err
    for row, resolved in [("", 0), (f"{until + timedelta(days=7)},2.5\n", 1)]:
        with Path("../ships.csv").open("a") as table:
            table.write(row)
        os.utime("../ships.csv", (time.time() + 60 * 86400,) * 2)
        assert resolved_on(later, folder=folder).json["resolved"] == resolved
    (outcome,) = (row for row in read_rows("outcomes.jsonl") if row["answer"])
    assert (outcome["id"], outcome["answer"]) == (first.id, 3.5) and "ships.csv" in outcome[
        "source"
    ]


@pytest.mark.parametrize(
    "case", [case for case in CASES if "intervals" not in case["expect"]], ids=lambda c: c["file"]
)
def test_a_shared_case(case):
    shutil.copytree(FOLDER, ".", dirs_exist_ok=True, copy_function=shutil.copy)
    arguments, expect = case["args"], case["expect"]
    for step in case.get("setup", []):
        assert quantsight(*step).status == 0
    done = quantsight(*arguments, "--json")
    if done.status:
        assert any(name in done.err for name in expect.get("or_refusal_names", [])), done.err
    elif "answers" in expect:
        questions = load_questions(case["file"])
        assert [(q.answer, bool(q.unit)) for q in questions] == [
            (a, True) for a in expect["answers"]
        ]
    elif "from-series" in arguments:
        check_set(Path(arguments[arguments.index("--out") + 1]), expect)
    else:
        assert expect.items() <= done.json.items()


def check_set(folder, expect):
    questions = load_questions(folder)
    assert len({q.series for q in questions}) == expect.get("series", 1)
    for label, end, answer in expect.get("triples", []):
        own = [
            q for q in questions if f"{label} be " in q.question and str(q.resolution_date) == end
        ]
        assert [q.answer for q in own] == [answer]
    for label, _, figure in expect.get("latest_known", []):
        own = [q.background for q in questions if f"{label} be " in q.question]
        assert own and all(f"was {format_number(figure)} " in text for text in own)
    assert not {str(q.resolution_date) for q in questions} & set(expect.get("no_question_for", []))
    known = (folder / "corpus.jsonl").read_text() + "".join(q.background for q in questions)
    for key in expect.keys() & {"text_must_not_hold", "known_must_not_hold"}:
        assert expect[key] not in known
