"""Finds what a training set shares with a test set, and could therefore teach about it."""

from collections.abc import Iterator, Sequence
from datetime import date

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.bulletins import subject_named
from quantsight_tasks.questions import QuestionSet
from quantsight_tasks.records import Question
from quantsight_tasks.retrieval.duplicates import words_and_numbers
from quantsight_tasks.series.exclusion import check_series_are_named
from quantsight_tasks.sets.audit import Finding


def find_overlap(questions: Sequence[Question], test_set: QuestionSet) -> Iterator[Finding]:
    """Yield an error for each shared question or series, and each outcome after its cutoff."""
    cutoffs = [question.cutoff for question in test_set.questions if question.cutoff]
    if len(cutoffs) < len(test_set.questions):
        raise UserError(f"{test_set.name} has questions with no cutoff. Add one, or pass --cutoff.")
    check_series_are_named([*questions, *test_set.questions])
    by_wording = {_wording(question): question for question in test_set.questions}
    by_series = {name: one for one in test_set.questions for name in _series_names(one)}
    cutoff = min(cutoffs)
    for question in questions:
        if same := by_wording.get(_wording(question)):
            kind = f"same question as in {test_set.name}"
            yield Finding("error", kind, question.id, f"{same.id}: {same.question}")
        if shared := [by_series[name] for name in _series_names(question) if name in by_series]:
            kind = f"same series as in {test_set.name}"
            yield Finding("error", kind, question.id, f"{shared[0].id}: {shared[0].question}")
        yield from _late_outcome(question, cutoff, test_set.name)


def _late_outcome(question: Question, cutoff: date, name: str) -> Iterator[Finding]:
    kind = f"resolves after the cutoff of {name}"
    if question.resolution_date and question.resolution_date > cutoff:
        evidence = f"It resolves on {question.resolution_date}, after {cutoff}."
        yield Finding("error", kind, question.id, evidence)
    elif question.cutoff and question.cutoff >= cutoff:
        evidence = f"It is asked on {question.cutoff}, so it resolves after {cutoff}."
        yield Finding("error", kind, question.id, evidence)
    elif not question.resolution_date:
        evidence = f"Without a resolution_date, it may resolve after {cutoff}."
        yield Finding("suspicion", "no resolution date", question.id, evidence)


def _wording(question: Question) -> tuple[str, ...]:
    return tuple(words_and_numbers(question.question))


def _series_names(question: Question) -> list[str]:
    """Return what identifies the question's series: its field and its subject."""
    names = [question.series, subject_named(question.background)]
    return [name.casefold() for name in names if name]
