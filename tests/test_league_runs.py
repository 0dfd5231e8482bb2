"""A league's runs pay once, keep to the cap, and outlast failures."""

import json
import subprocess
import threading
from collections import Counter
from datetime import timedelta
from pathlib import Path

import time_machine
from helpers import NINE, command, nine_lines, quantsight
from league_helpers import (
    LEAGUE,
    QUESTIONS,
    configure,
    day,
    entrants,
    join,
    on,
    publish,
    run_on,
    start,
)
from series_helpers import declare
from servers import serving

from quantsight_tasks.analysis import load_results
from quantsight_tasks.clock import utc_today
from quantsight_tasks.questions.rounds import midnight


def failing_once():
    """A script that fails on the first question that it sees, until `mended` is set."""
    seen, mended = [], threading.Event()

    def script(messages):
        seen.append(messages[0].text)
        if messages[0].text == seen[0] and not mended.is_set():
            raise RuntimeError("400: bad request")
        return nine_lines(NINE)

    return script, mended


def test_a_failing_entrant_or_source_stops_nothing_else():
    publish(day(0))
    declare('period = "day"', name="gone", lag_days=1)
    declare(name="slow", lag_days=60)
    declare(name="torn")
    start(sources=("harbours", "gone", "slow", "torn"))
    Path("mine/torn.toml").write_text("[[")
    script, mended = failing_once()
    join("Unknown", model="nobody/none")
    prompts = join("Flaky", script)
    join("Hardy", script, count_errors=True)
    done = on(0, "run", "--json")
    failed = [failure.partition(":")[0] for failure in json.loads(done.out)["failed"]]
    assert (done.status, "slow is not asked" in done.err) == (1, True)
    assert failed == ["Source torn", "Source gone", "Entrant Unknown", "Entrant Flaky"]
    assert entrants() == {"reference", "Hardy"}
    assert load_results(LEAGUE).query("name == 'Hardy'")["answered"].sum() == QUESTIONS - 1
    mended.set()
    prompts.clear()
    run_on(1, status=1)
    assert load_results(LEAGUE)["answered"].all()
    assert (len(prompts), entrants()) == (1, {"reference", "Hardy", "Flaky"})


def test_a_reply_after_the_deadline_is_not_entered():
    publish(day(0))
    start(questions=1)
    with time_machine.travel(midnight(day(0))) as clock:
        join("Slow", lambda messages: clock.move_to(midnight(day(2))) or nine_lines(NINE))
        prompts = join("Next")
        done = quantsight("league", "run", LEAGUE)
    assert (done.status, done.err.count("the deadline passed")) == (1, 2)
    assert (entrants(), prompts) == ({"reference"}, [])


def test_the_cap_holds_across_runs(monkeypatch):
    publish(day(0))
    start(dollars_a_round=4.5)
    # Each call costs a dollar, and the estimate is far too low.
    monkeypatch.setattr("quantsight_tasks.league.spending.tokens_used", lambda call: (0, 10**6))
    script, mended = failing_once()
    prompts = join("Dear", script, price=[0, 1], count_errors=True)
    others = join("Dearer", price=[0, 1000]), join("Unpriced", price=None)
    join("Free")
    for _ in range(2):
        failed = run_on(0, status=1)["failed"]
        # The first question fails, and three more show that the rest would not fit.
        assert (len(prompts), others, entrants()) == (4, ([], []), {"reference", "Free"})
    mended.set()
    causes = ("would not finish", "would cost at least", "needs its price")
    assert all(cause in failure for cause, failure in zip(causes, failed, strict=True))
    configure(dollars_a_round=10)
    LEAGUE.rename("moved")
    with time_machine.travel(midnight(day(1))):
        quantsight("league", "run", "moved")
    Path("moved").rename(LEAGUE)
    assert (
        len(prompts) - 1 == load_results(LEAGUE).query("name == 'Dear'")["cost"].sum() == QUESTIONS
    )


def test_no_call_is_paid_twice_after_a_kill_or_by_two_runs(monkeypatch):
    publish(utc_today(), since=utc_today() - timedelta(days=200))
    start(questions=3)
    join("Model", model="openai-api/mock/model", price=[0, 0])
    answered, held, is_waiting, is_killed = Counter(), [], threading.Event(), threading.Event()

    def respond(request):
        """Answer each question at the second try. The run is killed in the last two of those."""
        texts = tuple(message["content"] for message in request.body["messages"])
        if len(texts) > 1 and len(answered) > 1 and not is_killed.is_set():
            held.append(texts)
            if len(held) == 2:
                is_waiting.set()
            return is_killed.wait()
        answered[texts] += 1
        message = {"role": "assistant", "content": nine_lines(NINE) if texts[1:] else "Hm."}
        return {"model": "model", "choices": [{"index": 0, "message": message}]}

    with serving(respond) as url:
        monkeypatch.setenv("MOCK_BASE_URL", url)
        monkeypatch.setenv("MOCK_API_KEY", "test")
        with subprocess.Popen(run := command("quantsight", "league", "run", LEAGUE)) as first:
            was_waiting = is_waiting.wait(120)
            first.kill()
        is_killed.set()
        assert was_waiting
        assert [one.wait(120) for one in [subprocess.Popen(run) for _ in range(2)]] == [0, 0]
    assert list(answered.values()) == [1] * 6
    assert load_results(LEAGUE).query("name == 'Model'")["answered"].tolist() == [1] * 3


def test_a_replay_of_yesterday_never_searches_the_web():
    publish(day(0))
    start()
    join("Searcher", task="agentic", web_search=True)
    assert "could find the outcomes of a replayed" in on(1, "run", "--replay", day(0)).err
