"""Keeps a training set apart from the sets that will test its model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from quantsight_tasks.errors import UserError
from quantsight_tasks.questions import load_set
from quantsight_tasks.records import Question
from quantsight_tasks.series.series import Series

_ID_FROM_A_SERIES = re.compile(r"[^.]+\..+\.\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Exclusion:
    """Says what other sets rule out.

    Attributes:
        series: The ids of their series.
        last_day: Their earliest cutoff, after which nothing may resolve.
    """

    series: frozenset[str]
    last_day: date

    @classmethod
    def of_sets(cls, names: Sequence[str]) -> "Exclusion":
        """Return what the sets with these names or paths rule out."""
        named, cutoffs = set(), [date.max]
        for name in names:
            questions = load_set(name).questions
            if not all(question.cutoff for question in questions):
                raise UserError(f"{name} has questions with no cutoff, so it can't be excluded.")
            check_series_are_named(questions)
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


def check_series_are_named(questions: Sequence[Question]) -> None:
    """Refuse questions that were built from a series but don't name it, which hides an overlap."""
    for question in questions:
        if not question.series and _ID_FROM_A_SERIES.fullmatch(question.id):
            raise UserError(
                f"The question {question.id!r} names no series, so an overlap with it can't be "
                "ruled out. Build its set again, or add a `series` column with the ids that "
                "`quantsight questions from-series` gives today."
            )
