"""Draws the chart of a model's recall by month."""

from pathlib import Path

import altair as alt
import vl_convert

from quantsight_tasks.files.writing import atomic_write
from quantsight_tasks.recall.months import CHANCE_CLOSER, last_known_month
from quantsight_tasks.recall.running import RecallResult

KNOWN, NOT_SHOWN = "Clearly known", "No clear memory"
COLOURS = ("#0072B2", "#BBBBBB")


def write_chart(result: RecallResult, path: Path) -> None:
    """Write an SVG file with a bar for each month, and a line at what guessing can reach."""
    rows = [
        {"month": month.month, "share": month.share, "verdict": KNOWN if month.known else NOT_SHOWN}
        for month in result.months
    ]
    months = alt.Scale(domain=[month.month for month in result.months])
    share = alt.Y(
        "share:Q",
        title="Answers closer than the previous month's figure",
        scale=alt.Scale(domain=[0, 1]),
        axis=alt.Axis(format="%"),
    )
    bars = (
        alt.Chart(alt.InlineData(rows))
        .mark_bar()
        .encode(
            alt.X("month:O", title=None, scale=months, axis=alt.Axis(labelAngle=-45)),
            share,
            alt.Color(
                "verdict:N", title=None, scale=alt.Scale(domain=[KNOWN, NOT_SHOWN], range=COLOURS)
            ),
        )
    )
    chance = alt.Chart(alt.InlineData([{"share": CHANCE_CLOSER}])).mark_rule(strokeDash=[4, 4])
    title = alt.Title(
        f"Last month that {result.model} clearly knows: "
        f"{last_known_month(result.months) or 'none'}",
        subtitle="Guessing reaches the dashed line. A low bar proves little.",
    )
    chart = (bars + chance.encode(share)).properties(title=title, width=560, height=280)
    with atomic_write(path) as temporary:
        temporary.write_text(vl_convert.vegalite_to_svg(chart.to_dict()), encoding="utf-8")
