"""Loads a question set from its name, a set's folder or a file.

A set's folder holds its questions, and may hold a corpus to search and a manifest about both.
"""

import hashlib
import json
import logging
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import BaseModel, Field, ValidationError

from quantsight_tasks import upgrade
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.folders import DATASETS, user_path
from quantsight_tasks.progress import without_controls
from quantsight_tasks.records import DOMAINS, Question, content_hash

QUESTIONS_FILE = "questions.jsonl"
CORPUS_FILE = "corpus.jsonl"
MANIFEST_FILE = "manifest.json"
# Its licence keeps it out of the package, so it is downloaded when it is first named.
DOWNLOADED_SET = "btf-3"

Part = TypeVar("Part", bound=BaseModel)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class QuestionSet:
    """Holds questions, with what is known of them as a set.

    Attributes:
        name: The name of its folder or file.
        argument: The name or absolute path that loads this set from any folder.
        corpus: The articles in its folder, if there are any.
        ignored_columns: The file's columns that hold no field of a question.
        stated_edition: A bundled set is corrected by a new edition under the same name.
        dropped: The ids of the questions that only earlier editions have.
        history_revised: Whether a question or article may show revisions from after its cutoff.
    """

    name: str
    questions: list[Question]
    file: Path
    argument: str
    corpus: Path | None
    ignored_columns: list[str]
    stated_edition: int | None
    dropped: list[str]
    history_revised: bool

    @property
    def edition(self) -> int | None:
        """Return the stated edition, or 1 for a first edition, which states none."""
        return upgrade.edition(self.stated_edition, content_hash(self.questions))


class _EditionKeys(BaseModel):
    edition: Annotated[int, Field(strict=True, ge=1, le=999)] | None = None
    dropped: list[str] = []


class _BuilderKeys(BaseModel):
    questions_sha256: object = None
    history_revised: bool = False


def load_questions(name_or_path: str | Path) -> list[Question]:
    """Load a list of questions.

    Args:
        name_or_path: A bundled set, "btf-3", a set's folder, or a CSV, TSV, Excel, JSON,
            JSON Lines or Parquet file.

    Raises:
        ValueError: It names every row that is wrong or ambiguous.

    >>> len(load_questions("world-2025"))
    1000
    """
    question_set = load_set(name_or_path)
    warn_about_gaps(question_set)
    return question_set.questions


def load_set(name_or_path: str | Path, cutoff: date | None = None) -> QuestionSet:
    """Load a set as `load_questions` does, giving `cutoff` to the rows that have none."""
    is_named = name_or_path in set_names()
    path = DATASETS / name_or_path if is_named else user_path(name_or_path)
    if name_or_path == DOWNLOADED_SET:
        from quantsight_tasks.files import btf

        file = btf.pinned_file()
    else:
        file = path / QUESTIONS_FILE if path.is_dir() else path
    if not path.exists():
        upgrade.refuse_withdrawn(path.name)
    if not file.is_file():
        raise UserError(
            f"There is no questions file at {file}. "
            f"Give the path of one, or a set's name: {', '.join(set_names())}."
        )
    built = read_manifest(file, _BuilderKeys, may_be_foreign=True)
    edition = read_manifest(file, _EditionKeys, may_be_foreign=True)
    questions, ignored_columns = _read_questions(file, built.questions_sha256, cutoff)
    corpus = file.with_name(CORPUS_FILE)
    return QuestionSet(
        name=path.name,
        questions=questions,
        file=file,
        argument=str(name_or_path if is_named else path),
        corpus=corpus if file.name == QUESTIONS_FILE and corpus.is_file() else None,
        ignored_columns=ignored_columns,
        stated_edition=edition.edition,
        dropped=edition.dropped,
        history_revised=built.history_revised or any(one.history_revised for one in questions),
    )


def choose_questions(
    given: str | list[object], cutoff: date | None, domain: str
) -> tuple[QuestionSet, QuestionSet]:
    """Return the set that a task's arguments name, and the part of it that they ask.

    A list of questions that are all in one named set, unchanged, is a part of that set.
    """
    if isinstance(given, str):
        whole = load_set(given, cutoff)
        asked = whole.questions
    else:
        from quantsight_tasks.files import btf
        from quantsight_tasks.files.question_files import read_question_list

        asked = read_question_list(given, cutoff)
        is_btf = asked[0].source == btf.SOURCE and btf.pinned_path().is_file()
        names = [DOWNLOADED_SET] if is_btf else bundled_names()
        holders = (one for one in map(load_set, names) if {*asked} <= {*one.questions})
        is_revised = any(question.history_revised for question in asked)
        # It has no file, and so no corpus or manifest beside one.
        own = QuestionSet("list", asked, Path("list"), "", None, [], None, [], is_revised)
        whole = next(holders, own)
    return whole, replace(whole, questions=_of_domain(asked, domain) if domain else asked)


def read_manifest(questions_file: Path, part: type[Part], *, may_be_foreign: bool = False) -> Part:
    """Return the keys of a set's manifest that `part` declares, or their defaults if it has none.

    A set may come from anyone, so a malformed key raises a `UserError`. With `may_be_foreign` it
    gives the defaults, since a user's folder may hold another program's `manifest.json`.
    """
    path = questions_file.with_name(MANIFEST_FILE)
    if questions_file.name != QUESTIONS_FILE or not path.is_file():
        return part()
    try:
        fields = json.loads(path.read_bytes())
        upgrade.check_format(fields, path)
        return part.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "its top level"
        fault = f"is malformed at {place}: {first['msg']}"
    except UserError:
        raise
    except (ValueError, RecursionError) as error:
        fault = f"is not valid JSON: {error}"
    if may_be_foreign:
        return part()
    raise UserError(f"{path} {fault}.")


def edition_text(edition: int | None) -> str:
    """Name an edition in a sentence."""
    return f"edition {edition}" if edition else "no edition"


def bundled_names() -> list[str]:
    """Return the names of the sets that ship with the package."""
    return sorted(file.parent.name for file in DATASETS.glob(f"*/{QUESTIONS_FILE}"))


def set_names() -> list[str]:
    """Return every name that `load_set` takes. Loading them all would start a download."""
    return [*bundled_names(), DOWNLOADED_SET]


def recommended_names() -> list[str]:
    """Return the bundled sets from public data, oldest first. They tell models apart best."""
    return [name for name in bundled_names() if name.startswith("world-")]


def warn_about_gaps(question_set: QuestionSet) -> None:
    """Log a warning for questions with no unit, and for columns that were not used."""
    questions = question_set.questions
    if without_unit := [question for question in questions if not question.unit]:
        logger.warning(
            f"{len(without_unit):,} of {len(questions):,} questions in {question_set.name} state "
            f"no unit, so a model may answer on another scale. Add a unit column. "
            f"The first is: {without_controls(without_unit[0].question[:100])}"
        )
    if question_set.ignored_columns:
        columns = ", ".join(question_set.ignored_columns)
        logger.warning(f"These columns of {question_set.name} are not used: {columns}.")


def _of_domain(questions: list[Question], domain: str) -> list[Question]:
    def plain(name: str) -> str:
        return "".join(name.casefold().split())

    for name in (domain, DOMAINS.get(plain(domain), domain)):
        if found := [one for one in questions if plain(one.domain) == plain(name)]:
            return found
    names = "; ".join(sorted({one.domain for one in questions if one.domain})[:20])
    raise UserError(f"No question has the domain {domain!r}. The domains are: {names or 'none'}.")


def _read_questions(
    file: Path, built_sha256: object, cutoff: date | None
) -> tuple[list[Question], list[str]]:
    """Return a file's questions and unused columns. A file that is as we built it has no quirks."""
    if built_sha256 and hashlib.sha256(content := file.read_bytes()).hexdigest() == built_sha256:
        return [Question.model_validate_json(line) for line in content.splitlines()], []
    # Someone else's file, or one of ours that was edited. Bundled sets never import these readers.
    from quantsight_tasks.files import btf
    from quantsight_tasks.files.question_files import read_question_file

    if file.name == btf.FILE:
        return btf.read_questions(file), []
    return read_question_file(file, cutoff)
