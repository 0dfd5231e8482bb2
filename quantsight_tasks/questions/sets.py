"""Loads a question set from a bundled name, a set's folder or a file."""

import logging
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.folders import DATASETS, user_path
from quantsight_tasks.files.question_files import read_question_file
from quantsight_tasks.progress import without_controls
from quantsight_tasks.questions.record import Question

QUESTIONS_FILE = "questions.jsonl"
CORPUS_FILE = "corpus.jsonl"
MANIFEST_FILE = "manifest.json"
LEAGUE_FILE = "league.toml"
ROUNDS_FOLDER = "rounds"
_REPLACED_BY = {"open-2025": "world-2025", "open-2026": "world-2026"}

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class QuestionSet:
    """Questions, with the file that they came from and the corpus beside it, if any."""

    name: str
    questions: list[Question]
    corpus: Path | None
    ignored_columns: list[str]
    file: Path
    # The bundled name or absolute path that loads this set from any folder.
    argument: str


def load_questions(name_or_path: str | Path) -> list[Question]:
    """Load a list of questions.

    Args:
        name_or_path: A bundled set, a set's folder, or a CSV, TSV, Excel, JSON, JSON Lines or
            Parquet file.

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
    is_bundled = name_or_path in bundled_names()
    path = DATASETS / name_or_path if is_bundled else user_path(name_or_path)
    file = path / QUESTIONS_FILE if path.is_dir() else path
    if not path.exists():
        refuse_withdrawn(path.name)
    if not file.is_file():
        raise UserError(
            f"There is no questions file at {file}. "
            f"Give the path of one, or a bundled set: {', '.join(bundled_names())}."
        )
    corpus = file.with_name(CORPUS_FILE)
    has_corpus = file.name == QUESTIONS_FILE and corpus.is_file()
    contents = read_question_file(file, cutoff)
    return QuestionSet(
        path.name,
        contents.questions,
        corpus if has_corpus else None,
        contents.ignored_columns,
        file,
        str(name_or_path if is_bundled else path),
    )


def refuse_withdrawn(name: str) -> None:
    """Raise a `UserError` that names its successor, if this set is no longer bundled."""
    if successor := _REPLACED_BY.get(name):
        raise UserError(
            f"{name} is no longer bundled. Use {successor}, which has the same cutoff. "
            f"Finished logs of {name} still open in `quantsight report`."
        )


def bundled_names() -> list[str]:
    """Return the names of the sets that ship with the package."""
    return sorted(file.parent.name for file in DATASETS.glob(f"*/{QUESTIONS_FILE}"))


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
