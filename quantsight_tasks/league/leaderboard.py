"""Puts a league's standings into tables, charts and words, for its site and its write-up."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import pandas as pd
from altair.utils.schemapi import debug_mode

from quantsight_tasks.analysis import charts
from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.display import (
    TableRow,
    as_text,
    counted,
    listed,
    rows_of,
    value_text,
    with_nulls,
)
from quantsight_tasks.league.standings import Standings, scored_rows
from quantsight_tasks.sets.rounds import REFERENCE
from quantsight_tasks.sets.sheet import csv_text

RANKING = (
    col.RANK, col.ENTRANT, col.RELATIVE_SKILL, col.BEST_RANK, col.COVERAGE, col.RESOLVED,
    col.ROUNDS,
)  # fmt: skip
PAIR = (col.ENTRANT, col.RIVAL, col.QUESTIONS, col.SCORE_RATIO, col.APART)
LEVELS = (col.LEVEL, col.COVERAGE, col.SHARE_BELOW, col.SHARE_ABOVE)
_IN_FULL = (
    *RANKING[:4], col.REFERENCE_RATIO, col.COVERAGE, col.ANSWERED, col.RESOLVED, col.PENDING,
    col.ROUNDS, col.ROUNDS_MISSED, col.ENTRANT_KIND, col.PROOF,
)  # fmt: skip
_MAX_NAMES = 3


class LeagueChart(NamedTuple):
    """Describes a chart of one table. `reading` is its caption."""

    draw: Callable[[pd.DataFrame, charts.ChartLayout], charts.Chart | None]
    title: str
    reading: str

    def svg(
        self, table: pd.DataFrame, is_narrow: bool = False, warnings: Iterable[str] = ()
    ) -> str:
        """Return one layout of it, or nothing where the table gives it nothing to show."""
        layout = charts.ChartLayout(0.9, is_narrow)
        with debug_mode(False):
            if table.empty or (chart := self.draw(table, layout)) is None:
                return ""
            return charts.as_svg(chart, self.title, [self.reading, *warnings], layout)


SKILL = LeagueChart(
    charts.relative_skill,
    "Relative skill",
    "Lower is better, and the reference is 1. A line is a 95% interval.",
)
OVER_TIME = LeagueChart(
    charts.skill_over_time,
    "Skill over time",
    f"Relative skill on the rounds up to each, for the first {charts.MAX_LINES} entrants at most. "
    "Lower is better.",
)
CALIBRATION = LeagueChart(
    charts.calibration,
    "Calibration",
    "On the dashed line, intervals hold the outcome as often as they claim. Below it, too seldom.",
)


def board_rows(boards: Iterable[Standings]) -> list[TableRow]:
    """Return the rows of the leaderboards, with None for what is missing."""
    return [row for one in boards for row in rows_of(with_nulls(one.board))]


def board_csv(boards: Iterable[Standings]) -> str:
    """Return the leaderboards as CSV, rounded so that any machine writes the same."""
    rows = board_rows(boards)
    cells = ([round(v, 6) if isinstance(v, float) else v for v in row.values()] for row in rows)
    return "\ufeff" + csv_text([*map(list, rows[:1]), *cells])


def board_text(one: Standings) -> pd.DataFrame:
    """Return a leaderboard with all its figures, and each interval on a line of its own."""
    return as_text(one.board, _IN_FULL, between="\n")


def who_leads(one: Standings, min_resolved: int) -> str:
    """Say who leads, by how much, and whether that is beyond noise."""
    ranked = rows_of(one.board.dropna(subset=col.RANK))
    if len(ranked) < 2:
        who = "Nobody but the reference" if ranked else "Nobody"
        return f"{who} is ranked yet: that takes {counted(min_resolved, 'resolved question')}."
    if len(first := [row[col.ENTRANT] for row in ranked if row[col.RANK] == 1]) > 1:
        return f"{_some(first)} share the lead."
    leader, gain = first[0], 1 - ranked[0][col.RELATIVE_SKILL]
    lead = f"{leader} leads, and scores {gain:.1%} better than a statistical reference."
    if leader == REFERENCE:
        lead = "The statistical reference leads: no ranked entrant has beaten it."
    own = one.pairs[one.pairs[col.ENTRANT] == leader]
    beaten = {leader, *own.loc[own[col.APART] & (own[col.SCORE_RATIO] < 1), col.RIVAL]}
    if not (close := [row[col.ENTRANT] for row in ranked if row[col.ENTRANT] not in beaten]):
        return f"{lead} Its lead over every ranked entrant is beyond noise."
    if own[col.low(col.SCORE_RATIO)].isna().all():
        return (
            f"{lead} It is too early to tell that from luck, which takes five rounds and sources."
        )
    return f"{lead} Its lead over {_some(close)} could still be noise."


def cautions(one: Standings) -> list[str]:
    """Return the warnings that must go wherever a board goes."""
    if one.board[col.TIMING].iloc[0] == "live":
        return []
    said = ["These rounds were replayed after their outcomes were published, and are not live."]
    known = one.results.loc[one.results[col.CONTAMINATION] == "contaminated", col.NAME]
    if names := sorted(set(known)):
        said.append(f"Contaminated (may have learnt of events after the cutoff): {listed(names)}.")
    return said


def by_round(one: Standings) -> pd.DataFrame:
    """Return each entrant's scores over the reference's, with a column for each round."""
    scored = scored_rows(one.results)
    return _ratios(one, scored, scored[col.ROUND]).iloc[:, ::-1].reset_index()


def by_horizon(one: Standings) -> pd.DataFrame:
    """Return the same by the week after the cutoff in which a figure was due."""
    scored = scored_rows(one.results)
    days = (pd.to_datetime(scored[col.DUE]) - pd.to_datetime(scored[col.CUTOFF])).dt.days
    return _ratios(one, scored, (days + 6) // 7).add_prefix("Week ").reset_index()


def updates(one: Standings) -> pd.DataFrame:
    """Compare each entrant's last and first forecasts of the targets that it had more than once."""
    scored = scored_rows(one.results).rename(columns={col.NAME: col.ENTRANT})
    again = scored[scored.duplicated([col.ENTRANT, col.TARGET], keep=False)]
    # Each round scales by its own reference, so the scale is taken off again. The cap stays.
    wis = again[col.SCALED_WIS] * again[col.REFERENCE_WIDTH]
    ends = wis.groupby([again[col.ENTRANT], again[col.TARGET]]).agg(["first", "last"])
    own = ends.groupby(col.ENTRANT)
    figures = {col.TARGETS: own.size(), col.UPDATE_RATIO: own["last"].sum() / own["first"].sum()}
    return pd.DataFrame(figures).reset_index()


def _ratios(one: Standings, scored: pd.DataFrame, groups: "pd.Series[Any]") -> pd.DataFrame:
    sums = scored.groupby([col.NAME, groups])[[col.SCALED_WIS, col.REFERENCE_SCALED_WIS]].sum()
    ratios = (sums[col.SCALED_WIS] / sums[col.REFERENCE_SCALED_WIS]).unstack()
    ratios = ratios.reindex(one.board[col.ENTRANT])
    return ratios.map(value_text, column=col.REFERENCE_RATIO).rename_axis("Entrant")


def _some(names: list[str]) -> str:
    more = len(names) - _MAX_NAMES
    return listed([*names[:_MAX_NAMES], f"{more:,} others"] if more > 1 else names)
