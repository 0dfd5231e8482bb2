"""Finds which cells of a forecasts file hold which quantiles."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from unicodedata import normalize

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.cells import NumberStyle, number_cell
from quantsight_tasks.files.rows import Row, column_names, field_name, tidy_fields
from quantsight_tasks.records import interval_levels

_QUANTILES = ("quantile", "quantile_level", "percentile", "output_type_id")
_VALUES = ("value", "predicted", "prediction", "forecast")
_OUTPUT_TYPES = ("output_type", "type")
_LOWER = ("lower", "lower_bound", "low", "lo", "yhat_lower")
_UPPER = ("upper", "upper_bound", "high", "hi", "yhat_upper")

# These read names as `field_name` spells them. A bound at a level: "Lo 80", "AutoETS-hi-97.5".
_BOUND = re.compile(
    r"(?:(?P<model>.+)_)?(?P<side>lo|low|lower|lower_bound|hi|high|upper|upper_bound)"
    r"_?(?P<number>\d\d(?:_\d+)?)"
)
# A quantile: "0.05", "q0.05", "quantile_0.05", "q05", "P2.5".
_QUANTILE = re.compile(r"(?P<mark>[pq]|q_|quantile_|(?=0_))(?P<number>\d\d?(?:_\d+)?)")

# The columns that state the level of each row's bounds.
_SURE_LEVELS = (
    "confidence_level", "conf_level", "ci_level", "pi_level", "interval_level", "coverage_level",
    "nominal_coverage", "nominal_level", "interval_range", "cred_mass", "credible_level",
)  # fmt: skip
_COMPLEMENTS = ("significance_level", "significance", "sig_level", "alpha")
# These may also hold the upper bound less the lower.
_SPANS = ("width", "interval_width", "ci_width", "interval", "range", "ci", "pi")
# These may also hold a tier, a model's parameter or a score.
_UNSURE_LEVELS = (
    "level", "confidence", "conf", "confidence_interval", "prediction_interval", *_SPANS,
    "nominal", "coverage", "probability", "prob", *_COMPLEMENTS,
)  # fmt: skip
_LEVEL_COLUMNS = (*_SURE_LEVELS, *_UNSURE_LEVELS)
_USUAL_LEVELS = {
    *range(50, 100, 5), 66, 67, 68, 68.27, 68.3, 89, 94, 95.45, 97.5, 98, 99, 99.5, 99.7, 99.9,
}  # fmt: skip
_WORDS_OF_A_LEVEL = re.compile(
    r"[cp]i|cri|hdi|^p|pct|per ?cent|interval|prediction|confidence|credible|level|about|[~_]"
)


@dataclass(frozen=True)
class ForecastLayout:
    """Says how a file gives its quantiles: in a row for each, or in a column for each.

    Attributes:
        confidence: The level of the intervals that are scored.
        levels: The level of each column whose name states one.
        in_percent: Whether a column of quantiles has 95, and not 0.95.
        stated_in: The column that states the level of each row's lower and upper, if any.
    """

    confidence: float
    levels: dict[str, float]
    in_percent: bool
    stated_in: str

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """Return the levels of the two quantiles that bound the intervals."""
        return interval_levels(self.confidence)

    @property
    def number_columns(self) -> list[str]:
        """Return the columns that may hold a forecast's values."""
        return [*_VALUES, *_LOWER, *_UPPER, *self.levels]

    def cells(self, row: Row) -> dict[float, object]:
        """Return a row's values by level, or raise a `ValueError` if its level is wrong."""
        if is_quantile(row):
            return {self._level_of(row): _cell(row, _VALUES)}
        stated = self._stated_level(row)
        low, high = self.bounds if stated is None else interval_levels(stated)
        named = [(low, _cell(row, _LOWER)), (high, _cell(row, _UPPER))]
        # Where levels are stacked, each row repeats the other columns.
        if not self.other_level(row):
            named += [(level, _cell(row, [name])) for name, level in self.levels.items()]
        cells = {self._snapped(level): cell for level, cell in named if cell is not None}
        if cells.keys().isdisjoint(map(self._snapped, (low, high))):
            return {}
        self._check_columns_agree(row)
        return cells

    def other_level(self, row: Row) -> str:
        """Say which level a row states for its bounds, unless it is the one that is scored."""
        stated = self._stated_level(row)
        if stated is None or math.isclose(stated, self.confidence, abs_tol=1e-6):
            return ""
        return (
            f"its {self.stated_in} is {_level_cell(row, self.stated_in)}; give --confidence "
            f"{stated:g}, or remove that column if it is not the interval's level"
        )

    def _stated_level(self, row: Row) -> float | None:
        if not self.stated_in or _cell(row, _LOWER + _UPPER) is None:
            return None
        cell = str(_level_cell(row, self.stated_in))
        if (level := _read_level(self.stated_in, cell)) is None and re.search(r"\d", cell):
            raise ValueError(f"its {self.stated_in}, {cell}, is not a level such as 0.9")
        return level

    def _level_of(self, row: Row) -> float:
        cell = _cell(row, _QUANTILES)
        level = _share(cell) / (100 if self.in_percent and "%" not in str(cell) else 1)
        if not 0 <= level <= 1:
            raise ValueError(f"its quantile, {cell}, is not between 0 and 1")
        return self._snapped(level)

    def _snapped(self, level: float) -> float:
        """Return a level without the noise that printing it may have added."""
        return next((one for one in self.bounds if abs(one - level) <= 1e-6), round(level, 6))

    def _check_columns_agree(self, row: Row) -> None:
        """Refuse two columns for one bound, such as a q05 beside the q5 that some mean as 0.5."""
        for bound in self.bounds:
            names = [name for name, level in self.levels.items() if level == bound]
            if len({str(cell) for name in names if (cell := _cell(row, [name])) is not None}) > 1:
                raise ValueError(
                    f"its {' and '.join(names)} differ, and each is read as the {bound:g} "
                    "quantile; give each level one column, named as in q0.05 and q0.5"
                )


def find_layout(rows: Sequence[Row], confidence: float, model: str = "") -> ForecastLayout:
    """Return the layout of a file's rows. `model` chooses among columns such as "ETS-lo-90"."""
    names = column_names(rows)
    models = models_in(rows)
    own = _quantile_columns(names) | _bound_columns(names, None)
    if model or (models and not own and set(names).isdisjoint(_LOWER + _QUANTILES)):
        own = _columns_of_model(names, models, model)
    elif "median" in names:
        own = {"median": 0.5} | own
    return ForecastLayout(confidence, own, _levels_are_percentiles(rows), _level_column(rows))


def models_in(rows: Sequence[Row]) -> list[str]:
    """Return the models that have columns of their own, such as the ETS of "ETS-lo-90"."""
    models = []
    for header in dict.fromkeys(str(header) for row in rows for header in row.record):
        if (bound := _BOUND.fullmatch(field_name(header))) and bound["model"]:
            # As the header spells it, which may be in capitals.
            letters = list(re.finditer(r"[^\W_]", header))[: len(_letters(bound["model"]))]
            models.append(header[: letters[-1].end()])
    return list(dict.fromkeys(models))


def is_forecast_column(name: str) -> bool:
    """Return whether a column of this name holds a forecast's values."""
    is_named = name in (*_VALUES, *_LOWER, *_UPPER)
    return is_named or bool(_BOUND.fullmatch(name) or _QUANTILE.fullmatch(name))


def is_layout_column(name: str, names: Collection[str]) -> bool:
    """Return whether a column, among these, holds quantiles or says which they are."""
    if name in (*_VALUES, *_OUTPUT_TYPES):
        return any(other in names for other in _QUANTILES)
    is_level = name in (*_QUANTILES, *_LEVEL_COLUMNS) and name not in _SPANS
    return is_level or is_forecast_column(name) or name.endswith("median")


def is_from_prophet(rows: Sequence[Row]) -> bool:
    """Return whether a file's only bounds are Prophet's, which don't state their level."""
    names = set(column_names(rows)) - set(_VALUES)
    return set(filter(is_forecast_column, names)) == {"yhat_lower", "yhat_upper"}


def is_quantile(row: Row) -> bool:
    """Return whether a row gives one quantile, and not a hub's point, mean or sample."""
    if _cell(row, _QUANTILES) is None or _cell(row, _VALUES) is None:
        return False
    return str(row.first(_OUTPUT_TYPES) or "quantile").lower() in ("quantile", "quantiles")


def _cell(row: Row, names: Sequence[str]) -> object:
    """Return the first of these cells that is filled in. R writes an empty one as NA."""
    return row.first(name for name in names if row.fields.get(name) != "NA")


def _columns_of_model(names: list[str], models: list[str], model: str) -> dict[str, float]:
    chosen = [one for one in models if not model or _letters(one) == _letters(model)]
    if len(chosen) != 1:
        raise UserError(
            f"The file has columns for the models {', '.join(models)}. Choose one, as in "
            f"--where model={models[0]}."
        )
    prefix = field_name(chosen[0])
    medians = [name for name in (prefix, f"{prefix}_median") if name in names]
    return dict.fromkeys(medians[-1:], 0.5) | _bound_columns(names, prefix)


def _letters(model: str) -> str:
    return field_name(model).replace("_", "")


def _bound_columns(names: Iterable[str], model: str | None) -> dict[str, float]:
    return {
        bound[0]: interval_levels(_number_in_name(bound) / 100)[not bound["side"].startswith("lo")]
        for bound in map(_BOUND.fullmatch, names)
        if bound and bound["model"] == model
    }


def _quantile_columns(names: Iterable[str]) -> dict[str, float]:
    found = list(filter(None, map(_QUANTILE.fullmatch, names)))
    # The q0.5 beside q0.95 is the median, and the one beside q99.5 is not.
    shares = {"", *(one["mark"] for one in found if 0.5 < _number_in_name(one) < 1)}
    return {
        one[0]: _number_in_name(one)
        / (1 if one["mark"] in shares and _number_in_name(one) < 1 else 100)
        for one in found
    }


def _number_in_name(column: re.Match[str]) -> float:
    return float(column["number"].replace("_", "."))


def _levels_are_percentiles(rows: Sequence[Row]) -> bool:
    """Return whether most of a file's quantiles are written as 95, and not as 0.95."""
    are_large = []
    for cell in {str(_cell(row, _QUANTILES)) for row in rows if is_quantile(row)}:
        with suppress(ValueError):
            if "%" not in cell:
                are_large.append(_share(cell) > 1)
    return sum(are_large) > len(are_large) / 2


def _share(cell: object) -> float:
    # A level is never in the thousands, so a comma in it is the decimal mark.
    return number_cell(str(cell).replace(",", "."), NumberStyle(), "share")


def _level_column(all_rows: Sequence[Row]) -> str:
    """Return the column that states the level of each row's bounds, or ""."""
    rows = [row for row in all_rows if _cell(row, _LOWER + _UPPER) is not None]
    names = {*column_names(rows), *(tidy_fields(rows[0].envelope) if rows else ())}
    for name in (name for name in _LEVEL_COLUMNS if name in names):
        if name in _SURE_LEVELS or _look_like_levels(name, rows):
            return name
    return ""


def _look_like_levels(name: str, rows: list[Row]) -> bool:
    """Return whether most of a column's numbers are usual levels, or all are one round level."""
    cells = ((str(_level_cell(row, name)), row) for row in rows)
    numbers = [(cell, n, row) for cell, row in cells if (n := _level_number(cell)) is not None]
    are_widths = all(math.isclose(number, _width(row), rel_tol=0.005) for _, number, row in numbers)
    if not numbers or (name in _SPANS and are_widths):
        return False
    percents = [round(100 * (_read_level(name, cell) or 0), 2) for cell, _, _ in numbers]
    if 2 * sum(percent in _USUAL_LEVELS for percent in percents) >= len(percents):
        return True
    is_share = numbers[0][1] < 1 or "%" in numbers[0][0]
    return len(set(percents)) == 1 and percents[0] in range(1 if is_share else 50, 100)


def _width(row: Row) -> float:
    try:
        lower, upper = (float(str(_cell(row, side)).replace(",", ".")) for side in (_LOWER, _UPPER))
    except ValueError:
        return math.nan
    return upper - lower


def _level_cell(row: Row, name: str) -> object:
    """Return a row's cell of this name, which JSON may give once beside all its records."""
    return row.fields.get(name) if name in row.fields else tidy_fields(row.envelope).get(name)


def _read_level(name: str, cell: str) -> float | None:
    """Return the level that a cell of this column states, or None for any other kind of cell.

    >>> [_read_level("level", cell) for cell in ("0,95", "95", "95% CI", "national", "762")]
    [0.95, 0.95, 0.95, None, None]
    """
    if (number := _level_number(cell)) is None:
        return None
    share = number / 100 if "%" in cell or number > 1 else number
    # SciPy's alpha was the level itself.
    is_complement = name in _COMPLEMENTS and 0 < share < 0.5
    return round(1 - share if is_complement else share, 6) if 0 <= share < 1 else None


@lru_cache(maxsize=1024)
def _level_number(cell: str) -> float | None:
    """Return the one number in a cell that has no other words than a level may have."""
    text = (
        _WORDS_OF_A_LEVEL.sub("", normalize("NFKC", cell).lower())
        .replace("%", "")
        .replace(",", ".")
    )
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        return None
