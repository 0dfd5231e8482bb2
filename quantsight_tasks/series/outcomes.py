"""Reads an open set's outcomes from its sources: each is the first sound and whole figure."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from quantsight_tasks.clock import utc_today
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.writing import write_json_lines
from quantsight_tasks.progress import say
from quantsight_tasks.records import Question
from quantsight_tasks.series.archive import Archive
from quantsight_tasks.series.declaration import GitFiles
from quantsight_tasks.series.manifest import Rules
from quantsight_tasks.series.selection import DAYS_OF_GRACE
from quantsight_tasks.series.soundness import CopyReader, Look, is_far_out, readings_agree
from quantsight_tasks.series.user_table import UserTable, find_table, read_table_again
from quantsight_tasks.sets.outcomes import FAR_OUT_CAUSE, Outcome, Outcomes, Schedule

VOID_AFTER = timedelta(days=180)
_WITHDRAWN_CAUSE = "it is far outside the reference forecast, and a later copy does not have it"
_PART_FILLED_CAUSE = "it may be part-filled, and no later period has followed it"


class Findings(NamedTuple):
    """Holds a source's readings, and the questions that wait because it has stalled."""

    outcomes: list[Outcome]
    stalled: list[Question]


class _StoredLooks(BaseModel):
    format: Literal[1]
    target: str
    looks: list[Look]


class Looks:
    """Keeps what a source was seen to say of each target that has no outcome yet.

    A file's time is reset by a checkout, and snapshots can be lost. This record travels with the
    outcomes, and is changed under their lock. It holds days and hashes, and no figure but an asked
    one from its due day on.
    """

    def __init__(self, folder: Path, today: date) -> None:
        self._path = folder / "looks.jsonl"
        # A replay reads today's files as if on a past day, so it would misdate them.
        self.is_live = today == utc_today()
        self._saved = _read_looks(self._path)
        self._by_target = dict(self._saved)

    def of(self, question: Question) -> list[Look]:
        """Return the looks of a question's target, oldest first."""
        return self._by_target.get(question.target, [])

    def add(self, question: Question, seen: Look) -> None:
        """Keep the last figure from within the period, and the first sight of each later state."""
        if seen in self.of(question) or (not seen.mark and (seen.fault or seen.is_early)):
            return
        every = sorted([*self.of(question), seen], key=lambda one: one.day)
        later = (one for one in every if not one.is_early)
        states = groupby(later, lambda one: (one.mark, one.value, one.fault, one.is_closed))
        early = [one for one in every if one.is_early][-1:]
        self._by_target[question.target] = early + [next(same) for _, same in states]

    def save(self, stored: Outcomes) -> None:
        """Write the file, without the targets that are settled."""
        outcomes = {one.target: one for one in stored}

        def is_needed(target: str, looks: list[Look]) -> bool:
            if not (known := outcomes.get(target)):
                return bool(looks)
            # A source's void lasts until a figure counts, which one that stalled must not.
            return known.answer is None and not known.is_users and any(one.mark for one in looks)

        kept = {key: own for key, own in sorted(self._by_target.items()) if is_needed(key, own)}
        if not self.is_live or kept == self._saved:
            return
        lines = (_StoredLooks(format=1, target=target, looks=own) for target, own in kept.items())
        if kept:
            rows = (line.model_dump(mode="json", exclude_defaults=True) for line in lines)
            write_json_lines(self._path, rows)
        else:
            self._path.unlink()


def is_due(question: Question, schedule: Schedule, today: date) -> bool:
    """Return whether a question's figure should have been published."""
    return (schedule.due(question) or date.max) <= today


def is_watched(question: Question, schedule: Schedule, looks: Looks, today: date) -> bool:
    """Return whether a question's source is read: once it is due, or for a look once it begins."""
    start = question.resolution_date and (question.period_start or question.resolution_date)
    has_begun = looks.is_live and (start or date.max) <= today
    return bool(question.series) and (has_begun or is_due(question, schedule, today))


def table_outcomes(
    table: UserTable,
    rules: Rules,
    questions: Sequence[Question],
    stored: Outcomes,
    looks: Looks,
    data_dir: Path | None,
    today: date,
) -> list[Outcome]:
    """Return what a user's table says by `today` of each question that is due. Some may be held."""
    due = [one for one in questions if is_due(one, rules, today)]
    if not (questions and (due or data_dir or table.path.is_file())):
        return []
    path = find_table(table, data_dir)
    try:
        frozen = [measure for own in rules.measures.values() for measure in own]
        archive = read_table_again(table, path, today, frozen, questions[0])
        own = [one for one in questions if one.series.partition(".")[0] == archive.source.name]
        return archive_outcomes(archive, rules, own, stored, looks, today).outcomes
    except UserError as error:
        cause = f"the table can't be read: {' '.join(str(error).split())}"
        return [Outcome.of(one, None, path.name, today, held=cause) for one in due]


def archive_outcomes(
    archive: Archive,
    rules: Rules,
    questions: Sequence[Question],
    stored: Outcomes,
    looks: Looks,
    today: date,
) -> Findings:
    """Return what one source's copies say by `today` of its questions, and add to `looks`."""
    timeline = _Timeline(archive, rules, questions, looks, today)
    findings, too_early, unfinished = Findings([], []), [], 0
    for question in questions:
        due, known = rules.due(question), stored.of(question)
        assert due, "a question about a series has a period"
        newest = timeline.newest(question)
        if today < due:
            continue
        if newest.day < due:
            too_early.append(newest.day)
            found = None
        elif known and (known.answer is not None or known.is_users or newest.value is None):
            found = newest if newest.value is not None else None
        else:
            found = _first_sound(question, timeline.since(question, due))
            unfinished += not found and newest.value is not None
        is_skipped = newest.is_passed and newest.value is None and newest.day >= due
        if found:
            reading = found.value, found.source, today, found.day, found.fault
            findings.outcomes.append(Outcome.of(question, *reading))
        elif is_skipped or today > due + VOID_AFTER:
            # To void a figure for being low would bias the scores.
            cause = "" if newest.value is None else _PART_FILLED_CAUSE
            reading = newest.value, newest.source, today, newest.day, cause
            findings.outcomes.append(Outcome.of(question, *reading))
        elif not known and _has_stalled(question, timeline, due, today):
            findings.stalled.append(question)
    name = archive.source.name
    if too_early:
        say(
            f"{name}: {len(too_early):,} of its questions stay pending, since its files last "
            f"changed on {max(too_early)}, before they were due."
        )
    if unfinished:
        say(
            f"{name}: {unfinished:,} of its questions stay pending, since the source may be stale "
            "and their figures part-filled. A later period settles that, as does resolve --answers."
        )
    return findings


class _Timeline:
    """Follows questions through a source's copies, and tells whole figures from part-filled ones.

    It reads each copy at most once, and adds what it shows to `looks`, unless git keeps it.
    """

    def __init__(
        self,
        archive: Archive,
        rules: Rules,
        questions: Sequence[Question],
        looks: Looks,
        today: date,
    ) -> None:
        first_due = min(today, *filter(None, map(rules.due, questions)))
        name = archive.source.name
        as_asked = rules.git_files.get(name, GitFiles()), rules.url_hashes.get(name, {})
        self._copies, self._is_git = archive.copies(first_due, today, *as_asked), archive.is_git
        self._copy = partial(
            CopyReader, archive.source, rules=rules, questions=questions, today=today
        )
        self._rules, self._looks = rules, looks
        self._read: dict[int, CopyReader] = {}

    def newest(self, question: Question) -> Look:
        return self._look(question, len(self._copies) - 1)

    def since(self, question: Question, due: date) -> Iterator[Look]:
        """Yield the looks from the due day on, but none of a figure that may be part-filled."""
        # Where snapshots were lost, or a file was written over, the record stands in for them.
        every: list[tuple[date, Look | int]] = [(s.day, s) for s in self._looks.of(question)]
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

    def _is_whole(self, question: Question, seen: Look) -> bool:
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

    def _around_end(self, question: Question) -> list[Look]:
        """Return the last commit within the period, or else the looks, with the copies by then."""
        end, due = question.resolution_date or date.min, self._rules.due(question) or date.min
        count = sum(day <= end and day < due for day, _ in self._copies)
        if self._is_git:
            return [self._look(question, count - 1)] if count else []
        for place in range(len(self._copies))[max(count - 1, 0) : count + 1]:
            self._look(question, place)
        return self._looks.of(question)

    def _look(self, question: Question, place: int) -> Look:
        if place not in self._read:
            self._read[place] = self._copy(self._copies[place][1]())
        seen = self._read[place].look_up(question)
        if not self._is_git:
            self._looks.add(question, seen)
        return seen


def _has_stalled(question: Question, timeline: _Timeline, due: date, today: date) -> bool:
    """Return whether a source with no figure that counts has stopped, and is not merely late."""
    newest = timeline.newest(question)
    was_filling, late = timeline.was_filling(question), today - due
    if newest.is_low and was_filling:
        return True
    if newest.is_low and question.period_start and question.resolution_date:
        # It may well be whole, so the source is late only when the next period is.
        late -= question.resolution_date - question.period_start
    is_ahead_of_its_lag = newest.mark and not newest.is_early and newest.day < due
    return late.days > DAYS_OF_GRACE and not is_ahead_of_its_lag


def _first_sound(question: Question, looks: Iterable[Look]) -> Look | None:
    """Return the figure in the first sound copy, or else one to hold.

    A figure far outside the reference stands only once a copy of a later day agrees with it.
    """
    far_out: Look | None = None
    doubt: Look | None = None
    for seen in looks:
        is_unconfirmed = doubt and doubt.fault in (FAR_OUT_CAUSE, _WITHDRAWN_CAUSE)
        if seen.fault:
            # The user is asked to confirm the first release, and not a revision of it.
            doubt = seen if not doubt or doubt.value is None or is_unconfirmed else doubt
        elif seen.value is None:
            doubt = doubt if doubt and doubt.value is not None else None
            if doubt and is_unconfirmed:
                doubt = doubt.model_copy(update={"fault": _WITHDRAWN_CAUSE})
        elif far_out and readings_agree(question, far_out.value or 0, seen.value):
            if seen.day > far_out.day:
                return far_out
            doubt = far_out.model_copy(update={"fault": FAR_OUT_CAUSE})
        elif is_far_out(question, seen.value):
            far_out, doubt = seen, seen.model_copy(update={"fault": FAR_OUT_CAUSE})
        else:
            return seen
    return doubt


def _read_looks(path: Path) -> dict[str, list[Look]]:
    found = {}
    texts = path.read_text("utf-8-sig", "replace").split("\n") if path.exists() else []
    for number, text in enumerate(texts, 1):
        try:
            if text.strip():
                line = _StoredLooks.model_validate_json(text)
                found[line.target] = line.looks
        except ValidationError:
            raise UserError(
                f"{path}, line {number} is damaged, or from a later release. Restore it, or "
                "delete the line."
            ) from None
    return found
