import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot

# The city often leaves one list up over a weekend.
MAX_DAYS_OLD = 3


def list_counts(files: Snapshot) -> pd.DataFrame:
    """Return the number of people on each list.

    A list holds no date, so its last admission shows whether it belongs to its file's day.
    """
    rows = []
    for name in files.names("*.csv"):
        day = pd.Timestamp(name.removesuffix(".csv"))
        people = files.csv(name, dtype=str).rename(columns=str.lower)
        age = day - pd.to_datetime(people["admitted_dt"]).max().normalize()
        if 0 <= age.days <= MAX_DAYS_OLD:
            rows.append(
                {
                    "date": day,
                    "everyone": len(people),
                    "women": people["gender"].eq("F").sum(),
                    "city_sentenced": people["inmate_status_code"].eq("CS").sum(),
                }
            )
    table = pd.DataFrame(rows, columns=["date", "everyone", "women", "city_sentenced"])
    return table.assign(from_file="*.csv")
