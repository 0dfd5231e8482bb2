"""The parser's time on replies of two lengths, of the kinds that make patterns backtrack."""

import sys
from contextlib import suppress

from benchmarks.measuring import Result, report, seconds
from quantsight_tasks import parse_interval

PIECES = (
    *("It may rise to 1,200 or fall. ", "LOWER: 1\nUPPER: 2\n", "LOWER: ", "90% interval: 1 to "),
    *(
        "<lower>",
        '{"lower": ',
        "5th percentile: 1\n",
        "1,",
        "9",
        " ",
        "\n",
        "*",
        "\\text{",
        "<think>",
    ),
)


def parse_time(piece, characters):
    def parse():
        with suppress(ValueError):
            parse_interval(piece * (characters // len(piece)))

    return min(seconds(parse) for _ in range(3))


def results():
    ratio, piece = max((parse_time(p, 400_000) / parse_time(p, 40_000), p) for p in PIECES)
    yield Result("Parse time for 10 times the text", ratio, "<=", 20, f"worst on {piece!r}")


if __name__ == "__main__":
    sys.exit(report(results()))
