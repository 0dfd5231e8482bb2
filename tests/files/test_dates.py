"""A file is read the same on any day."""

from datetime import date
from pathlib import Path

import pytest
import time_machine
from dateutil.parser import DEFAULTPARSER, parserinfo
from helpers import write_rows

from quantsight_tasks import load_questions
from quantsight_tasks.errors import UserError
from quantsight_tasks.retrieval.articles import ArticleReader


@pytest.fixture(autouse=True, params=["2001-03-01", "2140-07-31"])
def _clock(request, monkeypatch):
    with time_machine.travel(request.param):
        # dateutil reads the clock on import, when it makes its default parser.
        monkeypatch.setattr(DEFAULTPARSER, "info", parserinfo())
        yield


def cutoffs(*cells):
    rows = [{"question": f"{n}?", "answer": 1, "cutoff": cell} for n, cell in enumerate(cells)]
    return [str(question.cutoff) for question in load_questions(write_rows("q.jsonl", rows))]


def article_days(row, **options):
    path = Path(write_rows("a.jsonl", [{"text": "Ships came."} | row]))
    return [article.date for article in ArticleReader(**options).read([path])]


@pytest.mark.parametrize(
    ("cells", "days"),
    [
        (["28/02/25", "31.12.75", "31/12/76"], ["2025-02-28", "2075-12-31", "1976-12-31"]),
        (["28-Feb-25", "31 Dec 75", "Dec 31, 76"], ["2025-02-28", "2075-12-31", "1976-12-31"]),
        (["02-28-25", "03-04-25"], ["2025-02-28", "2025-03-04"]),
        (["28-02-25", "13-03-2025"], ["2025-02-28", "2025-03-13"]),
        (["28-02-25", "31-03-25"], ["2025-02-28", "2025-03-31"]),
        (["15/06/24", "15/06/25"], ["2024-06-15", "2025-06-15"]),
        (["31/12/20", "31/12/26"], ["2020-12-31", "2026-12-31"]),
        (["29-08-25", "06-10-25"], ["2025-08-29", "2025-10-06"]),
    ],
)
def test_a_short_year_has_one_reading(cells, days):
    assert cutoffs(*cells) == days


@pytest.mark.parametrize(
    "cells",
    [
        *(["28-02-25"], ["25-12-15"], ["31/01/15"], ["28-12-20", "29-01-25"]),
        *(["18-12-31", "28-12-31"], ["18-01-01", "28-01-01"], ["15-01-25", "25-01-25"]),
        *(["26/01/25", "26/03/31"], ["25.12.31", "26.01.31"], ["18/03/01", "19/04/01"]),
    ],
    ids=str,
)
def test_dates_that_could_start_with_the_year_are_refused(cells):
    with pytest.raises(UserError, match="year first; write it as YYYY-MM-DD"):
        cutoffs(*cells)


def test_an_article_is_never_dated_by_the_earlier_of_two_readings():
    assert article_days({"date": "28-02-25"}) == []
    assert article_days({"date": "28-02-25"}, date_order="dmy") == [date(2025, 2, 28)]
    assert article_days({"date": "2025-01-05", "modified": "28-02-25"}) == [date(2028, 2, 25)]


@pytest.mark.parametrize(
    ("number", "day"),
    [(1_900_000_000, date(2030, 3, 17)), (2**31 - 1, date(2025, 1, 5)), (5e9, date(2025, 1, 5))],
)
def test_a_number_in_another_field_is_a_time_within_fixed_years(number, day):
    assert article_days({"date": "2025-01-05", "review_time": int(number)}) == [day]
