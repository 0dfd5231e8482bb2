"""Reads the outcomes of an open set's questions from the sources that it was made from."""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

from quantsight_tasks.errors import UserError
from quantsight_tasks.progress import say
from quantsight_tasks.records import Question
from quantsight_tasks.series.archive import Archive
from quantsight_tasks.series.declaration import Source
from quantsight_tasks.series.eligibility import DAYS_OF_GRACE
from quantsight_tasks.series.fetching import read_archives
from quantsight_tasks.series.loading import declarations, load_catalogue
from quantsight_tasks.series.looks import Looks, Sighting
from quantsight_tasks.series.rules import Rules
from quantsight_tasks.series.sightings import Sightings
from quantsight_tasks.series.soundness import is_far_out, readings_agree
from quantsight_tasks.series.table_reading import find_table, read_table
from quantsight_tasks.sets.outcomes import FAR_OUT_CAUSE, Outcome, Outcomes, Schedule

VOID_AFTER = timedelta(days=180)
WITHDRAWN_CAUSE = "it is far outside the reference forecast, and a later copy does not have it"
PART_FILLED_CAUSE = "it may be part-filled, and no later period has followed it"


class Findings(NamedTuple):
    """Holds a source's readings, and the questions that wait because it has stalled."""

    outcomes: list[Outcome]
    stalled: list[Question]


def series_outcomes(
    rules: Rules,
    questions: Sequence[Question],
    stored: Outcomes,
    looks: Looks,
    data_dir: Path | None,
    today: date,
) -> list[Outcome]:
    """Return what the sources say by `today` of each question that is due. Some may be held.

    A source that can't be downloaded is named on standard error. Its questions stay pending,
    unless an earlier snapshot settles them.

    Args:
        rules: The set's rules, whose origin names only catalogues that are trusted.
        questions: Those of its questions whose outcomes are wanted.
        stored: The outcomes so far. For their questions, only the newest copy is read.
        looks: What earlier readings saw. This one adds to it, for periods under way too.
        data_dir: Local copies of the sources, to read in place of downloading.
        today: The day of the reading.
    """
    waiting = [one for one in questions if is_watched(one, rules, looks, today)]
    due = [one for one in waiting if is_due(one, rules, today)]
    if not (origin := rules.origin) or not waiting:
        return []

    def read(archive: Archive) -> list[Outcome]:
        own = [one for one in waiting if one.series.partition(".")[0] == archive.source.name]
        return archive_outcomes(archive, rules, own, stored, looks, today).outcomes

    if origin.table:
        if not (due or data_dir or origin.table.path.is_file()):
            return []
        path = find_table(origin.table, data_dir)
        try:
            frozen = [measure for own in rules.measures.values() for measure in own]
            table = origin.table if frozen else origin.table.as_asked(waiting[0])
            return read(read_table(table, path, today, frozen))
        except UserError as error:
            cause = f"the table can't be read: {' '.join(str(error).split())}"
            return [Outcome.of(one, None, path.name, today, held=cause) for one in due]
    for catalogue in origin.catalogues:
        say(f"Reading the catalogue {catalogue}")
    names = {question.series.partition(".")[0] for question in waiting}
    declared = names & set(declarations(origin.catalogues))
    for name in sorted(names - declared):
        say(f"Left out {name}: no catalogue declares it.")
    sources = load_catalogue(origin.catalogues, sorted(declared)) if declared else []
    needed = {question.series.partition(".")[0] for question in due}
    sources = [one for one in sources if one.name in needed or needs_looks(one, data_dir)]
    by_source, _ = read_archives(sources, data_dir, read, needs_fresh=False)
    return [outcome for found in by_source for outcome in found]


def is_due(question: Question, schedule: Schedule, today: date) -> bool:
    """Return whether a question's figure should have been published."""
    return (schedule.due(question) or date.max) <= today


def is_watched(question: Question, schedule: Schedule, looks: Looks, today: date) -> bool:
    """Return whether a question's source is read: once it is due, or for a look once it begins."""
    start = question.resolution_date and (question.period_start or question.resolution_date)
    has_begun = looks.is_live and (start or date.max) <= today
    return bool(question.series) and (has_begun or is_due(question, schedule, today))


def needs_looks(source: Source, data_dir: Path | None) -> bool:
    """Return whether a source may keep no history of its own, as a repository does."""
    return bool(source.http or data_dir or not source.git)


def archive_outcomes(
    archive: Archive,
    rules: Rules,
    questions: Sequence[Question],
    stored: Outcomes,
    looks: Looks,
    today: date,
) -> Findings:
    """Return what one source's copies say by `today` of its questions, and add to `looks`."""
    sightings = Sightings(archive, rules, questions, looks, today)
    findings, too_early, unfinished = Findings([], []), [], 0
    for question in questions:
        due, known = rules.due(question), stored.of(question)
        assert due, "a question about a series has a period"
        newest = sightings.newest(question)
        if today < due:
            continue
        if newest.day < due:
            too_early.append(newest.day)
            found = None
        elif known and (known.answer is not None or known.is_users or newest.value is None):
            found = newest if newest.value is not None else None
        else:
            found = _first_sound(question, sightings.since(question, due))
            unfinished += not found and newest.value is not None
        is_skipped = newest.is_passed and newest.value is None and newest.day >= due
        if found:
            reading = found.value, found.source, today, found.day, found.fault
            findings.outcomes.append(Outcome.of(question, *reading))
        elif is_skipped or today > due + VOID_AFTER:
            # To void a figure for being low would bias the scores.
            cause = "" if newest.value is None else PART_FILLED_CAUSE
            reading = newest.value, newest.source, today, newest.day, cause
            findings.outcomes.append(Outcome.of(question, *reading))
        elif not known and _has_stalled(question, sightings, due, today):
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


def _has_stalled(question: Question, sightings: Sightings, due: date, today: date) -> bool:
    """Return whether a source with no figure that counts has stopped, and is not merely late."""
    newest = sightings.newest(question)
    was_filling, late = sightings.was_filling(question), today - due
    if newest.is_low and was_filling:
        return True
    if newest.is_low and question.period_start and question.resolution_date:
        # It may well be whole, so the source is late only when the next period is.
        late -= question.resolution_date - question.period_start
    is_ahead_of_its_lag = newest.mark and not newest.is_early and newest.day < due
    return late.days > DAYS_OF_GRACE and not is_ahead_of_its_lag


def _first_sound(question: Question, sightings: Iterable[Sighting]) -> Sighting | None:
    """Return the figure in the first sound copy, or else one to hold.

    A figure far outside the reference stands only once a copy of a later day agrees with it.
    """
    far_out: Sighting | None = None
    doubt: Sighting | None = None
    for seen in sightings:
        is_unconfirmed = doubt and doubt.fault in (FAR_OUT_CAUSE, WITHDRAWN_CAUSE)
        if seen.fault:
            # The user is asked to confirm the first release, and not a revision of it.
            doubt = seen if not doubt or doubt.value is None or is_unconfirmed else doubt
        elif seen.value is None:
            doubt = doubt if doubt and doubt.value is not None else None
            if doubt and is_unconfirmed:
                doubt = doubt.model_copy(update={"fault": WITHDRAWN_CAUSE})
        elif far_out and readings_agree(question, far_out.value or 0, seen.value):
            if seen.day > far_out.day:
                return far_out
            doubt = far_out.model_copy(update={"fault": FAR_OUT_CAUSE})
        elif is_far_out(question, seen.value):
            far_out, doubt = seen, seen.model_copy(update={"fault": FAR_OUT_CAUSE})
        else:
            return seen
    return doubt
