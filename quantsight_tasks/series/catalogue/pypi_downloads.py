import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot

RELEASES = "top1000_by_release.csv"
# Releases from this day on cover the calendar month before them.
CALENDAR_MONTHS_FROM = pd.Timestamp("2025-07-01")
# Between this day and that one, releases covered only 22 to 28 days.
SHORT_FROM = pd.Timestamp("2025-04-01")


def top_projects_by_release(files: Snapshot) -> dict[str, pd.DataFrame]:
    """Return the 1,000 most downloaded projects of every release of the list."""
    tables = [
        pd.DataFrame(release["rows"][:1000]).assign(
            commit_date=name.removesuffix(".json").rpartition("_")[2],
            last_update=release["last_update"][:10],
        )
        for name in files.names("*.json")
        for release in [files.json(name)]
    ]
    return {RELEASES: pd.concat(tables)}


def monthly_downloads(files: Snapshot) -> pd.DataFrame:
    """Return the releases that cover a whole month, each dated in that month."""
    rows = files.csv(RELEASES)
    updated = pd.to_datetime(rows["last_update"])
    is_whole_month: pd.Series[bool] = (updated >= CALENDAR_MONTHS_FROM) | (
        (updated < SHORT_FROM) & (updated.dt.day == 1)
    )
    return rows[is_whole_month].assign(date=updated - pd.DateOffset(months=1))
