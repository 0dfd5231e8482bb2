"""Keeps a round's model calls within its cap, however often the league is stopped and run."""

import json
import math
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any, cast

import anyio
from inspect_ai.solver import Generate, Solver, TaskState, solver

from quantsight_tasks.authoring.news.spending import calls_of_sample, tokens_used
from quantsight_tasks.inspect_errors import TaskError
from quantsight_tasks.prices import Price

# So many questions are asked one by one, to learn what the rest will cost.
TRIAL = 3
CAP_REACHED = "it would not finish within the cap; raise dollars_a_round"


class Purse:
    """Notes each paid call in a file, and holds the dollars by entrant and question."""

    def __init__(self, path: Path, cap: float) -> None:
        self._path, self._cap = path, cap
        self.paid: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for line in path.read_bytes().splitlines() if path.exists() else []:
            with suppress(ValueError):  # A full disk may have cut a line short.
                name, id, dollars = json.loads(line)
                self.paid[name][id] += dollars

    def left(self) -> float:
        """Return the dollars that the round may still spend."""
        return max(self._cap - sum(sum(own.values()) for own in self.paid.values()), 0)

    def paying_for(self, name: str, price: Price, questions: int, inner: Solver) -> Solver:
        """Return a solver that starts `inner` only while there is money to finish the round."""
        running, failed, paid = 0, 0, self.paid[name]
        is_capped = any(price) and self._cap < math.inf

        def fits(id: str) -> bool:
            """Return whether the rest fit at the mean cost, and those under way at the highest."""
            rest = (questions - len(paid)) * fmean(paid.values()) if len(paid) >= TRIAL else 0
            under_way = (running + 1) * max(paid.values(), default=0) - paid.get(id, 0)
            return max(rest, under_way) <= self.left()

        async def solve(state: TaskState, generate: Generate) -> TaskState:
            nonlocal running, failed
            id = str(state.sample_id)

            async def counted(*arguments: Any, **options: Any) -> TaskState:
                done = await generate(*arguments, **options)
                if (call := calls_of_sample()[-1]).cache != "read":
                    paid[id] += (dollars := price.dollars(*tokens_used(call)))
                    with self._path.open("a", encoding="utf-8") as file:
                        file.write("\n" + json.dumps([name, id, dollars]))
                return done

            while is_capped and running and (len(paid) < TRIAL or not fits(id)):
                await anyio.sleep(0.05)
            if is_capped and not fits(id):
                raise TaskError(CAP_REACHED)
            if is_capped and failed >= TRIAL:
                raise TaskError(f"not asked, since the first {TRIAL} questions failed")
            running += 1
            try:
                return await inner(state, cast(Generate, counted))
            except Exception:
                failed += not paid
                raise
            finally:
                running -= 1

        return solver(name="within_cap")(lambda: solve)()
