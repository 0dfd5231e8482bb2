"""Makes the sections that show where a run's score comes from, down to each answer."""

from functools import partial

import numpy as np
import pandas as pd

from quantsight_tasks.analysis import charts
from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis import statistics as stats
from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.display import TableRow
from quantsight_tasks.analysis.misses import unit_slips
from quantsight_tasks.analysis.sections import Plot, section
from quantsight_tasks.defaults import BASELINE
from quantsight_tasks.replies.intervals import LEVELS
from quantsight_tasks.scores import (
    MAGNITUDES,
    MIN_CLUSTERS,
    Floats,
    interval_score_parts,
    magnitude,
    smooth_log,
    weighted_interval_score,
)

_WIDTH_GROUPS = 5
_READING_BANDS = (
    "Surprises gather in the outer bands, even for a calibrated model. A figure in italics, with "
    f"no shade, is unsure: it rests on under {charts.FEW_QUESTIONS} questions (n) or "
    f"{MIN_CLUSTERS} clusters."
)
_MISSES_PER_RUN = 10
_ANSWER_COLUMNS = [
    col.SAMPLE_ID, col.QUESTION, col.UNIT, col.DOMAIN, col.CLUSTER, col.KIND, col.STATUS, col.TRUTH,
    col.REFERENCE_LOWER, col.REFERENCE_UPPER, col.LOG_FLOOR, col.DISAGREEMENT, col.NAME, col.EPOCH,
    col.LOWER, col.UPPER, col.ANSWERED, col.COVERAGE, col.MLIS, col.SCALED_MLIS, col.TIMING,
    col.LOG,
]  # fmt: skip
_QUANTILE_COLUMNS = [*col.AT_LEVEL.values(), col.WIS, col.SCALED_WIS]
_SCORES = (col.COVERAGE, col.WIS, col.MLIS)
_PENALTIES = (col.TOO_LOW, col.TOO_HIGH, col.NO_ANSWER)
_MISS = (col.LOWER, col.UPPER, col.TRUTH)


@section(
    "Scheduled and conditional questions",
    [col.NAME, col.KIND, col.QUESTIONS, col.WIS, col.MLIS, col.COVERAGE, col.ANSWERED],
    "A scheduled question could have been asked on the cutoff. The wording of a conditional "
    "one reveals that an event happens, and only its size is left to forecast.",
    Plot(partial(charts.by_variant, varied=col.KIND), "The dashed line is the target coverage."),
)
def kinds(board: Board) -> pd.DataFrame:
    def figures(rows: pd.DataFrame) -> TableRow:
        return stats.headline(rows) | stats.share_of(col.ANSWERED, rows[col.ANSWERED], rows)

    rows = board.rows[board.rows[col.KIND] != ""]
    scheduled_first = rows.sort_values(col.KIND, ascending=False, kind="stable")
    return stats.summarise(scheduled_first, [col.NAME, col.KIND], figures)


@section(
    "Look at the answers",
    [],
    "Open a question to see every interval beside the truth. Disagreement is the distance between "
    "the highest and the lowest middle of its intervals, on the log scale, where 0.69 is a "
    "factor of two.",
)
def answers(board: Board) -> pd.DataFrame:
    """Return a row for each question, run and epoch, with the best run first on each question."""
    ranks = {name: rank for rank, name in enumerate(board.rows[col.NAME].unique())}
    lower, upper = stats.on_log_scale(board.forecasts, col.LOWER, col.UPPER)
    rows = board.forecasts.assign(
        middle=(lower + upper) / 2,
        question_place=pd.factorize(board.forecasts[col.SAMPLE_ID])[0],
        rank=board.forecasts[col.NAME].map(ranks),
    )
    middles = rows.groupby(col.SAMPLE_ID)["middle"]
    spread = middles.transform("max") - middles.transform("min")
    rows[col.DISAGREEMENT] = np.where(middles.transform("count") > 1, spread, np.nan)
    columns = _ANSWER_COLUMNS + (_QUANTILE_COLUMNS if board.has_quantiles else [])
    return rows.sort_values(["question_place", "rank", col.NAME, col.EPOCH])[columns]


@section(
    "What WIS is made of",
    [col.NAME, col.WIS, col.SPREAD, *_PENALTIES],
    "Spread is the WIS that a forecast would get if the truth were its median.",
    Plot(
        charts.score_parts,
        "The parts add up to WIS. “Too low” is the penalty for medians that lay below the truth.",
        of_bars="The thin line is the interval of WIS.",
    ),
    needs_quantiles=True,
)
def wis_parts(board: Board) -> pd.DataFrame:
    return stats.summarise(board.rows, [col.NAME], _wis_parts)


@section(
    "What MLIS is made of",
    [col.NAME, col.WIDTH, *_PENALTIES, col.NEEDED_FLOOR, col.FLOOR_SHARE_OF_MLIS],
    "A score needs the log floor where the lower bound or the truth is below the quantity's "
    "smallest step.",
    Plot(
        charts.score_parts,
        "The parts add up to MLIS. “Too low” is the penalty for intervals that lay below the "
        "truth.",
        of_bars="The thin line is the interval of MLIS.",
    ),
)
def score_parts(board: Board) -> pd.DataFrame:
    return stats.summarise(board.rows, [col.NAME], _parts)


@section(
    "Does width follow error?",
    [col.NAME, col.FIFTH, col.QUESTIONS, col.WIDTH_TO_SIZE, col.LOG_ERROR],
    "Each model's answers in fifths, by width ÷ the mean size of the two bounds, which is 2 "
    "for any interval that reaches zero. Equal widths stay together. The error is the log "
    "distance from the truth to the interval's middle: anywhere from its plain midpoint to "
    "that of its logarithms. That favours wide intervals, so compare slopes, not heights.",
    Plot(
        charts.width_and_error,
        "A rising line means wider intervals where errors are larger. Unlike in the "
        "paper's Figure 2, the width owes nothing to the truth, so one fixed interval "
        "is one point.",
        title="Error against width",
    ),
)
def width_and_error(board: Board) -> pd.DataFrame:
    rows = stats.answered_rows(board.rows)
    # Of the bounds alone: a truth or a log floor would give one fixed interval many widths.
    size = rows[col.LOWER].abs() / 2 + rows[col.UPPER].abs() / 2
    widths = (rows[col.UPPER] / size - rows[col.LOWER] / size).fillna(0).round(9)
    fifths = np.ceil(widths.groupby(rows[col.NAME]).rank(pct=True) * _WIDTH_GROUPS).astype(int)
    rows = rows.assign(**{col.WIDTH_TO_SIZE: widths, col.FIFTH: fifths})

    def figures(group: pd.DataFrame) -> TableRow:
        return {
            col.QUESTIONS: group[col.SAMPLE_ID].nunique(),
            col.WIDTH_TO_SIZE: group[col.WIDTH_TO_SIZE].median(),
            **stats.mean_of(col.LOG_ERROR, _log_errors(group), group),
        }

    table = stats.summarise(rows.sort_values(col.FIFTH), [col.NAME, col.FIFTH], figures)
    return _in_rank_order(table, board)


@section(
    "By number of iterations",
    [col.NAME, col.ITERATIONS, col.QUESTIONS, *_SCORES],
    "A direct answer is one iteration, and each round of search adds one.",
    Plot(
        charts.iterations,
        "After the paper's Figure 4, over all models. A model chooses when to stop, so a "
        "trend may show which questions were hard, not what searching does.",
        title="Coverage and {score} by number of iterations",
    ),
)
def iterations(board: Board) -> pd.DataFrame:
    """Return the scores by the number of rounds taken, for all models together and for each.

    The baseline always searches once, so it is pooled only where it is alone.
    """
    rows = board.rows[board.rows[col.TASK] == "agentic"].sort_values(col.ITERATIONS, kind="stable")
    models = rows[rows[col.MODEL] != BASELINE]
    pooled = (models if len(models) else rows).assign(**{col.NAME: charts.ALL_MODELS})
    return stats.summarise(pd.concat([pooled, rows]), [col.NAME, col.ITERATIONS])


@section(
    "By size of the truth",
    [col.NAME, col.MAGNITUDE, col.QUESTIONS, *_SCORES],
    "The outcome decides the band, so surprises gather in the highest and the lowest. Even a "
    "calibrated forecaster can look worse there: compare models within a band.",
    Plot(
        partial(charts.by_magnitude, column=col.COVERAGE),
        "After the paper's Figure 7. Darker is lower. " + _READING_BANDS,
        title="Coverage by size of the truth",
        name="coverage_by_magnitude",
    ),
    Plot(
        charts.by_magnitude,
        "After the paper's Figure 8. Darker is worse. " + _READING_BANDS,
        title="{score} by size of the truth",
        name="{column}_by_magnitude",
    ),
)
def magnitudes(board: Board) -> pd.DataFrame:
    rows = board.rows.assign(**{col.MAGNITUDE: board.rows[col.TRUTH].map(magnitude)})
    by_size = rows.sort_values(col.MAGNITUDE, key=lambda bands: bands.map(MAGNITUDES.index))
    return _in_rank_order(stats.summarise(by_size, [col.NAME, col.MAGNITUDE]), board)


@section(
    "By domain",
    [col.NAME, col.DOMAIN, col.QUESTIONS, col.SHARE, *_SCORES, col.SCALED_WIS, col.SCALED_MLIS],
    "",
    Plot(
        charts.by_domain,
        f"After the paper's Table 4, for up to {charts.MAX_DOMAINS} of the largest "
        "domains. All share one scale.",
        of_bars="A dot with no bar rests on too few clusters.",
        title="{score} by domain",
    ),
)
def domains(board: Board) -> pd.DataFrame:
    asked = board.rows[col.SAMPLE_ID].nunique()

    def figures(rows: pd.DataFrame) -> TableRow:
        share = rows[col.SAMPLE_ID].nunique() / asked
        return stats.headline(rows) | {col.SHARE: share} | stats.scaled_scores(rows)

    table = stats.summarise(board.rows, [col.NAME, col.DOMAIN], figures)
    return table.sort_values([col.SHARE, col.DOMAIN], ascending=[False, True]) if asked else table


@section(
    "The worst misses",
    [col.NAME, col.QUESTION, *_MISS, col.WIS, col.MLIS, col.UNIT_SLIP, col.SAMPLE_ID],
    "Each model's ten misses with the highest {score}.",
)
def worst_misses(board: Board) -> pd.DataFrame:
    rows = stats.answered_rows(board.rows)
    score = board.score.column
    misses = rows[rows[col.COVERAGE] == 0].sort_values(score, ascending=False, kind="stable")
    worst = misses.groupby(col.NAME).head(_MISSES_PER_RUN)
    worst = worst.assign(**{col.UNIT_SLIP: unit_slips(worst)})
    scores = dict.fromkeys([col.MLIS, score])
    place = [col.LOG, col.SAMPLE_ID, col.EPOCH]
    return worst[[col.NAME, col.QUESTION, col.UNIT, *_MISS, *scores, col.UNIT_SLIP, *place]]


def _parts(rows: pd.DataFrame) -> TableRow:
    lower, upper, truth = stats.on_log_scale(rows, col.LOWER, col.UPPER, col.TRUTH)
    terms = interval_score_parts(lower, upper, truth, rows[col.CONFIDENCE])
    parts: TableRow = {
        col.WIDTH: np.nan_to_num(terms.width),
        col.TOO_LOW: np.nan_to_num(terms.too_low),
        col.TOO_HIGH: np.nan_to_num(terms.too_high),
        col.NO_ANSWER: rows[col.MLIS] * (1 - rows[col.ANSWERED]),
    }
    floored = np.minimum(rows[col.LOWER], rows[col.TRUTH]) < rows[col.LOG_FLOOR]
    return {
        **stats.means_of(rows.assign(**parts), [col.MLIS, *parts]),
        **stats.share_of(col.NEEDED_FLOOR, floored, rows),
        **stats.ratio_of(col.FLOOR_SHARE_OF_MLIS, rows[col.MLIS] * floored, rows[col.MLIS], rows),
    }


def _wis_parts(rows: pd.DataFrame) -> TableRow:
    nine = np.transpose(stats.on_log_scale(rows, *col.AT_LEVEL.values()))
    median, truth = stats.on_log_scale(rows, col.AT_LEVEL[0.5], col.TRUTH)
    spread = weighted_interval_score(nine, median, LEVELS)
    penalty = rows[col.WIS] - spread
    parts: TableRow = {
        col.SPREAD: np.nan_to_num(spread),
        col.TOO_LOW: penalty.where(truth > median, 0),
        col.TOO_HIGH: penalty.where(truth < median, 0),
        col.NO_ANSWER: rows[col.WIS].where(np.isnan(spread), 0),
    }
    return stats.means_of(rows.assign(**parts), [col.WIS, *parts])


def _log_errors(rows: pd.DataFrame) -> Floats:
    """Return how far each truth is from its interval's middle, on the scale that is scored.

    The plain midpoint and that of the logarithms part as an interval widens, so to pick one would
    give the wide intervals of some forecasters an error of our own making. All between them counts.
    """
    lower, upper, truth = stats.on_log_scale(rows, col.LOWER, col.UPPER, col.TRUTH)
    plain = smooth_log(rows[col.LOWER] / 2 + rows[col.UPPER] / 2, rows[col.LOG_FLOOR])
    least, most = np.sort([plain, (lower + upper) / 2], axis=0)
    errors: Floats = np.abs(truth - np.clip(truth, least, most))
    return errors


def _in_rank_order(table: pd.DataFrame, board: Board) -> pd.DataFrame:
    """Put the best run's rows first, and keep the order within each run."""
    if table.empty:
        return table
    names = list(board.rows[col.NAME].unique())
    return table.sort_values(col.NAME, key=lambda column: column.map(names.index), kind="stable")
