import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot


def shares_by_release(files: Snapshot) -> dict[str, pd.DataFrame]:
    """Return each browser's share, summed over its versions, in every release of the table."""
    rows = [
        {
            "commit_date": name.removeprefix("alt-ww_").removesuffix(".json"),
            "month": release["month"],
            "browser": browser,
            "share_pct": sum(filter(None, versions.values())),
        }
        for name in files.names("alt-ww_*.json")
        for release in [files.json(name)]
        for browser, versions in release["data"].items()
    ]
    return {"worldwide_by_release.csv": pd.DataFrame(rows)}
