"""Turns a user's table into a source, declared from the options of `--table` and its figures."""

import math
import re
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from quantsight_tasks import upgrade
from quantsight_tasks.defaults import MAX_LAG_DAYS
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.cells import MONTHS, Weeks, is_meant_as_date, loosely
from quantsight_tasks.files.dates import DateOrder, date_order
from quantsight_tasks.files.rows import field_name
from quantsight_tasks.progress import say
from quantsight_tasks.records import Question
from quantsight_tasks.replies.numbers import format_number
from quantsight_tasks.series.archive import Archive
from quantsight_tasks.series.calendars import WEEK_DATED, Frequency
from quantsight_tasks.series.declaration import Measure, OneOrMore, Source
from quantsight_tasks.series.figures import looks_like_a_code, rounded
from quantsight_tasks.series.loose import (
    DECIMALS,
    FLAG,
    PLACE,
    has_columns,
    leaving_out,
    loose_text,
    of_own_period,
)
from quantsight_tasks.series.reading import every_row, read_cells, wanted_rows, written_dates
from quantsight_tasks.series.selection import MIN_FIGURES
from quantsight_tasks.series.snapshot import Snapshot, saved_on
from quantsight_tasks.series.table_calendar import (
    START_NAMES,
    check_fiscal,
    check_spacing,
    distinct_periods,
    find_calendar,
    find_spelling,
    stray_days,
)

_SIGNIFICANT_DIGITS = 7

_MIN_SHARE_ADDING_UP = 0.75
_TOTAL = re.compile(
    r"(?i:(?:grand |sub)?totals?|overall)|[Aa]ll|(?:[Tt]otal|[Aa]ll) [a-z].*|.+ total"
)
# So is "All Regions", but not "All Saints", which only its size can tell.
_MAYBE_TOTAL = re.compile(r"(?:total|all) .+|.+ total", re.I)

_SERIES_SHOWN = 8

_PARTS_OF_A_DAY = ["year", "month", "day"]


class UserTable(BaseModel):
    """Holds the options of `--table`, which `docs/reference/files.md` describes.

    Attributes:
        cutoff: The set's cutoff. Figures are rounded as finely as those known by then are written.
        is_preview: Whether outcomes are kept from the user.
    """

    path: Path
    date_column: OneOrMore[str] = []
    value_column: OneOrMore[str] = []
    by: list[str] = []
    subject: str
    unit: str
    lag_days: int = Field(ge=0, le=MAX_LAG_DAYS)
    cutoff: date
    period: Frequency | None = None
    dated_by: Literal["start", "end"] | None = None
    weeks: Weeks | None = None
    year_ends: str | None = None
    date_order: DateOrder | None = None
    decimal: Literal[".", ","] | None = None
    wide: bool = False
    missing: list[str] = []
    where: dict[str, list[str]] = {}
    as_of: str = ""
    is_preview: bool = Field(default=False, exclude=True)

    @property
    def columns(self) -> dict[str, str]:
        """Return the columns that tell series apart, by their labels."""
        return {f"label{n}": column for n, column in enumerate(self.by)}

    def reading_keys(self) -> dict[str, Any]:
        """Return the keys of a measure that find the table's rows."""
        dates, is_one = self.date_column, len(self.value_column) == 1
        if sorted(map(field_name, dates)) == sorted(_PARTS_OF_A_DAY):
            dates = sorted(dates, key=lambda column: _PARTS_OF_A_DAY.index(field_name(column)))
        return {
            "file": ["*"],
            "function": "",
            "loose": True,
            "wide": self.wide,
            "date_column": dates,
            "value": self.value_column[0] if is_one else "_figure",
            "decimal": self.decimal or "any",
            "values": {} if is_one else {column: column for column in self.value_column},
            "by": self.columns,
            "where": self.where,
            "missing": self.missing,
            "release": self.as_of,
            "weeks": self.weeks or "iso",
        }

    def draft(self) -> Measure:
        """Return the table's measure, with its calendar and its step still to be found."""
        keys = self.reading_keys()
        subject, unit = _as_template(self.subject.strip().rstrip(".")), _as_template(self.unit)
        if labels := [*self.columns, *(["item"] if keys["values"] else [])]:
            subject += " for " + ", ".join(f"{{{label}}}" for label in labels)
        wording = {
            "name": _slug(self.value_column[0]) if len(self.value_column) == 1 else "value",
            "subject": subject,
            "question": f"What will the figure for {subject} be {{when}}, in {unit}?",
            "unit": unit,
            "revised": bool(self.as_of) or None,
        }
        unknown = {"period": "irregular", "step": 1, "min_steps": 0}
        return Measure.model_validate(keys | wording | unknown, by_name=True)

    def source(self, export: Path, measure: Measure) -> Source:
        """Return the declaration of an export of the table. Each series is a cluster."""
        return Source(
            name=_slug(self.path.name.partition(".")[0]),
            path=export,
            domain="",
            publisher="",
            lag_days=self.lag_days,
            cluster_by_series=True,
            measure=[measure],
        )


def find_table(table: UserTable, data_dir: Path | None) -> Path:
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


def read_table(table: UserTable, path: Path, today: date) -> Archive:
    """Return an export as a source with one copy, declared from its own figures."""
    files = _export(path, today)
    return Archive(_declared(table, path, files), folder=files)


def read_table_again(
    table: UserTable, path: Path, today: date, frozen: Sequence[Measure], asked: Question
) -> Archive:
    """Return a later export of an open set's table, declared as it was when `asked` was."""
    files = _export(path, today)
    measure = frozen[0] if frozen else _freeze_old_rules(table, path, files, asked)
    return Archive(table.source(path, measure), folder=files)


def _export(path: Path, today: date) -> Snapshot:
    say(f"Reading the table {path}")
    return Snapshot({path.name: path.read_bytes}, day=min(saved_on(path), today))


def _freeze_old_rules(table: UserTable, path: Path, files: Snapshot, asked: Question) -> Measure:
    """Return the measure of a set that froze none. It is asked already, so no row is dropped."""
    period, dates = upgrade.unfrozen_period(asked), _distinct_dates(table, path, files)
    is_start = re.search(START_NAMES, field_name(table.date_column[0]))
    settled = {"period": period, "dated_by": "end" if period == "week" and not is_start else None}
    if date_order(filter(is_meant_as_date, dates), table.date_order) == "unclear":
        settled["date_order"] = "dmy"
    table = table.model_copy(update=settled)
    spelling = find_spelling(dates, table)
    measure = table.draft().model_copy(update=spelling)
    rows, labels = _rows_with_figures(table.source(path, measure), files), measure.labels
    kind, periods = distinct_periods(rows, labels, table)
    keys = {"period": period} if period in MONTHS else find_calendar(kind, periods, labels, table)
    measure = measure.model_copy(update=keys | spelling)
    rows = of_own_period(rows, measure)
    return measure.model_copy(update={"step": _step(rows[rows["date"].dt.date <= table.cutoff])})


def _declared(table: UserTable, path: Path, files: Snapshot) -> Source:
    """Return the table's declaration, unless its rows could mean two things."""
    dates = _distinct_dates(table, path, files)
    spelling = find_spelling(dates, table)
    measure = table.draft().model_copy(update=spelling)
    rows, labels = _rows_with_figures(table.source(path, measure), files), measure.labels
    kind, periods = distinct_periods(rows, labels, table)
    if table.period != "irregular":
        check_spacing(periods, labels)
    measure = measure.model_copy(update=find_calendar(kind, periods, labels, table) | spelling)
    check_fiscal(rows, dates, measure, table)
    rows = of_own_period(rows, measure)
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
    totals = _find_totals(rows, rows[is_known], labels, _step(rows[is_known]))
    # A total that the user names is asked about, and then nothing is independent of it.
    is_named = any(
        label == "item" or field_name(table.columns[label]) in table.where for label in totals
    )
    for label, names in {} if is_named else totals.items():
        rows = leaving_out(rows, rows[label].isin(names), f"the total {names[0]!r}")
    where_not = {} if is_named else {table.columns[label]: names for label, names in totals.items()}
    known = rows[is_known[rows.index]]
    keys = {"skip_days": strays, "where_not": where_not, "step": _step(known)}
    measure = measure.model_copy(update=keys)
    _print_summary(rows, known if table.is_preview else rows, measure, is_named)
    return table.source(path, measure).model_copy(update={"cluster_by_series": not is_named})


def _distinct_dates(table: UserTable, path: Path, files: Snapshot) -> list[str]:
    """Return the dates of the wanted rows as they are written, unless `--where` matches none."""
    measure = table.draft()
    cells = read_cells(table.source(path, measure), measure, files)
    for column, values in table.where.items():
        found = {loosely(cell): cell for cell in loose_text(cells[column]).dropna().unique()}
        if absent := [value for value in values if loosely(value) not in found]:
            some = ", ".join(map(repr, list(found.values())[:20]))
            raise UserError(f"No row has the {column} {absent[0]!r}. The rows have: {some}.")
    return list(written_dates(wanted_rows(cells, measure), measure).dropna().unique())


def _rows_with_figures(source: Source, files: Snapshot) -> pd.DataFrame:
    rows = every_row(source, source.measures[0], files)
    if rows.empty:
        raise UserError(f"{source.path} holds no figures. Left out: {_why_left_out(rows)}.")
    return rows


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
    limit = _SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(smallest))
    return float(f"1e{-max(0, min(max(known[DECIMALS], default=0), max(limit, 2)))}")


def _find_totals(
    rows: pd.DataFrame, known: pd.DataFrame, labels: list[str], step: float
) -> dict[str, list[str]]:
    """Return each label's values that are called a total, or are the sum of its others.

    Only the figures `known` at the cutoff are read, so that no outcome decides what is asked.
    """
    if "release" in known:
        known = known.sort_values("release")
    known = known.drop_duplicates(["end", *labels], keep="last")
    totals = {}
    for label in labels:
        named = _called_totals(rows, known, label)
        if names := named + _sums(known[~known[label].isin(named)], label, labels, step):
            totals[label] = names
    return totals


def _called_totals(rows: pd.DataFrame, known: pd.DataFrame, label: str) -> list[str]:
    every = sorted(map(str, rows[label].unique()))
    largest = known["value"].abs().astype(float).groupby(known[label]).mean().nlargest(1).index
    names = [
        name
        for name in every
        if _TOTAL.fullmatch(name) or (_MAYBE_TOTAL.fullmatch(name) and name in largest)
    ]
    return names if len(names) < len(every) else []


def _sums(rows: pd.DataFrame, label: str, labels: list[str], step: float) -> list[str]:
    """Return the values that are the rounded sum of two or more others in most periods."""
    # A column that follows from this one, as a country's code does, divides nothing further.
    others = [one for one in labels if rows.groupby(label)[one].nunique().max() > 1]
    rows = rows[rows["value"] != 0]
    period = rows.groupby(["end", *others])["value"]
    count, size = period.transform("size"), rows["value"].abs()
    rounding = (count * step / 2).clip(size / 1000, size / 100)
    adds_up = (period.transform("sum") - 2 * rows["value"]).abs() <= rounding
    found = adds_up[count > 2].groupby(rows[label]).agg(["sum", "mean"])
    is_sum = (found["sum"] >= MIN_FIGURES) & (found["mean"] > _MIN_SHARE_ADDING_UP)
    return list(map(str, found.index[is_sum]))


def _print_summary(
    rows: pd.DataFrame, shown: pd.DataFrame, measure: Measure, is_one_cluster: bool
) -> None:
    """Print the period, the series, the first and last of the `shown` rows, and the rest."""
    series = [", ".join(names) for names in rows[measure.labels].drop_duplicates().to_numpy()]
    names = "; ".join(series[:_SERIES_SHOWN] + ["..."] * (len(series) > _SERIES_SHOWN))
    together = ". They are one cluster, since one is their total" if is_one_cluster else ""
    lines = {
        "Period": measure.period,
        "Series": f"{len(series):,} ({names}){together}" if measure.labels else "1",
    }
    if measure.when == WEEK_DATED:
        lines["Period"] += (
            ", whose date may open or close it, so each figure is known six days later. "
            "Give --dated-by to say which"
        )
    ordered = shown.sort_values(["end", *shown.columns.intersection(["release"])])
    for which, place in {"First figure": 0, "Last figure": -1}.items() if len(shown) else ():
        row = ordered.iloc[place]
        end = row["end"].date()
        days = " to ".join(dict.fromkeys(map(str, [measure.calendar.start(end), end])))
        if measure.when == WEEK_DATED:
            days = f"the week dated {end}"
        lines[which] = ", ".join(
            [f"{format_number(row['value'])} for {days}", *row[measure.labels]]
        )
    changed = (~np.isclose(rounded(shown["value"], measure.step), shown["value"])).sum()
    lines["Rounded to"] = format_number(measure.step) + (
        f", which changes {changed:,} figures" if changed else ""
    )
    if flagged := (rows[FLAG] != "").sum():
        lines["Read without their flags"] = f"{flagged:,} figures"
    lines["Left out"] = _why_left_out(rows)
    for name, text in lines.items():
        say(f"  {name}: {text}")


def _why_left_out(rows: pd.DataFrame) -> str:
    """Return in words the rows that were left out, by their reasons."""
    reasons = (
        f"{count:,} row{'s' * (count > 1)} with {why} (the first is {place.rpartition(', ')[2]})"
        for why, (count, place) in rows.attrs.get("left_out", {}).items()
    )
    return "; ".join(reasons) or "no rows"


def _as_template(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _slug(text: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", text.lower())) or "table"
