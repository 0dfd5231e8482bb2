"""Keeps a training set apart from the sets that will test its model."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from quantsight_tasks.authoring.series.series import Series
from quantsight_tasks.errors import UserError
from quantsight_tasks.questions.sets import load_set


@dataclass(frozen=True)
class Exclusion:
    """Says what other sets rule out.

    Attributes:
        series: The ids of their series.
        inferred: Ids read from questions that name no series, as in `open-2025`.
        last_day: Their earliest cutoff, after which nothing may resolve.
    """

    series: frozenset[str]
    inferred: frozenset[str]
    last_day: date

    @classmethod
    def of_sets(cls, names: Sequence[str]) -> "Exclusion":
        """Return what the sets with these names or paths rule out."""
        named, inferred, cutoffs = set(), set(), [date.max]
        for name in names:
            questions = load_set(name).questions
            if not all(question.cutoff for question in questions):
                raise UserError(f"{name} has questions with no cutoff, so it can't be excluded.")
            cutoffs += [question.cutoff for question in questions if question.cutoff]
            named |= {question.series for question in questions if question.series}
            inferred |= {q.id.rpartition(".")[0] for q in questions if not q.series}
        return cls(frozenset(named), frozenset(inferred), min(cutoffs))

    def allowed(self, every: Sequence[Series]) -> set[str]:
        """Return the ids of those of one source's series that may be used.

        An inferred id that matches none may be a series under an older name, so none is allowed.
        """
        prefix = f"{every[0].source.name}." if every else ""
        inferred = {name for name in self.inferred if name.startswith(prefix)}
        if inferred - {series.plain_id for series in every}:
            return set()
        excluded = [
            series
            for series in every
            if series.plain_id in inferred or {series.id, series.exact_id} & self.series
        ]
        # What took a retired measure's place counts the same things under another id.
        replaced = [series.labels for series in excluded if series.measure.retired]
        kept = {series.id for series in every if series.labels not in replaced}
        return kept - {series.id for series in excluded}
