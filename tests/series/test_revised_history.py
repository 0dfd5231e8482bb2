"""Figures that may have been revised after the cutoff reach no model unless that is asked for."""

from pathlib import Path

import pytest
from helpers import ANSWER, read_rows, run, saying, warnings_in, write_rows
from series_helpers import WINDOW, built, commit, declare, from_series, ships_csv

from quantsight_tasks import context
from quantsight_tasks.analysis import load_results

BOTH = ("harbours", "quays")


@pytest.fixture
def sources(in_own_folder):
    declare(csv=ships_csv())
    declare(source="revised = true", name="quays", csv=ships_csv())


def statuses(folder):
    log = run(context(folder, knowledge_cutoff=20240101), saying(ANSWER), limit=2, log_dir=folder)
    return set(load_results(folder)["contamination"]), warnings_in(log)


def test_a_revised_source_with_no_copy_from_the_cutoff_is_left_out_and_named(sources):
    done = from_series(*WINDOW, sources=BOTH)
    assert done.json["left_out_as_revised"] == {"quays": 2} and "corrections: quays" in done.err
    rows = read_rows("set/questions.jsonl") + read_rows("set/corpus.jsonl")
    assert {row["id"].partition(".")[0] for row in rows} == {"harbours"}
    assert statuses("set") == ({"clean"}, [])


def test_with_nothing_else_left_the_set_is_refused(sources):
    done = from_series(*WINDOW, sources=["quays"])
    assert done.status == 1 and not Path("set").exists()
    assert "no copy from the cutoff" in done.err and "--allow-revised" in done.err


@pytest.mark.parametrize("is_asked_about", [True, False])
def test_no_run_on_a_set_that_keeps_it_is_clean(sources, is_asked_about):
    questions = built(*WINDOW, "--allow-revised", sources=BOTH)
    assert {q.series[:5] for q in questions if q.history_revised} == {"quays"}
    if is_asked_about:
        Path("set/manifest.json").unlink()
    else:
        write_rows("set/questions.jsonl", [q.as_row() for q in questions if not q.history_revised])
    found, (warning,) = statuses("set")
    assert found == {"unknown"} and "revised after its cutoff" in warning


def test_a_monthly_set_shows_each_cutoffs_own_copy():
    declare(source='revised = true\n[git]\nrepository = "../board"\nfiles = ["ships.csv"]')
    commit("board", "2025-04-25", {"ships.csv": ships_csv("2025-03-31")})
    commit("board", "2026-04-25", {"ships.csv": ships_csv(revision=50)})
    window = ("--cutoff", "2025-03-31", "--until", "2025-12-31", "--every", "month")
    questions = [q for q in built(*window) if "Aldport" in q.question]
    # March has no copy yet, and from July on the copy is too far behind.
    assert {str(q.cutoff) for q in questions} == {"2025-04-30", "2025-05-31", "2025-06-30"}
    assert all("in March 2025 was 126 " in q.background for q in questions)


@pytest.mark.parametrize("has_earlier_copy", [True, False])
def test_a_later_cutoffs_revision_is_in_no_bulletin_that_an_earlier_one_can_find(has_earlier_copy):
    declare(source='revised = true\n[git]\nrepository = "../board"\nfiles = ["ships.csv"]')
    if has_earlier_copy:
        commit("board", "2025-04-25", {"ships.csv": ships_csv("2025-03-31")})
    commit("board", "2025-05-10", {"ships.csv": ships_csv("2025-03-31", revision=500)})
    commit("board", "2026-04-25", {"ships.csv": ships_csv(revision=500)})
    built("--cutoff", "2025-04-30", "--until", "2025-12-31", "--every", "month")
    days = [row["date"] for row in read_rows("set/corpus.jsonl") if ": 626" in row["text"]]
    assert days == ["2025-05-01"]
