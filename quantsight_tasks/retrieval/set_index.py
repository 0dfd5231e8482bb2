"""Finds and opens the index that a question set is searched in."""

from pathlib import Path

from quantsight_tasks.errors import UserError
from quantsight_tasks.questions import QuestionSet
from quantsight_tasks.retrieval.locations import CREDENTIALS_VARIABLE, credentials_in
from quantsight_tasks.retrieval.search import Index
from quantsight_tasks.retrieval.set_corpus import corpus_files, has_corpus


def open_index(question_set: QuestionSet, index: str | Path | None) -> Index:
    """Open the given index, or else that of the set's own corpus, ready for every question."""
    cutoffs = [question.cutoff for question in question_set.questions if question.cutoff]
    if missing := len(question_set.questions) - len(cutoffs):
        raise UserError(
            f"{missing:,} questions in {question_set.name} have no cutoff, so a search could "
            "return their outcome. Add a cutoff column, or pass -T cutoff=YYYYMMDD."
        )
    opened = Index(check_no_credentials(index) if index else _own_index(question_set))
    for cutoff in sorted(set(cutoffs)):
        opened.check_sound(cutoff)
    opened.check_ready(min(cutoffs))
    return opened


def check_no_credentials(index: str | Path) -> str | Path:
    """Return an argument that names an index, unless it holds a password, which would be logged."""
    if credentials_in(str(index)):
        raise UserError(
            "Inspect would write the password in the index's URL into the log. Take it out of "
            f"the URL, and set {CREDENTIALS_VARIABLE}=user:password."
        )
    return index


def _own_index(question_set: QuestionSet) -> str:
    from quantsight_tasks.retrieval.building import corpus_index

    if not has_corpus(question_set):
        raise UserError(
            f"{question_set.name} has no corpus of its own. Build an index with "
            "`quantsight index build ARTICLES --out INDEX`, and pass -T index=INDEX."
        )
    return corpus_index(corpus_files(question_set), question_set.file.parent.name)
