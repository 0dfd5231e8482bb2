import inspect
import subprocess
import sys

import pytest
from helpers import ANSWER, quantsight, run, saying, searching
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.solver import use_tools

import quantsight_tasks
from quantsight_tasks import analysis, coverage, interval_solver, search_articles

TASK = "questions='open-2025', cutoff=None, confidence=0.9, state_confidence=True"
NAMING = "knowledge_cutoff=None, label=None"
SIGNATURES = {
    "zero_shot": f"{TASK}, {NAMING}, quantiles=False",
    "context": f"{TASK}, {NAMING}, quantiles=False",
    "agentic": f"{TASK}, index=None, max_iterations=5, {NAMING}, web_search=False, quantiles=False",
    "mlis": "",
    "wis": "",
    "coverage": "",
    "answered": "",
    "interval_solver": "max_iterations=5",
    "search_articles": "index=None, cutoff=None",
    "load_questions": "name_or_path",
    "parse_interval": "text, unit='', confidence=0.9",
    "log_interval_score": "lower, upper, truth, confidence=0.9, log_floor=0.001",
}
COMMANDS = [
    *("questions check", "questions from-series", "questions from-news", "corpus fetch"),
    *("corpus extract", "index build", "index search", "index info", "sweep", "report"),
    *("resolve", "recall", "score", "compare", "sources check"),
    *("league init", "league run", "league submit", "league verify"),
]


def test_the_public_names():
    assert set(quantsight_tasks.__all__) == {*SIGNATURES, "Interval", "Question"}
    assert analysis.__all__ == ["load_results"]
    for name, expected in SIGNATURES.items():
        parameters = inspect.signature(getattr(quantsight_tasks, name)).parameters.values()
        assert ", ".join(str(p.replace(annotation=p.empty)) for p in parameters) == expected


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_an_example_and_json(command):
    words = " ".join(quantsight(*command.split(), "--help").out.split())
    assert f"Example: quantsight {command}" in words
    assert "--json" in words


def test_the_entry_point_imports_nothing_heavy():
    script = "import sys, quantsight_tasks._registry; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "quantsight_tasks.agentic" in loaded
    assert not loaded & {"chromadb", "onnxruntime", "pandas", "altair", "scipy", "pyarrow"}


def test_the_package_loads_when_inspect_moves_its_private_error():
    script = (
        "import inspect_ai.hooks, inspect_ai._util.error as moved; del moved.PrerequisiteError; "
        "import quantsight_tasks._registry"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("metadata", "status"), [({"cutoff": "2025-08-31"}, "success"), ({}, "error")]
)
def test_our_solver_in_another_task_never_searches_without_a_cutoff(small_index, metadata, status):
    solver = [use_tools(search_articles(small_index)), interval_solver()]
    task = Task(
        [Sample("How many?", target="150", metadata=metadata)], solver=solver, scorer=coverage()
    )
    assert run(task, saying(searching(), ANSWER)).status == status
