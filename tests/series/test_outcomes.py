"""A figure that was part-filled or carried forward is not stored, and a sound one is."""

import json
import os
import shutil
from datetime import date, timedelta
from pathlib import Path

import pandas as pd
import pytest
import time_machine
from helpers import ROOT, read_rows
from series_helpers import built, commit, declare, resolved_on, stored_answers
from servers import serving

from quantsight_tasks.sets.rounds import midnight

WEEKS = 'period = "week"\nweekday = "Sunday"'
PAST = [1000 + 23 * (number * 5 % 11) for number in range(40)]
# The last whole week ends on 3 August. The next is under way at the cutoff, and is not asked.
CUTOFF, ASKED, DUE = "2025-08-06", "2025-08-17", "2025-08-20"
TABLE = ("--table", "ships.csv", "--date", "date", "--value", "value", "--by", "port")
EVERY_WAY = pytest.mark.parametrize("board", ["folder", "http", "table", "git"], indirect=True)
NO_HISTORY = pytest.mark.parametrize("board", ["folder", "http", "table"], indirect=True)
FOLDER = pytest.mark.parametrize("board", ["folder"], indirect=True)


def weekly(*later, past=PAST, port="Aldport"):
    first = date(2025, 8, 3) - timedelta(weeks=len(past) - 1)
    figures = enumerate([*past, *later])
    return "".join(f"{first + timedelta(weeks=n)},{port},{value}\n" for n, value in figures)


class Board:
    """Publishes in one of four ways. No file keeps its time, and no snapshot is kept."""

    def __init__(self, way):
        self.way, self.header, self.text = way, "date,port,value", ""
        self.file = Path("ships.csv" if way == "table" else "mine/harbours/ships.csv")

    def publish(self, day, rows):
        self.text = f"{self.header}\n{rows}"
        if self.way == "git":
            commit("board", day, {"ships.csv": self.text})

    def refresh(self, day):
        shutil.rmtree("user-data", ignore_errors=True)
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.write_text(self.text)
        os.utime(self.file, (midnight(date.fromisoformat(day)).timestamp(),) * 2)

    def ask(self, rows, until=ASKED, measure=WEEKS):
        places = {
            "http": f'[http]\nfiles = {{ "ships.csv" = "{self.url}/ships.csv" }}',
            "git": '[git]\nrepository = "../board"\nfiles = ["ships.csv"]',
        }
        declare(measure, places.get(self.way, ""), lag_days=3)
        self.publish(CUTOFF, rows)
        self.refresh(CUTOFF)
        with time_machine.travel(f"{CUTOFF}T12:00:00+00:00"):
            if self.way != "table":
                return built("--open", "--until", until)
            words = ("--subject", "ships", "--unit", "ships", "--lag-days", 3, "--dated-by", "end")
            return built(*TABLE, *words, "--open", "--until", until, sources=())

    def resolve(self, day, rows=None):
        if rows:
            self.publish(day, rows)
        self.refresh(day)
        return resolved_on(day)


@pytest.fixture
def board(request):
    board = Board(request.param)
    with serving(lambda request: board.text.encode()) as board.url:
        yield board


@EVERY_WAY
def test_a_part_filled_figure_that_nobody_saw_in_time_waits_for_the_whole_one(board):
    board.ask(weekly())
    board.publish("2025-08-13", weekly(1100, 448))
    for day in ("2025-08-25", "2025-08-26"):
        assert board.resolve(day).json["pending"] == 1
    board.resolve("2025-08-27", weekly(1100, 1020))
    assert stored_answers() == {ASKED: 1020}
    assert not Path("set/looks.jsonl").exists()


@EVERY_WAY
def test_a_figure_seen_before_its_period_ended_waits_whatever_else_in_its_file_changes(board):
    board.ask(weekly())
    board.resolve(ASKED, weekly(1100, 1010))
    others = weekly(1, 2, 3, port="Brimsea")
    done = board.resolve("2025-08-28", (weekly(1100, 1010) + others).replace("\n", "\r\n"))
    assert done.json["pending"] == 1 and "part-filled" in done.err
    board.resolve("2025-08-29", weekly(1100, 1010, 600))
    assert stored_answers() == {ASKED: 1010}


@NO_HISTORY
def test_a_series_that_was_filling_when_asked_needs_a_sign_of_life(board):
    board.ask(weekly(400))
    board.publish("2025-08-16", weekly(1100, 1010))
    assert board.resolve("2025-08-25").json["pending"] == 1
    board.resolve("2025-08-26", weekly(1100, 1170))
    assert stored_answers() == {ASKED: 1170}


@EVERY_WAY
def test_a_sound_source_is_resolved_by_one_late_reading_of_its_newest_period(board):
    board.ask(weekly())
    board.resolve("2025-09-10", weekly(1100, 1020))
    assert stored_answers() == {ASKED: 1020}


@EVERY_WAY
def test_a_low_figure_waits_although_it_came_after_its_period(board):
    board.ask(weekly())
    board.resolve("2025-08-18", weekly(1100))
    for day, figure in [(DUE, 448), ("2025-08-21", 449), ("2025-08-22", 820)]:
        assert board.resolve(day, weekly(1100, figure)).json["pending"] == 1
    board.resolve("2025-08-27", weekly(1100, 1020, 1090))
    assert stored_answers() == {ASKED: 1020}


@pytest.mark.parametrize("board", ["git"], indirect=True)
def test_a_late_commit_of_a_filling_series_does_not_vouch_for_a_low_figure(board):
    board.ask(weekly())
    board.publish("2025-08-12", weekly(1100, 200))
    assert board.resolve(DUE, weekly(1100, 820)).json["pending"] == 1


@FOLDER
@pytest.mark.parametrize(("after", "stored"), [(0, {}), (820, {}), (300, {ASKED: 820})])
def test_only_a_real_later_figure_shows_that_a_period_is_over(board, after, stored):
    board.ask(weekly())
    board.resolve("2025-08-28", weekly(1100, 820, after))
    assert stored_answers() == stored


@FOLDER
def test_a_figure_inside_a_wide_reference_waits_if_it_is_far_below_the_last_ones(board):
    past = [3000, 300, 2500, 200, 1800, 350] * 5 + PAST[:7]
    (question,) = board.ask(weekly(past=past))
    assert question.reference_lower < 820
    assert board.resolve(DUE, weekly(1100, 820, past=past)).json["pending"] == 1


@FOLDER
def test_a_figure_that_flickers_is_not_new(board):
    board.ask(weekly())
    for day, rows in [(ASKED, weekly(1100, 1010)), ("2025-08-18", weekly(1100))]:
        board.resolve(day, rows)
    assert board.resolve(DUE, weekly(1100, 1010)).json["pending"] == 1


@FOLDER
def test_a_stalled_figure_is_held_and_never_voided(board):
    board.ask(weekly())
    board.resolve(ASKED, weekly(1100, 1010))
    for day in ("2026-03-01", "2026-03-02"):
        assert (board.resolve(day).json["held"], stored_answers()) == (1, {})


@FOLDER
@pytest.mark.parametrize(("looks", "stored"), [([], 1), ([ASKED], 0)])
def test_a_sum_with_all_its_days_counts_unless_its_last_was_seen_filling(board, looks, stored):
    def daily(last):
        days = pd.date_range("2025-01-06", last)
        return "".join(f"{day:%F},Aldport,{150 + day.day_of_year * 7 % 31}\n" for day in days)

    board.ask(daily("2025-08-05"), measure=f'{WEEKS}\naggregate = "sum"')
    board.publish(ASKED, daily(ASKED))
    for day in looks:
        board.resolve(day)
    assert board.resolve(DUE).json["resolved"] == stored
    assert board.resolve("2025-08-21", daily("2025-08-18")).json["resolved"] == 1


@FOLDER
def test_a_far_out_figure_that_is_withdrawn_is_not_confirmed(board):
    board.ask(weekly())
    board.resolve(DUE, weekly(1100, 9000))
    for day in ("2025-08-21", "2025-08-22"):
        assert board.resolve(day, weekly(1100)).json["held"] == 1


@FOLDER
@pytest.mark.parametrize("line", ["{", json.dumps({"format": 2, "target": "a", "looks": []})])
def test_a_damaged_record_of_looks_is_named_and_left_alone(board, line):
    board.ask(weekly())
    Path("set/looks.jsonl").write_text(line)
    done = board.resolve(DUE, weekly(1100, 1020))
    assert (done.status, "looks.jsonl, line 1" in done.err, stored_answers()) == (1, True, {})
    assert Path("set/looks.jsonl").read_text() == line


@FOLDER
def test_a_stored_record_of_looks_is_read(board):
    board.ask(weekly())
    shutil.copy(ROOT / "tests/fixtures/looks-1/looks.jsonl", "set")
    assert board.resolve(DUE, weekly(1100, 1010)).json["pending"] == 1


@FOLDER
def test_a_figure_that_is_set_ahead_is_never_part_filled(board):
    board.ask(weekly(), measure=f"{WEEKS}\nset_ahead = true")
    board.resolve(ASKED, weekly(1100, 820))
    assert board.resolve(DUE).json["resolved"] == 1


@FOLDER
@pytest.mark.parametrize(("released", "resolved"), [("2025-08-15", 0), (DUE, 1)])
def test_a_stacked_release_dates_its_own_figures(board, released, resolved):
    def stacked(day, *later):
        return weekly(*later).replace("\n", f",{day}\n")

    board.header = "date,port,value,release"
    board.ask(stacked(CUTOFF), measure=f'{WEEKS}\nrelease = "release"')
    rows = stacked(CUTOFF) + stacked(released, 1100, 820 if resolved else 1010)
    assert board.resolve(DUE, rows).json["resolved"] == resolved


def answers():
    return [answer for _, answer in sorted(stored_answers().items())]


@FOLDER
@pytest.mark.parametrize(
    ("later", "stored", "held"),
    [
        ([PAST[-1]] * 4, [], 3),
        ([1100, 1100], [], 1),
        ([1100, 1020, 1020, 1020], [1020], 2),
        ([1100, 1100, 1100, 1020], [1020], 2),
        ([1100, 1100, 1020], [1100, 1020], 0),
    ],
    ids=["from the cutoff", "the first", "from later", "a gap filled", "by chance"],
)
def test_a_series_that_never_repeated_is_held_where_it_does(board, later, stored, held):
    board.ask(weekly(), until="2025-08-31")
    done = board.resolve("2025-09-04", weekly(*later))
    assert (answers(), done.json["held"], done.err.count("repeats")) == (stored, held, held)


@FOLDER
@pytest.mark.parametrize(("later", "stored"), [([1100, 1020], 1100), ([1133], 1133)])
def test_a_repeat_is_released_when_the_series_moves_on_or_is_mended(board, later, stored):
    board.ask(weekly())
    for day in (DUE, "2025-08-21"):
        assert board.resolve(day, weekly(1100, 1100)).json["held"] == 1
    board.resolve("2025-08-27", weekly(1100, *later))
    assert stored_answers() == {ASKED: stored} and not read_rows("set/held.jsonl")


@FOLDER
def test_a_fill_is_seen_in_a_file_of_new_rows_alone(board):
    board.ask(weekly())
    assert board.resolve(DUE, weekly(1100, 1100, past=PAST[-1:])).json["held"] == 1


@FOLDER
@pytest.mark.parametrize(
    ("past", "repeats", "held"),
    [
        ([value for n, value in enumerate(PAST) for _ in range(1 + (n % 3 == 1))], 4, 0),
        ([30 + number * 2 % 5 for number in range(20)], 2, 0),
        ([30_000 + 1000 * (number * 2 % 5) for number in range(20)], 2, 0),
        ([PAST[0], *PAST], 2, 0),
        ([PAST[0], *PAST], 4, 3),
    ],
    ids=["set by policy", "small counts", "coarse", "once before", "once before, and now filled"],
)
def test_a_series_that_repeats_by_nature_is_not_held(board, past, repeats, held):
    board.ask(weekly(past=past), until="2025-08-31")
    done = board.resolve("2025-09-04", weekly(*[past[-1]] * repeats, past=past))
    assert (done.json["held"], done.json["resolved"]) == (held, repeats - 1 - held)


@FOLDER
@pytest.mark.parametrize(("on_the_cutoff", "resolved"), [(1100, 1), (400, 0)])
def test_a_row_for_the_day_of_asking_shows_filling_only_if_it_is_low(
    board, on_the_cutoff, resolved
):
    def daily(*later):
        days = pd.date_range(end="2025-08-05", periods=len(PAST))
        days = pd.date_range(days[0], periods=len(PAST) + len(later)).date
        return "".join(map("{},Aldport,{}\n".format, days, [*PAST, *later]))

    board.ask(daily(on_the_cutoff), "2025-08-07", 'period = "day"')
    assert board.resolve(DUE, daily(1100, 1120)).json["resolved"] == resolved
