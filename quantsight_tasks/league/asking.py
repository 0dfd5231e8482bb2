"""Asks a model a round's questions, and pays for no call twice."""

import math
import shutil
from datetime import UTC, datetime
from pathlib import Path

from inspect_ai import Task, eval_set, task_with
from inspect_ai.model import CachePolicy
from inspect_ai.solver import solver

from quantsight_tasks.analysis.forecasts import LoggedForecast, read_forecasts
from quantsight_tasks.analysis.logs import Log, find_logs
from quantsight_tasks.defaults import BASELINE
from quantsight_tasks.errors import UserError
from quantsight_tasks.guards.contamination import worst_status
from quantsight_tasks.guards.monitor import watching_disk
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.league.replies import cache_in, keeping_the_rest
from quantsight_tasks.league.settings import Entrant, Settings
from quantsight_tasks.league.spending import CAP_REACHED, Payments, within_cap
from quantsight_tasks.league.turns import OUT_OF_TIME, Turn, take_turns
from quantsight_tasks.prices import price_of
from quantsight_tasks.progress import say
from quantsight_tasks.runs.estimate import estimate_runs
from quantsight_tasks.runs.sweep import Run, make_task
from quantsight_tasks.series.archive import cause_of
from quantsight_tasks.sets.rounds import Entry, Round, entrants_of, read_rounds
from quantsight_tasks.spending import SpendingCap
from quantsight_tasks.task import TASK_VERSION

# A provider that is down uses up its turn, and the next run tries it again anyway.
_PATIENCE = {"max_retries": 3, "timeout": 1800, "attempt_timeout": 1800}
_ATTEMPTS = 3
# Of the time until the deadline. The rest is for starting each entrant and storing its entry.
_SHARE_FOR_CALLS = 0.9
_REPLIES = "replies"


def ask_all(league: Path, round: Round, settings: Settings) -> list[str]:
    """Enter each model that an open round lacks, within `minutes_a_run`, and return what failed."""
    rounds, logs, now = read_rounds(league), league.resolve() / "logs", datetime.now(UTC)
    known, entered, failures = entrants_of(rounds), round.entries(), dict[str, str]()
    lacking = []
    for entrant in settings.entrants:
        earlier = known.get(entrant.name.casefold())
        if earlier and (earlier.name, earlier.kind) != (entrant.name, "model"):
            failures[entrant.name] = f"the name is taken by {earlier.name}; give it another"
        elif not _is_final(round, entrant, entered.get(entrant.name)):
            lacking.append(entrant)
    seconds = settings.minutes_a_run * 60
    if round.terms.timing == "live":
        seconds = min(seconds, _SHARE_FOR_CALLS * (round.terms.deadline - now).total_seconds())
    for turn, ahead in take_turns(lacking, seconds):
        name = turn.entrant.name
        failures.pop(name, None)
        try:
            _check_open(round, datetime.now(UTC))
            entry = _ask(round, turn, ahead, logs / round.folder.name, settings.dollars_a_round)
            _check_open(round, entry.made_at)
            if name not in entered or len(entry.quantiles) > len(entered[name].quantiles):
                round.enter(entry)
                entered[name] = entry
        except Exception as error:  # A provider's client can fail in any way at all.
            if not (turn.ran_out and name in entered):
                failures[name] = cause_of(error)
    spare = [logs / one.folder.name / _REPLIES for one in rounds if not one.is_open(now)]
    for entrant in settings.entrants:
        if _is_final(round, entrant, entered.get(entrant.name)):
            spare.append(logs / round.folder.name / _REPLIES / text_hash(entrant.name, 8))
    for folder in spare:
        shutil.rmtree(folder, ignore_errors=True)
    return [f"Entrant {name}: {cause}" for name, cause in failures.items()]


def _is_final(round: Round, entrant: Entrant, stored: Entry | None) -> bool:
    """Return whether an entry stands. One that counts its errors gets another try at those."""
    needed = len(round.questions) if entrant.count_errors else 0
    return stored is not None and len(stored.quantiles) >= needed


def _check_open(round: Round, now: datetime) -> None:
    if not round.is_open(now):
        raise UserError("the deadline passed before it had finished")


def _ask(round: Round, turn: Turn, ahead: list[Entrant], logs: Path, limit: float) -> Entry:
    """Return a model's entry, or raise a `UserError` that says why it has none yet.

    The entrants `ahead` of it ran out of time, and keep their claim on the money.
    """
    entrant, folder = turn.entrant, text_hash(turn.entrant.name, 8)
    if entrant.web_search and round.terms.timing == "replay":
        raise UserError("a web search could find the outcomes of a replayed round")
    log_dir, kept = str(logs / folder), logs / _REPLIES / folder
    payments = Payments(logs / "spent.txt", len(round.questions))
    cap = SpendingCap(limit - sum(payments.rest(one.name) for one in ahead), payments.total())
    effort = None if entrant.effort == "default" or entrant.model == BASELINE else entrant.effort
    run = Run(entrant.model, effort, entrant.task, quantiles=True)
    price = price_of(entrant.model, entrant.prices)
    if limit < math.inf and not (price and payments.paid[entrant.name]):
        (estimate,) = estimate_runs([run], round.questions, log_dir, entrant.prices)
        if not estimate.dollars:
            raise UserError("the cap needs its price; add price = [IN, OUT] in league.toml")
        if (needed := estimate.dollars.low) > cap.left():
            raise UserError(f"it would cost at least ${needed:,.2f}, so {CAP_REACHED}")
    web = {"web_search": True} if entrant.web_search else {}
    task = make_task(
        run,
        str(round.folder),
        entrant.max_tokens,
        label=entrant.name,
        allow_contaminated=round.terms.timing == "replay",
        **web,
    )
    keeping = keeping_the_rest(task.solver, kept)
    solve = turn.limit(within_cap(keeping, entrant, payments, cap, kept, turn.seconds / 10))
    task = task_with(task, solver=solver(name="within_cap")(lambda: solve)())
    with watching_disk(log_dir), cache_in(kept) as cache:
        forecasts = _forecasts(task, log_dir, cache, turn)
    errors = [one.sample.error for one in forecasts if one.sample.error]
    if any(CAP_REACHED in error for error in errors):
        raise UserError(CAP_REACHED)
    if errors:
        cause = f"{len(errors):,} of its questions ended in an error: {errors[0][:300]}"
        if not entrant.count_errors or len(errors) == len(forecasts):
            raise UserError(cause)
        say(f"{entrant.name} is entered, although {cause}")
    sent = next((one.record.reasoning_effort for one in forecasts if not one.sample.error), None)
    settings = [run.model, run.task, sent and f"{sent} effort", web and "web search"]
    return Entry(
        name=entrant.name,
        kind="model",
        note=", ".join([*(str(one) for one in settings if one), f"task version {TASK_VERSION}"]),
        made_at=datetime.now(UTC),
        contamination=worst_status(one.record.contamination for one in forecasts),
        quantiles={f.question.id: f.forecast.nine for f in forecasts if f.forecast.quantiles},
        dollars=payments.paid[entrant.name] if price else {},
    )


def _forecasts(task: Task, log_dir: str, cache: CachePolicy, turn: Turn) -> list[LoggedForecast]:
    """Ask a task's questions, and ask again those that fail while the turn lasts."""
    # Inspect would stop at a log that was left half written. Its replies are kept anyway.
    for torn in find_logs(log_dir)[1]:
        Path(log_dir, torn.log).unlink()
    forecasts = []
    for _ in range(_ATTEMPTS):
        # Inspect's own retries would go on after the turn, and leave only their own log.
        is_done, (log,) = eval_set(
            task,
            log_dir,
            model=None,
            log_dir_allow_dirty=True,
            retry_attempts=1,
            retry_immediate=False,
            cache=cache,
            **_PATIENCE,  # type: ignore[arg-type]
        )
        if not log.error:
            forecasts = read_forecasts(Log(log.location, log, 0), count_errors=True)
        if is_done or turn.ran_out:
            break
    if log.error and not forecasts:
        raise UserError(OUT_OF_TIME if turn.ran_out else log.error.message[:1000])
    return forecasts
