"""Keeps a round's model calls within its cap, however often the league is stopped and run."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any, cast

import anyio
from inspect_ai.solver import Generate, Solver, TaskState, solver

from quantsight_tasks.authoring.news.spending import calls_of_sample, tokens_used
from quantsight_tasks.inspect_errors import TaskError
from quantsight_tasks.prices import Price


class Purse:
    """Notes each paid call in a file, and holds the dollars by entrant and question."""

    def __init__(self, path: Path, cap: float) -> None:
        self._path, self._cap = path, cap
        self.paid: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for line in path.read_bytes().splitlines() if path.exists() else []:
            name, id, dollars = json.loads(line)
            self.paid[name][id] += dollars

    def left(self) -> float:
        """Return the dollars that the round may still spend."""
        return self._cap - sum(sum(own.values()) for own in self.paid.values())

    def paying_for(self, name: str, price: Price, inner: Solver) -> Solver:
        """Return a solver that starts `inner` only on questions for which there is money.

        The first goes alone. Each later one holds as much as the dearest so far has cost.
        """
        running, is_tried, paid = 0, False, self.paid[name]

        async def solve(state: TaskState, generate: Generate) -> TaskState:
            nonlocal running, is_tried
            id = str(state.sample_id)

            async def counted(*arguments: Any, **options: Any) -> TaskState:
                done = await generate(*arguments, **options)
                if (call := calls_of_sample()[-1]).cache != "read":
                    paid[id] += (dollars := price.dollars(*tokens_used(call)))
                    with self._path.open("a", encoding="utf-8") as file:
                        file.write(json.dumps([name, id, dollars]) + "\n")
                return done

            def fits() -> bool:
                needed = (running + 1) * max(paid.values(), default=0) - paid.get(id, 0)
                return not any(price) or needed <= self.left()

            while running and not (is_tried and fits()):
                await anyio.sleep(0.05)
            if not fits():
                raise TaskError("the round's cap is reached; raise dollars_a_round")
            running += 1
            try:
                return await inner(state, cast(Generate, counted))
            finally:
                running, is_tried = running - 1, True

        return solver(name="within_cap")(lambda: solve)()
