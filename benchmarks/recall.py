"""How often `quantsight recall` errs, on forecasters simulated over the years 2008 to 2024.

Usage: python -m benchmarks.recall DATA_DIR

Each simulated test covers 19 months, as the real one does. The forecaster remembers the first nine
of them, and extrapolates after that.
"""

import sys
from datetime import date, timedelta
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.measuring import Result, report
from quantsight_tasks.guards.contamination import ModelKnowledge
from quantsight_tasks.recall.building import monthly_table
from quantsight_tasks.recall.results import (
    CHANCE_CLOSER,
    CHANCE_TWICE_AS_CLOSE,
    judge_cutoff,
    judge_months,
    last_known_month,
)

MODEL = ModelKnowledge.of("simulated/model", date.today())
REMEMBERED, GUESSED = 9, 10
AHEAD = np.arange(1, GUESSED + 1)[:, None]
# From the figures known, with a row a month, to a guess for each later month.
GUESSES = {
    "last figure": lambda known: known[-1] + 0 * AHEAD,
    "last change": lambda known: known[-1] + (known[-1] - known[-2]) * AHEAD,
    "half the last change": lambda known: known[-1] + (known[-1] - known[-2]) * AHEAD / 2,
    "year's trend": lambda known: known[-1] + (known[-1] - known[-13]) * AHEAD / 12,
    "half year's mean": lambda known: known[-6:].mean(axis=0) + 0 * AHEAD,
    "last year's path": lambda known: known[-1] + known[-12:][:GUESSED] - known[-13],
}


def simulated_tests(table, guess, noise):
    """Yield each test's months as judged. A remembered figure has a relative error of `noise`."""
    dice, figures = np.random.default_rng(0), table.to_numpy()
    for end in range(13, len(table) - GUESSED + 1):
        rows = np.arange(end - REMEMBERED, end + GUESSED)
        truth, moves = figures[rows], np.abs(figures[rows] - figures[rows - 1])
        recalled = truth[:REMEMBERED] * dice.normal(1, noise, truth[:REMEMBERED].shape)
        misses = np.abs(np.vstack([recalled, guess(figures[:end])]) - truth)
        errors = {
            str(month): (miss[move > 0] / move[move > 0]).tolist()
            for month, miss, move in zip(table.index[rows], misses, moves, strict=True)
        }
        yield judge_months(errors, {month: len(row) for month, row in errors.items()})


def is_safe(months, first_asked):
    """Return the verdict on a set whose window opens with the month at this position."""
    cutoff = date.fromisoformat(f"{months[first_asked].month}-01") - timedelta(days=1)
    return judge_cutoff(MODEL, months, cutoff)[0] == "safe"


def results(data_dir):
    table = monthly_table(data_dir, date.today()).figures["2008":"2024"]
    tests = {name: list(simulated_tests(table, guess, 0)) for name, guess in GUESSES.items()}
    for count, chance in (("closer", CHANCE_CLOSER), ("twice_as_close", CHANCE_TWICE_AS_CLOSE)):
        shares = {
            name: fmean(getattr(one[REMEMBERED], count) / one[REMEMBERED].asked for one in own)
            for name, own in tests.items()
        }
        best = max(shares, key=shares.get)
        yield Result(f"Best guesser's share {count}, a month on", shares[best], "<=", chance, best)
    every = [months for own in tests.values() for months in own]
    flagged = fmean(bool(last_known_month(months[REMEMBERED:])) for months in every)
    yield Result("Tests that flag a guessed month", flagged, "<=", 0.01, f"{len(every):,} tests")
    doubted = fmean(not is_safe(months, first_asked=REMEMBERED) for months in every)
    yield Result("Tests that doubt a set which is safe", doubted, "<=", 0.05)
    noisy = list(simulated_tests(table, GUESSES["last figure"], 0.01))
    found = fmean(last_known_month(months) == months[REMEMBERED - 1].month for months in noisy)
    passed = fmean(is_safe(months, first_asked=REMEMBERED - 1) for months in noisy)
    detail = f"it names the very month in {found:.0%} of {len(noisy)} tests"
    yield Result("Tests that pass one month of noisy memory as safe", passed, "<=", 0.2, detail)


if __name__ == "__main__":
    sys.exit(report(results(Path(sys.argv[1]))) if len(sys.argv) == 2 else __doc__)
