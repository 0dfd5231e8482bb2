"""Writes the report: one page, each table as CSV, each chart as SVG, and files for a paper."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from quantsight_tasks.analysis.page.drawings import draw_charts
from quantsight_tasks.analysis.page.render import render_page
from quantsight_tasks.analysis.paper_files import PAPER_FILES, paper_files
from quantsight_tasks.analysis.report import Report
from quantsight_tasks.analysis.sections import SECTIONS

PAGE = "index.html"
_FORMULA = r"^(?=\s*[=+\-@]|[\t\r])"


def write_report(report: Report, out: Path) -> Path:
    """Write the report's files into the folder `out`, and return the page's path."""
    drawings = draw_charts(report)
    files = {f"{name}.csv": _as_csv(table) for name, table in report.tables().items()}
    files |= {drawing.file: drawing.wide for drawing in drawings}
    files |= paper_files(report)
    files[PAGE] = render_page(report, drawings, files, str(out))
    out.mkdir(parents=True, exist_ok=True)
    for stale in _earlier_files(out):
        stale.unlink()
    for name, text in files.items():
        (out / name).write_text(text, encoding="utf-8", errors="replace", newline="")
    return out / PAGE


def _as_csv(table: pd.DataFrame) -> str:
    """Return CSV with a byte-order mark and defused formulas, so a spreadsheet shows plain text."""
    defused = table.replace(re.compile(_FORMULA), "'", regex=True)
    return "\ufeff" + defused.to_csv(index=False)


def _earlier_files(out: Path) -> Iterator[Path]:
    """Yield the tables and charts of an earlier report, which would pass for this one's."""
    tables = "|".join(["unranked", *(section.name for section in SECTIONS)])
    plots = "|".join(plot.name for section in SECTIONS for plot in section.plots)
    ours = re.compile(rf"({tables})\.csv|({plots})(-\d+)?\.svg|{PAPER_FILES}")
    if (out / PAGE).exists():
        yield from (file for file in out.iterdir() if ours.fullmatch(file.name))
