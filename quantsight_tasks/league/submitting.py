"""Reads an outsider's file as an entry in the round that is open."""

import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from pathlib import Path

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.dates import possible_days
from quantsight_tasks.files.rows import Row
from quantsight_tasks.league.settings import GITHUB_USER, Settings, checked_name
from quantsight_tasks.questions import read_manifest
from quantsight_tasks.records import Question
from quantsight_tasks.replies.intervals import LABELS
from quantsight_tasks.runs.forecast_files import read_file_forecasts, read_forecast_rows
from quantsight_tasks.sets.labels import SeriesLabels
from quantsight_tasks.sets.rounds import Entry, Round, entrants_of, read_rounds, round_to_enter

# The note of every entry from GitHub, by which its name is told from one that `submit` stored.
BY_REQUEST = "Entered by pull request"
_MAX_NOTE = 300
_SLIP_FACTOR = 100


def open_round(rounds: Sequence[Round], now: datetime) -> Round:
    """Return the round that takes entries, or raise a `UserError`."""
    if not (round := round_to_enter(rounds, now)):
        last = f" The last deadline was {rounds[-1].terms.deadline:%F %H:%M} UTC." if rounds else ""
        raise UserError(f"No round is open.{last} `quantsight league run` opens one each week.")
    return round


def read_entry(
    league: Path,
    settings: Settings,
    file: Path,
    where: Mapping[str, Sequence[str]],
    name: str,
    kind: str | None,
    note: str,
    now: datetime,
) -> tuple[Round, Entry, list[str]]:
    """Return the open round, a file's entry in it and remarks for its author. Nothing is stored."""
    rounds, name, note = read_rounds(league), checked_name(name), " ".join(note.split())
    if len(note) > _MAX_NOTE or not note.isprintable():
        raise UserError(f"A note has at most {_MAX_NOTE} characters, all printable.")
    round, earlier = open_round(rounds, now), entrants_of(rounds).get(name.casefold())
    models = [one.name.casefold() for one in settings.entrants]
    if name.casefold() in models or (earlier and earlier.kind == "model"):
        raise UserError(f"{name} is the name of one of the league's models. Give another --name.")
    is_from_github = (
        earlier.note == BY_REQUEST if earlier else re.fullmatch(f"@{GITHUB_USER}", name)
    )
    if is_from_github and note != BY_REQUEST:
        raise UserError(f"{name} is kept for that GitHub user's requests. Give another --name.")
    if note == BY_REQUEST and not is_from_github:
        raise UserError(f"{name} is the name of an entrant that the organiser has entered.")
    labels = read_manifest(round.file, SeriesLabels)
    # Some targets are asked again, so an earlier round's sheet would match in part.
    for row in read_forecast_rows(file, labels):
        if _is_of_another_day(row, round.terms.day):
            raise UserError(
                f"{row.place} is of another round than {round.terms.day}, the open one."
            )
    read = read_file_forecasts(file, round.questions, None, where, labels)
    if not read.has_nine:
        needed = f"Each forecast in {file} needs the quantiles {', '.join(LABELS)}, in order."
        raise UserError(f"{needed} {read.obstacle}.")
    entry = Entry(
        name=earlier.name if earlier else name,
        kind=kind or (earlier.kind if earlier else "outsider"),
        note=note,
        made_at=now,
        quantiles={id: forecast.nine for id, forecast in read.forecasts.items()},
    )
    if shortfall := round.shortfall(entry):
        has_entered = entry.name in round.entries()
        result = "Its earlier file stands" if has_entered else "Without more, it misses the round"
        refusal = f"The file of {entry.name} is not entered, since {shortfall}. {result}."
        raise UserError("\n".join([refusal, *read.remarks]))
    slips = [q for q in round.questions if _is_far_off(entry.quantiles.get(q.id, []), q)]
    doubts = [f"Check the unit of {q.id}, which is {q.unit}: it looks far off." for q in slips]
    return round, entry, [*read.remarks, *doubts]


def _is_far_off(quantiles: Sequence[float], question: Question) -> bool:
    """Return whether all quantiles are a hundred times beyond the reference, as in another unit."""
    low, high = question.reference_lower, question.reference_upper
    if not quantiles or low is None or high is None:
        return False
    is_too_high = quantiles[0] > _SLIP_FACTOR * max(abs(low), abs(high))
    return is_too_high or 0 < quantiles[-1] < low / _SLIP_FACTOR


def _is_of_another_day(row: Row, day: date) -> bool:
    try:
        return "question" in row.fields and day not in possible_days(row.fields["cutoff"])
    except (KeyError, ValueError):
        return False
