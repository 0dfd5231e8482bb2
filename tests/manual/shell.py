"""Runs one block of the manual, and finds what went wrong in it."""

import os
import re
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from inspect_ai.log import read_eval_log
from scratch import CHECKOUT, FAILURES

BASH = ("bash", "-e", "-o", "pipefail", "-c")
INTERPRETERS = {"sh": BASH, "bash": BASH, "python": ("python", "-c")}
TIMEOUT_SECONDS = 900
SERVER = re.compile(r"^.*--port (\d+).*# in another terminal$", re.MULTILINE)


class Done(NamedTuple):
    status: int
    output: str
    failures: list[str]


def run_block(block, folder, variables):
    """Run a block in a folder. `failures` has the status and words of each program that failed."""
    home = Path(variables["HOME"])
    command = INTERPRETERS[block.language]
    path = f"{home / CHECKOUT}/.venv/bin:{variables['PATH']}"
    variables = variables | {"PATH": path, "OPENAI_API_KEY": "test"}
    (home / FAILURES).write_text("")
    with TemporaryFile() as output, ExitStack() as stack:
        options = {"cwd": folder, "env": variables, "stdout": output, "stderr": output}
        for server in SERVER.finditer(block.text):
            port = int(server[1])
            assert not is_listening(port), f"{block} needs port {port}, which is in use."
            wait_for_port(port, stack.enter_context(started([*BASH, server[0]], options)))
        process = stack.enter_context(started([*command, SERVER.sub("", block.text)], options))
        status = process.wait(TIMEOUT_SECONDS)
        output.seek(0)
        failures = (home / FAILURES).read_text().splitlines()
        return Done(status, output.read().decode(errors="replace"), failures)


@contextmanager
def started(command, options):
    """Yield a running process, and afterwards end it with all that it started."""
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0, **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for_port(port, server):
    deadline = time.monotonic() + 120
    while not is_listening(port):
        assert server.poll() is None and time.monotonic() < deadline, f"{server.args} is not up."
        time.sleep(0.2)


def failed_runs(folder):
    """Return the errors in a folder's logs, since `inspect eval` exits with 0 after one."""
    logs = (read_eval_log(path, header_only=True) for path in folder.glob("logs/**/*.eval"))
    return [
        f"{log.location}: {log.error.message if log.error else 'some samples did not finish'}"
        for log in logs
        if log.status != "success" or log.results.completed_samples < log.results.total_samples
    ]
