"""Draws the report's charts. Each is a function of one table and the layout that it must fit."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.chart_parts import (
    ACCENT,
    AS_LINES,
    BACKGROUND,
    FAINT,
    INK,
    NAME_LABEL,
    TICKS,
    Chart,
    ChartLayout,
    colour_and_shape,
    dashed_line,
    label_of,
    marks_of,
    name_axis,
    number_axis,
    rows_height,
    target_line,
    with_labels,
)
from quantsight_tasks.analysis.display import heading
from quantsight_tasks.analysis.tables.breakdowns import ALL_MODELS
from quantsight_tasks.sets.labels import MAGNITUDES

MAX_DOMAINS = 8


def coverage_against_target(table: pd.DataFrame, layout: ChartLayout) -> Chart:
    """Return a dot for each run's coverage, with a line at the target."""
    return _dots(table, layout, col.COVERAGE) + target_line("x", layout.target)


def skill(table: pd.DataFrame, layout: ChartLayout) -> Chart:
    """Return a dot for each run's skill, with a line where it equals the baseline."""
    return _dots(table, layout, col.SKILL) + dashed_line("Level with the baseline", x=0)


def coverage_against_mlis(table: pd.DataFrame, layout: ChartLayout) -> Chart:
    """Return a scatter plot of the runs' coverage against their MLIS."""
    return _scatter(table, layout, col.MLIS, col.COVERAGE) + target_line("y", layout.target)


def mlis_against_cost(table: pd.DataFrame, layout: ChartLayout) -> Chart | None:
    """Return a scatter plot of MLIS against cost, or None if no run has a known cost."""
    priced = table.dropna(subset=[col.COST_PER_1000, col.MLIS])
    return _scatter(priced, layout, col.COST_PER_1000, col.MLIS) if priced[col.COST].any() else None


def score_parts(table: pd.DataFrame, layout: ChartLayout) -> Chart:
    """Return a bar for each run's MLIS, stacked from its width and its penalties."""
    table = with_labels(table, layout.name_characters)
    long = pd.concat(
        table[[col.NAME, NAME_LABEL]]
        .assign(order=order, **{col.PART: heading(part)})
        .join(table[part].rename(col.ADDS))
        for order, part in enumerate([col.WIDTH, col.TOO_LOW, col.TOO_HIGH, col.NO_ANSWER])
    )
    colour, _ = colour_and_shape(long, col.PART, 2 if layout.is_narrow else 4)
    bars = marks_of(long, [col.NAME, col.PART, col.ADDS]).mark_bar(stroke=BACKGROUND, height=16)
    x = alt.X(f"{col.ADDS}:Q", title="MLIS", axis=alt.Axis(format=TICKS, tickCount=5))
    total = marks_of(table, [col.NAME, col.MLIS]).mark_rule(color=INK)
    return alt.layer(
        bars.encode(x, name_axis(table), colour, order="order:Q"),
        total.encode(x=f"{col.low(col.MLIS)}:Q", x2=col.high(col.MLIS), y=name_axis(table)),
    ).properties(width=layout.plot_width, height=rows_height(table))


def width_and_error(table: pd.DataFrame, layout: ChartLayout) -> Chart:
    """Return a panel for each run, with its error against its width."""
    table = with_labels(table, 17 if layout.is_narrow else 21)
    marks = marks_of(table, [col.NAME, col.QUESTIONS, col.WIDTH_TO_SIZE, col.LOG_ERROR])
    x = number_axis(alt.X, col.WIDTH_TO_SIZE)
    y, y_low = (number_axis(alt.Y, col.LOG_ERROR, end) for end in ("", "_low"))
    panel = _line(marks.encode(x=x), y, y_low, col.high(col.LOG_ERROR))
    return _run_panels(panel, table, layout)


def calibration(table: pd.DataFrame, layout: ChartLayout) -> Chart:
    """Return a panel for each run, with its coverage at each level beside the diagonal."""
    table = with_labels(table, 17 if layout.is_narrow else 21)
    levels = list(table[col.CONFIDENCE].unique())
    axis = alt.Axis(values=levels, labelExpr="datum.value * 100", labelOverlap="greedy")
    scale = alt.Scale(domain=[0.45, 1], nice=False)
    marks = marks_of(table, [col.NAME, col.LEVEL, col.COVERAGE]).encode(
        x=alt.X(f"{col.CONFIDENCE}:Q", title="Level, %", axis=axis, scale=scale)
    )
    y, y_low = (number_axis(alt.Y, col.COVERAGE, end) for end in ("", "_low"))
    diagonal = marks.mark_line(strokeDash=[5, 4], color=FAINT, aria=False).encode(
        y=alt.Y(f"{col.CONFIDENCE}:Q", title=heading(col.COVERAGE))
    )
    return _run_panels(diagonal + _line(marks, y, y_low, col.high(col.COVERAGE)), table, layout)


def truth_bands(table: pd.DataFrame, layout: ChartLayout) -> Chart:
    """Return a histogram for each run, in which a bar's area is its band's share of the truths."""
    table = with_labels(table, 17 if layout.is_narrow else 21)
    table = table.assign(height=table[col.SHARE] / table[col.EXPECTED_SHARE], ground=0, even=1)
    marks = marks_of(table, [col.NAME, col.BAND, col.SHARE, col.EXPECTED_SHARE])
    axis = alt.Axis(values=[0, 0.25, 0.5, 0.75, 1], labelExpr="datum.value * 100", grid=False)
    x = alt.X(f"{col.FROM_LEVEL}:Q", title="Percentile", axis=axis)
    height = alt.Y("height:Q", title="Seen ÷ expected", axis=alt.Axis(format=TICKS, tickCount=4))
    bars = marks.mark_rect(color=ACCENT, stroke=BACKGROUND, strokeWidth=0.5)
    even = marks.mark_rule(strokeDash=[5, 4], color=INK, aria=False).encode(y="even:Q")
    return _run_panels(bars.encode(x, height, x2=col.TO_LEVEL, y2="ground") + even, table, layout)


def iterations(table: pd.DataFrame, layout: ChartLayout) -> Chart:
    """Return the coverage and the MLIS of all models together, by number of iterations."""
    pooled = table[table[col.NAME] == ALL_MODELS]
    marks = marks_of(pooled, [col.ITERATIONS, col.QUESTIONS, col.COVERAGE, col.MLIS])
    marks = marks.encode(
        x=alt.X(f"{col.ITERATIONS}:O", title="Iterations", axis=alt.Axis(labelAngle=0))
    )
    coverage, mlis = (
        _line(
            marks, number_axis(alt.Y, column), number_axis(alt.Y, column, "_low"), col.high(column)
        ).properties(width=285, height=180)
        for column in (col.COVERAGE, col.MLIS)
    )
    return _side_by_side([coverage + target_line("y", layout.target), mlis], layout)


def by_magnitude(table: pd.DataFrame, layout: ChartLayout, column: str) -> Chart:
    """Return a heat map in which darker is worse."""
    is_share = col.DECLARED[column].format == "share"
    worst = 1 if is_share else max(table[column].max(), 1e-9)
    characters = layout.name_characters - 2 if layout.is_narrow else layout.name_characters
    table = with_labels(table, characters)
    table["darkness"] = 1 - table[column] if is_share else table[column] / worst
    axis = alt.Axis(labelAngle=-90 if layout.is_narrow else 0, orient="top")
    sizes = alt.X(f"{col.MAGNITUDE}:N", title="Size of the truth", axis=axis).scale(
        domain=MAGNITUDES
    )
    marks = marks_of(table, [col.NAME, col.MAGNITUDE, col.QUESTIONS, column])
    marks = marks.encode(sizes, name_axis(table))
    shade = alt.Color("darkness:Q", scale=alt.Scale(scheme="blues", domain=[0, 1]), legend=None)
    number_format = ".2~r" if layout.is_narrow else ".2f"
    labels = marks.mark_text(fontSize=10 if layout.is_narrow else 12).encode(
        text=alt.Text(f"{column}:Q", format=".0%" if is_share else number_format),
        color=alt.condition("datum.darkness > 0.55", alt.value("white"), alt.value("black")),
    )
    cells = marks.mark_rect(stroke=BACKGROUND).encode(shade)
    width = layout.plot_width + 15 if layout.is_narrow else layout.plot_width
    return (cells + labels).properties(width=width, height=rows_height(table, 28))


def by_domain(table: pd.DataFrame, layout: ChartLayout) -> Chart:
    """Return a panel for each of the largest domains, all on one scale."""
    table = table[table[col.DOMAIN].isin(table[col.DOMAIN].unique()[:MAX_DOMAINS])]
    table = with_labels(table, 26, col.DOMAIN)
    width = layout.plot_width if layout.is_narrow else 245
    panel = _dots(table, layout, col.MLIS, tooltip=[col.DOMAIN, col.COVERAGE]).properties(
        width=width
    )
    panels = _panels(panel, table, label_of(col.DOMAIN), 1 if layout.is_narrow else 2)
    # With separate scales, Vega would also set a panel lower if its title has two lines.
    return panels.resolve_axis(x="independent")


def by_variant(table: pd.DataFrame, layout: ChartLayout, varied: str) -> Chart:
    """Return each model's coverage and MLIS, with a colour for each value of `varied`."""
    columns = [column for column in (col.COVERAGE, col.WIDTH, col.MLIS) if column in table]
    panels = [
        _dots(table, layout, column, varied, has_names=layout.is_narrow or column == col.COVERAGE)
        for column in columns
    ]
    if not layout.is_narrow:
        panels = [panel.properties(width=layout.plot_width // len(panels) - 12) for panel in panels]
    for target in table[col.CONFIDENCE].unique() if col.CONFIDENCE in table else [layout.target]:
        panels[0] += target_line("x", target)
    return _side_by_side(panels, layout)


def _dots(
    table: pd.DataFrame,
    layout: ChartLayout,
    column: str,
    varied: str | None = None,
    has_names: bool = True,
    tooltip: Sequence[str] = (),
) -> Chart:
    """Return a row for each model, with a dot on its 95% interval."""
    table = with_labels(table, layout.name_characters)
    run_columns = [col.NAME, varied] if varied else [col.NAME]
    marks = marks_of(table, [*run_columns, col.QUESTIONS, column, *tooltip])
    marks = marks.encode(y=name_axis(table) if has_names else name_axis(table).axis(None))
    height, shapes = rows_height(table), []
    if varied:
        values = list(table[varied].unique())
        colour, *shapes = colour_and_shape(table, varied, 1 if layout.is_narrow else 3)
        marks = marks.encode(alt.YOffset(f"{varied}:N", sort=values), colour)
        height = rows_height(table, 14 * len(values) + 8)
    bars = marks.mark_rule(color=ACCENT, strokeWidth=2)
    dots = marks.mark_point(color=ACCENT, filled=True, size=80, opacity=1)
    return alt.layer(
        bars.encode(x=number_axis(alt.X, column, "_low"), x2=col.high(column)),
        dots.encode(*shapes, x=number_axis(alt.X, column)),
    ).properties(width=layout.plot_width, height=height)


def _scatter(table: pd.DataFrame, layout: ChartLayout, x: str, y: str) -> Chart:
    """Return a point for each model, crossed by the intervals that its figures have."""
    table = with_labels(table, 40)
    colour, shape = colour_and_shape(table, NAME_LABEL, 1 if layout.is_narrow else 2)
    marks = marks_of(table, [col.NAME, x, y]).encode(colour)
    across, up = number_axis(alt.X, x), number_axis(alt.Y, y)
    bars = marks.mark_rule(opacity=0.55)
    layers = [bars.encode(across, number_axis(alt.Y, y, "_low"), y2=col.high(y))]
    if col.low(x) in table:
        layers.append(bars.encode(number_axis(alt.X, x, "_low"), up, x2=col.high(x)))
    points = marks.mark_point(filled=True, size=130, opacity=1).encode(across, up, shape)
    width, height = (285, 240) if layout.is_narrow else (640, 300)
    return alt.layer(*layers, points).properties(width=width, height=height)


def _line(marks: Chart, y: Any, y_low: Any, y_high: str) -> Chart:
    return alt.layer(
        marks.mark_rule(color=ACCENT).encode(y=y_low, y2=y_high),
        marks.mark_line(color=ACCENT, aria=False).encode(y=y),
        marks.mark_point(color=ACCENT, filled=True, size=60, opacity=1).encode(y=y),
    )


def _run_panels(panel: Chart, table: pd.DataFrame, layout: ChartLayout) -> Chart:
    panel = panel.properties(width=130 if layout.is_narrow else 160, height=130)
    return _panels(panel, table, NAME_LABEL, 2 if layout.is_narrow else 4)


def _panels(panel: Chart, table: pd.DataFrame, column: str, across: int) -> Chart:
    header = alt.Header(labelExpr=AS_LINES, labelPadding=4)
    facet = alt.Facet(f"{column}:N", title=None, sort=list(table[column].unique()), header=header)
    return panel.facet(facet, columns=across, spacing=18)


def _side_by_side(panels: Sequence[Chart], layout: ChartLayout) -> Chart:
    return (alt.vconcat if layout.is_narrow else alt.hconcat)(*panels, spacing=24)
