"""Writes the paragraph that says how a study's figures were made, for a paper's methods."""

import pandas as pd

from quantsight_tasks import __version__
from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.display import counted, listed
from quantsight_tasks.analysis.logs import FILE_TASK, SETTINGS
from quantsight_tasks.analysis.naming import edition_in, level_text
from quantsight_tasks.analysis.page.conditions import conditions, contamination
from quantsight_tasks.analysis.report import Report
from quantsight_tasks.analysis.sections.rankings import LEADERBOARD
from quantsight_tasks.analysis.statistics import ALPHA, BOOTSTRAP_DRAWS, LEVEL
from quantsight_tasks.scores import MIN_CLUSTERS, NO_ANSWER_PENALTY, NO_ANSWER_WIS

_SHOWN = {
    "zero_shot": "the question alone",
    "context": "the question and its background",
    "agentic": "the question and its background, with any search results",
}


def methods(report: Report, boards: list[Board]) -> str:
    """Return how a study was run, scored and tested, or nothing before any run is scored."""
    scored = [board for board in boards if not board.rows.empty]
    if not scored:
        return ""
    rows = pd.concat(board.rows for board in scored)
    forecasts = pd.concat(board.forecasts for board in scored)
    sentences = [
        *_what_was_run(rows),
        *_what_was_asked(scored, rows),
        *conditions(forecasts[forecasts[col.RUN].isin(rows[col.RUN].unique())]),
        contamination(pd.concat((_statuses(report, board) for board in scored), ignore_index=True)),
        *_scores(rows),
        _statistics(rows[col.CLUSTER].nunique()),
    ]
    noted = rows[rows[col.NOTES] != ""].groupby(col.NOTES, sort=False)[col.NAME].unique()
    return " ".join([*sentences, *(f"Note on {listed(who)}: {n}." for n, who in noted.items())])


def _statuses(report: Report, board: Board) -> pd.DataFrame:
    """Return each run's names, with the contamination that its leaderboard shows."""
    runs = board.rows[[col.NAME, col.FORECASTER, col.BOARD]].drop_duplicates()
    return runs.merge(report.table_of(LEADERBOARD, board)[[col.NAME, col.CONTAMINATION]])


def _what_was_run(rows: pd.DataFrame) -> list[str]:
    task, version = _each(rows[col.TASK]), _each(rows[col.TASK_VERSION])
    made = f"The runs are of the task {task}, at version {version}"
    if rows[col.TASK].isin([*SETTINGS, FILE_TASK]).all():
        ours = _each(rows[col.PACKAGE_VERSION].replace("", "(release not logged)"))
        made = f"The runs were logged by quantsight-tasks {ours}, at task version {version}"
    return [
        f"{made}, under Inspect {_each(rows[col.INSPECT_VERSION])}.",
        f"They were analysed with quantsight-tasks {__version__}.",
        "That package follows QuantSightBench (Qin and Andriushchenko, 2026, arXiv:2604.15859) "
        "with other questions and articles, so its scores are not comparable with that paper's.",
    ]


def _what_was_asked(boards: list[Board], rows: pd.DataFrame) -> list[str]:
    cutoffs = sorted({str(day)[:10] for day in rows[col.CUTOFF].dropna()})
    when = f", with cutoffs from {cutoffs[0]} to {cutoffs[-1]}" if cutoffs[1:] else ""
    when = f", with a cutoff of {cutoffs[0]}" if len(cutoffs) == 1 else when
    edition = edition_in(rows.iloc[0])
    which = f"edition {edition} of the set" if edition else "the set"
    sentences = [
        f"Forecasts were scored on {counted(rows[col.SAMPLE_ID].nunique(), 'question')} from "
        f"{which} {_each(rows[col.SET])} (hash {_each(rows[col.QUESTIONS_HASH])}){when}."
    ]
    asked = pd.concat(board.forecasts for board in boards)[col.SAMPLE_ID].nunique()
    if asked > rows[col.SAMPLE_ID].nunique():
        sentences.append(f"Those are the ones with an outcome, of {asked:,} that were asked.")
    if (timings := rows[col.TIMING].value_counts()).index.isin(["live", "late"]).any():
        sentences.append(
            f"By their logs, {timings.get('live', 0):,} of the forecasts were made before the "
            f"measured period began, and {timings.get('late', 0):,} later."
        )
    tasks = set(rows[col.TASK])
    sentences += [f"In {task}, a model saw {_SHOWN[task]}." for task in SETTINGS if task in tasks]
    levels = _each(rows[col.CONFIDENCE].map(level_text))
    sentences.append(f"Intervals were scored at {levels}.")
    if boards[1:]:
        sentences.append(f"These were ranked apart: {'; '.join(board.title for board in boards)}.")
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
    opening = f"Related questions form a cluster. The data hold {counted(clusters, 'cluster')}"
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
