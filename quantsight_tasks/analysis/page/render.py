"""Fills the page's template."""

import base64
import gzip
import shlex
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from quantsight_tasks import __version__
from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.display import heading, text_and_detail, worth_showing
from quantsight_tasks.analysis.page import summary
from quantsight_tasks.analysis.page.commands import commands_to_fill, program
from quantsight_tasks.analysis.page.drawings import Drawing, scope_of
from quantsight_tasks.analysis.page.explorer import explorer_data, sample_route
from quantsight_tasks.analysis.page.methods import methods
from quantsight_tasks.analysis.report import Report, ReportPart
from quantsight_tasks.analysis.sections.rankings import (
    ANSWERS,
    COMMON,
    LEADERBOARD,
    OPEN_QUESTIONS,
    PAIRS,
)
from quantsight_tasks.defaults import BASELINE

MAX_ROWS_ON_PAGE = 1000
# A longer table is folded, as is one that a chart shows.
MAX_UNFOLDED_ROWS = 30
SCRIPTS = ("page.js", "interval_chart.js", "explorer.js")
_RANKINGS = (LEADERBOARD, OPEN_QUESTIONS, COMMON)
# The tables give these columns in their natural order, which is not that of the alphabet.
_ALREADY_ORDERED = {col.MAGNITUDE, col.SETTING, col.EFFORT, col.LEVEL, col.BAND}
# Beside a model's name, these leave a phone no room for a figure, so each row becomes a card.
_LONG_TEXTS = {col.OTHER, col.QUESTION, col.DOMAIN, col.CLUSTER}


def render_page(
    report: Report, drawings: Sequence[Drawing], downloads: Mapping[str, str], out: str = "report"
) -> str:
    """Return the page for the folder `out`. It carries `downloads`, texts by file name, inside."""
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    assets = files(__package__) / "templates"
    return templates.get_template("page.html").render(
        studies=[_study(report, boards, drawings) for boards in report.studies],
        unranked=report.unranked,
        viewer_command=shlex.join([program("inspect"), "view", "--log-dir", report.log_dir]),
        report_command=shlex.join([program("quantsight"), "report", report.log_dir, "--out", out]),
        downloads={name: _packed(text) for name, text in downloads.items()},
        style=(assets / "page.css").read_text(encoding="utf-8"),
        scripts=[(assets / name).read_text(encoding="utf-8") for name in SCRIPTS],
        version=__version__,
    )


def _study(report: Report, boards: list[Board], drawings: Sequence[Drawing]) -> dict[str, Any]:
    """Return a study's leading board in full, and how its other boards rank."""
    board = boards[0]
    leaderboard, pairs, progress = (
        report.table_of(section, board) for section in (LEADERBOARD, PAIRS, OPEN_QUESTIONS)
    )
    answers = [part for part in report.parts if part.section is ANSWERS and part.board in boards]
    return {
        "board": board,
        "asked": summary.what_was_asked(board),
        "findings": summary.conclusions(leaderboard, pairs)
        + summary.open_set_progress(board, progress),
        "warnings": summary.warnings(leaderboard),
        "remarks": summary.remarks(leaderboard) + summary.limits(leaderboard),
        "has_reference": board.forecasts[col.REFERENCE_LOWER].notna().any(),
        "has_quantiles": board.results[col.QUANTILES].any(),
        "has_baseline": (board.results[col.MODEL] == BASELINE).any(),
        "sections": [_section(part, drawings) for part in report.shown_in_full(boards)],
        "other_boards": [
            _section(part, [])
            for part in report.parts
            if part.board in boards[1:] and part.section in (*_RANKINGS, PAIRS)
        ],
        "boards": boards,
        "domains": sorted(board.forecasts[col.DOMAIN].unique()),
        "answers": explorer_data(report, answers),
        "methods": methods(report, boards),
        "commands": commands_to_fill(report, board),
    }


def _section(part: ReportPart, drawings: Sequence[Drawing]) -> dict[str, Any]:
    own = [drawing for drawing in drawings if drawing.part is part]
    leads = part.section in _RANKINGS or part.section.name in ("cost", "settings")
    table = part.table.head(MAX_ROWS_ON_PAGE)
    columns = [_column(table, name) for name in worth_showing(table, part.section.columns)]
    return {
        "section": part.section,
        "about": part.section.about.format(score=part.board.score.name),
        "board": part.board.title,
        "scope": scope_of(part),
        "drawings": own,
        "is_folded": not leads and (bool(own) or len(table) > MAX_UNFOLDED_ROWS),
        "has_cards": not _LONG_TEXTS.isdisjoint(part.section.columns),
        "count": len(part.table),
        "columns": columns,
        "rows": list(zip(*(column["cells"] for column in columns), strict=True)),
    }


def _column(table: pd.DataFrame, name: str) -> dict[str, Any]:
    """Return a column's cells, each with its place in the column's sorted order."""
    values = table[name]
    is_text = not pd.api.types.is_numeric_dtype(values)
    if name in _ALREADY_ORDERED:
        places = pd.Series(pd.factorize(values)[0])
    else:
        places = (values.str.casefold() if is_text else values).rank(method="dense")
    rows: list[Any] = table.to_dict("records")
    cells = [
        _cell(row, name) | {"order": "" if pd.isna(place) else int(place)}
        for row, place in zip(rows, places, strict=True)
    ]
    return {"css": f"{name} text" if is_text else name, "heading": heading(name), "cells": cells}


def _cell(row: Mapping[str, Any], column: str) -> dict[str, Any]:
    text, detail = text_and_detail(row, column)
    route = (
        sample_route(row[col.LOG], row[col.SAMPLE_ID], row[col.EPOCH])
        if column == col.SAMPLE_ID
        else ""
    )
    return {"text": text, "detail": detail, "route": route}


def _packed(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode(errors="replace"), 6, mtime=0)).decode()
