"""Tests whether a new run is clearly worse than an old one on the same questions."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis import statistics as stats
from quantsight_tasks.analysis.boards import days_after_cutoff, edition_in
from quantsight_tasks.analysis.display import TableRow, counted, listed
from quantsight_tasks.analysis.results import edit_warnings, read_results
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


class Pair(NamedTuple):
    """Holds two runs' scores, as `in_common` gives them, and how they are judged."""

    new: pd.DataFrame
    old: pd.DataFrame
    confidence: float
    score: stats.RankingScore = stats.BY_MLIS

    @property
    def checks(self) -> tuple[str, ...]:
        """Return the names of the pair's checks. The first is that of its score."""
        return self.score.column, col.ANSWERED, col.COVERAGE


class Verdict(NamedTuple):
    """Holds the p-value of each of a new run's checks, corrected for all checks of all pairs.

    Where it looks far worse although no check failed, `doubtful_clusters` make most of the loss.
    """

    p_values: dict[str, float]
    doubtful_clusters: list[str]

    @property
    def failed(self) -> list[str]:
        return [check for check, p_value in self.p_values.items() if p_value <= stats.ALPHA]


def compare_runs(
    new: str, old: str, max_regression: float, require_all: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Return a row for each pair of runs in two logs or folders, and the old runs left unmatched.

    `max_regression` is the rise in score that is tolerated: in WIS where both runs have quantiles,
    and otherwise in MLIS. `require_all` counts a question that only the old run has as unanswered.
    """
    new_rows, old_rows = _finished_runs(new), _finished_runs(old)
    new_runs, old_runs = _one_row_each(new_rows, col.RUN), _one_row_each(old_rows, col.RUN)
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
    for both in runs:
        if pd.concat(rows[col.INDEX_HASH].head(1) for rows in both).nunique() > 1:
            name = both[0][col.NAME].iloc[0]
            say(f"The two runs of {name} searched different indexes, which may be the difference.")
    paired = [_paired(*both, require_all) for both in runs]
    pairs = pd.DataFrame(
        _row(*both, pair, verdict)
        for both, pair, verdict in zip(runs, paired, judge(paired, max_regression), strict=True)
    )
    return pairs, _titles(old_runs.drop(list(matches.values())))


def judge(pairs: Sequence[Pair], max_regression: float = 0) -> list[Verdict]:
    """Return each pair's verdict. Making a new run worse on any question never gains it a pass."""
    losses = [_losses(pair, max_regression) for pair in pairs]
    plain = np.array([_p_values(*both) for both in zip(pairs, losses, strict=True)])
    corrected = stats.holm(plain.ravel()).reshape(plain.shape)
    verdicts = []
    for pair, loss, alone, own in zip(pairs, losses, plain, corrected, strict=True):
        clusters = pair.new[col.CLUSTER]
        doubts = _doubled(pair, loss)
        if stats.are_too_few(clusters.nunique(), plain.size, "greater"):
            doubts += compress(pair.checks, alone <= stats.ALPHA)
        doubtful = _worst(loss[doubts[0]], clusters) if doubts and own.min() > stats.ALPHA else []
        verdicts.append(Verdict(dict(zip(pair.checks, own.tolist(), strict=True)), doubtful))
    return verdicts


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
        new, old = (runs[columns].astype(str).drop_duplicates(keep=False) for runs in left)
        both = new.reset_index().merge(old.reset_index(), on=columns, suffixes=("_new", "_old"))
        matches.update(zip(both["run_new"], both["run_old"], strict=True))
    return matches


def _titles(runs: pd.DataFrame) -> list[str]:
    return [f"{name} ({board})" for name, board in runs[[col.NAME, col.BOARD]].to_numpy()]


def _one_row_each(rows: pd.DataFrame, key: str) -> pd.DataFrame:
    return rows.drop_duplicates(key).set_index(key)


def _resolved(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows[col.STATUS] == "resolved"]


def _paired(new: pd.DataFrame, old: pd.DataFrame, require_all: bool) -> Pair:
    """Return two runs' scores on the questions that they are compared on."""
    both = f"{new[col.LOG].iloc[0]} and {old[col.LOG].iloc[0]}"
    _check_same_conditions(new.iloc[0], old.iloc[0], both)
    _check_same_questions(_resolved(new), _resolved(old), both)
    rows = pd.concat([new.assign(side="new"), old.assign(side="old")], ignore_index=True)
    table: Any = stats.side_by_side(_resolved(rows), ["new", "old"], by="side")
    new_scores, old_scores = table["new"], table["old"]
    have_wis = all(scores[col.WIS].notna().any() for scores in (new_scores, old_scores))
    if require_all:
        unanswered = old_scores[~table.index.isin(new[col.SAMPLE_ID], level=col.SAMPLE_ID)]
        for score in (stats.BY_MLIS, stats.BY_WIS):
            unanswered[score.scaled] *= score.no_answer / unanswered[score.column]
            unanswered[score.column] = score.no_answer
        unanswered[[col.COVERAGE, col.ANSWERED]] = 0.0
        new_scores = new_scores.fillna(unanswered)
    new_scores, old_scores = stats.in_common(new_scores, old_scores)
    if (clusters := new_scores[col.CLUSTER].nunique()) < MIN_CLUSTERS:
        raise UserError(
            f"{both} share {counted(len(new_scores), 'resolved question')} in "
            f"{counted(clusters, 'cluster')}. It takes {MIN_CLUSTERS} clusters to judge."
        )
    confidence = new[col.CONFIDENCE].iloc[0]
    return Pair(new_scores, old_scores, confidence, stats.BY_WIS if have_wis else stats.BY_MLIS)


def _check_same_conditions(new: "pd.Series[Any]", old: "pd.Series[Any]", both: str) -> None:
    if edition_in(new) != edition_in(old):
        sets = (f"{run[col.SET]} ({edition_text(edition_in(run))})" for run in (new, old))
        raise UserError(f"{both} differ in edition: {listed(sets)}. Run both on the same edition.")
    for column, what in _MUST_AGREE.items():
        if new[column] != old[column]:
            raise UserError(f"{both} differ in {what}: {new[column]} and {old[column]}.")


def _check_same_questions(new: pd.DataFrame, old: pd.DataFrame, both: str) -> None:
    """Refuse runs in which one id stands for different questions or outcomes."""
    one, other = _one_row_each(new, col.SAMPLE_ID), _one_row_each(old, col.SAMPLE_ID)
    one, other = one.align(other, join="inner", axis="index")
    for column, what in _MUST_AGREE_ON_QUESTIONS.items():
        differing = one.index[one[column].fillna("") != other[column].fillna("")]
        if len(differing):
            raise UserError(
                f"{both} differ in the {what} of {counted(len(differing), 'question')}, such as "
                f"{differing[0]}."
            )


def _row(new: pd.DataFrame, old: pd.DataFrame, pair: Pair, verdict: Verdict) -> TableRow:
    row: TableRow = {}
    shown = [*pair.score.compared, col.ANSWERED]
    for side, rows, scores in (("new", new, pair.new), ("old", old, pair.old)):
        run = rows.iloc[0]
        row |= {side: run[col.NAME], f"{side}_board": run[col.BOARD], f"{side}_log": run[col.LOG]}
        row[f"{side}_days_after_cutoff"] = days_after_cutoff(rows)
        row[f"{side}_questions"] = _resolved(rows)[col.SAMPLE_ID].nunique()
        row |= {f"{side}_{score}": scores[score].mean() for score in shown}
    gaps = stats.score_gaps(pair.new, pair.old)
    row |= {"questions": len(gaps), "clusters": gaps[col.CLUSTER].nunique(), "level": stats.LEVEL}
    return row | {
        **stats.mean_gaps(gaps, shown),
        "score": pair.score.column,
        "regression": bool(verdict.failed),
        "failed": verdict.failed,
        "doubtful_clusters": verdict.doubtful_clusters,
        "skipped": len(set(_resolved(old)[col.SAMPLE_ID]) - set(new[col.SAMPLE_ID])),
        **{f"{check}_p_value": p_value for check, p_value in verdict.p_values.items()},
    }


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
    tested = [(gap, pair.new) for gap in gaps]
    score, answered, below_old, below_target = stats.p_values(tested, "greater")
    # Coverage that falls toward its target is no loss, so both must be clear.
    return [score, answered, max(below_old, below_target)]


def _doubled(pair: Pair, losses: pd.DataFrame) -> list[str]:
    """Return the checks on which the new run is over twice as bad: in score, or in its misses."""
    score = pair.score.column
    new, old = (run[[score, col.COVERAGE]].mean() for run in (pair.new, pair.old))
    is_tolerated = round(losses[score].sum(), stats.DECIMALS) <= 0
    usual_misses = 1 - min(old[col.COVERAGE], pair.confidence)
    has_doubled = {
        score: new[score] > 2 * old[score] and not is_tolerated,
        "coverage": round(1 - new[col.COVERAGE] - 2 * usual_misses, stats.DECIMALS) > 0,
    }
    return [check for check, doubled in has_doubled.items() if doubled]


def _worst(losses: "pd.Series[float]", clusters: "pd.Series[str]") -> list[str]:
    """Return the clusters that make nine tenths of a loss, the worst first."""
    totals = losses.groupby(clusters).sum().round(stats.DECIMALS)
    totals = totals.sort_values(ascending=False, kind="stable")
    return list(totals.index[: np.argmax(totals.cumsum() >= 0.9 * totals.sum()) + 1])
