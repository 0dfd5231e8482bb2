"""Does what is due in a league: it enters, seals, resolves, opens and asks. Any step may repeat."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import Path

from filelock import FileLock

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.writing import wait_for, write_bytes, write_json
from quantsight_tasks.league.asking import ask_all
from quantsight_tasks.league.pull_requests import RECEIPTS_FILE, enter_merged
from quantsight_tasks.league.settings import Settings
from quantsight_tasks.progress import say
from quantsight_tasks.questions import QUESTIONS_FILE
from quantsight_tasks.runs.resolving import Resolver, open_resolver
from quantsight_tasks.scores import reference_quantiles
from quantsight_tasks.series.archive import Archive, cause_of, is_only_online
from quantsight_tasks.series.builder import build_set
from quantsight_tasks.series.declaration import Source, declarations, load_catalogue
from quantsight_tasks.series.history import KnownSeries
from quantsight_tasks.series.manifest import Origin, read_rules
from quantsight_tasks.series.outcomes import VOID_AFTER, is_watched
from quantsight_tasks.series.selection import (
    Candidate,
    Periods,
    choose,
    fewest_days_to_due,
    rank_candidates,
)
from quantsight_tasks.sets.ledger import OutcomeSeal, outcome_faults, sealed_outcomes
from quantsight_tasks.sets.outcomes import ROUNDS_FOLDER, target_key
from quantsight_tasks.sets.rounds import (
    REFERENCE,
    SEAL_FILE,
    TERMS_FILE,
    Entry,
    Round,
    Terms,
    changed_files,
    is_stamped,
    midnight,
    read_rounds,
    stamp,
)

# This share of a round is far ahead, and as much again was asked in an earlier round.
_SHARE = 0.2
_PER_SERIES = 4
# The time between the deadline and the first measured period, in which to get a timestamp.
_TIME_TO_STAMP = timedelta(days=1)
_DRAFT = f"{ROUNDS_FOLDER}/.opening"


def run_league(
    league: Path, settings: Settings, replay: date | None, data_dir: Path | None
) -> list[str]:
    """Enter, seal, resolve, open and ask as far as is due, and return what failed."""
    now, failures = midnight(replay) if replay else datetime.now(UTC), list[str]()
    every = read_rounds(league)
    if any(one.terms.day == replay and one.terms.timing == "live" for one in every):
        raise UserError(f"{replay} has a live round, so it can't be replayed. Take another day.")
    # First, since the deadline may be near. The timestamp comes below, or else with the seal.
    with noting(failures, f"The merged entries, or {RECEIPTS_FILE}"):
        failures += enter_merged(league, settings)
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
        archives, failed = _read_sources(league, rounds, origin, horizon, data_dir, now.date())
        failures += [f"Source {name}: {cause}" for name, cause in failed.items()]
        failures += outcome_faults(*sealed_outcomes(league))
        if terms and failed and not archives:
            failures.append(
                "No round was opened, since no source could be read. Check the network or "
                "--data-dir."
            )
        elif terms:
            with noting(failures, "No round was opened within the horizons in league.toml"):
                unread = _open_round(league, settings, terms, origin, archives, own)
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


def _read_sources(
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
    # The rounds share one file of outcomes, which is found from any of their folders.
    folder = rounds[0].folder if rounds else league / _DRAFT
    with open_resolver(folder / QUESTIONS_FILE, [], data_dir, today) as resolver:
        _want_unsettled(resolver, rounds)
        offered = (origin.only or declarations(origin.catalogues)) if horizon else ()
        sources, asked, failures = [], set(), {}
        for name in sorted({*offered, *resolver.waiting}):
            try:
                (source,) = load_catalogue(origin.catalogues, [name])
            except UserError as error:
                failures[name] = " ".join(str(error).split())[:300]
                continue
            if horizon and name in offered and _is_asked(source, origin, horizon, data_dir):
                asked.add(name)
            if name in asked or resolver.needs(source):
                sources.append(source)
        archives, unread = resolver.read(sources, is_strict=True, keep=asked)
        resolver.save()
    for name, cause in unread.items():
        if name in asked or name in resolver.due:
            failures[name] = cause
        else:
            say(f"{name} could not be looked at: {cause}")
    for name, stalled in resolver.stalled.items():
        if stalled:
            failures[name] = (
                f"it is stale, with no whole figure for {len(stalled):,} of the questions that are "
                f"due, such as {stalled[0].target}"
            )
    return archives, failures


def _want_unsettled(resolver: Resolver, rounds: Sequence[Round]) -> None:
    """Have each target read that has begun and is open, by the rules of the first round to ask."""
    today, seen = resolver.today, set()
    for round in rounds:
        wanted = []
        for question in round.questions:
            due, known = round.schedule.due(question), resolver.ledger.stored.of(question)
            # The figure of a period that its source skipped may still turn up.
            is_skipped = known and known.answer is None and not known.is_users
            is_open = not known or (is_skipped and today < (due or date.max) + VOID_AFTER)
            is_wanted = is_open and is_watched(question, round.schedule, resolver.looks, today)
            if is_wanted and target_key(question) not in seen:
                seen.add(target_key(question))
                wanted.append(question)
        if wanted:
            resolver.want(wanted, read_rules(round.file))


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


def _open_round(
    league: Path,
    settings: Settings,
    terms: Terms,
    origin: Origin,
    archives: Mapping[str, Archive],
    earlier: Sequence[Round],
) -> list[str]:
    """Write a round's folder, whole or not at all. Return the sources that could not be read."""
    draft, far = league / _DRAFT, settings.horizons[1]
    shutil.rmtree(draft, ignore_errors=True)
    asked = {(q.series, q.resolution_date) for round in earlier for q in round.questions}
    manifest = build_set(
        terms.day,
        terms.day + timedelta(days=far),
        draft,
        count=settings.questions,
        seed=terms.day.toordinal(),
        origin=origin,
        is_open=True,
        due_within=far,
        opened=archives,
        draw=partial(_draw, settings, terms, asked),
    )
    terms = terms.model_copy(update={"outcomes_seal": OutcomeSeal(league).last_hash})
    write_json(draft / TERMS_FILE, terms.model_dump(mode="json"))
    round = Round(draft, terms)
    reference = Entry(name=REFERENCE, kind=REFERENCE, made_at=datetime.now(UTC))
    for q in round.questions:
        assert q.reference_lower is not None and q.reference_upper is not None
        values = reference_quantiles(q.reference_lower, q.reference_upper, q.log_floor)
        reference.quantiles[q.id] = values.tolist()
    round.enter(reference)
    draft.rename(draft.with_name(str(terms.day)))
    return list(manifest["failed"])


def _draw(
    settings: Settings,
    terms: Terms,
    asked: set[tuple[str, date | None]],
    askable: list[KnownSeries],
    periods: Periods,
) -> list[Candidate]:
    """Return new questions that are near, new ones that are far, and some that were asked."""
    seed, side = terms.day.toordinal(), round(_SHARE * settings.questions)

    def group(known: KnownSeries, end: date) -> str:
        source, measure = known.series.source, known.series.measure
        if midnight(measure.calendar.start(end)) < terms.deadline + _TIME_TO_STAMP:
            return "too soon"
        if (known.series.id, end) in asked:
            return "again"
        is_near = (end - terms.day).days + source.lag_of(measure) <= settings.horizons[0]
        return "near" if is_near else "far"

    def ranked(name: str) -> list[Candidate]:
        return rank_candidates(
            askable, lambda k: [e for e in periods(k) if group(k, e) == name], _PER_SERIES, seed
        )

    near, far, again = map(ranked, ("near", "far", "again"))
    if len(near) < settings.questions - 2 * side:
        say(
            f"Only {len(near):,} new questions are due within {settings.horizons[0]} days. For a "
            "full round, add sources or raise horizons in league.toml."
        )
    # Where little is near, the rest shrinks with it. Where nothing is, the far takes its place.
    near, far = (near, far) if near else (far, [])
    side = min(side, len(near) // 2) if near else settings.questions
    others = choose(far, side, seed) + choose(again, side, seed)
    return choose(near, settings.questions - len(others), seed) + others
