"""Other people's solvers and tasks, run and ranked beside ours."""

import math
import os
from itertools import cycle

import pytest
from helpers import ANSWER, ROOT, Toy, quantsight, run, saying, searching, toy
from inspect_ai import Task
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.solver import SolverSpec, chain, generate, use_tools

from quantsight_tasks import agentic, context, coverage, interval_solver, search_articles
from quantsight_tasks.analysis import load_results

EXAMPLES = ROOT / "examples"


def example(name):
    return SolverSpec(f"{EXAMPLES / 'methods.py'}@{name}")


@pytest.fixture
def tool_user(monkeypatch):
    """A model that uses each tool on offer once, and then answers or submits."""
    arguments = {"search_articles": {"query": "ships"}, "python": {"code": "print(6 * 7)"}}
    arguments["submit"] = {"answer": ANSWER}

    async def reply(self, input, tools, tool_choice, config):
        used = {message.function for message in input if message.role == "tool"}
        if name := next((tool.name for tool in tools if tool.name not in used), None):
            return ModelOutput.for_tool_call("toy", name, arguments[name])
        return ModelOutput.from_content("toy", ANSWER)

    monkeypatch.setattr(Toy, "generate", reply)
    return saying()


def test_the_example_methods_all_search_and_are_ranked_together(small_set, tool_user):
    searches = {"with_system_prompt": 1, "median_of_five": 5, "with_python": 1, "with_react": 1}
    for name in searches:
        sandbox = "local" if name == "with_python" else None
        task = agentic(small_set, label=name)
        log = run(task, tool_user, solver=example(name), sandbox=sandbox, limit=2)
        results = [m.text.strip() for m in log.samples[0].messages if m.role == "tool"]
        assert ("42" in results) == (name == "with_python")
    results = load_results("logs")
    assert results.groupby("name")["searches"].mean().to_dict() == searches
    assert results["coverage"].all() and not results["notes"].any()
    assert len(results.groupby(["study_key", "board_key"])) == 1


def test_the_median_is_of_each_bound(small_set):
    uppers = cycle([900, 150, 200, 300, 140])
    model = toy(lambda _: f"LOWER: 100\nUPPER: {next(uppers)}")
    log = run(context(small_set), model, solver=example("median_of_five"), limit=1)
    assert log.samples[0].scores["mlis"].value == pytest.approx(math.log(2))


def test_a_second_call_in_one_conversation_can_search_after_the_first_was_forced(small_set):
    model = saying(searching(), ANSWER, searching(), ANSWER)
    twice = chain(interval_solver(2), interval_solver(2))
    (sample,) = run(agentic(small_set), model, solver=twice, limit=1).samples
    assert sample.scores["mlis"].metadata["searches"] == 2


@pytest.mark.parametrize("solver", [SolverSpec("inspect_ai/react"), react(prompt="Be careful.")])
def test_react_as_the_solver_searches_up_to_the_cutoff(small_set, tool_user, solver):
    (sample,) = run(agentic(small_set), tool_user, solver=solver, limit=1).samples
    result = next(message.text for message in sample.messages if message.role == "tool")
    assert "Source: Tide" in result and "FUTURE" not in result
    assert sample.scores["coverage"].value == 1
    assert sum(event.event == "model" for event in sample.events) == 2


def test_an_agentic_run_that_was_never_offered_search_is_flagged(small_set, tool_user):
    run(agentic(small_set), tool_user, solver=chain(react()), limit=1)
    assert list(load_results("logs")["notes"]) == ["never offered search"]


def test_another_solver_keeps_to_the_tasks_rounds(small_set):
    task = agentic(small_set, max_iterations=2)
    log = run(task, saying(searching()), solver=example("with_system_prompt"), limit=1)
    assert log.samples[0].scores["mlis"].metadata["searches"] == 1


def test_a_search_brought_into_another_setting_keeps_the_cutoff_and_is_flagged(
    small_set, small_index
):
    solver = chain(use_tools(search_articles(small_index, cutoff="2025-12-31")), generate())
    model = saying(searching(query="FUTURE", num_results=10), ANSWER)
    (sample,) = run(context(small_set), model, solver=solver, limit=1).samples
    assert "Source: Tide" in sample.messages[2].text and "FUTURE" not in sample.messages[2].text
    assert "searched" in load_results("logs")["notes"][0]


def test_models_that_share_a_label_stay_distinguishable(small_set):
    models = [saying(ANSWER), saying(ANSWER)]
    for model in models:
        run(context(small_set, label="v2"), model, limit=1)
    assert set(load_results("logs")["name"]) == {f"v2: {model}" for model in models}


def test_a_label_with_a_comma_survives_inspects_split(small_set):
    run(context(small_set, label=["Mine", " tuned"]), saying(ANSWER), limit=1)
    assert list(load_results("logs")["name"]) == ["Mine, tuned"]


def test_another_task_with_our_scorers_is_ranked_or_named(small_set, small_index, tool_user):
    arguments = {"index": small_index, "questions": small_set}
    log = run(os.path.relpath(EXAMPLES / "own_task.py"), tool_user, task_args=arguments)
    results = next(message.text for message in log.samples[0].messages if message.role == "tool")
    assert "Source: Tide" in results and "FUTURE" not in results
    run(Task([Sample("How many?", target="150")], scorer=coverage()), saying(ANSWER))
    found = quantsight("report", "logs", "--json").json
    (standing,) = found["leaderboard"]
    assert (standing["task"], standing["coverage"]) == ("own_task", pytest.approx(4 / 6))
    assert "no mlis scores" in found["unranked"][0]["reason"]
