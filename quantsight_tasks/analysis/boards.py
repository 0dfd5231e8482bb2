"""Cuts the results table into boards: the groups of runs that are ranked together."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.logs import SETTINGS
from quantsight_tasks.analysis.ranking_score import RankingScore, ranking_score
from quantsight_tasks.defaults import BASELINE, DEFAULT_CONFIDENCE

NO_DOMAIN = "No domain"


@dataclass(frozen=True, eq=False)
class Board:
    """Groups the runs that had the same questions, setting, level and kind of prompt.

    Attributes:
        study_key: Stands for the questions and the task version.
        key: Stands for the setting, the level and the kind of prompt.
        results: The whole results table, with the rows of every other board.
    """

    study_key: str
    key: str
    results: pd.DataFrame

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        """Return every row of the board, whether its question is resolved or not."""
        rows = self.results[self.results[col.STUDY_KEY] == self.study_key]
        rows = rows[rows[col.BOARD_KEY] == self.key]
        return rows.assign(**{col.DOMAIN: rows[col.DOMAIN].replace("", NO_DOMAIN)})

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Return the rows that are scored and compared, with the best run's first."""
        return best_first(resolved_for_all(self.forecasts))

    @cached_property
    def study_rows(self) -> pd.DataFrame:
        """Return the scored rows of every board on the same questions."""
        return resolved_for_all(self.results[self.results[col.STUDY_KEY] == self.study_key])

    @cached_property
    def first(self) -> "pd.Series[Any]":
        """Return one row to stand for the board: from one of our tasks, where any run is."""
        return self.forecasts.iloc[int(self.forecasts[col.TASK].isin(SETTINGS).argmax())]

    @property
    def study(self) -> str:
        """Return the name of the board's study, as the report shows it."""
        return str(self.first[col.STUDY])

    @property
    def title(self) -> str:
        """Return the board's name, such as "agentic, 90%"."""
        return str(self.first[col.BOARD])

    @property
    def confidence(self) -> float:
        """Return the level at which the board's intervals are scored."""
        return float(self.first[col.CONFIDENCE])

    @property
    def has_quantiles(self) -> bool:
        """Return whether the board's runs were asked for nine quantiles."""
        return bool(self.first[col.QUANTILES])

    @property
    def score(self) -> RankingScore:
        """Return the score that the board is ranked by."""
        return ranking_score(self.forecasts)

    @property
    def is_open(self) -> bool:
        """Return whether some questions were asked before their outcomes existed."""
        return bool(self.forecasts[col.TIMING].any() or len(self.rows) < len(self.forecasts))

    @property
    def model_count(self) -> int:
        """Return how many forecasters the board has, not counting the baseline."""
        return self.forecasts.loc[self.forecasts[col.MODEL] != BASELINE, col.FORECASTER].nunique()

    def rows_sharing(self, *columns: str) -> pd.DataFrame:
        """Return the scored rows, on any part of this set, that agree with ours in `columns`."""
        keys = [col.ASKED_KEY, *columns]
        agree = (self.results[keys] == self.first[keys]).all(axis="columns")
        return self.results[agree & (self.results[col.STATUS] == "resolved")]

    def like_runs_elsewhere(self) -> pd.DataFrame:
        """Return the rows of like runs on another part of the set, each named for its study."""
        alike = self.rows_sharing(col.BOARD_KEY)
        rows = alike[alike[col.STUDY_KEY] != self.study_key]
        return rows.assign(**{col.NAME: rows[col.NAME] + " on " + rows[col.STUDY]})


def resolved_for_all(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep the questions that are resolved in every run that has any resolved."""
    resolved = rows[rows[col.STATUS] == "resolved"]
    runs = resolved.groupby(col.SAMPLE_ID)[col.RUN].transform("nunique")
    return resolved[runs == resolved[col.RUN].nunique()]


def best_first(rows: pd.DataFrame) -> pd.DataFrame:
    """Order rows by the mean score of their run."""
    means = rows.groupby(col.NAME)[ranking_score(rows).column].transform("mean")
    return rows.loc[means.sort_values(kind="stable").index]


def boards_by_study(results: pd.DataFrame) -> list[list[Board]]:
    """Return each study's boards. The board with most of the user's models leads."""
    studies = [
        sorted(
            (Board(str(study_key), key, results) for key in rows[col.BOARD_KEY].unique()),
            key=_board_order,
        )
        for study_key, rows in results.groupby(col.STUDY_KEY)
    ]
    return sorted(
        studies,
        key=lambda boards: (-boards[0].model_count, -sum(len(b.forecasts) for b in boards)),
    )


def _board_order(board: Board) -> tuple[object, ...]:
    """Return a sort key: most models first, and then the nearest to the paper's main result."""
    task = board.first[col.TASK]
    return (
        -board.model_count,
        not board.first[col.STATE_CONFIDENCE],
        board.confidence != DEFAULT_CONFIDENCE,
        board.has_quantiles,
        -SETTINGS.index(task) if task in SETTINGS else 1,
        -board.forecasts[col.NAME].nunique(),
        board.title,
    )
