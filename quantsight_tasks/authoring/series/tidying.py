"""Steps that several sources need to reach the tidy columns."""

from collections.abc import Mapping

import pandas as pd

WEEK_TO_SATURDAY, WEEK_TO_SUNDAY, CALENDAR_MONTH = "W-SAT", "W-SUN", "M"


def stack(wide: pd.DataFrame, items: Mapping[str, str] | None = None) -> pd.DataFrame:
    """A table with dates for its index and a column for each series, as tidy rows."""
    if items:
        wide = wide[list(items)].rename(columns=dict(items))
    wide = wide.set_axis(pd.to_datetime(wide.index).rename("end"))
    return wide.reset_index().melt("end", var_name="item", value_name="value")


def every_day(daily: pd.DataFrame) -> pd.DataFrame:
    """For files in which a blank, or a day with no row, means zero."""
    return daily.set_axis(pd.to_datetime(daily.index)).sort_index().asfreq("D").fillna(0)


def totals(daily: pd.DataFrame, frequency: str) -> pd.DataFrame:
    """Sums over each period, left blank where any of its days is missing."""
    periods = pd.to_datetime(daily.index).to_period(frequency)
    grouped = daily.groupby(periods)
    sums = grouped.sum()
    spans = pd.PeriodIndex(sums.index)
    days = pd.Series((spans.end_time - spans.start_time).days + 1, index=spans)
    return sums.where(grouped.count().eq(days, axis=0)).set_axis(spans.end_time.normalize())


def wednesdays(table: pd.DataFrame) -> pd.DataFrame:
    """One day a week, so that a bulletin spans months and the weekday never changes."""
    return table[pd.to_datetime(table["end"]).dt.day_name() == "Wednesday"]


def month_end(months: "pd.Series[str]", spelling: str | None = None) -> "pd.Series[pd.Timestamp]":
    return pd.to_datetime(months, format=spelling) + pd.offsets.MonthEnd(0)
