"""The parser's time on replies of two lengths, of the kinds that make patterns backtrack."""

import sys
import time
import timeit
from contextlib import suppress

from benchmarks.measuring import Result, report
from quantsight_tasks import parse_interval
from quantsight_tasks.replies.intervals import LABELS, read_quantiles

PIECES = (
    "It may rise to 1,200 or fall. ",
    "LOWER: 1\nUPPER: 2\n",
    "LOWER: 1\nUPPER: 2\nFinal answer: ",
    "90% interval: 1 to ",
    "5th percentile: 1\n",
    "P5: 1\n",
    "Final (in 10^6, M):\nLOWER: 1\nUPPER: 2 (this is an 80% of 1 to 2) ",
    "".join(f"{label}: 1\n" for label in LABELS) + "Or:\n",
    "| a | b |\n|---|---|\n",
    *("LOWER: ", "<lower>", '{"lower": ', "\\text{", "<think>", "<|end|> ", "<|a|>b", "1,", "| "),
    *"9 \n*_$|²",
)


def parse_time(piece, characters):
    def parse():
        for read in (parse_interval, read_quantiles):
            with suppress(ValueError):
                read(piece * (characters // len(piece)))

    return min(timeit.repeat(parse, timer=time.process_time, number=1, repeat=3))


def results():
    ratio, piece = max((parse_time(p, 400_000) / parse_time(p, 40_000), p) for p in PIECES)
    yield Result("Parse time for 10 times the text", ratio, "<=", 20, f"worst on {piece!r}")


if __name__ == "__main__":
    sys.exit(report(results()))
