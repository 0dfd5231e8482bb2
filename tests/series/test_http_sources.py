"""Sources that are declared with `[http]`, read from a local server."""

import gzip
import json
import socket
import time
from datetime import UTC, date, datetime, timedelta
from email.utils import format_datetime
from pathlib import Path
from threading import Barrier
from urllib.parse import parse_qsl, urlsplit

import pandas as pd
import pytest
import time_machine
from helpers import quantsight, read_rows
from series_helpers import (
    WINDOW,
    built,
    declare,
    from_series,
    resolved_on,
    ships_csv,
    stored_answers,
)
from servers import Response, serving

from quantsight_tasks.errors import UserError
from quantsight_tasks.series import client
from quantsight_tasks.series.declaration import load_source

SNAPSHOTS = Path("user-data/snapshots/harbours")
ONE_PORT = {"ports": ["Aldport"]}
DAILY = 'period = "day"'


class Publisher:
    """Answers with `reply`, which may be a function of the query, and notes each request."""

    def __init__(self):
        self.reply, self.requests = ships_csv("2025-06-30", **ONE_PORT), []

    def __call__(self, request):
        self.requests.append(request)
        query = dict(parse_qsl(urlsplit(request.path).query))
        reply = self.reply(query) if callable(self.reply) else self.reply
        return reply.encode() if isinstance(reply, str) else reply

    def declare(self, measure="", source="", http="", file="ships.csv", path="/ships", **options):
        table = f"[http]\nfiles = {{ \"{file}\" = '{self.url}{path}' }}\n{http}"
        return declare(f'file = "{file}"\n{measure}', f"{source}\n{table}", **options)


@pytest.fixture
def waits(monkeypatch):
    """Note the client's waits, and skip them."""
    noted = []

    class Clock:
        monotonic = staticmethod(lambda: time.monotonic() + sum(noted))
        sleep = staticmethod(lambda seconds: seconds > 0.5 and noted.append(round(seconds)))

    monkeypatch.setattr(client, "time", Clock)
    return noted


@pytest.fixture
def publisher(waits):
    publisher = Publisher()
    with serving(publisher) as publisher.url:
        publisher.declare()
        yield publisher


def on(day):
    return time_machine.travel(f"{day}T12:00:00+00:00")


def check(day="2025-08-01", *options):
    with on(day):
        arguments = ("--catalogue", "mine", "--source", "harbours", "--json", *options)
        done = quantsight("sources", "check", *arguments)
    (source,) = json.loads(done.out)["sources"]
    assert done.status == (source["status"] in ("stale", "unreadable"))
    return source


def ask(day="2025-08-01", until="2025-08-31"):
    with on(day):
        return built("--open", "--until", until)


def in_turn(*replies):
    remaining = list(replies)
    return lambda query: remaining.pop(0)


def days_csv(last, partial=None):
    days = pd.date_range("2025-05-01", last)
    values = 500 + days.day_of_year % 17
    table = pd.DataFrame({"date": days, "port": "Aldport", "value": values})
    table.loc[table.index[-1], "value"] = partial or values[-1]
    return table.to_csv(index=False)


def test_the_check_prints_the_last_figure_and_its_age(publisher):
    (last,) = check()["measures"]
    assert (last["period_end"], last["value"]) == ("2025-06-30", 129)
    assert (last["age_days"], last["lag_days"], last["next_due"]) == (32, 20, "2025-08-20")
    assert [check(day)["status"] for day in ("2025-08-27", "2025-08-28")] == ["fresh", "stale"]
    with on("2025-08-28"):
        done = quantsight("sources", "check", "--catalogue", "mine", "--source", "harbours")
    assert "harbours stale 2025-06-30 129 ships 59 20" in " ".join(done.out.split())
    assert "was due on 2025-08-20" in done.out and done.status == 1


def test_a_source_is_not_stale_out_of_its_season_or_when_nobody_renews_it(publisher):
    publisher.declare("months_asked = [5, 6]")
    assert check("2026-03-01")["status"] == "fresh"
    publisher.declare(source="renewable = false")
    assert check("2026-03-01")["status"] == "not renewed"


def test_a_measure_with_no_figure_fails_the_check(publisher):
    publisher.declare('where = { port = "Nowhere" }')
    assert "no whole period has a figure for measure ships" in check()["failure"]


def test_each_series_that_a_declaration_names_is_checked(publisher):
    publisher.declare('names.port = { Aldport = "Aldport", Brimsea = "Brimsea Quay" }')
    assert check()["failure"] == "no whole period has a figure for Brimsea Quay"
    publisher.reply += "2025-03-31,Brimsea,200\n"
    assert check()["failure"].startswith("the next figure of harbours.ships-brimsea-quay was due")


def test_the_request_names_us_and_fills_in_its_days(publisher, monkeypatch):
    monkeypatch.setenv("QUANTSIGHT_CONTACT", "board@example.org")
    path = '/ships?from={start}&to={today:%Y%m%d}&only={"port":"A"}'
    publisher.declare(http="history_days = 31", path=path)
    check()
    (request,) = publisher.requests
    query = dict(parse_qsl(urlsplit(request.path).query))
    assert query == {"from": "2025-07-01", "to": "20250801", "only": '{"port":"A"}'}
    agent = request.headers["User-Agent"]
    assert agent.startswith("quantsight-tasks/") and "board@example.org" in agent


def test_sources_on_one_host_keep_to_its_rate(publisher, waits):
    for name in ("harbours", "docks", "piers"):
        publisher.declare(http="requests_per_minute = 4", name=name)
    with on("2025-07-31"):
        done = from_series(
            "--open", "--until", "2025-08-31", sources=("harbours", "docks", "piers")
        )
    assert done.json["questions"] == 3
    assert waits == [15, 15]


def test_hosts_are_read_side_by_side(publisher):
    both = Barrier(2, timeout=20)
    publisher.reply = lambda query: (both.wait(), ships_csv("2025-06-30"))[1]
    publisher.url = publisher.url.replace("127.0.0.1", "localhost")
    publisher.declare(name="docks")
    with on("2025-07-31"):
        done = from_series("--open", "--until", "2025-08-31", sources=("harbours", "docks"))
    assert done.json["failed"] == []


@pytest.mark.parametrize("status", [202, 429, 503])
def test_a_busy_server_is_asked_again_when_it_says(publisher, waits, status):
    then = format_datetime(datetime(2025, 8, 1, 12, 0, 40, tzinfo=UTC), usegmt=True)
    busy = [Response(b"", status, {"Retry-After": asked}) for asked in ("30", then)]
    publisher.reply = in_turn(*busy, publisher.reply)
    assert check()["status"] == "fresh"
    assert waits == [30, pytest.approx(38, abs=2)]


def test_a_long_wait_is_not_waited_and_the_host_is_left_alone(publisher, waits):
    publisher.reply = Response(b"", 429, {"Retry-After": "3600"})
    publisher.declare(name="docks")
    done = from_series("--open", "--due-within", 60, sources=("harbours", "docks"))
    assert done.err.count("no more requests in the next 60 minutes") == 2
    assert (len(publisher.requests), waits) == (1, [])


@pytest.mark.parametrize(
    ("reply", "tries", "cause"),
    [
        (Response(b"gone", 404), 1, "127.0.0.1 answered 404"),
        (Response(b"", 500), 3, "answered 500"),
        (b"", 3, "empty reply"),
        (b"\n<!DOCTYPE html><html>Checking your browser", 1, "a web page"),
        (Response(b"date,port,value\n2025-05,A,1", headers={"Content-Length": 99}), 3, "complete"),
        (Response(b"1" * 2_000_001), 1, "limit of 2 MB"),
        (
            Response(gzip.compress(b"1" * 2_000_001), headers={"Content-Encoding": "gzip"}),
            1,
            "2 MB",
        ),
    ],
    ids=["missing", "failing", "empty", "page", "cut", "large", "large once unzipped"],
)
def test_a_reply_that_is_not_the_file_is_refused(publisher, monkeypatch, reply, tries, cause):
    monkeypatch.setattr(client, "MAX_BYTES", 2_000_000)
    publisher.declare(path="/ships?key=secret")
    publisher.reply = reply
    failure = check()["failure"]
    assert cause in failure and "secret" not in failure
    assert len(publisher.requests) == tries and not SNAPSHOTS.exists()


def test_a_silent_server_times_out(publisher, monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        publisher.url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        publisher.declare()
        assert "timed out" in check()["failure"]


ROWS = [
    {"date": str(end), "port": "Aldport", "value": 100 + n}
    for n, end in enumerate(pd.date_range("2023-01-31", "2025-06-30", freq="ME").date)
]


def rows_from(start):
    return ROWS[int(start) : int(start) + 8]


def by_flag(query):
    start = int(query.get("skip", 0))
    return {"rows": rows_from(start), "more": start + 8 < len(ROWS)}


def by_link(query):
    start = int(query.get("skip", 0))
    return {"rows": rows_from(start), "next": f"?skip={start + 8}" if start < 24 else None}


def by_number(query):
    return {"rows": rows_from(8 * int(query.get("page", 1)) - 8), "total": len(ROWS)}


FLAG = 'rows = "rows", offset = "skip", more = "more"'
LINK = 'rows = "rows", next = "next"'
NUMBER = 'rows = "rows", page = "page", total = "total"'


def paged(publisher, paging, reply):
    records = 'records = "rows"' if "rows" in paging else ""
    publisher.declare(
        records, http=f"paging = {{ {paging} }}", file="ships.json", path="/?limit=99"
    )
    publisher.reply = reply
    return check()


@pytest.mark.parametrize(
    ("paging", "reply", "requests"),
    [
        ('offset = "$offset"', lambda query: rows_from(query.get("$offset", 0)), 5),
        (FLAG, by_flag, 4),
        (LINK, by_link, 4),
        (NUMBER, by_number, 4),
    ],
)
def test_pages_are_joined_although_the_server_caps_their_size(publisher, paging, reply, requests):
    assert paged(publisher, paging, reply)["measures"][0]["value"] == 129
    (stored,) = SNAPSHOTS.glob("*/ships.json.gz")
    stored = json.loads(gzip.decompress(stored.read_bytes()))
    assert (stored["rows"] if "rows" in paging else stored) == ROWS
    assert len(publisher.requests) == requests


@pytest.mark.parametrize(
    ("paging", "reply", "cause"),
    [
        ('offset = "skip"', lambda query: ROWS[:8], "repeats the one before"),
        (FLAG, in_turn(by_flag({}), {"rows": []}), "page 2 has no rows"),
        (FLAG, in_turn(by_flag({}), {"error": {"code": 429}}), "reports an error"),
        (FLAG, in_turn(by_flag({}), b'{"rows": [{"da'), "cut short"),
        (FLAG, {"features": ROWS}, "no list at rows"),
        (LINK, {"rows": ROWS[:8], "next": "http://localhost/"}, "another host"),
        (NUMBER, {"rows": ROWS}, "no count at total"),
        (f'{LINK}, total = "total"', {"rows": ROWS[:8], "total": 30}, "8 rows came"),
        (NUMBER, in_turn(by_number({}), {"rows": ROWS[9:], "total": 29}), "changed while"),
    ],
)
def test_a_missing_page_is_never_passed_over(publisher, paging, reply, cause):
    assert cause in paged(publisher, paging, reply)["failure"]
    assert not SNAPSHOTS.exists()


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('files = { "../ships.csv" = "https://ships.test/" }', "should match pattern"),
        ('files = { "ships.csv" = "file:///ships.csv" }', "must start with https://"),
        ('files = { "ships.csv" = "https://ships.test/{year}" }', "but not {year}"),
        ('files = { "a.json" = "https://ships.test/" }\npaging = { rows = "a" }', "one of offset"),
        ('files = { "a.json" = "https://ships.test/" }\npaging = { next = "a[" }', "jmespath"),
    ],
)
def test_a_wrong_table_is_told_what_is_wrong(table, cause):
    with pytest.raises(UserError) as error:
        load_source(declare(source=f"[http]\n{table}"))
    assert cause in str(error.value)


@pytest.mark.parametrize(("lag", "last"), [(0, "2025-07-31"), (1, "2025-07-31"), (3, "2025-07-29")])
def test_a_day_that_may_be_filling_is_not_a_figure(publisher, lag, last):
    publisher.declare(DAILY, lag_days=lag)
    publisher.reply = days_csv("2025-08-01", partial=77)
    assert check()["measures"][0]["period_end"] == last
    assert not any(" 77 " in question.background for question in ask())


def test_a_figure_that_is_set_ahead_needs_no_later_change(publisher):
    publisher.declare(f"{DAILY}\nset_ahead = true", lag_days=1)
    publisher.reply = days_csv("2025-08-02")
    ends = [check(day)["measures"][0]["period_end"] for day in ("2025-08-02", "2025-08-03")]
    assert ends == ["2025-08-01", "2025-08-02"]


def test_a_server_that_stops_with_a_partial_figure_resolves_nothing(publisher):
    publisher.declare(DAILY, lag_days=1)
    publisher.reply = days_csv("2025-08-01")
    ask(until="2025-08-02")
    publisher.reply = days_csv("2025-08-02", partial=499)
    check("2025-08-02")
    assert resolved_on("2025-08-09").json["pending"] == 1
    publisher.reply = days_csv("2025-08-09")
    resolved_on("2025-08-10")
    assert stored_answers() == {"2025-08-02": 510}


def test_the_first_snapshot_from_the_due_day_on_gives_the_outcome(publisher):
    publisher.declare(DAILY, "revised = true", lag_days=2)
    publisher.reply = days_csv("2025-08-01")
    ask(until="2025-08-02")
    for day, value in [("2025-08-03", 503), ("2025-08-04", 504), ("2025-08-05", 505)]:
        publisher.reply = days_csv(day).replace("08-02,Aldport,510", f"08-02,Aldport,{value}")
        check(day)
    publisher.reply = Response(status=404)
    done = resolved_on("2025-09-01")
    assert stored_answers() == {"2025-08-02": 504} and "Only the earlier snapshots" in done.err
    assert "127.0.0.1@2025-08-04T12:00" in read_rows("set/outcomes.jsonl")[0]["source"]


def test_a_damaged_snapshot_is_not_passed_over_for_a_later_release(publisher):
    publisher.declare(DAILY, lag_days=1)
    publisher.reply = days_csv("2025-08-01")
    ask(until="2025-08-02")
    publisher.reply = days_csv("2025-08-03")
    check("2025-08-03")
    (file,) = SNAPSHOTS.glob("2025-08-03*/ships.csv.gz")
    file.write_bytes(gzip.compress(days_csv("2025-08-02", partial=505).encode()))
    done = resolved_on("2025-08-05")
    assert stored_answers() == {} and "has changed since it was downloaded" in done.err


def test_a_set_is_resolved_from_its_old_url_and_its_mended_one(publisher):
    publisher.declare(DAILY, lag_days=1)
    publisher.reply = days_csv("2025-08-01")
    ask(until="2025-08-03")
    publisher.reply = days_csv("2025-08-02", partial=505)
    check("2025-08-03")
    publisher.declare(DAILY, lag_days=1, path="/v2/ships")
    publisher.reply = days_csv("2025-08-08")
    resolved_on("2025-08-09")
    assert stored_answers() == {"2025-08-02": 505, "2025-08-03": 511}


def closed_set(*options):
    with on("2026-02-25"):
        questions = built("--cutoff", "2025-08-15", "--per-series", 9, *options)
    (question,) = {question.background: question for question in questions}.values()
    return questions, question, read_rows("set/corpus.jsonl")


def is_refused_as_revised():
    with on("2026-02-25"):
        done = from_series("--cutoff", "2025-08-15", out="refused")
    return done.status and "harbours. --allow-revised keeps" in " ".join(done.err.split())


def test_a_snapshot_shows_what_was_known_and_without_one_the_series_is_left_out(publisher):
    publisher.declare(source="revised = true")
    check("2025-08-16")
    publisher.reply = ships_csv("2026-02-28", revision=500, **ONE_PORT)
    assert is_refused_as_revised()
    every, question, bulletins = closed_set("--allow-revised")
    assert max(one.resolution_date for one in every) == date(2026, 1, 31)
    assert question.history_revised and "was 629 " in question.background
    assert all(one["text"].endswith("may include later revisions.") for one in bulletins)

    publisher.reply, later = ships_csv("2025-06-30", **ONE_PORT), publisher.reply
    check("2025-08-15")
    publisher.reply = later
    for options in [(), ("--data-dir", "user-data")]:
        _, question, bulletins = closed_set(*options)
        assert not question.history_revised and "was 129 " in question.background
        assert not any("revisions" in one["text"] for one in bulletins)

    publisher.declare(source="revised = true", path="/another-harbour")
    assert is_refused_as_revised()
    former = f'former_urls = ["{publisher.url}/ships"]'
    publisher.declare(source="revised = true", http=former, path="/v2/ships")
    assert "was 129 " in closed_set()[1].background


@pytest.mark.parametrize(("day", "latest"), [("2025-07-10", "129"), ("2025-08-15", "128")])
def test_only_a_snapshot_of_the_cutoff_day_shows_that_a_figure_was_late(publisher, day, latest):
    publisher.reply = ships_csv("2025-05-31", **ONE_PORT)
    check(day)
    publisher.reply = ships_csv("2026-02-28", **ONE_PORT)
    assert f"was {latest} " in closed_set()[1].background


def test_a_revised_snapshot_is_not_topped_up_and_one_far_behind_is_not_used(publisher):
    publisher.declare(source="revised = true")
    later = ships_csv("2026-02-28", revision=500, **ONE_PORT)
    publisher.reply = in_turn(ships_csv("2025-04-30", **ONE_PORT), later)
    check("2025-06-10")
    assert is_refused_as_revised()
    publisher.reply = in_turn(ships_csv("2025-05-31", **ONE_PORT), later)
    check("2025-07-10")
    _, question, _ = closed_set()
    assert "was 128 " in question.background and not question.history_revised


def test_a_new_url_alone_does_not_finish_a_partial_figure(publisher):
    publisher.declare(DAILY, lag_days=1)
    publisher.reply = days_csv("2025-08-02", partial=499)
    check("2025-08-02")
    publisher.declare(DAILY, http=f'former_urls = ["{publisher.url}/ships"]', path="/2", lag_days=1)
    assert check("2025-08-05")["measures"][0]["period_end"] == "2025-08-01"


def test_a_stalled_list_of_events_gets_no_zeros_from_another_url(publisher):
    files = "".join(f"'{port}.csv' = '{publisher.url}/?port={port}'\n" for port in "AB")
    keys = 'file = "*.csv"\naggregate = "sum"\ngaps = "zero"\nnames.port = { A = "A", B = "B" }'
    declare(keys, f"[http.files]\n{files}", lag_days=2)
    for day in ("2025-07-20", "2025-08-05"):
        lasts = {"A": "2025-07-20", "B": day}
        replies = {port: days_csv(last).replace("Aldport", port) for port, last in lasts.items()}
        publisher.reply = in_turn(*replies.values())
        (last,) = check(day)["measures"]
    assert (last["series"], last["period_end"]) == ("harbours.ships-a", "2025-06-30")


def test_snapshots_are_kept_apart_from_the_cache_and_never_replaced(publisher, monkeypatch):
    monkeypatch.setenv("QUANTSIGHT_CACHE", "cache")
    replies = [publisher.reply] * 3 + [ships_csv("2025-06-30", revision=1)]
    publisher.reply = in_turn(*replies)
    for hours in (0, 1, 24, 25):
        with time_machine.travel(datetime(2025, 8, 1, tzinfo=UTC) + timedelta(hours=hours)):
            quantsight("sources", "check", "--catalogue", "mine", "--source", "harbours")
    files = sorted(SNAPSHOTS.glob("*/ships.csv.gz"))
    assert [file.parent.name[8:13] for file in files] == ["01T00", "02T00", "02T01"]
    assert [gzip.decompress(file.read_bytes()).decode() for file in files] == replies[1:]
    assert not Path("cache").exists()


def test_a_folder_of_files_is_read_without_any_request(publisher):
    Path("data/harbours").mkdir(parents=True)
    Path("data/harbours/ships.csv").write_text(ships_csv())
    assert len(built(*WINDOW, "--data-dir", "data")) == 8 and publisher.requests == []
