"""Writes the report: one offline page, and beside it the tables and charts that it carries too."""

import base64
import gzip
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
from altair.utils.schemapi import debug_mode

from quantsight_tasks import __version__
from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis import summary
from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.charts import ChartLayout, as_svg
from quantsight_tasks.analysis.commands import commands_to_fill, shell_line
from quantsight_tasks.analysis.display import (
    TableRow,
    fill_template,
    heading,
    rows_of,
    text_and_detail,
    worth_showing,
)
from quantsight_tasks.analysis.explorer import explorer_of
from quantsight_tasks.analysis.paper import methods, paper_files
from quantsight_tasks.analysis.report import SECTIONS, Report, ReportPart
from quantsight_tasks.analysis.sections import Plot, ablations, rankings
from quantsight_tasks.analysis.typesetting import PAPER_FILES
from quantsight_tasks.defaults import BASELINE
from quantsight_tasks.files import btf
from quantsight_tasks.progress import progress
from quantsight_tasks.questions import DOWNLOADED_SET
from quantsight_tasks.sets.sheet import spreadsheet_cell

PAGE = "index.html"
_OF_LEAGUES = r"(live|replay)_[a-z_]+\.(csv|svg)"
_MAX_ROWS_ON_PAGE = 1000
# A longer table is folded, as is one that a chart shows.
_MAX_UNFOLDED_ROWS = 30
# A table of no more rows is printed on one sheet, as is any ranking.
_MAX_UNBROKEN_ROWS = 12
_RANKINGS = (rankings.leaderboard, rankings.open_questions, rankings.common_questions)
# The tables give these columns in their natural order, which is not that of the alphabet.
_ALREADY_ORDERED = {col.MAGNITUDE, col.SETTING, col.EFFORT, col.LEVEL, col.BAND, col.HORIZON}
# Beside a model's name, these leave a phone no room for a figure, so each row becomes a card.
_LONG_TEXTS = {col.OTHER, col.QUESTION, col.DOMAIN, col.CLUSTER}


@dataclass(frozen=True)
class _Drawing:
    """Holds one chart as SVG text, laid out for a desk and for a phone."""

    part: ReportPart
    plot: Plot
    file: str
    wide: str
    narrow: str


def write_report(report: Report, out: Path) -> Path:
    """Write the report's files into the folder `out`, and return the page's path."""
    drawings = _draw_charts(report)
    files = {f"{name}.csv": as_csv(table) for name, table in report.tables().items()}
    files |= {drawing.file: drawing.wide for drawing in drawings}
    files |= paper_files(report)
    files[PAGE] = render_page(report, drawings, files, str(out))
    return replace_report(out, files)


def replace_report(out: Path, files: Mapping[str, str]) -> Path:
    """Write a report's files in place of any earlier report's, and return its page's path."""
    out.mkdir(parents=True, exist_ok=True)
    for stale in _earlier_files(out):
        stale.unlink()
    for name, text in files.items():
        (out / name).write_text(text, encoding="utf-8", errors="replace", newline="")
    return out / PAGE


def render_page(
    report: Report, drawings: Sequence[_Drawing], downloads: Mapping[str, str], out: str
) -> str:
    """Return the page for the folder `out`. It carries `downloads`, texts by file name, inside."""
    return fill_template(
        __package__,
        "page.html",
        studies=[_study(report, boards, drawings) for boards in report.studies],
        unranked=report.unranked,
        has_scores=any(part.section is rankings.leaderboard for part in report.parts),
        viewer_command=shell_line("inspect", "view", "--log-dir", report.log_dir),
        report_command=shell_line("quantsight", "report", report.log_dir, "--out", out),
        downloads={name: _packed(text) for name, text in downloads.items()},
        version=__version__,
    )


def as_csv(table: pd.DataFrame) -> str:
    """Return CSV with a byte-order mark and defused formulas, so a spreadsheet shows plain text."""
    texts = table.select_dtypes(exclude=["number", "bool"])
    defused = {name: texts[name].map(spreadsheet_cell) for name in texts.columns}
    return "\ufeff" + table.assign(**defused).to_csv(index=False)


def _earlier_files(out: Path) -> Iterator[Path]:
    """Yield the tables and charts of an earlier report, which would pass for this one's."""
    tables = "|".join(["unranked", *(section.name for section in SECTIONS)])
    plots = "|".join(plot.name for section in SECTIONS for plot in section.plots)
    ours = re.compile(rf"({tables})\.csv|({plots})(-\d+)?\.svg|{PAPER_FILES}|{_OF_LEAGUES}")
    if (out / PAGE).exists():
        yield from (file for file in out.iterdir() if ours.fullmatch(file.name))


def _packed(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode(errors="replace"), 6, mtime=0)).decode()


def _draw_charts(report: Report) -> list[_Drawing]:
    """Return the charts of the sections that each study shows in full."""
    wanted = [
        (part, plot, f"{plot.name}-{number}.svg" if number > 1 else f"{plot.name}.svg")
        for number, boards in enumerate(report.studies, 1)
        for part in report.shown_in_full(boards)
        for plot in part.plots
    ]
    drawings = []
    # Altair would check each piece of each chart against its schema, which is slow.
    with progress("Drawing charts", len(wanted)) as advance, debug_mode(False):
        for part, plot, file in wanted:
            caption = summary.caption_of(report, part)
            if wide := _svg(part, plot, caption, is_narrow=False):
                narrow = _svg(part, plot, caption, is_narrow=True)
                drawings.append(_Drawing(part, plot, file, wide, narrow))
            advance(1)
    return drawings


def _svg(part: ReportPart, plot: Plot, caption: list[str], is_narrow: bool) -> str:
    """Return one layout of a chart, or nothing where the table gives it nothing to show."""
    layout = ChartLayout(part.board.confidence, is_narrow)
    chart = plot.draw(part.shown, layout)
    return "" if chart is None else as_svg(chart, plot.title, caption, layout)


def _study(report: Report, boards: list[Board], drawings: Sequence[_Drawing]) -> dict[str, Any]:
    """Return a study's leading board in full, and how its other boards rank."""
    board = boards[0]
    leaderboard, pairs, open_questions = (
        report.table_of(section, board)
        for section in (rankings.leaderboard, rankings.paired_differences, rankings.open_questions)
    )
    credit = [btf.CREDIT] if board.first[col.SET] in (DOWNLOADED_SET, btf.FILE) else []
    return {
        "board": board,
        "asked": summary.what_was_asked(board),
        "findings": summary.conclusions(leaderboard, pairs)
        + summary.open_set_progress(board, open_questions),
        "warnings": summary.warnings(leaderboard),
        "remarks": summary.remarks(leaderboard) + summary.limits(leaderboard) + credit,
        "has_reference": board.forecasts[col.REFERENCE_LOWER].notna().any(),
        "has_quantiles": board.results[col.QUANTILES].any(),
        "has_baseline": (board.results[col.MODEL] == BASELINE).any(),
        "sections": [_section(report, part, drawings) for part in report.shown_in_full(boards)],
        "other_boards": [
            _section(report, part, [])
            for part in report.parts
            if part.board in boards[1:]
            and part.section in (*_RANKINGS, rankings.paired_differences)
        ],
        "boards": boards,
        "explorer": explorer_of(report, boards),
        "methods": methods(report, boards),
        "commands": commands_to_fill(report, board),
    }


def _section(report: Report, part: ReportPart, drawings: Sequence[_Drawing]) -> dict[str, Any]:
    own = [drawing for drawing in drawings if drawing.part is part]
    leads = part.section in _RANKINGS or part.section in (rankings.cost, ablations.settings)
    table = part.shown.head(_MAX_ROWS_ON_PAGE)
    columns = [_column(table, name) for name in worth_showing(table, part.section.columns)]
    return {
        "section": part.section,
        "about": summary.about(part),
        "board": part.board.title,
        "scope": summary.scope_of(part),
        "drawings": own,
        "is_folded": not leads and (bool(own) or len(table) > _MAX_UNFOLDED_ROWS),
        "is_unbroken": part.section in _RANKINGS or len(table) <= _MAX_UNBROKEN_ROWS,
        "has_links": col.SAMPLE_ID in part.section.columns,
        "own_file": _own_file(report, part) if columns else None,
        "has_cards": not _LONG_TEXTS.isdisjoint(part.section.columns),
        "count": len(part.table),
        "columns": columns,
        "rows": list(zip(*(column["cells"] for column in columns), strict=True)),
    }


def _own_file(report: Report, part: ReportPart) -> tuple[str, str] | None:
    """Return the name and packed CSV of one table, if its section's file has other tables too."""
    if sum(other.section is part.section for other in report.parts) == 1:
        return None
    name = part.section.name
    table = replace(report, parts=[part]).tables()[name]
    words = re.findall(r"\w+", part.board.study if part.section.spans_boards else part.board.title)
    return "-".join([name, *words]) + ".csv", _packed(as_csv(table))


def _column(table: pd.DataFrame, name: str) -> dict[str, Any]:
    """Return a column's cells, each with its place in the column's sorted order."""
    values = table[name]
    is_text = not pd.api.types.is_numeric_dtype(values)
    if name in _ALREADY_ORDERED:
        places = pd.Series(pd.factorize(values)[0])
    else:
        places = (values.str.casefold() if is_text else values).rank(method="dense")
    cells = [
        _cell(row, name) | {"order": "" if pd.isna(place) else int(place)}
        for row, place in zip(rows_of(table), places, strict=True)
    ]
    return {"css": f"{name} text" if is_text else name, "heading": heading(name), "cells": cells}


def _cell(row: TableRow, column: str) -> dict[str, Any]:
    """Return a cell's texts. A sample's route is what follows `/#/logs/` in Inspect's viewer."""
    text, detail = text_and_detail(row, column)
    route = ""
    if column == col.SAMPLE_ID:
        route = f"{quote(row[col.LOG])}/samples/sample/{quote(text, safe='')}/{row[col.EPOCH]}"
    return {"text": text, "detail": detail, "route": route}
