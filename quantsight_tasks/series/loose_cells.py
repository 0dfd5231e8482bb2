"""Reads a loose measure's dates, figures and labels as their publishers write them.

Each function takes a column, and gives a row for each cell. `WHY` says why a cell's row is left
out, and `FAULT` why it can't be read.
"""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any

import pandas as pd

from quantsight_tasks.files.cells import (
    NumberStyle,
    is_meant_as_date,
    loosely,
    number_cell,
    read_period,
    style_of,
    text_cell,
)
from quantsight_tasks.files.dates import date_order
from quantsight_tasks.series.declaration import Measure
from quantsight_tasks.series.loose_files import NO_DATE, PARTIAL, WHY

# A label may have any plain name, so these columns start with an underscore.
KIND, FLAG, DECIMALS, FAULT = "_kind", "_flag", "_decimals", "_fault"
GAP, UNFINISHED = "no figure", "a mark as partial"

_GAP = re.compile(
    r"[-–—.…*x]*|n[/.]?a\.?|nan|:(?: ?@?[a-z]{1,3})?|\[[a-z]\]|\((?:na|[dsxz])\)", re.I
)
# Eurostat's letters, and the usual marks for preliminary, revised and estimated.
_FLAGGED = re.compile(
    r"(.*[\d%]) ?(b[cdeipu]{2}|[bcdefinprsuz]{1,2}|[BEMPRm]"
    r"|[*†‡]+|[(\[](?:[a-zA-Z]{1,2}|note \d+)[)\]])"
)
# Read as "billion", the flag b would put a figure more than this many times above all plain ones.
_ABSURD = 1000


def loose_dates(cells: "pd.Series[Any]", measure: Measure) -> pd.DataFrame:
    """Return each cell's `date`, and its `KIND` where it names a period."""
    order = date_order(filter(is_meant_as_date, cells.dropna().unique()), measure.date_order)

    def read(cell: str) -> dict[str, object]:
        if PARTIAL.search(str(cell)):
            return {WHY: UNFINISHED}
        try:
            day, kind = read_period(cell, order, measure.numbered, measure.weeks)
            return {"date": day, KIND: kind}
        except ValueError as error:
            return {WHY: NO_DATE, FAULT: str(error) if is_meant_as_date(cell) else ""}

    dates = _each(cells, read, "date", KIND, WHY, FAULT)
    return dates.assign(date=pd.to_datetime(dates["date"].mask(dates[WHY] != "")))


def loose_figures(
    cells: "pd.Series[Any]", separators: set[str | None], measure: Measure
) -> pd.DataFrame:
    """Return each cell's `value`, the `DECIMALS` that it is written with, and any `FLAG`."""
    marks = set(map(loosely, measure.missing))
    codes = {float(mark) for mark in marks if re.fullmatch(r"-?\d+(\.\d+)?", mark)}
    written = [cell for cell in cells.dropna().unique() if not (marks and loosely(cell) in marks)]
    style = (
        style_of(written, separators) if measure.decimal == "any" else NumberStyle(measure.decimal)
    )
    largest = 0.0
    flagged = {cell: found for cell in written if (found := _FLAGGED.fullmatch(str(cell).strip()))}
    for cell in written if flagged else ():
        with suppress(ValueError):
            largest = max(
                largest, 0 if cell in flagged else abs(number_cell(cell, style, measure.unit))
            )

    def read(cell: object) -> dict[str, object]:
        text, flag = str(cell).strip(), ""
        if _GAP.fullmatch(text) or (marks and loosely(cell) in marks):
            return {WHY: GAP}
        if re.match(r"[<>≤≥]=? ?[-\d.]", text):
            return {WHY: "only a bound, such as <1"}
        if PARTIAL.search(text):
            return {WHY: UNFINISHED}
        if (found := flagged.get(cell)) and _is_flag(found, style, measure.unit, largest):
            cell, flag = found.groups()
        try:
            value = number_cell(cell, style, measure.unit)
        except ValueError as error:
            cure = "give --decimal" if "ambiguous" in str(error) else "for a gap, give --missing"
            return {FAULT: f"{error}; or {cure}"}
        why = GAP if value in codes else "a forecast" if "f" in flag.lower() else ""
        return {"value": value, DECIMALS: _decimals(cell, value, style), FLAG: flag, WHY: why}

    figures = _each(cells, read, "value", DECIMALS, FLAG, WHY, FAULT)
    return figures.assign(value=pd.to_numeric(figures["value"].mask(figures["value"] == "")))


def one_spelling_each(rows: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
    """Merge labels such as "Aldport" and "ALDPORT.", unless both have a figure for one date."""
    if not labels or rows.empty:
        return rows
    keys = [rows[label].str.normalize("NFKC").str.casefold().str.rstrip(".") for label in labels]
    merged = rows.assign(**rows[labels].groupby(keys).transform("first"))
    same = [column for column in ("date", KIND, "release") if column in rows]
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
        # Where m can't be read, it is another unit, as in a table of centimetres.
        return found[2] not in "mM" and _digits(found[1], style) <= 10 * largest > 0


def _decimals(cell: object, value: float, style: NumberStyle) -> int:
    """Return the decimal places of a value, and those of any zeros written after it."""
    needed = -int(Decimal(f"{value:.12g}").normalize().as_tuple().exponent)
    written = re.search(rf"[{_mark(style)}](\d+)", cell) if isinstance(cell, str) else None
    is_unscaled = written and math.isclose(_digits(str(cell), style), abs(value))
    return max(needed, len(written[1]) if written and is_unscaled else 0)


def _digits(text: str, style: NumberStyle) -> float:
    """Return the number that a cell's digits make, without its sign or its scale."""
    whole, _, fraction = text.partition(_mark(style))
    return float("0" + ".".join(re.sub(r"[^0-9]", "", part) for part in (whole, fraction)))


def _mark(style: NumberStyle) -> str:
    return "," if style.mark == "," else "."
