"""What users stored with an earlier release still opens."""

import json
import math
import shutil
from datetime import date
from pathlib import Path

import pytest
from helpers import ROOT, build, quantsight, read_rows, search, write_rows

from quantsight_tasks import agentic, load_questions
from quantsight_tasks.analysis import load_results
from quantsight_tasks.league.asking import Payments
from quantsight_tasks.questions import load_set
from quantsight_tasks.retrieval.news_index import news_folder
from quantsight_tasks.retrieval.set_index import open_index


@pytest.fixture(autouse=True)
def stored(in_own_folder):
    # Chroma writes to a folder even to read it.
    shutil.copytree(ROOT / "tests" / "fixtures" / "format-1", ".", dirs_exist_ok=True)


def test_questions_keep_their_hash():
    assert [q.answer for q in load_questions("questions.jsonl")] == [137, 151, 163, 179, 431, 53]
    logged = load_results(".").iloc[0]
    inputs = agentic("questions.jsonl", index="index").metadata
    assert logged[["questions_hash", "index_hash"]].to_dict().items() <= inputs.items()


def test_the_log_is_read_and_reported():
    results = load_results(".")
    assert results["mlis"].mean() == pytest.approx(3.478370088921744)
    assert results["question"].str.startswith("How many ships").all()
    assert quantsight("report", ".", "--json").json["leaderboard"][0]["coverage"] == pytest.approx(
        5 / 6
    )


def test_the_index_is_searched_and_added_to():
    assert search("Corvale channel")[0]["text"].startswith("Corvale dredged")
    build(write_rows("more.jsonl", [{"text": "A zeppelin landed.", "date": "2025-01-01"}]))
    assert quantsight("index", "info", "index", "--json").json["articles"] == 19


@pytest.fixture
def format_2():
    shutil.copytree(ROOT / "tests" / "fixtures" / "format-2", "2")
    return "2/open", "2/open-logs"


def test_open_logs_and_their_scored_copies_are_read(format_2):
    results = load_results(format_2[1])
    assert list(results["status"]) == ["resolved", "void", "pending"] * 2
    assert set(results["notes"]) == {"", "forecasts from a file"}
    assert set(results["timing"]) == {"live"} and results["board_key"].nunique() == 1
    assert results.groupby("name")["scaled_mlis"].mean().to_dict() == pytest.approx(
        {"Harbour model": 0.5, "Panel": math.log(10) / math.log(4)}
    )


def test_stored_outcomes_are_added_to(format_2):
    questions, logs = format_2
    answers = write_rows("answers.jsonl", [{"id": "q0", "answer": 1}, {"id": "q2", "answer": 163}])
    done = quantsight("resolve", questions, "--log-dir", logs, "--answers", answers, "--json").json
    assert [done[name] for name in ("resolved", "void", "revised", "runs")] == [2, 1, 1, 2]
    assert list(load_results(logs)["truth"].dropna()) == [137, 163] * 2


@pytest.mark.parametrize("logs", ["2/open-logs", "2/open-logs/resolved"])
def test_stored_logs_follow_their_sets_outcomes_file(format_2, logs):
    first, _ = read_rows("2/open/outcomes.jsonl")
    write_rows("2/open/outcomes.jsonl", [first | {"answer": 150}])
    results = load_results(logs)
    assert list(results["status"]) == ["resolved", "pending", "pending"] * 2
    assert set(results["truth"].dropna()) == {150}
    assert results["notes"].str.contains("other outcomes").all()
    write_rows("2/open/outcomes.jsonl", [])
    assert set(load_results(logs)["status"]) == {"pending"}


@pytest.mark.parametrize("lost", [["open"], ["open", "open-logs/*.eval"], ["open-logs/*.eval"]])
def test_stored_scored_copies_give_the_same_scores_by_themselves(format_2, lost):
    before = load_results(format_2[1]).sort_values(["name", "sample_id"])
    for number, path in enumerate(path for pattern in lost for path in Path("2").glob(pattern)):
        path.rename(f"lost-{number}")
    after = load_results(format_2[1]).sort_values(["name", "sample_id"])
    assert after[["status", "mlis"]].to_csv(index=False) == before[["status", "mlis"]].to_csv(
        index=False
    )


def test_logs_of_quantiles_are_read():
    shutil.copytree(ROOT / "tests" / "fixtures" / "quantiles-1", "nine")
    results = load_results("nine")
    assert set(results["board"]) == {"context, quantiles"}
    assert results.groupby("name")["p25"].mean().to_dict() == {"Harbour model": 130, "Panel": 100}
    assert results.query("name == 'Panel'")["wis"].iloc[0] == pytest.approx(math.log(1.37))


def test_a_snapshot_is_read():
    shutil.copytree(ROOT / "tests" / "fixtures" / "snapshots-1", "data")
    options = ("--catalogue", "data", "--source", "harbours", "--data-dir", "data", "--json")
    (source,) = json.loads(quantsight("sources", "check", *options).out)["sources"]
    assert [(one["period_end"], one["value"]) for one in source["measures"]] == [
        ("2025-06-30", 129)
    ]


def test_a_set_with_frozen_rules_keeps_its_outcomes_and_what_is_held():
    shutil.copytree(ROOT / "tests" / "fixtures" / "format-3", "3")
    results = load_results("3/logs").sort_values("resolution_date")
    assert list(results["truth"].dropna()) == [5665] and set(results["notes"]) == {""}
    assert ["placeholder" in cause for cause in results["held"]] == [False, True, False]
    Path("3/ships.csv").write_text(Path("3/ships.csv").read_text().replace(",0\n", ",5300\n"))
    done = quantsight("resolve", "3/set", "--log-dir", "3/logs", "--data-dir", "3", "--json").json
    assert (done["resolved"], done["held"]) == (2, 0)
    assert read_rows("3/set/outcomes.jsonl")[0]["replaced"][0]["answer"] == 5656


def test_a_set_from_a_loose_table_is_resolved_and_its_log_names_its_release():
    shutil.copytree(ROOT / "tests" / "fixtures" / "format-4", "4")
    quantsight("resolve", "4/set", "--log-dir", "4/logs", "--data-dir", "4/later.csv")
    results = load_results("4/logs")
    assert sorted(results["truth"].dropna()) == [540, 840]
    assert set(results["package_version"]) == {"0.3.0"}


def test_a_set_its_outcomes_and_a_log_that_state_their_format_are_read():
    shutil.copytree(ROOT / "tests" / "fixtures" / "format-5", "5")
    stored = Path("5/set/outcomes.jsonl").read_bytes()
    # This also tells the log where its set has moved to.
    table = ("--data-dir", ROOT / "tests" / "fixtures" / "format-4" / "later.csv")
    done = quantsight("resolve", "5/set", "--log-dir", "5/logs", *table, "--json").json
    assert (done["newly_resolved"], Path("5/set/outcomes.jsonl").read_bytes()) == (0, stored)
    results = load_results("5/logs")
    assert sorted(results["truth"].dropna()) == [540, 840]
    assert set(results["package_version"]) == {"0.4.0"}


def test_older_keyword_files_are_replaced(format_2):
    shutil.copy(next((ROOT / "tests" / "fixtures" / "format-4").glob("keywords-*")), "2/index")
    before = search("dredging at Corvale", index="2/index")
    assert before[0]["text"].startswith("Corvale dredged")
    (made,) = Path("2/index").glob("keywords-*")
    written = made.stat().st_mtime_ns
    assert search("dredging at Corvale", index="2/index") == before
    assert made.stat().st_mtime_ns == written


def test_what_a_round_has_spent_is_read():
    assert Payments(ROOT / "tests" / "fixtures" / "format-4" / "spent.txt", 10).total() == 10


def test_a_logged_question_keeps_its_stored_outcome_once_it_has_left_the_set(format_2):
    write_rows("2/open/questions.jsonl", read_rows("2/open/questions.jsonl")[1:])
    shutil.rmtree("2/open-logs/resolved")
    assert list(load_results(format_2[1])["truth"].dropna()) == [137, 137]


def test_a_sets_news_is_searched_as_it_was_for_its_log():
    shutil.copytree(ROOT / "tests" / "fixtures" / "news-1", "stored")
    question_set = load_set("stored/set")
    shutil.copytree("stored/news", news_folder(question_set))
    passages = open_index(question_set, None).search("ships in fog", date(2025, 1, 30), 50)
    assert (passages[0].text, len(passages)) == ("Fog strands 13 ships.", 6)
    results = load_results("stored/logs")
    assert set(results["index_hash"]) == {agentic("stored/set").metadata["index_hash"]}
    assert list(results["mlis"]) == pytest.approx([math.log(2)] * 2)


def test_a_fresh_sweep_keeps_its_set():
    shutil.copytree(ROOT / "tests" / "fixtures" / "fresh-1", "sweep")
    options = ("--fresh", "--log-dir", "sweep", "--knowledge-cutoff", "my/next=2025-10")
    done = quantsight("sweep", "--model", "my/next", *options, "--dry-run")
    assert (done.status, "This sweep is on world-2025" in done.err) == (1, True)
