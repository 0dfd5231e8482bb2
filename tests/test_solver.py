"""Rounds of search, the answer and its repair."""

import math
from copy import deepcopy

import pytest
from helpers import ANSWER, first_sample, run, saying, searching, texts, toy
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.solver import solver, use_tools
from inspect_ai.util import collect

from quantsight_tasks import agentic, coverage, interval_solver, search_articles, zero_shot


def test_an_unreadable_reply_gets_one_repair(small_set):
    sample = first_sample(zero_shot(small_set), saying("LOWER: 200\nUPPER: 100", ANSWER))
    assert "above the upper bound" in texts(sample, "user")[1]
    assert sample.scores["coverage"].value == 1
    assert sample.scores["mlis"].metadata["iterations"] == 1


@pytest.mark.parametrize(("max_iterations", "searches"), [(5, 12), (2, 3)])
def test_the_budget_holds_for_a_model_that_never_stops(small_set, max_iterations, searches):
    task = agentic(small_set, max_iterations=max_iterations)
    score = first_sample(task, saying(searching(calls=5))).scores["mlis"]
    assert (score.metadata["searches"], score.metadata["iterations"]) == (searches, max_iterations)
    assert score.value == pytest.approx(math.log(1e12))


def test_a_model_that_searches_once_too_often_still_gets_to_answer(small_set):
    model = saying(searching(), searching(), ANSWER)
    sample = first_sample(agentic(small_set, max_iterations=2), model)
    assert "budget is used up" in sample.messages[-2].error.message
    assert sample.scores["coverage"].value == 1


@pytest.mark.parametrize(
    ("target", "metadata", "named"),
    [
        ("150", {"confidence": 90}, "confidence: 90"),
        ("150", {"confidence": "90%"}, "confidence: '90%'"),
        ("150", {"log_floor": 0}, "log_floor: 0"),
        ("150", {"log_floor": float("nan")}, "log_floor: nan"),
        ("150", {"unit": 1000}, "unit: 1000"),
        ("150", {"state_confidence": "false"}, "state_confidence: 'false'"),
        ("150", {"reference_lower": "low"}, "reference_lower: 'low'"),
        ("many", {}, "target"),
        ("", {}, "no target"),
    ],
)
def test_a_sample_that_cannot_be_scored_is_refused_before_its_call(target, metadata, named):
    calls = []
    sample = Sample("How many?", target=target, metadata=metadata)
    task = Task([sample], solver=interval_solver(), scorer=coverage())
    log = run(task, toy(lambda messages: calls.append(messages) or ANSWER))
    assert named in log.error.message and not calls


@pytest.mark.parametrize(
    ("metadata", "status"), [({"cutoff": "2025-08-31"}, "success"), ({}, "error")]
)
def test_our_solver_in_another_task_never_searches_without_a_cutoff(small_index, metadata, status):
    solver = [use_tools(search_articles(small_index)), interval_solver()]
    task = Task(
        [Sample("How many?", target="150", metadata=metadata)], solver=solver, scorer=coverage()
    )
    assert run(task, saying(searching(), ANSWER)).status == status


def test_solvers_that_run_side_by_side_each_have_their_own_budget(small_set):
    @solver
    def twice_at_once():
        async def solve(state, generate):
            draws = [interval_solver(2)(deepcopy(state), generate) for _ in range(2)]
            return (await collect(*draws))[0]

        return solve

    model = saying(searching(calls=4), ANSWER)
    sample = first_sample(agentic(small_set), model, solver=twice_at_once())
    assert sample.scores["mlis"].metadata["searches"] == 6
