"""Reads a loose measure's table: its header, dates, figures and labels as publishers write them.

A function that reads a column gives a row for each cell. `_WHY` says why a cell's row is left out,
and `_FAULT` why it can't be read.
"""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, cast, get_args

import pandas as pd

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.cells import (
    MONTHS,
    NumberStyle,
    Weeks,
    is_meant_as_date,
    loosely,
    number_cell,
    read_period,
    style_of,
    text_cell,
    year_and_number,
)
from quantsight_tasks.files.dates import date_order
from quantsight_tasks.files.rows import MAX_COLUMNS_LISTED, Header, Row, field_name, is_blank
from quantsight_tasks.files.tables import rows_under
from quantsight_tasks.progress import progress, say
from quantsight_tasks.series.calendars import Calendar, Frequency
from quantsight_tasks.series.declaration import Measure

_MAX_ROWS = 2_000_000
_MAX_LINES_ABOVE_HEADER = 10_000
# The columns that are added to a file's own start with an underscore, since a label may have any
# plain name. These hold a wide table's periods and figures, each row's place, what separates its
# cells, and why it is left out, if it is.
PERIOD, _FIGURE, PLACE, _SEPARATOR, _WHY = "_period", "_figure", "_place", "_separator", "_why"
KIND, FLAG, DECIMALS, _FAULT = "_kind", "_flag", "_decimals", "_fault"
_NO_DATE, _GAP, _UNFINISHED = "no date", "no figure", "a mark as partial"

_PARTIAL = re.compile(r"\b(?:partial|incomplete|in progress|[ymq]td|(?<!up )to date)\b", re.I)
_NOTE_COLUMN = re.compile(r"^$|note|status|flag|comment|remark")
_YES_OR_NO_COLUMN = re.compile(
    r"(?:is_?)?(partial|incomplete|complete)(?:_(?:period|day|week|month|quarter|year|data))?"
)

_MAX_PROBLEMS_SHOWN = 10
_NO_RELEASE = "its release has no clear day; see --date-order"
_NO_YEAR = "its year is blank; fill it in, as for merged cells"

_GAP_MARK = re.compile(
    r"[-–—.…*x]*|n[/.]?a\.?|nan|:(?: ?@?[a-z]{1,3})?|\[[a-z]\]|\((?:na|[dsxz])\)", re.I
)
# Eurostat's letters, and the usual marks for preliminary, revised and estimated.
_FLAGGED = re.compile(
    r"(.*[\d%]) ?(b[cdeipu]{2}|[bcdefinprsuz]{1,2}|[BEMPRm]"
    r"|[*†‡]+|[(\[](?:[a-zA-Z]{1,2}|note \d+)[)\]])"
)
# Read as "billion", the flag b would put a figure more than this many times above all plain ones.
_ABSURD = 1000


@dataclass(frozen=True)
class _MeasureHeader(Header):
    """Recognises the header of a measure's file. In a wide one, two or more names are periods."""

    is_wide: bool = False
    # What stands before a wide column's name, where the rows give the year.
    year: str = ""

    def matches(self, path: Path, cells: Sequence[object]) -> bool:
        has_periods = not self.is_wide or sum(self.is_period(str(cell)) for cell in cells) > 1
        return has_periods and super().matches(path, cells)

    def needs(self, name: str) -> bool:
        is_named = (name,) in self.required or bool(_YES_OR_NO_COLUMN.fullmatch(name))
        return is_named or (self.is_wide and self.is_period(name))

    def wanted(self) -> str:
        periods = ["a column for each period"] if self.is_wide else []
        return " and ".join([super().wanted()] * bool(self.required) + periods)

    def is_period(self, name: str) -> bool:
        """Return whether a column's name is a period, or would be one with another option."""
        # Programs name a blank column as in "...14" or "_1", which after a year is a week or month.
        is_named = re.match(r"\s*[^\W_]" if self.year else r"\s*\S", name)
        return bool(is_named) and _is_period(f"{self.year} {name[:100]}".strip())


def loose_table(name: str, content: bytes, measure: Measure) -> pd.DataFrame:
    """Return the cells of the measure's columns, under its own names for them.

    A wide table gets a row for each cell, with its column's name in `PERIOD`.
    """
    table = _cells(name, content, _header(measure))
    own = {column: table[field_name(column)] for column in _columns(measure)}
    if measure.wide:
        own |= {PERIOD: table[PERIOD], measure.value: table[_FIGURE]}
    return pd.DataFrame(own | {column: table[column] for column in (PLACE, _SEPARATOR, _WHY)})


def has_columns(path: Path, measure: Measure) -> bool:
    """Return whether a file begins as one of the measure's does."""
    header = _header(measure)
    try:
        rows = islice(rows_under(header, path), 100)
        return any(all(key in row.fields for (key,) in header.required) for row in rows)
    except UserError:
        return False


def loose_rows(
    rows: pd.DataFrame,
    table: pd.DataFrame,
    dates: pd.DataFrame,
    date_parts: list["pd.Series[str]"],
    measure: Measure,
) -> pd.DataFrame:
    """Read the figures of labelled rows. One that holds none is counted, and a wrong one refused.

    `table` holds the cells, and `dates` what `loose_dates` made of the joined `date_parts`.
    """
    why = table[_WHY].mask(table[_WHY] == "", dates[_WHY])
    faults = dates[_FAULT].mask(dates["date"].isna() & _lack_a_year(date_parts), _NO_YEAR)
    if measure.release:
        rows = rows.assign(
            release=(days := _last_days(loose_dates(table[measure.release], measure)))
        )
        faults = faults.mask((why == "") & days.isna(), _NO_RELEASE)
    known = {KIND: dates[KIND], PLACE: table[PLACE], _WHY: why, _FAULT: faults}
    rows = rows.assign(**known).reset_index(drop=True)
    if labels := measure.labels_in_columns:
        rows.loc[(rows[_WHY] == "") & rows[labels].isna().all(axis=1), _WHY] = "no label"
        rows[labels] = rows[labels].fillna("unspecified")
    # A note's numbers are no evidence of how figures are written.
    is_wanted = rows[_WHY] == ""
    cells = rows["value"].where(is_wanted | (rows[_FAULT] != ""))
    figures = _loose_figures(cells, set(table[_SEPARATOR].dropna()), measure)
    # A wrong date matters only beside a figure, and a wrong figure only beside a date.
    faults = rows[_FAULT].where(figures["value"].notna(), figures[_FAULT].where(is_wanted, ""))
    if (wrong := rows[PLACE].str.cat(faults, sep=": ")[faults != ""].drop_duplicates()).size:
        shown = "".join(f"\n  {line}" for line in wrong[:_MAX_PROBLEMS_SHOWN])
        raise UserError(f"{len(wrong):,} of the rows can't be read:{shown}")
    reasons = rows[_WHY].mask(is_wanted, figures[_WHY])
    rows = rows.assign(**figures[["value", DECIMALS, FLAG]]).drop(columns=[_WHY, _FAULT])
    for reason in filter(None, reasons.unique()):
        rows = leaving_out(rows, reasons[rows.index] == reason, reason)
    return _one_spelling_each(rows, measure.labels)


def of_own_period(rows: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    """Leave out the rows that name another kind of period, as a year's total among months does."""
    kinds = rows[KIND]
    # Where no row names a quarter or a year, a month may stand for one.
    by_month = measure.period in MONTHS and not (kinds == measure.period).any()
    is_own = kinds.isin(["", "month" if by_month else measure.period])
    return leaving_out(rows, ~is_own, "another kind of period")


def leaving_out(rows: pd.DataFrame, unwanted: "pd.Series[bool]", why: str) -> pd.DataFrame:
    """Return the other rows, and count these where they have places."""
    if not unwanted.any():
        return rows
    kept = rows[~unwanted].copy()
    if PLACE in rows:
        places = rows.loc[unwanted, PLACE]
        counted = {why: (places.nunique(), places.iloc[0])}
        kept.attrs["left_out"] = rows.attrs.get("left_out", {}) | counted
    return kept


def loose_dates(cells: "pd.Series[Any]", measure: Measure) -> pd.DataFrame:
    """Return each cell's `date`, and its `KIND` where it names a period."""
    order = date_order(filter(is_meant_as_date, cells.dropna().unique()), measure.date_order)

    def read(cell: str) -> dict[str, object]:
        if _PARTIAL.search(str(cell)):
            return {_WHY: _UNFINISHED}
        try:
            day, kind = read_period(cell, order, measure.numbered, measure.weeks)
            return {"date": day, KIND: kind}
        except ValueError as error:
            return {_WHY: _NO_DATE, _FAULT: str(error) if is_meant_as_date(cell) else ""}

    dates = _each(cells, read, "date", KIND, _WHY, _FAULT)
    return dates.assign(date=pd.to_datetime(dates["date"].mask(dates[_WHY] != "")))


def loose_text(cells: "pd.Series[Any]") -> "pd.Series[str]":
    """Return cells as text with single spaces, and blank ones as missing."""
    text = _each(cells, lambda cell: {"text": " ".join(text_cell(cell).split())}, "text")["text"]
    return text.astype(str).where(text != "")


def _columns(measure: Measure) -> list[str]:
    figures = [] if measure.wide else list(measure.values) or [measure.value]
    labels = [measure.by.get(label, label) for label in measure.labels_in_columns]
    others = [*measure.where, *measure.where_not, *filter(None, [measure.release])]
    return list(dict.fromkeys([*measure.date_column, *figures, *labels, *others]))


def _header(measure: Measure) -> _MeasureHeader:
    required = tuple(dict.fromkeys((field_name(column),) for column in _columns(measure)))
    year = "2000" if measure.date_column else ""
    return _MeasureHeader(required, None, _MAX_LINES_ABOVE_HEADER, measure.wide, year)


# A table is read to work out its declaration, and then by that declaration.
@lru_cache(maxsize=1)
def _cells(name: str, content: bytes, header: _MeasureHeader) -> pd.DataFrame:
    keys, is_wide = [key for (key,) in header.required], header.is_wide
    records: list[dict[str, object]] = []
    unread: dict[str, None] = {}
    with progress(f"Reading {name}") as advance:
        for row in rows_under(header, Path(name), content):
            if row.problem and not _is_note(row):
                raise UserError(f"{row.place}: {row.problem}.")
            record = {k: _flat(cell) for k, cell in row.fields.items() if k in keys or not is_wide}
            record |= {
                PLACE: row.place,
                _SEPARATOR: row.separator,
                _WHY: _NO_DATE if row.problem else "",
            }
            figures = []
            for column, cell in row.record.items() if is_wide and not row.problem else ():
                if field_name(column) not in keys and header.is_period(str(column)):
                    figures.append(
                        {PERIOD: column, _FIGURE: None if is_blank(cell) else _flat(cell)}
                    )
                elif field_name(column) not in (*keys, ""):
                    unread[str(column)] = None
            records += [record | figure for figure in figures] or [record]
            if len(records) > _MAX_ROWS:
                raise UserError(
                    f"{name} has over {_MAX_ROWS:,} rows. Keep only the series you want."
                )
            advance(1)
    table = pd.DataFrame(records, dtype=object)
    if table.empty:
        raise UserError(f"{name} holds no figures.")
    if absent := [key for key in (*keys, *[PERIOD] * is_wide) if key not in table]:
        what = (
            "no column for a period" if absent == [PERIOD] else f"nothing in a column {absent[0]!r}"
        )
        names = ", ".join(column for column in table.columns if not column.startswith("_"))
        raise UserError(f"{name} has {what}. It has: {names or 'no other'}.")
    for column in table.columns:
        if column not in keys and (
            _NOTE_COLUMN.search(column) or _YES_OR_NO_COLUMN.fullmatch(column)
        ):
            why = f"a mark in {column or 'a note'} as partial or a forecast"
            table.loc[_marks_unfinished(column, table[column]), _WHY] = why
    if unread:
        say(f"  Columns that name no period: {', '.join(list(unread)[:MAX_COLUMNS_LISTED])}")
    return table


def _flat(cell: object) -> object:
    return str(cell) if isinstance(cell, list | dict) else cell


@lru_cache(maxsize=4096)
def _is_period(text: str) -> bool:
    for weeks in get_args(Weeks):
        with suppress(ValueError):
            return bool(year_and_number(text) or read_period(text, "mdy", weeks=weeks))
    return False


def _is_note(row: Row) -> bool:
    """Return whether a line with the wrong cells is a total or a note, and so holds no figure."""
    cells = [str(cell).strip() for cell in row.record.values()]
    if not cells:
        return False
    # A total has no date, so it opens with a blank or with its name.
    is_total = not cells[0] and any("total" in cell.lower() for cell in cells)
    is_named = re.match(r"#|(grand )?total$|(source|note|footnote)s?\b", cells[0], re.I)
    return bool(is_total or is_named) or not any(map(is_meant_as_date, cells))


def _marks_unfinished(column: str, cells: "pd.Series[Any]") -> "pd.Series[bool]":
    """Return which rows a column marks as partial or as forecasts, as `isPartial` does."""
    text = cells.astype(str).where(cells.notna(), "").str.lower()
    if named := _YES_OR_NO_COLUMN.fullmatch(column):
        yes, no = r"t(rue)?|y(es)?|1(\.0)?", r"f(alse)?|no?|0(\.0)?"
        return text.str.fullmatch(no if named[1] == "complete" else yes)
    is_marked = text.str.contains(_PARTIAL) | text.str.fullmatch("f|forecast|project(ed|ion)")
    # What is said of most rows describes the series, such as a total for the year to date.
    return is_marked & (is_marked.mean() <= 0.5)


def _last_days(dates: pd.DataFrame) -> "pd.Series[pd.Timestamp]":
    """Return the last day of each named period, since a release may have come as late as that."""
    ends = (
        Calendar(cast(Frequency, kind or "day")).ends(own["date"].dropna())
        for kind, own in dates.groupby(KIND)
    )
    return pd.concat(ends).reindex(dates.index)


def _lack_a_year(parts: list["pd.Series[str]"]) -> "pd.Series[bool]":
    """Return which dates of several columns have a month or the like, but no year."""
    if len(parts) == 1:
        return pd.Series(False, index=parts[0].index)
    joined = parts[0].str.cat(pd.concat(parts[1:], axis=1), sep=" ", na_rep="").str.strip()
    yearless = joined[(joined != "") & ~joined.str.contains(r"\d{4}")].unique()
    return joined.isin([text for text in yearless if is_meant_as_date(f"2000 {text}")])


def _loose_figures(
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
        if _GAP_MARK.fullmatch(text) or (marks and loosely(cell) in marks):
            return {_WHY: _GAP}
        if re.match(r"[<>≤≥]=? ?[-\d.]", text):
            return {_WHY: "only a bound, such as <1"}
        if _PARTIAL.search(text):
            return {_WHY: _UNFINISHED}
        if (found := flagged.get(cell)) and _is_flag(found, style, measure.unit, largest):
            cell, flag = found.groups()
        try:
            value = number_cell(cell, style, measure.unit)
        except ValueError as error:
            cure = "give --decimal" if "ambiguous" in str(error) else "for a gap, give --missing"
            return {_FAULT: f"{error}; or {cure}"}
        why = _GAP if value in codes else "a forecast" if "f" in flag.lower() else ""
        return {"value": value, DECIMALS: _decimals(cell, value, style), FLAG: flag, _WHY: why}

    figures = _each(cells, read, "value", DECIMALS, FLAG, _WHY, _FAULT)
    return figures.assign(value=pd.to_numeric(figures["value"].mask(figures["value"] == "")))


def _one_spelling_each(rows: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
    """Merge labels such as "Aldport" and "ALDPORT.", unless both have a figure for one date."""
    if not labels or rows.empty:
        return rows
    keys = [rows[label].str.normalize("NFKC").str.casefold().str.rstrip(".") for label in labels]
    merged = rows.assign(**rows[labels].groupby(keys).transform("first"))
    same = [column for column in ("date", KIND, "release") if column in rows]
    clashes = merged.duplicated([*same, *labels]).groupby(keys).transform("any")
    return merged.assign(**{n: merged[n].mask(clashes, rows[n]) for n in labels})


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
