"""Tells the day in UTC, by which forecasts are live and figures are due."""

from datetime import UTC, date, datetime


def utc_today() -> date:
    return datetime.now(UTC).date()


def utc_day(time: str) -> date:
    """Return the UTC day of a time in a log."""
    return datetime.fromisoformat(time).astimezone(UTC).date()
