"""Requests to a local server: their rates, their retries and their pages."""

import gzip
import json
import socket
from datetime import UTC, datetime
from email.utils import format_datetime
from threading import Barrier
from urllib.parse import parse_qsl, urlsplit

import pandas as pd
import pytest
from series_helpers import (
    SNAPSHOTS,
    check,
    from_series,
    in_turn,
    on,
    ships_csv,
)
from servers import Response

from quantsight_tasks.series import client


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
