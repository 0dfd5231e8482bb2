"""How long a newcomer waits for `--help` and for the demo, beside `inspect --version`."""

import os
import sys
import tempfile
from statistics import median

from benchmarks.measuring import Result, report, seconds_to_run, seconds_to_start_inspect
from quantsight_tasks.retrieval.embedders import EmbedderSpec, load_embedder

SWEEP = "sweep --model quantsight/baseline --questions world-2025 --experiment settings --limit 50"


def demo(folder, logs):
    """Return the time of `make demo` after the install. A folder's first also builds the index."""
    options = {"cwd": folder, "env": os.environ | {"QUANTSIGHT_CACHE": folder}}
    commands = (f"{SWEEP} --log-dir {logs}", f"report {logs}")
    return sum(seconds_to_run("quantsight", *line.split(), **options) for line in commands)


def results():
    load_embedder(EmbedderSpec())  # Its download is not timed.
    before = seconds_to_start_inspect()
    helping = median(seconds_to_run("quantsight", "--help") for _ in range(5))
    with tempfile.TemporaryDirectory() as folder:
        first, again = demo(folder, "first"), demo(folder, "again")
    inspect = (before + seconds_to_start_inspect()) / 2
    for what, time, target in [
        ("`--help`", helping, 0.25),
        # Half of it is embedding, whose speed differs twofold between processors.
        ("the first demo", first, 24),
        ("the demo with its index built", again, 10),
    ]:
        detail = f"{time:.2f} s against {inspect:.2f} s"
        yield Result(f"Time of {what}, times Inspect's start", time / inspect, "<=", target, detail)


if __name__ == "__main__":
    sys.exit(report(results()))
