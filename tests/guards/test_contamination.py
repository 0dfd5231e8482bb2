"""What a run records about a model that may know the answers."""

import shlex

import pytest
from helpers import (
    ANSWER,
    QUESTIONS,
    ROOT,
    quantsight,
    run,
    saying,
    searching,
    toy,
    warnings_in,
    write_rows,
)
from inspect_ai.agent import react
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import ModelOutput, get_model
from inspect_ai.solver import generate, solver, use_tools
from inspect_ai.tool import ToolDef
from servers import serving

from quantsight_tasks import agentic, search_articles, zero_shot
from quantsight_tasks.analysis import load_results
from quantsight_tasks.analysis.results import read_results


@pytest.fixture
def provider(monkeypatch):
    """Serves `openai-api/lab/*` and `openrouter/*`, with the reply's name that a test sets."""
    served = {}

    def respond(request):
        served["calls"] = served.get("calls", 0) + 1
        message = {"role": "assistant", "content": ANSWER}
        choice = {"index": 0, "finish_reason": "stop", "message": message}
        return {"id": "1", "model": served.get("name", request.body["model"]), "choices": [choice]}

    with serving(respond) as url:
        for name in ("LAB", "OPENROUTER"):
            monkeypatch.setenv(f"{name}_API_KEY", "test")
            monkeypatch.setenv(f"{name}_BASE_URL", url)
        yield served


def served_model(name):
    return get_model(name, memoize=False, stream=False)


def statuses(log):
    return [sample.metadata["contamination"] for sample in log.samples]


@pytest.mark.parametrize(
    ("knows_until", "status", "phrases"),
    [
        (None, "unknown", ["-T knowledge_cutoff=", "--knowledge-cutoff"]),
        ("2025-08", "clean", []),
        ("2025-10", "contaminated", ["up to 2025-10-31", "2025-08-31", "-T questions=world-2026"]),
    ],
)
def test_the_status_is_recorded_and_warned_of_once(small_set, knows_until, status, phrases):
    task = zero_shot(small_set, knowledge_cutoff=knows_until, allow_contaminated=True)
    log = run(task, saying(ANSWER))
    assert set(statuses(log)) == {status}
    assert len(warnings_in(log)) == bool(phrases)
    assert all(phrase in warnings_in(log)[0] for phrase in phrases)


@pytest.mark.parametrize(
    ("declared", "status"), [(20250831, "clean"), ("2025-08", "clean"), ("2025-09", "contaminated")]
)
def test_a_declared_cutoff_counts(small_set, declared, status):
    task = zero_shot(small_set, knowledge_cutoff=declared, allow_contaminated=True)
    assert statuses(run(task, saying(ANSWER), limit=1)) == [status]


@pytest.mark.parametrize(
    ("model", "declared", "phrases"),
    [
        ("google/gemini-3.5-flash-lite", None, ["2026-03-31", "2025-08-31", "=world-2026\n"]),
        ("anthropic/claude-opus-4.7", 20250131, ["2026-01-31", "-T knowledge_cutoff=20250131"]),
        ("lab/new", 20260731, ["--cutoff 2026-07-31 --out since-2026-07-31", "=since-2026-07-31"]),
        ("openai/gpt-5.4:online", None, ["searches the web", "--open", "questions=live-set"]),
    ],
)
def test_a_contaminated_model_stops_before_any_call(small_set, provider, model, declared, phrases):
    log = run(zero_shot(small_set, knowledge_cutoff=declared), served_model(f"openrouter/{model}"))
    assert log.status == "error" and not provider.get("calls")
    command = f"inspect eval quantsight_tasks/zero_shot --model openrouter/{model} "
    assert all(phrase in log.error.message for phrase in [command, *phrases])
    ((_, reason),) = read_results("logs")[1]
    assert "So nothing was asked" in reason and "eval-retry" not in reason


def test_the_suggested_set_suits_the_newest_of_several_models():
    models = ("--model", "openai/gpt-5.5", "--model", "grok/grok-4.7")
    assert "--questions since-2026-08-31\n" in quantsight("sweep", *models).err


def test_a_sweep_asks_no_model_if_one_is_contaminated_unless_that_is_allowed(small_set):
    calls = []
    old, new = (toy(lambda messages: calls.append(messages) or ANSWER) for _ in range(2))
    sweep = ["sweep", "--model", old, "--model", new, "--experiment", "confidence", "--limit", "1"]
    sweep += ["--knowledge-cutoff", f"{new}=2026-01"]
    done = quantsight(*sweep, "--questions", small_set)
    assert done.status == 1 and not calls and "add --allow-contaminated" in done.err
    assert shlex.split(done.err.splitlines()[1])[1:] == [*sweep, "--questions", "world-2026"]
    quantsight("sweep", *sweep[1:3], *sweep[5:9], "--questions", small_set)
    assert quantsight(*sweep, "--questions", small_set, "--allow-contaminated").status == 0
    assert len(calls) == 6
    found = load_results("logs").groupby("model")["contamination"].agg(set)
    assert found.to_dict() == {old: {"unknown"}, new: {"contaminated"}}


def test_the_baseline_runs_on_questions_from_before_it_was_fitted():
    questions = str(write_rows("q.jsonl", [QUESTIONS[0] | {"cutoff": "2025-01-31"}]))
    assert statuses(run(zero_shot(questions), "quantsight/baseline")) == ["contaminated"]


@pytest.mark.parametrize(
    ("name", "is_called", "status"),
    [
        ("fetch_page", True, "unknown"),
        ("search_articles", True, "unknown"),
        ("fetch_page", False, "clean"),
    ],
)
def test_a_sample_that_called_a_tool_of_someone_elses_is_unknown(
    small_set, name, is_called, status
):
    async def execute(query: str) -> str:
        return "A page."

    tool = ToolDef(execute, name, "Reads a page.", {"query": "The address."}).as_tool()
    call = [lambda: ModelOutput.for_tool_call("toy", name, {"query": "ships"})] * is_called
    task = zero_shot(small_set, knowledge_cutoff=20240101)
    log = run(task, saying(*call, ANSWER), limit=1, solver=[use_tools(tool), generate()])
    assert statuses(log) == list(load_results("logs")["contamination"]) == [status]
    assert [name in warning for warning in warnings_in(log)] == [True] * is_called


def test_our_search_and_inspects_submit_leave_a_sample_clean(small_set):
    model = saying(
        searching(), lambda: ModelOutput.for_tool_call("toy", "submit", {"answer": ANSWER})
    )
    task = agentic(small_set, knowledge_cutoff=20240101)
    log = run(task, model, limit=1, solver=react(tools=[search_articles()]))
    assert statuses(log) == ["clean"] and log.samples[0].scores["mlis"].metadata["searches"] == 1


@pytest.mark.parametrize(
    ("model", "status"),
    [
        ("openai/gpt-5.8", "unknown"),
        ("openrouter/anthropic/claude-opus-4.7", "contaminated"),
        ("openai/gpt-5.4", "clean"),
        ("google/gemini-3.5-flash-lite", "contaminated"),
        ("inhouse/dated-by-inspect", "unknown"),
    ],
)
def test_a_clean_log_of_version_1_is_judged_again_where_it_was_a_guess(model, status):
    log = read_eval_log(ROOT / "tests" / "fixtures" / "format-1" / "agentic.eval")
    log.eval.model = model
    write_eval_log(log, "old.eval")
    assert set(load_results(".")["contamination"]) == {status}


def test_a_name_that_only_resembles_a_known_one_is_not_clean(small_set):
    log = run(zero_shot(small_set), toy(lambda _: ANSWER, "gpt-5.8"), limit=1)
    assert statuses(log) == ["unknown"]


def test_a_model_that_searches_the_web_is_clean_only_on_questions_to_come():
    upcoming = QUESTIONS[1] | {"answer": None, "open": True, "resolution_date": "2999-01-01"}
    questions = str(write_rows("q.jsonl", [QUESTIONS[0], upcoming]))
    task = zero_shot(questions, knowledge_cutoff=20200101, allow_contaminated=True)
    log = run(task, toy(lambda _: ANSWER, "old:online"))
    assert statuses(log) == ["contaminated", "clean"]


def test_a_question_with_no_cutoff_is_contaminated_once_it_has_resolved():
    rows = [
        {"id": day, "question": "How many?", "answer": 1, "unit": "ships", "resolution_date": day}
        for day in ("2019-05-01", "2026-05-01")
    ]
    questions = str(write_rows("q.jsonl", rows))
    assert (
        "2019-05-01" in run(zero_shot(questions, knowledge_cutoff=20250831), saying()).error.message
    )
    run(zero_shot(questions, knowledge_cutoff=20250831, allow_contaminated=True), saying(ANSWER))
    assert list(load_results("logs")["contamination"]) == ["contaminated", "unknown"]


@pytest.mark.parametrize("name", ["latest", "chat", "mini"])
def test_a_sweep_gives_no_date_to_a_name_that_inspect_matches_loosely(small_set, provider, name):
    options = ("--questions", small_set, "--limit", 1, "--experiment", "confidence")
    assert quantsight("sweep", "--model", f"openai-api/lab/{name}", *options).status == 0
    assert set(load_results("logs")["contamination"]) == {"unknown"}


@pytest.mark.parametrize(
    ("requested", "replied", "declared", "status"),
    [
        ("openrouter/openai/gpt-5", "openai/gpt-5", None, "clean"),
        ("openrouter/openai/gpt-5", "openai/gpt-5-2031-01-01", None, "clean"),
        (
            "openrouter/anthropic/claude-opus-4.6",
            "anthropic/claude-4.6-opus-20260205",
            None,
            "clean",
        ),
        ("openrouter/openai/gpt-5", "x-ai/grok-4.7", None, "contaminated"),
        ("openrouter/openai/gpt-5", "x-ai/grok-4.7", 20240101, "contaminated"),
        ("openrouter/openai/gpt-5", "openai/gpt-5.8", None, "unknown"),
        ("openrouter/openai/gpt-5", "openai/gpt-5.8", 20250101, "clean"),
        ("openrouter/x-ai/grok-4.7", "openai/gpt-5", None, "contaminated"),
        ("openai-api/lab/chat", "gpt-5", None, "unknown"),
        ("openai-api/lab/chat", "gemini-3.8-flash", None, "contaminated"),
        ("openai-api/lab/chat", "gpt-5-search-api", 20240101, "contaminated"),
        ("openrouter/x-ai/grok-3", "x-ai/grok-3", None, "unknown"),
        ("openai-api/lab/grok-4-latest", "grok-4-latest", 20241130, "unknown"),
        ("openrouter/google/gemini-2.5-pro", "google/gemini-2.5-pro", 20250131, "unknown"),
    ],
)
def test_the_later_of_the_requested_and_the_answering_model_counts(
    small_set, provider, requested, replied, declared, status
):
    provider["name"] = replied
    task = zero_shot(small_set, knowledge_cutoff=declared, allow_contaminated=True)
    log = run(task, served_model(requested), limit=2, solver=generate())
    assert statuses(log) == list(load_results("logs")["contamination"]) == [status] * 2
    assert bool(warnings_in(log)) == (status != "clean")
    assert len(set(warnings_in(log))) == len(warnings_in(log))


def test_a_newer_model_that_a_solver_consults_counts(small_set):
    newer = toy(lambda _: ModelOutput.from_content("claude-opus-5", ANSWER))

    @solver
    def consulting():
        async def solve(state, generate):
            await get_model(newer).generate(state.input_text)
            return await generate(state)

        return solve

    log = run(zero_shot(small_set), "quantsight/baseline", limit=1, solver=consulting())
    assert log.samples[0].metadata["knowledge_cutoff"] == "2026-05-31"
    assert statuses(log) == ["contaminated"]
    assert "answered by claude-opus-5" in warnings_in(log)[0]


@pytest.mark.parametrize(
    ("model", "day", "declared", "status"),
    [
        ("openai-api/lab/mini", "2026-10-01", None, "unknown"),
        ("openai-api/lab/mini", "2026-10-01", "2025-01-31", "clean"),
        ("grok/grok-4", "2026-05-14", None, "clean"),
        ("grok/grok-4", "2026-05-15", None, "unknown"),
        ("azureai/grok-3", "2026-05-15", None, "clean"),
        ("google/gemini-3.5-flash", "2026-10-07", None, "clean"),
        ("google/gemini-3.5-flash", "2026-10-08", None, "contaminated"),
        ("google/gemini-2.5-pro", "2026-11-30", None, "clean"),
        ("google/gemini-2.5-pro", "2026-12-01", None, "unknown"),
    ],
)
def test_a_clean_log_is_judged_again_as_of_its_day(small_set, model, day, declared, status):
    log = run(zero_shot(small_set, knowledge_cutoff=20250131), saying(ANSWER), limit=1)
    log.eval.model, log.eval.task_args["knowledge_cutoff"] = model, declared
    log.samples[0].completed_at = f"{day}T12:00:00+00:00"
    del log.samples[0].metadata["served_by"]
    write_eval_log(log, "old.eval")
    assert list(load_results("old.eval")["contamination"]) == [status]


def test_recall_calls_no_set_safe_that_the_answering_model_was_trained_past():
    model = toy(lambda _: ModelOutput.from_content("claude-opus-5", "ANSWER: 0"))
    assert "world-2025" not in quantsight("recall", "--model", model, "--json").json["safe_sets"]
