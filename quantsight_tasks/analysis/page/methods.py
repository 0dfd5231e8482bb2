"""Writes the paragraph that says how a study's figures were made, for a paper's methods."""

import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.display import counted, listed
from quantsight_tasks.analysis.statistics import ALPHA, BOOTSTRAP_DRAWS, LEVEL
from quantsight_tasks.clock import utc_today
from quantsight_tasks.scoring.distribution import NO_ANSWER_WIS
from quantsight_tasks.scoring.formulas import NO_ANSWER_PENALTY
from quantsight_tasks.scoring.uncertainty import MIN_CLUSTERS
from quantsight_tasks.version import __version__


def methods(boards: list[Board]) -> str:
    """Return a study's versions, hashes, scores and statistics, or nothing before any is scored."""
    scored = [board for board in boards if not board.rows.empty]
    if not scored:
        return ""
    rows = pd.concat(board.rows for board in scored)
    sentences = [
        *_what_was_run(rows),
        *_what_was_asked(scored, rows),
        *_scores(rows),
        _statistics(rows[col.CLUSTER].nunique()),
    ]
    return " ".join(sentences)


def _what_was_run(rows: pd.DataFrame) -> list[str]:
    ours, inspects = (
        _each(rows[column].replace("", "(version not logged)"))
        for column in (col.PACKAGE_VERSION, col.INSPECT_VERSION)
    )
    return [
        f"The runs were logged by quantsight-tasks {ours} and Inspect {inspects}, at task version "
        f"{_each(rows[col.TASK_VERSION])}, and analysed with quantsight-tasks {__version__}.",
        "That package follows QuantSightBench (Qin and Andriushchenko, 2026, arXiv:2604.15859) "
        "with other questions and articles, so its scores are not comparable with that paper's.",
    ]


def _what_was_asked(boards: list[Board], rows: pd.DataFrame) -> list[str]:
    cutoffs = sorted({str(day)[:10] for day in rows[col.CUTOFF].dropna()})
    when = f", with cutoffs from {cutoffs[0]} to {cutoffs[-1]}" if cutoffs[1:] else ""
    when = f", with a cutoff of {cutoffs[0]}" if len(cutoffs) == 1 else when
    sentences = [
        f"Forecasts were scored on {counted(rows[col.SAMPLE_ID].nunique(), 'question')} from the "
        f"set {_each(rows[col.SET])} (hash {_each(rows[col.QUESTIONS_HASH])}){when}."
    ]
    if any(board.is_open for board in boards):
        asked = pd.concat(board.forecasts for board in boards)[col.SAMPLE_ID].nunique()
        sentences.append(f"Those are the ones of {asked:,} that were resolved by {utc_today()}.")
    sentences.append(
        f"Each setting was ranked apart: {'; '.join(board.title for board in boards)}."
    )
    if rows[col.INDEX_HASH].notna().any():
        sentences.append(f"Searches used the index with hash {_each(rows[col.INDEX_HASH])}.")
    return sentences


def _scores(rows: pd.DataFrame) -> list[str]:
    sentences = [
        "Coverage is the share of intervals that held the outcome. MLIS is the mean interval score "
        "of the natural logarithms, which are continued through zero below each question's floor.",
        f"A reply with no readable answer counted as a miss, and scored {NO_ANSWER_PENALTY:.2f}.",
    ]
    if rows[col.QUANTILES].any():
        sentences.append(
            "Runs of nine quantiles were ranked by the weighted interval score (WIS) on the same "
            f"scale, with {NO_ANSWER_WIS:.2f} for no answer, and their interval is from P5 to P95."
        )
    if rows[col.EPOCH].max() > 1:
        sentences.append("Repeats of a question were averaged.")
    return sentences


def _statistics(clusters: int) -> str:
    opening = f"The questions fall in {counted(clusters, 'cluster')} of related ones"
    if clusters < MIN_CLUSTERS:
        return f"{opening}, too few for any interval or test."
    return (
        f"{opening}, and each counts as one observation. The {LEVEL:.0%} intervals of means are "
        f"from a percentile bootstrap over clusters with {BOOTSTRAP_DRAWS:,} draws, and those of "
        "shares are Korn and Graubard's. The ranks that a run could hold follow from two-sided "
        f"sign-flip tests of the clusters' paired differences, at {ALPHA:.0%} after Holm's "
        "correction."
    )


def _each(values: "pd.Series[str]") -> str:
    return listed(sorted(map(str, values.dropna().unique())))
