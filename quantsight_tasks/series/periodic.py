"""Turns a measure's rows into one rounded figure for each series and period."""

import re
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd

from quantsight_tasks.errors import UserError
from quantsight_tasks.series.declaration import Measure, Summary

# With `gaps = "few"`, the share of a period's days that must have a figure. Trading days make 0.7.
MIN_SHARE_OF_DAYS = 0.55
MIN_SHARE_ON_EDGE = 0.75
_DAY = pd.Timedelta(days=1)


def periodic_figures(rows: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    """Return the figures of one series, oldest first, with `end` in the place of `date`.

    Args:
        rows: One series' share of what `measure_rows` returned.
        measure: Says how rows are combined, added up over periods, scaled and rounded.
    """
    first_day, last_day = rows.attrs["span"]
    last_day -= measure.unfinished_days * _DAY
    rows = rows.dropna(subset=["value"]).sort_values("date", kind="stable")
    if measure.unfinished_days:
        rows = rows[rows["date"] <= last_day]
    if rows.empty:
        return rows.rename(columns={"date": "end"})
    if measure.aggregate:
        figures = _aggregated(rows, measure, measure.aggregate, first_day, last_day)
    else:
        figures = _combined(rows.assign(date=measure.calendar.ends(rows["date"])), measure)
    figures = figures.rename(columns={"date": "end"})
    if measure.change:
        figures["value"] = _changes(figures, measure)
    for column in figures.columns.intersection(["value", "first_value"]):
        figures[column] = rounded(figures[column] * measure.scale, measure.step)
    if measure.since:
        figures = figures[figures["end"] >= pd.Timestamp(measure.since)]
    return figures.dropna(subset=["value"])


def part_periods(rows: pd.DataFrame, measure: Measure) -> frozenset[date]:
    """Return the periods whose row is not dated as most are: by their first day, or by their last.

    Such a row may be one day's figure, in a table of longer periods.
    """
    if measure.aggregate or measure.combine or measure.period in ("day", "irregular"):
        return frozenset()
    days = rows.dropna(subset=["value"])["date"]
    ends = measure.calendar.ends(days)
    if (days == ends).mean() > MIN_SHARE_ON_EDGE:
        # A weekend or a holiday may end a period early, as is clear once the table goes on.
        after, beyond = (np.asarray(one + _DAY, "datetime64[D]") for one in (days, ends))
        is_last_working_day = (days < days.max()) & (np.busday_count(after, beyond) <= 1)
        return frozenset(ends[(days != ends) & ~is_last_working_day].dt.date)
    is_first_day = measure.calendar.ends(days - _DAY) != ends
    return frozenset(ends[~is_first_day].dt.date if is_first_day.mean() > MIN_SHARE_ON_EDGE else ())


def looks_like_a_code(value: float) -> bool:
    """Return whether a figure is spelled as publishers' codes for a gap are.

    >>> [looks_like_a_code(value) for value in (-999.99, 9999, -666, 1e20, 99, 990)]
    [True, True, True, True, False, False]
    """
    codes = r"-9+(\.9+)?|-9{3,}\d|9{3,}(\.9+)?|99\.9+|-(\d)\3{2,}|8{4,}|7{4,}"
    return abs(value) >= 1e20 or bool(re.fullmatch(codes, f"{value:.12g}"))


def rounded(values: "pd.Series[float]", step: float) -> "pd.Series[float]":
    """Round to the nearest multiple of a step such as 0.25 or 1,000, with halves away from zero."""
    decimals = max(0, -int(Decimal(str(step)).as_tuple().exponent))
    # 2.675 / 0.01 falls just short of its half in binary, until the noise is rounded off.
    steps = ((values.abs() / step).round(6) + 0.5) // 1
    signed: pd.Series[float] = (steps * step * np.sign(values)).round(decimals)
    return signed + 0.0  # Turns -0 into 0.


def _combined(rows: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    """Leave one row for each date, or for each release of it."""
    keys = [column for column in ("date", "release") if column in rows]
    columns = [column for column in ("value", "first_value", "published") if column in rows]
    rows = rows[keys + columns]
    if measure.combine:
        published = measure.combine if measure.combine in ("first", "last") else "max"
        summaries = {c: published if c == "published" else measure.combine for c in columns}
        if measure.min_rows > 1:
            rows = rows[rows.groupby(keys)["value"].transform("size") >= measure.min_rows]
        return rows.groupby(keys, as_index=False).agg(summaries)
    rows = rows.drop_duplicates([*keys, "value"])
    if (repeated := rows[rows.duplicated(keys)]).size:
        raise UserError(
            f"one series has two figures for {repeated['date'].iloc[0]:%Y-%m-%d}. "
            "Tell the series apart with a label or where, or give combine."
        )
    return rows.sort_values(keys)


def _aggregated(
    rows: pd.DataFrame, measure: Measure, how: Summary, first: pd.Timestamp, last: pd.Timestamp
) -> pd.DataFrame:
    """Summarise the days of each period that lies wholly between `first` and `last`."""
    if measure.combine or measure.gaps in ("none", "few"):
        rows = _combined(rows, measure)
    if rows.empty:
        return rows
    if measure.gaps in ("none", "few"):
        last = rows["date"].max()
    every_day = pd.Series(pd.date_range(first, last))
    ends = pd.DatetimeIndex(measure.calendar.ends(every_day).unique())
    starts = pd.DatetimeIndex([measure.calendar.start(end) for end in ends.date])
    lengths = (ends - starts).days + 1
    periods = rows.groupby(measure.calendar.ends(rows["date"]))["value"]
    values, days = periods.agg(how).reindex(ends), periods.size().reindex(ends, fill_value=0)
    if measure.gaps == "zero" and how == "mean":
        values = periods.sum().reindex(ends) / lengths
    share_needed = {"none": 1, "few": MIN_SHARE_OF_DAYS}.get(measure.gaps, 0)
    has_enough = (days >= lengths * share_needed) & ((days > 0) | (measure.gaps == "zero"))
    is_whole = has_enough & (starts >= first) & (ends <= last)
    return pd.DataFrame({"date": ends, "value": values.fillna(0).where(is_whole).to_numpy()})


def _changes(figures: pd.DataFrame, measure: Measure) -> "pd.Series[float]":
    """Return each figure's change on the period before, which is blank where that is missing."""
    previous = figures["value"].shift()
    if measure.period not in ("day", "irregular"):
        previous = previous.where(figures["end"].diff() <= measure.calendar.days * _DAY)
    if measure.resets_in_month:
        previous = previous.mask(figures["end"].dt.month == measure.resets_in_month, 0)
    difference = figures["value"] - previous
    if measure.change == "percent":
        return 100 * difference / previous.where(previous != 0)
    return difference
