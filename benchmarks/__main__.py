"""Every benchmark, each in a process of its own. Exits with 1 where a target is missed."""

import subprocess
import sys

BENCHMARKS = ("parser", "overhead", "embedding", "bulletins", "search", "reading_logs")

statuses = [subprocess.call([sys.executable, "-m", f"benchmarks.{name}"]) for name in BENCHMARKS]
sys.exit(int(any(statuses)))
