"""Opens a round: draws its questions, and enters the reference."""

import shutil
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import Path

from quantsight_tasks.files.writing import write_json
from quantsight_tasks.league.settings import Settings
from quantsight_tasks.progress import say
from quantsight_tasks.scores import reference_quantiles
from quantsight_tasks.series.archive import Archive
from quantsight_tasks.series.builder import build_set
from quantsight_tasks.series.history import KnownSeries
from quantsight_tasks.series.manifest import Origin
from quantsight_tasks.series.selection import Candidate, Periods, choose, rank_candidates
from quantsight_tasks.sets.outcome_seal import OutcomeSeal
from quantsight_tasks.sets.outcomes import ROUNDS_FOLDER
from quantsight_tasks.sets.rounds import REFERENCE, TERMS_FILE, Entry, Round, Terms, midnight

# This share of a round is far ahead, and as much again was asked in an earlier round.
SHARE = 0.2
PER_SERIES = 4
# The time between the deadline and the first measured period, in which to get a timestamp.
TIME_TO_STAMP = timedelta(days=1)


def open_round(
    league: Path,
    settings: Settings,
    terms: Terms,
    origin: Origin,
    archives: Mapping[str, Archive],
    earlier: Sequence[Round],
) -> list[str]:
    """Write a round's folder, whole or not at all. Return the sources that could not be read."""
    draft, far = league / ROUNDS_FOLDER / ".opening", settings.horizons[1]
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
    seed, side = terms.day.toordinal(), round(SHARE * settings.questions)

    def group(known: KnownSeries, end: date) -> str:
        source, measure = known.series.source, known.series.measure
        if midnight(measure.calendar.start(end)) < terms.deadline + TIME_TO_STAMP:
            return "too soon"
        if (known.series.id, end) in asked:
            return "again"
        is_near = (end - terms.day).days + source.lag_of(measure) <= settings.horizons[0]
        return "near" if is_near else "far"

    def ranked(name: str) -> list[Candidate]:
        return rank_candidates(
            askable, lambda k: [e for e in periods(k) if group(k, e) == name], PER_SERIES, seed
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
