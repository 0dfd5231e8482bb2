"""Logs that were changed with Inspect's own functions, or written by a later release."""

import math
from pathlib import Path

import pytest
from helpers import ANSWER, NINE, QUESTIONS, nine_lines, quantsight, run, saying, write_rows
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.log import (
    ProvenanceData,
    edit_score,
    invalidate_samples,
    read_eval_log,
    write_eval_log,
)
from inspect_ai.scorer import Score, ScoreEdit, mean, scorer

from quantsight_tasks import context, mlis
from quantsight_tasks.analysis import load_results
from quantsight_tasks.upgrade import FORMAT, FORMAT_KEY

SAID = "edited scores in 1 sample, such as q1"


def edit(path, name, to=None, **change):
    log = read_eval_log(path)
    edit_score(log, "q1", name, ScoreEdit(**change), recompute_metrics=False)
    write_eval_log(log, to or path)


def invalidate(path):
    log = invalidate_samples(read_eval_log(path), "all", ProvenanceData(author="me"))
    write_eval_log(log, path)


def notes(location="logs"):
    return load_results(location)["notes"].iloc[0]


def resolve(**answers):
    write_rows("answers.jsonl", [{"id": id, "answer": answer} for id, answer in answers.items()])
    return quantsight(
        "resolve", "live", "--answers", "answers.jsonl", "--log-dir", "logs", "--json"
    )


@pytest.fixture
def live_log():
    write_rows("live/questions.jsonl", [row | {"answer": None, "open": True} for row in QUESTIONS])
    return run(context("live"), saying(ANSWER)).location


def test_an_edit_to_any_score_is_said_and_changes_no_figure(small_set, caplog):
    log = run(context(small_set, quantiles=True), saying(nine_lines(NINE))).location
    scores = ["mlis", "wis", "coverage", "answered"]
    before = load_results(log)
    assert notes(log) == ""
    for name, value in [
        *zip(scores, (0.4, 0.4, 0, 0), strict=True),
        ("mlis", math.nan),
        ("wis", "C"),
    ]:
        edit(log, name, "edited.eval", value=value)
        after = load_results("edited.eval")
        assert SAID in after["notes"].iloc[0] and after[scores].equals(before[scores])
    assert SAID in caplog.text
    edit(log, "mlis", "edited.eval", explanation="Checked.")
    assert notes("edited.eval") == ""
    edit(log, "mlis", "edited.eval", metadata={"lower": 1, "upper": 2})
    assert load_results("edited.eval").empty and "score it again" in caplog.text


def test_the_report_its_page_and_compare_say_so(small_set):
    log = run(context(small_set), saying(ANSWER)).location
    edit(log, "mlis", "edited.eval", value=0.4321)
    assert "edited" in quantsight("report", "edited.eval").out
    assert SAID in Path("report/index.html").read_text()
    assert SAID in quantsight("compare", "edited.eval", log).err


def test_someone_elses_scorer_of_the_same_name_is_no_edit():
    @scorer(metrics=[mean()])
    def coverage():
        async def score(state, target):
            return Score(value=0.5)

        return score

    run(Task([Sample("How many?", target="150")], scorer=[mlis(), coverage()]), saying(ANSWER))
    assert notes() == ""


def test_resolving_says_that_an_edit_to_the_runs_log_is_not_used(live_log):
    edit(live_log, "answered", value=0)
    assert SAID in resolve(q1=151).err and SAID in notes()


@pytest.mark.parametrize("change", [lambda path: edit(path, "mlis", value=0.4), invalidate])
def test_an_edited_scored_copy_is_pointed_out_and_never_overwritten(live_log, change):
    (copy,) = resolve(q1=151, q2="void").json["scored_logs"]
    assert notes() == ""
    change(copy)
    edited = Path(copy).read_bytes()
    assert "was edited" in resolve(q0=137).json["skipped"][0]["reason"]
    assert Path(copy).read_bytes() == edited and "scored copy was edited" in notes()
    assert load_results("logs")["mlis"].dropna().tolist() == pytest.approx([math.log(2)] * 2)


def test_an_invalidated_run_is_not_ranked_through_its_scored_copy(live_log, caplog):
    resolve(q1=151)
    invalidate(live_log)
    assert load_results("logs").empty and "invalidated" in caplog.text


def test_a_log_of_a_later_format_is_left_out_with_the_reason(small_set, caplog):
    log = read_eval_log(run(context(small_set), saying(ANSWER)).location)
    log.eval.metadata[FORMAT_KEY] = FORMAT + 1
    write_eval_log(log)
    assert load_results("logs").empty
    assert f"it has format {FORMAT + 1}" in caplog.text
    assert "Upgrade quantsight-tasks.\n" in caplog.text
