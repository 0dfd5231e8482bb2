"""Loads and saves the questions of the recall task."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.writing import write_json_lines

FIGURES_FILE = Path(__file__).with_name("figures.jsonl")


class MonthlyFigure(BaseModel):
    """Holds one figure for one month. A model is shown only `question` and `unit`.

    Attributes:
        series: The name of the quantity, such as "gold".
        month: The month that the figure describes, such as "2025-03".
        question: What is asked, in words.
        unit: The unit of `answer` and `previous`.
        answer: The month's figure.
        previous: The figure for the month before. It always differs from `answer`.
        source: Who published the figure, and where our copy came from.
    """

    series: str
    month: str
    question: str
    unit: str
    answer: float
    previous: float
    source: str


def load_figures(path: Path = FIGURES_FILE) -> list[MonthlyFigure]:
    """Return the figures in a file, by default the bundled ones, oldest month first."""
    try:
        return [MonthlyFigure.model_validate_json(line) for line in path.read_bytes().splitlines()]
    except (OSError, ValueError) as error:
        raise UserError(f"{path} can't be read as the recall task's figures: {error}") from None


def save_figures(path: Path, figures: Iterable[MonthlyFigure]) -> None:
    """Write figures as `load_figures` reads them."""
    write_json_lines(path, (figure.model_dump() for figure in figures))
