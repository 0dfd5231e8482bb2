"""What the three tasks share: checked arguments, samples, set-up and scorers."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from inspect_ai import Task
from inspect_ai._util.error import PrerequisiteError
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import Tool
from rich.markup import escape

from quantsight_tasks.errors import UserError
from quantsight_tasks.forecasting.contamination import (
    contamination_status,
    contamination_warning,
    knowledge_cutoff,
)
from quantsight_tasks.forecasting.prompts import SEARCHES_PER_ROUND, Setting, question_prompt
from quantsight_tasks.forecasting.search_tool import CUTOFF_KEY, allow_searches, search_articles
from quantsight_tasks.forecasting.solver import interval_solver
from quantsight_tasks.parsing.dates import parse_date
from quantsight_tasks.questions.record import Question, content_hash
from quantsight_tasks.questions.sets import QuestionSet, load_set, warn_about_gaps
from quantsight_tasks.retrieval.search import Index
from quantsight_tasks.scoring.scorers import answered, coverage, mlis

# Raise this whenever a change to prompts, data or scoring makes scores incomparable.
TASK_VERSION = 1

logger = logging.getLogger(__name__)


class TaskError(UserError, PrerequisiteError):
    """Inspect prints a PrerequisiteError's message without a traceback."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.message = escape(text)


def interval_task(
    questions: str,
    cutoff: str | int | None,
    confidence: float,
    state_confidence: bool,
    *,
    with_background: bool,
    with_search: bool = False,
    index: str | None = None,
    max_iterations: int = 1,
) -> Task:
    """Every fault is found here, before a model call."""
    with _without_traceback():
        _check_arguments(questions, confidence, state_confidence, max_iterations)
        question_set = load_set(str(questions), _read_cutoff(cutoff))
        opened = open_index(question_set, index) if with_search else None
    warn_about_gaps(question_set)
    rounds = max_iterations - 1
    setting = Setting(confidence, state_confidence, with_background, rounds)
    inputs = {
        "questions_hash": content_hash(question_set.questions),
        "index_hash": opened.manifest.content_hash if opened else None,
    }
    tools = [search_articles(opened.store.location)] if opened and rounds else []
    return Task(
        dataset=MemoryDataset(
            [_sample(question, setting, inputs) for question in question_set.questions],
            name=question_set.name,
        ),
        setup=_setup(question_set.questions, tools, rounds),
        solver=interval_solver(rounds + 1),
        scorer=[mlis(), coverage(), answered()],
        version=TASK_VERSION,
        metadata=inputs,
    )


def open_index(question_set: QuestionSet, index: str | Path | None) -> Index:
    """The given index, or else that of the set's own corpus, ready for every question."""
    cutoffs = [question.cutoff for question in question_set.questions if question.cutoff]
    if missing := len(question_set.questions) - len(cutoffs):
        raise UserError(
            f"{missing:,} questions in {question_set.name} have no cutoff, so a search could "
            "return their outcome. Add a cutoff column, or pass -T cutoff=YYYYMMDD."
        )
    if not index:
        if not question_set.corpus:
            raise UserError(
                f"{question_set.name} has no corpus of its own. Build an index with "
                "`quantsight index build ARTICLES --out INDEX`, and pass -T index=INDEX."
            )
        from quantsight_tasks.retrieval.building import corpus_index

        index = corpus_index(question_set.corpus)
    opened = Index(index)
    opened.check_ready(min(cutoffs))
    return opened


@contextmanager
def _without_traceback() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise TaskError(str(error)) from None


def _check_arguments(
    questions: object, confidence: object, state_confidence: object, max_iterations: object
) -> None:
    if isinstance(questions, list):
        raise UserError("Inspect splits -T values at commas. Give questions a path with no comma.")
    if not isinstance(confidence, float) or not 0 < confidence < 1:
        raise UserError(f"confidence is {confidence!r}. Give a number between 0 and 1, as in 0.9.")
    if not isinstance(state_confidence, bool):
        raise UserError(f"state_confidence is {state_confidence!r}. Give true or false.")
    if type(max_iterations) is not int or max_iterations < 1:
        raise UserError(f"max_iterations is {max_iterations!r}. Give a whole number from 1 up.")


def _read_cutoff(cutoff: object) -> date | None:
    if isinstance(cutoff, date):
        raise UserError(
            "Inspect logs a bare date as the word 'date', which breaks retries. "
            f"Write -T cutoff={cutoff:%Y%m%d}, or give the date as a string."
        )
    try:
        return None if cutoff is None else parse_date(cutoff)
    except ValueError:
        raise UserError(f"cutoff is {cutoff!r}. Write it as in -T cutoff=20250831.") from None


def inputs_mark(inputs: Mapping[str, str | None]) -> str:
    """The hashes of the questions and the index as one word, since Inspect's time goes by keys."""
    return "+".join(filter(None, (inputs["questions_hash"], inputs["index_hash"])))


def _sample(question: Question, setting: Setting, inputs: dict[str, str | None]) -> Sample:
    shown = {"unit", "cutoff", "domain", "cluster", "log_floor"}
    return Sample(
        id=question.id,
        input=question_prompt(question, setting),
        description=question.question,
        target=repr(question.answer).removesuffix(".0"),
        # A retry reuses finished samples, so each one records the inputs that it was run on.
        metadata=question.model_dump(mode="json", include=shown)
        | {"confidence": setting.confidence, "state_confidence": setting.state_confidence}
        | {"inputs": inputs_mark(inputs)},
    )


def _setup(questions: list[Question], tools: list[Tool], rounds: int) -> Solver:
    """What must hold even when `--solver` replaces ours."""
    knowledge: dict[str, date | None] = {}

    # A closure, because Inspect writes a solver's arguments into the log.
    @solver
    def forecast_setup() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            model, cutoff = str(state.model), state.metadata["cutoff"]
            if model not in knowledge:
                knowledge[model] = knowledge_cutoff(get_model())
                if warning := contamination_warning(model, knowledge[model], questions):
                    logger.warning(warning)
            state.metadata["knowledge_cutoff"] = knowledge[model] and str(knowledge[model])
            state.metadata["contamination"] = contamination_status(
                knowledge[model], cutoff and date.fromisoformat(cutoff)
            )
            if tools:
                state.tools = list(tools)
                state.store.set(CUTOFF_KEY, cutoff)
                allow_searches(rounds * SEARCHES_PER_ROUND)
            return state

        return solve

    return forecast_setup()
