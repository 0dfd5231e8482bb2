import json
from datetime import date, datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import QUESTIONS, SHARED, means, needs_shared, run, saying, write_rows

from quantsight_tasks import context, load_questions, log_interval_score

CLEAN = (
    "id,question,answer,unit,resolution_date\n"
    "a,How many ships?,7236,ships,2025-10-31\n"
    "b,What share?,84.5,percent,2025-11-03\n"
    "c,What revenue?,3760,million USD,2025-12-31\n"
)


def load(text, name="questions.csv"):
    Path(name).write_bytes(text.encode())
    return load_questions(name)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace("84.5", "84,5"),
        CLEAN.replace(",", ";").replace("84.5", "84,5").replace("7236", "7.236"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("id,question,answer", "ID,Question,ANSWER").replace("n_date", "n Date"),
        CLEAN.replace("id,question,answer", "question_id,question_title,resolution"),
        CLEAN.replace("\nb", "\n\n,,,,\nb") + "\n\n",
        "My forecasting questions,,,,\n\n" + CLEAN,
        CLEAN.replace("7236", '"7,236"').replace("84.5", "84.5%").replace("3760", "$3.76 billion"),
        CLEAN.replace("2025-10-31", "31/10/2025").replace("2025-11-03", '"November 3, 2025"'),
        CLEAN.replace("2025-11-03", "03.11.2025").replace("2025-12-31", "2025-12-31 00:00:00"),
    ],
)
def test_files_as_people_save_them_equal_the_clean_one(text):
    questions = load(text)
    assert [question.answer for question in questions] == [7236, 84.5, 3760]
    assert questions[1].resolution_date == date(2025, 11, 3)
    assert questions == load(CLEAN)


def test_every_format_gives_the_same_questions():
    table = pd.DataFrame(QUESTIONS)
    table.to_csv("q.csv", index=False)
    table.to_csv("q.tsv", sep="\t", index=False)
    table.to_parquet("q.parquet")
    Path("q.json").write_text(json.dumps(QUESTIONS, indent=2))
    expected = load_questions(write_rows("q.jsonl", QUESTIONS))
    assert len(expected) == 6
    for name in ("q.csv", "q.tsv", "q.parquet", "q.json"):
        assert load_questions(name) == expected


def test_every_bad_row_is_named_at_once():
    with pytest.raises(ValueError) as error:
        load(
            "id,question,answer,cutoff,resolution_date\n"
            "a,A range?,10-20,,\n"
            "b,Which day?,1,,03/04/2026\n"
            "a,Again?,2,,\n"
            "c,Too early?,3,2025-08-31,2025-06-01\n"
            "d,No answer?,,,\n"
            "e,Unquoted, comma?,4,,,x\n"
            "f,Fine?,5,,\n"
        )
    lines = str(error.value).splitlines()[1:]
    causes = ["one plain number", "day first", "repeats", "not after", "no answer", "more cells"]
    for number, (line, cause) in enumerate(zip(lines, causes, strict=True), 2):
        assert f"questions.csv, line {number}:" in line
        assert cause in line


@pytest.mark.parametrize("cell", ["-1250", "−1250", "1250-", "(1250)", '"($1,250)"'])
def test_negative_numbers_as_accounts_write_them(cell):
    assert load(f"question,answer\nBalance?,{cell}\n")[0].answer == -1250


def test_a_separator_that_could_go_either_way_is_refused():
    with pytest.raises(ValueError, match=r"line 2.*ambiguous"):
        load("question;answer\nHow many?;7,236\n")


def test_html_in_criteria_becomes_text():
    criteria = "<ul><li><b>Source</b>: the port &amp; its ledger</li></ul>"
    row = {"question_title": "How many?", "answer": "47%", "resolution_criteria": criteria}
    (question,) = load_questions(write_rows("q.jsonl", [row]))
    assert question.resolution_criteria == "- **Source**: the port & its ledger"


def test_a_typed_table_runs_with_one_warning_about_units(caplog):
    questions = load(
        "Question\tBackground\tAnswer\n"
        "How large will the tin deficit (in million ounces) be?\tTin is scarce.\t117.6\n"
        "What sum will be pledged by 2035?\tTalks go on.\t300\n"
        "How many claims will be confirmed?\tAn inquiry is open.\t260\n",
        "table.tsv",
    )
    assert [question.unit for question in questions] == ["million ounces", "", ""]
    assert caplog.text.count("2 of 3 questions in table.tsv state no unit") == 1
    log = run(context("table.tsv"), saying("LOWER: 110\nUPPER: 270"))
    assert means(log)["coverage"] == pytest.approx(2 / 3)


def test_a_column_that_is_not_used_is_named(caplog):
    load("question,answer,unit,Backgrund\nHow many?,1,ships,text\n")
    assert "not used: backgrund" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("q.csv", b"", "no header row"),
        ("q.csv", b"question,answer\n", "holds no questions"),
        ("q.csv", b"question,answer\nCaf\xe9?,1\n", "not UTF-8"),
        ("q.xls", b"PK", "Save it as"),
        ("q.jsonl", b'[\n{"question": "Q?", "answer": 1}\n]', "end in .json"),
        ("q.parquet", b"nonsense", "can't be read"),
        ("q.jsonl", b'{"question": "Q?", "answer": Infinity}', "answer"),
        ("q.csv", b"question,answer\n" + b"Q?,1\n" * 100_001, "limit of 100,000 questions"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_used_says_why(name, content, cause):
    Path(name).write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        load_questions(name)


def test_a_wrong_path_lists_the_bundled_sets():
    with pytest.raises(ValueError, match="news-2025, world-2025, world-2026"):
        load_questions("world-2024")


@needs_shared
def test_real_metaculus_questions_load_and_score_finitely():
    questions = load_questions(SHARED / "forecasts" / "metaculus_2026_questions.jsonl")
    assert len(questions) == 222
    assert np.isfinite(log_interval_score(1, 100, [q.answer for q in questions])).all()


def test_the_fields_of_a_built_question_survive_a_round_trip():
    built = QUESTIONS[0] | {"series": "ships/aldport", "period_start": "2025-10-01"}
    built |= {"kind": "scheduled", "reference_lower": -0.1 - 0.2, "reference_upper": 1e-7}
    rows = [built, built | {"id": "later", "answer": None, "open": True}]
    questions = load_questions(write_rows("q.jsonl", rows))
    assert [question.answer for question in questions] == [137, None]
    assert (questions[1].reference_lower, questions[1].reference_upper) == (-0.1 - 0.2, 1e-7)
    assert (questions[1].series, questions[1].kind) == ("ships/aldport", "scheduled")
    assert questions[1].period_start == date(2025, 10, 1)
    pd.DataFrame([question.as_row() for question in questions]).to_csv("q.csv", index=False)
    assert load_questions("q.csv") == questions


@pytest.mark.parametrize("flag", ["true", "TRUE", "Yes", "1"])
def test_a_file_of_open_questions_needs_no_answer_column(flag):
    assert load(f"question,open\nHow many?,{flag}\n")[0].answer is None


@pytest.mark.parametrize("flag", ["", "false", "2026-01-01"])
def test_a_forgotten_answer_is_not_an_open_question(flag):
    with pytest.raises(ValueError, match=r"line 2.*no answer.*`open`"):
        load(f"question,answer,open\nHow many?,,{flag}\n")


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        *[("open", "yes"), ("open", "101.5"), ("kind", "numeric"), ("period_start", "Q3")],
        *[("title", "Ships"), ("reference_lower", "12"), ("description", "It was 7,236.")],
    ],
)
def test_an_unrelated_column_with_one_of_our_names_changes_nothing(name, cell, caplog):
    header, *lines = CLEAN.splitlines()
    text = "\n".join([f"{name},{header}", *(f'"{cell}",{line}' for line in lines)])
    assert load(text) == load(CLEAN)
    assert f"not used: {name}" in caplog.text


@pytest.mark.parametrize(("bounds", "cause"), [("5,", "both"), (",5", "both"), ("9,5", "above")])
def test_reference_bounds_are_an_ordered_pair(bounds, cause):
    with pytest.raises(ValueError, match=f"line 3.*{cause}"):
        load(f"question,answer,reference_lower,reference_upper\nA?,1,0,2\nB?,1,{bounds}\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("question\tanswer\tunit\nA?\t1.200\tpeople\nB?\t870\tpeople\n", "'1.200' is ambiguous"),
        ("question\tanswer\tunit\nA?\t1.234\ttonnes\n", "write 1234 or 1.2340"),
        ("question,answer,unit\nA?,45.000,people\n", "ambiguous"),
        ("question\tanswer\tunit\nYield?\t4,125\tpercent\nB?\t87\tpeople\n", "ambiguous"),
        ("question\tanswer\tunit\nPrice?\t1,479\tEUR per litre\n", "ambiguous"),
        ('question,answer\nYield?,"4,125%"\n', "ambiguous"),
        ("question,answer,unit,domain\nHow many?,7,236,people\n", "unit, '236', is a number"),
        ("question,answer,unit,domain\nHow many?,45,000,people\n", "is a number"),
        ("question,answer,background,unit\nHow many?,7,236,Text\n", "7,236, split in two"),
        ("question,answer\nHow strong will the acid be?,0.25 M\n", "a scale or a unit"),
        ('question,answer\n"How many?,5\nAnd then?,6\nAnd in all?",7\n', "joins several rows"),
        ("question,answer,cutoff\nA?,1,25-12-15\n", "ambiguous"),
        ("question,answer,cutoff\nA?,1,8/31/2025\nB?,1,31/8/2025\nC?,1,3/4/2025\n", "day first"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        load(text)


@pytest.mark.parametrize(
    ("cells", "answers"),
    [
        (["1.200\tpeople", "1.250.000\tpeople"], [1200, 1_250_000]),
        (["4,125\tpercent", "2,5\tpercent"], [4.125, 2.5]),
        (["7,236\tpeople", "4.125\tpercent", "1.234\tmillion USD"], [7236, 4.125, 1.234]),
    ],
)
def test_other_numbers_or_the_unit_settle_the_decimal_mark(cells, answers):
    text = "question\tanswer\tunit\n" + "".join(f"Q{n}?\t{c}\n" for n, c in enumerate(cells))
    assert [question.answer for question in load(text, "q.tsv")] == answers


def test_a_unit_is_found_in_the_answer_or_the_question():
    questions = load(
        "question,answer\nHow much water?,5400 L\nHow far?,87 km\n"
        "What will the revenue (in fiscal year 2026) be (in billion USD)?,12\n"
    )
    assert [(q.answer, q.unit) for q in questions] == [(5400, "L"), (87, "km"), (12, "billion USD")]


@pytest.mark.parametrize(
    ("cutoff", "resolves"),
    [
        *[("8/31/2025", "10/6/2025"), ("31/8/2025", "6/10/2025"), ("8/31/25", "06.10.2025")],
        ("2025-08-31T23:59:59-04:00", "2025-10-06T00:30+09:00"),
        ("31 Aug 2025 23:00 PDT", "6 Oct 2025 01:00 IST"),
    ],
)
def test_dates_are_the_days_as_written_in_the_order_that_the_file_shows(cutoff, resolves):
    (question,) = load(f"question,answer,cutoff,resolution_date\nA?,1,{cutoff},{resolves}\n")
    assert (question.cutoff, question.resolution_date) == (date(2025, 8, 31), date(2025, 10, 6))


def test_a_less_than_sign_beside_html_is_kept():
    row = {
        "question": "Will dust be <limit and ozone >80?<br>Count if <b and c> <threshold>.",
        "answer": 4,
    }
    (question,) = load_questions(write_rows("q.jsonl", [row]))
    assert question.question.split() == row["question"].replace("<br>", " ").split()


INNER = {"id": 11, "title": "How many barges?", "unit": "barges", "resolution": "734.0"}


@pytest.mark.parametrize(
    "document",
    [
        INNER,
        {"post": {"id": 1}, "question": INNER},
        {"question": INNER | {"unit": None}, "answer": 734, "unit": "barges"},
        {"count": 1, "next": None, "results": [{"title": "Barges", "question": INNER}]},
        {"id": 1, "title": "Barges", "group_of_questions": {"questions": [INNER]}},
    ],
)
def test_a_title_or_a_nested_question_is_the_question(document):
    (question,) = load(json.dumps(document), "q.json")
    expected = {"id": "11", "question": "How many barges?", "answer": 734, "unit": "barges"}
    assert question.as_row() == expected | {"cluster": "11"}


def test_a_nested_question_saved_as_a_table():
    expected = load_questions(write_rows("q.jsonl", [{"question": INNER}]))
    with_repr = pd.DataFrame([{"question": INNER, "answer": 734}])
    for table in (with_repr, pd.json_normalize({"question": INNER})):
        assert load(table.to_csv(index=False)) == expected


@pytest.mark.parametrize("cell", [{"result": 734}, [{"result": 734}], "{'result': 734}"])
def test_an_object_never_reaches_a_prompt(cell):
    row = {"question": "How many?", "answer": 734, "background": cell}
    with pytest.raises(ValueError, match="background: it holds an object"):
        load_questions(write_rows("q.jsonl", [row]))


def test_a_list_of_sentences_becomes_lines():
    row = {"question": "How many?", "answer": 1, "resolution_criteria": ["By ledger.", "In May."]}
    (question,) = load_questions(write_rows("q.jsonl", [row]))
    assert question.resolution_criteria == "By ledger.\nIn May."


def test_a_workbook_with_a_title_date_cells_and_a_percentage_equals_the_clean_file():
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Questions")
    for row in [
        ["My questions"],
        [],
        ["ID", "Question", "Answer", "Unit", "Resolution date"],
        ["a", "How many ships?", 7236, "ships", datetime(2025, 10, 31)],
        ["b", "What share?", 0.845, "percent", date(2025, 11, 3)],
        [],
        ["c", "What revenue?", "$3.76 billion", "million USD", "31 Dec 2025"],
    ]:
        sheet.append(row)
    sheet["C5"].number_format = "0.0%"
    book.save("q.xlsx")
    assert load_questions("q.xlsx") == load(CLEAN)
