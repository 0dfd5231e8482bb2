"""Reads a measure's files into rows of a date, a value and the labels of a series.

A declaration says how its files are laid out, and pandas reads them a column at a time. With
`loose`, the layout is found as it is in any user's file, which is far slower.
"""

import warnings
from collections.abc import Sequence
from pathlib import Path

import jmespath  # type: ignore[import-untyped]
import pandas as pd

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.cells import loosely
from quantsight_tasks.files.tables import table_suffix, with_formulas_marked
from quantsight_tasks.series.calendars import MIN_SHARE_ON_EDGE
from quantsight_tasks.series.declaration import Cell, Measure, Source, source_function
from quantsight_tasks.series.loose import (
    KIND,
    PERIOD,
    leaving_out,
    loose_dates,
    loose_rows,
    loose_table,
    loose_text,
    of_own_period,
)
from quantsight_tasks.series.snapshot import FROM_FILE, Snapshot

_BLANKS = ("", "NA", "N/A", "#N/A", "NaN", "nan", "null", "NULL", "None")


def measure_rows(source: Source, measure: Measure, files: Snapshot) -> pd.DataFrame:
    """Return the rows that the measure wants, in the order of its files.

    The columns are `date`, `value` and the measure's labels, and `published`, `first_value`,
    `release` and `fact` where it has them. `_file` names a row's files, where those are known.
    `attrs["span"]` holds the first and last date of all the files' rows, wanted or not. For a list
    of events, `attrs["file_spans"]` holds those of each file.
    """
    rows = every_row(source, measure, files)
    if measure.loose:
        rows = of_own_period(rows, measure)
        if (rows[KIND] == "month").mean() > MIN_SHARE_ON_EDGE:
            # Months are read as their first days, from which a stray day's row must stand apart.
            is_stray = (rows[KIND] == "") & (rows["date"].dt.day == 1)
            rows.loc[is_stray, "date"] += pd.Timedelta(days=1)
    return rows


def every_row(source: Source, measure: Measure, files: Snapshot) -> pd.DataFrame:
    """Return what `measure_rows` does, whatever kind of period each row names.

    A loose measure's rows also have a `KIND`, a `FLAG`, their `DECIMALS` and their `PLACE`, and
    `attrs["left_out"]` gives, for each reason, a count of rows and the place of the first.
    """
    table = read_cells(source, measure, files)
    parts = _date_parts(table, measure)
    written = _joined(parts)
    dates = loose_dates(written, measure) if measure.loose else None
    days = _dates(written, measure.date_format) if dates is None else dates["date"]
    rows = _labelled(wanted_rows(table, measure), measure).assign(date=days)
    if (origins := table.get("_file" if measure.file else FROM_FILE)) is not None:
        rows["_file"] = origins
    if dates is None:
        rows = _strict_cells(rows.dropna(subset=measure.labels), table, written, measure)
    else:
        rows = loose_rows(rows, table, dates, parts, measure)
    rows = leaving_out(rows, rows["date"].isin(pd.to_datetime(measure.skip_days)), "a stray date")
    rows = rows.dropna(subset=["date"]).reset_index(drop=True)
    rows.attrs["span"] = (days.min(), days.max())
    if origins is not None and measure.gaps in ("zero", "any"):
        by_file = days.dropna().groupby(origins)
        rows.attrs["file_spans"] = {name: (own.min(), own.max()) for name, own in by_file}
    return rows


def read_cells(source: Source, measure: Measure, files: Snapshot) -> pd.DataFrame:
    """Return the cells of the measure's files, or of its function's table."""
    if measure.function:
        table: pd.DataFrame = source_function(source, measure.function)(files)
        return table.reset_index(drop=True)
    names = [name for pattern in measure.file for name in files.names(pattern) or [pattern]]
    names = [name.removesuffix(".gz") for name in names]
    tables = [_read_file(files, name, measure).assign(_file=name) for name in names]
    table = pd.concat(tables, ignore_index=True)
    return table if measure.loose and "file" in table else table.assign(file=table["_file"])


def written_dates(table: pd.DataFrame, measure: Measure) -> "pd.Series[str]":
    """Return each row's date as it is written, with its columns joined by spaces."""
    return _joined(_date_parts(table, measure))


def wanted_rows(table: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    """Return the rows that `where` and `where_not` let through."""
    for column, cells in measure.where.items():
        table = table[_is_among(_column(table, column), cells, measure.loose)]
    for column, cells in measure.where_not.items():
        table = table[~_is_among(_column(table, column), cells, measure.loose)]
    return table


def _joined(parts: list["pd.Series[str]"]) -> "pd.Series[str]":
    first, *others = parts
    return first.str.cat(pd.concat(others, axis=1), sep=" ") if others else first


def _date_parts(table: pd.DataFrame, measure: Measure) -> list["pd.Series[str]"]:
    columns = [*measure.date_column, *([PERIOD] if measure.wide else [])]
    return [_text_column(table, column, measure) for column in columns]


def _strict_cells(
    rows: pd.DataFrame, table: pd.DataFrame, written: "pd.Series[str]", measure: Measure
) -> pd.DataFrame:
    if (unread := written[rows.index[rows["date"].isna()]].dropna()).size:
        raise UserError(
            f"{unread.iloc[0]!r} is not a date. Give date_format, or leave it out with where_not."
        )
    rows["value"] = _numbers(rows["value"], measure)
    if measure.first_value:
        rows["first_value"] = _numbers(_column(table, measure.first_value), measure)
    for ours, theirs in [("published", measure.published), ("release", measure.release)]:
        if theirs:
            rows[ours] = _dates(_column(table, theirs), "")
    if measure.function and "fact" in table:
        rows["fact"] = table["fact"]
    return rows


def _read_file(files: Snapshot, name: str, measure: Measure) -> pd.DataFrame:
    if measure.loose:
        return loose_table(name, files.open(name).getvalue(), measure)
    suffix = table_suffix(Path(name))
    if suffix == ".parquet":
        return pd.read_parquet(files.open(name))
    if suffix == ".xlsx":
        with warnings.catch_warnings():
            # openpyxl warns about styles, which are of no use here.
            warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
            book = with_formulas_marked(files.open(name))
            sheet = pd.read_excel(
                book, measure.sheet, skiprows=measure.skip_rows, engine="openpyxl"
            )
        return sheet.rename(columns=str)
    if suffix == ".json":
        return _json_table(files, name, measure.records)
    return files.csv(
        name,
        sep=measure.separator or ("\t" if suffix == ".tsv" else ","),
        comment=measure.comment or None,
        skiprows=measure.skip_rows,
        names=measure.header or None,
        dtype=str,
        keep_default_na=False,
        index_col=False,
    ).rename(columns=str.strip)


def _json_table(files: Snapshot, name: str, path: str) -> pd.DataFrame:
    """Read a list of objects, or one object whose keys then make the column `key`."""
    records = jmespath.search(path or "@", files.json(name))
    if isinstance(records, dict):
        records = [
            {"key": key} | (entry if isinstance(entry, dict) else {"value": entry})
            for key, entry in records.items()
        ]
    if not isinstance(records, list):
        raise UserError(f"{name} has no list or object at records = {path!r}")
    return pd.json_normalize(records)


def _labelled(table: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    """Return a value and its labels in each row, under the index of the row it came from."""
    if measure.values:
        rows = pd.concat(
            pd.DataFrame({"value": _column(table, column).astype(object), "item": item})
            for column, item in measure.values.items()
        )
    elif "count" in (measure.combine, measure.aggregate) and measure.value not in table:
        rows = pd.DataFrame({"value": 1}, index=table.index)
    else:
        rows = pd.DataFrame({"value": _column(table, measure.value)})
    for label in measure.labels:
        if label not in rows:
            rows[label] = _text_column(table, measure.by.get(label, label), measure)
        if label in measure.names:
            rows[label] = rows[label].map(measure.names[label])
        if label in measure.rename:
            rows[label] = rows[label].replace(measure.rename[label])
    return rows


def _column(table: pd.DataFrame, name: str) -> "pd.Series[str]":
    if name not in table:
        raise UserError(f"there is no column {name!r}, only: {', '.join(map(str, table.columns))}")
    return table[name]


def _text_column(table: pd.DataFrame, name: str, measure: Measure) -> "pd.Series[str]":
    return (loose_text if measure.loose else _text)(_column(table, name))


def _text(cells: "pd.Series[str]") -> "pd.Series[str]":
    text = cells.astype(str).str.strip()
    return text.where(text != "")


def _is_among(cells: "pd.Series[str]", wanted: Sequence[Cell], is_loose: bool) -> "pd.Series[bool]":
    if is_loose:
        text, keys = loose_text(cells).fillna(""), set(map(loosely, wanted))
        return text.isin([cell for cell in text.unique() if loosely(cell) in keys])
    return cells.isin(wanted) | _text(cells).fillna("").isin([str(cell) for cell in wanted])


def _dates(cells: "pd.Series[str]", spelling: str) -> "pd.Series[pd.Timestamp]":
    text = _text(cells)
    if spelling == "quarter":
        parts = text.str.extract(r"(\d{4})\W*[Qq]?([1-4])$")
        months = parts[1].map({"1": "01", "2": "04", "3": "07", "4": "10"})
        text, spelling = parts[0] + months, "%Y%m"
    elif spelling == "milliseconds":
        times = pd.to_datetime(pd.to_numeric(text, errors="coerce"), unit="ms")
        text, spelling = times.dt.strftime("%Y-%m-%d").fillna(text), ""
    elif spelling.endswith("%V"):
        text, spelling = text + " 7", f"{spelling} %u"
    text = text.mask(text.isin(["now", "today"]))  # pandas reads these in any format.
    days = pd.to_datetime(text, format=spelling or "ISO8601", errors="coerce", utc=True)
    return days.dt.tz_localize(None).dt.normalize()


def _numbers(cells: "pd.Series[str]", measure: Measure) -> "pd.Series[float]":
    marks = [*_BLANKS, *(mark for mark in measure.missing if isinstance(mark, str))]
    if pd.api.types.is_numeric_dtype(cells):
        numbers = cells.astype(float)
    else:
        text = _text(cells).mask(lambda text: text.isin(marks))
        thousands = "." if measure.decimal == "," else ","
        plain = text.str.replace(rf"(?<=\d)[{thousands}](?=\d{{3}}(?!\d))", "", regex=True)
        numbers = pd.to_numeric(plain.str.replace(measure.decimal, "."), errors="coerce")
        if (unread := text[numbers.isna() & text.notna()]).size:
            raise UserError(
                f"{unread.iloc[0]!r} is not a number. If it marks a gap, list it under missing."
            )
    is_missing = numbers.isin([mark for mark in measure.missing if not isinstance(mark, str)])
    return numbers.mask(is_missing | (numbers.abs() == float("inf"))).astype(float)
