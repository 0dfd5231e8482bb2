"""Outcome lines state their format, and those that state none are read as they are."""

import shutil
from pathlib import Path

import pytest
from helpers import ROOT, quantsight, read_rows, write_rows

from quantsight_tasks import load_questions, upgrade

FIXTURES = ROOT / "tests" / "fixtures"


def resolve(questions, answers):
    Path("logs").mkdir(exist_ok=True)
    file = write_rows("answers.jsonl", [{"id": id, "answer": n} for id, n in answers.items()])
    return quantsight("resolve", questions, "--answers", file, "--json")


@pytest.fixture(
    params=[("questions.jsonl", "outcomes.jsonl"), ("q.jsonl", "q.jsonl.outcomes.jsonl")]
)
def stored(request):
    """A questions file, and its two outcomes, which name no target."""
    for old, new in zip(("questions.jsonl", "outcomes.jsonl"), request.param, strict=True):
        shutil.copy(FIXTURES / "format-2" / "open" / old, new)
    return tuple(map(Path, request.param))


def test_a_stored_file_is_rewritten_only_for_a_new_outcome(stored):
    questions, outcomes = stored
    before = outcomes.read_bytes()
    done = resolve(questions, {"q0": 137}).json
    assert (done["resolved"], done["void"], outcomes.read_bytes()) == (1, 1, before)
    assert resolve(questions, {"q2": 163}).json["resolved"] == 2
    rows = read_rows(outcomes)
    assert [row["answer"] for row in rows] == [137, None, 163]
    assert [row["target"] for row in rows] == [one.target for one in load_questions(questions)]
    assert {row[upgrade.FORMAT_KEY] for row in rows} == {upgrade.FORMAT}


def test_a_stored_outcome_waits_for_a_question_that_is_taken_out(stored):
    questions, _ = stored
    rows = read_rows(questions)
    write_rows(questions, rows[1:])
    assert resolve(questions, {"q2": 163}).json["resolved"] == 1
    write_rows(questions, [rows[0] | {"question": "How many gulls?"}, *rows[1:]])
    assert "another question" in resolve(questions, {}).err
    write_rows(questions, rows)
    assert resolve(questions, {}).json["resolved"] == 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f'{{"{upgrade.FORMAT_KEY}": {upgrade.FORMAT + 1}}}', "line 3 has format"),
        ('{"id": ["q2"]}', "line 3 is not an outcome: Field required"),
        ("[]", "line 3 is not an outcome: Input should be an object"),
        ('{"id": "q2', "line 3 is not an outcome: Invalid JSON"),
    ],
)
def test_a_damaged_line_or_one_of_a_later_release_is_refused(stored, line, cause):
    questions, outcomes = stored
    outcomes.write_text(f"{outcomes.read_text()}{line}\n")
    done = resolve(questions, {"q2": 163})
    assert (done.status, cause in done.err) == (1, True), done.err


def test_a_stored_seal_holds_when_its_outcomes_are_written_anew():
    league = Path(shutil.copytree(FIXTURES / "league-2", "league"))
    seal, round = (league / "outcomes.seal").read_bytes(), league / "rounds" / "2060-01-01"
    first = read_rows(league / "outcomes.jsonl")[0]
    assert resolve(round, {first["id"]: 99}).json["differing"] == 1
    assert all(upgrade.FORMAT_KEY in row for row in read_rows(league / "outcomes.jsonl"))
    assert (league / "outcomes.seal").read_bytes() == seal
    assert quantsight("league", "verify", league, "--roots", league / "root.pem").status == 0
