"""Searching the web, on questions whose period is still to come."""

import json

import httpx
import pytest
import vendors
from helpers import ANSWER, ARTICLES, QUESTIONS, Toy, run, saying, searching, write_rows
from inspect_ai.model import ModelOutput, get_model
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import web_search
from servers import serving

from quantsight_tasks import agentic, context
from quantsight_tasks.analysis import load_results

OPEN = [row | {"answer": None, "open": True, "resolution_date": "2999-01-01"} for row in QUESTIONS]


@pytest.fixture(autouse=True)
def open_set(in_own_folder, monkeypatch):
    for key in ("TAVILY_API_KEY", "EXA_API_KEY"):
        monkeypatch.delenv(key, raising=False)
    write_rows("live/corpus.jsonl", ARTICLES)
    write_rows("live/questions.jsonl", OPEN)


@pytest.fixture
def service(open_set, monkeypatch):
    """The queries that reach a stand-in for Tavily, whose address can't be changed."""
    queries = []

    async def post(client, url, json, **options):
        assert "tavily" in url
        queries.append(json["query"])
        found = {"answer": "Ships come and go.", "images": [], "results": [], "response_time": 0}
        return httpx.Response(200, json=json | found, request=httpx.Request("POST", url))

    monkeypatch.setenv("TAVILY_API_KEY", "test")
    monkeypatch.setattr(httpx.AsyncClient, "post", post)
    return queries


def run_against(respond, model, questions, iterations=5, **options):
    with serving(respond) as url:
        base_url = url if model.startswith(("anthropic", "google")) else f"{url}/v1"
        served = get_model(model, base_url=base_url, api_key="test", memoize=False)
        task = agentic(questions, web_search=True, max_iterations=iterations)
        return run(task, served, limit=1, max_retries=0, reasoning_summary="none", **options)


def searches(log):
    assert log.status == "success", log.error
    return log.samples[0].scores["answered"].metadata["searches"]


def test_web_search_is_offered_for_questions_to_come_and_ranked_apart(monkeypatch, service):
    offered = []

    async def generate(self, input, tools, tool_choice, config):
        offered.append({tool.name for tool in tools})
        return ModelOutput.from_content("toy", ANSWER)

    monkeypatch.setattr(Toy, "generate", generate)
    write_rows("q.jsonl", OPEN)
    for task in (
        agentic("live"),
        agentic("live", web_search=True),
        agentic("q.jsonl", web_search=True),
    ):
        run(task, saying(), limit=1)
    assert offered == [{"search_articles"}, {"search_articles", "web_search"}, {"web_search"}]
    assert load_results("logs")["board_key"].nunique() == 3


@pytest.mark.parametrize("iterations", [1, 2])
def test_the_forecast_date_is_left_out_only_where_the_web_can_be_searched(iterations):
    questions = str(write_rows("q.jsonl", OPEN))
    prompt = agentic(questions, web_search=True, max_iterations=iterations).dataset[0].input
    assert ("Forecast date: 2025-08-31." in prompt) == (iterations == 1)
    assert ("web_search" in prompt) == (iterations == 2)


@pytest.mark.parametrize("row", [QUESTIONS[1], OPEN[1] | {"period_start": "2025-10-01"}])
def test_web_search_is_refused_once_any_period_has_begun(row):
    with pytest.raises(ValueError, match=r"still to come.*q1"):
        agentic(str(write_rows("q.jsonl", [OPEN[0], row])), web_search=True)


@pytest.mark.parametrize("solver", [None, generate()])
def test_a_services_searches_keep_to_the_budget(service, solver):
    def eight_searches():
        output = searching(8)()
        for call in output.message.tool_calls:
            call.function = "web_search"
        return output

    model = saying(*[eight_searches] * 5, ANSWER)
    log = run(agentic("live", web_search=True), model, limit=1, solver=solver)
    assert len(service) == searches(log) == 12


@pytest.mark.parametrize("way", ["tool", "plugin"])
def test_a_run_that_could_look_up_the_past_is_contaminated(small_set, service, way):
    options = {
        "tool": {"solver": [use_tools(web_search("tavily")), generate()]},
        "plugin": {"extra_body": {"plugins": [{"id": "web"}]}},
    }[way]
    for questions in (small_set, "live"):
        run(context(questions, knowledge_cutoff=20240101), saying(ANSWER), limit=1, **options)
    statuses = load_results("logs").set_index("status")["contamination"]
    assert statuses.to_dict() == {"resolved": "contaminated", "pending": "clean"}


def test_openais_own_searches_are_capped_at_what_is_left():
    caps = []

    def respond(request):
        reply = vendors.openai(request, wants_search=len(caps) < 4)
        may_search = {"type": "web_search"} in request.body.get("tools", [])
        caps.append(request.body.get("max_tool_calls", 99) if may_search else 0)
        assert request.body["service_tier"] == "flex"
        call = {"type": "web_search_call", "status": "completed"}
        call["action"] = {"type": "search", "query": "ships"}
        calls = [call | {"id": f"ws_{len(caps)}_{n}"} for n in range(min(caps[-1], 5))]
        return reply | {"output": calls + reply["output"]}

    log = run_against(respond, "openai/gpt-5.4", "live", extra_body={"service_tier": "flex"})
    assert caps == [12, 7, 2, 0]
    assert searches(log) == 12


@pytest.mark.parametrize(("wanted", "made"), [(2, 2), (3, 3), (7, 7), (99, 12)])
def test_anthropic_gets_the_whole_budget_from_a_tool_that_never_changes(wanted, made):
    done = []

    def reply(request, thinking):
        (cap,) = [t["max_uses"] for t in request.body["tools"] if t["name"] == "web_search"]
        may_search = request.body.get("tool_choice") != {"type": "none"}
        blocks = [thinking]
        for number in range(min(wanted - len(done), cap + 1) * may_search):
            id = f"srvtoolu_{len(request.body['messages'])}_{number}"
            error = {"type": "web_search_tool_result_error", "error_code": "max_uses_exceeded"}
            blocks.append({"type": "server_tool_use", "id": id, "name": "web_search", "input": {}})
            content = error if number == cap else []
            blocks.append({"type": "web_search_tool_result", "tool_use_id": id, "content": content})
            done.extend([id] * (number < cap))
        return vendors.anthropic(request, wants_search=False, before=blocks)

    log = run_against(vendors.binding_thinking(reply), "anthropic/claude-opus-5-5", "live")
    assert searches(log) == len(done) == made


def test_openrouter_keeps_its_tools_once_the_budget_is_used():
    sent = []

    def respond(request):
        sent.append(request.body)
        wants_search = request.body.get("tool_choice") != "none"
        return vendors.openai(request, wants_search) | {"status": "completed"}

    searches(run_against(respond, "openrouter/anthropic/claude-opus-5.5", "live", 2))
    assert [body["tools"] for body in sent] == [sent[0]["tools"]] * 2
    assert sent[1]["tool_choice"] == "none"


@pytest.mark.parametrize(
    ("model", "field"),
    [("openrouter/openai/gpt-5.4", "max_tool_calls"), ("perplexity/sonar", "max_steps")],
)
def test_other_providers_are_sent_their_cap(model, field):
    sent = []

    def respond(request):
        sent.append(request.body)
        return vendors.openai(request, wants_search=False) | {"status": "completed"}

    searches(run_against(respond, model, str(write_rows("q.jsonl", OPEN))))
    assert [body[field] for body in sent] == [12]


@pytest.mark.parametrize(
    ("model", "advice"),
    [
        ("perplexity/sonar", "questions file alone"),
        ("google/gemini-2.5-flash-lite", "beside another tool"),
        ("openai/gpt-3.5-turbo", "TAVILY_API_KEY"),
        ("openai-api/lab/chat", "TAVILY_API_KEY"),
    ],
)
def test_a_search_that_cannot_work_stops_the_run_before_any_call(model, advice):
    sent = []
    log = run_against(lambda request: sent.append(request) or {}, model, "live")
    assert advice in log.error.message and not sent


def test_an_early_gemini_searches_by_itself_alone_and_by_a_service_beside_our_tool(service):
    sent = []

    def respond(request):
        sent.append(json.dumps(request.body["tools"]))
        return vendors.google(request, wants_search=False)

    for questions in (str(write_rows("q.jsonl", OPEN)), "live"):
        searches(run_against(respond, "google/gemini-2.5-flash-lite", questions))
    assert ["googleSearch" in tools for tools in sent] == [True, False]
    assert "web_search" in sent[1]
