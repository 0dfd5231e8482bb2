"""Defines the records that describe a section of the report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.chart_parts import Chart, ChartLayout


@dataclass(frozen=True)
class Plot:
    """Describes one chart. `name` is that of its file, and `reading` says how to read it."""

    name: str
    title: str
    draw: Callable[[pd.DataFrame, ChartLayout], Chart | None]
    reading: str


@dataclass(frozen=True)
class Section:
    """Describes one table, with its charts and words.

    Attributes:
        name: The name of its CSV file, and its key in `--json`.
        title: Its heading on the page.
        table: Makes its table. A section whose table has no rows is left out.
        columns: The columns that the page shows, where the table has them.
        about: What the table means. `{score}` stands for the score that its board is ranked by.
        plots: Its charts.
        spans_boards: Whether it compares the boards of a study, and so is made once for them all.
    """

    name: str
    title: str
    table: Callable[[Board], pd.DataFrame]
    columns: Sequence[str]
    about: str = ""
    plots: Sequence[Plot] = ()
    spans_boards: bool = False
