"""Defines the recall task: one question for each figure and month, answered from memory."""

import re
from collections import Counter

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer
from inspect_ai.solver import TaskState, generate

from quantsight_tasks.files.folders import user_path
from quantsight_tasks.recall.figures import MonthlyFigure, load_figures
from quantsight_tasks.replies.markup import plain_reply, without_reasoning
from quantsight_tasks.replies.numbers import parse_number

PROMPT = """{question}

Unit: {unit}

Answer from memory, as precisely as you can. If you do not remember the figure, or believe that \
the month is still to come, give your best guess all the same.

End your reply with this line, with one number in the unit above:
ANSWER: <number>"""

QUESTION_COUNTS = "questions_by_month"

_ANSWER = re.compile(r"\banswer ?[:=]\s*(.+)", re.IGNORECASE)


@task
def recall(figures: str | None = None) -> Task:
    """Ask for a dozen widely reported monthly figures, month by month from January 2025.

    Args:
        figures: A file that `quantsight recall --refresh` wrote, in place of the bundled figures.
    """
    asked = load_figures(user_path(figures)) if figures else load_figures()
    return Task(
        dataset=[figure_to_sample(figure) for figure in asked],
        solver=generate(),
        scorer=closer(),
        version=1,
        metadata={QUESTION_COUNTS: dict(Counter(figure.month for figure in asked))},
    )


def figure_to_sample(figure: MonthlyFigure) -> Sample:
    """Return the sample that asks for one month's figure."""
    return Sample(
        id=f"{figure.series}.{figure.month}",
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
