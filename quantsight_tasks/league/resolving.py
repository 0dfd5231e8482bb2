"""Opens each source once, and reads from it the outcomes of every round."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import date
from pathlib import Path

from quantsight_tasks.errors import UserError
from quantsight_tasks.progress import say
from quantsight_tasks.records import Question
from quantsight_tasks.series.archive import Archive, is_only_online, read_archives
from quantsight_tasks.series.declaration import Source, declarations, load_catalogue
from quantsight_tasks.series.manifest import Origin, Rules, read_rules
from quantsight_tasks.series.outcomes import (
    VOID_AFTER,
    Findings,
    Looks,
    archive_outcomes,
    is_due,
    is_watched,
    needs_looks,
)
from quantsight_tasks.series.selection import fewest_days_to_due
from quantsight_tasks.sets.ledger import Ledger, outcomes_lock
from quantsight_tasks.sets.outcomes import Outcomes, target_key
from quantsight_tasks.sets.rounds import Round


def read_sources(
    league: Path,
    rounds: Sequence[Round],
    origin: Origin,
    horizon: int | None,
    data_dir: Path | None,
    today: date,
) -> tuple[dict[str, Archive], dict[str, str]]:
    """Store the outcomes that exist by today, and return some archives and any failures.

    Those are the archives that can have a new figure within `horizon` days, if that is given. A
    source that has stalled is a failure. One that was only to be looked at, and can't be, is not.
    """
    with ExitStack() as locks:
        ledger = None
        if rounds:
            locks.enter_context(outcomes_lock(rounds[0].file))
            ledger = Ledger(rounds[0].file, [])
        stored = ledger.stored if ledger else Outcomes()
        looks = Looks(league, today)
        waiting = _waiting(rounds, stored, looks, today)
        due = {
            name
            for name, own in waiting.items()
            if any(is_due(one, rules, today) for rules, questions in own for one in questions)
        }

        def read(archive: Archive) -> tuple[Archive, list[Findings]]:
            own = waiting.get(archive.source.name, [])
            return archive, [archive_outcomes(archive, *one, stored, looks, today) for one in own]

        offered = (origin.only or declarations(origin.catalogues)) if horizon else ()
        sources, wanted, failures = [], set(), {}
        for name in sorted({*offered, *waiting}):
            try:
                (source,) = load_catalogue(origin.catalogues, [name])
            except UserError as error:
                failures[name] = " ".join(str(error).split())[:300]
                continue
            if horizon and name in offered and _is_asked(source, origin, horizon, data_dir):
                wanted.add(name)
            is_looked_at = name in waiting and needs_looks(source, data_dir)
            sources += [source] if name in wanted or name in due or is_looked_at else []
        done, unread = read_archives(sources, data_dir, read, announce=False)
        if ledger:
            ledger.add_readings([one for _, own in done for found in own for one in found.outcomes])
            ledger.save()
            looks.save(ledger.stored)
    for name, cause in unread.items():
        if name in wanted or name in due:
            failures[name] = cause
        else:
            say(f"{name} could not be looked at: {cause}")
    for archive, own in done:
        if stalled := [question.target for found in own for question in found.stalled]:
            failures[archive.source.name] = (
                f"it is stale, with no whole figure for {len(stalled):,} of the questions that are "
                f"due, such as {stalled[0]}"
            )
    return {one.source.name: one for one, _ in done if one.source.name in wanted}, failures


def _is_asked(source: Source, origin: Origin, horizon: int, data_dir: Path | None) -> bool:
    if not source.renewable or fewest_days_to_due(source) > horizon:
        reason = "it has no new figure within the horizons"
    elif origin.redistributable and not source.redistributable:
        reason = "it is not declared redistributable"
    else:
        return bool(origin.only) or not (data_dir and is_only_online(source, data_dir))
    if origin.only:
        say(f"{source.name} is not asked about, since {reason}.")
    return False


def _waiting(
    rounds: Sequence[Round], stored: Outcomes, looks: Looks, today: date
) -> dict[str, list[tuple[Rules, list[Question]]]]:
    """Group the targets that have begun by source, under the rules of the first round to ask."""
    waiting, seen = defaultdict(list), set()
    for round in rounds:
        by_source = defaultdict(list)
        for question in round.questions:
            due, known = round.schedule.due(question) or date.max, stored.of(question)
            # The figure of a period that its source skipped may still turn up.
            is_skipped = known and known.answer is None and not known.is_users
            is_open = not known or (is_skipped and today < due + VOID_AFTER)
            is_wanted = is_open and is_watched(question, round.schedule, looks, today)
            if is_wanted and target_key(question) not in seen:
                seen.add(target_key(question))
                by_source[question.series.partition(".")[0]].append(question)
        rules = read_rules(round.file) if by_source else Rules()
        for name, questions in by_source.items():
            waiting[name].append((rules, questions))
    return waiting
