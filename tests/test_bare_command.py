"""The main command as people type it. `make wheel` runs these on the newest dependencies too."""

import math
import shlex
from pathlib import Path

import pytest
import vendors
from helpers import ROOT, in_shell, means
from inspect_ai.log import read_eval_log
from servers import serving

from quantsight_tasks.analysis import load_results

TASK_FILE = ROOT / "quantsight_tasks" / "agentic.py"


@pytest.fixture
def requests(monkeypatch):
    """What reaches a mock of OpenAI, which searches once and then answers."""
    sent = []

    def respond(request):
        sent.append(request.body)
        reply = vendors.openai(request, wants_search=len(request.body["input"]) == 1)
        return reply | {"model": request.body["model"]}

    with serving(respond) as url:
        monkeypatch.setenv("OPENAI_API_KEY", "test")
        monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/v1")
        monkeypatch.setenv("INSPECT_DISPLAY", "plain")
        yield sent


def only_log():
    (file,) = Path("logs").glob("*.eval")
    return read_eval_log(file)


def test_the_bare_command_gives_a_clean_score_at_high_effort(requests):
    done = in_shell("inspect", "eval", TASK_FILE, "--model", "openai/gpt-5.4", "--limit", 5)
    assert done.status == 0, done.err
    assert means(only_log())["answered"] == 1
    efforts = [body["reasoning"]["effort"] for body in requests if body.get("tools")]
    assert efforts == ["high"] * 10
    results = load_results("logs")[["set", "effort", "contamination", "searches"]]
    assert results.drop_duplicates().to_numpy().tolist() == [["world-2025", "high", "clean", 1]]


def test_the_baseline_runs_by_the_tasks_name():
    options = ("--model", "quantsight/baseline", "--limit", 5)
    assert in_shell("inspect", "eval", "quantsight_tasks/agentic", *options).status == 0
    assert only_log().eval.dataset.name == "world-2025"
    assert means(only_log())["mlis"] < math.log(1000)
    assert set(load_results("logs")["effort"]) == {"default"}


@pytest.mark.parametrize(
    ("argument", "advice"),
    [("questions=wrold-[2025]", "wrold-[2025]. Give"), ("cutoff=2025-08-31", "cutoff=20250831")],
)
def test_a_mistake_is_a_few_plain_lines(argument, advice):
    done = in_shell("inspect", "eval", TASK_FILE, "--model", "quantsight/baseline", "-T", argument)
    assert done.status == 1 and advice in done.err
    assert len((done.out + done.err).splitlines()) <= 3


def test_one_contaminated_model_stops_them_all_and_the_newest_decides_the_advice(requests):
    Path("task.yaml").write_text("index: old-index")
    models = ("--model", "openai/gpt-5.4,openai/gpt-5.5,openai/gpt-6-luna")
    done = in_shell("inspect", "eval", TASK_FILE, *models, "--task-config", "task.yaml")
    assert done.status == 1 and not requests and "gpt-6-luna has knowledge up to" in done.err
    assert "task.yaml -T index=null -T questions=world-2026\n" in done.err


def test_a_contaminated_model_is_refused_with_a_command_that_is_clean(requests):
    options = ("--model", "openai/gpt-5.4", "-T", "knowledge_cutoff=2026-01", "--limit", 2)
    done = in_shell(
        "inspect", "eval", "quantsight_tasks/context", "-Tquestions=news-2025", *options
    )
    assert done.status == 1 and not requests and not Path("logs").exists()
    cause, command, way_round = done.err.splitlines()
    assert "2026-01-31" in cause and "2025-08-31" in cause
    assert "-T allow_contaminated=true" in way_round
    assert in_shell(*shlex.split(command)).status == 0
    assert list(load_results("logs")["contamination"]) == ["clean"] * 2
