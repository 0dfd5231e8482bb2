"""Ranks entrants by relative skill, from pairwise comparisons on the questions that both had."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.display import TableRow, rows_of
from quantsight_tasks.analysis.sections.calibration import coverage_at_levels
from quantsight_tasks.analysis.statistics import (
    ALPHA,
    DECIMALS,
    holm,
    possible_ranks,
    share_of,
    side_by_side,
    summarise,
    two_way_jackknife,
    with_interval,
)
from quantsight_tasks.scores import Floats
from quantsight_tasks.sets.rounds import REFERENCE

_SKILL, _RATIO = (list(with_interval(name)) for name in (col.RELATIVE_SKILL, col.REFERENCE_RATIO))
_PAIR = [col.ENTRANT, col.RIVAL, col.QUESTIONS, *with_interval(col.SCORE_RATIO), col.P_VALUE]
_PLACES = [col.RANK, col.BEST_RANK, col.WORST_RANK]
_NEEDED = [
    col.NAME, col.ROUND, col.CLUSTER, col.SAMPLE_ID, col.STATUS, col.MISSED, col.SCALED_WIS,
    col.COVERAGE, col.ANSWERED, col.ENTRANT_KIND, col.PROOF, col.TIMING,
]  # fmt: skip


class Standings(NamedTuple):
    """Holds some results, their leaderboard, best first, and each pair of ranked entrants."""

    results: pd.DataFrame
    board: pd.DataFrame
    pairs: pd.DataFrame


def standings(
    results: pd.DataFrame, min_resolved: int, open_rounds: Collection[str] = ()
) -> Standings:
    """Rank the entrants that have enough resolved questions, and list the others."""
    rows = results[_NEEDED]
    closed = set(rows[col.ROUND].unique()).difference(open_rounds)
    board = summarise(rows, [col.NAME], lambda own: _figures(own, closed)).set_index(col.NAME)
    names = sorted(board.index, key=lambda name: name != REFERENCE)
    ranked = [name for name in names if board[col.RESOLVED][name] >= min_resolved]
    compared, pairs = compare_entrants(scored_rows(rows), names, ranked)
    compared.insert(compared.shape[1] - len(_RATIO), col.ENTRANT_KIND, board.pop(col.ENTRANT_KIND))
    board = compared.join(board).reset_index().sort_values([col.RANK, col.ENTRANT])
    # The reference is 1 by definition.
    board.loc[board[col.ENTRANT] == REFERENCE, [*_SKILL[1:], *_RATIO[1:]]] = np.nan
    board = board.astype(dict.fromkeys(_PLACES, "Int64")).reset_index(drop=True)
    return Standings(results, board, pairs)


def scored_rows(results: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that count: resolved, and of an entry that didn't miss its round."""
    return results[(results[col.STATUS] == "resolved") & ~results[col.MISSED]]


def compare_entrants(
    scored: pd.DataFrame, names: list[str], ranked: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the figures of entrants, the reference first, and the pairs of those `ranked`."""
    columns = [col.RANK, *_SKILL, *_PLACES[1:], *_RATIO]
    board = pd.DataFrame(np.nan, pd.Index(names, name=col.ENTRANT), columns)
    pairs = pd.DataFrame(columns=[*_PAIR, col.APART])
    if scored.empty:
        return board, pairs
    cells, totals, counts = _totals(scored, names)
    gaps = two_way_jackknife(_log_ratios, cells, totals, counts)
    board[_RATIO] = np.exp(gaps.with_interval()[..., 0].T)
    if not ranked:
        return board, pairs
    own = np.array([names.index(name) for name in ranked])
    skill = two_way_jackknife(_log_skill, cells, totals[:, own[:, None], own], counts[:, own, 0])
    board.loc[ranked, _SKILL] = np.exp(skill.with_interval().T)
    board[col.RANK] = board[col.RELATIVE_SKILL].round(DECIMALS).rank(method="min")
    ranks = board[col.RANK].to_numpy()
    order = np.argsort(ranks, kind="stable")[: len(ranked)]
    met = order[np.argwhere(np.triu(counts.sum(0)[order[:, None], order], 1))]
    (above, below), labels = met.T, np.array(names, dtype=object)
    ratios, *ends = np.exp(gaps.with_interval()[:, above, below])
    common, p_values = counts.sum(0)[above, below].astype(int), holm(gaps.p_values()[above, below])
    figures = [labels[above], labels[below], common, ratios, *ends, p_values, p_values <= ALPHA]
    pairs = pd.DataFrame(dict(zip(pairs.columns, figures, strict=True)))
    # Two may be apart on their common questions and ranked the other way. That settles neither.
    wins = labels[met[(p_values <= ALPHA) & (ratios < 1) & (ranks[above] < ranks[below])]]
    board.loc[ranked, _PLACES[1:]] = np.transpose(possible_ranks(ranked, wins.tolist()))
    return board, pairs


def skill_over_time(one: Standings) -> pd.DataFrame:
    """Return each ranked entrant's relative skill on the rounds up to each, by today's outcomes."""
    ranked = list(one.board.dropna(subset=col.RANK)[col.ENTRANT])
    names, rows = sorted(ranked, key=lambda name: name != REFERENCE), []
    if ranked:
        scored = scored_rows(one.results[_NEEDED])
        cells, totals, _ = _totals(scored[scored[col.NAME].isin(ranked)], names)
        for round in sorted(set(cells[col.ROUND])):
            so_far = totals[cells[col.ROUND] <= round].sum(0)
            (begun,) = np.nonzero(so_far[0])
            skills = np.exp(_log_skill(so_far[begun[:, None], begun]))
            rows += [(names[n], round, skill) for n, skill in zip(begun, skills, strict=True)]
    rows.sort(key=lambda row: ranked.index(row[0]))
    return pd.DataFrame(rows, columns=[col.ENTRANT, col.ROUND, col.RELATIVE_SKILL])


def calibration(scored: pd.DataFrame) -> pd.DataFrame:
    """Return each entrant's coverage at four levels, with intervals as on the leaderboard."""
    return _by_source_and_round(coverage_at_levels, scored)


def _totals(scored: pd.DataFrame, names: list[str]) -> tuple[pd.DataFrame, Floats, Floats]:
    """In each source and round, sum and count i's scores on the questions that j had too."""
    cell = [col.CLUSTER, col.ROUND]
    table = side_by_side(scored, names, [col.SCALED_WIS])
    scores, cells = table.to_numpy(), table.groupby(cell).indices
    had, scores = 1.0 - np.isnan(scores), np.nan_to_num(scores)
    totals, counts = ([one[own].T @ had[own] for own in cells.values()] for one in (scores, had))
    return pd.DataFrame(list(cells), columns=cell), np.array(totals), np.array(counts)


def _log_ratios(totals: Floats) -> Floats:
    """Return the log of i's scores over j's, or NaN where they have no question in common."""
    have_met = totals + totals.swapaxes(-1, -2) > 0
    logs = np.log(np.where(have_met, np.maximum(totals, 1e-12), np.nan))
    return logs - logs.swapaxes(-1, -2)


def _log_skill(totals: Floats) -> Floats:
    """Return the mean of each entrant's log ratios to all, less that of the first entrant.

    Two that never met are compared through the first, which had every question.

    >>> np.exp(_log_skill(np.array([[8.0, 8, 2], [4, 4, 1], [4, 4, 4]]))).round(3).tolist()
    [1.0, 0.5, 2.0]
    """
    ratios = _log_ratios(totals)
    bridged = np.where(np.isnan(ratios), ratios[..., :1] + ratios[..., :1, :], ratios)
    skill: Floats = np.nanmean(bridged - bridged[..., :1, :], axis=-1)
    return skill


def _figures(rows: pd.DataFrame, closed: set[str]) -> TableRow:
    entered, scored, last = rows[~rows[col.MISSED]], scored_rows(rows), rows.iloc[-1]
    proofs = entered.groupby(col.ROUND)[col.PROOF].first()
    mixed = f"{(proofs == 'witnessed').sum()} of {len(proofs)} witnessed"
    own = set(rows[col.ROUND].unique())
    since_joining = own | {round for round in closed if round > min(own)}
    return {
        col.ENTRANT_KIND: last[col.ENTRANT_KIND],
        **_coverage(scored),
        col.ANSWERED: entered[col.ANSWERED].mean(),
        col.ROUNDS: len(proofs),
        col.RESOLVED: len(scored),
        col.PENDING: int((entered[col.STATUS] == "pending").sum()),
        col.PROOF: mixed if proofs.nunique() > 1 else "".join(proofs[:1]),
        col.TIMING: last[col.TIMING],
        col.ROUNDS_MISSED: len(since_joining) - len(proofs),
    }


def _coverage(scored: pd.DataFrame) -> TableRow:
    def share(rows: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame([share_of(col.COVERAGE, rows[col.COVERAGE], rows)])

    return rows_of(_by_source_and_round(share, scored))[0]


def _by_source_and_round(
    shares: Callable[[pd.DataFrame], pd.DataFrame], scored: pd.DataFrame
) -> pd.DataFrame:
    """Return a table of shares, each with an interval that spans those by source and by round."""
    table, by_round = shares(scored), shares(scored.assign(**{col.CLUSTER: scored[col.ROUND]}))
    for share in [name for name in table.columns if col.low(name) in table]:
        for end, outer in [(col.low(share), np.minimum), (col.high(share), np.maximum)]:
            table[end] = outer(table[end], by_round[end])
    return table
