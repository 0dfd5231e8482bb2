"""Computes the differences between two runs, question by question."""

import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.estimates import TableRow, mean_of, p_values
from quantsight_tasks.analysis.ranking_score import BY_WIS, RankingScore, ranking_score
from quantsight_tasks.analysis.statistics import ALPHA, holm

DIFFERENCES = {
    col.WIS: col.WIS_DIFFERENCE,
    col.SCALED_WIS: col.SCALED_WIS_DIFFERENCE,
    col.MLIS: col.MLIS_DIFFERENCE,
    col.COVERAGE: col.COVERAGE_DIFFERENCE,
    col.SCALED_MLIS: col.SCALED_MLIS_DIFFERENCE,
    col.ANSWERED: col.ANSWERED_DIFFERENCE,
}
# The scores that every run has.
SCORES = [col.MLIS, col.COVERAGE, col.SCALED_MLIS, col.ANSWERED]


def scores_beyond_intervals(score: RankingScore) -> list[str]:
    """Return the scores that runs ranked by `score` have besides `SCORES`."""
    return [col.WIS, col.SCALED_WIS] if score == BY_WIS else []


def paired_differences(board: Board) -> pd.DataFrame:
    """Return each run minus each one below it, and minus like runs on other parts of the set."""
    return differences_among(board.rows, board.like_runs_elsewhere())


def differences_among(rows: pd.DataFrame, others: pd.DataFrame | None = None) -> pd.DataFrame:
    """Return a row for each pair of runs in `rows`, and for each of them with each of `others`.

    Each interval is a 95% one. `apart` comes from a test, corrected for the number of pairs.
    """
    own, score = _scores_by_run(rows), ranking_score(rows)
    rivals = own if others is None else own | _scores_by_run(others)
    pairs = {
        (name, other): gaps
        for place, name in enumerate(own)
        for other in list(rivals)[place + 1 :]
        if len(gaps := score_gaps(own[name], rivals[other]))
    }
    corrected = holm(p_values([(gaps[score.column], gaps) for gaps in pairs.values()]))
    return pd.DataFrame(
        {
            col.NAME: name,
            col.OTHER: other,
            col.QUESTIONS: len(gaps),
            **mean_gap(gaps, col.MLIS),
            **mean_gap(gaps, col.COVERAGE),
            col.APART: p_value <= ALPHA,
            **mean_gap(gaps, col.SCALED_MLIS),
            col.P_VALUE: p_value,
            **mean_gaps(gaps, scores_beyond_intervals(score)),
        }
        for ((name, other), gaps), p_value in zip(pairs.items(), corrected, strict=True)
    )


def scores_by_question(rows: pd.DataFrame) -> pd.DataFrame:
    """Return one run's cluster and scores by `sample_id`, with its epochs averaged."""
    questions = rows.groupby(col.SAMPLE_ID)
    scores = [score for score in DIFFERENCES if score in rows]
    return questions[scores].mean().assign(**{col.CLUSTER: questions[col.CLUSTER].first()})


def score_gaps(one: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """Subtract one result of `scores_by_question` from another, on their common questions."""
    common = one.index.intersection(other.index)
    scores = [score for score in DIFFERENCES if score in one]
    gaps = one.loc[common, scores] - other.loc[common, scores]
    return gaps.assign(**{col.CLUSTER: one[col.CLUSTER]})


def mean_gap(gaps: pd.DataFrame, score: str) -> TableRow:
    """Return the mean gap in one score, with its interval."""
    gaps = gaps[gaps[score].notna()]
    return mean_of(DIFFERENCES[score], gaps[score], gaps)


def mean_gaps(gaps: pd.DataFrame, scores: list[str]) -> TableRow:
    """Return the mean gap in each of some scores, with their intervals."""
    return {name: value for score in scores for name, value in mean_gap(gaps, score).items()}


def _scores_by_run(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {str(name): scores_by_question(run) for name, run in rows.groupby(col.NAME, sort=False)}
