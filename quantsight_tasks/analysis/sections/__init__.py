"""Defines a section of the report: a function that makes a table, with its words and charts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.charts import Chart, ChartLayout
from quantsight_tasks.analysis.statistics import BY_MLIS, BY_WIS, RankingScore

_MakeTable = Callable[[Board], pd.DataFrame]


class Plot(NamedTuple):
    """Describes one chart, and says how to read it. Its title and name default to its section's.

    `{score}` stands for the name of the score that ranks its runs, and `{column}` for its column.
    `of_bars` is added to the reading where the figures have intervals.
    """

    draw: Callable[[pd.DataFrame, ChartLayout], Chart | None]
    reading: str
    title: str = ""
    name: str = ""
    of_bars: str = ""
    score: RankingScore = BY_MLIS


@dataclass(frozen=True, eq=False)
class Section:
    """Describes one table, with its charts and words.

    Attributes:
        name: The name of its CSV file, and its key in `--json`.
        table: Makes its table. A section whose table has no rows is left out.
        columns: The columns that the page shows, where the table has them.
        about: What the table means. `summary.about` fills `{score}`, `{brackets}`, `{reference}`.
        plots: Its charts, worded once for each score that may rank a board.
        spans_boards: Whether it compares the boards of a study, and so is made once for them all.
    """

    name: str
    table: _MakeTable
    title: str
    columns: Sequence[str]
    about: str
    plots: Sequence[Plot]
    spans_boards: bool = False
    needs_quantiles: bool = False


def section(
    title: str, columns: Sequence[str], about: str, *plots: Plot, **flags: bool
) -> Callable[[_MakeTable], Section]:
    """Make a function into the `Section` of its name. `report.SECTIONS` gives it its place."""

    def declare(table: _MakeTable) -> Section:
        name = table.__name__
        own = [
            one._replace(
                reading=one.reading.format(score=score.name),
                title=(one.title or title).format(score=score.name),
                name=(one.name or name).format(column=score.column),
                score=score,
            )
            for one in plots
            for score in (BY_MLIS, BY_WIS)
        ]
        return Section(name, table, title, columns, about, own, **flags)

    return declare
