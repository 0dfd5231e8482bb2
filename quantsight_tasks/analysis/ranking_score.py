"""Says which score ranks some runs: WIS where quantiles were asked for, and otherwise MLIS."""

from typing import NamedTuple

import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.scores import NO_ANSWER_PENALTY, NO_ANSWER_WIS


class RankingScore(NamedTuple):
    """Names the columns of a score that runs are ranked by, and gives its penalty for no answer."""

    column: str
    scaled: str
    of_reference: str
    of_baseline: str
    no_answer: float

    @property
    def name(self) -> str:
        """Return what the score is called in a sentence."""
        return col.DECLARED[self.column].heading


BY_MLIS = RankingScore(
    col.MLIS, col.SCALED_MLIS, col.REFERENCE_MLIS, col.BASELINE_MLIS, NO_ANSWER_PENALTY
)
BY_WIS = RankingScore(col.WIS, col.SCALED_WIS, col.REFERENCE_WIS, col.BASELINE_WIS, NO_ANSWER_WIS)


def ranking_score(rows: pd.DataFrame) -> RankingScore:
    """Return the score that ranks some rows of the results."""
    return BY_WIS if col.QUANTILES in rows and rows[col.QUANTILES].any() else BY_MLIS
