"""The three tasks from end to end: their arguments, prompts and scores."""

import hashlib
import json
import math
import re
from datetime import date

import inspect_ai
import pytest
from helpers import (
    ANSWER,
    QUESTIONS,
    first_sample,
    free_port,
    means,
    run,
    saying,
    searching,
    texts,
    write_rows,
)
from inspect_ai.model import ModelOutput, ModelUsage
from inspect_ai.solver import generate
from inspect_ai.tool import ToolDef

from quantsight_tasks import agentic, context, prompts, search_articles, zero_shot
from quantsight_tasks.analysis import load_results

PENALTY = math.log(1e12)
# [100, 200] holds four of the six answers, and misses 431 and 53.
MLIS = math.log(2) + 20 * (math.log(431 / 200) + math.log(100 / 53)) / 6


@pytest.mark.parametrize("task", [zero_shot, context, agentic])
def test_each_task_scores_by_the_rules(task, small_set):
    log = run(task(small_set), saying(ANSWER))
    assert means(log) == pytest.approx({"mlis": MLIS, "coverage": 4 / 6, "answered": 1})
    assert log.results.scores[1].metrics["stderr"].value == pytest.approx(math.sqrt(2 / 45))
    assert log.eval.task_version == 3
    assert log.eval.metadata["questions_hash"]
    assert bool(log.eval.metadata["index_hash"]) == (task is agentic)
    missed = log.samples[4].scores["mlis"]
    assert missed.answer == "100 to 200"
    assert "The truth, 431, is above 100 to 200. Log width 0.693 + penalty" in missed.explanation


def test_each_setting_shows_more_and_none_shows_the_answer(small_set):
    bare, informed, searcher = (
        t(small_set).dataset[0].input for t in (zero_shot, context, agentic)
    )
    assert all(part in bare for part in ("Aldport", "Unit: ships", "2025-08-31", "90%"))
    assert "harbour" not in bare
    assert "is a harbour" in informed and "master's tally" in informed
    assert "search_articles" in searcher and "search_articles" not in informed
    assert not any(secret in bare + informed + searcher for secret in ("137", "secret ledger"))


@pytest.mark.parametrize("options", [{"epochs": 3}, {"solver": generate()}])
def test_epochs_and_another_solver_give_the_same_figures(small_set, options):
    log = run(context(small_set), saying(ANSWER), **options)
    assert means(log)["mlis"] == pytest.approx(MLIS)
    assert log.results.scores[1].metrics["stderr"].value == pytest.approx(math.sqrt(2 / 45))


@pytest.mark.parametrize("limit", [1, 4])
def test_below_five_clusters_there_is_no_standard_error(small_set, limit):
    log = run(zero_shot(small_set), saying(ANSWER), limit=limit)
    assert means(log)["mlis"] == pytest.approx(math.log(2))
    assert list(log.results.scores[0].metrics) == ["mean"]


@pytest.mark.parametrize(
    "reply",
    [
        "I can't forecast that.",
        "Last year it ran from 100 to 200.",
        lambda: ModelOutput.from_content("toy", ANSWER, stop_reason="max_tokens"),
    ],
)
def test_no_answer_is_a_miss_with_the_fixed_penalty(small_set, reply):
    log = run(zero_shot(small_set), saying(reply), limit=2)
    assert means(log) == pytest.approx({"mlis": PENALTY, "coverage": 0, "answered": 0})
    assert len(texts(log.samples[0], "assistant")) == 2


def test_a_message_in_mid_search_is_not_scored_when_a_limit_ends_the_sample(small_set):
    log = run(agentic(small_set), saying(searching(text=ANSWER)), limit=1, message_limit=4)
    assert means(log)["answered"] == 0


def test_the_inherent_prompt_names_no_level_and_takes_any(small_set):
    model = saying("Hmm.", "My 70% interval: 100 to 200")
    sample = first_sample(agentic(small_set, state_confidence=False), model)
    assert not any("%" in text or "percentile" in text for text in texts(sample, "user"))
    assert sample.scores["coverage"].value == 1
    assert first_sample(agentic(small_set), model).scores["answered"].value == 0


def test_the_level_sets_the_prompt_and_the_penalty(small_set):
    sample = first_sample(zero_shot(small_set, confidence=0.8), saying("LOWER: 1\nUPPER: 1"))
    assert "80% prediction interval" in sample.input
    assert sample.scores["mlis"].value == pytest.approx(10 * math.log(137))


def test_a_changed_corpus_gets_a_new_index():
    write_rows("set/questions.jsonl", QUESTIONS)
    hashes = []
    for text in ("Ships came.", "Ships went.", "Ships came."):
        write_rows("set/corpus.jsonl", [{"text": text, "date": "2025-01-01"}])
        hashes.append(agentic("set").metadata["index_hash"])
    assert hashes[0] == hashes[2] != hashes[1]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({}, "-T cutoff=YYYYMMDD"),
        ({"cutoff": date(2025, 8, 31)}, "-T cutoff=20250831"),
        ({"cutoff": "soon"}, "-T cutoff=20250831"),
        ({"cutoff": 20250831, "index": None}, "quantsight index build"),
        ({"cutoff": 20250831, "index": "nowhere"}, "There is no index"),
        ({"cutoff": "2024-01-01"}, "nothing on or before the cutoff"),
        ({"confidence": 90}, "as in 0.9"),
        ({"max_iterations": 0}, "from 1 up"),
        ({"max_iterations": True}, "max_iterations is True. Give a whole number"),
        ({"effort": "most"}, "effort is 'most'. Use one of minimal, low"),
        ({"web_search": "false"}, "web_search is 'false'. Give true or false"),
    ],
)
def test_faults_stop_the_task_before_any_call(small_index, arguments, advice):
    write_rows("q.jsonl", [{"question": "How many?", "answer": 1, "unit": "ships"}])
    with pytest.raises(ValueError, match=advice):
        agentic("q.jsonl", **{"index": small_index} | arguments)


def test_without_a_cutoff_no_date_is_shown():
    write_rows("q.jsonl", [{"question": "How many?", "answer": 1, "resolution_date": "2026-01-01"}])
    assert "Forecast date" not in context("q.jsonl").dataset[0].input
    assert "Forecast date: 2025-08-31" in context("q.jsonl", cutoff=20250831).dataset[0].input


def test_a_password_in_the_index_argument_is_refused_before_it_is_logged(small_set):
    with pytest.raises(ValueError, match="QUANTSIGHT_CHROMA_CREDENTIALS") as refusal:
        agentic(small_set, index=f"http://me:hunter2@127.0.0.1:{free_port()}")
    assert "hunter2" not in str(refusal.value)


def test_the_reference_forecast_is_scored_but_never_shown():
    reference = {"reference_lower": 111.5, "reference_upper": 446}
    sample = first_sample(
        context(str(write_rows("q.jsonl", [QUESTIONS[0] | reference]))), saying(ANSWER)
    )
    assert sample.input.startswith("Question: How many ships")
    assert "111" not in sample.input and "446" not in sample.input
    row = load_results("logs").iloc[0]
    assert (row["reference_mlis"], row["scaled_mlis"]) == pytest.approx((math.log(4), 0.5))


INTERVAL_WORDS = r"(?!QUANTILE|LABELS)[A-Z_]+"


def test_the_words_that_a_model_sees_belong_to_the_task_version(small_set):
    """If this fails, scores are no longer comparable: raise TASK_VERSION and add its hash."""
    tasks = [zero_shot(small_set), context(small_set, state_confidence=False), agentic(small_set)]
    tool = ToolDef(search_articles())
    words = [
        [task.dataset[0].input for task in tasks],
        {
            name: value
            for name, value in vars(prompts).items()
            if re.fullmatch(INTERVAL_WORDS, name) and name != "TYPE_CHECKING"
        },
        prompts.repair_prompt("why", "ships"),
        tool.description,
        {name: one.description for name, one in tool.parameters.properties.items()},
    ]
    digest = hashlib.sha256(json.dumps(words).encode()).hexdigest()[:12]
    assert digest == {3: "82e1e4d66b29"}[tasks[0].version]
    words = agentic(small_set, quantiles=True).dataset[0].input + prompts.repair_prompt(
        "", "", True
    )
    assert hashlib.sha256(words.encode()).hexdigest()[:12] == {3: "f74e62d69c50"}[tasks[0].version]


@pytest.mark.parametrize("task", [zero_shot, context, agentic])
def test_each_task_runs_on_inspects_own_mock(task, small_set):
    reply = ModelOutput.from_content("mock", ANSWER)
    # Without this, the mock downloads a tokenizer.
    reply.usage = ModelUsage()
    (log,) = inspect_ai.eval(
        task(small_set), model="mockllm/model", model_args={"custom_outputs": [reply] * 6}
    )
    assert [step.solver.split("/")[-1] for step in log.plan.steps] == [
        "forecast_setup",
        "interval_solver",
    ]
    assert means(log) == pytest.approx({"mlis": MLIS, "coverage": 4 / 6, "answered": 1})
