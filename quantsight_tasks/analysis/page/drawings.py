"""Draws the report's charts as SVG."""

from dataclasses import dataclass

import pandas as pd
from altair.utils.schemapi import debug_mode

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.chart_parts import ChartLayout, as_svg
from quantsight_tasks.analysis.display import counted, listed
from quantsight_tasks.analysis.page.summary import remarks, warnings
from quantsight_tasks.analysis.report import Report, ReportPart
from quantsight_tasks.analysis.sections.rankings import LEADERBOARD
from quantsight_tasks.analysis.sections.records import Plot
from quantsight_tasks.progress import progress


@dataclass(frozen=True)
class Drawing:
    """Holds one chart as SVG text, laid out for a desk and for a phone."""

    part: ReportPart
    plot: Plot
    file: str
    wide: str
    narrow: str


def draw_charts(report: Report) -> list[Drawing]:
    """Return the charts of the sections that each study shows in full."""
    wanted = [
        (part, plot, f"{plot.name}-{number}.svg" if number > 1 else f"{plot.name}.svg")
        for number, boards in enumerate(report.studies, 1)
        for part in report.shown_in_full(boards)
        for plot in part.section.plots
    ]
    drawings = []
    # Altair would check each piece of each chart against its schema, which is slow.
    with progress("Drawing charts", len(wanted)) as advance, debug_mode(False):
        for part, plot, file in wanted:
            caption = caption_of(report, part)
            if wide := _svg(part, plot, caption, is_narrow=False):
                narrow = _svg(part, plot, caption, is_narrow=True)
                drawings.append(Drawing(part, plot, file, wide, narrow))
            advance(1)
    return drawings


def caption_of(report: Report, part: ReportPart) -> list[str]:
    """Return what lets a chart stand by itself: its set, its setting and any contamination."""
    boards: list[Board] = [part.board]
    if part.section.spans_boards:
        boards = next(study for study in report.studies if part.board in study)
    standings = pd.concat(report.table_of(LEADERBOARD, board) for board in boards)
    return [scope_of(part), *warnings(standings), *remarks(standings)]


def scope_of(part: ReportPart) -> str:
    """Return the set and the setting that a section's runs are from."""
    board = part.board
    setting = listed(part.table[col.SETTING].unique()) if part.section.spans_boards else board.title
    scope = f"{board.study}. Setting: {setting}."
    if board.is_open:
        scope += f" {counted(board.rows[col.SAMPLE_ID].nunique(), 'question')} resolved so far."
    return scope


def _svg(part: ReportPart, plot: Plot, caption: list[str], is_narrow: bool) -> str:
    """Return one layout of a chart, or nothing where the table gives it nothing to show."""
    layout = ChartLayout(part.board.confidence, is_narrow)
    chart = plot.draw(part.table, layout)
    return "" if chart is None else as_svg(chart, plot.title, caption, layout)
