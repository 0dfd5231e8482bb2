"""Every table of the report, and writing them out as a page, CSV files and SVG figures."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import vl_convert
from jinja2 import Environment, PackageLoader, StrictUndefined

from quantsight_tasks.analysis.boards import Board, boards_by_study
from quantsight_tasks.analysis.charts import styled
from quantsight_tasks.analysis.display import as_text
from quantsight_tasks.analysis.finding import finding
from quantsight_tasks.analysis.logs import Unranked
from quantsight_tasks.analysis.results import read_results
from quantsight_tasks.analysis.sections import LEADERBOARD, PAIRS, SECTIONS, Section
from quantsight_tasks.errors import UserError
from quantsight_tasks.progress import progress

PAGE = "index.html"
MAX_ROWS_ON_PAGE = 500


@dataclass(frozen=True)
class Part:
    """One section, for one board."""

    section: Section
    board: Board
    table: pd.DataFrame


@dataclass(frozen=True)
class Report:
    studies: list[list[Board]]
    parts: list[Part]
    unranked: list[Unranked]

    def tables(self) -> dict[str, pd.DataFrame]:
        """Each section's rows for all boards. A section with no rows has no table."""
        tables: dict[str, list[pd.DataFrame]] = {}
        for part in self.parts:
            place = {"study": part.board.study}
            place |= {} if part.section.spans_boards else {"board": part.board.title}
            if len(part.table):
                table = part.table.assign(**place)[[*place, *part.table]]
                tables.setdefault(part.section.name, []).append(table)
        if self.unranked:
            tables["unranked"] = [pd.DataFrame(self.unranked)]
        return {name: pd.concat(pieces, ignore_index=True) for name, pieces in tables.items()}

    def records(self) -> dict[str, Any]:
        return {
            name: json.loads(table.to_json(orient="records", double_precision=15))
            for name, table in self.tables().items()
        }


def build_report(log_dir: str | Path) -> Report:
    results, unranked = read_results(log_dir)
    if results.empty and not unranked:
        raise UserError(
            f"{log_dir} holds no log of these tasks. Make one with: "
            f"quantsight sweep --model quantsight/baseline --limit 50 --log-dir {log_dir}"
        )
    studies = boards_by_study(results)
    wanted = [
        (section, board)
        for boards in studies
        for board in boards
        for section in SECTIONS
        if board is boards[0] or not section.spans_boards
    ]
    parts = []
    with progress("Working out tables", len(wanted)) as advance:
        for section, board in wanted:
            parts.append(Part(section, board, section.table(board)))
            advance(1)
    return Report(studies, parts, unranked)


def write_report(report: Report, out: Path) -> Path:
    """Returns the page."""
    studies = [_study(report, number, boards) for number, boards in enumerate(report.studies, 1)]
    figures = {
        figure["file"]: figure["spec"]
        for study in studies
        for section in study["sections"]
        for figure in section["figures"]
    }
    files = {f"{name}.csv": _csv(table) for name, table in report.tables().items()}
    with progress("Drawing figures", len(figures)) as advance:
        for name, spec in figures.items():
            files[name] = vl_convert.vegalite_to_svg(spec)
            advance(1)
    templates = Environment(
        loader=PackageLoader("quantsight_tasks.analysis", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    files[PAGE] = templates.get_template("page.html").render(
        studies=studies,
        unranked=report.unranked,
        figures=figures,
        vega=vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;"),
        version=version("quantsight-tasks"),
    )
    out.mkdir(parents=True, exist_ok=True)
    for stale in _earlier_files(out):
        stale.unlink()
    for name, text in files.items():
        (out / name).write_text(text, encoding="utf-8", errors="replace", newline="")
    return out / PAGE


def _study(report: Report, number: int, boards: list[Board]) -> dict[str, Any]:
    """The page shows a study's first board in full, and how the others rank."""
    parts = [part for part in report.parts if part.board.study == boards[0].study]
    first = [part for part in parts if part.board is boards[0]]
    rankings = [
        p for p in parts[len(first) :] if p.section in (LEADERBOARD, PAIRS) and len(p.table)
    ]
    suffix = f"-{number}" if number > 1 else ""
    return {
        "title": boards[0].study,
        "board": boards[0].title,
        "finding": finding(first[0].table),
        "sections": [_shown(part) | {"figures": _figures(part, suffix)} for part in first],
        "other_boards": [_shown(part) for part in rankings],
    }


def _shown(part: Part) -> dict[str, Any]:
    rows = part.table.head(MAX_ROWS_ON_PAGE)
    text = as_text(rows, part.section.columns if len(rows) else [], between="\n")
    return {
        "section": part.section,
        "board": part.board.title,
        "count": len(part.table),
        "columns": list(part.section.columns),
        "headings": list(text),
        "rows": text.to_numpy().tolist(),
    }


def _figures(part: Part, suffix: str) -> list[dict[str, Any]]:
    return [
        {
            "file": f"{figure.name}{suffix}.svg",
            "reading": figure.reading,
            "spec": styled(figure.draw(part.table, part.board)),
        }
        for figure in part.section.figures
        if len(part.table)
    ]


def _csv(table: pd.DataFrame) -> str:
    """With a byte-order mark and defused formulas, so that a spreadsheet shows text as it is."""

    def defuse(value: Any) -> Any:
        is_formula = isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value)
        return f"'{value}" if is_formula else value

    return "\ufeff" + table.map(defuse).to_csv(index=False)


def _earlier_files(out: Path) -> Iterator[Path]:
    """A table or figure left from another report would pass for one of this report's."""
    tables = "|".join(["unranked", *(section.name for section in SECTIONS)])
    figures = "|".join(figure.name for section in SECTIONS for figure in section.figures)
    ours = re.compile(rf"({tables})\.csv|({figures})(-\d+)?\.svg")
    if (out / PAGE).exists():
        yield from (file for file in out.iterdir() if ours.fullmatch(file.name))
