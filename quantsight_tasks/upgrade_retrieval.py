"""Adapts the indexes that earlier releases stored."""

from datetime import date, timedelta

# Up to `_CHECKED_UNTIL`, the mirror of Wikipedia edited pages after the day of its newest page only
# in these spells, each given by that day and the day of the last such edit.
_STALLS = {
    date(2025, 1, 31): date(2025, 2, 2),
    date(2025, 2, 18): date(2025, 2, 22),
    date(2025, 8, 24): date(2025, 8, 25),
    date(2026, 3, 26): date(2026, 3, 27),
    date(2026, 4, 25): date(2026, 4, 28),
}
_CHECKED_UNTIL = date(2026, 8, 21)
_ASSUMED_STALL = timedelta(days=7)


def late_edits(page_days: set[date]) -> dict[date, date]:
    """Return the late edits of an index that doesn't record them, from its newest page."""
    newest = max(page_days, default=date.min)
    last_edit = _STALLS.get(newest, newest) if newest <= _CHECKED_UNTIL else newest + _ASSUMED_STALL
    return dict.fromkeys(page_days, last_edit)
