"""Made-up data, scripted models, and ways to run the product as a user does."""

import io
import json
import socket
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from itertools import count
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import inspect_ai
import pytest
from inspect_ai.model import (
    GenerateConfig,
    ModelAPI,
    ModelInfo,
    ModelOutput,
    ModelUsage,
    modelapi,
    set_model_info,
)
from inspect_ai.tool import ToolCall

from quantsight_tasks.cli.main import main
from quantsight_tasks.runs.forecast_files import read_file_forecasts

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data is not here")

PORTS = ("Aldport", "Brimsea", "Corvale", "Dunwick", "Eastmere", "Fallow Bay")
QUESTIONS = [
    {
        "id": f"q{number}",
        "question": f"How many ships will dock at {port} in October 2025?",
        "answer": answer,
        "unit": "ships",
        "background": f"{port} is a harbour. It had 90 ships in January 2025.",
        "resolution_criteria": "The harbour master's tally counts.",
        "cutoff": "2025-08-31",
        "resolution_date": "2025-10-31",
        "domain": "Transport",
        "log_floor": 1,
        "source": "secret ledger",
    }
    for number, (port, answer) in enumerate(zip(PORTS, (137, 151, 163, 179, 431, 53), strict=True))
]
ARTICLES = [
    {"title": f"{port} harbour", "text": text.format(port=port, n=n), "date": day, "source": "Tide"}
    for n, port in enumerate(PORTS)
    for text, day in [
        ("In July, 9{n} ships docked at {port}.", "2025-08-01"),
        ("{port} dredged its channel by {n} metres to admit larger ships.", "2025-08-31"),
        ("FUTURE: 50{n} ships docked at {port} in October 2025.", "2025-09-01"),
    ]
]
ANSWER = "LOWER: 100\nUPPER: 200"
LEVELS = (0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975)
NINE = [90, 100, 110, 130, 150, 170, 190, 200, 220]
# What the reviewer of a news question must confirm.
CHECKS = (
    "uncertain",
    "needs_forecast",
    "one_answer",
    "no_hindsight",
    "any_outcome",
    "natural_date",
    "unreported",
)

_scripts = {}
_numbers = count()


class Toy(ModelAPI):
    def __init__(self, model_name, base_url=None, api_key=None, config=None):
        super().__init__(model_name, base_url, api_key, [], config or GenerateConfig())

    async def generate(self, input, tools, tool_choice, config):
        reply = _scripts[self.model_name](input)
        output = ModelOutput.from_content("toy", reply) if isinstance(reply, str) else reply
        output.usage = ModelUsage(input_tokens=7, output_tokens=3, total_tokens=10)
        return output

    async def count_text_tokens(self, text):
        return len(text)


modelapi(name="toy")(Toy)


def toy(script, name=None, reasons=False):
    """The name of a model whose reply is `script(messages)`."""
    name = name or f"model-{next(_numbers)}"
    set_model_info(f"toy/{name}", ModelInfo(reasoning=reasons))
    _scripts[name] = script
    return f"toy/{name}"


def saying(*replies):
    """A model that gives these replies turn by turn, and then repeats the last."""

    def script(messages):
        turn = sum(message.role == "assistant" for message in messages)
        reply = replies[min(turn, len(replies) - 1)]
        return reply() if callable(reply) else reply

    return toy(script)


def nine_lines(values, line="{label}: {value}"):
    pairs = zip(LEVELS, values, strict=True)
    return "\n".join(line.format(label=f"P{level * 100:g}", value=value) for level, value in pairs)


def searching(calls=1, text="", **arguments):
    def reply():
        output = ModelOutput.from_content("toy", text, stop_reason="tool_calls")
        output.message.tool_calls = [
            ToolCall(f"call{next(_numbers)}", "search_articles", {"query": "ships"} | arguments)
            for _ in range(calls)
        ]
        return output

    return reply


def run(task, model, **options):
    (log,) = inspect_ai.eval(
        task, model=model, **{"log_dir": "logs", "log_realtime": False} | options
    )
    return log


def means(log):
    assert log.status == "success", log.error
    return {score.name: score.metrics["mean"].value for score in log.results.scores}


def warnings_in(log):
    """The warnings that a run logged within its samples."""
    events = [event for sample in log.samples for event in sample.events]
    return [event.message.message for event in events if event.event == "logger"]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


def quantsight(*arguments):
    out, err = io.StringIO(), io.StringIO()
    argv = ["quantsight", *map(str, arguments)]
    exits = pytest.raises(SystemExit)
    with patch("sys.argv", argv), redirect_stdout(out), redirect_stderr(err), exits as stop:
        main()
    return Outcome(stop.value.code, out.getvalue(), err.getvalue())


def command(program, *arguments):
    return [str(Path(sys.executable).with_name(program)), *map(str, arguments)]


def in_shell(program, *arguments):
    done = subprocess.run(command(program, *arguments), capture_output=True, text=True, timeout=300)
    return Outcome(done.returncode, done.stdout, done.stderr)


def build(*arguments, out="index"):
    return quantsight("index", "build", *arguments, "--out", out, "--json").json


def search(query, cutoff="2025-08-31", count=10, index="index"):
    options = ("--cutoff", cutoff, "--num-results", count, "--json")
    return quantsight("index", "search", index, query, *options).json


def write_rows(path, rows):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_rows(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def intervals_in(path, questions, confidence=0.9):
    forecasts = read_file_forecasts(path, questions, confidence).forecasts
    return {id: forecast.interval for id, forecast in forecasts.items()}


def texts(sample, role):
    return [message.text for message in sample.messages if message.role == role]


def first_sample(task, model, **options):
    return run(task, model, limit=1, **options).samples[0]
