"""Keeps a round's model calls within its cap, however often the league is stopped and run."""

import json
import math
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any, cast

from inspect_ai.event import ModelEvent
from inspect_ai.solver import Generate, Solver, TaskState

from quantsight_tasks.errors import TaskError
from quantsight_tasks.files.writing import write_bytes
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.league.settings import Entrant
from quantsight_tasks.prices import cost_of, price_of
from quantsight_tasks.spending import CapReached, SpendingCap, calls_of_sample, usage_of

# So many questions are asked one by one, to learn what the rest will cost.
TRIAL = 3
CAP_REACHED = "it would not finish within the cap; raise dollars_a_round"


class Payments:
    """Notes each paid call of a round in a file, and holds the dollars by entrant and question."""

    def __init__(self, path: Path, questions: int) -> None:
        self._path, self._questions, self._replies = path, questions, set[str | None]()
        self.paid: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for line in path.read_bytes().splitlines() if path.exists() else []:
            with suppress(ValueError):  # A full disk may have cut a line short.
                name, id, dollars, *reply = json.loads(line)
                self.paid[name][id] += dollars
                self._replies.update(reply)

    def total(self) -> float:
        """Return what the round has cost."""
        return sum(sum(own.values()) for own in self.paid.values())

    def rest(self, name: str) -> float:
        """Return what the questions that an entrant has not begun would cost, at its mean."""
        paid = self.paid[name]
        return (self._questions - len(paid)) * fmean(paid.values()) if len(paid) >= TRIAL else 0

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


def within_cap(
    inner: Solver,
    entrant: Entrant,
    payments: Payments,
    cap: SpendingCap,
    kept: Path,
    patience: float,
) -> Solver:
    """Return a solver that starts `inner` only while there is money to finish the round.

    Args:
        kept: The folder of the entrant's replies, in which finished questions are marked.
        patience: The seconds for which a question of the trial, which may hang, holds up the next.
    """
    marks = kept / text_hash(entrant.model_dump_json(exclude={"price", "count_errors"}))
    paid, finished = payments.paid[entrant.name], set(marks.glob("*.finished"))
    is_capped = any(price_of(entrant.model, entrant.prices) or ()) and cap.limit < math.inf
    failed, starts = 0, dict[str, float]()

    def is_trial() -> bool:
        last_start = max(starts.values(), default=-math.inf)
        return len(finished) < TRIAL and time.monotonic() - last_start < patience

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
                if failed >= TRIAL:
                    raise TaskError(f"not asked, since the first {TRIAL} questions failed")
                starts[id] = time.monotonic()
                state = await inner(state, cast(Generate, counted))
                write_bytes(mark, b"")
                finished.add(mark)
                return state
        except CapReached:
            raise TaskError(CAP_REACHED) from None
        except Exception:
            failed += not paid
            raise
        finally:
            starts.pop(id, None)

    return solve
