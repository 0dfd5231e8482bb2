import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot

COLUMNS = ["agency_full", "crime_type", "Date_Through", "YTD"]
MIN_POPULATION = 500_000


def stack_releases(files: Snapshot) -> dict[str, pd.DataFrame]:
    """Return the large areas of every release of the year-to-date table, with the release's day."""
    releases = []
    for name in files.names("full_table_data_*.csv"):
        table = files.csv(name)
        if "population" in table:
            day = name.removeprefix("full_table_data_").removesuffix(".csv")
            large = table[pd.to_numeric(table["population"], errors="coerce") >= MIN_POPULATION]
            releases.append(large[COLUMNS].assign(commit_date=day))
    return {"ytd_by_release.csv": pd.concat(releases)}
