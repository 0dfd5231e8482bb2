"""Follows questions through a source's copies, and tells a whole figure from a part-filled one."""

from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial

from quantsight_tasks.records import Question
from quantsight_tasks.series.archive import Archive
from quantsight_tasks.series.commits import Commits
from quantsight_tasks.series.copies import Copy
from quantsight_tasks.series.looks import Looks, Sighting
from quantsight_tasks.series.rules import Rules


class Sightings:
    """Reads each copy at most once, and adds what it shows to `looks`, unless git keeps it."""

    def __init__(
        self,
        archive: Archive,
        rules: Rules,
        questions: Sequence[Question],
        looks: Looks,
        today: date,
    ) -> None:
        first_due = min(today, *filter(None, map(rules.due, questions)))
        self._copies = archive.copies(first_due, today, rules.places(archive.source.name))
        self._is_git = isinstance(archive.keeper, Commits) and not archive.folder
        self._copy = partial(Copy, archive.source, rules=rules, questions=questions, today=today)
        self._rules, self._looks = rules, looks
        self._read: dict[int, Copy] = {}

    def newest(self, question: Question) -> Sighting:
        """Return what the newest copy says."""
        return self._look(question, len(self._copies) - 1)

    def since(self, question: Question, due: date) -> Iterator[Sighting]:
        """Yield the sightings from the due day on, but none of a figure that may be part-filled."""
        # Where snapshots were lost, or a file was written over, the record stands in for them.
        every: list[tuple[date, Sighting | int]] = [(s.day, s) for s in self._looks.of(question)]
        every += [(day, place) for place, (day, _) in enumerate(self._copies) if day >= due]
        for _, one in sorted(every, key=lambda dated: dated[0]):
            seen = self._look(question, one) if isinstance(one, int) else one
            is_clear = seen.value is None or seen.fault or seen.is_closed
            if seen.day >= due and (is_clear or self._is_whole(question, seen)):
                yield seen

    def was_filling(self, question: Question) -> bool:
        """Return whether the series showed a period under way: when it was asked, or this one."""
        rule = self._rules.series.get(question.series)
        is_known_to = bool(rule and rule.fills) and not self._is_git
        return is_known_to or any(one.is_early and one.mark for one in self._around_end(question))

    def _is_whole(self, question: Question, seen: Sighting) -> bool:
        """Return whether a figure that nothing follows is taken for that of its whole period.

        A low one is not, even if it came after the period, since a source may run days behind. Of
        a series that fills, a figure must be shown to have come after the period.
        """
        if seen.is_low:
            return False
        looks = [one for one in self._around_end(question) if one.day <= seen.day]
        if any(one.is_early and one.mark == seen.mark for one in looks):
            return False
        # A commit stands until the next, so it shows how things were when the period ended.
        after = (one for one in looks if self._is_git or not one.is_early)
        is_new = any(one.mark != seen.mark and not one.fault for one in after)
        return is_new or not self.was_filling(question)

    def _around_end(self, question: Question) -> list[Sighting]:
        """Return the last commit within the period, or else the looks, with the copies by then."""
        end, due = question.resolution_date or date.min, self._rules.due(question) or date.min
        count = sum(day <= end and day < due for day, _ in self._copies)
        if self._is_git:
            return [self._look(question, count - 1)] if count else []
        for place in range(len(self._copies))[max(count - 1, 0) : count + 1]:
            self._look(question, place)
        return self._looks.of(question)

    def _look(self, question: Question, place: int) -> Sighting:
        if place not in self._read:
            self._read[place] = self._copy(self._copies[place][1]())
        seen = self._read[place].look_up(question)
        if not self._is_git:
            self._looks.add(question, seen)
        return seen
