"""Enters an outsider's file in the round that is open."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from pathlib import Path

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.dates import possible_days
from quantsight_tasks.files.rows import Row
from quantsight_tasks.league.settings import Settings, checked_name
from quantsight_tasks.progress import say
from quantsight_tasks.questions import read_manifest
from quantsight_tasks.replies.intervals import LABELS
from quantsight_tasks.runs.forecast_files import read_file_forecasts, read_forecast_rows
from quantsight_tasks.sets.labels import SeriesLabels
from quantsight_tasks.sets.rounds import Entry, Round, entrants_of, read_rounds, round_to_enter

_MAX_NOTE = 300


def submit_file(
    league: Path,
    settings: Settings,
    file: Path,
    where: Mapping[str, Sequence[str]],
    name: str,
    kind: str | None,
    note: str,
    now: datetime,
) -> tuple[Round, Entry]:
    """Store a file's forecasts in place of any earlier ones of this name, and return them."""
    rounds, name, note = read_rounds(league), checked_name(name), " ".join(note.split())
    if len(note) > _MAX_NOTE or not note.isprintable():
        raise UserError(f"A note has at most {_MAX_NOTE} characters, all printable.")
    if not (round := round_to_enter(rounds, now)):
        last = f" The last deadline was {rounds[-1].terms.deadline:%F %H:%M} UTC." if rounds else ""
        raise UserError(f"No round is open.{last} `quantsight league run` opens one each week.")
    earlier = entrants_of(rounds).get(name.casefold())
    models = [one.name.casefold() for one in settings.entrants]
    if name.casefold() in models or (earlier and earlier.kind == "model"):
        raise UserError(f"{name} is the name of one of the league's models. Give another --name.")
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
    for remark in read.remarks:
        say(remark)
    has_entered = entry.name in round.entries()
    if shortfall := round.shortfall(entry):
        result = "Its earlier file stands" if has_entered else "Without more, it misses the round"
        raise UserError(f"The file of {entry.name} is not entered, since {shortfall}. {result}.")
    if has_entered:
        say(f"This replaces the earlier file of {entry.name}.")
    round.enter(entry)
    return round, entry


def _is_of_another_day(row: Row, day: date) -> bool:
    try:
        return "question" in row.fields and day not in possible_days(row.fields["cutoff"])
    except (KeyError, ValueError):
        return False
