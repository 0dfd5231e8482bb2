"""A league's runs pay once, keep to the cap, and outlast failures."""

import json
import shutil
import threading
import time
from collections import Counter
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from uuid import uuid4

import pytest
import time_machine
from helpers import NINE, ROOT, nine_lines, quantsight, write_rows
from league_helpers import (
    LEAGUE,
    QUESTIONS,
    configure,
    day,
    entrants,
    git,
    join,
    on,
    publish,
    run_on,
    running_apart,
    start,
)
from series_helpers import declare
from servers import Response, serving

from quantsight_tasks.analysis import load_results
from quantsight_tasks.clock import utc_today
from quantsight_tasks.sets.rounds import midnight

KEY = "sk-not-for-the-repository"
# At the price of 1, each call costs a dollar.
A_MILLION = {"prompt_tokens": 0, "completion_tokens": 10**6, "total_tokens": 10**6}


def completion(text=None, usage=A_MILLION, finish="stop", **more):
    message = {"role": "assistant", "content": text or nine_lines(NINE)} | more
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return {"model": "model", "choices": [choice], "usage": usage}


@pytest.fixture
def provider(monkeypatch):
    """Serve `respond(model, messages)`, and yield the calls. With no reply, a call hangs."""

    @contextmanager
    def serve(respond, name="MOCK"):
        calls, is_over = [], threading.Event()

        def answer(request):
            model, messages = request.body["model"].partition(".")[0], request.body["messages"]
            calls.append((model, messages[0]["content"]))
            return respond(model, messages) or is_over.wait(120)

        with serving(answer) as url:
            monkeypatch.setenv(f"{name}_BASE_URL", url)
            monkeypatch.setenv(f"{name}_API_KEY", KEY)
            try:
                yield calls
            finally:
                is_over.set()

    return serve


def join_mock(name, **settings):
    # Inspect keeps a model by its name, with the URL of an earlier test's server.
    join(name, **{"model": f"openai-api/mock/{name}.{uuid4().hex}", "price": [0, 1]} | settings)


def costs():
    return load_results(LEAGUE).query("name != 'reference'").groupby("name")["cost"].sum().to_dict()


def kept_files():
    return [path for path in LEAGUE.glob("logs/*/replies/**/*") if path.is_file()]


def payments():
    return [
        line
        for path in LEAGUE.glob("logs/*/spent.txt")
        for line in path.read_text().split("\n")[1:]
    ]


def run_moved(number=0):
    """Run the league under another path, where Inspect takes none of its logs for its own."""
    moved = LEAGUE.rename(uuid4().hex)
    with time_machine.travel(midnight(day(number)) + timedelta(hours=7)):
        done = quantsight("league", "run", moved, "--json")
    moved.rename(LEAGUE)
    return json.loads(done.out)["failed"]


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


def test_the_cap_holds_across_runs(provider):
    publish(day(0))
    start(dollars_a_round=4.5)
    # The estimate is far too low.
    join_mock("Dear", count_errors=True)
    others = join("Dearer", price=[0, 1000]), join("Unpriced", price=None)
    join("Free")
    is_mended = False

    def respond(model, messages):
        fails = messages[0]["content"] == calls[0][1] and not is_mended
        return Response({}, 400) if fails else completion()

    with provider(respond) as calls:
        for _ in range(2):
            failed = run_on(0, status=1)["failed"]
            # The first question fails, and three more show that the rest would not fit.
            assert (len(calls), others, entrants()) == (4, ([], []), {"reference", "Free"})
        causes = ("would not finish", "would cost at least", "needs its price")
        assert all(cause in failure for cause, failure in zip(causes, failed, strict=True))
        is_mended = True
        configure(dollars_a_round=10)
        run_moved(1)
    assert len(calls) - 1 == costs()["Dear"] == QUESTIONS


def test_what_an_earlier_release_spent_counts():
    publish(day(0))
    start(dollars_a_round=10.5)
    (logs := LEAGUE / "logs" / str(day(0))).mkdir(parents=True)
    shutil.copy(ROOT / "tests" / "fixtures" / "format-4" / "spent.txt", logs)
    join("Dearer", price=[0, 200])
    assert "would cost at least $1.20" in run_on(0, status=1)["failed"][0]
    configure(dollars_a_round=11.5)
    assert run_on(0)["failed"] == []


def test_what_is_paid_for_is_read_when_the_money_is_used_up(provider):
    publish(day(0))
    start(questions=3)
    # One question takes two calls and stays unanswered, so each run asks again.
    join_mock("Model", count_errors=True)

    def respond(model, messages):
        return completion("Hm." if messages[0]["content"] == calls[0][1] else None)

    with provider(respond) as calls:
        missed = run_on(0, status=1)["failed"]
        configure(dollars_a_round=0)
        assert (run_moved(), len(calls), len(payments())) == (missed, 4, 4)
        configure(task="zero_shot")
        assert ("within the cap" in run_moved()[0], len(calls)) == (True, 4)
        configure(task="context")
        # That the replies are lost shows only when a question is asked.
        shutil.rmtree(next(LEAGUE.glob("logs/*/replies/*/generate")))
        assert ("within the cap" in run_moved()[0], len(calls)) == (True, 6)
    assert kept_files()
    run_on(7, status=1)
    assert not kept_files()


def test_the_league_from_news_and_the_report_agree_on_a_calls_cost(provider, small_set):
    model = "openai-api/anthropic/claude-sonnet-4-5"
    usage = {
        "prompt_tokens": 7000,
        "prompt_tokens_details": {"cached_tokens": 4000, "cache_write_tokens": 2000},
        # As from some providers, the reasoning is only in the total.
        "completion_tokens": 100,
        "completion_tokens_details": {"reasoning_tokens": 400},
        "total_tokens": 7500,
    }
    publish(day(0))
    start(questions=1)
    join("Model", model=model, price=None)
    news = write_rows("news.jsonl", [{"text": "It served 5,000 ships.", "date": "2025-11-02"}])
    options = ("--cutoff", "2025-08-31", "--until", "2026-01-31", "--out", "q.jsonl", "--json")
    sweep = ("sweep", "--model", model, "--questions", small_set, "--quantiles", "--json")
    with provider(lambda *_: completion(usage=usage), "ANTHROPIC"):
        run_on(0)
        drafting = quantsight("questions", "from-news", news, "--model", model, *options)
        quantsight(*sweep, "--limit", 2)
    (estimate,) = quantsight(*sweep, "--dry-run").json["estimates"]
    (reported,) = load_results(LEAGUE / "logs")["cost"]
    found = [costs()["Model"], json.loads(drafting.out)["dollars"], reported]
    dollars = (1000 * 3 + 4000 * 0.3 + 2000 * 3.75 + 500 * 15) / 10**6
    assert found == pytest.approx([dollars] * 3)
    assert estimate["dollars"] == pytest.approx([dollars * 6] * 2, abs=0.001)


@pytest.fixture
def skip(monkeypatch):
    """Move the clock of timeouts on by some minutes, so that no test waits or depends on speed."""
    real, skipped = time.monotonic, []
    monkeypatch.setattr(time, "monotonic", lambda: real() + 60 * sum(skipped))
    return skipped.append


def trickle(skip, minutes, paid=0):
    """Send blanks, and let the minutes pass once so many calls are paid for."""
    for _ in range(3000):
        yield b" "
        if minutes and len(payments()) >= paid:
            minutes = skip(minutes)
        time.sleep(0.02)


def test_entrants_that_hang_hold_up_no_other(provider, skip):
    publish(day(0))
    start(questions=3)
    for name in ("Silent", "Trickling", "Busy"):
        join_mock(name)
    join("Healthy")

    def respond(model, messages):
        """Hang for just over a quarter of the default time."""
        if model == "Trickling":
            return trickle(skip, 61)
        threading.Timer(0.2, skip, [61]).start()
        return Response({}, 429, {"Retry-After": 60}) if model == "Busy" else None

    with provider(respond):
        failed = run_on(0, status=1)["failed"]
    assert entrants() == {"reference", "Healthy"}
    assert ["ran out of time" in failure for failure in failed] == [True] * 3


@pytest.mark.parametrize("count_errors", [False, True])
def test_a_question_that_hangs_is_unanswered_only_if_errors_count(provider, skip, count_errors):
    publish(day(0))
    start(questions=3, minutes_a_run=20)
    join_mock("Stuck", count_errors=count_errors)

    def respond(model, messages):
        if len(calls) > 1:
            return completion()
        skip(3)
        return trickle(skip, 18, paid=2)

    with provider(respond) as calls:
        assert ("2 of 3" in run_on(0, status=1)["failed"][0]) == count_errors
        assert (costs(), len(calls)) == ({"Stuck": 2} if count_errors else {}, 3)
        assert (run_moved(), costs(), len(calls)) == ([], {"Stuck": 3}, 4)


def test_a_slow_entrant_gets_the_time_and_money_that_others_leave(provider, skip):
    publish(day(0))
    start(questions=4, dollars_a_round=7.5, minutes_a_run=60)
    join_mock("Slow")
    join_mock("Late")
    join("Quick")
    # After three calls, too little of the first 20 minutes is left for a fourth.
    with provider(lambda model, _: skip(6 * (model == "Slow")) or completion()) as calls:
        (failure,) = run_on(0, status=1)["failed"]
    assert failure.startswith("Entrant Late: it would not finish")
    assert [name for name, _ in calls] == ["Slow"] * 3 + ["Late"] * 3 + ["Slow"]
    assert costs() == {"Slow": 4, "Quick": 0}


def test_a_hang_ends_before_the_deadline_with_many_questions_unasked(provider, skip):
    publish(day(0))
    start(questions=24, days_to_enter=0)
    join_mock("Hardy", count_errors=True)

    def respond(model, messages):
        return completion() if len(calls) < 3 else trickle(skip, 19)

    with provider(respond) as calls, time_machine.travel(midnight(day(1)) - timedelta(minutes=20)):
        assert "answers 2 of 24" in quantsight("league", "run", LEAGUE).err
    assert (costs(), len(calls)) == ({"Hardy": 2}, 3)


def test_no_call_is_paid_twice_after_kills_and_clones_or_by_two_runs(provider, monkeypatch):
    publish(utc_today(), since=utc_today() - timedelta(days=200))
    start(questions=3)
    join_mock("First", task="agentic")
    join_mock("Second")
    git("init", LEAGUE)
    answered, held, allowed, home = Counter(), [], 0, Path.cwd()

    def respond(model, messages):
        """The first model searches, refuses and then answers."""
        if answered.total() >= allowed:
            return held.append(model)
        answered[model, messages[0]["content"], len(messages)] += 1
        if model == "First" and len(messages) == 1:
            search = {"name": "search_articles", "arguments": '{"query": "ships"}'}
            return completion(
                "So.", tool_calls=[{"id": "1", "type": "function", "function": search}]
            )
        return completion("No.", finish="content_filter") if len(messages) == 3 else completion()

    def kill_and_clone(is_time, is_fresh=False):
        held.clear()
        with running_apart(is_fresh) as process:
            give_up = time.monotonic() + 120
            while not is_time() and process.is_alive() and time.monotonic() < give_up:
                time.sleep(0.001)
        assert is_time()
        assert not any(KEY.encode() in path.read_bytes() for path in kept_files())
        git("-C", LEAGUE, "add", "--all")
        git("-C", LEAGUE, "commit", "--allow-empty", "--message", "Run")
        elsewhere = home / str(process.pid)
        git("clone", LEAGUE, elsewhere / LEAGUE)
        monkeypatch.chdir(elsewhere)
        for name in ("QUANTSIGHT_CACHE", "QUANTSIGHT_DATA", "XDG_DATA_HOME", "INSPECT_CACHE_DIR"):
            monkeypatch.setenv(name, str(elsewhere / name))

    with provider(respond):
        kill_and_clone((LEAGUE / "rounds").exists)  # While the round opens
        allowed = 5
        kill_and_clone(lambda: held, is_fresh=True)  # Within the second question
        # This machine's index finds other passages, and the kill tore a payment and a log.
        (corpus,), (spent,) = LEAGUE.glob("rounds/*/corpus.jsonl"), LEAGUE.glob("logs/*/spent.txt")
        corpus.write_text(corpus.read_text().replace('"text": "', '"text": "Other. '))
        spent.write_text("\n".join(["", payments()[0][:20], *payments()[1:]]))
        (log,) = LEAGUE.glob("logs/*/*/*.eval")
        log.write_bytes(log.read_bytes()[:100])
        allowed = 9
        kill_and_clone(lambda: held)  # Between the entrants, before the second's first reply
        allowed = 99
        kill_and_clone(lambda: sum("Second" in line for line in payments()) == 3)  # After the last
        with running_apart() as other:
            assert quantsight("league", "run", LEAGUE).status == 0
            other.join(120)
        assert other.exitcode == 0
    assert (list(answered.values()), costs()) == ([1] * 12, {"First": 9, "Second": 3})
    assert load_results(LEAGUE)["answered"].tolist() == [1] * 9
    assert (quantsight("league", "verify", LEAGUE).status, kept_files()) == (0, [])


def test_a_replay_of_yesterday_never_searches_the_web():
    publish(day(0))
    start()
    join("Searcher", task="agentic", web_search=True)
    assert "could find the outcomes of a replayed" in on(1, "run", "--replay", day(0)).err
