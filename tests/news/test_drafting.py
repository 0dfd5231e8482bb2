from datetime import date

import pytest

from quantsight_tasks.news.drafting import checked_question
from quantsight_tasks.retrieval.articles import Article

DRAFT = {
    "question": "What will the figure be?",
    "background": "It is published.",
    "resolution_criteria": "The first report counts.",
    "step": 1e-9,
    "resolution_date": "2025-10-31",
}


def checked(text, **fields):
    article = Article(text, date(2025, 11, 2))
    draft = DRAFT | {"sentence": text} | fields
    return checked_question(draft, article, date(2025, 8, 31), date(2026, 1, 31))


@pytest.mark.parametrize(
    ("text", "quote", "unit", "wrong", "right"),
    [
        ("Then 4,217 ships docked.", None, "thousand ships", 4217, 4.217),
        ("Trade hit $1.2T in all.", None, "billion US dollars", 1.2, 1200),
        ("It was a $4.2-billion deal.", None, "US dollars", 4.2, 4.2e9),
        ("It raised ₹1.96 lakh crore.", None, "lakh crore rupees", 1.96e-7, 1.96),
        ("Some 3-4 million came, 77 by sea.", None, "people", 3, 77),
        ("Between 40 and 50 came, 77 left.", None, "people", 50, 77),
        ("More than 500 came, as sales rose from 60 to 77.", None, "people", 500, 77),
        ("Then 14,217 ships and 77 boats docked.", "4,217 ships and 77", "ships", 4217, 77),
        ("Of 77 ports, it said 4.2 million.", "Of 77 ports, it said 4.2", "ships", 4.2, 77),
        ("Twenty-three people were hurt.", None, "people", 3, 23),
        ("One hundred and twenty came.", None, "people", 100, 120),
        ("On its twenty-first day, one point five fell.", None, "metres", 20, 1.5),
        ("He got a six-month term.", None, "months", 1, 6),
        ("Two million came.", None, "million people", 2e6, 2),
        ("At least twelve died and six were hurt.", None, "people", 12, 6),
        ("Two-thirds of nine judges agreed.", None, "judges", 2, 9),
        ("He got eleven and a half years.", None, "years", 11, 11.5),
        ("It won its ninth title, by a third.", None, "titles", 3, 9),
        ("They chose between 11 candidates.", None, "candidates", 1, 11),
        ("It passed 476–28.", None, "votes", -28, 476),
        ("It passed 476–28.", None, "votes", 504, 28),
        ("It passed by 476 to 28.", None, "votes", 504, 476),
        ("They won 2–0 in 2025–26.", None, "goals", 26, 0),
        ("They drew 1–1.", None, "goals", 2, 1),
        ("They lost 1–3, before 5–6 fans.", "1–3", "goals", 6, 1),
        ("It may lose 10–15 seats of 77.", None, "seats", 15, 77),
        ("He ran 3:42.66.", None, "seconds", 42.66, 222.66),
        ("She ran 2:14:30.", None, "minutes", 14, 134.5),
        ("At 10:30, 77 left.", None, "people", 30, 77),
    ],
)
def test_the_answer_must_be_the_articles_whole_number(text, quote, unit, wrong, right):
    fields = {"sentence": quote or text, "unit": unit}
    assert checked(text, answer=right, **fields).answer == right
    with pytest.raises(ValueError, match="not in the sentence"):
        checked(text, answer=wrong, **fields)


@pytest.mark.parametrize(
    ("written", "unit", "answer"), [("3:42.66", "seconds", 222.66), ("Twenty-three", "people", 23)]
)
def test_the_answer_may_be_given_as_the_article_writes_it(written, unit, answer):
    assert checked(f"It came to {written}.", answer=written, unit=unit).answer == answer


def test_an_answer_in_words_is_a_leak_but_an_everyday_number_is_not():
    with pytest.raises(ValueError, match="answer in the background"):
        checked("23 came.", answer=23, unit="people", background="Twenty-three will come.")
    assert checked("They won 2-0.", answer=2, unit="goals", background="It has 2 halves.")


def test_the_articles_wording_is_not_copied():
    sentence = "The harbour board counts every ship that ties up at one of its quays."
    with pytest.raises(ValueError, match="copies the article"):
        checked(f"{sentence} It had 77.", answer=77, unit="ships", background=sentence)


@pytest.mark.parametrize(
    "wording",
    [
        {"question": "How many years in prison, if any, will the harbour master receive?"},
        {"resolution_criteria": "The first sentence counts. Acquittal counts as zero."},
    ],
)
def test_a_question_that_only_one_outcome_could_have_given_is_refused(wording):
    sound = {"resolution_criteria": "Appeals, if any, are ignored."}
    assert checked("He got 14 years.", answer=14, unit="years", **sound)
    with pytest.raises(ValueError, match="outcome of none"):
        checked("He got 14 years.", answer=14, unit="years", **wording)
