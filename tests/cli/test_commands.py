"""Every command, and every flag of each, is a promise."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from helpers import quantsight

from quantsight_tasks import load_questions
from quantsight_tasks.analysis import load_results
from quantsight_tasks.cli.main import app

FLAGS = json.loads(Path(__file__).with_name("flags.json").read_text(encoding="utf-8"))


def flags_by_command(command, *words):
    if members := getattr(command, "commands", None):
        found = (flags_by_command(member, *words, name) for name, member in members.items())
        return {name: flags for some in found for name, flags in some.items()}
    options = (flag for one in command.params for flag in (*one.opts, *one.secondary_opts))
    return {" ".join(words): " ".join(flag if flag[0] == "-" else "ARGUMENT" for flag in options)}


def test_the_commands_and_their_flags():
    assert flags_by_command(typer.main.get_command(app)) == FLAGS


@pytest.mark.parametrize("command", FLAGS)
def test_each_command_has_an_example_and_json(command):
    words = " ".join(quantsight(*command.split(), "--help").out.split())
    assert f"Example: quantsight {command}" in words
    # That one prints a file, and no result.
    assert "--json" in words or command == "questions export"


def test_help_imports_nothing_slow():
    script = "import sys, quantsight_tasks.cli.main; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "quantsight_tasks.cli.sweep" in loaded
    assert not loaded & {"inspect_ai", "numpy", "pandas", "pydantic"}


def test_the_commands_default_to_the_tasks_set():
    first = load_questions("world-2025")[0]
    Path("mine.csv").write_text(f"id,lower,upper\n{first.id},1,2\n")
    quantsight("score", "mine.csv", "--name", "Mine")
    quantsight("sweep", "--model", "quantsight/baseline", "--experiment", "effort", "--limit", 1)
    assert list(load_results("logs")["questions_arg"]) == ["world-2025"] * 2
