import hashlib
import json
import math
import re
from datetime import date

import pytest
from helpers import ANSWER, QUESTIONS, free_port, means, run, saying, searching, write_rows
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import ToolDef

from quantsight_tasks import agentic, context, interval_solver, prompts, search_articles, zero_shot
from quantsight_tasks.analysis import load_results

PENALTY = math.log(1e12)
# [100, 200] holds four of the six answers, and misses 431 and 53.
MLIS = math.log(2) + 20 * (math.log(431 / 200) + math.log(100 / 53)) / 6


def texts(sample, role):
    return [message.text for message in sample.messages if message.role == role]


def first_sample(task, model, **options):
    return run(task, model, limit=1, **options).samples[0]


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


def test_an_unreadable_reply_gets_one_repair(small_set):
    sample = first_sample(zero_shot(small_set), saying("LOWER: 200\nUPPER: 100", ANSWER))
    assert "above the upper bound" in texts(sample, "user")[1]
    assert sample.scores["coverage"].value == 1
    assert sample.scores["mlis"].metadata["iterations"] == 1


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


@pytest.mark.parametrize(("max_iterations", "searches"), [(5, 12), (2, 3)])
def test_the_budget_holds_for_a_model_that_never_stops(small_set, max_iterations, searches):
    task = agentic(small_set, max_iterations=max_iterations)
    score = first_sample(task, saying(searching(calls=5))).scores["mlis"]
    assert (score.metadata["searches"], score.metadata["iterations"]) == (searches, max_iterations)
    assert score.value == pytest.approx(PENALTY)


def test_a_model_that_searches_once_too_often_still_gets_to_answer(small_set):
    model = saying(searching(), searching(), ANSWER)
    sample = first_sample(agentic(small_set, max_iterations=2), model)
    assert "budget is used up" in sample.messages[-2].error.message
    assert sample.scores["coverage"].value == 1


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
