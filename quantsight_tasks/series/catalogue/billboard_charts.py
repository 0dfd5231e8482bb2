import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot

CHARTS = ("hot-100", "billboard-200")
# A chart's date is a Saturday, this long after the Thursday that ends the week it covers.
CHART_DELAY = pd.Timedelta(days=9)
MONTHS_AHEAD = 14


def stacked_charts(files: Snapshot) -> dict[str, pd.DataFrame]:
    """Return one table for each chart, from the repository's file for each week."""
    patterns = {f"{chart}.csv": f"{chart}/*.csv" for chart in CHARTS}
    return {
        name: pd.concat(map(files.csv, files.names(pattern))).assign(from_file=pattern)
        for name, pattern in patterns.items()
    }


def weekly_counts(files: Snapshot) -> pd.DataFrame:
    """Return a summary of each chart, dated by the last day of its tracking week."""
    entries = pd.concat(files.csv(f"{chart}.csv").assign(chart=chart) for chart in CHARTS)
    weeks = entries["wks_on_chart"]
    entries = entries.assign(
        date=pd.to_datetime(entries["chart_week"]) - CHART_DELAY,
        debuts=weeks == 1,
        over_20_weeks=weeks > 20,
        over_52_weeks=weeks > 52,
        top_ten_weeks=weeks.where(entries["current_week"] <= 10),
    )
    counts = dict.fromkeys(["debuts", "over_20_weeks", "over_52_weeks"], "sum")
    rows = entries.groupby(["chart", "date"]).agg(counts | {"top_ten_weeks": "mean"}).reset_index()
    return rows.assign(from_file=rows["chart"] + ".csv")


def monthly_debuts(files: Snapshot) -> pd.DataFrame:
    """Return the debuts of each whole month, and how many tracking weeks start in each month."""
    debuts = weekly_counts(files).pivot(index="date", columns="chart", values="debuts")
    debuts.index = pd.DatetimeIndex(debuts.index) - pd.Timedelta(days=6)
    first = debuts.index.min().replace(day=1)
    last = debuts.index.max() + pd.offsets.MonthEnd(MONTHS_AHEAD)
    months = debuts.reindex(pd.date_range(first, last, freq="W-FRI")).resample("MS")
    weeks = months.size()
    totals = months.sum().where(months.count().eq(weeks, axis=0))
    facts = [f"{count} tracking weeks start in {month:%B %Y}." for month, count in weeks.items()]
    totals = totals.assign(fact=facts).rename_axis("date").reset_index()
    rows = totals.melt(["date", "fact"], var_name="chart")
    return rows.assign(from_file=rows["chart"] + ".csv")
