import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot

RATES = ["overall_absence_perc", "unauthorised_absence_perc", "illness_perc"]
# Releases are two weeks apart, so another may follow one made before this day of a month.
FIRST_DAY_OF_LAST_RELEASE = 18
MONTHS_AHEAD = 14


def month_end_releases(files: Snapshot) -> pd.DataFrame:
    """Return the rates in each month's last release, and what the release of each month covers.

    A release holds no date, so its file's name gives it.
    """
    days = {pd.Timestamp(name[-14:-4]): name for name in files.names("EES_ytd_data_*.csv")}
    releases = {day.replace(day=1): name for day, name in sorted(days.items())}
    if max(days).day < FIRST_DAY_OF_LAST_RELEASE:
        releases.popitem()
    rates = pd.concat(_rates(files, name).assign(date=month) for month, name in releases.items())
    months = pd.date_range(min(releases), max(days) + pd.DateOffset(months=MONTHS_AHEAD), freq="MS")
    facts = pd.DataFrame({"date": months, "fact": [_coverage(month) for month in months]})
    series = rates[["place", "education_phase"]].drop_duplicates()
    return series.merge(facts, how="cross").merge(rates, how="left")


def _rates(files: Snapshot, name: str) -> pd.DataFrame:
    table = files.csv(name, dtype=str).rename(columns={"school_type": "education_phase"})
    table = table[table["geographic_level"].isin(["National", "Regional"])]
    place = table["region_name"].where(table["geographic_level"] == "Regional", "England")
    return table[["education_phase", *RATES]].assign(place=place)


def _coverage(month: pd.Timestamp) -> str:
    first_year = month.year if month.month >= 9 else month.year - 1
    school_year = f"the {first_year}/{(first_year + 1) % 100} school year"
    if month.month == 8:
        return f"The release of {month:%B %Y} covers the whole of {school_year}."
    return (
        f"The last release of {month:%B %Y} covers {school_year} from September {first_year} "
        "to about two weeks before the release."
    )
