"""Which logs count, and which runs are ranked together."""

import shutil
from pathlib import Path

import pytest
from helpers import (
    ANSWER,
    ARTICLES,
    QUESTIONS,
    build,
    means,
    quantsight,
    run,
    saying,
    toy,
    write_rows,
)
from inspect_ai import Task, eval_retry, task_with
from inspect_ai.dataset import Sample

from quantsight_tasks import agentic, context, zero_shot
from quantsight_tasks.analysis import load_results
from quantsight_tasks.analysis.boards import boards_by_study
from quantsight_tasks.analysis.report import build_report


def tables():
    return build_report("logs").records()


def failing_at(port):
    def script(messages):
        if port in messages[0].text:
            raise RuntimeError("the provider is down")
        return ANSWER

    return toy(script)


@pytest.mark.parametrize("log_format", ["eval", "json"])
def test_the_table_agrees_with_inspect(small_set, log_format):
    replies = iter([ANSWER, "LOWER: 1\nUPPER: 140", "No.", "No."] * 20)
    model = toy(lambda _: next(replies))
    log = run(context(small_set), model, epochs=3, max_samples=1, log_format=log_format)
    results = load_results("logs")
    assert len(results) == 18 and set(results["epoch"]) == {1, 2, 3}
    assert results[["mlis", "coverage", "answered"]].mean().to_dict() == pytest.approx(means(log))
    (standing,) = tables()["leaderboard"]
    assert standing["tokens"] == log.stats.model_usage[model].total_tokens


def test_bad_logs_are_named_and_other_evals_are_ignored(small_set):
    good = run(context(small_set), saying(ANSWER))
    stopped = run(context(small_set), failing_at("Corvale"))
    holed = run(context(small_set), failing_at("Corvale"), fail_on_error=False)
    unscored = run(context(small_set), saying(ANSWER), score=False)
    run(Task([Sample("Hello")], name="agentic"), saying("Hi"))
    Path("logs/damaged.eval").write_bytes(Path(good.location).read_bytes()[:500])
    found = tables()
    assert [row["model"] for row in found["leaderboard"]] == [good.eval.model]
    reasons = {row["log"]: row["reason"] for row in found["unranked"]}
    expected = {stopped.location: "unfinished", holed.location: "1 of its 6 samples"}
    expected |= {unscored.location: "inspect score", "damaged.eval": "can't be read"}
    assert len(reasons) == 4
    assert all(reason in reasons[Path(log).name] for log, reason in expected.items())


def test_a_copied_log_counts_once(small_set):
    run(context(small_set), saying(ANSWER), log_dir="logs/a")
    shutil.copytree("logs/a", "logs/b")
    assert len(load_results("logs")) == 6


def test_a_retry_on_changed_questions_is_not_ranked():
    write_rows("q.jsonl", QUESTIONS)
    model = failing_at("Fallow")
    failed = run(
        "quantsight_tasks/context", model, task_args={"questions": "q.jsonl"}, max_samples=1
    )
    write_rows("q.jsonl", [row | {"answer": 7} for row in QUESTIONS])
    toy(lambda _: ANSWER, model.removeprefix("toy/"))
    eval_retry(failed.location, log_dir="logs")
    assert "leaderboard" not in tables()
    assert "changed between attempts" in tables()["unranked"][0]["reason"]


def test_unlike_runs_are_never_ranked_together(small_set):
    build(write_rows("a.jsonl", ARTICLES[:3]))
    edited = write_rows("harbour/questions.jsonl", [row | {"answer": 7} for row in QUESTIONS])
    newer = task_with(context(small_set), version=4)
    for task in (
        *(zero_shot(small_set), context(small_set), context(small_set, confidence=0.8), newer),
        *(context(small_set, state_confidence=False), context(str(edited.parent))),
        *(
            agentic(small_set),
            agentic(small_set, index="index"),
            agentic(small_set, max_iterations=2),
        ),
    ):
        run(task, saying(ANSWER))
    run(context(small_set), saying("LOWER: 50\nUPPER: 500"), limit=5)
    found = tables()
    assert [row["rank"] for row in found["leaderboard"]] == [1] * 10
    assert len({(row["study"], row["board"]) for row in found["leaderboard"]}) == 10
    assert [row["questions"] for row in found["paired_differences"]] == [5, 5]


def test_runs_of_one_model_are_named_for_what_differs(small_set):
    model = toy(lambda _: ANSWER, "same")
    for options in ({}, {"temperature": 0.5}, {"reasoning_effort": "low"}):
        run(context(small_set), model, **options)
    names = {"toy/same", "toy/same temperature=0.5", "toy/same (low)"}
    assert {row["name"] for row in tables()["leaderboard"]} == names


@pytest.mark.parametrize(
    ("folder", "advice"), [("missing", "no folder"), (".", "quantsight sweep")]
)
def test_no_logs_gets_the_next_step(folder, advice):
    done = quantsight("report", folder)
    assert done.status == 1 and advice in done.err


def test_runs_are_ranked_only_on_questions_that_are_resolved_in_all_of_them():
    still_open = [row | {"answer": None, "open": True} for row in QUESTIONS]
    write_rows("q.jsonl", [QUESTIONS[0], *still_open[1:]])
    run(context("q.jsonl"), saying(ANSWER))
    run(context("q.jsonl"), saying(ANSWER))
    results = load_results("logs")
    ahead = (results["run"] == results["run"].iloc[0]) & (results["sample_id"] == "q1")
    results.loc[ahead, ["status", "mlis"]] = ["resolved", 9.0]
    ((board,),) = boards_by_study(results)
    assert list(board.rows["sample_id"]) == ["q0", "q0"]
