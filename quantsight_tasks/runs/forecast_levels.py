"""Finds the column of a forecasts file that states the level of each row's bounds."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from unicodedata import normalize

from quantsight_tasks.files.rows import Row, column_names, tidy_fields

_SURE = (
    "confidence_level", "conf_level", "ci_level", "pi_level", "interval_level", "coverage_level",
    "nominal_coverage", "nominal_level", "interval_range", "cred_mass", "credible_level",
)  # fmt: skip
_COMPLEMENTS = ("significance_level", "significance", "sig_level", "alpha")
# These may also hold the upper bound less the lower.
SPANS = ("width", "interval_width", "ci_width", "interval", "range", "ci", "pi")
# These may also hold a tier, a model's parameter or a score.
_UNSURE = (
    "level", "confidence", "conf", "confidence_interval", "prediction_interval", *SPANS,
    "nominal", "coverage", "probability", "prob", *_COMPLEMENTS,
)  # fmt: skip
LEVEL_COLUMNS = (*_SURE, *_UNSURE)
_USUAL = {
    *range(50, 100, 5), 66, 67, 68, 68.27, 68.3, 89, 94, 95.45, 97.5, 98, 99, 99.5, 99.7, 99.9,
}  # fmt: skip
_WORDS = re.compile(
    r"[cp]i|cri|hdi|^p|pct|per ?cent|interval|prediction|confidence|credible|level|about|[~_]"
)


def level_column(bounded: Sequence[tuple[Row, float]]) -> str:
    """Return the column that states a level, if any, given the rows with their bounds' widths."""
    rows = [row for row, _ in bounded]
    names = {*column_names(rows), *(tidy_fields(rows[0].envelope) if rows else ())}
    for name in (name for name in LEVEL_COLUMNS if name in names):
        cells = [(str(level_cell(row, name)), width) for row, width in bounded]
        if name in _SURE or _look_like_levels(name, cells):
            return name
    return ""


def level_cell(row: Row, name: str) -> object:
    """Return a row's cell of this name, which JSON may give once beside all its records."""
    return row.fields.get(name) if name in row.fields else tidy_fields(row.envelope).get(name)


def read_level(name: str, cell: str) -> float | None:
    """Return the level that a cell of this column states, or None for any other kind of cell.

    >>> [read_level("level", cell) for cell in ("0,95", "95", "95% CI", "national", "762")]
    [0.95, 0.95, 0.95, None, None]
    """
    if (number := _number(cell)) is None:
        return None
    share = number / 100 if "%" in cell or number > 1 else number
    # SciPy's alpha was the level itself.
    is_complement = name in _COMPLEMENTS and 0 < share < 0.5
    return round(1 - share if is_complement else share, 6) if 0 <= share < 1 else None


def _look_like_levels(name: str, cells: list[tuple[str, float]]) -> bool:
    """Return whether most of a column's numbers are usual levels, or all are one round level."""
    numbers = [(cell, n, width) for cell, width in cells if (n := _number(cell)) is not None]
    are_widths = all(math.isclose(number, width, rel_tol=0.005) for _, number, width in numbers)
    if not numbers or (name in SPANS and are_widths):
        return False
    percents = [round(100 * (read_level(name, cell) or 0), 2) for cell, _, _ in numbers]
    if 2 * sum(percent in _USUAL for percent in percents) >= len(percents):
        return True
    is_share = numbers[0][1] < 1 or "%" in numbers[0][0]
    return len(set(percents)) == 1 and percents[0] in range(1 if is_share else 50, 100)


@lru_cache(maxsize=1024)
def _number(cell: str) -> float | None:
    """Return the one number in a cell that has no other words than a level may have."""
    text = _WORDS.sub("", normalize("NFKC", cell).lower()).replace("%", "").replace(",", ".")
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        return None
