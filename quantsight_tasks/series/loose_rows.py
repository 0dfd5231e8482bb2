"""Sorts a loose measure's rows into those that are read, left out or refused."""

from typing import cast

import pandas as pd

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.cells import MONTHS, is_meant_as_date
from quantsight_tasks.series.calendars import Calendar, Frequency
from quantsight_tasks.series.declaration import Measure
from quantsight_tasks.series.loose_cells import (
    DECIMALS,
    FAULT,
    FLAG,
    KIND,
    loose_dates,
    loose_figures,
    one_spelling_each,
)
from quantsight_tasks.series.loose_files import PLACE, SEPARATOR, WHY

MAX_PROBLEMS_SHOWN = 10
_NO_RELEASE = "its release has no clear day; see --date-order"
_NO_YEAR = "its year is blank; fill it in, as for merged cells"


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
    why = table[WHY].mask(table[WHY] == "", dates[WHY])
    faults = dates[FAULT].mask(dates["date"].isna() & _lack_a_year(date_parts), _NO_YEAR)
    if measure.release:
        rows = rows.assign(
            release=(days := _last_days(loose_dates(table[measure.release], measure)))
        )
        faults = faults.mask((why == "") & days.isna(), _NO_RELEASE)
    known = {KIND: dates[KIND], PLACE: table[PLACE], WHY: why, FAULT: faults}
    rows = rows.assign(**known).reset_index(drop=True)
    if labels := measure.labels_in_columns:
        rows.loc[(rows[WHY] == "") & rows[labels].isna().all(axis=1), WHY] = "no label"
        rows[labels] = rows[labels].fillna("unspecified")
    # A note's numbers are no evidence of how figures are written.
    is_wanted = rows[WHY] == ""
    cells = rows["value"].where(is_wanted | (rows[FAULT] != ""))
    figures = loose_figures(cells, set(table[SEPARATOR].dropna()), measure)
    # A wrong date matters only beside a figure, and a wrong figure only beside a date.
    faults = rows[FAULT].where(figures["value"].notna(), figures[FAULT].where(is_wanted, ""))
    if (wrong := rows[PLACE].str.cat(faults, sep=": ")[faults != ""].drop_duplicates()).size:
        shown = "".join(f"\n  {line}" for line in wrong[:MAX_PROBLEMS_SHOWN])
        raise UserError(f"{len(wrong):,} of the rows can't be read:{shown}")
    reasons = rows[WHY].mask(is_wanted, figures[WHY])
    rows = rows.assign(**figures[["value", DECIMALS, FLAG]]).drop(columns=[WHY, FAULT])
    for reason in filter(None, reasons.unique()):
        rows = leaving_out(rows, reasons[rows.index] == reason, reason)
    return one_spelling_each(rows, measure.labels)


def of_own_period(rows: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    """Leave out the rows that name another kind of period, as a year's total among months does."""
    if not measure.loose:
        return rows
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
