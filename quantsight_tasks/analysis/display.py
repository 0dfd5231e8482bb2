"""Formats tables for people: headings, rounding, each figure beside its interval, and pages."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, cast

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.replies.numbers import format_number

# One row of a table, by column name.
TableRow = dict[str, Any]

MISSING = "–"


def as_text(table: pd.DataFrame, columns: Sequence[str], between: str = " ") -> pd.DataFrame:
    """Return `columns` as text under their headings. `between` parts a figure from its interval."""
    rows = rows_of(table)
    cells = {heading(column): [cell(row, column, between) for row in rows] for column in columns}
    return pd.DataFrame(cells, index=table.index)


def worth_showing(table: pd.DataFrame, columns: Iterable[str]) -> list[str]:
    """Return `columns` without those that would be absent or blank, or would repeat another."""
    # A cost with no value reads "unknown", which is worth saying once.
    hidden = {c for c in table if c != col.COST and (table[c].isna() | table[c].isin([""])).all()}
    if col.COVERAGE_ANSWERED in table and (table[col.ANSWERED] == 1).all():
        hidden |= {col.COVERAGE_ANSWERED, col.MLIS_ANSWERED}
    if col.SCALED_WIS in table:
        hidden.add(col.SCALED_MLIS)
    if col.SCALED_WIS_DIFFERENCE in table:
        hidden.add(col.SCALED_MLIS_DIFFERENCE)
    return [column for column in columns if column in table and column not in hidden]


def has_intervals(table: pd.DataFrame, columns: Iterable[str]) -> bool:
    """Return whether any figure in `columns` has an interval."""
    return any(table[low].notna().any() for low in map(col.low, columns) if low in table)


def marked(name: str, status: object) -> str:
    """Return a run's name, with its contamination status where it may have known the outcomes."""
    return f"{name} ({status})" if status in ("contaminated", "suspected") else name


def rows_of(table: pd.DataFrame) -> list[TableRow]:
    """Return a table's rows, with its values as they are."""
    return cast(list[TableRow], table.to_dict("records"))


def records_of(table: pd.DataFrame) -> Any:
    """Return a table as a list of plain dictionaries, with None for a missing figure."""
    return json.loads(table.to_json(orient="records", double_precision=15))


def with_nulls(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table with None for each missing value."""
    return table.astype(object).where(table.notna(), None)


def heading(column: str) -> str:
    """Return the heading of a column."""
    return col.DECLARED[column].heading


def cell(row: Mapping[str, Any], column: str, between: str = " ") -> str:
    """Return one value as text, followed by any detail in brackets."""
    text, detail = text_and_detail(row, column)
    return f"{text}{between}({detail})" if detail else text


def text_and_detail(row: Mapping[str, Any], column: str) -> tuple[str, str]:
    """Return one value as text, and what goes with it: its interval, or a run's notes."""
    if column == col.BEST_RANK and row[col.BEST_RANK] != row[col.WORST_RANK]:
        return f"{row[col.BEST_RANK]} to {row[col.WORST_RANK]}", ""
    if column == col.NAME:
        return row[col.NAME], row.get(col.NOTES, "")
    if column == col.CONTAMINATION and row[col.SUSPECTED] and row[column] != "suspected":
        return row[column], "suspected"
    text = value_text(row[column], column)
    low, high = (value_text(row.get(end(column)), column) for end in (col.low, col.high))
    if pd.isna(row.get(col.low(column))):
        return text, ""
    return text, f"at least {low}" if high == MISSING else f"{low.removesuffix('%')} to {high}"


def value_text(value: object, column: str) -> str:
    """Return a value as its column spells it."""
    format = col.DECLARED[column].format
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "unknown" if format == "dollars" else MISSING
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if not isinstance(value, float):
        return str(value)
    if format == "dollars":
        return "under $0.01" if 0 < value < 0.005 else f"${value:,.2f}"
    if format == "share":
        return f"{value:z.1%}"
    if abs(value) >= 1e15:
        return f"{value:.3g}"
    if format == "in full":
        return format_number(float(f"{value:.10g}") if value % 1 else value)
    return f"{value:z.3f}" if 0 < abs(value) < 0.1 or format == "small" else f"{value:z,.2f}"


def level_text(confidence: float) -> str:
    """Write a level as a percentage."""
    return f"{confidence * 100:g}%"


def listed(names: Iterable[str]) -> str:
    """Return names as a phrase, such as "a, b and c"."""
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 question" or "1,000 questions"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def fill_template(package: str, name: str, /, **values: object) -> str:
    """Return a page from a package's `templates` folder."""
    return _templates(package).get_template(name).render(values)


@cache
def _templates(package: str) -> Environment:
    templates = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.globals |= {"asset": _asset, "counted": counted, "listed": listed}
    return templates


@cache
def _asset(name: str) -> Markup:
    """Return a file that the report's and a league's pages carry inside, such as a script."""
    return Markup((files(__package__) / "templates" / name).read_text(encoding="utf-8"))
