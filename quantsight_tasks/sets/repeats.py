"""Finds questions that repeat an earlier one."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from quantsight_tasks.records import Question
from quantsight_tasks.retrieval.duplicates import numbers_signature, words_and_numbers

OVERLAP_WITH_SAME_ANSWER = 0.3
OVERLAP_WITH_OTHER_ANSWER = 0.8
MAX_COMPARISONS = 200


class TokenizedQuestion(NamedTuple):
    """Holds a question with its words, in order and as a set, ready for comparing."""

    question: Question
    in_order: list[str]
    words: set[str]
    # Names and numbers, which tell apart the questions of one template.
    specifics: set[str]


def repeated_questions(
    questions: Sequence[Question], is_repeat: Callable[[TokenizedQuestion, TokenizedQuestion], bool]
) -> list[tuple[Question, Question]]:
    """Return each repeat with its original, comparing those with the same answer or numbers."""
    seen: dict[object, list[TokenizedQuestion]] = defaultdict(list)
    repeats = []
    for question in questions:
        words = words_and_numbers(question.question)
        specifics = set(re.findall(r"(?<=\W)[A-Z\d]\w*", question.question))
        wording = TokenizedQuestion(question, words, set(words), specifics)
        keys = (question.answer, numbers_signature(question.question))
        groups = [seen[question.cutoff, key] for key in keys if key is not None]
        earlier = (other for group in groups for other in group[-MAX_COMPARISONS:])
        if first := next((other for other in earlier if is_repeat(wording, other)), None):
            repeats.append((question, first.question))
        else:
            for group in groups:
                group.append(wording)
    return repeats


def resembles(one: TokenizedQuestion, other: TokenizedQuestion) -> bool:
    """Return whether two questions are alike enough to report, allowing for templates."""
    if one.in_order == other.in_order:
        return True
    if one.question.answer is not None and one.question.answer == other.question.answer:
        return (
            _nested(one.specifics, other.specifics)
            and _overlap(one, other) >= OVERLAP_WITH_SAME_ANSWER
        )
    is_extension = one.specifics == other.specifics and _nested(one.words, other.words)
    return is_extension and _overlap(one, other) >= OVERLAP_WITH_OTHER_ANSWER


def asks_the_same(one: TokenizedQuestion, other: TokenizedQuestion) -> bool:
    """Return whether two drafts are surely one question, which two articles worded differently."""
    # On different days an equal answer is no repeat, but a figure that did not change.
    same_outcome = (
        one.question.answer == other.question.answer
        and one.question.resolution_date == other.question.resolution_date
    )
    is_alike = _overlap(one, other) >= OVERLAP_WITH_SAME_ANSWER
    return one.in_order == other.in_order or (same_outcome and is_alike)


def _overlap(one: TokenizedQuestion, other: TokenizedQuestion) -> float:
    return len(one.words & other.words) / len(one.words | other.words)


def _nested(one: set[str], other: set[str]) -> bool:
    return one <= other or other <= one
