"""Reads a user's own table as a source, and works out its period and precision."""

import math
import re
from datetime import date
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, Field

from quantsight_tasks.authoring.series.archive import Archive
from quantsight_tasks.authoring.series.declaration import Source
from quantsight_tasks.authoring.series.periodic import MIN_SHARE_ON_EDGE
from quantsight_tasks.authoring.series.snapshot import Snapshot, saved_on
from quantsight_tasks.authoring.series.table_periods import find_calendar, read_period
from quantsight_tasks.errors import UserError
from quantsight_tasks.parsing.cells import number_cell, number_style, text_cell
from quantsight_tasks.parsing.dates import date_order
from quantsight_tasks.parsing.rows import Row, column_names, field_name
from quantsight_tasks.parsing.tables import read_rows
from quantsight_tasks.progress import say
from quantsight_tasks.questions.manifest import MAX_LAG_DAYS

MAX_ROWS = 2_000_000
MAX_PROBLEMS_SHOWN = 10
SIGNIFICANT_DIGITS = 7
GAP_MARKS = ("-", "–", "—", ".", "..", "...", "na", "n/a", "nan")


class Table(BaseModel):
    """Describes a file with a date and a figure in each row, and how to ask about it.

    Attributes:
        path: The file.
        date_column: The column of dates or periods.
        value_column: The column of figures.
        by: The columns that tell one series from another.
        subject: What the figures measure, in words.
        unit: Their unit.
        lag_days: Days from a period's end until its figure is known.
        cutoff: The set's cutoff. Figures are rounded as finely as those up to then are written.
    """

    path: Path
    date_column: str
    value_column: str
    by: list[str] = []
    subject: str
    unit: str
    lag_days: int = Field(ge=0, le=MAX_LAG_DAYS)
    cutoff: date


def find_table(table: Table, data_dir: Path | None) -> Path:
    """Return the table's newest export: the file in `data_dir` that has its columns, or itself."""
    if data_dir and data_dir.is_file():
        return data_dir
    files = sorted(data_dir.iterdir(), key=lambda file: file.lstat().st_mtime) if data_dir else []
    exports = [file for file in files if file.is_file() and _has_columns(file, table)]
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


def read_table(table: Table, path: Path, today: date) -> Archive:
    """Read an export of the table as a source with one measure, and one copy."""
    say(f"Reading the table {path}")
    figures = _read_figures(path, table)
    labels = [f"label{n}" for n in range(len(table.by))]
    figures = _one_spelling_each(figures, labels)
    calendar = find_calendar(figures, labels, table.date_column)
    _refuse_repeats(figures, labels, path)
    subject = table.subject.strip().rstrip(".").replace("{", "{{").replace("}", "}}")
    if labels:
        subject += " for " + ", ".join(f"{{{label}}}" for label in labels)
    unit = table.unit.replace("{", "{{").replace("}", "}}")
    known = figures.loc[figures["date"] <= table.cutoff, "value"]
    measure = {
        "name": _slug(table.value_column),
        "file": "figures.csv",
        "subject": subject,
        "question": f"What will the figure for {subject} be {{when}}, in {unit}?",
        "unit": unit,
        "step": _step(known.tolist()),
        "min_steps": 0,
    }
    source = Source.model_validate(
        {
            "name": _slug(table.path.name.partition(".")[0]),
            "path": path,
            "domain": "",
            "publisher": "",
            "lag_days": table.lag_days,
            "cluster_by_series": True,
            "measure": [measure | calendar],
        }
    )
    if (figures["spelled"] == "month").mean() > MIN_SHARE_ON_EDGE:
        # Months are read as their first days, from which a stray day's row must stand apart.
        days = figures.loc[figures["spelled"] == "", "date"]
        figures.loc[days.index, "date"] = [day.replace(day=max(day.day, 2)) for day in days]
    text = figures[["date", "value", *labels]].to_csv(index=False)
    # A last row with no line break may have been cut short, which `resolve` must be able to see.
    if _ends_in(path, figures["written"].iloc[-1]):
        text = figures[["date", *labels, "value"]].to_csv(index=False).rstrip().removesuffix(".0")
    day = min(saved_on(path), today)
    return Archive(source, folder=Snapshot({"figures.csv": text.encode}, day=day))


def _ends_in(path: Path, cell: str) -> bool:
    """Return whether a file is a text table whose very last characters are those of a cell."""
    file = Snapshot({path.name: path.read_bytes})
    return file.open(path.name).getvalue().endswith(cell.encode()) and bool(file.unterminated)


def _has_columns(file: Path, table: Table) -> bool:
    columns = {field_name(name) for name in (table.date_column, table.value_column, *table.by)}
    try:
        rows = islice(read_rows(file, [[name] for name in columns]), 100)
        return any(columns <= row.fields.keys() for row in rows)
    except UserError:
        return False


def _read_figures(path: Path, table: Table) -> pd.DataFrame:
    given = [table.date_column, table.value_column, *table.by]
    when, value, *by = columns = [field_name(column) for column in given]
    if len(set(columns)) < len(columns):
        raise UserError("Give a different column for each of --date, --value and --by.")
    rows: list[Row] = []
    for row in read_rows(path, [[column] for column in columns]):
        rows.append(row)
        if len(rows) > MAX_ROWS:
            raise UserError(f"{path} has over {MAX_ROWS:,} rows. Keep only the series you want.")
    present = set(column_names(rows))
    if present and (absent := [name for name in given if field_name(name) not in present]):
        names = ", ".join(sorted(present))
        raise UserError(f"{path} has nothing in a column {absent[0]!r}. It has: {names}.")
    style = number_style(rows, [value])
    order = date_order(row.fields.get(when) for row in rows)
    records, problems = [], []
    for row in rows:
        try:
            if row.problem:
                raise ValueError(row.problem)
            if str(row.fields.get(value, "-")).lower() in GAP_MARKS:
                continue
            if blank := [column for column in columns if column not in row.fields]:
                raise ValueError(f"its {blank[0]} is blank")
            day, spelled = read_period(row.fields[when], order)
            record: dict[str, Any] = {"date": day, "spelled": spelled, "place": row.place}
            record["written"] = str(row.fields[value])
            record["value"] = number_cell(row.fields[value], style, table.unit)
            labels = (" ".join(text_cell(row.fields[column]).split()) for column in by)
            records.append(record | {f"label{n}": label for n, label in enumerate(labels)})
        except ValueError as error:
            problems.append(f"\n  {row.place}: {error}")
    if problems:
        raise UserError(
            f"{len(problems):,} rows can't be read:{''.join(problems[:MAX_PROBLEMS_SHOWN])}"
        )
    if not records:
        raise UserError(f"{path} holds no figures.")
    return pd.DataFrame(records)


def _one_spelling_each(figures: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
    """Merge labels such as "Aldport" and "ALDPORT.", unless both have a figure for one date."""
    if not labels:
        return figures
    keys = [figures[label].str.normalize("NFKC").str.casefold().str.rstrip(".") for label in labels]
    merged = figures.assign(**figures[labels].groupby(keys).transform("first"))
    clashes = merged.duplicated(["date", *labels]).groupby(keys).transform("any")
    return merged.assign(**{n: merged[n].mask(clashes, figures[n]) for n in labels})


def _refuse_repeats(figures: pd.DataFrame, labels: list[str], path: Path) -> None:
    distinct = figures.drop_duplicates(["date", "value", *labels])
    if (repeats := distinct[distinct.duplicated(["date", *labels])]).size:
        place, day = repeats.iloc[0][["place", "date"]]
        raise UserError(
            f"{place} is a second figure for {day}. If {path.name} holds several series, name "
            "each column that tells them apart with --by."
        )


def _step(values: list[float]) -> float:
    """Return the last decimal place that the values use, within seven digits of the smallest."""
    exponents = (Decimal(f"{value:.12g}").normalize().as_tuple().exponent for value in values)
    finest = min((int(exponent) for exponent in exponents), default=0)
    smallest = min((abs(value) for value in values if value), default=1)
    limit = math.floor(math.log10(smallest)) + 1 - SIGNIFICANT_DIGITS
    return float(f"1e{min(0, max(finest, min(limit, -2)))}")


def _slug(text: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", text.lower())) or "table"
