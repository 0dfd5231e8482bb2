"""Defines and runs the recall task: one question for each figure and month, from memory."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import inspect_ai
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.log import EvalLog
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer
from inspect_ai.solver import TaskState, generate
from pydantic import BaseModel

from quantsight_tasks import upgrade
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.folders import data_folder, user_path
from quantsight_tasks.files.writing import write_json_lines
from quantsight_tasks.guards.monitor import load_model
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.replies.markup import plain_reply, without_reasoning
from quantsight_tasks.replies.numbers import parse_number

PROMPT = """{question}

Unit: {unit}

Answer from memory, as precisely as you can. If you do not remember the figure, or believe that \
the month is still to come, give your best guess all the same.

End your reply with this line, with one number in the unit above:
ANSWER: <number>"""

TASK_NAME = "quantsight_tasks/recall"
FIGURES_FILE = Path(__file__).with_name("figures.jsonl")
# The key in a log's metadata of how many questions each month has.
QUESTION_COUNTS = "questions_by_month"
# A wrong key or a spent quota fails every question, so the run stops early.
MAX_ERRORS = 20

_ANSWER = re.compile(r"\banswer ?[:=]\s*(.+)", re.IGNORECASE)


class MonthlyFigure(BaseModel):
    """Holds one figure for a month such as "2025-03". A model is shown only `question` and `unit`.

    `previous` is the figure for the month before, and always differs from `answer`. `source` says
    who published the figure, and where our copy came from.
    """

    series: str
    month: str
    question: str
    unit: str
    answer: float
    previous: float
    source: str

    @property
    def id(self) -> str:
        """Return the id of the sample that asks for it."""
        return f"{self.series}.{self.month}"


@task
def recall(figures: str | None = None) -> Task:
    """Ask for a dozen widely reported monthly figures, month by month from January 2025.

    Args:
        figures: A file that `quantsight recall --refresh` wrote, in place of the bundled figures.
    """
    asked = load_figures(user_path(figures) if figures else FIGURES_FILE)
    counts = dict(Counter(figure.month for figure in asked))
    return Task(
        dataset=[figure_to_sample(figure) for figure in asked],
        solver=generate(),
        scorer=closer(),
        version=1,
        metadata={QUESTION_COUNTS: counts, upgrade.FORMAT_KEY: upgrade.FORMAT},
    )


def figure_to_sample(figure: MonthlyFigure) -> Sample:
    return Sample(
        id=figure.id,
        input=PROMPT.format(question=figure.question, unit=figure.unit),
        target=str(figure.answer),
        metadata=figure.model_dump(exclude={"question"}),
    )


@scorer(metrics=[mean()])
def closer() -> Scorer:
    """Score 1 for an answer that is closer to the truth than the previous month's figure is.

    The score's metadata holds `relative_error`: the answer's error divided by that figure's.
    """

    async def score(state: TaskState, target: Target) -> Score:
        try:
            answer = read_answer(state.output.completion, state.metadata["unit"])
        except ValueError as error:
            return Score(value=0, explanation=f"No figure was read: {error}.")
        truth, previous = state.metadata["answer"], state.metadata["previous"]
        # Rounded so that a tie is not settled by the last bit of a float.
        relative_error = round(abs(answer - truth) / abs(previous - truth), 9)
        return Score(
            value=int(relative_error < 1),
            answer=str(answer),
            metadata={"relative_error": relative_error, "served_by": state.output.model},
        )

    return score


def read_answer(reply: str, unit: str) -> float:
    r"""Return the number on a reply's last answer line, or a reply that is only a number.

    Raises a `ValueError` where that is anything but one number.

    >>> read_answer("In 2024 it was 2,400.\n**ANSWER:** $2,710", "US dollars per troy ounce")
    2710.0
    """
    text = plain_reply(without_reasoning(reply))
    answers = _ANSWER.findall(text)
    stated = answers[-1] if answers else text
    return parse_number(stated.strip().rstrip("."), unit)


def run_recall(
    model: str, log_dir: str, figures: Sequence[MonthlyFigure], **options: Any
) -> EvalLog | None:
    """Ask a model for these figures or else the bundled ones, with any of Inspect's `options`.

    There is no log where the run was stopped early.
    """
    logs = inspect_ai.eval(
        TASK_NAME,
        model=load_model(model),
        task_args={"figures": str(_stored(figures))} if figures else {},
        log_dir=log_dir,
        fail_on_error=MAX_ERRORS,
        log_realtime=False,
        **options,
    )
    return logs[0] if logs else None


def load_figures(path: Path = FIGURES_FILE) -> list[MonthlyFigure]:
    """Return the figures in a file, by default the bundled ones, oldest month first."""
    try:
        return [MonthlyFigure.model_validate_json(line) for line in path.read_bytes().splitlines()]
    except (OSError, ValueError) as error:
        raise UserError(f"{path} can't be read as the recall task's figures: {error}") from None


def save_figures(path: Path, figures: Iterable[MonthlyFigure]) -> None:
    write_json_lines(path, (figure.model_dump() for figure in figures))


def _stored(figures: Sequence[MonthlyFigure]) -> Path:
    """Write figures where `inspect eval-retry` will find them again, and return the file."""
    path = data_folder() / "recall" / f"figures-{text_hash(repr(figures))}.jsonl"
    save_figures(path, figures)
    return path
