import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot

COUNTS = ["Males", "Females", "Total"]


def census_totals(files: Snapshot) -> pd.DataFrame:
    """Return the totals of each day's census, unless they are blank or don't add up."""
    rows = [
        {**row, "date": census["census_date"]}
        for census in map(files.json, files.names("*.json"))
        for row in census["facilities"].get("total_population", [])
        if row.get("") == "Total"
    ]
    table = pd.DataFrame(rows, columns=["date", *COUNTS])
    table[COUNTS] = table[COUNTS].apply(pd.to_numeric, errors="coerce")
    adds_up = table["Males"] + table["Females"] == table["Total"]
    return table[adds_up & (table["Total"] > 0)].assign(from_file="*.json")
