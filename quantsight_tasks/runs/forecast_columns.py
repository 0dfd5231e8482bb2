"""Finds which cells of a forecasts file hold which quantiles."""

import math
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any
from unicodedata import normalize

from quantsight_tasks.defaults import DEFAULT_CONFIDENCE
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.cells import NumberStyle, number_cell
from quantsight_tasks.files.rows import Row, column_names, field_name, record_row, tidy_fields
from quantsight_tasks.records import interval_levels
from quantsight_tasks.runs.forecast_names import ColumnName, column_name

_QUANTILES = ("quantile", "quantile_level", "percentile", "output_type_id")
_VALUES = ("value", "predicted", "prediction", "forecast")
_OUTPUT_TYPES = ("output_type", "type")
# Bounds with only these names are taken to be at the level that is scored.
_PLAIN_BOUNDS = ("lower", "lower_bound", "low", "lo", "upper", "upper_bound", "high", "hi")
# Prophet's other bounds are those of its components, and statsmodels' those of a regression's mean.
_FORECAST_OWNERS = ("", "yhat", "obs")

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
        sides: The columns of lower bounds, and of upper ones, whose names state no level.
        in_percent: Whether a column of quantiles has 95, and not 0.95.
        stated_in: The column that states the level of each row's lower and upper, if any.
    """

    confidence: float
    levels: dict[str, float]
    sides: list[list[str]]
    in_percent: bool
    stated_in: str

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """Return the levels of the two quantiles that bound the intervals."""
        return interval_levels(self.confidence)

    @property
    def number_columns(self) -> list[str]:
        """Return the columns that may hold a forecast's values."""
        return [*_VALUES, *self.sides[0], *self.sides[1], *self.levels]

    def cells(self, row: Row) -> dict[float, object]:
        """Return a row's values by level, or raise a `ValueError` if its level is wrong."""
        if is_quantile(row):
            return {self._level_of(row): _cell(row, _VALUES)}
        stated = self._stated_level(row)
        low, high = self.bounds if stated is None else interval_levels(stated)
        named = [(low, _cell(row, self.sides[0])), (high, _cell(row, self.sides[1]))]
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
        if not (self.stated_in and _has_bound(row, self.sides)):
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


def find_layout(rows: Sequence[Row], confidence: float | None, model: str = "") -> ForecastLayout:
    """Return the layout of a file's rows. `model` chooses among columns such as "ETS-lo-90"."""
    owners = columns_by_owner(rows, model)
    if len(owners) > 1:
        raise UserError(_choose_among(owners))
    owner, columns = next(iter(owners.items()), ("", []))
    levels = _levels_in_names([one for one in columns if one.number is not None])
    unstated = [one for one in columns if one.number is None]
    plain = [one for one in unstated if field_name(one.heading) in _PLAIN_BOUNDS]
    bounds = plain if plain or levels else unstated
    sides = [[field_name(one.heading) for one in bounds if one.side == side] for side in (0, 1)]
    if not plain and len(bounds) > 2:
        names = ", ".join(one.heading for one in bounds)
        raise UserError(f"The file has the bounds {names}. Keep one lower and one upper.")
    stated_in = _level_column(rows, sides)
    if bounds and not (plain or stated_in or confidence):
        raise UserError(
            f"The file doesn't state the level of {' and '.join(one.heading for one in bounds)}. "
            "Give it as --confidence. Prophet's default is 0.8, and statsmodels' is 0.95."
        )
    medians = [f"{field_name(owner)}_median", field_name(owner)] if owner and levels else []
    present = column_names(rows)
    median = [name for name in medians or ("median", "point_forecast") if name in present][:1]
    levels = dict.fromkeys(median, 0.5) | levels
    in_percent = _levels_are_percentiles(rows)
    return ForecastLayout(confidence or DEFAULT_CONFIDENCE, levels, sides, in_percent, stated_in)


def named_columns(rows: Sequence[Row]) -> dict[str, list[ColumnName]]:
    """Return the filled columns that name a bound or a quantile, by their owners."""
    present = set(column_names(rows))
    headings = dict.fromkeys(str(heading) for row in rows for heading in row.record)
    owners: dict[str, list[ColumnName]] = {}
    for name in filter(None, map(column_name, headings)):
        if field_name(name.heading) in present:
            owners.setdefault(name.owner, []).append(name)
    return owners


def columns_by_owner(rows: Sequence[Row], model: str = "") -> dict[str, list[ColumnName]]:
    """Return those of `named_columns` that may hold the forecast. `model` chooses an owner."""
    owners = named_columns(rows)
    if model:
        if chosen := {one: own for one, own in owners.items() if _letters(one) == _letters(model)}:
            return chosen
        raise UserError(_choose_among(owners))
    if any(map(is_quantile, rows)):
        return {"": owners.get("", [])}
    stating = {one: own for one, own in owners.items() if any(name.number for name in own)}
    usual = ({one: owners[one]} for one in _FORECAST_OWNERS if one in owners)
    return next(usual, stating or owners)


def row_for_each_owner(rows: Sequence[Row], owners: dict[str, list[ColumnName]]) -> list[Row]:
    """Turn a table with columns for each series into one with rows for each."""
    stacked = [row for row in rows if row.problem]
    for row in (row for row in rows if not row.problem):
        shared = {name: cell for name, cell in row.record.items() if not column_name(str(name))}
        for owner, columns in owners.items():
            own = {f"its {one.terms}": row.record.get(one.heading) for one in columns}
            record = shared | own | {"series": owner}
            stacked.append(record_row(row.place, record, row.separator, row.envelope))
    return stacked


def is_forecast_column(heading: object) -> bool:
    """Return whether a column with this heading holds a forecast's values."""
    return field_name(heading) in _VALUES or bool(column_name(str(heading)))


def is_layout_column(name: str, names: Collection[str]) -> bool:
    """Return whether a column, among these, says which quantiles a row holds, or holds one."""
    if name in (*_VALUES, *_OUTPUT_TYPES):
        return any(other in names for other in _QUANTILES)
    return (name in (*_QUANTILES, *_LEVEL_COLUMNS) and name not in _SPANS) or name.endswith(
        "median"
    )


def is_quantile(row: Row) -> bool:
    """Return whether a row gives one quantile, and not a hub's point, mean or sample."""
    if _cell(row, _QUANTILES) is None or _cell(row, _VALUES) is None:
        return False
    return str(row.first(_OUTPUT_TYPES) or "quantile").lower() in ("quantile", "quantiles")


def _cell(row: Row, names: Sequence[str]) -> object:
    """Return the first of these cells that is filled in. R writes an empty one as NA."""
    return row.first(name for name in names if row.fields.get(name) != "NA")


def _has_bound(row: Row, sides: list[list[str]]) -> bool:
    return any(_cell(row, side) is not None for side in sides)


def _choose_among(owners: Collection[str]) -> str:
    models = list(filter(None, owners))
    return (
        f"The file has columns for the models {', '.join(models)}. Keep one, or choose it as in "
        f"--where model={models[0]}."
    )


def _letters(model: str) -> str:
    return field_name(model).replace("_", "")


def _levels_in_names(columns: list[ColumnName]) -> dict[str, float]:
    """Return the quantile that each column holds, unless its number could mean two things."""
    # The q0.5 beside q0.95 is the median, and the one beside q99.5 is not.
    in_shares = {one.words for one in columns if 0.5 < (one.number or 0) < 1 or not one.words}
    shares = {}
    for one in columns:
        is_share = "%" not in one.words and (one.side is not None or one.words in in_shares)
        number = one.number or 0
        shares[one] = round(number if is_share and number < 1 else number / 100, 9)
    stated = {(one.side, share) for one, share in shares.items()}
    levels = {}
    for one, share in shares.items():
        if one.side is None:
            is_in_doubt = one.words == {"%"} and not any(other.is_low for other in columns)
        else:
            other = 1 - one.side
            is_in_doubt = (other, share) not in stated and (other, round(1 - share, 9)) in stated
            level = 1 - share if "alpha" in one.words and share < 0.5 else share
            share = interval_levels(level)[one.side]
        if is_in_doubt:
            raise UserError(
                f"The number in the column {one.heading!r} could be a quantile or an interval's "
                "level. Name quantiles as in q0.05 and q0.95, or bounds as in lo-90 and hi-90."
            )
        levels[field_name(one.heading)] = share
    return levels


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


def _level_column(all_rows: Sequence[Row], sides: list[list[str]]) -> str:
    """Return the column that states the level of each row's bounds, or ""."""
    rows = [row for row in all_rows if _has_bound(row, sides)]
    names = {*column_names(rows), *(name for row in rows for name in _around(row.envelope))}
    for name in (name for name in _LEVEL_COLUMNS if name in names):
        if name in _SURE_LEVELS or _look_like_levels(name, rows, sides):
            return name
    return ""


def _look_like_levels(name: str, rows: list[Row], sides: list[list[str]]) -> bool:
    """Return whether most of a column's numbers are usual levels, or all are one round level."""
    cells = ((str(_level_cell(row, name)), row) for row in rows)
    numbers = [(cell, n, row) for cell, row in cells if (n := _level_number(cell)) is not None]
    are_widths = all(math.isclose(n, _width(row, sides), rel_tol=0.005) for _, n, row in numbers)
    if not numbers or (name in _SPANS and are_widths):
        return False
    percents = [round(100 * (_read_level(name, cell) or 0), 2) for cell, _, _ in numbers]
    if 2 * sum(percent in _USUAL_LEVELS for percent in percents) >= len(percents):
        return True
    is_share = numbers[0][1] < 1 or "%" in numbers[0][0]
    return len(set(percents)) == 1 and percents[0] in range(1 if is_share else 50, 100)


def _width(row: Row, sides: list[list[str]]) -> float:
    try:
        lower, upper = (float(str(_cell(row, side)).replace(",", ".")) for side in sides)
    except ValueError:
        return math.nan
    return upper - lower


def _level_cell(row: Row, name: str) -> object:
    """Return a row's cell of this name, which JSON may give once beside all its records."""
    return row.fields.get(name) if name in row.fields else _around(row.envelope).get(name)


def _around(envelope: dict[Any, Any]) -> dict[str, Any]:
    """Return the fields around a record in JSON. The nearest of a name counts."""
    # The way to the record is under the last key.
    inner = next(reversed(envelope.values()), None)
    return tidy_fields(envelope) | (_around(inner) if isinstance(inner, dict) else {})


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
