"""What `search_articles` returns, and the cutoff that it keeps."""

import re
from contextlib import suppress

import pytest
from helpers import ANSWER, QUESTIONS, first_sample, run, saying, searching, texts, write_rows
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.solver import solver, use_tools
from inspect_ai.tool import ToolError
from inspect_ai.util import subtask

from quantsight_tasks import agentic, interval_solver, search_articles


def test_searches_stop_at_the_cutoff_whatever_the_model_asks(small_set):
    asks = searching(query="FUTURE ships docked in October 2025", num_results=99)
    sample = first_sample(agentic(small_set), saying(asks, searching(cutoff="2030-01-01"), ANSWER))
    results = texts(sample, "tool")
    assert results[0].count("\nSource: Tide\n") == 10
    assert "FUTURE" not in "".join(results)


def test_each_sample_has_its_own_cutoff(small_index):
    rows = [QUESTIONS[0] | {"id": f"{n}", "cutoff": f"2025-0{8 + n % 2}-15"} for n in range(20)]
    task = agentic(str(write_rows("q.jsonl", rows)), index=small_index)
    log = run(task, saying(searching(query="FUTURE", num_results=10), ANSWER))
    assert len(log.samples) == 20
    for sample in log.samples:
        assert ("FUTURE" in texts(sample, "tool")[0]) == bool(int(sample.id) % 2)


def test_long_results_reach_the_model_whole():
    word = "incomprehensible "
    articles = [
        {"text": f"Ship {n} {word * 45}", "title": word * 110, "date": "2025-01-01"}
        for n in range(10)
    ]
    write_rows("set/corpus.jsonl", articles)
    write_rows("set/questions.jsonl", QUESTIONS)
    (result,) = texts(
        first_sample(agentic("set"), saying(searching(num_results=10), ANSWER)), "tool"
    )
    assert len(result) > 20_000
    assert all(f"Ship {n} " in result for n in range(10))


def test_the_tool_keeps_to_the_earlier_of_its_own_cutoff_and_the_samples(small_index):
    model = saying(searching(query="FUTURE dredged channel", num_results=10), ANSWER)
    for own, samples in [("2025-08-15", "2025-12-31"), ("2025-12-31", "2025-08-15")]:
        sample = Sample("How many?", target="150", metadata={"cutoff": samples})
        solver = [use_tools(search_articles(small_index, own)), interval_solver()]
        (result,) = texts(first_sample(Task([sample], solver=solver), model), "tool")
        assert set(re.findall("Date: (.*)", result)) == {"2025-08-01"}


@pytest.mark.parametrize(
    ("since", "dates"),
    [
        ("2025-08-02", {"2025-08-31"}),
        ("2025-08", {"2025-08-01", "2025-08-31"}),
        ("2025-09-01", set()),
    ],
)
def test_since_can_only_narrow_a_search(small_set, since, dates):
    model = saying(searching(since=since, num_results=10), ANSWER)
    (result,) = texts(first_sample(agentic(small_set), model), "tool")
    assert set(re.findall("Date: (.*)", result)) == dates


def test_a_since_that_is_no_date_is_explained_to_the_model(small_set):
    sample = first_sample(agentic(small_set), saying(searching(since="lately"), ANSWER))
    assert "YYYY-MM-DD" in sample.messages[2].error.message
    assert sample.scores["mlis"].metadata["searches"] == 0


def test_a_subtask_keeps_the_samples_cutoff_and_budget(small_set, small_index):
    search, found = search_articles(small_index, cutoff="2025-12-31"), []

    @subtask
    async def research():
        with suppress(ToolError):
            for _ in range(5):
                found.append(await search("FUTURE ships", 10))

    @solver
    def researching():
        async def solve(state, generate):
            await research()
            return state

        return solve

    first_sample(agentic(small_set, max_iterations=2), saying(ANSWER), solver=researching())
    assert len(found) == 3 and "Source: Tide" in found[0] and "FUTURE" not in "".join(found)
