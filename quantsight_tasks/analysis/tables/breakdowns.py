"""Breaks a run's score down, to show where it comes from."""

import math

import numpy as np
import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.estimates import (
    TableRow,
    answered_rows,
    headline,
    mean_of,
    on_log_scale,
    ratio_of,
    scaled_scores,
    share_of,
    summarise,
)
from quantsight_tasks.defaults import BASELINE
from quantsight_tasks.scores import Floats, interval_score_parts, smooth_log
from quantsight_tasks.sets.labels import MAGNITUDES, magnitude

ALL_MODELS = "All models"
WIDTH_GROUPS = 5
MISSES_PER_RUN = 10
UNIT_SLIP_FACTORS = (100, 1000, 1_000_000)
SLIP_TOLERANCE = 2


def score_parts(board: Board) -> pd.DataFrame:
    """Return each run's MLIS split into width, the two kinds of miss and missing answers."""
    return summarise(board.rows, [col.NAME], _parts)


def by_iterations(board: Board) -> pd.DataFrame:
    """Return the scores by the number of rounds taken, for all models together and for each.

    The baseline always searches once, so it is pooled only where it is alone.
    """
    rows = board.rows[board.rows[col.TASK] == "agentic"].sort_values(col.ITERATIONS, kind="stable")
    models = rows[rows[col.MODEL] != BASELINE]
    pooled = (models if len(models) else rows).assign(**{col.NAME: ALL_MODELS})
    return summarise(pd.concat([pooled, rows]), [col.NAME, col.ITERATIONS])


def by_magnitude(board: Board) -> pd.DataFrame:
    """Return each run's scores by the size of the truth, from small to large."""
    rows = board.rows.assign(**{col.MAGNITUDE: board.rows[col.TRUTH].map(magnitude)})
    by_size = rows.sort_values(col.MAGNITUDE, key=lambda bands: bands.map(MAGNITUDES.index))
    return _in_rank_order(summarise(by_size, [col.NAME, col.MAGNITUDE]), board)


def by_domain(board: Board) -> pd.DataFrame:
    """Return each run's scores by domain, with the largest domain first."""
    asked = board.rows[col.SAMPLE_ID].nunique()

    def figures(rows: pd.DataFrame) -> TableRow:
        return (
            headline(rows)
            | {col.SHARE: rows[col.SAMPLE_ID].nunique() / asked}
            | scaled_scores(rows)
        )

    table = summarise(board.rows, [col.NAME, col.DOMAIN], figures)
    return table.sort_values([col.SHARE, col.DOMAIN], ascending=[False, True]) if asked else table


def by_kind(board: Board) -> pd.DataFrame:
    """Return each run's scores on scheduled and on conditional questions, where a set has them."""

    def figures(rows: pd.DataFrame) -> TableRow:
        return headline(rows) | share_of(col.ANSWERED, rows[col.ANSWERED], rows)

    rows = board.rows[board.rows[col.KIND] != ""]
    scheduled_first = rows.sort_values(col.KIND, ascending=False, kind="stable")
    return summarise(scheduled_first, [col.NAME, col.KIND], figures)


def width_and_error(board: Board) -> pd.DataFrame:
    """Return each run's mean error in fifths of its answers, from its narrowest to its widest."""
    rows = answered_rows(board.rows)
    # Of the bounds alone: a truth or a log floor would give one fixed interval many widths.
    size = rows[col.LOWER].abs() / 2 + rows[col.UPPER].abs() / 2
    widths = (rows[col.UPPER] / size - rows[col.LOWER] / size).fillna(0).round(9)
    fifths = np.ceil(widths.groupby(rows[col.NAME]).rank(pct=True) * WIDTH_GROUPS).astype(int)
    rows = rows.assign(**{col.WIDTH_TO_SIZE: widths, col.FIFTH: fifths})

    def figures(group: pd.DataFrame) -> TableRow:
        return {
            col.QUESTIONS: group[col.SAMPLE_ID].nunique(),
            col.WIDTH_TO_SIZE: group[col.WIDTH_TO_SIZE].median(),
            **mean_of(col.LOG_ERROR, _log_errors(group), group),
        }

    return _in_rank_order(
        summarise(rows.sort_values(col.FIFTH), [col.NAME, col.FIFTH], figures), board
    )


def worst_misses(board: Board) -> pd.DataFrame:
    """Return each run's highest scores among its misses, marking likely slips of unit."""
    rows = answered_rows(board.rows)
    misses = rows[rows[col.COVERAGE] == 0].sort_values(col.MLIS, ascending=False, kind="stable")
    worst = misses.groupby(col.NAME).head(MISSES_PER_RUN).rename(columns={col.MLIS: col.SCORE})
    slips = [_unit_slip(*row) for row in worst[[col.LOWER, col.UPPER, col.TRUTH]].to_numpy()]
    columns = [
        col.NAME,
        col.QUESTION,
        col.UNIT,
        col.LOWER,
        col.UPPER,
        col.TRUTH,
        col.SCORE,
        col.UNIT_SLIP,
    ]
    return worst.assign(**{col.UNIT_SLIP: slips})[[*columns, col.LOG, col.SAMPLE_ID, col.EPOCH]]


def _in_rank_order(table: pd.DataFrame, board: Board) -> pd.DataFrame:
    """Put the best run's rows first, and keep the order within each run."""
    if table.empty:
        return table
    names = list(board.rows[col.NAME].unique())
    return table.sort_values(col.NAME, key=lambda column: column.map(names.index), kind="stable")


def _log_errors(rows: pd.DataFrame) -> Floats:
    """Return how far each truth is from its interval's middle, on the scale that is scored.

    The plain midpoint and that of the logarithms part as an interval widens, so to pick one would
    give the wide intervals of some forecasters an error of our own making. All between them counts.
    """
    lower, upper, truth = on_log_scale(rows, col.LOWER, col.UPPER, col.TRUTH)
    plain = smooth_log(rows[col.LOWER] / 2 + rows[col.UPPER] / 2, rows[col.LOG_FLOOR])
    least, most = np.sort([plain, (lower + upper) / 2], axis=0)
    errors: Floats = np.abs(truth - np.clip(truth, least, most))
    return errors


def _parts(rows: pd.DataFrame) -> TableRow:
    lower, upper, truth = on_log_scale(rows, col.LOWER, col.UPPER, col.TRUTH)
    terms = interval_score_parts(lower, upper, truth, rows[col.CONFIDENCE])
    parts: TableRow = {
        col.WIDTH: terms.width,
        col.TOO_LOW: terms.too_low,
        col.TOO_HIGH: terms.too_high,
    }
    parts[col.NO_ANSWER] = rows[col.MLIS] * (1 - rows[col.ANSWERED])
    figures = mean_of(col.MLIS, rows[col.MLIS], rows)
    for name, values in parts.items():
        figures |= mean_of(name, np.nan_to_num(values), rows)
    floored = np.minimum(rows[col.LOWER], rows[col.TRUTH]) < rows[col.LOG_FLOOR]
    return {
        **figures,
        **share_of(col.NEEDED_FLOOR, floored, rows),
        **ratio_of(col.FLOOR_SHARE_OF_MLIS, rows[col.MLIS] * floored, rows[col.MLIS], rows),
    }


def _unit_slip(lower: float, upper: float, truth: float) -> str:
    if not truth or lower * truth < 0 or upper * truth < 0 or lower == upper == 0:
        return ""
    centre = math.sqrt(abs(lower)) * math.sqrt(abs(upper)) or abs(lower + upper) / 2
    for factor in UNIT_SLIP_FACTORS:
        for ratio, side in ((centre / abs(truth), "large"), (abs(truth) / centre, "small")):
            if factor / SLIP_TOLERANCE <= ratio <= factor * SLIP_TOLERANCE:
                return f"about {factor:,} times too {side}"
    return ""
