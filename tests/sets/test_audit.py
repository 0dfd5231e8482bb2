import json

import pytest
from helpers import QUESTIONS, quantsight, write_rows


def check(rows, *options):
    done = quantsight("questions", "check", write_rows("q.jsonl", rows), "--json", *options)
    findings = json.loads(done.out)["findings"]
    assert done.status == any(finding["severity"] == "error" for finding in findings)
    return [(finding["severity"], finding["kind"]) for finding in findings], findings


def test_a_sound_set_has_no_findings_and_shows_its_composition(small_set, small_index):
    assert check(QUESTIONS, "--index", small_index)[0] == []
    summary = quantsight("questions", "check", small_set, "--json").json
    assert (summary["questions"], summary["domains"]) == (6, {"Transport": 6})
    assert (summary["magnitudes"]["10–100"], summary["magnitudes"]["100–1K"]) == (1, 5)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"background": "The tally was 137."}, [("error", "answer in the background")]),
        ({"question": "Will it be 137 ships?"}, [("error", "answer in the question")]),
        (
            {"answer": 3760, "unit": "million USD", "background": "It made $3.76 billion."},
            [("error", "answer in the background")],
        ),
        ({"answer": 1500, "background": "It is 1,500."}, [("error", "answer in the background")]),
        ({"answer": 90}, [("suspicion", "answer in the background")]),
        ({"background": "It had 1,137 ships, or 137.5 a week."}, []),
        ({"answer": 19, "background": "COVID-19 closed it on 19 March 2020."}, []),
        ({"unit": None}, [("suspicion", "no unit")]),
        ({"answer": 0, "log_floor": None}, [("error", "no log_floor")]),
        ({"answer": -2}, []),
    ],
)
def test_faults_in_one_question(changes, expected):
    assert check([QUESTIONS[0] | changes])[0] == expected


@pytest.mark.parametrize(
    ("question", "answer", "is_repeat"),
    [
        ("how many ships will dock at Aldport in October 2025", 5, True),
        ("How many ships in all will dock at Aldport in October 2025?", 5, True),
        ("What will be the number of ships docking at Aldport in October 2025?", 137, True),
        ("How many ships will dock at Aldport in November 2025?", 137, False),
        ("How many ferries will dock at Aldport in October 2025?", 5, False),
    ],
)
def test_near_duplicates_are_told_from_siblings(question, answer, is_repeat):
    other = QUESTIONS[0] | {"id": "other", "question": question, "answer": answer}
    assert check([QUESTIONS[0], other])[0] == [("suspicion", "near duplicate")] * is_repeat


def test_an_answer_in_the_corpus_counts_only_up_to_the_cutoff(small_index):
    question = QUESTIONS[0] | {
        "answer": 500,
        "question": "How many ships docked at Aldport in October?",
    }
    assert check([question], "--index", small_index)[0] == []
    kinds, (finding,) = check([question | {"cutoff": "2025-09-01"}], "--index", small_index)
    assert kinds == [("suspicion", "answer in the corpus")]
    assert "2025-09-01" in finding["evidence"] and "500 ships docked" in finding["evidence"]


def test_text_is_printed_as_it_is():
    row = QUESTIONS[0] | {"domain": "[/bold] :smile:", "background": "[red]137\x1b[2J"}
    done = quantsight("questions", "check", write_rows("q.jsonl", [row]))
    assert "[/bold] :smile:" in done.out and "[red]137" in done.out
    assert "\x1b" not in done.out


def test_an_open_set_is_checked_without_answers():
    rows = [question | {"answer": None, "open": True} for question in QUESTIONS]
    assert check(rows)[0] == []
    assert quantsight("questions", "check", "q.jsonl", "--json").json["open"] == 6


SUBJECT = "This question is about ships at Aldport. It is a harbour."


@pytest.mark.parametrize(
    ("ours", "theirs", "kind"),
    [
        ({}, {}, None),
        ({"question": QUESTIONS[0]["question"].upper()}, {}, "same question as in test.jsonl"),
        ({"series": "port.ships"}, {"series": "port.ships"}, "same series as in test.jsonl"),
        ({"series": "port.boats"}, {"series": "port.ships"}, None),
        ({"id": "q.1"}, {"id": "q.2"}, None),
        ({"background": SUBJECT}, {"background": SUBJECT}, "same series as in test.jsonl"),
        ({"resolution_date": "2025-09-01"}, {}, "resolves after the cutoff of test.jsonl"),
        ({"resolution_date": None}, {}, "no resolution date"),
    ],
)
def test_overlap_with_a_test_set(ours, theirs, kind):
    earlier = {"question": "How many in August?", "cutoff": "2025-05-31"}
    row = QUESTIONS[1] | earlier | {"resolution_date": "2025-08-31"} | ours
    test_set = write_rows("test.jsonl", [QUESTIONS[0] | theirs])
    severity = "suspicion" if kind == "no resolution date" else "error"
    assert check([row], "--against", test_set)[0] == ([(severity, kind)] if kind else [])
