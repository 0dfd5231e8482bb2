"""Ranks entrants by relative skill, from pairwise comparisons on the questions that both had."""

import warnings
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.estimates import TableRow, ratio_of, share_of, summarise
from quantsight_tasks.analysis.league_results import league_results
from quantsight_tasks.analysis.statistics import (
    ALPHA,
    bootstrap_clusters,
    holm,
    possible_ranks,
    sign_flip_test,
)
from quantsight_tasks.questions.rounds import REFERENCE, Round
from quantsight_tasks.scoring.formulas import Floats
from quantsight_tasks.scoring.uncertainty import MIN_CLUSTERS

_PAIR_COLUMNS = [col.ENTRANT, col.RIVAL, col.SCORE_RATIO, col.P_VALUE]
_SKILL = [col.RELATIVE_SKILL, col.low(col.RELATIVE_SKILL), col.high(col.RELATIVE_SKILL)]


class Standings(NamedTuple):
    """Holds some results, their leaderboard, best first, and each pair of ranked entrants."""

    results: pd.DataFrame
    board: pd.DataFrame
    pairs: pd.DataFrame


def league_standings(rounds: Sequence[Round], min_resolved: int) -> dict[str, Standings]:
    """Rank the live rounds and, apart from them, any replayed ones, whose outcomes were known."""
    groups = league_results(rounds).groupby(col.TIMING)
    return {str(timing): standings(results, min_resolved) for timing, results in groups}


def standings(results: pd.DataFrame, min_resolved: int) -> Standings:
    """Rank the entrants that have enough resolved questions, and list the others."""
    board = summarise(results.rename(columns={col.NAME: col.ENTRANT}), [col.ENTRANT], _figures)
    enough = board.loc[board[col.RESOLVED] >= min_resolved, col.ENTRANT]
    names = sorted(enough, key=lambda name: name != REFERENCE)
    ranked, pairs = compare_entrants(results[results[col.STATUS] == "resolved"], names)
    board = ranked.merge(board, how="right").sort_values([col.RANK, col.ENTRANT])
    intervals = [*_SKILL[1:], col.low(col.REFERENCE_RATIO), col.high(col.REFERENCE_RATIO)]
    board.loc[board[col.ENTRANT] == REFERENCE, intervals] = np.nan  # It is 1 by definition.
    places = dict.fromkeys([col.RANK, col.BEST_RANK, col.WORST_RANK], "Int64")
    return Standings(results, board.astype(places).reset_index(drop=True), pairs)


def compare_entrants(scored: pd.DataFrame, names: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the skill and ranks of some entrants, the reference first, and their pairs."""
    ranked = pd.DataFrame({col.ENTRANT: pd.Series(names, dtype=str)})
    ranked[[col.RANK, *_SKILL, col.BEST_RANK, col.WORST_RANK]] = np.nan
    pairs = pd.DataFrame(columns=[*_PAIR_COLUMNS, col.APART])
    if not names:
        return ranked, pairs
    question = [col.CLUSTER, col.ROUND, col.SAMPLE_ID]
    scores = scored.pivot(index=question, columns=col.NAME, values=col.SCALED_WIS)[names]
    # In each cluster, the sum of one entrant's scores on the questions that another had too.
    totals = np.array(
        [np.nan_to_num(own).T @ own.notna().to_numpy() for _, own in scores.groupby(col.CLUSTER)]
    )
    summed = totals.sum(0)
    ranked[_SKILL] = np.column_stack([relative_skill(summed), *_skill_interval(totals)])
    ranked[col.RANK] = ranked[col.RELATIVE_SKILL].round(9).rank(method="min")
    met = [(i, j) for i, j in combinations(np.argsort(ranked[col.RANK]), 2) if summed[j, i]]
    if met:
        gaps = np.column_stack([totals[:, i, j] - totals[:, j, i] for i, j in met])
        tested = zip(met, holm(sign_flip_test(gaps, "two-sided")), strict=True)
        rows = [
            (names[i], names[j], summed[i, j] / summed[j, i], p, p <= ALPHA) for (i, j), p in tested
        ]
        pairs = pd.DataFrame(rows, columns=pairs.columns)
    clear = pairs[pairs[col.APART].astype(bool)][_PAIR_COLUMNS[:3]].to_numpy()
    wins = [(one, other) if ratio < 1 else (other, one) for one, other, ratio in clear]
    ranked[col.BEST_RANK], ranked[col.WORST_RANK] = possible_ranks(names, wins)
    return ranked, pairs


def relative_skill(totals: Floats) -> Floats:
    """Return the geometric mean of each entrant's ratios to all, over that of the first entrant.

    `totals[..., i, j]` is the sum of i's scores on the questions that j had too. Two that never met
    are compared through the first, which had every question.

    >>> relative_skill(np.array([[8.0, 8, 2], [4, 4, 1], [4, 4, 4]])).round(3).tolist()
    [1.0, 0.5, 2.0]
    """
    have_met = totals + totals.swapaxes(-1, -2) > 0
    logs = np.log(np.where(have_met, np.maximum(totals, 1e-12), np.nan))
    ratios = logs - logs.swapaxes(-1, -2)
    bridged = np.where(have_met, ratios, ratios[..., :1] + ratios[..., :1, :])
    skill: Floats = np.exp(np.nanmean(bridged - bridged[..., :1, :], axis=-1))
    return skill


def _skill_interval(totals: Floats) -> Floats:
    """Return the percentile bootstrap interval over clusters, for those with enough clusters."""
    has_enough = np.count_nonzero(totals[:, 0], axis=0) >= MIN_CLUSTERS
    if not has_enough.any():
        return np.full((2, len(has_enough)), np.nan)
    with warnings.catch_warnings(action="ignore"):  # A draw may lack all of an entrant's clusters.
        draws = bootstrap_clusters(
            lambda drawn: relative_skill(totals[drawn].sum(-3)).T, totals
        ).bootstrap_distribution
    return np.where(has_enough, np.nanquantile(draws, [ALPHA / 2, 1 - ALPHA / 2], axis=-1), np.nan)


def _figures(rows: pd.DataFrame) -> TableRow:
    scored, last = rows[rows[col.STATUS] == "resolved"], rows.iloc[-1]
    proofs = rows.groupby(col.ROUND)[col.PROOF].first()
    mixed = f"{(proofs == 'witnessed').sum()} of {len(proofs)} witnessed"
    scores = scored[col.SCALED_WIS], scored[col.REFERENCE_SCALED_WIS]
    return {
        col.ENTRANT_KIND: last[col.ENTRANT_KIND],
        **ratio_of(col.REFERENCE_RATIO, *scores, scored),
        **share_of(col.COVERAGE, scored[col.COVERAGE], scored),
        col.ANSWERED: rows[col.ANSWERED].mean(),
        col.ROUNDS: len(proofs),
        col.RESOLVED: len(scored),
        col.PENDING: int((rows[col.STATUS] == "pending").sum()),
        col.PROOF: proofs.iloc[0] if proofs.nunique() == 1 else mixed,
        col.TIMING: last[col.TIMING],
    }
