"""Loading a set's folder: its manifest, and which reader its questions get."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
from helpers import QUESTIONS, ROOT, write_rows

from quantsight_tasks import load_questions
from quantsight_tasks.questions import bundled_names, load_set

ODD = QUESTIONS[0] | {"cluster": "a", "domain": "None", "background": "<b>Aldport</b> is small."}


def write_set(rows, **manifest):
    content = write_rows("set/questions.jsonl", rows).read_bytes()
    manifest = {"questions_sha256": hashlib.sha256(content).hexdigest()} | manifest
    Path("set/manifest.json").write_text(json.dumps(manifest), encoding="utf-8")


def test_a_file_that_is_as_we_built_it_is_read_as_it_stands():
    write_set([ODD])
    (question,) = load_questions("set")
    assert (question.domain, question.background) == (ODD["domain"], ODD["background"])


def test_once_edited_it_is_read_and_checked_as_a_users_file():
    write_set([ODD])
    write_rows("set/questions.jsonl", [ODD | {"answer": "1,200"}])
    assert load_questions("set")[0].answer == 1200
    write_rows("set/questions.jsonl", [ODD, ODD])
    with pytest.raises(ValueError, match="the id 'q0' repeats"):
        load_questions("set")


@pytest.mark.parametrize("name", bundled_names())
def test_a_bundled_set_is_the_same_by_either_reader(name):
    file = ROOT / "datasets" / name / "questions.jsonl"
    stated = json.loads(file.with_name("manifest.json").read_bytes())["questions_sha256"]
    assert stated == hashlib.sha256(file.read_bytes()).hexdigest()
    assert load_questions(name) == load_questions(shutil.copy(file, "copy.jsonl"))


def test_a_malformed_edition_does_not_hide_revised_history():
    write_set([ODD], edition="second", history_revised=True)
    question_set = load_set("set")
    assert (question_set.edition, question_set.history_revised) == (None, True)


def test_a_set_of_a_later_format_is_refused():
    write_set([ODD], quantsight_format=6)
    with pytest.raises(ValueError, match="has format 6, and this release reads up to 5"):
        load_questions("set")
