"""Reads the rows of a forecasts file, and picks those that the user asks for."""

from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from pathlib import Path

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.cells import loosely, text_cell
from quantsight_tasks.files.rows import MissingHeaderError, Row, column_names
from quantsight_tasks.files.tables import read_rows
from quantsight_tasks.runs.forecast_columns import is_forecast_column, is_layout_column
from quantsight_tasks.runs.forecast_matching import IDS, date_columns, matching_columns
from quantsight_tasks.sets.labels import SeriesLabels

MAX_ROWS = 1_000_000
LAYOUTS = "id, lower and upper, or id, quantile and value. A series and a date may replace the id"


def read_forecast_rows(path: Path, labels: SeriesLabels, chosen: Collection[str] = ()) -> list[Row]:
    """Return the rows below the header that names an id, or else a date and a forecast."""
    known = {*matching_columns(labels), *chosen, "unit"}

    def is_used(name: str, names: Collection[str]) -> bool:
        return name in known or is_layout_column(name, names)

    headers = [
        (IDS, lambda name: name not in IDS),
        (tuple(date_columns(labels)), is_forecast_column),
    ]
    for keys, also in headers:
        try:
            rows = list(islice(read_rows(path, [keys], also, is_used), MAX_ROWS + 1))
        except MissingHeaderError as error:
            found = error.found
            continue
        if len(rows) > MAX_ROWS:
            raise UserError(f"{path} is over the limit of {MAX_ROWS:,} rows. Keep fewer quantiles.")
        return rows
    raise UserError(f"{path} {found}. Name its columns {LAYOUTS}.")


def chosen_rows(rows: list[Row], where: Mapping[str, Sequence[str]], path: Path) -> list[Row]:
    """Keep the rows that `--where` asks for, and those that can't be read."""
    for name, values in where.items():
        cells = dict.fromkeys(text_cell(row.fields[name]) for row in rows if name in row.fields)
        if not cells:
            names = column_names(rows)
            raise UserError(f"{path} has no column {name!r}. It has: {', '.join(names)}.")
        if absent := [value for value in values if loosely(value) not in map(loosely, cells)]:
            some = ", ".join(map(repr, islice(cells, 20)))
            raise UserError(
                f"No row of {path} has the {name} {absent[0]!r}. Its rows have: {some}."
            )
        kept = {cell for cell in cells if loosely(cell) in map(loosely, values)}
        rows = [row for row in rows if row.problem or text_cell(row.fields.get(name, "")) in kept]
    return rows
