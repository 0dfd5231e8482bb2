"""The reasoning effort and the limit on a reply, as each provider receives them."""

import json

import anyio
import inspect_ai
import pytest
import vendors
from helpers import ANSWER, Toy, means, quantsight, run, toy
from inspect_ai import Task, task_with
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig, ModelInfo, get_model, set_model_info
from inspect_ai.solver import generate
from servers import Response, serving

from quantsight_tasks import context
from quantsight_tasks.analysis import load_results

GPT, CLAUDE, GEMINI = "openai/gpt-5.4", "anthropic/claude-opus-4-6", "google/gemini-3.1-pro-preview"
OLD_CLAUDE = "anthropic/claude-sonnet-4-5"


def settings(body):
    """A request's effort, or its budget for thinking, and its limit on a reply."""
    if google := body.get("generationConfig"):
        thinking = {k.replace("_", "").lower(): v for k, v in google["thinkingConfig"].items()}
        return (thinking.get("thinkinglevel") or "").lower() or None, google.get("maxOutputTokens")
    effort = (body.get("reasoning") or body.get("output_config") or {}).get("effort")
    budget = body.get("thinking", {}).get("budget_tokens")
    return effort or budget, body.get("max_output_tokens") or body.get("max_tokens")


@pytest.fixture(scope="module")
def vendor_mock():
    """One mock of every provider, since Inspect keeps a model's client from test to test."""
    bodies = []

    def respond(request):
        if "How many" in json.dumps(request.body) and "count" not in request.path.lower():
            bodies.append(request.body)
        if "responses" in request.path:
            return vendors.openai(request, wants_search=False)
        if "completions" in request.path:
            if request.body["model"] == "plain" and "reasoning_effort" in request.body:
                return Response({"error": {"message": "reasoning_effort is not supported"}}, 400)
            message = {"role": "assistant", "content": ANSWER}
            choice = {"index": 0, "finish_reason": "stop", "message": message}
            return {"id": "1", "model": request.body["model"], "choices": [choice]}
        vendor = vendors.anthropic if "messages" in request.path else vendors.google
        return vendor(request, wants_search=False)

    with serving(respond) as url:
        yield url, bodies


@pytest.fixture
def sent(vendor_mock, monkeypatch):
    """The requests that reach the mock in this test."""
    url, bodies = vendor_mock
    bodies.clear()
    for name in ("OPENAI", "ANTHROPIC", "GOOGLE", "SHOP"):
        monkeypatch.setenv(f"{name}_API_KEY", "test")
        monkeypatch.setenv(f"{name}_BASE_URL", f"{url}/v1" if name == "OPENAI" else url)
    yield bodies
    anyio.run(forget_models)


async def forget_models():
    """Leave no client of this mock to a later sweep. Inspect keeps none that has been closed."""
    for name in (GPT, CLAUDE, GEMINI, OLD_CLAUDE, "openai/gpt-4o"):
        async with get_model(name):
            pass


@pytest.mark.parametrize(
    ("model", "effort"), [(GPT, "high"), (CLAUDE, "high"), (OLD_CLAUDE, 16_000), (GEMINI, "high")]
)
def test_every_route_sends_what_asking_for_high_effort_does(small_set, sent, model, effort):
    run(context(small_set), model, limit=1, reasoning_effort="high")
    run(context(small_set), model, limit=1)
    run("quantsight_tasks/context", model, limit=1, task_args={"questions": small_set})
    run(context(small_set), model, limit=1, solver=generate())
    run(context(small_set), model, limit=1, solver=react(submit=False))
    assert quantsight("sweep", "--model", model, "--questions", small_set, "--limit", 1).status == 0
    assert [settings(body) for body in sent] == [(effort, settings(sent[0])[1])] * 6
    assert set(load_results("logs")["effort"]) == {"high"}


@pytest.mark.parametrize("model", [GPT, CLAUDE, GEMINI])
def test_the_users_settings_win_wherever_they_are_given(small_set, sent, model):
    given = {"reasoning_effort": "low", "max_tokens": 700}
    run(context(small_set), model, limit=1, **given)
    run(context(small_set), get_model(model, config=GenerateConfig(**given)), limit=1)
    run(task_with(context(small_set), config=GenerateConfig(**given)), model, limit=1)
    run(context(small_set, effort="default"), model, limit=1, **given)
    options = ("--questions", small_set, "--limit", 1, "--max-tokens", 700)
    quantsight("sweep", "--model", model, "--reasoning-effort", "low", *options)
    assert [settings(body) for body in sent] == [("low", 700)] * 5
    assert set(load_results("logs")["effort"]) == {"low"}


def test_a_users_budget_for_thinking_is_not_replaced(small_set, sent):
    run(context(small_set), CLAUDE, limit=1, reasoning_tokens=2000)
    assert settings(sent[0])[0] == 2000


@pytest.mark.parametrize("model", [GPT, CLAUDE, GEMINI])
def test_the_effort_can_be_left_to_the_provider(small_set, sent, model):
    run(context(small_set, effort="default"), model, limit=1)
    assert settings(sent[0])[0] is None
    assert set(load_results("logs")["effort"]) == {"default"}


@pytest.mark.parametrize(
    "model", ["openai/gpt-4o", "anthropic/claude-3-haiku-20240307", "openai-api/shop/plain"]
)
def test_a_model_without_the_setting_runs_and_is_not_said_to_have_it(small_set, sent, model):
    log = run(context(small_set), get_model(model), limit=2)
    assert means(log)["answered"] == 1
    assert settings(sent[-1])[0] is None and "reasoning_effort" not in sent[-1]
    assert set(load_results("logs")["effort"]) == {"default"}


def test_a_model_without_the_setting_is_run_once_in_the_experiment_on_effort(small_set, sent):
    options = ("--questions", small_set, "--limit", 1, "--experiment", "effort")
    assert quantsight("sweep", "--model", "openai/gpt-4o", *options).status == 0
    run(context(small_set, effort="low"), "openai/gpt-4o", limit=1)
    assert len(sent) == 2 and list(load_results("logs")["effort"]) == ["default"] * 2


def test_an_effort_that_the_user_asked_for_is_never_dropped(small_set, sent):
    log = run(context(small_set), "openai-api/shop/plain", limit=1, reasoning_effort="high")
    assert log.status == "error" and len(sent) == 1


def test_another_task_beside_ours_keeps_its_own_settings(small_set, sent):
    tasks = [context(small_set), Task([Sample("How many others?")])]
    inspect_ai.eval(tasks, model=GPT, limit=1, log_dir="logs")
    efforts = {"others" in json.dumps(body): settings(body)[0] for body in sent}
    assert efforts == {False: "high", True: None}


@pytest.mark.parametrize(
    ("default", "info", "given", "limit"),
    [
        (2048, None, None, 16_000),
        (2048, ModelInfo(output_tokens=8192), None, 8192),
        (2048, ModelInfo(reasoning=False), None, 2048),
        (32_000, None, None, 32_000),
        (None, None, None, None),
        (2048, None, 2048, 2048),
    ],
)
def test_a_reply_has_room_to_reason(small_set, monkeypatch, default, info, given, limit):
    configs, generate = [], Toy.generate
    monkeypatch.setattr(Toy, "max_tokens", lambda _: default)
    monkeypatch.setattr(
        Toy, "generate", lambda *a, **k: configs.append(k["config"]) or generate(*a, **k)
    )
    model = toy(lambda _: ANSWER, reasons=True)
    if info:
        set_model_info(model, info)
    run(context(small_set), get_model(model), limit=1, max_tokens=given)
    options = ["--questions", small_set, "--limit", 1, "--timeout", 77]
    quantsight("sweep", "--model", model, *options, *(["--max-tokens", given] if given else []))
    assert [config.max_tokens for config in configs] == [limit] * 2
    assert configs[1].attempt_timeout == 77
