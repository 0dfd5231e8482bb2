"""Turns a model's draft into a question, with the checks that need no model."""

import re
from datetime import date, timedelta
from typing import Any

from quantsight_tasks.files.dates import parse_date
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.news.replies import Draft, validated
from quantsight_tasks.records import Question
from quantsight_tasks.replies.numbers import parse_number
from quantsight_tasks.retrieval.articles import Article
from quantsight_tasks.sets.audit import LAST_KNOWN_OPENING, split_background
from quantsight_tasks.sets.evidence import (
    could_be_year,
    in_digits,
    is_small_integer,
    quotes_of_answer,
    states_exactly,
)

# A run of this many words in common with the article is copied wording, not a long name.
COPIED_WORDS = 12

_TIME_ZONES = timedelta(days=1)
_STRAIGHT_QUOTES = str.maketrans("“”‘", '""\'')
_NO_CHANGE = re.compile(
    r"\b(?:unchanged|no change|steady|same|holds?|held|keeps?|kept|leaves|left"
    r"|(?:maintain|remain|retain|stay)(?:s|ed)?)\b",
    re.IGNORECASE,
)


def checked_question(fields: Any, article: Article, cutoff: date, until: date) -> Question:
    """Return the question that a draft makes, or raise a `ValueError` with its first fault."""
    draft = validated(fields, Draft)
    answer = parse_number(in_digits(draft.answer, draft.unit), draft.unit)
    _check_answer(answer, draft, article)
    resolves = parse_date(draft.resolution_date)
    if not cutoff < resolves <= until:
        raise ValueError(f"it resolves on {resolves}, outside the window")
    if resolves > article.date + _TIME_ZONES:
        raise ValueError("it resolves after the article was published, so that is no outcome")
    # An article states no number for an acquittal, so only the other outcome makes a question.
    if re.search(r"\bif any\b", draft.question) or "acquittal" in draft.resolution_criteria.lower():
        raise ValueError("it allows for an outcome of none, which would have given no question")
    digest = text_hash(f"{article.key} {draft.question}", 12)
    question = Question(
        id=f"news-{digest}",
        **draft.model_dump(include={"question", "resolution_criteria", "unit"}),
        answer=answer,
        cutoff=cutoff,
        resolution_date=resolves,
        cluster="-".join(_words(draft.story)) or article.key,
        log_floor=draft.step,
        source=f"{article.url or article.source or article.id}, {article.date}",
    )
    question = question.model_copy(update={"background": _background(draft, question)})
    _check_wording(question, answer, article)
    return question


def is_unchanged(question: Question) -> bool:
    """Return whether the answer equals the last known figure in the question's background."""
    return bool(quotes_of_answer(split_background(question.background)[1], question))


def _check_answer(answer: float, draft: Draft, article: Article) -> None:
    text = _comparable(f"{article.title}. {article.text}", draft.unit)
    quote = re.escape(_comparable(draft.sentence, draft.unit))
    spans = [found.span() for found in re.finditer(quote, text, re.IGNORECASE)]
    if not spans:
        raise ValueError("the sentence is not in the article")
    if _is_year_or_date(answer, draft):
        raise ValueError("the answer is a year or a date")
    if not any(states_exactly(text, span, answer, draft.unit) for span in spans):
        raise ValueError("the answer is not in the sentence, or only in a date, a bound or a range")
    if 0 < abs(answer) < draft.step:
        raise ValueError("the answer is smaller than the step that it is reported in")


def _background(draft: Draft, question: Question) -> str:
    """Return the draft's background, closed by the last known figure where it has one.

    Where the source reports no change, a sentence that holds the answer states that figure.
    """
    sentences = re.split(r"(?<=[.!?]) +(?=[A-Z])", draft.background)
    last_known = [draft.last_known] if draft.last_known else []
    if _NO_CHANGE.search(draft.sentence):
        last_known += [sentence for sentence in sentences if quotes_of_answer(sentence, question)]
    if not last_known:
        return draft.background
    others = [sentence for sentence in sentences if sentence not in last_known]
    return " ".join([*others, LAST_KNOWN_OPENING, *last_known])


def _check_wording(question: Question, answer: float, article: Article) -> None:
    """Refuse wording that holds the answer or is copied. The reviewer judges small integers."""
    shown = {
        "question": question.question,
        "background": split_background(question.background)[0],
        "resolution criteria": question.resolution_criteria,
    }
    for place, text in shown.items():
        if not is_small_integer(answer) and (quotes := quotes_of_answer(text, question)):
            raise ValueError(f"answer in the {place}: {quotes[0]}")
    ours = _word_runs(f"{question.question} {question.background} {question.resolution_criteria}")
    if copied := ours & _word_runs(f"{article.title} {article.text}"):
        raise ValueError(f"it copies the article's words: {min(copied)}")


def _word_runs(text: str) -> set[str]:
    words = _words(text)
    starts = range(len(words) - COPIED_WORDS + 1)
    return {" ".join(words[start : start + COPIED_WORDS]) for start in starts}


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _comparable(text: str, unit: str) -> str:
    return " ".join(in_digits(text, unit).translate(_STRAIGHT_QUOTES).split())


def _is_year_or_date(answer: float, draft: Draft) -> bool:
    """Tell a year from a count, which prose writes with a comma: 2025 and 2,025."""
    if draft.unit.lower() in ("year", "date", "calendar year"):
        return True
    bare = rf"(?<![\d.,$€£]){answer:.0f}(?![.,]?\d)"
    return could_be_year(answer) and bool(re.search(bare, draft.sentence))
