"""The report's charts. Each is a function of one table."""

from collections.abc import Sequence
from itertools import cycle, islice
from typing import Any

import altair as alt
import pandas as pd

from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.breakdowns import ALL_MODELS
from quantsight_tasks.analysis.display import HEADINGS, SHARES, as_text
from quantsight_tasks.questions.record import MAGNITUDES

Chart = Any

# Okabe and Ito's colours, which stay apart for colour-blind readers. Shapes repeat the message.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#333333")
SHAPES = ("circle", "square", "triangle-up", "diamond", "cross")
WIDTH = 560
ROW_HEIGHT = 26
# Given no precision, Vega takes one from the tick step, and prints 0.1 as 0 or 10 as 1e+1.
TICKS = ",.6~r"


def styled(chart: Chart) -> dict[str, Any]:
    spec: dict[str, Any] = (
        chart.configure(font="system-ui, sans-serif", background="white")
        .configure_axis(labelFontSize=12, titleFontSize=12, labelLimit=320, gridColor="#e8e8e8")
        .configure_legend(labelFontSize=12, labelLimit=320, symbolLimit=0, symbolOpacity=1)
        .configure_header(labelFontSize=12, labelLimit=200)
        .configure_view(stroke=None)
        .to_dict()
    )
    return spec


def coverage_against_target(table: pd.DataFrame, board: Board) -> Chart:
    return _dots(table, "coverage", WIDTH) + _rule(x=board.confidence)


def skill(table: pd.DataFrame, board: Board) -> Chart:
    return _dots(table, "skill", WIDTH) + _rule(x=0)


def coverage_against_mlis(table: pd.DataFrame, board: Board) -> Chart:
    colour, shape = _key(table, "name", "right")
    base = _base(table, ["name", "coverage", "mlis"]).encode(colour)
    x, y = _axis(alt.X, "mlis"), _axis(alt.Y, "coverage")
    bars = base.mark_rule(opacity=0.35)
    return alt.layer(
        bars.encode(x=_axis(alt.X, "mlis", "_low"), x2="mlis_high", y=y),
        bars.encode(x=x, y=_axis(alt.Y, "coverage", "_low"), y2="coverage_high"),
        base.mark_point(filled=True, size=130, opacity=1).encode(x, y, shape),
        _rule(y=board.confidence),
    ).properties(width=WIDTH, height=340)


def score_parts(table: pd.DataFrame, board: Board) -> Chart:
    parts = ["width", "too_low", "too_high", "no_answer"]
    text = as_text(table, parts)
    long = pd.concat(
        table[["name"]].assign(
            part=HEADINGS[part], order=n, value=table[part], text=text[HEADINGS[part]]
        )
        for n, part in enumerate(parts)
    )
    bars = alt.Chart(long).mark_bar(stroke="white", height=ROW_HEIGHT - 8)
    bars = bars.encode(
        x=alt.X("value:Q", title="MLIS"),
        y=_names(table),
        color=_key(long, "part")[0],
        order="order:Q",
        tooltip=[
            alt.Tooltip(c, title=t)
            for c, t in [("name", "Model"), ("part", "Part"), ("text", "Adds")]
        ],
    )
    total = alt.Chart(table[["name", "mlis_low", "mlis_high"]]).mark_rule()
    total = total.encode(x="mlis_low:Q", x2="mlis_high", y=_names(table))
    return (bars + total).properties(width=WIDTH, height=alt.Step(ROW_HEIGHT))


def width_and_error(table: pd.DataFrame, board: Board) -> Chart:
    scale = alt.Scale(type="symlog", constant=0.01)
    ticks = alt.Axis(
        values=[0, *(10.0**power for power in range(-2, 13))], format=TICKS, labelOverlap=True
    )
    x, y, y_low = (
        channel(f"{column}{end}:Q", title=HEADINGS[column], scale=scale, axis=ticks)
        for channel, column, end in [
            (alt.X, "relative_width", ""),
            (alt.Y, "relative_error", ""),
            (alt.Y, "relative_error", "_low"),
        ]
    )
    base = _base(table, ["name", "questions", "relative_width", "relative_error"]).encode(x=x)
    layers = _line(base, y, y_low, "relative_error_high")
    facet = alt.Facet("name:N", title=None, sort=list(board.rows["name"].unique()))
    return layers.properties(width=200, height=170).facet(facet, columns=4)


def iterations(table: pd.DataFrame, board: Board) -> Chart:
    pooled = table[table["name"] == ALL_MODELS]
    base = _base(pooled, ["iterations", "questions", "coverage", "mlis"])
    base = base.encode(x=alt.X("iterations:O", title="Iterations", axis=alt.Axis(labelAngle=0)))
    coverage, mlis = (
        _line(
            base, _axis(alt.Y, column), _axis(alt.Y, column, "_low"), f"{column}_high"
        ).properties(width=340, height=220)
        for column in ("coverage", "mlis")
    )
    return (coverage + _rule(y=board.confidence)) | mlis


def heat_map(table: pd.DataFrame, board: Board, column: str) -> Chart:
    """Darker is worse in both maps."""
    is_share = column in SHARES
    low, high = (0, 1) if is_share else (0, max(table[column].max(), 1e-9))
    darkness = (high - table[column] if is_share else table[column]) / high
    base = _base(table.assign(is_dark=darkness > 0.55), ["name", "magnitude", "questions", column])
    axis = alt.Axis(labelAngle=0, orient="top")
    base = base.encode(
        x=alt.X(
            "magnitude:N", title="Size of the truth", axis=axis, scale=alt.Scale(domain=MAGNITUDES)
        ),
        y=_names(table),
    )
    spelling = ".0%" if is_share else ".2f"
    colour = alt.Color(
        f"{column}:Q",
        title=HEADINGS[column],
        scale=alt.Scale(scheme="blues", domain=[low, high], reverse=is_share),
        legend=None,
    )
    labels = base.mark_text(fontSize=12).encode(
        text=alt.Text(f"{column}:Q", format=spelling),
        color=alt.condition("datum.is_dark", alt.value("white"), alt.value("black")),
    )
    cells = base.mark_rect(stroke="white").encode(color=colour)
    return (cells + labels).properties(width=WIDTH, height=alt.Step(ROW_HEIGHT + 4))


def ablation(table: pd.DataFrame, board: Board, varied: str) -> Chart:
    columns = [column for column in ("coverage", "width", "mlis") if column in table]
    panels = [
        _dots(table, column, 660 // len(columns), varied, with_names=column == "coverage")
        for column in columns
    ]
    for target in table["confidence"].unique():
        panels[0] += _rule(x=target)
    return alt.hconcat(*panels, spacing=30)


def _dots(
    table: pd.DataFrame, column: str, width: int, varied: str | None = None, with_names: bool = True
) -> Chart:
    """A row for each model, with a dot on its 95% interval."""
    base = _base(table, ["name", *filter(None, [varied]), "questions", column])
    base = base.encode(y=_names(table) if with_names else _names(table).axis(None))
    step, shapes = alt.Step(ROW_HEIGHT), []
    if varied:
        offset = alt.YOffset(f"{varied}:N", sort=list(table[varied].unique()))
        colour, *shapes = _key(table, varied)
        base, step = base.encode(offset, colour), alt.Step(13)
    bars = base.mark_rule(color=COLOURS[0], strokeWidth=2)
    dots = base.mark_point(color=COLOURS[0], filled=True, size=90, opacity=1)
    return alt.layer(
        bars.encode(x=_axis(alt.X, column, "_low"), x2=f"{column}_high"),
        dots.encode(*shapes, x=_axis(alt.X, column)),
    ).properties(width=width, height=step)


def _line(base: Chart, y: Any, y_low: Any, y_high: str) -> Chart:
    dots = alt.OverlayMarkDef(color=COLOURS[0], size=60)
    bars = base.mark_rule(color=COLOURS[0]).encode(y=y_low, y2=y_high)
    return bars + base.mark_line(color=COLOURS[0], point=dots).encode(y=y)


def _base(table: pd.DataFrame, tooltip: Sequence[str]) -> Chart:
    text = as_text(table, tooltip)
    data = table.assign(**{f"tip_{n}": text[heading] for n, heading in enumerate(text)})
    tips = [alt.Tooltip(f"tip_{n}:N", title=heading) for n, heading in enumerate(text.columns)]
    return alt.Chart(data).encode(tooltip=tips)


def _axis(channel: Any, column: str, end: str = "") -> Any:
    axis = alt.Axis(format="~%" if column in SHARES else TICKS, tickCount=6)
    scale = alt.Scale(zero=False, nice=False, padding=14)
    return channel(f"{column}{end}:Q", title=HEADINGS[column], axis=axis, scale=scale)


def _names(table: pd.DataFrame) -> Any:
    return alt.Y("name:N", title=None, scale=alt.Scale(domain=list(table["name"].unique())))


def _key(table: pd.DataFrame, column: str, legend: Any = "top") -> list[Any]:
    """A colour and a shape for each value. A shape on a line would draw a dot at its start."""
    values = list(table[column].unique())
    return [
        channel(
            f"{column}:N",
            scale=alt.Scale(domain=values, range=list(islice(cycle(choices), len(values)))),
            legend=alt.Legend(title=None, orient=legend),
        )
        for channel, choices in [(alt.Color, COLOURS), (alt.Shape, SHAPES)]
    ]


def _rule(**position: float) -> Chart:
    line = alt.Chart(pd.DataFrame([position])).mark_rule(strokeDash=[5, 4], color="#555")
    return line.encode(**{axis: f"{axis}:Q" for axis in position})
