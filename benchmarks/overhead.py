"""Our tasks' wall time, beside a bare Inspect task that makes the same model calls."""

import gc
import sys
import tempfile
from functools import partial

import anyio
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import ToolDef

from benchmarks import instant
from benchmarks.measuring import Result, report, seconds
from quantsight_tasks import agentic, context
from quantsight_tasks.prompts import search_results

SAMPLES = 500
PAIRS = 4


@scorer(metrics=[mean()])
def empty():
    async def score(state, target):
        return Score(value=0)

    return score


def bare_search(results):
    async def execute(query: str):
        # Going to a thread is part of a search's time, so both sides pay for it.
        return await anyio.to_thread.run_sync(results.get, query)

    return ToolDef(execute, "search_articles", "Search.", {"query": "Words."})


def results():
    with tempfile.TemporaryDirectory() as logs, instant.instant_search() as found:
        texts = {query: search_results(passages) for query, passages in found.items()}
        for make, searches, limit in [(context, 0, 1.4), (agentic, 4, 1.15)]:
            ours = make()
            bare = Task(
                [Sample(sample.input, target=sample.target) for sample in ours.dataset],
                solver=[*[use_tools(bare_search(texts))] * bool(searches), generate()],
                scorer=[empty(), empty(), empty()],
            )
            run = partial(instant.run, searches=searches, log_dir=logs)
            run(ours, limit=10)
            times = {ours: [], bare: []}
            # The order swaps each time, so that a drift in the machine's speed favours neither.
            for task in [ours, bare, bare, ours] * (PAIRS // 2):
                gc.collect()
                times[task].append(seconds(partial(run, task, limit=SAMPLES)) / SAMPLES * 1000)
            ratio = min(times[ours]) / min(times[bare])
            detail = " against ".join(f"{min(ms):.1f} to {max(ms):.1f}" for ms in times.values())
            detail += " ms a sample; the fastest runs count"
            yield Result(
                f"Time of {make.__name__}, times a bare task's", ratio, "<=", limit, detail
            )


if __name__ == "__main__":
    sys.exit(report(results()))
