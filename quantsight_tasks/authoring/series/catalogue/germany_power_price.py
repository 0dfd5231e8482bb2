"""Prepares the files of the source that `germany-power-price.toml` declares."""

import pandas as pd

from quantsight_tasks.authoring.series.snapshot import Snapshot


def whole_days(files: Snapshot) -> pd.DataFrame:
    """Return the prices of each German day that has them from its first hour to its last."""
    reply = files.json("prices.json")
    times = pd.to_datetime(reply["unix_seconds"], unit="s", utc=True).tz_convert("Europe/Berlin")
    rows = pd.DataFrame({"date": times.date, "hour": times.hour, "value": reply["price"]})
    return rows.groupby("date").filter(
        lambda day: day["value"].notna().all() and {0, 23} <= set(day["hour"])
    )
