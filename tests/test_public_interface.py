import inspect
import subprocess
import sys

import pytest
import yaml
from helpers import ANSWER, ROOT, in_shell, quantsight, run, saying, searching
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


def test_help_imports_nothing_slow():
    script = "import sys, quantsight_tasks.cli.main; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "quantsight_tasks.cli.sweep" in loaded
    assert not loaded & {"inspect_ai", "numpy", "pandas", "pydantic"}


def test_a_task_is_not_hidden_by_its_module():
    script = (
        "import quantsight_tasks.agentic; from quantsight_tasks import *; "
        "print(agentic.__name__, callable(agentic), 'wis' in dir(quantsight_tasks))"
    )
    said = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert said.split() == ["agentic", "True", "True"]


def test_the_version_is_the_same_everywhere():
    version = quantsight_tasks.__version__
    assert quantsight("--version").out == f"quantsight-tasks {version}\n"
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == version
    assert f"This is release {version}" in (ROOT / "docs/reference/upgrading.md").read_text()


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("inspect eval quantsight_tasks/zero_shot quantsight_tasks/context", "-T questions="),
        ("quantsight sweep --experiment confidence", "--questions "),
    ],
)
def test_the_default_set_names_a_better_one_once_and_a_chosen_one_does_not(command, option):
    line = f"{command} --model quantsight/baseline --limit 1"
    by_default, chosen = in_shell(*line.split()), in_shell(*f"{line} {option}open-2025".split())
    assert by_default.status == chosen.status == 0
    assert by_default.err.count(f"{option}world-2025") == by_default.err.count("world-2025") == 1
    assert "world-2025" not in chosen.err
    assert set(analysis.load_results("logs")["questions_arg"]) == {"open-2025"}
