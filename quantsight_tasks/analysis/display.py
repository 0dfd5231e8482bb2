"""Tables as people read them: headings, rounding, and each figure beside its interval."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from quantsight_tasks.parsing.numbers import format_number

HEADINGS = {
    "answered": "Answered",
    "apart": "Really apart",
    "baseline_mlis": "Baseline's MLIS",
    "best_rank": "Could be rank",
    "coverage": "Coverage",
    "coverage_after": "Coverage after",
    "coverage_answered": "Coverage, if answered",
    "factor": "Widen by",
    "floor_share_of_mlis": "Their share of MLIS",
    "mlis": "MLIS",
    "mlis_after": "MLIS after",
    "mlis_answered": "MLIS, if answered",
    "mlis_difference": "MLIS difference",
    "name": "Model",
    "needed_floor": "Scores that needed the floor",
    "no_answer": "No answer",
    "other": "Minus",
    "relative_error": "Mean relative error",
    "relative_width": "Relative width",
    "skill": "Skill",
    "too_high": "Too high",
    "too_low": "Too low",
    "unit_slip": "Likely unit slip",
    "width": "Log width",
}
SHARES = {
    *("answered", "coverage", "coverage_after", "coverage_answered", "coverage_difference"),
    *("floor_share_of_mlis", "needed_floor", "nested", "share", "skill"),
}
_IN_FULL = {"lower", "upper", "truth"}
MISSING = "–"


def as_text(table: pd.DataFrame, columns: Sequence[str], between: str = " ") -> pd.DataFrame:
    """`between` parts a figure from its interval."""
    rows: list[Any] = table.to_dict("records")
    cells = {heading(column): [cell(row, column, between) for row in rows] for column in columns}
    return pd.DataFrame(cells, index=table.index)


def heading(column: str) -> str:
    return HEADINGS.get(column) or column.replace("_", " ").capitalize()


def cell(row: Mapping[str, Any], column: str, between: str = " ") -> str:
    if column == "best_rank" and row["best_rank"] != row["worst_rank"]:
        return f"{row['best_rank']} to {row['worst_rank']}"
    text = _value(row[column], column)
    low, high = (_value(row.get(f"{column}_{end}"), column) for end in ("low", "high"))
    if low == MISSING:
        return text
    interval = f"at least {low}" if high == MISSING else f"{low.removesuffix('%')} to {high}"
    return f"{text}{between}({interval})"


def _value(value: object, column: str) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return MISSING
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if not isinstance(value, float):
        return str(value)
    if column in SHARES:
        return f"{value:z.1%}"
    if abs(value) >= 1e15:
        return f"{value:.3g}"
    return format_number(value) if column in _IN_FULL else f"{value:z,.2f}"
