"""Draws the report's charts. Each is a function of one table and the layout that it must fit.

One that would be a single dot is None, since its table says as much.
"""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

import altair as alt
import pandas as pd
import vl_convert

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.display import as_text, heading, rows_of
from quantsight_tasks.analysis.statistics import score_shown
from quantsight_tasks.scores import MAGNITUDES

Chart = Any

MAX_DOMAINS = 8
ALL_MODELS = "All models"
# A heat map leaves a cell unshaded below this, where one miss moves coverage by over five points.
FEW_QUESTIONS = 20
# The page's style sheet swaps these for a dark theme, and finds them by their exact spelling.
_BACKGROUND, _INK, _FAINT, _GRID, _ACCENT = "#ffffff", "#1b1f24", "#57606a", "#e3e7eb", "#0072b2"
# Okabe and Ito's colours, which stay apart for colour-blind readers. Shapes repeat the message.
_PALETTE = (_ACCENT, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", _INK)
MAX_LINES = len(_PALETTE)
_SHAPES = ("circle", "square", "triangle-up", "diamond", "cross")
_FONT = "Arial, Helvetica, sans-serif"
# Text is laid out larger than it is drawn, so that none is clipped in a reader's wider font.
_LAID_OUT_SIZE, _DRAWN_SIZE = 14, 12
_LINE_HEIGHT = 14
# Given no precision, Vega takes one from the tick step, and prints 0.1 as 0 or 10 as 1e+1.
_TICKS = ",.6~r"
# Vega draws a list of strings as lines of text.
_AS_LINES = "split(datum.label, '\\n')"
_UNDRAWABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_CENTRED = f"{-_LINE_HEIGHT / 2} * (length({_AS_LINES}) - 1)"
_LABELS = {"labelFontSize": _LAID_OUT_SIZE, "labelColor": _INK, "labelLimit": 0}
_STYLE = {
    "font": _FONT,
    "background": _BACKGROUND,
    "padding": 6,
    "view": {"stroke": None},
    "title": {
        "anchor": "start", "offset": 12, "color": _INK, "fontSize": 15,
        "subtitleColor": _FAINT, "subtitleFontSize": _LAID_OUT_SIZE, "subtitleLineHeight": 15,
    },
    "axis": {
        **_LABELS,
        "labelLineHeight": _LINE_HEIGHT, "titleFontSize": _LAID_OUT_SIZE, "titleColor": _INK,
        "gridColor": _GRID, "domainColor": _FAINT, "tickColor": _FAINT, "maxExtent": 400,
    },
    "legend": _LABELS | {"symbolLimit": 0, "symbolOpacity": 1, "rowPadding": 4},
    "header": _LABELS | {"labelFontWeight": "bold", "labelLineHeight": _LINE_HEIGHT},
}  # fmt: skip
_NAME_LABEL = f"{col.NAME}_label"


@dataclass(frozen=True)
class ChartLayout:
    """Says how much room a chart has, and what coverage its runs aimed at.

    Attributes:
        target: The board's confidence level.
        is_narrow: Whether the chart is for a phone, where panels go one below another.
    """

    target: float
    is_narrow: bool = False

    @property
    def plot_width(self) -> int:
        """Return the width in pixels that is left beside the names."""
        return 205 if self.is_narrow else 520

    @property
    def name_characters(self) -> int:
        """Return how many characters fit on one line of a model's name."""
        return 19 if self.is_narrow else 38

    @property
    def line_characters(self) -> int:
        """Return how many characters fit on one line of the caption."""
        return 52 if self.is_narrow else 115


def as_svg(chart: Chart, title: str, caption: Sequence[str], layout: ChartLayout) -> str:
    """Return the chart as SVG text, styled and under its title and caption."""
    lines = [line for text in caption for line in textwrap.wrap(text, layout.line_characters)]
    spec = chart.properties(title=alt.Title(title, subtitle=lines)).to_dict(validate=False)
    svg = vl_convert.vegalite_to_svg(_drawable(spec) | {"config": _STYLE})
    return svg.replace(f'font-size="{_LAID_OUT_SIZE}px"', f'font-size="{_DRAWN_SIZE}px"')


def coverage_against_target(table: pd.DataFrame, layout: ChartLayout) -> Chart | None:
    """Return a dot for each run's coverage, with a line at the target."""
    if len(table) < 2:
        return None
    return _dots(table, layout, col.COVERAGE) + _target_line("x", layout.target)


def skill(table: pd.DataFrame, layout: ChartLayout) -> Chart | None:
    """Return a dot for each run's skill, with a line where it equals the baseline."""
    if table[col.SKILL].count() < 2:
        return None
    return _dots(table, layout, col.SKILL) + _dashed_line("Level with the baseline", x=0)


def coverage_against_score(table: pd.DataFrame, layout: ChartLayout) -> Chart | None:
    """Return a scatter plot of the runs' coverage against the score that ranks them."""
    if len(table) < 2:
        return None
    points = _scatter(table, layout, score_shown(table).column, col.COVERAGE)
    return points + _target_line("y", layout.target)


def score_against_cost(table: pd.DataFrame, layout: ChartLayout) -> Chart | None:
    """Return a scatter plot of score against cost, for the runs whose cost is known."""
    priced = table.dropna(subset=[col.COST_PER_1000, col.MLIS])
    if len(priced) < 2 or not priced[col.COST].any():
        return None
    return _scatter(priced, layout, col.COST_PER_1000, score_shown(priced).column)


def score_parts(table: pd.DataFrame, layout: ChartLayout) -> Chart | None:
    """Return a bar for each run's score, stacked from its width and its penalties."""
    table, score = _with_labels(table, layout.name_characters), score_shown(table).column
    parts = table.filter([col.WIDTH, col.SPREAD, col.TOO_LOW, col.TOO_HIGH, col.NO_ANSWER])
    if not table[score].any():
        return None
    long = pd.concat(
        table[[col.NAME, _NAME_LABEL]]
        .assign(order=order, **{col.PART: heading(part)})
        .join(table[part].rename(col.ADDS))
        for order, part in enumerate(parts.columns)
    )
    colour, _ = _colour_and_shape(long, col.PART, 2 if layout.is_narrow else 4)
    # A part that adds nothing leaves the key, and the others keep their colours.
    colour["legend"].values = [heading(part) for part in parts.columns if parts[part].any()]
    bars = _marks_of(long, [col.NAME, col.PART, col.ADDS]).mark_bar(stroke=_BACKGROUND, height=16)
    x = alt.X(f"{col.ADDS}:Q", title=heading(score), axis=alt.Axis(format=_TICKS, tickCount=5))
    total = _marks_of(table, [col.NAME, score]).mark_rule(color=_INK)
    return alt.layer(
        bars.encode(x, _name_axis(table), colour, order="order:Q"),
        total.encode(x=f"{col.low(score)}:Q", x2=col.high(score), y=_name_axis(table)),
    ).properties(width=layout.plot_width, height=_rows_height(table))


def width_and_error(table: pd.DataFrame, layout: ChartLayout) -> Chart | None:
    """Return a panel for each run, with its error against its width."""
    if table[col.NAME].is_unique:
        return None
    table = _with_labels(table, 17 if layout.is_narrow else 21)
    marks = _marks_of(table, [col.NAME, col.QUESTIONS, col.WIDTH_TO_SIZE, col.LOG_ERROR])
    x = _number_axis(alt.X, col.WIDTH_TO_SIZE)
    y, y_low = (_number_axis(alt.Y, col.LOG_ERROR, end) for end in ("", "_low"))
    panel = _line(marks.encode(x=x), y, y_low, col.high(col.LOG_ERROR))
    return _run_panels(panel, table, layout)


def calibration(table: pd.DataFrame, layout: ChartLayout) -> Chart:
    """Return a panel for each run, with its coverage at each level beside the diagonal."""
    table = _with_labels(table, 17 if layout.is_narrow else 21)
    levels = list(table[col.CONFIDENCE].unique())
    axis = alt.Axis(values=levels, labelExpr="datum.value * 100", labelOverlap="greedy")
    scale = alt.Scale(domain=[0.45, 1], nice=False)
    marks = _marks_of(table, [col.NAME, col.LEVEL, col.COVERAGE]).encode(
        x=alt.X(f"{col.CONFIDENCE}:Q", title="Level, %", axis=axis, scale=scale)
    )
    y, y_low = (_number_axis(alt.Y, col.COVERAGE, end) for end in ("", "_low"))
    diagonal = marks.mark_line(strokeDash=[5, 4], color=_FAINT, aria=False).encode(
        y=alt.Y(f"{col.CONFIDENCE}:Q", title=heading(col.COVERAGE))
    )
    return _run_panels(diagonal + _line(marks, y, y_low, col.high(col.COVERAGE)), table, layout)


def truth_bands(table: pd.DataFrame, layout: ChartLayout) -> Chart:
    """Return a histogram for each run, in which a bar's area is its band's share of the truths."""
    table = _with_labels(table, 17 if layout.is_narrow else 21)
    table = table.assign(height=table[col.SHARE] / table[col.EXPECTED_SHARE], ground=0, even=1)
    marks = _marks_of(table, [col.NAME, col.BAND, col.SHARE, col.EXPECTED_SHARE])
    axis = alt.Axis(values=[0, 0.25, 0.5, 0.75, 1], labelExpr="datum.value * 100", grid=False)
    x = alt.X(f"{col.FROM_LEVEL}:Q", title="Percentile", axis=axis)
    height = alt.Y("height:Q", title="Seen ÷ expected", axis=alt.Axis(format=_TICKS, tickCount=4))
    bars = marks.mark_rect(color=_ACCENT, stroke=_BACKGROUND, strokeWidth=0.5)
    even = marks.mark_rule(strokeDash=[5, 4], color=_INK, aria=False).encode(y="even:Q")
    return _run_panels(bars.encode(x, height, x2=col.TO_LEVEL, y2="ground") + even, table, layout)


def iterations(table: pd.DataFrame, layout: ChartLayout) -> Chart | None:
    """Return the coverage and the score of all models together, by number of iterations."""
    pooled, shown = table[table[col.NAME] == ALL_MODELS], [col.COVERAGE, score_shown(table).column]
    if len(pooled) < 2:
        return None
    marks = _marks_of(pooled, [col.ITERATIONS, col.QUESTIONS, *shown])
    marks = marks.encode(
        x=alt.X(f"{col.ITERATIONS}:O", title="Iterations", axis=alt.Axis(labelAngle=0))
    )
    coverage, score = (
        _line(
            marks,
            _number_axis(alt.Y, column),
            _number_axis(alt.Y, column, "_low"),
            col.high(column),
        ).properties(width=285, height=180)
        for column in shown
    )
    return _side_by_side([coverage + _target_line("y", layout.target), score], layout)


def by_magnitude(table: pd.DataFrame, layout: ChartLayout, column: str = "") -> Chart | None:
    """Return a heat map of a column, or else the score. Darker is worse, and unsure is unshaded."""
    if len(table) < 2:
        return None
    column = column or score_shown(table).column
    is_share = col.DECLARED[column].format == "share"
    characters = layout.name_characters - 2 if layout.is_narrow else layout.name_characters
    table = _with_labels(table, characters)
    is_sure = (table[col.QUESTIONS] >= FEW_QUESTIONS) & table[col.low(column)].notna()
    worst = max(table[column].where(is_sure, 0).max(), 1e-9)
    darkness = 1 - table[column] if is_share else table[column] / worst
    counts = table[col.QUESTIONS].map((", n = {:,}" if layout.is_narrow else "\nn = {:,}").format)
    table = table.assign(
        darkness=darkness.where(is_sure, 0),
        is_sure=is_sure,
        ink=(darkness > 0.55).map({True: "white", False: "black"}).where(is_sure, _FAINT),
        size=table[col.MAGNITUDE] + counts,
    )
    bands = table.sort_values(col.MAGNITUDE, key=lambda names: names.map(MAGNITUDES.index))
    axis = alt.Axis(labelExpr=_AS_LINES, labelAngle=-90 if layout.is_narrow else 0, orient="top")
    axis.labelPadding = 2 if layout.is_narrow else _LINE_HEIGHT + 2
    sizes = alt.X("size:N", title="Size of the truth", axis=axis, sort=list(bands["size"].unique()))
    marks = _marks_of(table, [col.NAME, col.MAGNITUDE, col.QUESTIONS, column])
    marks = marks.encode(sizes, _name_axis(table))
    shade = alt.Color("darkness:Q", scale=alt.Scale(scheme="blues", domain=[0, 1]), legend=None)
    number_format = ".2~r" if layout.is_narrow else ".3f" if column == col.WIS else ".2f"
    labels = marks.mark_text(
        fontSize=10 if layout.is_narrow else 12,
        fontStyle=alt.ExprRef("datum.is_sure ? 'normal' : 'italic'"),
    ).encode(
        text=alt.Text(f"{column}:Q", format=".0%" if is_share else number_format),
        fill=alt.Fill("ink:N", scale=None),
    )
    cells = marks.mark_rect(stroke=_BACKGROUND, fillOpacity=alt.ExprRef("datum.is_sure ? 1 : 0"))
    width = layout.plot_width + 15 if layout.is_narrow else layout.plot_width
    return (cells.encode(shade) + labels).properties(width=width, height=_rows_height(table, 28))


def by_domain(table: pd.DataFrame, layout: ChartLayout) -> Chart | None:
    """Return a panel for each of the largest domains, all on one scale."""
    if len(table) < 2:
        return None
    table = table[table[col.DOMAIN].isin(table[col.DOMAIN].unique()[:MAX_DOMAINS])]
    table = _with_labels(table, 26, col.DOMAIN)
    width = layout.plot_width if layout.is_narrow else 245
    panel = _dots(table, layout, score_shown(table).column, tooltip=[col.DOMAIN, col.COVERAGE])
    across = 1 if layout.is_narrow else 2
    return _panels(panel.properties(width=width), table, f"{col.DOMAIN}_label", across)


def by_variant(table: pd.DataFrame, layout: ChartLayout, varied: str) -> Chart | None:
    """Return each model's coverage and score, with a colour for each value of `varied`."""
    if len(table) < 2:
        return None
    # Among runs of both kinds, each is shown by the score that ranks it.
    wanted = dict.fromkeys([col.COVERAGE, col.WIDTH, score_shown(table).column, col.WIS])
    columns = [column for column in wanted if column in table and table[column].count()]
    panels = [
        _dots(table, layout, column, varied, has_names=layout.is_narrow or column == col.COVERAGE)
        for column in columns
    ]
    if not layout.is_narrow:
        panels = [panel.properties(width=layout.plot_width // len(panels) - 12) for panel in panels]
    for target in table[col.CONFIDENCE].unique() if col.CONFIDENCE in table else [layout.target]:
        panels[0] += _target_line("x", target)
    return _side_by_side(panels, layout)


def relative_skill(table: pd.DataFrame, layout: ChartLayout) -> Chart | None:
    """Return a dot for each ranked entrant of a league, with a line at the reference."""
    names = {col.ENTRANT: col.NAME, col.RESOLVED: col.QUESTIONS}
    ranked = table.dropna(subset=col.RANK).rename(columns=names)
    if len(ranked) < 2:
        return None
    return _dots(ranked, layout, col.RELATIVE_SKILL) + _dashed_line("The reference", x=1)


def skill_over_time(table: pd.DataFrame, layout: ChartLayout) -> Chart | None:
    """Return a line for each of a league's first entrants, as far as the colours go."""
    table = table[table[col.ENTRANT].isin(table[col.ENTRANT].unique()[:MAX_LINES])]
    if table[col.ENTRANT].is_unique:
        return None
    table = _with_labels(table, 40, col.ENTRANT)
    colour, shape = _colour_and_shape(table, f"{col.ENTRANT}_label", 1 if layout.is_narrow else 2)
    days = sorted(set(table[col.ROUND]))
    ticks = days[:: -(-len(days) // (3 if layout.is_narrow else 6))]
    x = alt.X(f"{col.ROUND}:O", title="Round", axis=alt.Axis(values=ticks, labelAngle=0))
    marks = _marks_of(table, [col.ENTRANT, col.ROUND, col.RELATIVE_SKILL])
    y = _number_axis(alt.Y, col.RELATIVE_SKILL)
    if table[col.RELATIVE_SKILL].max() > 3 * table[col.RELATIVE_SKILL].min():
        y["scale"].type = "log"  # Or one poor entrant would flatten the others' lines.
    marks = marks.encode(x, y, colour)
    points = marks.mark_point(filled=True, opacity=1, size=min(70, 700 / len(days))).encode(shape)
    lines = marks.mark_line(aria=False) + points + _dashed_line("The reference", y=1)
    return lines.properties(width=285 if layout.is_narrow else 680, height=220)


def _dots(
    table: pd.DataFrame,
    layout: ChartLayout,
    column: str,
    varied: str | None = None,
    has_names: bool = True,
    tooltip: Sequence[str] = (),
) -> Chart:
    """Return a row for each model, with a dot on its 95% interval."""
    table = _with_labels(table, layout.name_characters)
    run_columns = [col.NAME, varied] if varied else [col.NAME]
    marks = _marks_of(table, [*run_columns, col.QUESTIONS, column, *tooltip])
    marks = marks.encode(y=_name_axis(table) if has_names else _name_axis(table).axis(None))
    height, shapes = _rows_height(table), []
    if varied:
        values = list(table[varied].unique())
        colour, *shapes = _colour_and_shape(table, varied, 1 if layout.is_narrow else 3)
        marks = marks.encode(alt.YOffset(f"{varied}:N", sort=values), colour)
        height = _rows_height(table, 14 * len(values) + 8)
    bars = marks.mark_rule(color=_ACCENT, strokeWidth=2)
    dots = marks.mark_point(color=_ACCENT, filled=True, size=80, opacity=1)
    return alt.layer(
        bars.encode(x=_number_axis(alt.X, column, "_low"), x2=col.high(column)),
        dots.encode(*shapes, x=_number_axis(alt.X, column)),
    ).properties(width=layout.plot_width, height=height)


def _scatter(table: pd.DataFrame, layout: ChartLayout, x: str, y: str) -> Chart:
    """Return a point for each model, crossed by the intervals that its figures have."""
    table = _with_labels(table, 40)
    colour, shape = _colour_and_shape(table, _NAME_LABEL, 1 if layout.is_narrow else 2)
    marks = _marks_of(table, [col.NAME, x, y]).encode(colour)
    across, up = _number_axis(alt.X, x), _number_axis(alt.Y, y)
    bars = marks.mark_rule(opacity=0.55)
    layers = [bars.encode(across, _number_axis(alt.Y, y, "_low"), y2=col.high(y))]
    if col.low(x) in table:
        layers.append(bars.encode(_number_axis(alt.X, x, "_low"), up, x2=col.high(x)))
    points = marks.mark_point(filled=True, size=130, opacity=1).encode(across, up, shape)
    width, height = (285, 240) if layout.is_narrow else (640, 300)
    return alt.layer(*layers, points).properties(width=width, height=height)


def _line(marks: Chart, y: Any, y_low: Any, y_high: str) -> Chart:
    return alt.layer(
        marks.mark_rule(color=_ACCENT).encode(y=y_low, y2=y_high),
        marks.mark_line(color=_ACCENT, aria=False).encode(y=y),
        marks.mark_point(color=_ACCENT, filled=True, size=60, opacity=1).encode(y=y),
    )


def _run_panels(panel: Chart, table: pd.DataFrame, layout: ChartLayout) -> Chart:
    panel = panel.properties(width=130 if layout.is_narrow else 160, height=130)
    return _panels(panel, table, _NAME_LABEL, 2 if layout.is_narrow else 4)


def _panels(panel: Chart, table: pd.DataFrame, column: str, across: int) -> Chart:
    header = alt.Header(labelExpr=_AS_LINES, labelPadding=4)
    facet = alt.Facet(f"{column}:N", title=None, sort=list(table[column].unique()), header=header)
    # A shared axis would be drawn under the empty places of the last row too.
    return panel.facet(facet, columns=across, spacing=18).resolve_axis(x="independent")


def _side_by_side(panels: Sequence[Chart], layout: ChartLayout) -> Chart:
    return (alt.vconcat if layout.is_narrow else alt.hconcat)(*panels, spacing=24)


def _with_labels(table: pd.DataFrame, width: int, column: str = col.NAME) -> pd.DataFrame:
    """Add `<column>_label`, which is the column broken into lines."""
    return table.assign(**{f"{column}_label": [_wrapped(text, width) for text in table[column]]})


def _wrapped(text: str, width: int) -> str:
    """Break a name into lines, after a space or a sign where possible. Nothing is cut.

    >>> _wrapped("together/meta-llama/Llama-4-Scout", 20)
    'together/meta-llama/\\nLlama-4-Scout'
    """
    lines = [""]
    for piece in re.findall(rf"[^ /_-]{{1,{width - 1}}}[ /_-]?|[ /_-]", text):
        if len(lines[-1] + piece.rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return "\n".join(lines)


def _marks_of(table: pd.DataFrame, tooltip: Sequence[str]) -> Chart:
    """Start a chart whose marks each describe themselves with the columns in `tooltip`."""
    tips = [
        "\n".join(f"{title}: {text}" for title, text in row.items())
        for row in rows_of(as_text(table, tooltip))
    ]
    return alt.Chart(table.assign(tip=tips)).encode(description="tip:N")


def _number_axis(channel: Any, column: str, end: str = "") -> Any:
    """Return an x or y encoding of a figure, or of one `end` of its interval."""
    spelling = "~%" if col.DECLARED[column].format == "share" else _TICKS
    axis = alt.Axis(format=spelling, tickCount=5, labelOverlap=True, labelSeparation=6)
    scale = alt.Scale(zero=False, nice=False, padding=14)
    return channel(f"{column}{end}:Q", title=heading(column), axis=axis, scale=scale)


def _name_axis(table: pd.DataFrame) -> Any:
    """Return a y encoding with a row for each name, in the table's order."""
    axis = alt.Axis(
        labelExpr=_AS_LINES, labelOffset=alt.ExprRef(_CENTRED), ticks=False, labelPadding=6
    )
    scale = alt.Scale(domain=list(table[_NAME_LABEL].unique()))
    return alt.Y(f"{_NAME_LABEL}:N", title=None, scale=scale, axis=axis)


def _rows_height(table: pd.DataFrame, least: int = 24) -> int:
    """Return the height in pixels at which each name's row has room for its lines."""
    labels = table[_NAME_LABEL].unique()
    lines = 1 + max(label.count("\n") for label in labels)
    return len(labels) * int(max(least, lines * _LINE_HEIGHT + 7))


def _colour_and_shape(table: pd.DataFrame, column: str, legend_columns: int) -> list[Any]:
    """Return encodings that give each value of `column` a colour and a shape, with a key below."""
    values = list(table[column].unique())
    legend = alt.Legend(title=None, orient="bottom", columns=legend_columns, labelExpr=_AS_LINES)
    return [
        channel(
            f"{column}:N",
            scale=alt.Scale(domain=values, range=list(islice(cycle(choices), len(values)))),
            legend=legend,
        )
        for channel, choices in [(alt.Color, _PALETTE), (alt.Shape, _SHAPES)]
    ]


def _dashed_line(tip: str, **position: float) -> Chart:
    """Return a dashed line at `x=` or `y=`."""
    line = alt.Chart(pd.DataFrame([position])).mark_rule(strokeDash=[5, 4], color=_FAINT)
    return line.encode(description=alt.value(tip), **{axis: f"{axis}:Q" for axis in position})


def _target_line(axis: str, target: float) -> Chart:
    """Return the dashed line of the target coverage."""
    return _dashed_line(f"Target: {target * 100:g}%", **{axis: target})


def _drawable(spec: Any) -> Any:
    """Spell out the control characters in a chart's texts, on which the converter would abort."""
    if isinstance(spec, dict):
        return {key: _drawable(value) for key, value in spec.items()}
    if isinstance(spec, list):
        return [_drawable(value) for value in spec]
    if isinstance(spec, str):
        return _UNDRAWABLE.sub(lambda found: ascii(found[0])[1:-1], spec)
    return spec
