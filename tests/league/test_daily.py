"""A league reads its sources no more than it must, and stores only right outcomes."""

import io
import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import PORTS, read_rows
from league_helpers import (
    LEAGUE,
    QUESTIONS,
    configure,
    daily_ships,
    day,
    git,
    join,
    on,
    publish,
    start,
)
from series_helpers import commit, declare
from servers import Response, serving

from quantsight_tasks.analysis import load_results
from quantsight_tasks.clock import utc_today
from quantsight_tasks.sets.rounds import midnight


def test_each_source_is_downloaded_once_a_run_and_only_when_needed():
    requests = []
    with serving(lambda request: requests.append(1) or daily_ships(utc_today()).encode()) as url:
        http = f'licence = "CC0"\n[http]\nfiles = {{ "ships.csv" = "{url}/ships.csv" }}'
        declare('period = "day"', http, lag_days=1)
        start()
        counts = []
        for number in (0, 1, 7, 14):
            assert on(number, "run").status == 0
            counts.append(len(requests))
    assert counts == [1, 1, 2, 3]
    assert (load_results(LEAGUE)["status"] == "resolved").any()


def test_a_replay_sees_only_what_was_known_and_is_never_live():
    declare(
        'period = "day"',
        'revised = true\n[git]\nrepository = "./data"\nfiles = { "ships.csv" = "ships.csv" }',
        lag_days=1,
    )
    for number in (0, 7, 14):
        commit("mine/data", day(number), {"ships.csv": daily_ships(day(number))})
    commit("mine/data", day(20), {"ships.csv": daily_ships(day(20)).replace(",1", ",7771")})
    start("http://127.0.0.1:1")
    prompts = join("Model")
    for number in (0, 7, 0):
        assert on(30, "run", "--replay", day(number)).status == 0
    results = load_results(LEAGUE)
    assert (set(results["timing"]), set(results["proof"])) == ({"replay"}, {"self-reported"})
    assert len(prompts) == 2 * QUESTIONS
    corpora = [path.read_text() for path in LEAGUE.glob("rounds/*/corpus.jsonl")]
    assert not any("777" in text for text in [*prompts, *corpora])
    outcomes = read_rows(LEAGUE / "outcomes.jsonl")
    assert {(row["copy_day"], row["answer"] < 200) for row in outcomes} == {(str(day(7)), True)}
    assert "a day before today" in on(30, "run", "--replay", day(30)).err
    configure(timestamp_authority="")
    board = on(21, "run", "--json").json["leaderboard"]
    assert [(row["timing"], row["rounds"]) for row in board] == [("live", 1)] * 2 + [
        ("replay", 2)
    ] * 2


class Server:
    """Serves six harbours' days, each of which is due two days later."""

    def __init__(self):
        self.reply = None

    def run(self, number, table):
        self.reply = table.to_csv(index=False).encode()
        return json.loads(on(number, "run", "--json").out)["failed"]


@pytest.fixture
def server():
    server = Server()
    with serving(lambda request: server.reply) as url:
        http = f'revised = true\n[http]\nfiles = {{ "ships.csv" = "{url}/ships.csv" }}'
        declare('period = "day"', http, lag_days=2)
        start(questions=6, horizons=[6, 6])
        yield server


def ships(until, factors=()):
    """Return the figures before a day, with those of some days multiplied."""
    table = pd.read_csv(io.StringIO(daily_ships(day(until))))
    for number, factor in dict(factors).items():
        table["value"] *= (table["date"] == str(day(number))).map({True: factor, False: 1})
    return table.assign(value=table["value"].round(), private="a column under other terms")


def stored(number):
    """Return the outcomes of one day, as multiples of its true figures."""
    truth = ships(number + 1).set_index(["date", "port"])["value"]
    rows = read_rows(path) if (path := LEAGUE / "outcomes.jsonl").exists() else []
    own = (row for row in rows if row["resolution_date"] == str(day(number)))
    ports = ((row, port) for row in own for port in PORTS if port in row["question"])
    return {round(row["answer"] / truth[str(day(number)), port], 1) for row, port in ports}


@pytest.mark.parametrize(("looks", "factor"), [([3], 0.44), ([], 0.44), ([3], 1)])
def test_a_stalled_source_is_reported_and_its_last_figures_wait(server, looks, factor):
    stalled = ships(4, {3: factor})
    assert [server.run(0, ships(0)), *(server.run(n, stalled) for n in looks)][-1] == []
    shutil.rmtree("user-data")
    failed = server.run(5, stalled)
    assert ("Source harbours: it is stale" in str(failed)) == (bool(looks) and factor < 1)
    assert "Source harbours: it is stale" in str(server.run(13, stalled)) and not stored(3)
    assert "stale" not in str(server.run(13, ships(13))) and stored(3) == {1}


def test_a_low_month_is_not_stale_while_the_next_is_still_to_come():
    def failures(number, *later):
        months = pd.date_range(end="2059-12-01", periods=60, freq="MS")
        months = pd.date_range(months[0], periods=60 + len(later), freq="MS").date
        figures = [*(1000 + 23 * (n * 5 % 11) for n in range(60)), *later]
        rows = "".join(map("{},Aldport,{}\n".format, months, figures))
        declare(lag_days=1, csv=f"date,port,value\n{rows}")
        os.utime("mine/harbours/ships.csv", (midnight(day(number)).timestamp(),) * 2)
        if not LEAGUE.exists():
            start(questions=1, horizons=[62, 62])
        return str(json.loads(on(number, "run", "--json").out)["failed"])

    assert failures(0) == "[]"
    assert "stale" not in failures(85, 1100, 750)
    assert "stale" in failures(100, 1100, 750)


def test_a_source_that_is_a_little_late_or_down_before_it_is_due_fails_nothing(server):
    server.run(0, ships(0))
    server.reply = Response(status=404)
    done = on(3, "run")
    assert (done.status, "could not be looked at" in done.err) == (0, True)
    assert on(5, "run").status == 1
    assert server.run(6, ships(2)) == []


def test_a_replay_of_a_folder_keeps_no_look():
    publish(day(0))
    start(questions=6, horizons=[6, 6])
    on(30, "run", "--replay", day(0))
    publish(day(4))
    os.utime("mine/harbours/ships.csv", (midnight(day(3)).timestamp(),) * 2)
    assert "before they were due" in on(30, "run", "--replay", day(5)).err
    assert not (LEAGUE / "looks.jsonl").exists()


def move_by_git():
    """Leave nothing of the league but a clone of it."""
    for step in ("init", "add -A", "commit -m run --allow-empty", "clone . ../clone"):
        git("-C", LEAGUE, *step.split())
    for folder in (LEAGUE, "user-data"):
        shutil.rmtree(folder)
    Path("clone").rename(LEAGUE)


def test_a_clone_without_snapshots_gets_the_same_outcomes(server):
    # Day 3 is far out and then revised, and day 4 stalls where it looks whole.
    tables = {4: ships(5, {3: 9}), 5: ships(5, {3: 9}), 6: ships(5, {3: 9.5})}
    server.run(0, ships(0))
    for folder in (LEAGUE, "user-data"):
        shutil.copytree(folder, f"{folder}-at-first")
    kept = []
    for between in (lambda: None, move_by_git):
        for number, table in tables.items():
            between()
            server.run(number, table)
        assert (stored(3), stored(4)) == ({9}, set())
        kept.append([(row["id"], row["answer"]) for row in read_rows(LEAGUE / "outcomes.jsonl")])
        looks = [look for row in read_rows(LEAGUE / "looks.jsonl") for look in row["looks"]]
        assert {look["day"] for look in looks if "value" in look} <= {str(day(6))}
        files = [path.read_bytes() for path in LEAGUE.rglob("*") if path.is_file()]
        assert not list(LEAGUE.rglob("*.gz")) and b"other terms" not in b"".join(files)
        for folder in (LEAGUE, "user-data"):
            shutil.rmtree(folder)
            shutil.copytree(f"{folder}-at-first", folder)
    assert kept[0] == kept[1]


def test_a_wrong_data_folder_is_named_as_why_no_round_opened():
    publish(day(0))
    start(sources=["natural-gas"])
    Path("empty").mkdir()
    done = on(30, "run", "--replay", day(0), "--data-dir", "empty")
    assert (done.status, "network or --data-dir" in done.err) == (1, True), done.err
