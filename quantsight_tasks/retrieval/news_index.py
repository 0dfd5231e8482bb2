"""Finds the index of news that `index build --for` made for a set, and refuses a stale one.

All that is known of it lies in the user's cache, under the set's path. Nothing in a set's own files
leads to it, so a set may be read-only, and one from a stranger can't choose what is searched.
"""

import hashlib
import os
import shlex
from datetime import date
from pathlib import Path

from pydantic import BaseModel, ValidationError

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.folders import DATASETS, cache_folder
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.questions import QuestionSet, load_set
from quantsight_tasks.retrieval.search import Index

# A variable and not a task argument, since Inspect resumes only a run with the same arguments.
NEWS_OFF = "QUANTSIGHT_NEWS=off"
INDEX_FOLDER, FETCHED_FILE, BUILT_FILE = "index", "fetched.json", "built.json"
_DATABASE = f"{INDEX_FOLDER}/chroma.sqlite3"


class SetNews(BaseModel):
    """Records the news that was fetched for a set, or that its index was built from.

    Attributes:
        files: The size of each file of articles, by its path in the cache folder.
        gaps: A sentence on each source that lacks some of the days.
        corpus_hash: Once it is built, the hash of the set's own corpus.
    """

    first: date
    last: date
    files: dict[str, int]
    gaps: list[str]
    corpus_hash: str = ""
    index_hash: str = ""

    def covers(self, cutoffs: list[date]) -> bool:
        """Return whether the news was fetched for a span that holds these cutoffs."""
        return self.first <= min(cutoffs) and max(cutoffs) <= self.last


def news_folder(question_set: QuestionSet) -> Path:
    """Return the folder of a set's news, which is the same however the set was named."""
    file = question_set.file
    # Our own sets keep their news when the package or the cache moves.
    root = next((one for one in (DATASETS, cache_folder()) if one in file.parents), None)
    place = str(file.relative_to(root) if root else file)
    return cache_folder() / "news" / f"{file.parent.name[:50]}-{text_hash(place)}"


def read_news(question_set: QuestionSet, name: str) -> SetNews | None:
    """Return one of a set's two records, or None if it is missing or damaged."""
    try:
        return SetNews.model_validate_json((news_folder(question_set) / name).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def uses_news(question_set: QuestionSet) -> bool:
    """Return whether a build for this set has stored anything, unless the user turned news off."""
    variable, _, off = NEWS_OFF.partition("=")
    if (value := os.environ.get(variable, "").lower()) not in ("", "on", off):
        raise UserError(f"{variable} is {value!r}. Set it to on or off.")
    folder = news_folder(question_set)
    return value != off and any((folder / name).exists() for name in (BUILT_FILE, _DATABASE))


def open_news(question_set: QuestionSet, corpus: list[Path]) -> tuple[Index, str]:
    """Return a set's index of news and a description of it, given the set's own corpus."""
    built, fetched = (read_news(question_set, name) for name in (BUILT_FILE, FETCHED_FILE))
    fetch, build = news_commands(question_set)
    folder = news_folder(question_set)
    way_back = f"To search without the fetched news, set {NEWS_OFF}, or delete {folder}"

    def refusal(fault: str, commands: str = build) -> UserError:
        return UserError(f"The news of {question_set.name} {fault}. Run: {commands}\n{way_back}")

    if built and not built.covers(cutoffs_of(question_set)):
        span = f"runs from {built.first} to {built.last}, and a cutoff now lies outside that"
        raise refusal(span, f"{fetch} && {build}")
    if built and built.corpus_hash != corpus_hash(corpus):
        raise refusal("was indexed with the set's own corpus, which has changed since")
    if not (folder / _DATABASE).exists():
        raise refusal("has lost its index")
    try:
        index = Index(folder / INDEX_FOLDER)
    except UserError as error:
        raise UserError(f"{error}\n{way_back}") from error
    if not built or built.index_hash != index.manifest.content_hash:
        raise refusal("is not what its last finished build left")
    what = f"{'its own corpus and ' if corpus else ''}news from {built.first} to {built.last}."
    is_behind = fetched and fetched.files != built.files
    behind = [f"It lacks what has been fetched since, which this adds: {build}"] * bool(is_behind)
    return index, "\n".join([what, *built.gaps, *behind, way_back])


def news_commands(question_set: QuestionSet) -> tuple[str, str]:
    """Return the commands that fetch and index a set's news, with any cutoff that it was given."""
    blank = {one.question for one in load_set(question_set.argument).questions if not one.cutoff}
    given = [one.cutoff for one in question_set.questions if one.question in blank]
    options = f"--for {shlex.quote(question_set.argument)}"
    options += f" --cutoff {given[0]}" if given else ""
    return f"quantsight corpus fetch {options}", f"quantsight index build {options}"


def cutoffs_of(question_set: QuestionSet, remedy: str = "--cutoff DATE") -> list[date]:
    """Return a set's cutoffs in order, or raise a `UserError` if a question has none."""
    cutoffs = [question.cutoff for question in question_set.questions if question.cutoff]
    if missing := len(question_set.questions) - len(cutoffs):
        raise UserError(
            f"{missing:,} questions in {question_set.name} have no cutoff, so a search could "
            f"return their outcome. Add a cutoff column, or pass {remedy}."
        )
    return sorted(set(cutoffs))


def corpus_hash(files: list[Path]) -> str:
    return text_hash(" ".join(hashlib.sha256(file.read_bytes()).hexdigest() for file in files))
