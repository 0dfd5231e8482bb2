from collections.abc import Iterator
from typing import Any

import pandas as pd
import yaml

from quantsight_tasks.series.snapshot import Snapshot

# Every figure depends on the calendar as well as the results, and is blank until it is whole.
FILES = "*/*/*.yml"
SPELLINGS = {"Mclaren": "McLaren", "Rb": "RB", "Nico Hulkenberg": "Nico Hülkenberg"}


def driver_points(files: Snapshot) -> pd.DataFrame:
    """Return each driver's points in each month."""
    return _monthly_points(files, "driverId")


def team_points(files: Snapshot) -> pd.DataFrame:
    """Return each team's points in each month."""
    return _monthly_points(files, "constructorId")


def race_times(files: Snapshot) -> pd.DataFrame:
    """Return each race's best qualifying lap and winning margin, blank until it is run."""
    rows = []
    for folder, race in _races(files):
        qualifiers = _results(files, f"{folder}/qualifying-results.yml")
        finishers = _results(files, f"{folder}/race-results.yml")
        rows.append(
            {
                "date": str(race["date"]),
                "qualifying": _seconds(qualifiers[0].get("q3")) if qualifiers else None,
                "margin": _seconds(finishers[1].get("gap")) if finishers else None,
                "fact": f"The race of {race['date'].day} {race['date']:%B %Y} is listed as "
                f"{_title(race['grandPrixId'])}, on a lap of {race['courseLength']} km.",
            }
        )
    return pd.DataFrame(rows).assign(from_file=FILES)


def _monthly_points(files: Snapshot, competitor: str) -> pd.DataFrame:
    """Return points by month, with the month's races as its fact. An unfinished month is blank."""
    races, scores = [], []
    for folder, race in _races(files):
        month = pd.Timestamp(race["date"]) + pd.offsets.MonthEnd(0)
        finishers = _results(files, f"{folder}/race-results.yml")
        races.append((month, _title(race["grandPrixId"]), bool(finishers)))
        scores += [(month, _title(car[competitor]), car.get("points") or 0) for car in finishers]
    months = pd.DataFrame(races, columns=["date", "race", "is_run"]).groupby("date")
    is_finished = months["is_run"].all()
    table = pd.DataFrame(scores, columns=["date", "item", "value"])
    points = table.pivot_table("value", "date", "item", aggfunc="sum").reindex(is_finished.index)
    # Whoever stops racing scores zero, so that being asked about says nothing of their future.
    has_raced = points.groupby(pd.DatetimeIndex(points.index).year).ffill().notna()
    points = points.fillna(0).where(has_raced).where(is_finished, axis=0)
    facts = {
        month: f"The calendar for {month:%B %Y} has {len(names)} "
        f"{'race' if len(names) == 1 else 'races'}: {', '.join(names)}."
        for month, names in months["race"]
    }
    rows = points.reset_index().melt("date")
    return rows.assign(fact=rows["date"].map(facts), from_file=FILES)


def _races(files: Snapshot) -> Iterator[tuple[str, dict[str, Any]]]:
    for name in files.names("*/*/race.yml"):
        yield name.removesuffix("/race.yml"), yaml.load(files.open(name), yaml.CSafeLoader)


def _results(files: Snapshot, name: str) -> list[dict[str, Any]]:
    """Return the cars in order, or none if the session is still to come."""
    if name not in files.names():
        return []
    return list(yaml.load(files.open(name), yaml.CSafeLoader) or [])


def _title(identifier: str) -> str:
    words = identifier.replace("-", " ").title()
    return SPELLINGS.get(words, words)


def _seconds(written: str | float | None) -> float | None:
    """Read a time such as "1:15.096" or "+0.895". A gap in laps is no time."""
    if written is None or "lap" in str(written):
        return None
    minutes, _, seconds = str(written).removeprefix("+").rpartition(":")
    return 60 * int(minutes or 0) + float(seconds)
