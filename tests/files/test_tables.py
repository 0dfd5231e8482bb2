"""Workbooks whose formulas no spreadsheet has worked out."""

import re
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pandas as pd
import pytest
from helpers import QUESTIONS, intervals_in, quantsight, write_rows
from series_helpers import WINDOW, built, declare, from_series

from quantsight_tasks import Interval, Question, load_questions
from quantsight_tasks.retrieval.articles import ArticleReader

CAUSE = "a formula with no stored result"
SET = [Question(id=id, question="How many?", cluster=id) for id in "ab"]
MONTHS = list(pd.date_range("2023-01-01", "2026-03-01", freq="MS"))
TABLE = ("--table", "f.xlsx", "--subject", "ships", "--unit", "ships", "--lag-days", 20, *WINDOW)
LONG = (*TABLE, "--date", "date", "--value", "value")


def save(*rows, results=(), asks_to_recalculate=True):
    """Write a workbook as openpyxl does, and then give its first formulas these stored results."""
    book = openpyxl.Workbook()
    book.calculation.fullCalcOnLoad = asks_to_recalculate or None
    for row in rows:
        book.active.append(row)
    book.create_sheet("Workings").append(["=1+1"])
    book.save("plain.xlsx")
    with ZipFile("plain.xlsx") as plain, ZipFile("f.xlsx", "w") as saved:
        for name in plain.namelist():
            text = plain.read(name).decode()
            for result in results if name.endswith("sheet1.xml") else ():
                kind = ' t="str"' if result in ("", None) else ""
                value = "" if result is None else f"<v>{result}</v>"
                formula = r"(<c [^>]*\d\")>(<f>[^<]*</f>)(?:<v ?/>|<v></v>)"
                text = re.sub(formula, rf"\1{kind}>\2{value}", text, count=1)
            saved.writestr(name, text)
    return Path("f.xlsx")


def forecasts(**options):
    rows = [["id", "lower", "upper"], ["a", 1, 2], ["b", "=B2-1", "=C2*2"]]
    return intervals_in(save(*rows, **options), SET)


@pytest.mark.parametrize("results", [(), (None, None), (0, 0)], ids=["openpyxl", "R", "XlsxWriter"])
def test_bounds_that_were_never_worked_out_are_refused(results):
    with pytest.raises(ValueError, match=f"row 3: its lower is {CAUSE}"):
        forecasts(results=results)


def test_a_stored_result_is_read_even_if_it_is_zero_or_empty():
    assert forecasts(results=(0, 4), asks_to_recalculate=False)["b"] == Interval(0, 4)
    assert list(forecasts(results=("", ""))) == ["a"]
    file = save(["id", "lower", "upper"], ["a", "=1", 2], ["b", "=0", 2], results=(1, 0))
    assert intervals_in(file, SET)["b"] == Interval(0, 2)


def test_formulas_that_are_not_read_refuse_no_forecasts():
    file = save(
        ["=TODAY()"],
        ["id", "lower", "upper", "forecast", "width", "check", None, "=NOW()"],
        ["a", 1, 2, "=1.5", "=C3-B3", "=C3>B3", "=1"],
        ["Total", "=SUM(B3:B3)", "=SUM(C3:C3)"],
    )
    assert intervals_in(file, SET) == {"a": Interval(1, 2)}


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (["lower", "upper", "level"], [1, 2, "=0.95"]),
        (["lower", "upper", "unit"], [1, 2, "=A1"]),
        (["quantile", "value"], [0.05, "=1"]),
        (["lower", "upper", '="level"'], [1, 2, 0.95]),
    ],
)
def test_any_cell_that_gives_a_forecast_its_meaning_needs_a_result(header, row):
    with pytest.raises(ValueError, match=CAUSE):
        intervals_in(save(["id", *header], ["a", *row]), SET)


def test_a_question_or_an_answer_is_never_taken_as_blank():
    with pytest.raises(ValueError, match=f"row 2: its background is {CAUSE}"):
        load_questions(save(["question", "answer", "background"], ["How many?", 1, "=A2"]))
    write_rows("live/questions.jsonl", [QUESTIONS[0] | {"answer": None, "open": True}])
    answers = save(["id", "answer"], ["q0", "=137"], results=[0])
    done = quantsight("resolve", "live", "--answers", answers, "--log-dir", ".")
    assert done.status == 1 and CAUSE in done.err and not Path("live/outcomes.jsonl").exists()


def test_an_article_is_not_dated_without_its_day_of_editing(capsys):
    file = save(["text", "date", "updated"], ["Ships came.", "2025-08-20", "=B2+90"])
    assert not list(ArticleReader().read([file])) and CAUSE in capsys.readouterr().err


def test_a_table_needs_its_dates_and_figures_but_not_its_total():
    rows = [
        ["date", "value", "change"],
        *([day, 100 + n % 7, "=1"] for n, day in enumerate(MONTHS)),
    ]
    for last in (["=A40+31", 5], ["2026-04-01", "=B40"]):
        save(*rows, last)
        assert (
            f"row 41: its {'date' if last[1] == 5 else 'value'} is {CAUSE}"
            in from_series(*LONG, sources=()).err
        )
    save(["port", *MONTHS], ["A", *range(100, 138), "=B2"])
    assert CAUSE in from_series(*TABLE, "--wide", "--by", "port", sources=()).err
    save(*rows, ["Total", "=SUM(B2:B40)"])
    assert built(*LONG, sources=())


def test_formulas_that_are_not_read_refuse_no_questions_answers_or_articles():
    (question,) = load_questions(save(["question", "answer", "check"], ["How many?", 1, "=B2"]))
    assert question.answer == 1
    write_rows("live/questions.jsonl", [QUESTIONS[0] | {"answer": None, "open": True}])
    answers = save(["id", "answer", "check"], ["q0", 137, "=B2"])
    assert quantsight("resolve", "live", "--answers", answers, "--log-dir", ".").status == 0
    file = save(["text", "date", "words"], ["Ships came.", "2025-08-20", "=LEN(A2)"])
    assert len(list(ArticleReader().read([file]))) == 1


def test_a_mark_as_partial_needs_its_result():
    save(["date", "value", "is_partial"], *([day, 5, "=A2>TODAY()"] for day in MONTHS))
    assert f"its is_partial is {CAUSE}" in from_series(*LONG, sources=()).err


def test_a_declared_sources_formula_is_no_figure():
    declare('file = "f.xlsx"', csv="")
    rows = [["date", "port", "value", "x"], *([d, "A", 99 + d.month, "=1"] for d in MONTHS)]
    save(*rows).replace("mine/harbours/f.xlsx")
    assert built(*WINDOW)
    save(*rows, ["2026-04-01", "A", "=C2"], results=[0] * 40).replace("mine/harbours/f.xlsx")
    assert CAUSE in from_series(*WINDOW, out="other").err
