import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot


def daily_views(files: Snapshot) -> dict[str, pd.DataFrame]:
    """Return Wikimedia's reply as a table of days and views."""
    items = pd.DataFrame(files.json("views.json")["items"])
    days = pd.to_datetime(items["timestamp"], format="%Y%m%d%H")
    return {"wikipedia_pageviews.csv": pd.DataFrame({"date": days, "pageviews": items["views"]})}
