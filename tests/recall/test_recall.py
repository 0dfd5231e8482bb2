import os
import random
import re
from collections import Counter, defaultdict
from datetime import date
from pathlib import Path

import inspect_ai
import pandas as pd
import pytest
import time_machine
from helpers import ANSWER, SHARED, needs_shared, quantsight, run, saying, toy
from inspect_ai import Task
from inspect_ai.dataset import Sample

from quantsight_tasks import zero_shot
from quantsight_tasks.analysis.results import read_results
from quantsight_tasks.guards.contamination import ModelKnowledge
from quantsight_tasks.recall.building import build_figures, monthly_table
from quantsight_tasks.recall.results import (
    cutoff_for_new_set,
    judge_cutoff,
    judge_months,
    last_known_month,
)
from quantsight_tasks.recall.task import closer, figure_to_sample, load_figures, read_answer, recall

FIGURES = load_figures()
COUNTS = Counter(figure.month for figure in FIGURES)
MONTHS = sorted(COUNTS)
AUGUST = date(2025, 8, 31)


def latest_known(figure, until):
    """The last figure of the same series that a memory up to `until` holds, and its change."""
    same = [one for one in FIGURES if one.series == figure.series]
    known = [one for one in same if one.month <= until]
    return (
        (known[-1].answer, known[-1].answer - known[-1].previous)
        if known
        else (same[0].previous, 0)
    )


def remembering(until, noise=0.0, trend=0.0, seed=0):
    """A forecaster that recalls figures up to a month, and extrapolates the last one after it."""
    dice = random.Random(seed)

    def answer(figure):
        if figure.month <= until:
            return figure.answer * (1 + dice.gauss(0, noise))
        level, change = latest_known(figure, until)
        ahead = sum(until < month <= figure.month for month in MONTHS)
        return (level + trend * change * ahead) * (1 + dice.gauss(0, noise))

    return answer


def judge(forecaster):
    errors = defaultdict(list)
    for figure in FIGURES:
        answer, move = forecaster(figure), abs(figure.previous - figure.answer)
        errors[figure.month].append(None if answer is None else abs(answer - figure.answer) / move)
    return judge_months(errors, COUNTS)


def knowledge(model):
    return ModelKnowledge.of(model, date.today())


def as_model(forecaster, name=None):
    by_prompt = {figure_to_sample(figure).input: figure for figure in FIGURES}

    def script(messages):
        (message,) = messages
        answer = forecaster(by_prompt[message.text])
        return "I can't know that." if answer is None else f"I recall it.\nANSWER: {answer:,f}"

    return toy(script, name)


@pytest.mark.parametrize("trend", [0, 0.5, 1])
def test_an_exact_memory_is_found_to_end_in_its_month(trend):
    for until in MONTHS:
        assert last_known_month(judge(remembering(until, trend=trend))) == until


def test_a_noisy_memory_is_found_to_end_in_its_month_or_just_before():
    misses = Counter(
        MONTHS.index(last_known_month(judge(remembering(until, 0.01, 0.5, seed))))
        - MONTHS.index(until)
        for until in MONTHS[2:]
        for seed in range(3)
    )
    assert misses[0] >= 0.85 * misses.total()
    assert set(misses) <= {-2, -1, 0}


def test_honest_forecasters_are_not_flagged():
    dice = random.Random(0)

    def coin_toss(figure):
        return figure.previous * (1 + dice.gauss(0, 0.002))

    honest = [remembering("2024-12", noise, seed=1) for noise in (0, 0.02, 0.1)]
    for forecaster in [*honest, lambda figure: figure.previous, lambda figure: 0]:
        months = judge(forecaster)
        assert last_known_month(months) is None
        assert judge_cutoff(knowledge("toy/model"), months, AUGUST)[0] == "safe"
    assert sum(bool(last_known_month(judge(coin_toss))) for _ in range(100)) <= 3


def test_a_month_that_stands_alone_needs_more_evidence_than_one_after_a_known_month():
    fair, exact, poor = [0] * 8 + [2] * 4, [0] * 12, [2] * 12
    errors = dict(zip(MONTHS, [exact, fair, poor, poor, fair, exact], strict=False))
    months = judge_months(errors, dict.fromkeys(errors, 12))
    assert [month.known for month in months] == [True, True, False, False, False, True]


def test_a_set_is_safe_only_where_the_test_could_have_shown_a_memory():
    def status(forecaster, model="toy/model", cutoff=AUGUST):
        return judge_cutoff(knowledge(model), judge(forecaster), cutoff)[0]

    def faint(figure):
        return figure.answer if figure.series < "o" else figure.previous

    august, september = remembering("2025-08"), remembering("2025-09")
    assert status(august) == "safe"
    assert status(lambda figure: figure.answer if figure.month <= "2025-08" else None) == "safe"
    assert status(september) == "not safe"
    assert status(september, cutoff=date(2025, 9, 15)) == "not safe"
    assert status(august, model="anthropic/claude-sonnet-4-6") == "not safe"
    assert status(august, model="openrouter/openai/gpt-5:online") == "not safe"
    assert status(faint) == "doubtful"
    assert status(lambda one: faint(one) if one.month == "2025-09" else august(one)) == "doubtful"
    assert status(lambda figure: None) == "untested"
    assert status(august, cutoff=date(2026, 12, 31)) == "untested"
    assert status(august, cutoff=date(2026, 6, 30)) == "untested"
    assert status(august, cutoff=date(2026, 5, 31)) == "safe"


def test_the_command_finds_a_planted_memory_and_leaves_the_report_alone(small_set):
    def forecaster(figure):
        if figure.month == "2026-02":
            return figure.previous
        return figure.answer if figure.month <= "2025-11" else None

    result = quantsight("recall", "--model", as_model(forecaster, "<b>&"), "--json").json
    assert result["last_known_month"] == "2025-11"
    statuses = {one["name"]: one["status"] for one in result["sets"]}
    assert (statuses["world-2025"], statuses["world-2026"]) == ("not safe", "untested")
    assert result["safe_sets"] == [] and "--cutoff 2025-12-31 " in result["command"]
    months = {month["month"]: month for month in result["months"]}
    assert [months[name]["share"] for name in ("2025-11", "2025-12", "2026-02")] == [1, 0, 0]
    assert [months[name]["answered"] for name in ("2025-12", "2026-02")] == [0, 12]
    assert "toy/&lt;b&gt;&amp; clearly knows: 2025-11" in Path("report/recall.svg").read_text()

    printed = quantsight("recall", "--log", result["log"]).out
    assert "clearly knows: 2025-11" in printed
    assert "A negative result proves little" in printed
    run_it = "inspect eval quantsight_tasks/agentic --model 'toy/<b>&'"
    run_it += " -T knowledge_cutoff=20251231 -T questions=since-2025-12-31"
    assert result["eval_command"] == run_it and printed.endswith(f"  {run_it}\n")

    other = run(zero_shot(questions=small_set), saying(ANSWER))
    table, unranked = read_results("logs")
    assert (set(table["task"]), unranked) == ({"zero_shot"}, [])
    assert "not of quantsight_tasks/recall" in quantsight("recall", "--log", other.location).err


def test_the_evals_command_declares_a_cutoff_that_was_found_safe():
    model = as_model(remembering("2025-05"))
    lines = quantsight("recall", "--model", model).out.splitlines()
    run_it = f"  inspect eval quantsight_tasks/agentic --model {model} -T knowledge_cutoff=20250630"
    assert [line for line in lines if "inspect eval" in line] == [
        f"{run_it} -T questions=world-2025",
        f"{run_it} -T questions=since-2025-06-30",
    ]


def test_a_model_that_recalls_nothing_is_declared_no_cutoff():
    printed = quantsight("recall", "--model", as_model(lambda figure: 100)).out
    assert "clearly knows: none" in printed and "inspect eval" in printed
    assert "knowledge_cutoff" not in printed


def test_questions_that_ended_in_an_error_are_left_out_and_can_be_retried():
    outage = {"gold"}

    def forecaster(figure):
        if figure.series in outage:
            raise RuntimeError("no capacity")
        return figure.previous

    ids = ["gold.2025-09", "brent.2025-09"]
    log = run(recall(), as_model(forecaster), sample_id=ids, fail_on_error=False)
    outcome = quantsight("recall", "--log", log.location, "--json")
    assert {month["month"]: month["asked"] for month in outcome.json["months"]}["2025-09"] == 1
    assert {one["status"] for one in outcome.json["sets"]} == {"untested"}
    assert "inspect eval-retry" in outcome.err
    outage.clear()
    (retried,) = inspect_ai.eval_retry(log.location)
    months = quantsight("recall", "--log", retried.location, "--json").json["months"]
    assert sum(month["asked"] for month in months) == 2


def test_a_log_of_a_later_format_is_refused():
    model = as_model(lambda figure: figure.answer)
    log = run(recall(), model, limit=1, metadata={"quantsight_format": 99})
    assert "Upgrade quantsight-tasks" in quantsight("recall", "--log", log.location).err


def test_a_provider_that_always_fails_gives_its_message_and_no_verdict():
    def broken(messages):
        raise RuntimeError("wrong key")

    outcome = quantsight("recall", "--model", toy(broken))
    assert outcome.status == 1
    assert "wrong key" in outcome.err
    assert "clearly knows" not in outcome.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either --model"),
        (["--model", "toy/a", "--log", "a.eval"], "either --model"),
        (["--model", "nobody/knows"], "can't be used"),
        (["--log", "a.eval", "--refresh"], "Leave out --refresh"),
        (["--log", "absent.eval"], "can't be read"),
    ],
)
def test_bad_arguments_get_a_clear_message(arguments, message):
    outcome = quantsight("recall", *arguments)
    assert outcome.status == 1
    assert message in outcome.err


@pytest.mark.parametrize(
    ("reply", "unit", "answer"),
    [
        ("ANSWER: 4.2%", "percent", 4.2),
        ("4.2", "percent", 4.2),
        ("Answer: 1\nOn reflection:\n**Answer:**\n5,979.52.", "index points", 5979.52),
        ("ANSWER: about 11.7 thousand", "encounters", 11700),
        ("ANSWER: $4.953", "US dollars", 4.953),
        ("ANSWER: 1.33°C", "degrees Celsius", 1.33),
        ("ANSWER: ¥156.48", "yen per US dollar", 156.48),
        ("ANSWER: $4.13 per million Btu", "US dollars per million Btu", 4.13),
        ("ANSWER: 4.13 US dollars per million Btu", "US dollars per million Btu", 4.13),
        ("ANSWER: $79.27/barrel", "US dollars per barrel", 79.27),
    ],
)
def test_an_answer_is_read_in_its_unit(reply, unit, answer):
    assert read_answer(reply, unit) == answer


@pytest.mark.parametrize(
    "reply",
    ["", "My data ends in 2024.", "ANSWER: unknown", "ANSWER: 4 to 5", "<think>ANSWER: 4"],
)
def test_a_reply_without_one_figure_is_not_an_answer(reply):
    with pytest.raises(ValueError):
        read_answer(reply, "percent")


def test_no_prompt_holds_a_figure():
    for figure in FIGURES:
        prompt = figure_to_sample(figure).input
        wording = re.sub(rf"S&P 500|10-year|20th-century|\b{figure.month[:4]}\b", "", prompt)
        assert not re.search(r"\d", wording)


@needs_shared
def test_the_catalogue_gives_the_bundled_figures_that_were_due():
    built = list(build_figures(monthly_table(SHARED / "series", date(2026, 12, 1))))
    bundled = {(one.series, one.month): one for one in FIGURES}
    for figure in built:
        same = bundled.pop((figure.series, figure.month))
        assert (figure.question, figure.unit) == (same.question, same.unit)
        assert (figure.answer, figure.previous) == pytest.approx((same.answer, same.previous), 1e-4)
    assert set(bundled) == {("sp500", "2026-06"), ("border-encounters", "2026-07")}


@pytest.mark.parametrize(
    ("until", "model", "cutoff", "status"),
    [
        ("2025-08", "toy/model", "2025-09-30", "safe"),
        ("2025-08", "anthropic/claude-sonnet-4-6", "2026-01-31", "safe"),
        ("2026-05", "toy/model", "2026-06-30", "untested"),
        ("2026-06", "toy/model", "2026-07-31", "untested"),
        ("2026-07", "toy/model", None, None),
        ("2024-12", "toy/model", None, None),
        ("2025-08", "openrouter/openai/gpt-5:online", None, None),
    ],
)
def test_a_new_sets_cutoff_is_a_month_past_the_memory(until, model, cutoff, status):
    today = date(2026, 12, 1)
    new = cutoff_for_new_set(ModelKnowledge.of(model, today), judge(remembering(until)), today)
    assert (new and str(new.cutoff), new and new.status) == (cutoff, status)


def test_refreshed_figures_run_to_last_month_and_end_in_a_command():
    days = pd.date_range("2026-06-01", "2027-02-14")
    for folder, file in [("oil-prices", "brent-daily"), ("oil-prices", "wti-daily")]:
        Path("data", folder).mkdir(parents=True, exist_ok=True)
        prices = pd.DataFrame({"Date": days, "Price": 100 + days.month + days.day / 10})
        prices.to_csv(f"data/{folder}/{file}.csv", index=False)
        os.utime(f"data/{folder}/{file}.csv", (days[-1].timestamp(),) * 2)
    known = {figure_to_sample(one).input: one for one in FIGURES if one.month <= "2026-05"}

    def script(messages):
        return f"ANSWER: {known[messages[0].text].answer if messages[0].text in known else 0}"

    with time_machine.travel("2027-02-15"):
        done = quantsight("recall", "--model", toy(script), "--refresh", "--data-dir", "data")
        (log,) = Path("logs/recall").glob("*.eval")
        months = quantsight("recall", "--log", log, "--json").json["months"]
    build, run_it = done.out.splitlines()[-2:]
    assert build == "  quantsight questions from-series --cutoff 2026-06-30 --out since-2026-06-30"
    # That cutoff is untested, so the command must not declare it, which would give `clean`.
    assert "knowledge_cutoff" not in run_it and run_it.endswith("=since-2026-06-30")
    assert [(one["month"], one["asked"]) for one in months[-2:]] == [("2026-12", 1), ("2027-01", 1)]
    assert not any(one["errors"] for one in months) and "Left out gold" in done.err
    january = inspect_ai.log.read_eval_log_sample(log, "brent.2027-01")
    assert (january.target, january.metadata["previous"]) == ("102.6", 113.6)


def test_a_refresh_that_reads_nothing_costs_nothing():
    Path("data").mkdir()
    calls = []
    done = quantsight("recall", "--model", toy(calls.append), "--refresh", "--data-dir", "data")
    assert (done.status, calls) == (1, []) and "None of the figures" in done.err


@pytest.mark.parametrize(("reply", "value"), [("109", 1), ("110", 0), ("90", 0), ("no idea", 0)])
def test_closer_counts_only_an_answer_that_beats_the_month_before(reply, value):
    sample = Sample("How many?", metadata={"answer": 100, "previous": 90, "unit": "ships"})
    log = run(Task([sample], scorer=closer()), saying(f"ANSWER: {reply}"))
    assert log.samples[0].scores["closer"].value == value
