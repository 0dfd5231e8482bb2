"""Tests whether a new run is clearly worse than an old one on the same questions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.display import counted, listed
from quantsight_tasks.analysis.estimates import TableRow
from quantsight_tasks.analysis.gate import Pair, Verdict, judge
from quantsight_tasks.analysis.naming import edition_in
from quantsight_tasks.analysis.ranking_score import BY_MLIS, BY_WIS
from quantsight_tasks.analysis.results import edit_warnings, read_results
from quantsight_tasks.analysis.statistics import LEVEL
from quantsight_tasks.analysis.tables.open_sets import days_after_cutoff
from quantsight_tasks.analysis.tables.pairing import (
    SCORES,
    mean_gaps,
    score_gaps,
    scores_beyond_intervals,
    scores_by_question,
)
from quantsight_tasks.errors import UserError
from quantsight_tasks.progress import say
from quantsight_tasks.questions import edition_text
from quantsight_tasks.scores import MIN_CLUSTERS

_SETTING = [col.TASK, col.CONFIDENCE, col.STATE_CONFIDENCE]
_CONDITIONS = [col.QUESTIONS_HASH, col.EDITION, *_SETTING, col.WEB_SEARCH]
_FORECASTER = [col.MODEL, col.LABEL, col.EFFORT]
# Two runs are matched where they alone agree in these columns. The strictest list is tried first.
_MATCHED_BY = [
    [*columns, *kind]
    for columns in (
        [*_CONDITIONS, *_FORECASTER, col.BOARD_KEY, col.NAME],
        [*_CONDITIONS, *_FORECASTER],
        [col.EDITION, *_SETTING, *_FORECASTER],
        _CONDITIONS,
        # This pairs what is left across editions, so that the refusal gives the reason.
        [*_SETTING, *_FORECASTER],
    )
    for kind in ([col.QUANTILES], [])
]
_MUST_AGREE = {col.TASK_VERSION: "task version", col.CONFIDENCE: "confidence level"}
_MUST_AGREE_ON_QUESTIONS = {
    col.TRUTH: "outcome",
    col.QUESTION: "wording",
    col.UNIT: "unit",
    col.LOG_FLOOR: "log floor",
    col.CUTOFF: "cutoff",
}


class Comparison(NamedTuple):
    """Holds a row for each matched pair of runs, and the old runs that no new run matched."""

    pairs: pd.DataFrame
    unmatched_old: list[str]

    @property
    def has_regression(self) -> bool:
        """Return whether any new run is clearly worse than its old one."""
        return bool(self.pairs["regression"].any())


def compare_runs(
    new: str, old: str, max_regression: float = 0, require_all: bool = False
) -> Comparison:
    """Pair the runs in two logs or folders, and judge each pair.

    Args:
        new: The log, or folder of logs, under test.
        old: The log or folder to hold it against.
        max_regression: The rise in score that is tolerated: in WIS where both runs have quantiles,
            and otherwise in MLIS.
        require_all: Count a question that only the old run has as unanswered by the new.

    Raises:
        UserError: If any new run can't be compared.

    Example:
        compare_runs("logs/tonight", "logs/release", 0.05).has_regression
    """
    new_rows, old_rows = _finished_runs(new), _finished_runs(old)
    new_runs, old_runs = (
        rows.drop_duplicates(col.RUN).set_index(col.RUN) for rows in (new_rows, old_rows)
    )
    matches = _matched(new_runs, old_runs)
    if lone := _titles(new_runs.drop(list(matches))):
        raise UserError(
            f"{old} has no single run to match {listed(lone)}. It holds "
            f"{listed(_titles(old_runs))}. Give the two logs themselves."
        )
    runs = [
        (new_rows[new_rows[col.RUN] == new_run], old_rows[old_rows[col.RUN] == old_run])
        for new_run, old_run in matches.items()
    ]
    paired = [_paired(*both, require_all) for both in runs]
    pairs = pd.DataFrame(
        _row(*both, pair, verdict)
        for both, pair, verdict in zip(runs, paired, judge(paired, max_regression), strict=True)
    )
    return Comparison(pairs, _titles(old_runs.drop(list(matches.values()))))


def _finished_runs(location: str) -> pd.DataFrame:
    rows, unranked = read_results(location)
    if unranked:
        reasons = " ".join(f"{log}: {reason}." for log, reason in unranked)
        raise UserError(f"Not every log in {location} can be used. {reasons}")
    if rows.empty:
        raise UserError(f"{location} holds no log of these tasks.")
    for warning in edit_warnings(rows):
        say(warning)
    return rows


def _matched(new_runs: pd.DataFrame, old_runs: pd.DataFrame) -> dict[str, str]:
    """Return the old run for each new run that has one."""
    if len(new_runs) == len(old_runs) == 1:
        return {new_runs.index[0]: old_runs.index[0]}
    matches: dict[str, str] = {}
    for columns in _MATCHED_BY:
        left = new_runs.drop(list(matches)), old_runs.drop(list(matches.values()))
        matches |= dict(_unique_matches(*left, columns))
    return matches


def _unique_matches(
    new_runs: pd.DataFrame, old_runs: pd.DataFrame, columns: Sequence[str]
) -> Iterator[tuple[str, str]]:
    new, old = (
        runs[list(columns)].astype(str).drop_duplicates(keep=False).reset_index()
        for runs in (new_runs, old_runs)
    )
    both = new.merge(old, on=list(columns), suffixes=("_new", "_old"))
    return zip(both["run_new"], both["run_old"], strict=True)


def _paired(new: pd.DataFrame, old: pd.DataFrame, require_all: bool) -> Pair:
    """Return two runs' scores on the questions that they are compared on."""
    new_run, old_run = new.iloc[0], old.iloc[0]
    both = f"{new_run[col.LOG]} and {old_run[col.LOG]}"
    if edition_in(new_run) != edition_in(old_run):
        new_set, old_set = (
            f"{run[col.SET]} ({edition_text(edition_in(run))})" for run in (new_run, old_run)
        )
        raise UserError(
            f"{both} differ in edition: {new_set} and {old_set}. Run both on the same edition."
        )
    for column, what in _MUST_AGREE.items():
        if new_run[column] != old_run[column]:
            raise UserError(f"{both} differ in {what}: {new_run[column]} and {old_run[column]}.")
    _check_same_questions(_resolved(new), _resolved(old), both)
    new_scores, old_scores = (scores_by_question(_resolved(rows)) for rows in (new, old))
    have_wis = all(scores[col.WIS].notna().any() for scores in (new_scores, old_scores))
    if require_all:
        unanswered = old_scores[~old_scores.index.isin(new[col.SAMPLE_ID])]
        for score in (BY_MLIS, BY_WIS):
            unanswered[score.scaled] *= score.no_answer / unanswered[score.column]
            unanswered[score.column] = score.no_answer
        unanswered[[col.COVERAGE, col.ANSWERED]] = 0.0
        new_scores = pd.concat([new_scores, unanswered])
    new_scores, old_scores = new_scores.align(old_scores, join="inner", axis="index")
    if (clusters := new_scores[col.CLUSTER].nunique()) < MIN_CLUSTERS:
        raise UserError(
            f"{both} share {counted(len(new_scores), 'resolved question')} in "
            f"{counted(clusters, 'cluster')}. It takes {MIN_CLUSTERS} clusters to judge."
        )
    return Pair(new_scores, old_scores, new_run[col.CONFIDENCE], BY_WIS if have_wis else BY_MLIS)


def _row(new: pd.DataFrame, old: pd.DataFrame, pair: Pair, verdict: Verdict) -> TableRow:
    row: TableRow = {}
    shown = SCORES + scores_beyond_intervals(pair.score)
    for side, rows, scores in (("new", new, pair.new), ("old", old, pair.old)):
        run = rows.iloc[0]
        row |= {side: run[col.NAME], f"{side}_board": run[col.BOARD], f"{side}_log": run[col.LOG]}
        row[f"{side}_days_after_cutoff"] = days_after_cutoff(rows)
        row[f"{side}_questions"] = _resolved(rows)[col.SAMPLE_ID].nunique()
        row |= {f"{side}_{score}": scores[score].mean() for score in shown}
    gaps = score_gaps(pair.new, pair.old)
    row |= {"questions": len(gaps), "clusters": gaps[col.CLUSTER].nunique(), "level": LEVEL}
    return row | {
        **mean_gaps(gaps, shown),
        "score": pair.score.column,
        "regression": bool(verdict.failed),
        "failed": verdict.failed,
        "doubtful_clusters": verdict.doubtful_clusters,
        "skipped": len(set(_resolved(old)[col.SAMPLE_ID]) - set(new[col.SAMPLE_ID])),
        **{f"{check}_p_value": p_value for check, p_value in verdict.p_values.items()},
    }


def _resolved(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows[col.STATUS] == "resolved"]


def _check_same_questions(new: pd.DataFrame, old: pd.DataFrame, both: str) -> None:
    """Refuse runs in which one id stands for different questions or outcomes."""
    one, other = (
        rows.drop_duplicates(col.SAMPLE_ID).set_index(col.SAMPLE_ID) for rows in (new, old)
    )
    one, other = one.align(other, join="inner", axis="index")
    for column, what in _MUST_AGREE_ON_QUESTIONS.items():
        differing = one.index[one[column].fillna("") != other[column].fillna("")]
        if len(differing):
            raise UserError(
                f"{both} differ in the {what} of {counted(len(differing), 'question')}, such as "
                f"{differing[0]}."
            )


def _titles(runs: pd.DataFrame) -> list[str]:
    return [
        f"{name} ({board})" for name, board in zip(runs[col.NAME], runs[col.BOARD], strict=True)
    ]
