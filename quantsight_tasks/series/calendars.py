"""Works out the periods that figures describe. A period is known by its last day."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from typing import Literal, get_args

import holidays
import pandas as pd
from dateutil.relativedelta import relativedelta

from quantsight_tasks.files.cells import MONTHS
from quantsight_tasks.files.dates import format_date

Frequency = Literal["day", "week", "month", "quarter", "half-year", "year", "irregular"]
Weekday = Literal["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)
# The `when` of weeks whose dates may be their first days or their last.
WEEK_DATED = "in the week dated {end:%d %B %Y}"
# Where over this share of a table's rows are dated alike, that is how the table dates its periods.
MIN_SHARE_ON_EDGE = 0.75

_DAYS = {
    "day": 1, "week": 7, "month": 31, "quarter": 92, "half-year": 184, "year": 366, "irregular": 92,
}  # fmt: skip


@dataclass(frozen=True)
class Calendar:
    """Says when a series' periods fall, and how to name them."""

    frequency: Frequency
    weekday: Weekday | None = None  # On which weeks end, or the one day a week that is asked.
    year_ends: str = "12-31"  # As MM-DD.
    span_days: int | None = None  # How many days a figure covers, if less than its whole period.
    # A template with `{start}` and `{end}` that replaces the usual name of a period.
    when: str = ""
    holidays: str = ""  # The country, region or market whose holidays affect the figures.
    ends_in_month: int = 12  # One of the months in which a quarter or a half-year ends.

    @property
    def days(self) -> int:
        """Return the usual number of days from one period to the next."""
        return _DAYS[self.frequency]

    def ends(self, days: "pd.Series[pd.Timestamp]") -> "pd.Series[pd.Timestamp]":
        """Return the last day of the period in which each of `days` falls."""
        if self.frequency == "week" and self.weekday:
            ahead = (WEEKDAYS.index(self.weekday) - days.dt.day_of_week) % 7
            return days + pd.to_timedelta(ahead, unit="D")
        if self.frequency == "month":
            return days + pd.offsets.MonthEnd(0)
        if self.frequency in ("quarter", "half-year"):
            ends = days + pd.offsets.QuarterEnd(0, startingMonth=self.ends_in_month)
            is_midway = (ends.dt.month - self.ends_in_month) % MONTHS[self.frequency] != 0
            return ends.mask(is_midway, ends + pd.offsets.MonthEnd(3))
        if self.frequency == "year":
            years = days.dt.year + (days.dt.strftime("%m-%d") > self.year_ends)
            return pd.to_datetime(years.astype(str) + f"-{self.year_ends}")
        return days

    def start(self, end: date) -> date:
        """Return the first day on which part of the period's figure becomes fact."""
        if self.span_days:
            return end - timedelta(days=self.span_days - 1)
        if self.frequency in MONTHS:
            return end + timedelta(days=1) - relativedelta(months=MONTHS[self.frequency])
        return end - timedelta(days=6) if self.frequency == "week" else end

    def following(self, last: date, until: date) -> list[date]:
        """Return the periods after `last` that end by `until`. An irregular series has none."""
        if self.frequency == "irregular" or until <= last:
            return []
        step = "7D" if self.frequency == "week" else "D"
        days = pd.Series(pd.date_range(last, until, freq=step))
        return [end for end in self.ends(days).drop_duplicates().dt.date if last < end <= until]

    def is_usual(self, end: date) -> bool:
        """Return whether a period is used. A day must be the chosen weekday, and no holiday."""
        return self.frequency != "day" or (
            self.weekday in (None, WEEKDAYS[end.weekday()])
            and not (self.holidays and end in holiday_calendar(self.holidays))
        )

    def phrase(self, end: date) -> str:
        """Name a period within a sentence, as in "in March 2026"."""
        start = self.start(end)
        if self.when:
            return self.when.format(start=start, end=end)
        if self.frequency == "year" and start == end:
            return f"on {format_date(end)}"
        if start == end:
            return f"on {end:%A} {format_date(end)}"
        if self.frequency == "week":
            return f"in the week ending {format_date(end)}"
        if self.frequency == "month":
            return f"in {end:%B %Y}"
        if self.frequency in ("quarter", "half-year"):
            first = f"{start:%B}" if start.year == end.year else f"{start:%B %Y}"
            return f"in the {self.frequency} from {first} to {end:%B %Y}"
        if self.frequency == "year" and not self.span_days:
            is_calendar_year = self.year_ends == "12-31"
            return f"in {end.year}" if is_calendar_year else f"in the year to {format_date(end)}"
        return f"from {format_date(start)} to {format_date(end)}"


@cache
def holiday_calendar(code: str) -> holidays.HolidayBase:
    """Return the holidays of a country ("US"), a region ("IN-KA") or a market ("NYSE")."""
    country, _, region = code.partition("-")
    try:
        if code in holidays.list_supported_financial():
            return holidays.financial_holidays(code, language="en_US")
        return holidays.country_holidays(country, subdiv=region or None, language="en_US")
    except NotImplementedError:
        raise ValueError(f"{code} is not a country, region or market with holidays") from None


def holidays_between(code: str, first: date, last: date) -> list[str]:
    """Return the names of the holidays from one day to another, or none if `code` is blank."""
    if not code:
        return []
    days = (first + timedelta(days=n) for n in range((last - first).days + 1))
    names = dict.fromkeys(n for day in days for n in holiday_calendar(code).get_list(day))
    repeats = {f"{name} (observed)" for name in names}
    return [name for name in names if name not in repeats]
