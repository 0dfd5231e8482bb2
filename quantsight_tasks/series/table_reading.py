"""Completes a table's declaration from its figures."""

import math
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.cells import loosely
from quantsight_tasks.files.rows import field_name
from quantsight_tasks.progress import say
from quantsight_tasks.series.archive import Archive
from quantsight_tasks.series.declaration import Measure, Source
from quantsight_tasks.series.loose_cells import DECIMALS, loose_text
from quantsight_tasks.series.loose_files import PLACE, has_columns
from quantsight_tasks.series.loose_rows import leaving_out, of_own_period
from quantsight_tasks.series.periodic import looks_like_a_code
from quantsight_tasks.series.reading import every_row, read_cells, wanted_rows, written_dates
from quantsight_tasks.series.snapshot import Snapshot, saved_on
from quantsight_tasks.series.table import Table
from quantsight_tasks.series.table_dates import check_fiscal, find_spelling
from quantsight_tasks.series.table_periods import find_calendar, stray_days
from quantsight_tasks.series.table_summary import describe, left_out
from quantsight_tasks.series.table_totals import find_totals

SIGNIFICANT_DIGITS = 7


def find_table(table: Table, data_dir: Path | None) -> Path:
    """Return the table's newest export: the file in `data_dir` that has its columns, or itself."""
    if data_dir and data_dir.is_file():
        return data_dir
    files = sorted(data_dir.iterdir(), key=lambda file: file.lstat().st_mtime) if data_dir else []
    exports = [file for file in files if file.is_file() and has_columns(file, table.draft())]
    if len(exports) > 1 and exports[-1].name != table.path.name:
        raise UserError(
            f"Several files in {data_dir} have the table's columns: "
            f"{', '.join(file.name for file in exports)}. Give the right one itself as --data-dir."
        )
    if data_dir and not exports:
        say(f"No file in {data_dir} has the columns of {table.path.name}.")
    if not exports and not table.path.is_file():
        raise UserError(f"There is no table at {table.path}. Put it back, or in --data-dir.")
    return exports[-1] if exports else table.path


def read_table(table: Table, path: Path, today: date, frozen: Sequence[Measure] = ()) -> Archive:
    """Return an export as a source with one copy, declared as it was `frozen` or else anew."""
    say(f"Reading the table {path}")
    files = Snapshot({path.name: path.read_bytes}, day=min(saved_on(path), today))
    source = table.source(path, frozen[0]) if frozen else _declared(table, path, files)
    return Archive(source, folder=files)


def _with_calendar(table: Table, path: Path, files: Snapshot) -> tuple[Measure, pd.DataFrame]:
    """Return the table's measure once its dates are understood, and the rows of its period."""
    measure = table.draft()
    source = table.source(path, measure)
    cells = read_cells(source, measure, files)
    _check_where(cells, table)
    dates = written_dates(wanted_rows(cells, measure), measure).dropna().unique().tolist()
    measure = measure.model_copy(update=find_spelling(dates, table))
    rows = every_row(source, measure, files)
    if rows.empty:
        raise UserError(f"{path} holds no figures. Left out: {left_out(rows)}.")
    measure = measure.model_copy(update=find_calendar(rows, measure.labels, table))
    check_fiscal(rows, dates, measure, table)
    if measure.numbered == "year":
        # Where its last day is not given, such a year may lie anywhere in the two.
        span = None if table.year_ends else 730
        when = "in the year {start:%Y}-{end:%y}"
        measure = measure.model_copy(update={"when": when, "span_days": span})
    return measure, of_own_period(rows, measure)


def _declared(table: Table, path: Path, files: Snapshot) -> Source:
    """Return the table's declaration, unless its rows could mean two things."""
    measure, rows = _with_calendar(table, path, files)
    labels = measure.labels
    if table.is_asked:
        known = rows[rows["date"].dt.date <= table.cutoff]
        return table.source(path, measure.model_copy(update={"step": _step(known)}))
    if strays := stray_days(rows, labels, measure.calendar):
        if not table.period:
            raise UserError(
                f"{strays[0]} is dated unlike the other rows, which are {measure.period}s. Give "
                f"--period {measure.period} to leave such rows out."
            )
        rows = leaving_out(rows, rows["date"].dt.date.isin(strays), "a stray date")
    rows["end"] = measure.calendar.ends(rows["date"])
    _refuse_repeats(rows, labels, measure.period)
    if "none" not in table.missing:
        _refuse_codes(rows, labels)
    lag = pd.Timedelta(days=table.source(path, measure).lag_of(measure))
    published = rows.get("release", rows["end"] + lag)
    is_known = (published.dt.date <= table.cutoff) & (rows["end"].dt.date <= table.cutoff)
    totals = find_totals(rows, rows[is_known], labels, _step(rows[is_known]))
    # A total that the user names is asked about, and then nothing is independent of it.
    is_named = any(label == "item" or _is_chosen(table, label) for label in totals)
    for label, names in {} if is_named else totals.items():
        rows = leaving_out(rows, rows[label].isin(names), f"the total {names[0]!r}")
    where_not = {} if is_named else {table.columns[label]: names for label, names in totals.items()}
    known = rows[is_known[rows.index]]
    keys = {"skip_days": strays, "where_not": where_not, "step": _step(known)}
    measure = measure.model_copy(update=keys)
    describe(rows, known if table.is_preview else rows, measure, is_named)
    return table.source(path, measure).model_copy(update={"cluster_by_series": not is_named})


def _check_where(cells: pd.DataFrame, table: Table) -> None:
    for column, values in table.where.items():
        found = {loosely(cell): cell for cell in loose_text(cells[column]).dropna().unique()}
        if absent := [value for value in values if loosely(value) not in found]:
            some = ", ".join(map(repr, list(found.values())[:20]))
            raise UserError(f"No row has the {column} {absent[0]!r}. The rows have: {some}.")


def _is_chosen(table: Table, label: str) -> bool:
    return field_name(table.columns[label]) in table.where


def _refuse_repeats(rows: pd.DataFrame, labels: list[str], period: str) -> None:
    keys = ["end", *labels, *rows.columns.intersection(["release"])]
    distinct = rows.drop_duplicates([*keys, "value"])
    if (repeats := distinct[distinct.duplicated(keys)]).empty:
        return
    place, day = repeats.iloc[0][[PLACE, "date"]]
    if distinct.duplicated(["date", *keys]).any():
        raise UserError(
            f"{place} is a second figure for {day:%Y-%m-%d}. Name each column that tells series "
            "apart with --by, choose rows with --where, or name that of releases with --as-of."
        )
    raise UserError(
        f"{place}, dated {day:%Y-%m-%d}, is a second figure in one {period}. Remove it, or give "
        "--period irregular if each figure is known on its date."
    )


def _refuse_codes(rows: pd.DataFrame, labels: list[str]) -> None:
    """Refuse a figure such as -999.99 that lies far outside the rest of its series."""
    values = rows["value"]
    is_like = values.isin([value for value in values.unique() if looks_like_a_code(value)])
    others = values.mask(is_like).groupby([rows[label] for label in labels] or np.zeros(len(rows)))
    low, high = others.transform("min"), others.transform("max")
    is_too_low = (values < 0) & ~((low < 0) & (values >= 2 * low - high))
    is_too_high = values > np.minimum(2 * high, 1.25 * high + 2 * (high - low)).clip(40)
    if (codes := rows[is_like & (is_too_low | is_too_high)]).size:
        place, code = codes[PLACE].iloc[0], f"{codes['value'].iloc[0]:.12g}"
        raise UserError(
            f"{place}: {code} looks like a code for a gap. Give --missing {code}, or --missing "
            "none if it is a figure."
        )


def _step(known: pd.DataFrame) -> float:
    """Return the last decimal place that the figures are written with, up to seven digits."""
    smallest = min((abs(value) for value in known["value"] if value), default=1)
    limit = SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(smallest))
    return float(f"1e{-max(0, min(max(known[DECIMALS], default=0), max(limit, 2)))}")
