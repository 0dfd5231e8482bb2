"""Says what was understood of a user's table."""

import numpy as np
import pandas as pd

from quantsight_tasks.progress import say
from quantsight_tasks.replies.numbers import format_number
from quantsight_tasks.series.calendars import WEEK_DATED
from quantsight_tasks.series.declaration import Measure
from quantsight_tasks.series.loose_cells import FLAG
from quantsight_tasks.series.periodic import rounded

SERIES_SHOWN = 8


def describe(
    rows: pd.DataFrame, shown: pd.DataFrame, measure: Measure, is_one_cluster: bool
) -> None:
    """Print the period, the series, the first and last of the `shown` rows, and the rest."""
    series = [", ".join(names) for names in rows[measure.labels].drop_duplicates().to_numpy()]
    names = "; ".join(series[:SERIES_SHOWN] + ["..."] * (len(series) > SERIES_SHOWN))
    together = ". They are one cluster, since one is their total" if is_one_cluster else ""
    lines = {
        "Period": measure.period,
        "Series": f"{len(series):,} ({names}){together}" if measure.labels else "1",
    }
    if measure.when == WEEK_DATED:
        lines["Period"] += (
            ", whose date may open or close it, so each figure is known six days later. "
            "Give --dated-by to say which"
        )
    ordered = shown.sort_values(["end", *shown.columns.intersection(["release"])])
    for which, place in {"First figure": 0, "Last figure": -1}.items() if len(shown) else ():
        row = ordered.iloc[place]
        end = row["end"].date()
        days = " to ".join(dict.fromkeys(map(str, [measure.calendar.start(end), end])))
        if measure.when == WEEK_DATED:
            days = f"the week dated {end}"
        lines[which] = ", ".join(
            [f"{format_number(row['value'])} for {days}", *row[measure.labels]]
        )
    changed = (~np.isclose(rounded(shown["value"], measure.step), shown["value"])).sum()
    lines["Rounded to"] = format_number(measure.step) + (
        f", which changes {changed:,} figures" if changed else ""
    )
    if flagged := (rows[FLAG] != "").sum():
        lines["Read without their flags"] = f"{flagged:,} figures"
    lines["Left out"] = left_out(rows)
    for name, text in lines.items():
        say(f"  {name}: {text}")


def left_out(rows: pd.DataFrame) -> str:
    """Return in words the rows that were left out, by their reasons."""
    reasons = (
        f"{count:,} row{'s' * (count > 1)} with {why} (the first is {place.rpartition(', ')[2]})"
        for why, (count, place) in rows.attrs.get("left_out", {}).items()
    )
    return "; ".join(reasons) or "no rows"
