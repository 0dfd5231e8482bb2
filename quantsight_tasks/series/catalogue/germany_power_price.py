import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot


def whole_days(files: Snapshot) -> pd.DataFrame:
    """Return the prices of each German day that has one for each hour or quarter-hour."""
    reply = files.json("prices.json")
    times = pd.to_datetime(reply["unix_seconds"], unit="s", utc=True).tz_convert("Europe/Berlin")
    rows = pd.DataFrame({"date": times.date, "time": times, "value": reply["price"]})
    return rows.dropna().groupby("date").filter(_is_whole)


def _is_whole(day: pd.DataFrame) -> bool:
    midnight = day["time"].iloc[0].normalize()
    following = midnight + pd.DateOffset(days=1)
    return any(
        list(day["time"]) == list(pd.date_range(midnight, following, freq=step, inclusive="left"))
        for step in ("h", "15min")
    )
