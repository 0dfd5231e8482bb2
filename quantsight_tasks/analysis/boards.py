"""The results table, cut into the groups of runs that are ranked together."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from quantsight_tasks.analysis.logs import TASKS
from quantsight_tasks.scoring.final_answer import DEFAULT_CONFIDENCE


@dataclass(frozen=True)
class Board:
    study: str
    title: str
    results: pd.DataFrame

    @cached_property
    def study_rows(self) -> pd.DataFrame:
        return self.results[self.results["study"] == self.study]

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The best run's rows come first."""
        rows = self.study_rows[self.study_rows["board"] == self.title]
        mlis = rows.groupby("name")["mlis"].transform("mean")
        return rows.loc[mlis.sort_values(kind="stable").index]

    @property
    def confidence(self) -> float:
        return float(self.rows["confidence"].iloc[0])

    def rows_sharing(self, *columns: str) -> pd.DataFrame:
        """Rows from this set and task version, on any share of it, that agree in `columns`."""
        keys = ["questions_hash", "task_version", *columns]
        return self.results[(self.results[keys] == self.rows[keys].iloc[0]).all(axis="columns")]


def boards_by_study(results: pd.DataFrame) -> list[list[Board]]:
    """The largest study first, and in each the board nearest to the paper's main result."""
    studies = sorted(results.groupby("study"), key=lambda study: -len(study[1]))
    return [
        sorted((Board(str(study), title, results) for title in rows["board"].unique()), key=_order)
        for study, rows in studies
    ]


def _order(board: Board) -> tuple[bool, bool, int, int, str]:
    run = board.rows.iloc[0]
    return (
        not run["state_confidence"],
        board.confidence != DEFAULT_CONFIDENCE,
        TASKS.index(run["task"]),
        -board.rows["name"].nunique(),
        board.title,
    )
