"""Does whatever is due in a league. Every step may be repeated."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from filelock import FileLock

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.writing import wait_for, write_bytes
from quantsight_tasks.league.asking import ask_all
from quantsight_tasks.league.opening import open_round
from quantsight_tasks.league.resolving import read_sources
from quantsight_tasks.league.settings import Settings
from quantsight_tasks.series.archive import cause_of
from quantsight_tasks.series.manifest import Origin
from quantsight_tasks.sets.outcome_seal import outcome_faults, sealed_outcomes
from quantsight_tasks.sets.rounds import (
    SEAL_FILE,
    Round,
    Terms,
    midnight,
    read_rounds,
)
from quantsight_tasks.sets.seals import changed_files, is_stamped, stamp


def locked(league: Path) -> AbstractContextManager[object]:
    """Take a league's lock, which the system frees even if the process is killed."""
    return wait_for(FileLock(league / ".league.lock"), f"working on {league}")


@contextmanager
def noting(failures: list[str], what: str) -> Iterator[None]:
    """Note a step's failure, and go on."""
    try:
        yield
    except Exception as error:  # A provider's client can fail in any way at all.
        failures.append(f"{what}: {cause_of(error)}")


def run_league(
    league: Path, settings: Settings, replay: date | None, data_dir: Path | None
) -> list[str]:
    """Seal, resolve, open and ask as far as is due, and return what failed."""
    now, failures = midnight(replay) if replay else datetime.now(UTC), list[str]()
    every = read_rounds(league)
    if any(one.terms.day == replay and one.terms.timing == "live" for one in every):
        raise UserError(f"{replay} has a live round, so it can't be replayed. Take another day.")
    rounds = [one for one in every if not replay or one.terms.timing == "replay"]
    for round in rounds:
        with noting(failures, f"Round {round.terms.day}"):
            _seal_if_due(round, settings.timestamp_authority, now)
    own = [one for one in rounds if replay or one.terms.timing == "live"]
    with noting(failures, "The sources"):
        terms = _next_terms(own, now.date(), settings, bool(replay))
        origin = Origin(
            catalogues=[(league / path).resolve() for path in settings.catalogues],
            only=settings.sources,
            redistributable=settings.redistributable,
        )
        horizon = settings.horizons[1] if terms else None
        archives, failed = read_sources(league, rounds, origin, horizon, data_dir, now.date())
        failures += [f"Source {name}: {cause}" for name, cause in failed.items()]
        failures += outcome_faults(*sealed_outcomes(league))
        if terms:
            with noting(failures, "No round was opened within the horizons in league.toml"):
                unread = open_round(league, settings, terms, origin, archives, own)
                failures += [f"Source {name}: it was left out of the round" for name in unread]
    for round in read_rounds(league):
        is_own = (round.terms.timing == "replay") == bool(replay) and round.terms.day <= now.date()
        if is_own and round.is_open(datetime.now(UTC)):
            failures += ask_all(league, round, settings)
            failures += [
                f"Entrant {name}: as it stands, it misses round {round.terms.day}, since {cause}"
                for name, entry in round.entries().items()
                if (cause := round.shortfall(entry))
            ]
            with noting(failures, f"Round {round.terms.day}"):
                stamp(round, settings.timestamp_authority)
    return failures


def _seal_if_due(round: Round, authority: str, now: datetime) -> None:
    if changed := changed_files(round):
        raise UserError(f"{', '.join(changed)} changed after it was sealed")
    if now < round.terms.deadline:
        return
    is_new = not round.is_sealed
    try:
        stamp(round, authority)
    finally:
        if is_new:
            write_bytes(round.folder / SEAL_FILE, round.hashes())
    if is_new and authority and round.terms.timing == "live" and not is_stamped(round):
        raise UserError("it is too late for a timestamp, so entries without one are self-reported")


def _next_terms(
    rounds: Sequence[Round], today: date, settings: Settings, is_replay: bool
) -> Terms | None:
    """Return the terms of a round for today, if one is due. Weeks count from the first round."""
    if rounds:
        first, last = rounds[0].terms.day, rounds[-1].terms.day
        if (today - first).days // 7 <= (last - first).days // 7 or not rounds[-1].is_sealed:
            return None
    return Terms(
        day=today,
        deadline=midnight(today + timedelta(days=settings.days_to_enter + 1)),
        timing="replay" if is_replay else "live",
        previous=rounds[-1].terms.day if rounds else None,
    )
