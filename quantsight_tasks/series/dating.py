"""Dates each series by the files that it comes from, among the several of a source."""

from collections.abc import Collection, Mapping
from datetime import date, timedelta
from functools import cache
from typing import NamedTuple

import pandas as pd

from quantsight_tasks.series.declaration import Measure
from quantsight_tasks.series.snapshot import Snapshot


class Dating(NamedTuple):
    """Says when a series' files last changed. The two days differ where its files are in doubt.

    Attributes:
        earliest: Its figures are at least this new, so this decides whether one was due.
        latest: Its figures all existed by then, so this decides whether one was known.
        is_unterminated: Whether one of the files ends without a line break.
    """

    earliest: date | None
    latest: date | None
    is_unterminated: bool


class FileDates:
    """Dates the series of one measure in one copy.

    Args:
        files: The copy.
        opened: The files that the measure read.
        spans: For a list of events, the first and last date in each file.
    """

    def __init__(
        self,
        files: Snapshot,
        opened: Collection[str],
        spans: Mapping[str, tuple[pd.Timestamp, pd.Timestamp]],
    ) -> None:
        self._opened, self._spans, self._files = set(opened) or files.names(), spans, files
        self._changes, self._matching = cache(files.changes), cache(files.matching)

    def of(self, rows: pd.DataFrame, measure: Measure) -> Dating:
        """Date the series that has these rows, at least one of which has a value."""
        rows = rows.dropna(subset=["value"])
        last = rows["date"].max()
        own = newest = self._opened
        if "_file" in rows and rows["_file"].notna().all():
            own, newest = set(rows["_file"]), set(rows["_file"][rows["date"] == last])
            if following := self._following(own):
                last = max(self._spans[name][1] for name in following)
                newest = {name for name in following if self._spans[name][1] == last}
                own |= following
        candidates = self._days(newest)
        # A file that has stood still since before the newest row, as a past season's has, can't
        # be where that row comes from. Any of the others may be.
        since = last.date() if measure.aggregate else _first_day(last, measure)
        possible = [day for day in candidates if day >= since]
        names = (name for pattern in own for name in self._matching(pattern))
        return Dating(
            min(possible, default=max(candidates, default=None)),
            max(self._days(own), default=None),
            not self._files.unterminated.isdisjoint(names),
        )

    def _days(self, names: Collection[str]) -> set[date]:
        return {day for name in names for day in self._changes(name)}

    def _following(self, own: set[str]) -> set[str]:
        """Return the files that go on with a list of events, and so say that a series had none."""
        last = max((self._spans[name][1] for name in own & self._spans.keys()), default=None)
        return {name for name, (first, _) in self._spans.items() if last and first > last}


def _first_day(day: pd.Timestamp, measure: Measure) -> date:
    """Return the first day on which a file could have a row for the period that holds `day`."""
    calendar = measure.calendar
    end: date = calendar.ends(pd.Series([day])).iloc[0].date()
    days = 1 if measure.period == "irregular" else calendar.days
    return min(calendar.start(end), end - timedelta(days=days - 1))
