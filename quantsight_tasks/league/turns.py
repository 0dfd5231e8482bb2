"""Shares a run's time among its entrants, so that one that hangs holds up no other."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, cast

import anyio
from inspect_ai.solver import Generate, Solver, TaskState

from quantsight_tasks.errors import TaskError
from quantsight_tasks.league.settings import Entrant

OUT_OF_TIME = "it ran out of time; run this again to go on, or raise minutes_a_run"


@dataclass
class Turn:
    """Holds an entrant's time: the `seconds` of this turn, and the `total` of earlier ones."""

    entrant: Entrant
    seconds: float = 0
    total: float = 0
    ran_out: bool = False
    longest_call: float = 0

    def limit(self, inner: Solver) -> Solver:
        """Return a solver that ends in an error, and never in no answer, once the turn is over."""
        end = 0.0

        async def solve(state: TaskState, generate: Generate) -> TaskState:
            nonlocal end
            # From the first question, so that no entrant is charged for building the index.
            end = end or time.monotonic() + self.seconds

            async def timed(*arguments: Any, **options: Any) -> TaskState:
                start = time.monotonic()
                # A call that is cut off may be billed, so none starts that is likely to be.
                if start + self.longest_call >= end:
                    scope.cancel()
                    await anyio.sleep_forever()
                done = await generate(*arguments, **options)
                self.longest_call = max(self.longest_call, time.monotonic() - start)
                return done

            with anyio.move_on_after(end - time.monotonic()) as scope:
                return await inner(state, cast(Generate, timed))
            self.ran_out = True
            raise TaskError(OUT_OF_TIME)

        return solve


def take_turns(entrants: Iterable[Entrant], seconds: float) -> Iterator[tuple[Turn, list[Entrant]]]:
    """Yield each turn, with the entrants listed before its own that have run out of time.

    All have equal shares. Those that run out get further turns, in what the others left over.
    """
    waiting = [Turn(entrant) for entrant in entrants]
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
