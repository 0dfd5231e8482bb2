"""Makes the sections that say why a run missed: the causes, its searches, and the horizon."""

import math

import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.display import TableRow
from quantsight_tasks.analysis.misses import CAUSES, RULES
from quantsight_tasks.analysis.sections import section
from quantsight_tasks.analysis.statistics import headline, mean_of, share_of, skill_of, summarise

# Each band of days, by its last.
_HORIZONS = {
    "Up to 7 days": 7,
    "8 to 31 days": 31,
    "32 to 92 days": 92,
    "93 to 184 days": 184,
    "Over 184 days": math.inf,
}
_UNDATED = "Not dated"


@section("Why it missed", [col.NAME, col.FORECASTS, col.MISSES, *CAUSES.values()], RULES)
def miss_causes(board: Board) -> pd.DataFrame:
    """Return how many of each run's misses have each cause. Every epoch counts."""

    def counts(rows: pd.DataFrame) -> TableRow:
        causes = rows[col.MISS_CAUSE]
        found: TableRow = {column: (causes == cause).sum() for cause, column in CAUSES.items()}
        misses = sum(found.values())
        if rows[col.REFERENCE_MLIS].isna().all():
            found[col.SURPRISES] = math.nan
        return {col.FORECASTS: len(rows), col.MISSES: misses, **found}

    has_misses = (board.rows[col.COVERAGE] == 0).any()
    return summarise(board.rows, [col.NAME], counts) if has_misses else pd.DataFrame()


@section(
    "Did its searches find the latest figure?",
    [col.NAME, col.FORECASTS, col.FOUND_LATEST, col.MISSES, col.FOUND_IN_MISSES, col.UNTOLD],
    "How often a search returned the bulletin of the question's own series with the latest figure "
    "known at the cutoff. The background states that figure too, so what a model lacks without the "
    "bulletin is the run of figures before it. Not searching counts as not finding. The other "
    "columns leave out the forecasts for which it can't be told: the question has no series, "
    "search was not offered, only other articles or the web may have held the figure, or an "
    "earlier release scored the log.",
)
def latest_figures(board: Board) -> pd.DataFrame:
    def figures(rows: pd.DataFrame) -> TableRow:
        told = rows[rows[col.FOUND_LATEST].notna()]
        misses = told[told[col.COVERAGE] == 0]
        return {
            col.FORECASTS: len(told),
            **share_of(col.FOUND_LATEST, told[col.FOUND_LATEST], told),
            col.MISSES: len(misses),
            **share_of(col.FOUND_IN_MISSES, misses[col.FOUND_LATEST], misses),
            col.UNTOLD: len(rows) - len(told),
        }

    can_tell = board.rows[col.FOUND_LATEST].notna().any()
    return summarise(board.rows, [col.NAME], figures) if can_tell else pd.DataFrame()


@section(
    "By horizon",
    [
        col.HORIZON,
        col.NAME,
        col.QUESTIONS,
        col.COVERAGE,
        col.MLIS,
        col.REFERENCE_MLIS,
        col.WIS,
        col.REFERENCE_WIS,
        col.REFERENCE_SKILL,
    ],
    "The horizon is the days from a question's cutoff to its resolution date. Far ones are harder, "
    "and the bands hold different quantities, so compare {score} within a band: with other "
    "models', and with the reference's where every question has one.",
)
def horizons(board: Board) -> pd.DataFrame:
    """Return each run's scores by horizon, beside the reference's. One band alone has no table."""
    score = board.score

    def figures(rows: pd.DataFrame) -> TableRow:
        # A mean over some of a band's questions could not be compared with the run's.
        whole = rows if rows[score.of_reference].notna().all() else rows.head(0)
        reference = mean_of(score.of_reference, whole[score.of_reference], whole)
        return headline(rows) | reference | skill_of(col.REFERENCE_SKILL, rows, score.of_reference)

    start, end = (_days(board.rows[column]) for column in (col.CUTOFF, col.RESOLUTION_DATE))
    bands = pd.cut((end - start).dt.days, [-math.inf, *_HORIZONS.values()], labels=list(_HORIZONS))
    bands = bands.cat.add_categories(_UNDATED).fillna(_UNDATED)
    if bands.nunique() < 2:
        return pd.DataFrame()
    rows = board.rows.assign(**{col.HORIZON: bands}).sort_values(col.HORIZON, kind="stable")
    return summarise(rows.astype({col.HORIZON: str}), [col.HORIZON, col.NAME], figures)


def _days(dates: "pd.Series[str]") -> "pd.Series[pd.Timestamp]":
    """Read ISO dates. Someone else's task may keep anything under their names."""
    return pd.to_datetime(dates.astype(str).str[:10], format="%Y-%m-%d", errors="coerce")
