"""Ranks chunks by recency: newer reports first, unless the query names an earlier period."""

import re
from datetime import date
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quantsight_tasks.files.dates import month_end
from quantsight_tasks.retrieval.rankers import RowScores

# A report this much older than the latest scores a half, and one twice as old a third.
HALF_SCORE_DAYS = 21
# A period's figures are reported during it, or within this many days of its end.
REPORTING_DAYS = 31
# A month with no year is the coming one if it starts within this many months.
MONTHS_AHEAD = 5

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_QUARTERS = ("first", "second", "third", "fourth")
_MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_PERIOD = re.compile(
    rf"""\b(?:
        (?: (?P<month>{_MONTH})\.? (?:\ \d\d?(?:st|nd|rd|th)?)?,?
          | q(?P<quarter>[1-4]) | (?P<ordinal>{"|".join(_QUARTERS)})\ quarter,?
        )\ (?:of\ )?
    )? (?P<year>(?:19|20)\d\d) (?:-(?P<month_number>0[1-9]|1[0-2])|[-\ ]?q(?P<late_quarter>[1-4]))?
    \b (?!\ ?=)  # "2020 = 100" is the base of an index.
    | \b(?P<lone_month>(?!may\b|mar\b)(?:{_MONTH})|(?<=in\ )may)\b (?!\.?\ \d{{4}})
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


class Period(NamedTuple):
    """Holds the first and last day of a month, a quarter or a year."""

    first_day: date
    last_day: date


def recency(days: NDArray[np.int32], latest: int) -> RowScores:
    """Score days, given as ordinals, from 1 for the latest or after it down towards 0."""
    return _decay(latest - days)


def closeness(days: NDArray[np.int32], period: Period) -> RowScores:
    """Score days, given as ordinals, from 1 for those that could report a period towards 0."""
    first, last = period.first_day.toordinal(), period.last_day.toordinal() + REPORTING_DAYS
    return _decay(np.maximum(first - days, days - last))


def earlier_period(query: str, cutoff: date) -> Period | None:
    """Return the last month, quarter or year that a query names, if later ones are reported too.

    >>> earlier_period("inflation in January 2025", date(2025, 8, 31)).last_day
    datetime.date(2025, 1, 31)
    >>> earlier_period("inflation in October 2025, against October 2024", date(2025, 8, 31))
    """
    periods = [_period(found, cutoff) for found in _PERIOD.finditer(query)]
    last = max(periods, key=lambda period: period.last_day, default=None)
    return last if last and (cutoff - last.last_day).days > REPORTING_DAYS else None


def _decay(days_away: NDArray[np.int32]) -> RowScores:
    # Slower than halving, so that last year's report of a yearly figure still beats older ones.
    days = np.maximum(days_away.astype(np.float32), 0)
    return np.asarray(HALF_SCORE_DAYS / (HALF_SCORE_DAYS + days), dtype=np.float32)


def _period(found: re.Match[str], cutoff: date) -> Period:
    if found["lone_month"]:
        month = _month_number(found["lone_month"])
        months_ahead = (month - cutoff.month) % 12
        year = cutoff.year + 1 if month < cutoff.month else cutoff.year
        if months_ahead > MONTHS_AHEAD:
            year -= 1
        return _months(max(year, 1), month, month)
    year = int(found["year"])
    if found["month"] or found["month_number"]:
        month = _month_number(found["month"]) if found["month"] else int(found["month_number"])
        return _months(year, month, month)
    if found["ordinal"]:
        quarter = _QUARTERS.index(found["ordinal"].casefold()) + 1
    else:
        quarter = int(found["quarter"] or found["late_quarter"] or 0)
    return _months(year, 3 * quarter - 2, 3 * quarter) if quarter else _months(year, 1, 12)


def _month_number(name: str) -> int:
    return _MONTHS.index(name[:3].casefold()) + 1


def _months(year: int, first: int, last: int) -> Period:
    return Period(date(year, first, 1), month_end(year, last))
