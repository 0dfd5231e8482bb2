"""Keeps a training set apart from the sets that will test its model, and finds what they share."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.bulletins import subject_named
from quantsight_tasks.questions import QuestionSet, load_set
from quantsight_tasks.records import Question
from quantsight_tasks.series.figures import Series

if TYPE_CHECKING:
    from quantsight_tasks.sets.audit import Finding

_ID_FROM_A_SERIES = re.compile(r"[^.]+\..+\.\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Exclusion:
    """Says what other sets rule out: their series' ids, and all after their earliest cutoff."""

    series: frozenset[str]
    last_day: date

    @classmethod
    def of_sets(cls, names: Sequence[str]) -> "Exclusion":
        named, cutoffs = set(), [date.max]
        for name in names:
            questions = load_set(name).questions
            if not all(question.cutoff for question in questions):
                raise UserError(f"{name} has questions with no cutoff, so it can't be excluded.")
            _check_series_are_named(questions)
            cutoffs += [question.cutoff for question in questions if question.cutoff]
            named |= {question.series for question in questions if question.series}
        return cls(frozenset(named), min(cutoffs))

    def allowed(self, every: Sequence[Series]) -> set[str]:
        """Return the ids of those of one source's series that may be used."""
        excluded = [series for series in every if {series.id, series.exact_id} & self.series]
        # What took a retired measure's place counts the same things under another id.
        replaced = [series.labels for series in excluded if series.measure.retired]
        kept = {series.id for series in every if series.labels not in replaced}
        return kept - {series.id for series in excluded}


def find_overlap(questions: Sequence[Question], test_set: QuestionSet) -> Iterator["Finding"]:
    """Yield an error for each shared question or series, and each outcome after its cutoff."""
    # These bring in the libraries of search, which building a set does not need.
    from quantsight_tasks.retrieval.duplicates import words_and_numbers
    from quantsight_tasks.sets.audit import Finding

    cutoffs = [question.cutoff for question in test_set.questions if question.cutoff]
    if len(cutoffs) < len(test_set.questions):
        raise UserError(f"{test_set.name} has questions with no cutoff. Add one, or pass --cutoff.")
    _check_series_are_named([*questions, *test_set.questions])
    by_wording = {tuple(words_and_numbers(one.question)): one for one in test_set.questions}
    by_series = {name: one for one in test_set.questions for name in _series_names(one)}
    cutoff = min(cutoffs)
    for question in questions:
        if same := by_wording.get(tuple(words_and_numbers(question.question))):
            kind = f"same question as in {test_set.name}"
            yield Finding("error", kind, question.id, f"{same.id}: {same.question}")
        if shared := [by_series[name] for name in _series_names(question) if name in by_series]:
            kind = f"same series as in {test_set.name}"
            yield Finding("error", kind, question.id, f"{shared[0].id}: {shared[0].question}")
        kind = f"resolves after the cutoff of {test_set.name}"
        if question.resolution_date and question.resolution_date > cutoff:
            evidence = f"It resolves on {question.resolution_date}, after {cutoff}."
            yield Finding("error", kind, question.id, evidence)
        elif question.cutoff and question.cutoff >= cutoff:
            evidence = f"It is asked on {question.cutoff}, so it resolves after {cutoff}."
            yield Finding("error", kind, question.id, evidence)
        elif not question.resolution_date:
            evidence = f"Without a resolution_date, it may resolve after {cutoff}."
            yield Finding("suspicion", "no resolution date", question.id, evidence)


def _series_names(question: Question) -> list[str]:
    """Return what identifies the question's series: its field and its subject."""
    names = [question.series, subject_named(question.background)]
    return [name.casefold() for name in names if name]


def _check_series_are_named(questions: Sequence[Question]) -> None:
    """Refuse questions that were built from a series but don't name it, which hides an overlap."""
    for question in questions:
        if not question.series and _ID_FROM_A_SERIES.fullmatch(question.id):
            raise UserError(
                f"The question {question.id!r} names no series, so an overlap with it can't be "
                "ruled out. Build its set again, or add a `series` column with the ids that "
                "`quantsight questions from-series` gives today."
            )
