"""The vendors' real clients, through a whole search loop against a mock."""

import json

import pytest
from helpers import ANSWER, means, run
from inspect_ai.model import get_model
from servers import Response, serving
from vendors import SEARCH, anthropic, binding_thinking, google, openai

from quantsight_tasks import agentic


@pytest.mark.parametrize(
    ("vendor", "model", "effort"),
    [
        (openai, "openai/gpt-5.4", "high"),
        (anthropic, "anthropic/claude-opus-4-6", None),
        # With thinking on, this model is sent no tool choice, so it can't be made to stop.
        (anthropic, "anthropic/claude-sonnet-4-5", "high"),
        (google, "google/gemini-3.1-pro-preview", "high"),
    ],
)
def test_a_whole_search_loop(small_set, monkeypatch, vendor, model, effort):
    sent = []

    def respond(request):
        sent.append(json.dumps(request.body))
        was_refused = sent[-1].count("budget is used up") > 1
        return vendor(request, wants_search=not was_refused)

    monkeypatch.setenv(f"{vendor.__name__.upper()}_API_KEY", "test")
    with serving(respond) as url:
        base_url = f"{url}/v1" if vendor is openai else url
        options = {"model_base_url": base_url, "reasoning_effort": effort, "max_retries": 0}
        log = run(agentic(small_set), model, limit=1, **options)
    assert means(log)["coverage"] == 1
    assert log.samples[0].scores["mlis"].metadata["searches"] == 4
    assert "90 ships docked at Aldport" in sent[-1]
    assert not any(secret in "".join(sent) for secret in ("FUTURE", "secret ledger", " 137"))


def test_bedrock_which_rejects_calls_to_undefined_tools_is_made_to_answer(small_set, monkeypatch):
    def converse(request):
        history = json.dumps(request.body["messages"])
        if "toolConfig" in request.body:
            call = {"toolUseId": f"t{len(history)}", "name": "search_articles", "input": SEARCH}
            content, stop = {"toolUse": call}, "tool_use"
        elif "toolUse" in history:
            return Response({"message": "The toolConfig field must be defined."}, 400)
        else:
            content, stop = {"text": ANSWER}, "end_turn"
        return {
            "output": {"message": {"role": "assistant", "content": [content]}},
            "stopReason": stop,
            "usage": {"inputTokens": 5, "outputTokens": 5, "totalTokens": 10},
            "metrics": {"latencyMs": 1},
        }

    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY"):
        monkeypatch.setenv(f"AWS_{name}", "test")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with serving(converse) as url:
        options = {"model_base_url": url, "model_args": {"streaming": False}, "max_retries": 0}
        log = run(agentic(small_set), "bedrock/amazon.nova-pro-v1:0", limit=1, **options)
    assert means(log)["coverage"] == 1
    assert log.samples[0].scores["mlis"].metadata["searches"] == 4


@pytest.mark.parametrize("obeys_tool_choice", [True, False])
def test_claude_keeps_its_thinking_through_the_last_turn_and_a_repair(small_set, obeys_tool_choice):
    def reply(request, thinking):
        if not obeys_tool_choice:
            request.body.pop("tool_choice", None)
        text = ANSWER if "could not be read" in json.dumps(request.body) else "Who knows?"
        return anthropic(request, bool(request.body.get("tools")), [thinking], text)

    with serving(binding_thinking(reply)) as url:
        model = get_model("anthropic/claude-opus-5-5", base_url=url, api_key="test")
        log = run(agentic(small_set, allow_contaminated=True), model, limit=1, max_retries=0)
    assert means(log)["coverage"] == 1


def test_a_repair_keeps_the_tools_even_where_none_was_called(small_set):
    tools = []

    def respond(request):
        tools.append(request.body.get("tools"))
        message = {"role": "assistant", "content": ANSWER if tools[1:] else "Who knows?"}
        choice = {"index": 0, "finish_reason": "stop", "message": message}
        return {"id": "1", "model": request.body["model"], "choices": [choice]}

    with serving(respond) as url:
        name = "openrouter/anthropic/claude-opus-4.6"
        model = get_model(name, base_url=url, api_key="test", stream=False)
        assert means(run(agentic(small_set), model, limit=1))["coverage"] == 1
    assert tools[0] and tools == [tools[0]] * 2
