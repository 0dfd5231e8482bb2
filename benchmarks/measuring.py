"""What the benchmarks share: timing, and reporting a figure beside its target."""

import operator
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

COMPARISONS = {">=": operator.ge, "<=": operator.le}


@dataclass(frozen=True)
class Result:
    what: str
    measured: float
    comparison: str
    target: float
    detail: str = ""

    @property
    def met(self):
        return COMPARISONS[self.comparison](self.measured, self.target)

    def __str__(self):
        verdict = "ok    " if self.met else "MISSED"
        figures = f"{self.measured:.4g} (target {self.comparison} {self.target:g})"
        return f"{verdict} {self.what}: {figures}  {self.detail}"


def seconds(action, *arguments):
    """Return the time on the clock that a call takes."""
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def seconds_to_run(program, *arguments, **options):
    """Return the time that one of the installed programs takes."""
    command = [Path(sys.executable).with_name(program), *arguments]
    return seconds(partial(subprocess.run, command, check=True, capture_output=True, **options))


def seconds_to_start_inspect():
    """Return the time of `inspect --version`: the yardstick of work that has no plain design."""
    return median(seconds_to_run("inspect", "--version") for _ in range(3))


def peak_gigabytes(usage=None):
    """Return the most memory that this process, or the one whose usage is given, has held."""
    unit = 1 if sys.platform == "darwin" else 1024
    return (usage or resource.getrusage(resource.RUSAGE_SELF)).ru_maxrss * unit / 1e9


def report(results):
    """Print each result as it comes, and return the exit status."""
    missed = False
    for result in results:
        print(result, flush=True)
        missed |= not result.met
    return int(missed)
