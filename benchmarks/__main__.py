"""Run each benchmark of the code that needs no outside data, in a process of its own.

Exits with 1 where a target is missed.
"""

import subprocess
import sys

BENCHMARKS = (
    *("startup", "parser", "reward", "overhead", "embedding", "duplicates", "bulletins", "search"),
    *("reading_logs", "report_page", "paired_tests", "league_year", "league_ranks"),
)

statuses = [subprocess.call([sys.executable, "-m", f"benchmarks.{name}"]) for name in BENCHMARKS]
sys.exit(int(any(statuses)))
