"""A league reads its sources no more than it must, and stores only right outcomes."""

from helpers import read_rows
from league_helpers import (
    LEAGUE,
    QUESTIONS,
    configure,
    daily_ships,
    day,
    join,
    on,
    start,
)
from series_helpers import commit, declare
from servers import serving

from quantsight_tasks.analysis import load_results
from quantsight_tasks.clock import utc_today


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
