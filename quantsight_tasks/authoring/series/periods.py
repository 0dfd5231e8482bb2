"""The stretches of time that a figure can describe. A period is named by its last day."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta

from quantsight_tasks.parsing.dates import format_date


@dataclass(frozen=True)
class Period:
    days: int
    heading: str
    phrase: Callable[[date], str]
    label: Callable[[date], str]
    # The first day on which part of the figure becomes fact.
    start: Callable[[date], date] = lambda end: end


def _short_day(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


DAY = Period(1, "by day", lambda day: f"on {day:%A} {format_date(day)}", _short_day)
WEEK = Period(
    7,
    "by week ending",
    lambda end: f"in the week ending {format_date(end)}",
    _short_day,
    lambda end: end - timedelta(days=6),
)
MONTH = Period(
    31,
    "by month",
    lambda end: f"in {end:%B %Y}",
    lambda end: f"{end:%b %Y}",
    lambda end: end.replace(day=1),
)
YEARLY_COUNT = Period(366, "by date of count", lambda day: f"on {format_date(day)}", _short_day)
FILM_YEAR = Period(
    366, "by year of release", lambda end: f"for the films of {end.year}", lambda end: str(end.year)
)
