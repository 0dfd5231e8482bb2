from pathlib import Path

import pytest
from helpers import QUESTIONS, write_rows

from quantsight_tasks.errors import UserError
from quantsight_tasks.questions import load_set
from quantsight_tasks.retrieval.set_index import has_corpus


def set_with(manifest):
    write_rows("set/questions.jsonl", QUESTIONS)
    Path("set/manifest.json").write_text(manifest)
    return load_set("set")


def test_a_manifest_may_name_a_corpus():
    assert has_corpus(set_with('{"corpus": {"sets": ["world-2025"]}}'))


@pytest.mark.parametrize("manifest", ["not JSON", "[1]", "{}", '{"corpus": "brown"}'])
def test_another_programs_manifest_names_no_corpus(manifest):
    assert not has_corpus(set_with(manifest))


def test_a_malformed_corpus_is_refused():
    with pytest.raises(UserError, match=r"manifest\.json is malformed"):
        has_corpus(set_with('{"corpus": {"wikipedia": {"as_of": "2025-08-31"}}}'))
