"""Faults in mid-run cost as few calls as possible, and never pass for a result."""

import errno
import logging
import math
import os
import shutil
import sqlite3
from zipfile import ZipFile

import anyio
import inspect_ai
import pytest
from helpers import (
    ANSWER,
    QUESTIONS,
    ROOT,
    Toy,
    quantsight,
    run,
    saying,
    searching,
    toy,
    write_rows,
)
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import ModelOutput
from inspect_ai.solver import generate, solver

from quantsight_tasks import agentic, context
from quantsight_tasks.analysis import load_results


@pytest.fixture
def run_warnings():
    """What the monitor logs. Inspect keeps it from pytest's own capture."""
    messages = []
    handler = logging.Handler()
    handler.emit = lambda record: messages.append(record.getMessage())
    logger = logging.getLogger("quantsight_tasks.guards.monitor")
    logger.addHandler(handler)
    yield messages
    logger.removeHandler(handler)


def failing_at(port):
    asked = []

    def script(messages):
        asked.append(messages[0].text)
        if port in messages[0].text:
            raise RuntimeError("400: bad request")
        return ANSWER

    return toy(script), asked


def cut_off(reason="max_tokens"):
    return lambda: ModelOutput.from_content("toy", ANSWER, stop_reason=reason)


def test_a_question_that_always_fails_costs_only_its_own_retries(small_set):
    model, asked = failing_at("Aldport")
    options = ("--questions", small_set, "--max-connections", 1)
    done = quantsight("sweep", "--model", model, *options)
    assert done.status == 1 and "1 of 6 samples" in done.err and "--count-errors" in done.err
    assert sum("Aldport" not in prompt for prompt in asked) == 5
    assert load_results("logs").empty
    results = load_results("logs", count_errors=True)
    assert list(results["answered"]) == [0, 1, 1, 1, 1, 1]
    assert results["mlis"][0] == pytest.approx(math.log(1e12))
    assert set(results["notes"]) == {"1 error counted as unanswered"}


def sweep_of_three_runs(model):
    questions = write_rows("q.jsonl", [QUESTIONS[0] | {"id": number} for number in range(15)])
    options = ("--questions", questions, "--experiment", "confidence", "--max-connections", 1)
    return quantsight("sweep", "--model", model, *options)


@pytest.mark.parametrize("room_for", [0, 5])
def test_a_sweep_stops_before_the_disk_fills_and_pays_for_nothing_twice(monkeypatch, room_for):
    model, asked = failing_at("nowhere")
    usage = shutil.disk_usage(".")
    with monkeypatch.context() as patch:
        full = usage._replace(free=1000)
        patch.setattr(shutil, "disk_usage", lambda _: usage if len(asked) < room_for else full)
        done = sweep_of_three_runs(model)
    assert done.status == 1 and "The disk is full" in done.err
    assert len(asked) <= room_for + 2
    if room_for:
        assert sweep_of_three_runs(model).status == 0
        assert len(load_results("logs")) == 45 and len(asked) <= 47


@pytest.mark.parametrize(
    "error",
    [
        OSError(errno.EDQUOT, os.strerror(errno.EDQUOT)),
        sqlite3.OperationalError("database or disk is full"),
    ],
)
def test_a_sweep_retries_nothing_once_a_write_fails_for_room(monkeypatch, error):
    model, asked = failing_at("nowhere")
    open_member, failed_at = ZipFile.open, []

    def open_or_fail(log, name, mode="r", **options):
        if mode == "w" and len(asked) >= 5:
            failed_at.append(len(asked))
            raise error
        return open_member(log, name, mode, **options)

    # A log is a zip file, to which Inspect adds a few samples at a time.
    monkeypatch.setattr(ZipFile, "open", open_or_fail)
    done = sweep_of_three_runs(model)
    assert done.status == 1 and f"The disk is full ({error!r})" in done.err
    assert len(asked) <= min(failed_at[0] + 3, 20)


def test_a_providers_full_disk_is_retried_like_any_of_its_errors(small_set):
    def script(messages):
        raise RuntimeError("500: OSError(28, 'No space left on device')")

    done = quantsight("sweep", "--model", toy(script), "--questions", small_set, "--limit", 1)
    assert "Run this again to retry" in done.err


@pytest.mark.parametrize("fail_on_error", [True, False])
def test_an_error_counts_as_unanswered_in_inspects_headline(small_set, run_warnings, fail_on_error):
    # Eastmere is the worst miss, so leaving it out would improve the score.
    whole = run(context(small_set), saying(ANSWER), log_dir="whole")
    log = run(context(small_set), failing_at("Eastmere")[0], fail_on_error=fail_on_error)
    headline = {score.name: score.metrics["mean"].value for score in log.results.scores}
    others = sum(one.scores["mlis"].value for one in whole.samples if one.id != "q4")
    assert headline["mlis"] == pytest.approx((others + math.log(1e12)) / 6)
    assert (headline["answered"], headline["coverage"]) == pytest.approx((5 / 6, 4 / 6))
    assert (log.status == "error") == fail_on_error
    assert load_results("logs").empty
    (warning,) = run_warnings
    assert "1 of 6 samples ended in an error" in warning and "count as unanswered" in warning


def test_a_draft_from_before_an_error_is_not_scored(small_set):
    @solver
    def failing():
        async def solve(state, generate):
            raise RuntimeError("the second step is down")

        return solve

    log = run(context(small_set), saying(ANSWER), limit=1, solver=[generate(), failing()])
    assert log.samples[0].scores["answered"].value == 0
    assert "ended in an error" in log.samples[0].scores["mlis"].explanation


def test_a_run_in_which_every_call_fails_stops_early():
    rows = [QUESTIONS[0] | {"id": number} for number in range(200)]
    model, asked = failing_at("Aldport")
    log = run(context(str(write_rows("q.jsonl", rows))), model, max_samples=2)
    assert log.status == "error" and "400: bad request" in log.error.message
    assert len(asked) < 25
    assert load_results("logs", count_errors=True).empty


def test_quick_errors_do_not_stop_a_run_whose_good_replies_are_slow(monkeypatch):
    rows = [QUESTIONS[number % 2] | {"id": number} for number in range(50)]
    failures, all_failed = [], anyio.Event()

    async def generate(self, input, tools, tool_choice, config):
        if "Aldport" in input[0].text:
            failures.append(input)
            if len(failures) == 25:
                all_failed.set()
            raise RuntimeError("400: bad request")
        await all_failed.wait()
        return ModelOutput.from_content("toy", ANSWER)

    monkeypatch.setattr(Toy, "generate", generate)
    run(context(str(write_rows("q.jsonl", rows))), saying(), max_connections=26)
    assert load_results("logs", count_errors=True)["answered"].sum() == 25


def test_samples_that_a_limit_stopped_are_counted(small_set, run_warnings):
    run(agentic(small_set), saying(searching()), limit=2, token_limit=15)
    (warning,) = run_warnings
    assert "2 of 2 samples were stopped by a limit" in warning
    assert set(load_results("logs")["notes"]) == {"2 of 2 samples stopped by a limit"}


def test_replies_that_were_cut_off_are_counted_even_when_repaired(small_set, run_warnings):
    run(context(small_set), saying(cut_off(), ANSWER), limit=3)
    (warning,) = run_warnings
    assert "cut off by a token limit in 3 of 3 samples" in warning
    assert load_results("logs")["cut_off"].all()
    done = quantsight("sweep", "--model", saying(cut_off()), "--questions", small_set, "--limit", 2)
    assert "cut off in 2 of 2 samples" in done.err


def test_a_filtered_reply_is_not_called_cut_off(small_set, run_warnings):
    log = run(context(small_set), saying(cut_off("content_filter")), limit=1)
    explanation = log.samples[0].scores["mlis"].explanation
    assert "content filter" in explanation and "cut off" not in explanation
    assert not run_warnings


def test_the_answer_is_forced_where_earlier_calls_need_their_tools_defined(small_set, monkeypatch):
    async def like_bedrock(self, input, tools, tool_choice, config):
        if tools:
            return searching()()
        assert not any(m.role == "tool" or getattr(m, "tool_calls", None) for m in input)
        assert "Source: Tide" in "".join(message.text for message in input)
        return ModelOutput.from_content("toy", ANSWER)

    monkeypatch.setattr(Toy, "generate", like_bedrock)
    (sample,) = run(agentic(small_set), saying(), limit=1).samples
    assert sample.scores["coverage"].value == 1
    assert sample.scores["mlis"].metadata["searches"] == 4
    assert [message.role for message in sample.messages[-3:]] == ["assistant", "tool", "assistant"]


def test_a_forced_answer_can_be_repaired(small_set, monkeypatch):
    replies = iter(["I can't say.", ANSWER])

    async def like_bedrock(self, input, tools, tool_choice, config):
        if tools:
            return searching()()
        assert not any(message.role == "tool" for message in input)
        return ModelOutput.from_content("toy", next(replies))

    monkeypatch.setattr(Toy, "generate", like_bedrock)
    (sample,) = run(agentic(small_set), saying(), limit=1).samples
    assert sample.scores["coverage"].value == 1


def test_a_retry_on_changed_questions_makes_no_call_however_often_it_is_tried():
    write_rows("q.jsonl", QUESTIONS)
    model, asked = failing_at("Aldport")
    log = run("quantsight_tasks/context", model, task_args={"questions": "q.jsonl"})
    write_rows("q.jsonl", [row | {"answer": 7} for row in QUESTIONS])
    for _ in range(2):
        (log,) = inspect_ai.eval_retry(log.location, log_dir="logs")
        assert "changed between attempts" in log.error.message
    assert len(asked) == 6


def test_an_eval_set_on_changed_questions_makes_no_call():
    write_rows("q.jsonl", QUESTIONS)
    model, asked = failing_at("Aldport")
    inspect_ai.eval_set(context("q.jsonl"), "logs", model=model, retry_attempts=1)
    asked.clear()
    write_rows("q.jsonl", [row | {"answer": 7} for row in QUESTIONS])
    with pytest.raises(Exception, match="not associated with a task"):
        inspect_ai.eval_set(context("q.jsonl"), "logs", model=model)
    assert not asked


def test_a_retry_of_an_earlier_task_version_makes_no_call():
    shutil.copytree(ROOT / "tests" / "fixtures" / "format-1", ".", dirs_exist_ok=True)
    model, asked = failing_at("nowhere")
    log = read_eval_log("agentic.eval")
    log.status, log.samples, log.eval.model = "error", log.samples[1:], model
    write_eval_log(log, "agentic.eval")
    for _ in range(2):
        (log,) = inspect_ai.eval_retry(log.location, log_dir="logs")
        assert "task version changed" in log.error.message
    assert not asked
