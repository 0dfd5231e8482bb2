"""Makes the leaderboards: each run's figures, and the ranks that it could hold."""

import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.boards import Board, best_first
from quantsight_tasks.analysis.estimates import (
    TableRow,
    answered_rows,
    headline,
    mean_of,
    p_values,
    scaled_scores,
    share_of,
    skill_of,
    summarise,
)
from quantsight_tasks.analysis.memory import is_suspected
from quantsight_tasks.analysis.ranking_score import ranking_score
from quantsight_tasks.analysis.statistics import ALPHA, holm, possible_ranks
from quantsight_tasks.analysis.tables.open_sets import days_after_cutoff, timing
from quantsight_tasks.analysis.tables.pairing import differences_among, paired_differences
from quantsight_tasks.analysis.tables.usage import total_cost
from quantsight_tasks.guards.contamination import worst_status
from quantsight_tasks.scores import clustered_mean


def leaderboard(board: Board) -> pd.DataFrame:
    """Return a row for each run, with the lowest score first."""
    return _ranked(board.rows, paired_differences(board))


def on_common_questions(board: Board) -> pd.DataFrame:
    """Rank the board's runs with like runs that had more questions, on the board's own."""
    asked = board.rows[col.SAMPLE_ID].unique()
    others = board.like_runs_elsewhere()
    others = others[others[col.SAMPLE_ID].isin(asked)]
    others = others[others.groupby(col.RUN)[col.SAMPLE_ID].transform("nunique") == len(asked)]
    if others.empty:
        return pd.DataFrame()
    rows = best_first(pd.concat([board.rows, others]))
    return _ranked(rows, differences_among(rows))


def _ranked(rows: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    if rows.empty:
        return pd.DataFrame()
    table = summarise(rows, [col.NAME], _main_figures)
    table.insert(0, col.RANK, table[ranking_score(rows).column].rank(method="min").astype(int))
    names = set(table[col.NAME])
    wins = [
        (pair[col.NAME], pair[col.OTHER])
        for pair in pairs.to_dict("records")
        if pair[col.APART] and pair[col.OTHER] in names
    ]
    table[col.BEST_RANK], table[col.WORST_RANK] = possible_ranks(list(table[col.NAME]), wins)
    table = table.merge(summarise(rows, [col.NAME], _further_figures), on=col.NAME)
    table[col.BEATS_REFERENCE] = _differ_from_reference(rows) & (table[col.REFERENCE_SKILL] > 0)
    newly_suspected = table[col.SUSPECTED] & (table[col.CONTAMINATION] != "contaminated")
    return table.assign(
        **{col.CONTAMINATION: table[col.CONTAMINATION].mask(newly_suspected, "suspected")}
    )


def _differ_from_reference(rows: pd.DataFrame) -> "pd.Series[bool]":
    """Return for each run whether its score clearly differs from the reference's."""
    score = ranking_score(rows)
    runs = (run.dropna(subset=score.of_reference) for _, run in rows.groupby(col.NAME, sort=False))
    found = p_values([(run[score.column] - run[score.of_reference], run) for run in runs])
    return pd.Series(holm(found) <= ALPHA)


def _main_figures(rows: pd.DataFrame) -> TableRow:
    replied, first = answered_rows(rows), rows.iloc[0]
    return {
        **headline(rows),
        col.COVERAGE_STDERR: clustered_mean(rows[col.COVERAGE], rows[col.CLUSTER]).stderr,
        col.MLIS_STDERR: clustered_mean(rows[col.MLIS], rows[col.CLUSTER]).stderr,
        **share_of(col.ANSWERED, rows[col.ANSWERED], rows),
        **share_of(col.COVERAGE_ANSWERED, replied[col.COVERAGE], replied),
        **mean_of(col.MLIS_ANSWERED, replied[col.MLIS], replied),
        col.TOKENS: int(rows[col.TOKENS].sum()),
        col.CONTAMINATION: worst_status(rows[col.CONTAMINATION].unique()),
        col.EPOCHS: rows[col.EPOCH].nunique(),
        **{
            column: first[column]
            for column in (col.MODEL, col.TASK, col.EFFORT, col.CONFIDENCE, col.LOG)
        },
    }


def _further_figures(rows: pd.DataFrame) -> TableRow:
    return {
        **scaled_scores(rows),
        **skill_of(col.REFERENCE_SKILL, rows, ranking_score(rows).of_reference),
        col.COST: total_cost(rows),
        col.SUSPECTED: is_suspected(rows),
        col.CLUSTERS: rows[col.CLUSTER].nunique(),
        col.TIMING: timing(rows),
        col.NOTES: rows[col.NOTES].iloc[0],
        col.DAYS_AFTER_CUTOFF: days_after_cutoff(rows),
    }
