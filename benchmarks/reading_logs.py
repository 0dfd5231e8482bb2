"""Reading 30 logs of 1,000 agentic samples, beside reading them whole; and the report's memory."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from inspect_ai.log import read_eval_log, write_eval_log

from benchmarks import instant
from benchmarks.measuring import Result, peak_gigabytes, report, seconds
from quantsight_tasks import agentic
from quantsight_tasks.analysis import load_results

LOGS = 30


def write_logs(folder):
    """One real run of five rounds, copied under 30 names."""
    with tempfile.TemporaryDirectory() as scratch, instant.instant_search():
        original = instant.run(agentic(), 4, scratch).location
        header = read_eval_log(original, header_only=True)
        for number in range(LOGS):
            copy = shutil.copy(original, Path(folder, f"{number}.eval"))
            header.eval.task_id, header.eval.model = f"run{number}", f"mockllm/copy-{number}"
            write_eval_log(header, copy, header_only=True)


def results():
    with tempfile.TemporaryDirectory() as logs, tempfile.TemporaryDirectory() as out:
        # In a process of its own: a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, "-m", __spec__.name, logs], check=True)
        command = [Path(sys.executable).with_name("quantsight"), "report", logs, "--out", out]
        reporter = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(reporter.pid, 0)
        assert status == 0
        yield Result("Peak memory of the report in GB", peak_gigabytes(usage), "<=", 1)

        assert len(load_results(logs)) == LOGS * 1000
        ours = seconds(load_results, logs)
        whole = sum(seconds(read_eval_log, log) for log in Path(logs).glob("*.eval"))
        detail = f"{ours:.0f} s against {whole:.0f} s"
        yield Result("Time to read logs, times reading them whole", ours / whole, "<=", 0.2, detail)


if __name__ == "__main__":
    sys.exit(write_logs(sys.argv[1]) if len(sys.argv) > 1 else report(results()))
