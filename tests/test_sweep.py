import shutil
from pathlib import Path

import pytest
from helpers import ANSWER, ARTICLES, QUESTIONS, build, quantsight, toy, write_rows

from quantsight_tasks.analysis import load_results


@pytest.fixture
def counted():
    calls = []
    return toy(lambda messages: calls.append(messages) or ANSWER), calls


def test_a_dry_run_plans_each_shared_run_once_and_needs_no_key():
    models = ("--model", "openai/gpt-5.4", "--model", "quantsight/baseline")
    plan = quantsight(
        "sweep", *models, "--experiment", "all", "--limit", 10, "--dry-run", "--json"
    ).json
    paid = [run for run in plan["runs"] if run["model"] == "openai/gpt-5.4"]
    assert (len(paid), len(plan["runs"]), plan["samples"]) == (8, 14, 140)
    assert (paid[0]["task"], paid[0]["effort"]) == ("agentic", "high")
    assert paid[0]["experiments"] == ["main", "settings", "inherent"]
    assert not Path("logs").exists()


def test_finished_runs_are_not_made_again(small_set, counted):
    model, calls = counted
    shutil.copytree(small_set, "mine")
    assert quantsight("sweep", "--model", model, "--questions", "mine").status == 0
    assert len(calls) == 6
    for _ in range(2):
        again = ("--questions", "./mine/", "--experiment", "settings", "--experiment", "effort")
        assert quantsight("sweep", "--model", model, *again).status == 0
        assert len(calls) == 6 * 5
    runs = load_results("logs/sweep").drop_duplicates("run")
    assert sorted(runs["task"] + " " + runs["effort"]) == [
        *("agentic high", "context high", "context low", "context medium", "zero_shot high")
    ]


def test_a_trial_grows_into_the_full_run(small_set, counted):
    model, calls = counted
    for limit in (2, 6):
        quantsight("sweep", "--model", model, "--questions", small_set, "--limit", limit)
    assert len(calls) == len(load_results("logs/sweep")) == 6


@pytest.mark.parametrize("changed", ["q.jsonl", "index"])
def test_inputs_that_changed_since_the_runs_are_noticed(changed, counted):
    model, calls = counted
    build(write_rows("a.jsonl", ARTICLES[:3]))
    sweep = (
        "sweep",
        "--model",
        model,
        "--questions",
        write_rows("q.jsonl", QUESTIONS),
        "--index",
        "index",
    )
    assert quantsight(*sweep).status == 0
    if changed == "index":
        build(write_rows("a.jsonl", ARTICLES))
    else:
        write_rows("q.jsonl", [QUESTIONS[0] | {"answer": 1}, *QUESTIONS[1:]])
    done = quantsight(*sweep)
    assert done.status == 1 and f"{changed} has changed" in done.err
    assert len(calls) == 6


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--model", "openai/gpt-5.4"], "OPENAI_API_KEY"),
        (["--model", "gpt-5.4"], "can't be used"),
        (["--model", "quantsight/best"], "Use quantsight/baseline"),
        (["--model", "quantsight/baseline", "--experiment", "levels"], "settings, effort"),
    ],
)
def test_a_fault_gets_the_next_step(small_set, options, advice):
    done = quantsight("sweep", "--questions", small_set, *options)
    assert done.status == 1 and advice in done.err
