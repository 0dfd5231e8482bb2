"""The shared tables, in their publishers' shapes, give the results that come with them."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import SHARED, quantsight

from quantsight_tasks import load_questions
from quantsight_tasks.replies.numbers import format_number

FOLDER = SHARED.with_name("cases") / "tables"
CASES = json.loads((FOLDER / "cases.json").read_text()) if FOLDER.is_dir() else []


@pytest.mark.parametrize(
    "case", [case for case in CASES if "intervals" not in case["expect"]], ids=lambda c: c["file"]
)
def test_a_shared_case(case):
    shutil.copytree(FOLDER, ".", dirs_exist_ok=True, copy_function=shutil.copy)
    arguments, expect = case["args"], case["expect"]
    for step in case.get("setup", []):
        assert quantsight(*step).status == 0
    done = quantsight(*arguments, "--json")
    if done.status:
        assert any(name in done.err for name in expect.get("or_refusal_names", [])), done.err
    elif "answers" in expect:
        questions = load_questions(case["file"])
        assert [(q.answer, bool(q.unit)) for q in questions] == [
            (a, True) for a in expect["answers"]
        ]
    elif "from-series" in arguments:
        check_set(Path(arguments[arguments.index("--out") + 1]), expect)
    else:
        assert expect.items() <= done.json.items()


def check_set(folder, expect):
    questions = load_questions(folder)
    assert len({q.series for q in questions}) == expect.get("series", 1)
    for label, end, answer in expect.get("triples", []):
        own = [
            q for q in questions if f"{label} be " in q.question and str(q.resolution_date) == end
        ]
        assert [q.answer for q in own] == [answer]
    for label, _, figure in expect.get("latest_known", []):
        own = [q.background for q in questions if f"{label} be " in q.question]
        assert own and all(f"was {format_number(figure)} " in text for text in own)
    assert not {str(q.resolution_date) for q in questions} & set(expect.get("no_question_for", []))
    known = (folder / "corpus.jsonl").read_text() + "".join(q.background for q in questions)
    for key in expect.keys() & {"text_must_not_hold", "known_must_not_hold"}:
        assert expect[key] not in known
