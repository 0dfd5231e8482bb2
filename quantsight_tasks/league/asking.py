"""Asks a league's models a round's questions, within the run's time and the round's money.

No call is paid for twice. An unfinished entrant's replies and payments are kept in the league's
folder, so any copy of it can go on, however often it is stopped.
"""

import json
import math
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from typing import Any, cast

import anyio
from inspect_ai import Task, eval_set, task_with
from inspect_ai.event import ModelEvent
from inspect_ai.model import CachePolicy, ChatMessage, ModelOutput
from inspect_ai.solver import Generate, Solver, TaskState, solver
from pydantic import TypeAdapter

from quantsight_tasks import upgrade
from quantsight_tasks.analysis.logs import Log, LoggedSample, find_logs, read_samples
from quantsight_tasks.defaults import BASELINE
from quantsight_tasks.errors import TaskError, UserError
from quantsight_tasks.files.writing import write_bytes
from quantsight_tasks.guards.contamination import worst_status
from quantsight_tasks.guards.monitor import watching_disk
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.league.settings import Entrant, Settings
from quantsight_tasks.prices import cost_of, price_of
from quantsight_tasks.progress import say
from quantsight_tasks.runs.sweep import PlannedRun, estimate_cost, make_task
from quantsight_tasks.series.archive import cause_of
from quantsight_tasks.sets.rounds import Entry, Round, entrants_of, read_rounds
from quantsight_tasks.spending import CapReached, SpendingCap, calls_of_sample, usage_of
from quantsight_tasks.task import TASK_VERSION

# A provider that is down uses up its turn, and the next run tries it again anyway.
_PATIENCE = {"max_retries": 3, "timeout": 1800, "attempt_timeout": 1800}
_ATTEMPTS = 3
# Of the time until the deadline. The rest is for starting each entrant and storing its entry.
_SHARE_FOR_CALLS = 0.9
# So many questions are asked one by one, to learn what the rest will cost.
_TRIAL = 3
_CAP_REACHED = "it would not finish within the cap; raise dollars_a_round"
_OUT_OF_TIME = "it ran out of time; run this again to go on, or raise minutes_a_run"
_TOO_LATE = "the deadline passed before it had finished"
_REPLIES = "replies"
_CACHE_VARIABLE = "INSPECT_CACHE_DIR"
_MESSAGES = TypeAdapter(list[ChatMessage])


@dataclass
class _Turn:
    """Holds an entrant's time: the `seconds` of this turn, and the `total` of earlier ones."""

    entrant: Entrant
    seconds: float = 0
    total: float = 0
    ran_out: bool = False
    longest_call: float = 0


class Payments:
    """Notes each paid call of a round in a file, and holds the dollars by entrant and question."""

    def __init__(self, path: Path, questions: int) -> None:
        self._path, self._questions, self._replies = path, questions, set[str | None]()
        self.paid: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for line in path.read_bytes().splitlines() if path.exists() else []:
            with suppress(ValueError):  # A full disk may have cut a line short.
                name, id, dollars, reply = upgrade.payment(json.loads(line))
                self.paid[name][id] += dollars
                self._replies.add(reply)

    def total(self) -> float:
        """Return what the round has cost."""
        return sum(sum(own.values()) for own in self.paid.values())

    def rest(self, name: str) -> float:
        """Return what the questions that an entrant has not begun would cost, at its mean."""
        paid = self.paid[name]
        return (self._questions - len(paid)) * fmean(paid.values()) if len(paid) >= _TRIAL else 0

    def note(self, entrant: Entrant, id: str, call: ModelEvent) -> float:
        """Note a call's dollars, and return them. A kept reply counts only if a kill hid it."""
        reply = call.output.message.id if call.output.choices else None
        if call.cache == "read" and reply in self._replies:
            return 0
        dollars = cost_of(entrant.model, usage_of(call), entrant.prices) or 0
        self.paid[entrant.name][id] += dollars
        self._replies.add(reply)
        with self._path.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps([entrant.name, id, dollars, reply]))
        return dollars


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
    for turn, ahead in _take_turns(lacking, seconds):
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
                _note_absence(round, turn, failures[name])
    spare = [logs / one.folder.name / _REPLIES for one in rounds if not one.is_open(now)]
    for entrant in settings.entrants:
        if _is_final(round, entrant, entered.get(entrant.name)):
            spare.append(logs / round.folder.name / _REPLIES / text_hash(entrant.name, 8))
    for folder in spare:
        shutil.rmtree(folder, ignore_errors=True)
    return [f"Entrant {name}: {cause}" for name, cause in failures.items()]


def _note_absence(round: Round, turn: _Turn, cause: str) -> None:
    """Store the kind of a failure for the site. A provider's own words could hold a key."""
    if _CAP_REACHED in cause:
        why = "It would not have finished within the round's money."
    elif turn.ran_out or cause == _TOO_LATE:
        why = "It ran out of time."
    else:
        why = "It could not be asked, or its calls ended in errors."
    round.note_absence(turn.entrant.name, why)


def _take_turns(
    entrants: Iterable[Entrant], seconds: float
) -> Iterator[tuple[_Turn, list[Entrant]]]:
    """Yield each turn, with the entrants listed before its own that have run out of time.

    All have equal shares. Those that run out get further turns, in what the others left over.
    """
    waiting = [_Turn(entrant) for entrant in entrants]
    while waiting:
        turn, share = min(waiting, key=lambda one: one.total), seconds / len(waiting)
        if turn.ran_out and share <= turn.total:
            return
        turn.seconds, turn.ran_out, start = share - turn.total, False, time.monotonic()
        yield turn, [one.entrant for one in waiting[: waiting.index(turn)]]
        if turn.ran_out:
            turn.total = share
        else:
            seconds -= turn.total + min(time.monotonic() - start, turn.seconds)
            waiting.remove(turn)


def _is_final(round: Round, entrant: Entrant, stored: Entry | None) -> bool:
    """Return whether an entry stands. One that counts its errors gets another try at those."""
    needed = len(round.questions) if entrant.count_errors else 0
    return stored is not None and len(stored.quantiles) >= needed


def _check_open(round: Round, now: datetime) -> None:
    if not round.is_open(now):
        raise UserError(_TOO_LATE)


def _ask(round: Round, turn: _Turn, ahead: list[Entrant], logs: Path, limit: float) -> Entry:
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
    run = PlannedRun(entrant.model, effort, entrant.task, quantiles=True)
    price = price_of(entrant.model, entrant.prices)
    if limit < math.inf and not (price and payments.paid[entrant.name]):
        (estimate,), _ = estimate_cost([run], round.questions, log_dir, entrant.prices)
        if not estimate.dollars:
            raise UserError("the cap needs its price; add price = [IN, OUT] in league.toml")
        if (needed := estimate.dollars.low) > cap.left():
            raise UserError(f"it would cost at least ${needed:,.2f}, so {_CAP_REACHED}")
    web = {"web_search": True} if entrant.web_search else {}
    arguments = {"label": entrant.name, "allow_contaminated": round.terms.timing == "replay"}
    task = make_task(run, str(round.folder), entrant.max_tokens, **arguments, **web)
    keeping = _keeping_the_rest(task.solver, kept)
    solve = _within_turn(_within_cap(keeping, turn, payments, cap, kept), turn)
    task = task_with(task, solver=solver(name="within_cap")(lambda: solve)())
    with watching_disk(log_dir), _cache_in(kept) as cache:
        forecasts = _forecasts(task, log_dir, cache, turn)
    errors = [one.error for one in forecasts if one.error]
    if any(_CAP_REACHED in error for error in errors):
        raise UserError(_CAP_REACHED)
    if errors:
        cause = f"{len(errors):,} of its questions ended in an error: {errors[0][:300]}"
        if not entrant.count_errors or len(errors) == len(forecasts):
            raise UserError(cause)
        say(f"{entrant.name} is entered, although {cause}")
    sent = next((one.record.reasoning_effort for one in forecasts if not one.error), None)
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


def _forecasts(task: Task, log_dir: str, cache: CachePolicy, turn: _Turn) -> list[LoggedSample]:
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
            forecasts = read_samples(Log(log.location, log, 0), count_errors=True)
        if is_done or turn.ran_out:
            break
    if log.error and not forecasts:
        raise UserError(_OUT_OF_TIME if turn.ran_out else log.error.message[:1000])
    return forecasts


def _within_turn(inner: Solver, turn: _Turn) -> Solver:
    """Return a solver that ends in an error, and never in no answer, once the turn is over."""
    end = 0.0

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        nonlocal end
        # From the first question, so that no entrant is charged for building the index.
        end = end or time.monotonic() + turn.seconds

        async def timed(*arguments: Any, **options: Any) -> TaskState:
            start = time.monotonic()
            # A call that is cut off may be billed, so none starts that is likely to be.
            if start + turn.longest_call >= end:
                scope.cancel()
                await anyio.sleep_forever()
            done = await generate(*arguments, **options)
            turn.longest_call = max(turn.longest_call, time.monotonic() - start)
            return done

        with anyio.move_on_after(end - time.monotonic()) as scope:
            return await inner(state, cast(Generate, timed))
        turn.ran_out = True
        raise TaskError(_OUT_OF_TIME)

    return solve


def _within_cap(
    inner: Solver, turn: _Turn, payments: Payments, cap: SpendingCap, kept: Path
) -> Solver:
    """Return a solver that starts `inner` only while there is money to finish the round.

    Finished questions are marked in `kept`, the folder of the entrant's replies.
    """
    entrant, price = turn.entrant, price_of(turn.entrant.model, turn.entrant.prices)
    marks = kept / text_hash(entrant.model_dump_json(exclude={"price", "count_errors"}))
    paid, finished = payments.paid[entrant.name], set(marks.glob("*.finished"))
    is_capped = price and any(price.model_dump().values()) and cap.limit < math.inf
    failed, starts = 0, dict[str, float]()

    def is_trial() -> bool:
        # A question of the trial may hang, so it holds up the next for only a part of the turn.
        last_start = max(starts.values(), default=-math.inf)
        return len(finished) < _TRIAL and time.monotonic() - last_start < turn.seconds / 10

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        nonlocal failed
        id = str(state.sample_id)
        mark = marks / f"{text_hash(id)}.finished"

        def cost() -> float:
            # A finished question is read from its replies, even when the money is used up.
            return 0 if mark in finished and not cap.under_way else max(paid.values(), default=0)

        async def counted(*arguments: Any, **options: Any) -> TaskState:
            earlier = len(calls_of_sample())
            try:
                return await generate(*arguments, **options)
            finally:
                for call in calls_of_sample()[earlier:]:
                    cap.spent += payments.note(entrant, id, call)
                    # The replies are lost, or are for another base URL, so nothing is finished.
                    if call.cache != "read" and mark in finished:
                        for stale in finished:
                            stale.unlink(missing_ok=True)
                        finished.clear()

        if not is_capped:
            return await inner(state, cast(Generate, counted))
        try:
            async with cap.hold(cost, is_trial):
                if mark not in finished and payments.rest(entrant.name) > cap.left():
                    raise CapReached
                if failed >= _TRIAL:
                    raise TaskError(f"not asked, since the first {_TRIAL} questions failed")
                starts[id] = time.monotonic()
                state = await inner(state, cast(Generate, counted))
                write_bytes(mark, b"")
                finished.add(mark)
                return state
        except CapReached:
            raise TaskError(_CAP_REACHED) from None
        except Exception:
            failed += not paid
            raise
        finally:
            starts.pop(id, None)

    return solve


def _keeping_the_rest(inner: Solver, folder: Path) -> Solver:
    """Return a solver that keeps what Inspect's cache doesn't: refusals, and what searches found.

    The cache knows a call by its messages, and another index, or the web, may find other passages.
    """

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        async def kept(state: TaskState, *arguments: Any, **options: Any) -> TaskState:
            asked = [str(state.model), *(message.text for message in state.messages)]
            refusal = folder / f"{text_hash(repr(asked))}.refusal"
            with suppress(FileNotFoundError, ValueError):
                state.output = ModelOutput.model_validate_json(refusal.read_bytes())
                state.messages.append(state.output.message)
                return state
            first_result = len(state.messages) + 1
            state = await generate(state, *arguments, **options)
            if results := state.messages[first_result:]:
                found = folder / f"{text_hash(repr([asked, state.output.message.id]))}.found"
                try:
                    results = _MESSAGES.validate_json(found.read_bytes())
                except (FileNotFoundError, ValueError):
                    write_bytes(found, _MESSAGES.dump_json(results))
                state.messages = [*state.messages[:first_result], *results]
            elif state.output.stop_reason == "content_filter":
                write_bytes(refusal, state.output.model_dump_json().encode())
            return state

        return await inner(state, cast(Generate, kept))

    return solve


@contextmanager
def _cache_in(folder: Path) -> Iterator[CachePolicy]:
    """Put Inspect's cache in a folder. It stores each reply whole, as JSON, as the call ends."""
    before, os.environ[_CACHE_VARIABLE] = os.environ.get(_CACHE_VARIABLE), str(folder)
    try:
        yield CachePolicy(expiry=None)
    finally:
        del os.environ[_CACHE_VARIABLE]
        if before is not None:
            os.environ[_CACHE_VARIABLE] = before
