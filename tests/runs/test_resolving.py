"""Asking questions that have no answer yet, and scoring them when they do."""

import math
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest
import time_machine
from helpers import (
    ANSWER,
    ARTICLES,
    QUESTIONS,
    means,
    quantsight,
    read_rows,
    run,
    saying,
    toy,
    write_rows,
)
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import ModelOutput

from quantsight_tasks import agentic, context, log_interval_score, zero_shot
from quantsight_tasks.analysis import load_results

OPEN = [
    row | {"answer": None, "open": True, "resolution_date": f"2999-0{month}-01"}
    for month, row in enumerate(QUESTIONS, 1)
]


@pytest.fixture(autouse=True)
def open_set(in_own_folder):
    write_rows("live/corpus.jsonl", ARTICLES)
    write_rows("live/questions.jsonl", OPEN)


def resolve(answers, questions="live", *options):
    answers_file = Path("answers.csv").resolve()
    answers_file.write_text("id,answer\n" + "".join(f"{q},{a}\n" for q, a in answers.items()))
    return quantsight(
        "resolve", questions, "--log-dir", "logs", "--answers", answers_file, "--json", *options
    )


def by_id(column):
    return load_results("logs").set_index("sample_id")[column]


@pytest.mark.parametrize("task", [zero_shot, context, agentic])
def test_an_open_run_stores_intervals_and_shows_no_score(task):
    log = run(task("live"), saying(ANSWER), limit=2)
    assert means(log) == {"answered": 1}
    results = load_results("logs")
    assert results[["lower", "upper"]].to_numpy().tolist() == [[100, 200]] * 2
    assert results[["truth", "mlis", "coverage"]].isna().all(axis=None)
    assert set(results["status"] + results["timing"] + results["contamination"]) == {
        "pendingliveclean"
    }


def test_a_set_that_is_partly_open_scores_only_what_has_an_answer():
    write_rows("q.jsonl", [OPEN[0], *QUESTIONS[1:3]])
    assert means(run(context("q.jsonl"), saying(ANSWER)))["mlis"] == pytest.approx(math.log(2))
    assert list(by_id("status")) == ["pending", "resolved", "resolved"]


def test_resolving_in_steps_equals_a_direct_calculation_and_touches_no_original():
    calls = []
    log = run(context("live"), toy(lambda messages: calls.append(messages) or ANSWER))
    originals = {path: Path(path).read_bytes() for path in (log.location, "live/questions.jsonl")}
    study = load_results("logs")[["run", "study", "study_key"]]

    first = resolve({"q0": 137, "q1": "", "q2": "void"}).json
    assert [first[name] for name in ("resolved", "pending", "void")] == [1, 4, 1]
    assert first["next_due"] == "2999-02-01"
    second = resolve({"q0": 140, "q4": 431}).json
    assert [second[name] for name in ("resolved", "newly_resolved", "revised")] == [2, 1, 1]

    direct = log_interval_score(100, 200, [137, 431], log_floor=1)
    assert by_id("mlis").dropna().to_dict() == pytest.approx({"q0": direct[0], "q4": direct[1]})
    assert by_id("status")["q2"] == "void"
    assert load_results("logs")[["run", "study", "study_key"]].equals(study)
    (copy,) = second["scored_logs"]
    assert means(read_eval_log(copy)) == pytest.approx(
        {"mlis": direct.mean(), "coverage": 0.5, "answered": 1}
    )
    stored = read_rows("live/outcomes.jsonl")[0]
    assert (stored["answer"], stored["revisions"][0]["answer"]) == (137, 140)
    assert stored["source"] == "answers.csv, line 2" and stored["read_on"]
    assert all(Path(path).read_bytes() == content for path, content in originals.items())
    assert len(calls) == 6


def test_nothing_new_changes_no_file():
    run(context("live"), saying(ANSWER))
    (copy,) = resolve({"q0": 137}).json["scored_logs"]
    files = {path: Path(path).read_bytes() for path in (copy, "live/outcomes.jsonl")}
    assert resolve({"q0": 137}).json["newly_resolved"] == 0
    assert all(Path(path).read_bytes() == content for path, content in files.items())


def test_a_later_run_is_compared_on_the_questions_resolved_so_far():
    run(context("live", label="early"), saying(ANSWER))
    resolve({"q0": 137})
    run(context("live", label="later"), saying("LOWER: 10\nUPPER: 1000"))
    scored = load_results("logs").dropna(subset="mlis").set_index("name")["mlis"]
    assert scored.to_dict() == pytest.approx({"early": math.log(2), "later": math.log(100)})


def test_a_forecast_made_after_its_period_began_is_late_and_judged_as_usual():
    write_rows("q.jsonl", [OPEN[0], OPEN[1] | {"period_start": "2025-10-01"}])
    run(context("q.jsonl", knowledge_cutoff=20251231, allow_contaminated=True), saying(ANSWER))
    resolve({"q0": 137, "q1": 151}, "q.jsonl")
    assert list(by_id("timing")) == ["live", "late"]
    assert list(by_id("contamination")) == ["clean", "contaminated"]
    assert by_id("coverage").all()


def test_a_sweep_after_resolving_keeps_the_original_and_pays_only_for_new_questions():
    calls = []
    model = toy(lambda messages: calls.append(messages) or ANSWER)
    sweep = ("sweep", "--model", model, "--questions", "live", "--log-dir", "logs")
    assert "quantsight resolve live" in quantsight(*sweep, "--limit", 2).err
    (original,) = Path("logs").glob("*.eval")
    resolve({"q0": 137})
    assert quantsight(*sweep, "--limit", 2).status == 0 and original.exists()
    assert quantsight(*sweep).status == 0
    resolve({"q5": 53})
    assert len(calls) == len(by_id("mlis")) == 6
    assert list(by_id("mlis").dropna().index) == ["q0", "q5"]


def test_an_error_stays_an_error_in_the_scored_copy():
    model = toy(lambda messages: 1 / 0 if "Aldport" in messages[0].text else ANSWER)
    run(context("live"), model, limit=2)
    (copy,) = resolve({"q0": 137, "q1": 151}).json["scored_logs"]
    assert read_eval_log(copy).results.scores[1].metrics["mean"].value == 1
    assert load_results("logs").empty
    assert list(load_results("logs", count_errors=True)["coverage"]) == [0, 1]


def test_answers_typed_into_the_questions_file_resolve_its_runs():
    run(context("live"), saying(ANSWER))
    write_rows("live/questions.jsonl", [OPEN[0] | {"answer": 137}, *OPEN[1:]])
    assert quantsight("resolve", "live", "--log-dir", "logs", "--json").json["runs"] == 1
    assert by_id("truth")["q0"] == 137
    run(context("live"), saying(ANSWER))
    assert load_results("logs")["study_key"].nunique() == 1


def test_outcomes_never_pass_to_other_questions_with_the_same_ids():
    run(context("live"), saying(ANSWER))
    resolve({"q0": 137})
    write_rows("live/questions.jsonl", [OPEN[0] | {"question": "How many gulls?"}])
    assert "another question" in resolve({}).err
    Path("live/outcomes.jsonl").unlink()
    assert "not this set's" in resolve({"q0": 5}).json["skipped"][0]["reason"]
    assert by_id("truth")["q0"] == 137 and "scored copy" in by_id("notes")["q0"]


@pytest.mark.parametrize("cutoff", ["2025-08-31", "2025-09-07"])
def test_sets_that_share_a_target_and_a_log_folder_keep_their_own_outcomes(cutoff):
    write_rows("next/questions.jsonl", [row | {"cutoff": cutoff} for row in OPEN[1:]])
    for name in ("live", "next"):
        run(context(name, label=name), saying(ANSWER))
    resolve({"q0": 137, "q1": 151})
    done = resolve({"q1": 151}, "next").json
    assert (done["runs"], done["skipped"]) == (1, [])
    assert load_results("logs").groupby("name")["truth"].count().to_dict() == {"live": 2, "next": 1}


def test_sets_that_share_questions_are_each_scored_on_their_own_outcomes():
    shutil.copytree("live", "twin")
    for name in ("live", "twin"):
        run(context(name, label=name), saying(ANSWER), log_dir=f"logs/{name}")

    def truths_after(name, answers):
        file = write_rows("a.jsonl", [{"id": id, "answer": n} for id, n in answers.items()])
        assert not quantsight(
            "resolve", name, "--log-dir", f"logs/{name}", "--answers", file
        ).status
        results = load_results("logs").dropna(subset="truth")
        truths = results.groupby("name")["truth"].agg(list).to_dict()
        return truths, results["study_key"].nunique(), results["notes"].str.contains("apart").any()

    assert truths_after("live", {"q0": 137, "q1": 151}) == ({"live": [137, 151]}, 1, False)
    assert truths_after("twin", {"q0": 137}) == ({"live": [137, 151], "twin": [137]}, 1, False)
    assert truths_after("twin", {"q1": 900}) == ({"live": [137, 151], "twin": [137, 900]}, 2, True)


def test_an_undated_question_that_is_asked_again_later_has_no_outcome_yet():
    write_rows("q.jsonl", [{"id": "q0", "question": "How many ships next week?", "open": True}])
    run(context("q.jsonl", cutoff=20250831, label="first"), saying(ANSWER))
    with time_machine.travel("2025-09-07T12:00:00+00:00"):
        resolve({"q0": 137}, "q.jsonl")
    run(context("q.jsonl", cutoff=20250908, label="second"), saying(ANSWER))
    statuses = load_results("logs").set_index("name")["status"]
    assert statuses.to_dict() == {"first": "resolved", "second": "pending"}


def test_an_answer_that_was_mended_in_the_questions_file_alone_is_noted():
    write_rows("q.jsonl", [QUESTIONS[0] | {"answer": 15}, OPEN[1]])
    Path("logs").mkdir()
    resolve({}, "q.jsonl")
    write_rows("q.jsonl", [QUESTIONS[0] | {"answer": 150}, OPEN[1]])
    run(context("q.jsonl"), saying(ANSWER))
    assert "another answer to q0" in by_id("notes")["q0"]
    resolve({"q0": 150}, "q.jsonl", "--overwrite")
    assert (by_id("truth")["q0"], by_id("notes")["q0"]) == (150, "")


def test_a_users_void_stands_and_a_small_number_may_follow_an_answer():
    Path("logs").mkdir()
    Path("flags.csv").write_text("id,answer,void\nq0,120,0\nq1,,1\n")
    assert quantsight("resolve", "live", "--answers", "flags.csv", "--json").json["resolved"] == 1
    assert "Kept void for q1, not 150" in resolve({"q1": 150}).err


def test_scores_follow_the_outcomes_file():
    run(context("live"), saying(ANSWER))
    resolve({"q0": 137, "q1": 151})
    first, _ = read_rows("live/outcomes.jsonl")
    write_rows("live/outcomes.jsonl", [first | {"answer": 400}])
    assert by_id("truth").dropna().to_dict() == {"q0": 400}
    Path("live/outcomes.jsonl").unlink()
    assert set(by_id("status")) == {"pending"}
    (copy,) = resolve({}).json["scored_logs"]
    assert means(read_eval_log(copy)) == {"answered": 1}


def test_only_overwrite_corrects_an_outcome_and_the_old_value_is_kept():
    run(context("live"), saying(ANSWER))
    resolve({"q0": 137, "q1": 151})
    corrections = {"q0": 173, "q1": "void"}
    done = resolve(corrections)
    assert done.json["differing"] == 2 and "Kept 137 for q0, not 173" in done.err
    assert list(by_id("truth").dropna()) == [137, 151]
    (copy,) = resolve(corrections, "live", "--overwrite").json["scored_logs"]
    assert (by_id("truth")["q0"], by_id("status")["q1"]) == (173, "void")
    assert [sample.target for sample in read_eval_log(copy).samples][:2] == ["173", ""]
    stored = read_rows("live/outcomes.jsonl")
    assert [row["replaced"][0]["answer"] for row in stored] == [137, 151]
    assert resolve({"q0": 137, "q1": 151}).json["differing"] == 2


def test_resolving_reads_no_reply_again():
    log = read_eval_log(run(context("live"), saying(ANSWER)).location)
    for sample in log.samples:
        sample.output = ModelOutput.from_content("toy", "LOWER: 1\nUPPER: 2")
    write_eval_log(log)
    (copy,) = resolve({"q0": 137}).json["scored_logs"]
    assert means(read_eval_log(copy))["mlis"] == pytest.approx(math.log(2))


def test_a_sorted_or_longer_questions_file_keeps_its_runs_and_ranks_them_with_new_ones():
    write_rows("live/questions.jsonl", OPEN[:5])
    run(context("live", label="first"), saying(ANSWER))
    write_rows("live/questions.jsonl", OPEN[4::-1])
    run(context("live", label="sorted"), saying(ANSWER))
    write_rows("live/questions.jsonl", OPEN)
    run(context("live", label="longer"), saying(ANSWER))
    done = resolve({"q0": 137}).json
    assert (done["runs"], done["skipped"]) == (3, [])
    scored = load_results("logs").dropna(subset="mlis").set_index("name")
    assert scored["asked_key"].nunique() == 1 and len(scored) == 3
    assert scored["study_key"]["first"] == scored["study_key"]["sorted"]


@pytest.mark.parametrize("change", [{"unit": "dozens"}, {"resolution_date": "2999-12-01"}])
def test_a_forecast_is_not_scored_on_a_question_that_has_changed_since(change):
    run(context("live"), saying(ANSWER))
    write_rows("live/questions.jsonl", [OPEN[0] | change, *OPEN[1:]])
    assert "such as q0" in resolve({"q0": 11, "q1": 151}).err
    assert list(by_id("truth").dropna().index) == ["q1"]


def test_one_outcome_serves_a_period_that_was_asked_about_in_several_weeks():
    weeks = [
        OPEN[0] | {"id": f"w{n}", "cutoff": f"2025-08-0{n}", "series": "ships"} for n in (1, 8)
    ]
    other = weeks[0] | {"id": "gulls", "question": "How many gulls?"}
    write_rows("live/questions.jsonl", [*weeks, other])
    run(context("live"), saying(ANSWER))
    assert resolve({"w1": 137}).json["resolved"] == 2 and len(read_rows("live/outcomes.jsonl")) == 1
    assert by_id("truth").dropna().to_dict() == {"w1": 137, "w8": 137}
    assert "another answer" in resolve({"w1": 137, "w8": 138}).err


def test_logs_find_their_outcomes_after_a_move_and_keep_their_scores_alone():
    run(context("live"), saying(ANSWER))
    resolve({"q0": 137, "q1": 151})
    for folder in ("live", "logs"):
        shutil.copytree(folder, f"moved/{folder}")
    write_rows("moved/live/outcomes.jsonl", read_rows("live/outcomes.jsonl")[:1])
    assert list(load_results("moved/logs")["truth"].dropna()) == [137]
    shutil.rmtree("live")
    assert list(by_id("truth").dropna()) == [137, 151]
    assert "scored copy" in by_id("notes")["q0"]


def test_the_days_from_the_cutoff_to_a_forecast_are_shown_and_compared():
    for day, label in [("2025-08-31", "prompt"), ("2025-10-23", "tardy")]:
        with time_machine.travel(f"{day}T12:00:00+00:00"):
            run(context("live", label=label), saying(ANSWER))
    resolve({row["id"]: row["answer"] for row in QUESTIONS})
    done = quantsight("report", "logs", "--json")
    assert {row["name"]: row["days_after_cutoff"] for row in done.json["leaderboard"]} == {
        "prompt": 0,
        "tardy": 53,
    }
    assert "prompt (0 days) and tardy (53 days)" in done.err
    assert "53 days" in quantsight("compare", *sorted(Path("logs").glob("*.eval"))[::-1]).out


@pytest.mark.parametrize(
    "row", ["q0,1,200", "q0,1,200.5", "q0,1,200,000", "q0,4,5", "q0,1,200k", "q0,~1,200 (est)"]
)
def test_an_answer_that_a_comma_split_is_refused(row):
    Path("logs").mkdir()
    Path("answers.csv").write_text(f"id,answer,source\nq1,151,2025\n{row}\n")
    done = quantsight("resolve", "live", "--answers", "answers.csv")
    assert done.status == 1 and "line 3" in done.err and "line 2" not in done.err


def test_an_answer_with_a_comma_in_quotes_is_read():
    Path("logs").mkdir()
    Path("answers.csv").write_text('id,answer,source\nq0,"1,200",The Board\n')
    assert quantsight("resolve", "live", "--answers", "answers.csv").status == 0
    assert read_rows("live/outcomes.jsonl")[0]["answer"] == 1200


def test_a_faulty_answers_file_names_its_rows_and_stores_nothing():
    Path("logs").mkdir()
    done = resolve({"q0": 137, "q9": 1, "q1": "many"})
    assert done.status == 1 and "line 3" in done.err and "'q9'" in done.err and "line 4" in done.err
    assert not Path("live/outcomes.jsonl").exists()
    assert "--answers" in quantsight("resolve", "live").err


def test_a_set_from_a_table_is_resolved_by_reading_the_table_again():
    months = [f"{year}-{month:02}" for year in (2023, 2024, 2025) for month in range(1, 13)]
    lines = [f"{month},{400 + 7 * (number % 5)}\n" for number, month in enumerate(months)]
    Path("ships.csv").write_text("month,ships\n" + "".join(lines[:30]))
    table = ("--table", "ships.csv", "--date", "month", "--value", "ships", "--lag-days", 0)
    words = ("--subject", "ships docking", "--unit", "ships")
    window = ("--cutoff", "2025-06-30", "--until", "2025-09-30", "--open", "--out", "mine")
    build = ("questions", "from-series", *table, *words, *window)
    assert [quantsight(*build).status for _ in range(2)] == [0, 0]
    assert "Use another --out" in quantsight(*build, "--count", 1).err
    run(context("mine"), saying("LOWER: 390\nUPPER: 405"))
    Path("ships.csv").write_text("month,ships\n" + "".join([*lines[:31], lines[32]]))
    assert quantsight("resolve", "mine", "--json").json["void"] == 1
    scored = load_results("logs").dropna(subset="mlis").sort_values("resolution_date")
    assert scored[["truth", "coverage"]].to_numpy().tolist() == [[400, 1], [414, 0]]


@pytest.mark.parametrize(("days_ahead", "timing"), [(0, "late"), (1, "live")])
def test_a_forecast_made_on_its_periods_first_day_is_late(days_ahead, timing):
    with time_machine.travel(datetime(2026, 3, 1, 23, tzinfo=UTC)):
        write_rows("q.jsonl", [OPEN[0] | {"period_start": f"2026-03-0{1 + days_ahead}"}])
        log = run(context("q.jsonl"), saying(ANSWER))
    assert by_id("timing")["q0"] == timing
    assert (log.samples[0].metadata["contamination"] == "clean") == (timing == "live")
