"""A made-up league about six harbours, and ways to run it on any day."""

import json
import multiprocessing
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import time_machine
from helpers import NINE, PORTS, nine_lines, quantsight, toy
from series_helpers import declare

from quantsight_tasks.analysis import load_results
from quantsight_tasks.cli.main import main
from quantsight_tasks.sets.rounds import midnight

# The authority's clock is the real one, so it is in time for any round of this year.
FIRST_DAY = date(2060, 1, 1)
QUESTIONS = 10
LEAGUE = Path("league")


def day(number):
    return FIRST_DAY + timedelta(days=number)


ODD_NAME = '=<script>alert("A")</script>, & Co'
ODD_NOTE = "@<img src=x onerror=alert(1)>"
FIRST, SECOND, THIRD = (LEAGUE / "rounds" / str(day(number)) for number in (0, 7, 14))


def daily_ships(until, since=FIRST_DAY - timedelta(days=200)):
    """Return each port's figures before a day. Those of the past never change."""
    days = pd.date_range(since, until - timedelta(days=1)).date
    counts = np.random.default_rng(0).integers(120, 180, (len(days), len(PORTS)))
    table = pd.DataFrame(counts, pd.Index(days, name="date"), pd.Index(PORTS, name="port"))
    return table.stack().rename("value").to_csv()


def publish(on, name="harbours", redistributable=True, **options):
    text = daily_ships(on, **options)
    about = f"cluster_by_series = true\nredistributable = {json.dumps(redistributable)}"
    declare('period = "day"', about, name, lag_days=1, csv=text)
    os.utime(Path("mine", name, "ships.csv"), (midnight(on).timestamp(),) * 2)


def start(authority="", sources=("harbours",), **settings):
    """Make a league with no entrant but the reference."""
    chosen = [f"--source={name}" for name in sources]
    assert quantsight("league", "init", LEAGUE, "--catalogue", "mine", *chosen).status == 0
    configure(questions=QUESTIONS, min_resolved=5, timestamp_authority=authority)
    configure(**settings)


def configure(**settings):
    text = (LEAGUE / "league.toml").read_text()
    for key, value in settings.items():
        text, count = re.subn(rf"(?m)^{key} = .*", f"{key} = {json.dumps(value)}", text, count=1)
        assert count
    (LEAGUE / "league.toml").write_text(text)


def join(name, script=lambda messages: nine_lines(NINE), **settings):
    """Add a scripted model, and return the list of the prompts that it is sent."""
    prompts = []

    def counting(messages):
        prompts.append(messages[0].text)
        return script(messages)

    keys = {"model": toy(counting), "name": name, "task": "context", "price": [0, 0]} | settings
    lines = [f"{key} = {json.dumps(value)}" for key, value in keys.items() if value is not None]
    with (LEAGUE / "league.toml").open("a") as file:
        file.write("\n".join(["\n[[entrant]]", *lines, ""]))
    return prompts


def on(number, command, *options, hour=6):
    """Run a league's command on a day, counted from the first."""
    with time_machine.travel(midnight(day(number)) + timedelta(hours=hour)):
        return quantsight("league", command, LEAGUE, *options)


def run_on(number, status=0):
    publish(day(number))
    done = on(number, "run", "--json")
    assert done.status == status, done.err
    return json.loads(done.out)


@contextmanager
def running_apart(is_fresh=False):
    """Yield a process that runs the league, and kill it afterwards.

    Imports take most of a run's time, so it is forked from one that has made them, unless it is to
    be fresh, with a seed of its own for Python's hashes.
    """
    context = multiprocessing.get_context("spawn" if is_fresh else "forkserver")
    ours = [f"quantsight_tasks.{name}" for name in ("cli.main", "league.daily", "league.site")]
    context.set_forkserver_preload([*ours, "openai.resources", "pytest"])
    process = context.Process(target=_run_league, args=[dict(os.environ)])
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def _run_league(environment):
    os.environ.update(environment)
    sys.argv = ["quantsight", "league", "run", str(LEAGUE)]
    main()


def filled_sheet(rows=QUESTIONS, values=NINE):
    sheet = pd.read_csv(LEAGUE / "site/sheet.csv").head(rows)
    sheet[list(sheet.columns[-9:])] = values
    sheet.to_csv("filled.csv", index=False)
    return "filled.csv"


def entrants(number=0):
    results = load_results(LEAGUE)
    return set(results.loc[results["round"] == str(day(number)), "name"])


def correct(answers, round=FIRST):
    pd.Series(answers, name="answer").rename_axis("id").to_csv("answers.csv")
    assert quantsight("resolve", round, "--answers", "answers.csv", "--overwrite").status == 0


def swap(path, old, new):
    content = path.read_bytes()
    assert old.encode() in content
    path.write_bytes(content.replace(old.encode(), new.encode()))


def git(*arguments):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.org")
    subprocess.run(["git", *identity, *map(str, arguments)], check=True, capture_output=True)
