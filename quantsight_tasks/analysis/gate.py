"""Decides from two runs' paired scores whether the new one may pass."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.estimates import p_values
from quantsight_tasks.analysis.ranking_score import BY_MLIS, RankingScore
from quantsight_tasks.analysis.statistics import ALPHA, DECIMALS, are_too_few, holm

CHECKS = ("mlis", "answered", "coverage")


class Pair(NamedTuple):
    """Holds two results of `scores_by_question` with the same index, and how they are judged."""

    new: pd.DataFrame
    old: pd.DataFrame
    confidence: float
    score: RankingScore = BY_MLIS

    @property
    def checks(self) -> tuple[str, ...]:
        """Return the names of the pair's checks. The first is that of its score."""
        return (self.score.column, *CHECKS[1:])


class Verdict(NamedTuple):
    """Holds how a new run fared.

    Attributes:
        p_values: The p-value of each check, corrected for all checks of all pairs.
        doubtful_clusters: Where the run looks far worse although no check failed, the clusters
            that make most of the loss.
    """

    p_values: dict[str, float]
    doubtful_clusters: list[str]

    @property
    def failed(self) -> list[str]:
        """Return the checks on which the new run is clearly worse."""
        return [check for check, p_value in self.p_values.items() if p_value <= ALPHA]


def judge(pairs: Sequence[Pair], max_regression: float = 0) -> list[Verdict]:
    """Return each pair's verdict. Making a new run worse on any question never gains it a pass."""
    losses = [_losses(pair, max_regression) for pair in pairs]
    plain = np.array([_p_values(*both) for both in zip(pairs, losses, strict=True)])
    corrected = holm(plain.ravel()).reshape(plain.shape)
    verdicts = []
    for pair, loss, alone, own in zip(pairs, losses, plain, corrected, strict=True):
        clusters = pair.new[col.CLUSTER]
        doubts = _doubled(pair, loss)
        if are_too_few(clusters.nunique(), plain.size, "greater"):
            doubts += [check for check, p in zip(pair.checks, alone, strict=True) if p <= ALPHA]
        doubtful = _worst(loss[doubts[0]], clusters) if doubts and own.min() > ALPHA else []
        verdicts.append(Verdict(dict(zip(pair.checks, own.tolist(), strict=True)), doubtful))
    return verdicts


def _losses(pair: Pair, max_regression: float) -> pd.DataFrame:
    """Return how much worse the new run is on each question, with a column for each check."""
    new, old = pair.new, pair.old
    losses = [
        new[pair.score.column] - old[pair.score.column] - max_regression,
        old[col.ANSWERED] - new[col.ANSWERED],
        old[col.COVERAGE] - new[col.COVERAGE],
    ]
    return pd.concat(losses, axis="columns", keys=pair.checks)


def _p_values(pair: Pair, losses: pd.DataFrame) -> list[float]:
    gaps = [*(losses[check] for check in pair.checks), pair.confidence - pair.new[col.COVERAGE]]
    score, answered, below_old, below_target = p_values(
        [(gap, pair.new) for gap in gaps], "greater"
    )
    # Coverage that falls toward its target is no loss, so both must be clear.
    return [score, answered, max(below_old, below_target)]


def _doubled(pair: Pair, losses: pd.DataFrame) -> list[str]:
    """Return the checks on which the new run is over twice as bad: in score, or in its misses."""
    score = pair.score.column
    new, old = (run[[score, col.COVERAGE]].mean() for run in (pair.new, pair.old))
    is_tolerated = round(losses[score].sum(), DECIMALS) <= 0
    usual_misses = 1 - min(old[col.COVERAGE], pair.confidence)
    has_doubled = {
        score: new[score] > 2 * old[score] and not is_tolerated,
        "coverage": round(1 - new[col.COVERAGE] - 2 * usual_misses, DECIMALS) > 0,
    }
    return [check for check, doubled in has_doubled.items() if doubled]


def _worst(losses: "pd.Series[float]", clusters: "pd.Series[str]") -> list[str]:
    """Return the clusters that make nine tenths of a loss, the worst first."""
    totals = losses.groupby(clusters).sum().round(DECIMALS)
    totals = totals.sort_values(ascending=False, kind="stable")
    return list(totals.index[: np.argmax(totals.cumsum() >= 0.9 * totals.sum()) + 1])
