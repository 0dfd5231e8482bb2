"""The time and memory that `league run` takes to rebuild a year: 52 rounds of 200, 10 entrants.

That is every page and file of its site, from nothing.

Also the time to rank 50 entrants over a season of `league_ranks`.
"""

import os
import subprocess
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import numpy as np

from benchmarks.league_ranks import ALL, season
from benchmarks.measuring import Result, peak_gigabytes, report, seconds, seconds_to_start_inspect
from quantsight_tasks import load_questions
from quantsight_tasks.clock import utc_today
from quantsight_tasks.files.writing import write_json, write_json_lines
from quantsight_tasks.league.standings import standings
from quantsight_tasks.questions import CORPUS_FILE, MANIFEST_FILE, load_set
from quantsight_tasks.scores import reference_quantiles
from quantsight_tasks.sets.outcomes import Outcome, outcomes_path, write_outcomes
from quantsight_tasks.sets.rounds import SEAL_FILE, TERMS_FILE, Entry, Round, Terms, midnight

ROUNDS, QUESTIONS, ENTRANTS = 52, 200, 10
MAX_SECONDS = 600


def write_year(league):
    """Write sealed rounds of `world-2025`'s questions, moved in time, with made-up forecasts."""
    (league / "league.toml").write_text('contact = "the organiser"')
    bulletins = load_set("world-2025").corpus.read_bytes()
    rng, pool, outcomes, previous = np.random.default_rng(0), load_questions("world-2025"), [], None
    names = ["reference", *(f"model-{number}" for number in range(1, ENTRANTS))]
    for week in range(ROUNDS):
        day = utc_today() - timedelta(weeks=ROUNDS - 1 - week)
        deadline, end = midnight(day + timedelta(days=2)), day + timedelta(days=5)
        terms = Terms(day=day, deadline=deadline, timing="live", previous=previous)
        round, previous = Round(league / "rounds" / str(day), terms), day
        dates = {"cutoff": day, "period_start": end, "resolution_date": end}
        drawn = list({pool[n].series: pool[n] for n in rng.permutation(len(pool))}.values())
        drawn = [one.model_copy(update=dates) for one in drawn[:QUESTIONS]]
        assert len(drawn) == QUESTIONS
        outcomes += [Outcome.of(one, one.answer, one.source, end) for one in drawn]
        write_json_lines(
            round.file, (q.model_copy(update={"answer": None}).as_row() for q in drawn)
        )
        sources = {q.series.partition(".")[0]: {"redistributable": True} for q in drawn}
        write_json(round.folder / MANIFEST_FILE, {"sources": sources})
        (round.folder / CORPUS_FILE).write_bytes(bulletins)
        write_json(round.folder / TERMS_FILE, terms.model_dump(mode="json"))
        nine = {
            q.id: reference_quantiles(q.reference_lower, q.reference_upper, q.log_floor)
            for q in drawn
        }
        for name in names:
            noise = 0 if name == "reference" else 0.02
            quantiles = {id: list(own * rng.lognormal(0, noise)) for id, own in nine.items()}
            round.enter(Entry(name=name, kind="model", made_at=midnight(day), quantiles=quantiles))
        (round.folder / SEAL_FILE).write_bytes(round.hashes())
    write_outcomes(outcomes_path(round.file), outcomes)


def results():
    one_start = seconds_to_start_inspect()
    fifty = season(np.random.default_rng(0), {str(number): (0.8, ALL) for number in range(49)})
    elapsed = seconds(standings, fifty, 50)
    detail = f"{elapsed:.1f} s"
    yield Result("Standings of 50, times Inspect's start", elapsed / one_start, "<=", 3, detail)
    with tempfile.TemporaryDirectory() as league:
        write_year(Path(league))
        program = Path(sys.executable).with_name("quantsight")
        start = time.perf_counter()
        command = ["timeout", str(MAX_SECONDS), program, "league", "run", league]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        elapsed = time.perf_counter() - start
        assert status == 0
        ratio, detail = elapsed / one_start, f"{elapsed:.0f} s"
        yield Result("Time to rebuild a year, times Inspect's start", ratio, "<=", 25, detail)
        yield Result("Peak memory in GB", peak_gigabytes(usage), "<=", 2)


if __name__ == "__main__":
    sys.exit(report(results()))
