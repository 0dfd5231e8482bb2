"""Reads a loose measure's dates, figures and labels as their publishers write them.

Each function takes a column, and gives a row for each cell. `why` says why a cell's row is left
out, and `fault` why it can't be read.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any

import pandas as pd

from quantsight_tasks.authoring.series.declaration import Measure
from quantsight_tasks.authoring.series.loose_files import NO_DATE, PARTIAL
from quantsight_tasks.parsing.cells import NumberStyle, loosely, number_cell, style_of, text_cell
from quantsight_tasks.parsing.dates import date_order
from quantsight_tasks.parsing.periods import is_meant_as_date, read_period

GAP = "no figure"

_GAP = re.compile(r"[-–—.…*x]*|n[/.]?a\.?|nan|:(?: ?[a-z]{1,3})?|\[[a-z]\]|\((?:na|[dsxz])\)", re.I)
# Eurostat's letters, and the usual marks for preliminary, revised and estimated.
_FLAGGED = re.compile(
    r"(.*[\d%]) ?(b[cdeipu]{2}|[bcdefinprsuz]{1,2}|[PRE]"
    r"|[*†‡]+|[(\[](?:[a-zA-Z]{1,2}|note \d+)[)\]])"
)
# Read as "billion", the flag b would put a figure more than this many times above all plain ones.
_ABSURD = 1000


def loose_dates(cells: "pd.Series[Any]", measure: Measure) -> pd.DataFrame:
    """Return each cell's `date`, and its `kind` where it names a period."""
    order = date_order(cells.unique()) or measure.date_order

    def read(cell: str) -> dict[str, object]:
        try:
            day, kind = read_period(cell, order, measure.numbered, measure.weeks)
            return {"date": day, "kind": kind}
        except ValueError as error:
            return {"why": NO_DATE, "fault": str(error) if is_meant_as_date(cell) else ""}

    dates = _each(cells, read, "date", "kind", "why", "fault")
    return dates.assign(date=pd.to_datetime(dates["date"].mask(dates["why"] != "")))


def loose_figures(
    cells: "pd.Series[Any]", separators: set[str | None], measure: Measure
) -> pd.DataFrame:
    """Return each cell's `value`, the `decimals` that it is written with, and any `flag`."""
    marks = set(map(loosely, measure.missing))
    codes = {float(mark) for mark in marks if re.fullmatch(r"-?\d+(\.\d+)?", mark)}
    written = [cell for cell in cells.dropna().unique() if not (marks and loosely(cell) in marks)]
    style, largest = style_of(written, separators), 0.0
    flagged = {cell: found for cell in written if (found := _FLAGGED.fullmatch(str(cell).strip()))}
    for cell in written if flagged else ():
        with suppress(ValueError):
            largest = max(
                largest, 0 if cell in flagged else abs(number_cell(cell, style, measure.unit))
            )

    def read(cell: object) -> dict[str, object]:
        text, flag = str(cell).strip(), ""
        if _GAP.fullmatch(text) or (marks and loosely(cell) in marks):
            return {"why": GAP}
        if re.match(r"[<>≤≥]=? ?[-\d.]", text):
            return {"why": "only a bound, such as <1"}
        if PARTIAL.search(text):
            return {"why": "a figure that is marked as partial"}
        if (found := flagged.get(cell)) and _is_flag(found, style, measure.unit, largest):
            cell, flag = found.groups()
        try:
            value = number_cell(cell, style, measure.unit)
        except ValueError as error:
            return {"fault": f"{error}. If it marks a gap, list it as missing (--missing)"}
        why = GAP if value in codes else "a forecast" if flag == "f" else ""
        return {"value": value, "decimals": _decimals(cell, value, style), "flag": flag, "why": why}

    figures = _each(cells, read, "value", "decimals", "flag", "why", "fault")
    return figures.assign(value=pd.to_numeric(figures["value"].mask(figures["value"] == "")))


def one_spelling_each(rows: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
    """Merge labels such as "Aldport" and "ALDPORT.", unless both have a figure for one date."""
    if not labels or rows.empty:
        return rows
    keys = [rows[label].str.normalize("NFKC").str.casefold().str.rstrip(".") for label in labels]
    merged = rows.assign(**rows[labels].groupby(keys).transform("first"))
    same = [column for column in ("date", "kind", "release") if column in rows]
    clashes = merged.duplicated([*same, *labels]).groupby(keys).transform("any")
    return merged.assign(**{n: merged[n].mask(clashes, rows[n]) for n in labels})


def loose_text(cells: "pd.Series[Any]") -> "pd.Series[str]":
    """Return cells as text with single spaces, and blank ones as missing."""
    text = _each(cells, lambda cell: {"text": " ".join(text_cell(cell).split())}, "text")["text"]
    return text.astype(str).where(text != "")


def _each(
    cells: "pd.Series[Any]", read: Callable[[Any], dict[str, Any]], *columns: str
) -> pd.DataFrame:
    """Read each distinct cell once. A blank cell, and what `read` doesn't give, are ""."""
    places, distinct = pd.factorize(cells.astype(object).fillna(""))
    records = [dict.fromkeys(columns, "") | read(cell) for cell in distinct]
    return (
        pd.DataFrame(records, columns=list(columns), dtype=object)
        .iloc[places]
        .set_axis(cells.index)
    )


def _is_flag(found: re.Match[str], style: NumberStyle, unit: str, largest: float) -> bool:
    """Tell a flag from a unit or a scale. Letters are one only where some figures have none."""
    if not found[2].isalpha():
        return True
    try:
        return abs(number_cell(found[0], style, unit)) > _ABSURD * largest > 0
    except ValueError:
        return largest > 0


def _decimals(cell: object, value: float, style: NumberStyle) -> int:
    """Return the decimal places of a value, and those of any zeros written after it."""
    needed = -int(Decimal(f"{value:.12g}").normalize().as_tuple().exponent)
    mark = "," if style.mark == "," else "."
    written = (
        re.fullmatch(rf"\W*[\d.,' ]*\d[{mark}](\d+)\W*", cell) if isinstance(cell, str) else None
    )
    return max(needed, len(written[1]) if written else 0)
