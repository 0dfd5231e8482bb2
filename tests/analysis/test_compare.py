"""`quantsight compare`, the release gate."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import quantsight, run, toy, write_rows
from inspect_ai import task_with

from quantsight_tasks import context, log_interval_score, zero_shot
from quantsight_tasks.analysis.compare import Pair, judge

TRUTHS = [100 + 5 * number for number in range(10)]
QUESTIONS = [
    {"id": n, "question": f"Port {n}?", "answer": truth, "unit": "ships", "background": "A port."}
    for n, truth in enumerate(TRUTHS)
]
GOOD, BAD = (90, 160), (10, 1600)
WORSE_BY = log_interval_score(*BAD, 100) - log_interval_score(*GOOD, 100)


def giving(interval, name):
    return toy(lambda _: f"LOWER: {interval[0]}\nUPPER: {interval[1]}", name)


def slipping_once(messages):
    return "LOWER: 1\nUPPER: 2" if "Port 3?" in messages[0].text else "LOWER: 90\nUPPER: 160"


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """Each log's path, by a name that says what is special about its run."""
    folder = tmp_path_factory.mktemp("gate")
    questions = str(write_rows(folder / "q.jsonl", QUESTIONS))
    edited = write_rows(folder / "edited.jsonl", [QUESTIONS[0] | {"answer": 7}, *QUESTIONS[1:]])
    runs = {
        "good": (context(questions), lambda: giving(GOOD, "a"), {}),
        "bad": (context(questions), lambda: giving(BAD, "a"), {}),
        "other": (context(questions), lambda: giving(BAD, "b"), {}),
        "zero_shot": (zero_shot(questions), lambda: giving(BAD, "a"), {}),
        "slip": (context(questions), lambda: toy(slipping_once), {}),
        "part": (context(questions), lambda: giving(BAD, "a"), {"limit": 6}),
        "tiny": (context(questions), lambda: giving(BAD, "a"), {"limit": 4}),
        "one": (context(questions), lambda: giving(BAD, "a"), {"limit": 1}),
        "five": (context(questions), lambda: giving((80, 170), "a"), {"limit": 5}),
        "silent": (context(questions), lambda: toy(lambda _: "No."), {}),
        "rash": (context(questions), lambda: giving((99, 101), "a"), {}),
        "cutoff": (context(questions, cutoff=20250831), lambda: giving(GOOD, "a"), {}),
        "level": (context(questions, confidence=0.8), lambda: giving(BAD, "a"), {}),
        "version": (task_with(context(questions), version=99), lambda: giving(BAD, "a"), {}),
        "outcome": (context(str(edited)), lambda: giving(BAD, "a"), {}),
        "failed": (context(questions), lambda: toy(lambda _: 1 / 0), {}),
    }
    return {
        name: run(task, model(), log_dir=str(folder / name), **options).location
        for name, (task, model, options) in runs.items()
    }


def folder_of(name, *logs):
    Path(name).mkdir()
    for log in logs:
        shutil.copy(log, name)
    return name


@pytest.mark.parametrize(
    ("new", "old", "tolerance", "status"),
    [
        ("bad", "good", 0, 1),
        ("good", "bad", 0, 0),
        ("good", "good", 0, 0),
        ("bad", "good", WORSE_BY - 0.01, 1),
        ("bad", "good", WORSE_BY + 0.01, 0),
        ("slip", "good", 0, 2),
        ("slip", "good", 9, 0),
        ("five", "good", 0, 2),
    ],
)
def test_only_a_clear_regression_fails(logs, new, old, tolerance, status):
    done = quantsight("compare", logs[new], logs[old], "--max-regression", tolerance)
    assert done.status == status
    assert ("Regression: clearly worse" in done.out) == (status == 1)


def test_a_doubled_mlis_that_the_test_cannot_confirm_names_its_clusters(logs):
    result = json.loads(quantsight("compare", logs["slip"], logs["good"], "--json").out)
    assert result["verdict"] == "incomparable" and result["reason"].endswith("Look at: 3.")


@pytest.mark.parametrize(
    ("new", "old", "failed"),
    [
        ("silent", "good", ["answered", "coverage"]),
        ("rash", "good", ["coverage"]),
        ("rash", "rash", []),
    ],
)
def test_fewer_answers_or_less_coverage_fail_whatever_rise_is_tolerated(logs, new, old, failed):
    done = quantsight("compare", logs[new], logs[old], "--max-regression", 100, "--json")
    assert (done.status, json.loads(done.out)["pairs"][0]["failed"]) == (bool(failed), failed)


def test_coverage_that_falls_toward_its_target_is_no_loss():
    old = pd.DataFrame({"mlis": 1.0, "coverage": 1.0, "answered": 1.0, "cluster": range(200)})
    new = old.assign(coverage=(old.index >= 20).astype(float))
    assert judge([Pair(new, old, 0.9)])[0].failed == []
    assert judge([Pair(new, old, 0.99)])[0].failed == ["coverage"]


@pytest.mark.parametrize(
    ("clusters", "worse", "pairs", "change", "is_doubtful"),
    [
        (5, 4, 1, {"coverage": 0.0}, True),
        (20, 5, 1, {"coverage": 0.0}, True),
        (20, 4, 1, {"coverage": 0.0}, False),
        (5, 5, 1, {"answered": 0.9}, True),
        (7, 6, 3, {"mlis": 1.5}, True),
        (7, 4, 3, {"mlis": 1.5}, False),
    ],
)
def test_a_loss_in_too_few_clusters_to_fail_is_no_pass(clusters, worse, pairs, change, is_doubtful):
    old = pd.DataFrame({"mlis": 1.0, "coverage": 1.0, "answered": 1.0, "cluster": range(clusters)})
    new = pd.concat([old[:worse].assign(**change), old[worse:]])
    first, *others = judge([Pair(new, old, 0.9), *[Pair(old, old, 0.9)] * (pairs - 1)])
    assert (first.failed, first.doubtful_clusters) == ([], list(range(worse)) * is_doubtful)
    assert not any(other.doubtful_clusters for other in others)


def test_skipped_questions_count_as_unanswered_only_when_all_are_required(logs):
    done = quantsight("compare", logs["part"], logs["bad"])
    assert done.status == 0 and "skipped 4 of the questions" in done.out
    done = quantsight("compare", logs["part"], logs["bad"], "--require-all", "--json")
    (pair,) = json.loads(done.out)["pairs"]
    assert (done.status, pair["questions"], pair["new_answered"]) == (2, 10, 0.6)
    assert quantsight("compare", logs["one"], logs["bad"], "--require-all").status == 1


def test_runs_are_paired_on_their_common_questions(logs):
    done = quantsight("compare", logs["part"], Path(logs["good"]).parent, "--json")
    result = json.loads(done.out)
    (pair,) = result["pairs"]
    assert (done.status, result["verdict"]) == (1, "regression")
    assert (pair["questions"], pair["new_questions"], pair["old_questions"]) == (6, 6, 10)
    assert pair["mlis_difference"] == pytest.approx(WORSE_BY)


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        ("tiny", "4 resolved questions in 4 clusters"),
        ("level", "confidence level"),
        ("version", "task version"),
        ("outcome", "the outcome of 1 question"),
        ("cutoff", "the cutoff of 10 questions"),
        ("failed", "Not every log"),
    ],
)
def test_unlike_runs_exit_with_2(logs, new, reason):
    done = quantsight("compare", logs[new], logs["good"], "--json")
    assert done.status == 2 and reason in done.err
    assert json.loads(done.out)["verdict"] == "incomparable"


@pytest.mark.parametrize(
    "arguments",
    [
        ["missing"],
        ["empty"],
        ["damaged.eval"],
        ["good", "--max-regression", "nan"],
        ["good", "--max-regression", "-1"],
        ["good", "--max-regression", "much"],
        [],
    ],
)
def test_bad_input_is_never_taken_for_a_regression(logs, arguments):
    folder_of("empty")
    folder_of("good", logs["good"])
    Path("damaged.eval").write_text("not a log")
    assert quantsight("compare", logs["bad"], *arguments).status == 2


def test_runs_in_folders_are_matched_by_model_and_setting(logs):
    new = folder_of("new", logs["bad"], logs["other"])
    old = folder_of("old", logs["other"], logs["zero_shot"], logs["good"])
    result = json.loads(quantsight("compare", new, old, "--json").out)
    found = {pair["new"]: (pair["old_log"], pair["regression"]) for pair in result["pairs"]}
    assert found == {
        "toy/a": (Path(logs["good"]).name, True),
        "toy/b": (Path(logs["other"]).name, False),
    }
    # Ten clusters that are all worse, corrected for three checks of two pairs.
    assert min(pair["mlis_p_value"] for pair in result["pairs"]) == pytest.approx(6 / 2**10)
    assert result["unmatched_old"] == ["toy/a (zero_shot, 90%)"]


def test_a_new_model_is_held_against_the_only_old_one_in_its_setting(logs):
    old = folder_of("old", logs["good"], logs["zero_shot"])
    assert quantsight("compare", logs["other"], old).status == 1


def test_a_new_run_with_no_match_does_not_pass(logs):
    new = folder_of("new", logs["good"], logs["zero_shot"])
    done = quantsight("compare", new, logs["good"])
    assert done.status == 2 and re.search(r"no single run to match toy/a \(zero_shot", done.err)
