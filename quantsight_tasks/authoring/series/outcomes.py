"""Reads the outcomes of an open set's questions from the sources that it was made from."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from functools import cache
from pathlib import Path

from quantsight_tasks.authoring.series.archive import Archive
from quantsight_tasks.authoring.series.copies import Copy, Sighting
from quantsight_tasks.authoring.series.fetching import read_archives
from quantsight_tasks.authoring.series.loading import declarations, load_catalogue
from quantsight_tasks.authoring.series.rules import Rules
from quantsight_tasks.authoring.series.soundness import is_far_out, readings_agree
from quantsight_tasks.authoring.series.table_reading import find_table, read_table
from quantsight_tasks.errors import UserError
from quantsight_tasks.progress import say
from quantsight_tasks.questions.outcomes import FAR_OUT_CAUSE, Outcome, Outcomes
from quantsight_tasks.questions.record import Question

VOID_AFTER = timedelta(days=180)


def series_outcomes(
    rules: Rules,
    questions: Sequence[Question],
    stored: Outcomes,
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
        data_dir: Local copies of the sources, to read in place of downloading.
        today: The day of the reading.
    """
    waiting = [one for one in questions if one.series and (rules.due(one) or date.max) <= today]
    if not (origin := rules.origin) or not waiting:
        return []

    def read(archive: Archive) -> list[Outcome]:
        own = [one for one in waiting if one.series.partition(".")[0] == archive.source.name]
        return list(archive_outcomes(archive, rules, own, stored, today))

    if origin.table:
        path = find_table(origin.table, data_dir)
        try:
            frozen = [measure for own in rules.measures.values() for measure in own]
            table = origin.table if frozen else origin.table.as_asked(waiting[0])
            return read(read_table(table, path, today, frozen))
        except UserError as error:
            cause = f"the table can't be read: {' '.join(str(error).split())}"
            return [Outcome.of(one, None, path.name, today, held=cause) for one in waiting]
    for catalogue in origin.catalogues:
        say(f"Reading the catalogue {catalogue}")
    names = {question.series.partition(".")[0] for question in waiting}
    declared = names & set(declarations(origin.catalogues))
    for name in sorted(names - declared):
        say(f"Left out {name}: no catalogue declares it.")
    sources = load_catalogue(origin.catalogues, sorted(declared)) if declared else []
    by_source, _ = read_archives(sources, data_dir, read, needs_fresh=False)
    return [outcome for found in by_source for outcome in found]


def archive_outcomes(
    archive: Archive, rules: Rules, questions: Sequence[Question], stored: Outcomes, today: date
) -> Iterator[Outcome]:
    """Yield what one source's copies say by `today` of its questions, which must all be due."""
    first_due = min(filter(None, map(rules.due, questions)), default=today)
    copies = archive.copies(first_due, today, rules.places(archive.source.name))

    @cache
    def copy_at(place: int) -> Copy:
        return Copy(archive.source, copies[place][1](), rules, questions, today)

    too_early = []
    for question in questions:
        due, known = rules.due(question), stored.of(question)
        assert due, "only questions that are due are read"
        newest = copy_at(len(copies) - 1).look_up(question)
        if newest.day < due:
            too_early.append(newest.day)
            found = None
        elif known and (known.answer is not None or known.is_users or newest.value is None):
            found = newest if newest.value is not None else None
        else:
            places = [place for place, (day, _) in enumerate(copies) if day >= due]
            found = _first_sound(question, due, places, copy_at)
        if found:
            yield Outcome.of(question, found.value, found.source, today, found.day, found.fault)
        elif (newest.is_passed and newest.day >= due) or today > due + VOID_AFTER:
            yield Outcome.of(question, None, newest.source, today, newest.day)
    if too_early:
        say(
            f"{archive.source.name}: {len(too_early):,} of its questions stay pending, since its "
            f"files last changed on {max(too_early)}, before they were due."
        )


def _first_sound(
    question: Question, due: date, places: Sequence[int], copy_at: Callable[[int], Copy]
) -> Sighting | None:
    """Return the figure in the first sound copy from the due day on, or else one to hold.

    A figure far outside the reference stands only once a copy of a later day agrees with it.
    """
    far_out = doubt = None
    for place in places:
        seen = copy_at(place).look_up(question)
        if seen.day < due:
            continue
        if seen.fault:
            # The user is asked to confirm the first release, and not a revision of it.
            is_first = not doubt or doubt.value is None or doubt.fault == FAR_OUT_CAUSE
            doubt = seen if is_first else doubt
        elif seen.value is None:
            doubt = doubt if doubt and doubt.value is not None else None
        elif far_out and readings_agree(question, far_out.value or 0, seen.value):
            if seen.day > far_out.day:
                return far_out
            doubt = far_out._replace(fault=FAR_OUT_CAUSE)
        elif is_far_out(question, seen.value):
            far_out, doubt = seen, seen._replace(fault=FAR_OUT_CAUSE)
        else:
            return seen
    return doubt
