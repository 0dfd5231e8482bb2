"""Asking for nine quantiles: reading them, scoring them, and what else works with them."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scoringrules
from helpers import (
    ANSWER,
    LEVELS,
    NINE,
    QUESTIONS,
    means,
    nine_lines,
    quantsight,
    read_rows,
    run,
    saying,
    write_rows,
)
from hypothesis import given
from hypothesis import strategies as st
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log
from inspect_ai.scorer import Score, mean, scorer
from scipy import stats

from quantsight_tasks import Question, agentic, context, log_interval_score, mlis, wis, zero_shot
from quantsight_tasks.analysis import load_results
from quantsight_tasks.errors import TaskError
from quantsight_tasks.records import Forecast
from quantsight_tasks.replies.intervals import read_quantiles
from quantsight_tasks.scores import (
    reference_quantiles,
    score,
    smooth_exp,
    smooth_log,
)
from quantsight_tasks.training import reward, trl_reward

REPLY = nine_lines(NINE)
OTHER = nine_lines([value + 1 for value in NINE])
COLUMNS = ["p2_5", "p5", "p10", "p25", "p50", "p75", "p90", "p95", "p97_5"]
TRUTHS = [question["answer"] for question in QUESTIONS]


def expected_wis(values, truth):
    return float(scoringrules.crps_quantile(np.log(truth), np.log(values), np.array(LEVELS)))


def ask(answer, **fields):
    return Question(id="a", question="How many?", answer=answer, cluster="a", **fields)


@pytest.mark.parametrize(
    "reply",
    [
        REPLY,
        f"Last year it was 95.\nP50: about 140, I think.\n\nFinal answer:\n\n{REPLY}\n\nGood luck.",
        f"Draft:\n{OTHER}\n\nThat is too high, so my answer is:\n{REPLY}",
        f"<think>\n{OTHER}\n</think>\n```\n{REPLY}\n```",
        REPLY.replace("\n", "\r\n\r\n").lower(),
        nine_lines(NINE, "- **{label}:** {value} ships"),
        nine_lines(NINE, "{label} = {value}  # a guess").replace("P50", "P50 (median)"),
        "| Level | Ships |\n|---|---|\n" + nine_lines(NINE, "| {label} | {value} |"),
        nine_lines([value / 1000 for value in NINE], "{label}: {value} thousand"),
        nine_lines([value / 1000 for value in NINE], "{label} (thousands): {value}"),
        nine_lines(NINE, "- **{label}:** {value} ships") + f"\n\n{REPLY}",
        nine_lines(NINE, "**{label}:** {value} ships") + f"\n{REPLY}",
        f"- P5: 99 if the strike lasts\n- P50: near 140\n- P95: 199\n{REPLY}",
        nine_lines([value + 1 for value in NINE], "- {label}: {value}") + f"\n\n{REPLY}",
        f"P1: 3\n{REPLY}\nP99: 999",
        nine_lines(NINE, "| {label} | {value} |") + f"\n\n{REPLY}",
        f"{REPLY}\n\nWhy:\n- P50: as last month\n- P97.5: allows a surge",
        f"{REPLY}\n\nMy P50 (150) follows last month, and P2.5 to P97.5 allows for a surge.",
    ],
)
def test_the_nine_lines_are_read(reply):
    assert read_quantiles(reply, "ships") == pytest.approx(NINE)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (ANSWER, "none of the lines"),
        (f"<think>\n{REPLY}", "none of the lines"),
        (REPLY.replace("P25: 130\n", ""), "no line for P25"),
        (REPLY.replace("\n", ", "), "no line for P5"),
        (f"{REPLY}\nP95: 210", "more than one line for P95"),
        (f"{REPLY}\n\n{OTHER.replace('P', '- P')}", "more than one line for P2.5"),
        (f"{REPLY}\n\nBut really:\nP95: 210", "no line for P2.5"),
        (REPLY.replace("P25: 130", "P25: 155"), "P25 is above P50"),
        (nine_lines(NINE[::-1]), "P2.5 is above P5"),
        (REPLY.replace("P50: 150", "P50: 150 or 160"), "150 or 160"),
        (REPLY.replace("P97.5: 220", "P97.5: inf"), "not a number"),
        (REPLY.replace("P97.5: 220", "P97.5:\n\n220 is my guess"), "not a number"),
        (f"{REPLY}\n\nOr:\n{nine_lines(['N/A'] * 9)}", "not a number"),
        (f"{REPLY} thousand", "scale is ambiguous"),
        (f"All figures in thousands:\n{REPLY}", "scale is ambiguous"),
        (f"{REPLY}\n\nActually, I would make the top 300.", "may revise"),
        (f"{REPLY}\nHmm, P95 should be 210.", "may revise"),
        (f"{REPLY}\nMake P97.5 300 instead.", "may revise"),
        (f"{REPLY}\nP97.5 -> 300", "may revise"),
        (f"{REPLY}\nP97.5 is really 300", "may revise"),
        (f"{REPLY}\n\nToo narrow. Widening:\n{OTHER.replace('P', 'Q')}", "may revise"),
        (f"{REPLY}\n\nFor comparison:\n{OTHER}", "either could be"),
        (f"{REPLY}\n\nThe port's own forecast:\n{OTHER}", "either could be"),
        (f"{REPLY}\n\nIn log space:\n{OTHER}", "either could be"),
        (f"{REPLY}\n\nQuestion: How many trains?\n{OTHER}", "another question"),
    ],
)
def test_anything_else_is_refused_with_its_cause(reply, cause):
    with pytest.raises(ValueError, match=cause):
        read_quantiles(reply, "ships")


def test_equal_and_negative_quantiles_are_an_answer():
    values = [-3, -1.5, 0, 0, 0, 0, 0, 1, 1]
    assert read_quantiles(nine_lines(values)) == values


def test_wis_agrees_with_scoringrules_in_both_of_its_forms():
    rng = np.random.default_rng(0)
    for _ in range(100):
        logs, truth = np.sort(rng.uniform(-5, 20, 9)), rng.uniform(-5, 20)
        forecast = Forecast.of_nine(np.exp(logs))
        ours = score(forecast, ask(math.exp(truth))).wis
        assert ours == pytest.approx(expected_wis(np.exp(logs), math.exp(truth)))
        # Bracher and others' definition: the median's error, and four weighted interval scores.
        alphas = 2 * np.array(LEVELS[:4])
        intervals = [
            scoringrules.interval_score(truth, logs[n], logs[-1 - n], alphas[n]) for n in range(4)
        ]
        assert ours == pytest.approx((abs(truth - logs[4]) / 2 + (alphas / 2) @ intervals) / 4.5)


def test_wis_is_continued_through_zero():
    assert score(Forecast.of_nine([-1] * 9), ask(1, log_floor=1)).wis == pytest.approx(2)


@given(st.floats(-1e12, 1e12), st.floats(1e-6, 1e3))
def test_the_log_scale_can_be_undone(value, floor):
    assert smooth_exp(smooth_log(value, floor), floor) == pytest.approx(
        value, rel=1e-9, abs=floor * 1e-9
    )


def test_the_reference_is_the_log_normal_of_its_interval_and_keeps_its_sign():
    normal = stats.lognorm(math.log(2) / stats.norm.ppf(0.95), scale=200).ppf(LEVELS)
    scores = score(
        Forecast({}, asks_quantiles=True), ask(150, reference_lower=100, reference_upper=400)
    )
    penalty = math.log(1000)
    assert scores[-3:] == pytest.approx((penalty, expected_wis(normal, 150), penalty / math.log(4)))
    assert reference_quantiles(0, 40, 1)[[0, 1, 7]] == pytest.approx([0, 0, 40])
    assert reference_quantiles(-2, 2, 5)[[0, 4]] == pytest.approx([-2.383, 0], abs=1e-3)


@pytest.mark.parametrize("task", [zero_shot, context, agentic])
def test_a_task_asks_for_nine_lines_and_scores_both_ways(task, small_set):
    log = run(task(small_set, quantiles=True), saying(REPLY))
    prompt = log.samples[0].input
    assert prompt.endswith(nine_lines(["<number>"] * 9)) and "LOWER" not in prompt
    assert means(log) == pytest.approx(
        {
            "mlis": log_interval_score(100, 200, TRUTHS).mean(),
            "wis": np.mean([expected_wis(NINE, truth) for truth in TRUTHS]),
            "coverage": 4 / 6,
            "answered": 1,
        }
    )
    results = load_results("logs")
    assert results[list(means(log))].mean().to_dict() == pytest.approx(means(log))
    assert results[COLUMNS].drop_duplicates().to_numpy().tolist() == [NINE]


@pytest.mark.parametrize("bad", [ANSWER, REPLY.replace("P25: 130", "P25: 155")])
def test_a_missing_or_crossed_quantile_gets_one_repair_and_then_the_penalty(bad, small_set):
    repaired = run(context(small_set, quantiles=True), saying(bad, REPLY), limit=1)
    assert means(repaired)["answered"] == 1
    assert repaired.samples[0].messages[2].text.endswith("P97.5: <number>")
    failed = run(
        context(small_set, quantiles=True), saying(bad, bad, REPLY), limit=1, log_dir="bad"
    )
    penalties = {"mlis": math.log(1e12), "wis": math.log(1000), "coverage": 0, "answered": 0}
    assert means(failed) == pytest.approx(penalties)
    assert load_results("bad").iloc[0][list(penalties)].to_dict() == pytest.approx(penalties)


@pytest.mark.parametrize(
    "arguments", [{"confidence": 0.8}, {"state_confidence": False}, {"quantiles": "yes"}]
)
def test_arguments_that_contradict_quantiles_are_refused(arguments, small_set):
    with pytest.raises(TaskError, match=next(iter(arguments))):
        context(small_set, **{"quantiles": True} | arguments)


def test_an_interval_run_has_no_wis(small_set):
    assert "wis" not in means(run(context(small_set), saying(REPLY), limit=1))
    row = load_results("logs").iloc[0]
    assert row[["wis", *COLUMNS]].dropna().to_dict() == {"p5": 100, "p95": 200}
    assert row["board"] == "context, 90%"


def test_someone_elses_task_is_a_quantile_run_only_with_our_scorer():
    @scorer(metrics=[mean()], name="wis")
    def their_own():
        async def score(state, target):
            return Score(value=3)

        return score

    samples = [Sample("How many?", target="160")]
    run(Task(samples, scorer=[mlis(), wis()], name="ours"), saying(REPLY))
    run(Task(samples, scorer=[mlis(), their_own()], name="theirs"), saying(ANSWER))
    results = load_results("logs").set_index("board")
    assert results.loc["ours, quantiles", "wis"] == pytest.approx(expected_wis(NINE, 160))
    assert results.loc["theirs, 90%", "mlis"] == pytest.approx(math.log(2))


def test_a_sweep_of_the_baseline_keeps_its_intervals_and_resumes(small_set):
    sweep = ("sweep", "--model", "quantsight/baseline", "--questions", small_set)
    assert quantsight(*sweep, "--experiment", "settings").status == 0
    for _ in range(2):
        runs = quantsight(*sweep, "--experiment", "all", "--quantiles", "--json").json["runs"]
    assert [one["quantiles"] for one in runs] == [True] * 3
    assert len(list(Path("logs/sweep").glob("*.eval"))) == 6
    results = load_results("logs").set_index(["task", "sample_id"]).sort_index()
    nine, two = results[results["quantiles"]], results[~results["quantiles"]]
    assert nine[["lower", "upper"]].equals(two[["lower", "upper"]])
    assert (np.diff(nine[COLUMNS]) > 0).all()
    refused = quantsight(*sweep, "--experiment", "confidence", "--quantiles")
    assert refused.status == 1 and "--quantiles" in refused.err


def test_an_open_set_keeps_the_quantiles_until_it_is_resolved():
    rows = [
        {"id": id, "question": "How many?", "open": True, "resolution_date": "2099-01-31"}
        for id in "ab"
    ]
    questions = write_rows("open/questions.jsonl", rows).parent
    assert means(run(context(str(questions), quantiles=True), saying(REPLY))) == {"answered": 1}
    assert load_results("logs")["wis"].isna().all()
    assert quantsight("report", "logs").status == 0
    answers = write_rows("answers.jsonl", [{"id": "a", "answer": 160}])
    assert quantsight("resolve", questions, "--log-dir", "logs", "--answers", answers).status == 0
    first, second = load_results("logs").to_dict("records")
    assert first["wis"] == pytest.approx(expected_wis(NINE, 160)) and math.isnan(second["wis"])
    (copy,) = Path("logs/resolved").glob("*.eval")
    assert means(read_eval_log(copy))["wis"] == pytest.approx(first["wis"])


def test_an_exported_sheet_of_quantiles_is_scored(small_set):
    assert quantsight("questions", "export", small_set, "--quantiles", "--out", "s.csv").status == 0
    sheet = pd.read_csv("s.csv")
    sheet.iloc[:2, -9:] = [NINE, NINE]
    sheet.to_csv("s.csv", index=False)
    done = quantsight("score", "s.csv", "--questions", small_set, "--name", "Panel", "--json").json
    assert done["wis"] == pytest.approx(np.mean([expected_wis(NINE, y) for y in TRUTHS[:2]]))


def test_the_reward_follows_wis_where_the_rows_ask_for_quantiles(small_set):
    export = ("questions", "export", small_set, "--format", "trl")
    assert quantsight(*export, "--quantiles", "--out", "t.jsonl").status == 0
    row = read_rows("t.jsonl")[0]
    assert row["prompt"][0]["content"] == context(small_set, quantiles=True).dataset[0].input
    rewards = trl_reward([REPLY, ANSWER], **{name: [cell] * 2 for name, cell in row.items()})
    assert rewards == pytest.approx([1 - expected_wis(NINE, 137) / 200, 0])
    scaled = reward(REPLY, ask(137, reference_lower=100, reference_upper=400), quantiles=True)
    assert scaled == pytest.approx(1 - expected_wis(NINE, 137) / math.log(4) / 200)
    assert "quantiles" not in json.loads(quantsight(*export).out.splitlines()[0])
    assert quantsight(*export, "--quantiles", "--confidence", 0.8).status == 1
