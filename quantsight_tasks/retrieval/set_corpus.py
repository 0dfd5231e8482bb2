"""Gathers the files that a question set is searched in, downloading those that it only names.

A set's folder may hold a `corpus.jsonl`, and its `manifest.json` may name more:

    "corpus": {
        "wikipedia": {"as_of": "2025-08-31", "commit": "8872cca4...", "sha256": "..."},
        "sets": ["world-2025"]
    }
"""

import hashlib
import json
import os
from contextlib import suppress
from datetime import date
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.folders import DATASETS, cache_folder, user_path
from quantsight_tasks.files.git import GitError
from quantsight_tasks.files.writing import write_bytes
from quantsight_tasks.progress import say
from quantsight_tasks.questions import CORPUS_FILE, MANIFEST_FILE, QUESTIONS_FILE, QuestionSet
from quantsight_tasks.retrieval import wikipedia
from quantsight_tasks.retrieval.late_edits import pinned_name
from quantsight_tasks.retrieval.wikipedia_history import standing_events
from quantsight_tasks.upgrade import refuse_withdrawn


class WikipediaCorpus(BaseModel):
    """Names the mirror's commit on a day, and the hash of the articles file that it gives."""

    as_of: date
    commit: str = Field(pattern=r"^[0-9a-f]{40}$")
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")


class NamedCorpus(BaseModel):
    """Lists the corpora that a set's manifest names: Wikipedia's, and other sets'."""

    wikipedia: WikipediaCorpus | None = None
    sets: list[str] = []


def has_corpus(question_set: QuestionSet) -> bool:
    """Return whether the set has or names a corpus, without downloading anything."""
    return bool(question_set.corpus) or _named_corpus(question_set) != NamedCorpus()


def corpus_files(question_set: QuestionSet) -> list[Path]:
    """Return the set's files of articles, downloading Wikipedia's on first use."""
    named = _named_corpus(question_set)
    files = [question_set.corpus] if question_set.corpus else []
    for name in named.sets:
        files.append(DATASETS / name / CORPUS_FILE)
        if not files[-1].is_file():
            refuse_withdrawn(name)
            raise UserError(
                f"{question_set.name} needs the corpus of {name}, which is not bundled."
            )
    if named.wikipedia:
        cutoffs = [question.cutoff for question in question_set.questions if question.cutoff]
        if cutoffs and min(cutoffs) < named.wikipedia.as_of:
            raise UserError(
                f"The corpus of {question_set.name} has edits up to {named.wikipedia.as_of}, "
                f"after the cutoff {min(cutoffs)}. Pass another index with -T index=INDEX."
            )
        files.append(_wikipedia_file(named.wikipedia))
    return files


def _named_corpus(question_set: QuestionSet) -> NamedCorpus:
    manifest = question_set.file.with_name(MANIFEST_FILE)
    if question_set.file.name != QUESTIONS_FILE or not manifest.is_file():
        return NamedCorpus()
    try:
        fields = json.loads(manifest.read_bytes())
    except ValueError:
        return NamedCorpus()  # A user's folder may hold a manifest of another kind.
    corpus = fields.get("corpus") if isinstance(fields, dict) else None
    try:
        return NamedCorpus.model_validate(corpus if isinstance(corpus, dict) else {})
    except ValidationError as error:
        raise UserError(f"The corpus in {manifest} is malformed: {error}") from None


def _wikipedia_file(wanted: WikipediaCorpus) -> Path:
    file = cache_folder() / "corpora" / pinned_name(wanted.as_of, wanted.sha256)
    if file.is_file() and hashlib.sha256(file.read_bytes()).hexdigest() == wanted.sha256:
        return file
    say(f"Getting Wikipedia's current events as of {wanted.as_of}, once. {wikipedia.CREDIT}")
    content = _fetched_copy() or _download(wanted)
    if (found := hashlib.sha256(content).hexdigest()) != wanted.sha256:
        raise UserError(
            f"This copy of Wikipedia's current events has the hash {found[:12]}, but the set needs "
            f"{wanted.sha256[:12]}. Set {wikipedia.MIRROR_VARIABLE} to a clone of "
            f"{wikipedia.MIRROR_URL}, or to the folder that `quantsight corpus fetch "
            f"--from-wikipedia --to {wanted.as_of}` writes."
        )
    write_bytes(file, content)
    return file


def _fetched_copy() -> bytes | None:
    """Return the last day of a `corpus fetch`, if that is what the user gave as a local copy."""
    if location := os.environ.get(wikipedia.MIRROR_VARIABLE):
        for file in (user_path(location), user_path(location) / wikipedia.ARTICLES_FILE):
            if file.is_file():
                content = file.read_bytes()
                with suppress(ValueError, KeyError, TypeError):
                    # A file with no versions is a snapshot already.
                    return wikipedia.articles_file(standing_events(content)) or content
                return content
    return None


def _download(wanted: WikipediaCorpus) -> bytes:
    mirror = wikipedia.open_mirror()
    try:
        events = wikipedia.read_events(mirror, wanted.commit, wikipedia.FIRST_DAY, wanted.as_of)
    except GitError as error:
        raise UserError(
            f"{mirror.path} is not a clone of {wikipedia.MIRROR_URL} that holds commit "
            f"{wanted.commit[:12]}. It needs the whole history. {error}"
        ) from error
    return wikipedia.articles_file(events)
