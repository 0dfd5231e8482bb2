"""Settles how the dates of a user's table are written, or names the option that would."""

import re
from collections.abc import Collection
from typing import Any

import pandas as pd

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.cells import MONTHS, is_meant_as_date, year_and_number
from quantsight_tasks.files.dates import DateOrder, date_order, is_ambiguous
from quantsight_tasks.files.rows import field_name
from quantsight_tasks.series.declaration import Measure
from quantsight_tasks.series.loose_cells import KIND
from quantsight_tasks.series.table import Table

_HINTS = {
    "week": r"week|wk",
    "quarter": r"quarter|qtr",
    "half-year": r"half|semester",
    "month": r"month",
}


def find_spelling(cells: Collection[str], table: Table) -> dict[str, Any]:
    """Return the keys of a measure that say how to read the table's distinct dates."""
    cells = list(filter(is_meant_as_date, cells))
    return {"date_order": _order(cells, table), "numbered": _numbered(cells, table)}


def check_fiscal(rows: pd.DataFrame, dates: list[str], measure: Measure, table: Table) -> None:
    """Refuse periods that are named by a fiscal year, unless the options say when they fall."""
    is_named = (rows[KIND] != "").any() and measure.numbered != "year" and not table.is_asked
    is_fiscal = hint({"fiscal": r"fiscal|financial|^s?fy"}, table) or any(
        cell.lower().startswith("fy") for cell in dates
    )
    if measure.period != "year" and (table.year_ends or (is_named and is_fiscal)):
        raise UserError(
            f"These are {measure.period}s, and --year-ends is for years. Date fiscal ones by their "
            "first or last day. If they are the calendar's, name their column so."
        )
    if (
        is_named
        and (is_fiscal or table.year_ends)
        and not (table.year_ends and table.dated_by == "end")
    ):
        raise UserError(
            "A fiscal year may be named by the year in which it starts or ends. For the end, give "
            "--dated-by end and --year-ends MM-DD. For the start, write the years as in 2024-25."
        )


def hint(patterns: dict[str, str], table: Table) -> str | None:
    """Return the first key whose pattern is in the name of a column of dates."""
    names = [field_name(column) for column in table.date_column]
    found = (key for key, words in patterns.items() for name in names if re.search(words, name))
    return next(found, None)


def _order(cells: Collection[str], table: Table) -> DateOrder | None:
    order = date_order(cells, table.date_order)
    if order == "unclear" and table.is_asked:
        return "dmy"
    doubtful = [cell for cell in cells if is_ambiguous(cell, order)]
    if not doubtful:
        return order
    first, second, years = map(
        set, zip(*(re.findall(r"\d+", c)[:3] for c in doubtful), strict=True)
    )
    # Nobody publishes only the first twelve days of each January.
    if all(len(year) == 4 for year in years) and (len(years) > 1 or table.period in MONTHS):
        for part, order in ((first, "dmy"), (second, "mdy")):
            if set(map(int, part)) == {1}:
                return order
    raise UserError(f"{doubtful[0]!r} could be day, month or year first. Give --date-order.")


def _numbered(cells: Collection[str], table: Table) -> str:
    """Return what the second number is in dates such as 2025-03 and 202503."""
    pairs = {pair: cell for cell in cells if (pair := year_and_number(cell))}
    if not pairs:
        return "month"
    example, numbers = next(iter(pairs.values())), {number for _, number in pairs}
    said = table.period or ("week" if table.weeks else hint(_HINTS, table))
    if len(pairs) > 1 and all(number in (year + 1, (year + 1) % 100) for year, number in pairs):
        if table.period == "year" or table.year_ends:
            return "year"
        raise UserError(
            f"{example!r} names a year that spans two, not a month. Give --period year, and its "
            "last day as in --year-ends 06-30."
        )
    if said == "week" or sum(number > 12 for number in numbers) > 1:
        if not table.weeks:
            raise UserError(
                f"{example!r} seems to number a week. Give --weeks iso (Monday to Sunday) or "
                "--weeks mmwr (Sunday to Saturday), or else --period month."
            )
        return "week"
    if said in ("quarter", "half-year") and max(numbers) <= 12 // MONTHS[said]:
        return said
    if not said and 1 < len(numbers) <= max(numbers) <= 4 and len(pairs) > len(numbers):
        raise UserError(f"{example!r} could number a month or a part of a year. Give --period.")
    return "month"
