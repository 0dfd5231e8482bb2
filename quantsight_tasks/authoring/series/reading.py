"""Reads a measure's files into rows of a date, a value and the labels of a series."""

import warnings
from collections.abc import Sequence
from pathlib import PurePosixPath

import jmespath  # type: ignore[import-untyped]
import pandas as pd

from quantsight_tasks.authoring.series.declaration import Cell, Measure, Source
from quantsight_tasks.authoring.series.loading import source_function
from quantsight_tasks.authoring.series.snapshot import Snapshot
from quantsight_tasks.errors import UserError

BLANKS = ("", "NA", "N/A", "#N/A", "NaN", "nan", "null", "NULL", "None")


def measure_rows(source: Source, measure: Measure, files: Snapshot) -> pd.DataFrame:
    """Return the rows that the measure wants, in the order of its files.

    The columns are `date`, `value` and the measure's labels, and `published`, `first_value`,
    `release` and `fact` where it has them. `_file` names a row's file, where it has one of its own.
    `attrs["span"]` holds the first and last date of all the files' rows, wanted or not.
    """
    if measure.function:
        table = source_function(source, measure.function)(files).reset_index(drop=True)
    else:
        names = [name for pattern in measure.file for name in files.names(pattern) or [pattern]]
        names = [name.removesuffix(".gz") for name in names]
        tables = [_read_file(files, name, measure).assign(file=name) for name in names]
        table = pd.concat(tables, ignore_index=True)
    written = _joined(table, measure.date_column)
    days = _dates(written, measure.date_format)
    rows = _labelled(_wanted(table, measure), measure)
    if (unread := written[rows.index.unique()][days.isna()].dropna()).size:
        raise UserError(
            f"{unread.iloc[0]!r} is not a date. Give date_format, or leave it out with where_not."
        )
    rows["date"] = days
    rows["value"] = _numbers(rows["value"], measure)
    if measure.first_value:
        rows["first_value"] = _numbers(_column(table, measure.first_value), measure)
    for ours, theirs in [("published", measure.published), ("release", measure.release)]:
        if theirs:
            rows[ours] = _dates(_column(table, theirs), "")
    if measure.function and "fact" in table:
        rows["fact"] = table["fact"]
    # In a list of events, a file with no row for a series says something of it too.
    if measure.file and measure.gaps not in ("zero", "any"):
        rows["_file"] = table["file"]
    rows = rows.dropna(subset=["date", *measure.labels]).reset_index(drop=True)
    rows.attrs["span"] = (days.min(), days.max())
    return rows


def _read_file(files: Snapshot, name: str, measure: Measure) -> pd.DataFrame:
    suffix = PurePosixPath(name.lower().removesuffix(".gz")).suffix
    if suffix == ".parquet":
        return pd.read_parquet(files.open(name))
    if suffix == ".xlsx":
        # openpyxl warns about styles, which are of no use here.
        warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
        sheet = pd.read_excel(files.open(name), measure.sheet, skiprows=measure.skip_rows)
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


def _wanted(table: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    for column, cells in measure.where.items():
        table = table[_is_among(_column(table, column), cells)]
    for column, cells in measure.where_not.items():
        table = table[~_is_among(_column(table, column), cells)]
    return table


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
            rows[label] = _text(_column(table, measure.by.get(label, label)))
        if label in measure.names:
            rows[label] = rows[label].map(measure.names[label])
        if label in measure.rename:
            rows[label] = rows[label].replace(measure.rename[label])
    return rows.dropna(subset=measure.labels)


def _column(table: pd.DataFrame, name: str) -> "pd.Series[str]":
    if name not in table:
        raise UserError(f"there is no column {name!r}, only: {', '.join(map(str, table.columns))}")
    return table[name]


def _text(cells: "pd.Series[str]") -> "pd.Series[str]":
    text = cells.astype(str).str.strip()
    return text.where(text != "")


def _joined(table: pd.DataFrame, columns: Sequence[str]) -> "pd.Series[str]":
    first, *others = (_text(_column(table, column)) for column in columns)
    return first.str.cat(pd.concat(others, axis=1), sep=" ") if others else first


def _is_among(cells: "pd.Series[str]", wanted: Sequence[Cell]) -> "pd.Series[bool]":
    return cells.isin(wanted) | _text(cells).fillna("").isin([str(cell) for cell in wanted])


def _dates(cells: "pd.Series[str]", spelling: str) -> "pd.Series[pd.Timestamp]":
    text = _text(cells)
    if spelling == "quarter":
        parts = text.str.extract(r"(\d{4})\W*[Qq]?([1-4])$")
        text, spelling = (
            parts[0] + parts[1].map({"1": "01", "2": "04", "3": "07", "4": "10"}),
            "%Y%m",
        )
    elif spelling == "milliseconds":
        times = pd.to_datetime(pd.to_numeric(text, errors="coerce"), unit="ms")
        text, spelling = times.dt.strftime("%Y-%m-%d").fillna(text), ""
    elif spelling.endswith("%V"):
        text, spelling = text + " 7", f"{spelling} %u"
    days = pd.to_datetime(text, format=spelling or "ISO8601", errors="coerce", utc=True)
    return days.dt.tz_localize(None).dt.normalize()


def _numbers(cells: "pd.Series[str]", measure: Measure) -> "pd.Series[float]":
    marks = [*BLANKS, *(mark for mark in measure.missing if isinstance(mark, str))]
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
