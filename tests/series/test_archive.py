"""Downloads are kept as snapshots, which show what a server said on each day."""

import gzip
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pandas as pd
import pytest
import time_machine
from helpers import quantsight, read_rows
from series_helpers import (
    ONE_PORT,
    SNAPSHOTS,
    WINDOW,
    built,
    check,
    declare,
    from_series,
    in_turn,
    on,
    resolved_on,
    ships_csv,
    stored_answers,
)
from servers import Response

DAILY = 'period = "day"'


def ask(day="2025-08-01", until="2025-08-31"):
    with on(day):
        return built("--open", "--until", until)


def days_csv(last, partial=None):
    days = pd.date_range("2025-05-01", last)
    values = 500 + days.day_of_year % 17
    table = pd.DataFrame({"date": days, "port": "Aldport", "value": values})
    table.loc[table.index[-1], "value"] = partial or values[-1]
    return table.to_csv(index=False)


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
