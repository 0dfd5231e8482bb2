"""`sweep --fresh` runs a model only on a set that is clean for it, and pays for no reply twice."""

import json
import os
import shlex
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ANSWER, quantsight, toy
from inspect_ai.model import ModelOutput
from series_helpers import on

from quantsight_tasks.analysis.commands import commands_to_fill
from quantsight_tasks.analysis.report import build_report
from quantsight_tasks.analysis.results import read_results
from quantsight_tasks.recall import building, task
from quantsight_tasks.runs import fresh

FIGURES = task.load_figures()
BY_PROMPT = {task.figure_to_sample(figure).input: figure for figure in FIGURES}
COUNTRIES = ("Australia", "Brazil", "Canada", "China", "Euro", "India", "Japan", "Mexico")


@pytest.fixture(autouse=True)
def short_test(monkeypatch):
    """Bundle only some months, since a whole memory test takes five seconds."""
    Path("data").mkdir()

    def bundle(*months):
        figures = [figure for figure in FIGURES if figure.month in months]
        for module in (building, fresh):
            monkeypatch.setattr(module, "load_figures", lambda: figures)

    monkeypatch.setattr(building, "FIRST_MONTH", "2026-08")
    bundle("2025-08", "2025-09", "2025-10")
    return bundle


class Model:
    """Remembers the figures up to a month, and counts the replies that it gives."""

    def __init__(self, until, only=None):
        self.until, self.only, self.failing, self.replies = until, only, None, Counter()
        self.name = toy(self.reply)

    def reply(self, messages):
        prompt = messages[0].text
        if self.failing and self.failing in prompt:
            raise RuntimeError("no capacity")
        self.replies[prompt] += 1
        figure = BY_PROMPT.get(prompt)
        is_known = figure and figure.month <= self.until and figure in (self.only or [figure])
        known = figure.answer if is_known else -1000
        return ModelOutput.from_content(
            self.name, f"ANSWER: {known}" if "from memory" in prompt else ANSWER
        )

    @property
    def calls(self):
        """Return how many were of the memory test, and how many were forecasts."""
        assert set(self.replies.values()) <= {1}, "a reply was paid for twice"
        recalled = sum("from memory" in prompt for prompt in self.replies)
        return recalled, len(self.replies) - recalled


def sweep(*models, options=(), limit=2):
    named = [f"--model={getattr(model, 'name', model)}" for model in models]
    # This experiment needs no index.
    usual = ("--fresh", "--data-dir", "data", "--experiment", "effort", "--limit", limit)
    return quantsight("sweep", *named, *usual, *options)


def statuses():
    table, unranked = read_results("logs/sweep")
    assert not unranked
    return set(zip(table["model"], table["contamination"], strict=True))


def publish(day, countries=COUNTRIES):
    """Write five sources' made-up figures as they stand on a day."""
    days = pd.bdate_range("2023-01-01", day, name="Date")
    months = pd.date_range("2020-01-01", day, freq="MS", name="Date")[:-1]

    def walk(dates, column, start):
        steps = np.random.default_rng(start).normal(0, 0.03, len(dates))
        return pd.DataFrame({column: start * np.exp(steps.cumsum())}, dates).round(4)

    rates = (
        walk(months, "Exchange rate", 2 + n).assign(Country=c) for n, c in enumerate(countries)
    )
    for name, table in {
        "oil-prices/brent-daily": walk(days, "Price", 80),
        "oil-prices/wti-daily": walk(days, "Price", 70),
        "natural-gas/daily": walk(days, "Price", 19),
        "gold/monthly": walk(months, "Price", 2000),
        "us-10y-yield/monthly": walk(months, "Rate", 18),
        "exchange-rates/monthly": pd.concat(rates),
    }.items():
        (file := Path("data", f"{name}.csv")).parent.mkdir(exist_ok=True)
        table.to_csv(file)
        os.utime(file, (pd.Timestamp(day).timestamp(),) * 2)


def test_a_sweep_resumes_at_each_stage_and_keeps_its_set():
    model, newer = Model("2025-08"), Model("2025-09")
    model.failing = "gold in October"
    failed = sweep(model)
    assert failed.status == 1 and "no verdict" in failed.err and "no capacity" in failed.err
    assert model.calls == (31, 0)
    model.failing = None
    done = sweep(model, options=["--json"])
    assert done.json["fresh"]["questions"] == "world-2025"
    assert done.json["fresh"]["knowledge_cutoffs"] == {model.name: "2025-08-31"}
    assert model.calls == (32, 2)

    refused = sweep(model, newer)
    assert refused.status == 1 and "It knows 2025-09" in refused.err
    assert (model.calls, newer.calls) == ((32, 2), (32, 0))
    publish("2027-03-20")
    with on("2027-03-20"):
        assert sweep(model, limit=3).status == 0
    assert model.calls == (32, 3)
    assert statuses() == {(model.name, "clean"), ("quantsight/baseline", "clean")}
    assert sweep(model, options=["--dry-run", "--json"]).json["fresh"]["is_decided"]

    # Another folder takes over a recent test, and no old one.
    def calls_left():
        found = sweep(newer, options=["--log-dir", "other", "--dry-run", "--json"]).json["fresh"]
        return found["memory_calls"][newer.name]

    recent = calls_left()
    with on(f"{pd.Timestamp.now() + pd.Timedelta(days=20):%Y-%m-%d}"):
        assert calls_left() - recent in (32, 44)


def test_a_set_is_built_once_it_can_be_and_then_never_again(short_test):
    short_test("2026-07")
    older, model = Model("2020-01"), Model("2026-07")
    models, options = (older, model), ["--knowledge-cutoff", f"{older.name}=2025-01"]
    publish("2026-12-20")
    with on("2026-12-20"):
        early = sweep(*models, options=options)
    assert early.status == 1 and "Only 15 figures" in early.err and "--open" in early.err
    assert model.calls == (8 + 4 * 5, 0)

    publish("2027-01-20", ["Japan"])
    with on("2027-01-20"):
        few = sweep(*models, options=options)
        assert few.status == 1 and "questions, where 50" in few.err
        publish("2027-01-20")
        assert sweep(*models, options=options).status == 0
    assert older.calls == model.calls == (8 + 5 * 5, 2)

    built = Path("logs/sweep/since-2026-08-31")
    questions = (built / "questions.jsonl").read_bytes()
    publish("2027-02-20")
    with on("2027-02-20"):
        assert sweep(*models, limit=3).status == 0
    assert older.calls == model.calls == (33, 3)
    assert (built / "questions.jsonl").read_bytes() == questions
    assert {status for _, status in statuses()} == {"clean"}
    shutil.rmtree(built)
    assert "Put it back" in sweep(*models).err and not built.exists()


@pytest.mark.parametrize(("faintly_known", "name"), [(0, "world-2025"), (7, "world-2026")])
def test_a_model_that_shows_no_clear_memory_needs_a_known_cutoff(faintly_known, name):
    some = [figure for figure in FIGURES if figure.month == "2025-09"][:faintly_known]
    model = Model("2025-09" if some else "2020-01", only=some)
    done = sweep(model)
    assert done.status == 1 and f"--knowledge-cutoff {model.name}=DATE" in done.err
    declared = ["--knowledge-cutoff", f"{model.name}=2025-08", "--dry-run"]
    assert f"points to {name}" in sweep(model, options=declared).err
    assert model.calls == (32, 0)


def test_a_declared_cutoff_that_the_memory_belies_clears_nothing(short_test):
    short_test("2026-06", "2026-07")
    model = Model("2026-06")
    done = sweep(model, options=["--knowledge-cutoff", f"{model.name}=2026-01"])
    assert done.status == 1 and "No clean set" in done.err and model.calls == (20, 0)


def test_sources_that_cant_be_read_stop_it_before_the_forecasts(short_test):
    short_test("2026-07")
    model = Model("2020-01")
    done = sweep(model, options=["--knowledge-cutoff", f"{model.name}=2026-07"])
    assert done.status == 1 and "could not be read" in done.err and model.calls == (8, 0)


def test_a_dry_run_costs_the_memory_test_with_no_key_and_writes_nothing():
    with on("2026-01-15"):
        plan = sweep("anthropic/claude-opus-4-6", options=["--dry-run", "--report", "--json"]).json
    assert plan["fresh"]["memory_calls"] == {"anthropic/claude-opus-4-6": 32 + 2 * 12}
    assert (plan["fresh"]["questions"], plan["fresh"]["is_decided"]) == ("world-2025", False)
    (test,) = [row for row in plan["estimates"] if "memory test" in row["basis"]]
    assert 0 < test["dollars"][0] < test["dollars"][1]
    assert "At best it clears world-2026" in sweep("openai/gpt-5.5", options=["--dry-run"]).err
    assert not Path("logs").exists() and not Path("report").exists()


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--questions", "world-2025"], "Leave out --questions"),
        (["--allow-contaminated"], "Leave out --questions"),
        (["--out", "page"], "--report"),
        (["--log-dir", "memory://logs"], "Give a local --log-dir"),
        (["--model", "openai/gpt-5.4"], "OPENAI_API_KEY"),
        (["--model", "openrouter/openai/gpt-5:online"], "search the web"),
        (["--model", "my/next", "--knowledge-cutoff", "my/next=2099-01"], "too few outcomes"),
    ],
)
def test_what_cant_work_is_refused_before_any_call(options, advice):
    model = Model("2025-08")
    done = sweep(model, options=options)
    assert done.status == 1 and advice in done.err and model.calls == (0, 0)


def test_a_model_that_is_too_new_for_the_kept_set_is_refused_before_its_test():
    Path("logs/sweep").mkdir(parents=True)
    kept = json.dumps({"questions": "world-2025", "knowledge_cutoffs": {}})
    Path("logs/sweep/fresh.json").write_text(kept)
    model = Model("2025-08")
    done = sweep(model, options=["--knowledge-cutoff", f"{model.name}=2025-10"])
    assert done.status == 1 and "This sweep is on world-2025" in done.err
    assert "knowledge up to 2025-10-31" in done.err and model.calls == (0, 0)
    assert Path("logs/sweep/fresh.json").read_text() == kept


def test_a_retired_name_is_refused_since_no_test_could_clear_it():
    with on("2026-12-15"):
        done = sweep("google/gemini-2.5-pro", options=["--dry-run"])
    assert done.status == 1 and "is retired" in done.err and "--open" in done.err


def test_sources_are_refused_without_fresh():
    done = quantsight("sweep", "--model", "my/model", "--data-dir", "data", "--dry-run")
    assert done.status == 1 and "for --fresh" in done.err


def test_an_earlier_clean_trial_is_resumed_and_any_sweep_can_report():
    model = Model("2025-08")
    declared = ["--knowledge-cutoff", f"{model.name}=2025-08-15"]
    trial = ("--model", model.name, "--experiment", "effort", "--limit", 1, *declared)
    assert quantsight("sweep", *trial, "--report", "--out", "page", "--json").json["samples"]
    assert list(Path("page").glob("*.html"))
    assert sweep(model, options=declared).status == 0 and model.calls == (32, 2)
    stored = json.loads(Path("logs/sweep/fresh.json").read_text())
    assert stored["knowledge_cutoffs"] == {model.name: "2025-08-15"}
    report = build_report("logs/sweep")
    offered = commands_to_fill(report, report.studies[0][0])["Compare confidence levels"]
    words = shlex.split(offered)
    assert quantsight(*words[words.index("sweep") :], "--dry-run").status == 0
