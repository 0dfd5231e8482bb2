"""Sets tables and paragraphs in Markdown and LaTeX, so that any name in them stays text."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.display import heading
from quantsight_tasks.progress import without_controls

# The folder may be a paper's, so no name is one that its author would use, such as methods.tex.
PAPER_FILES = r"leaderboard(_methods)?\.(md|tex)"
_NAMES = {heading(column) for column in (col.NAME, col.ENTRANT, col.RIVAL)}
_IN_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "/": r"/\allowbreak{}",
    }
)


class PaperTable(NamedTuple):
    """Holds a table as text. Its notes are the warnings that must go wherever it goes."""

    caption: str
    cells: pd.DataFrame
    notes: str


def typeset(tables: Sequence[PaperTable], paragraphs: Sequence[str]) -> dict[str, str]:
    """Return the files by their names, or none where there is no table."""
    files = {
        "leaderboard.md": map(_markdown_table, tables),
        "leaderboard.tex": [r"% Needs \usepackage{booktabs,tabularx}", *map(_latex_table, tables)],
        "leaderboard_methods.md": map(_markdown, paragraphs),
        "leaderboard_methods.tex": map(_latex, paragraphs),
    }
    return {name: "\n\n".join(blocks) + "\n" for name, blocks in files.items()} if tables else {}


def _markdown_table(table: PaperTable) -> str:
    header, *rows = _rows(table, _markdown)
    rule = ["---" if heading in _NAMES else "--:" for heading in table.cells]
    lines = "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])
    return f"Table: {_markdown(table.caption)}\n\n{lines}\n\n{_markdown(table.notes)}".rstrip()


def _latex_table(table: PaperTable) -> str:
    header, *rows = (" & ".join(row) + r" \\" for row in _rows(table, _latex_cell))
    columns = (r">{\raggedright\arraybackslash}X" if one in _NAMES else "r" for one in table.cells)
    lines = [
        r"\begin{table*}",
        rf"\caption{{{_latex(table.caption)}}}",
        r"\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\begin{{tabularx}}{{\linewidth}}{{@{{}}{''.join(columns)}@{{}}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabularx}\par\smallskip",
        _latex(table.notes),
        r"\end{table*}",
    ]
    return "\n".join(filter(None, lines))


def _rows(table: PaperTable, escape: Callable[[str], str]) -> list[list[str]]:
    rows = [table.cells.columns, *table.cells.to_numpy()]
    return [[escape(text) for text in row] for row in rows]


def _markdown(text: str) -> str:
    # An underscore inside a word, as in zero_shot, is no mark.
    return re.sub(r"[\\`*\[\]<>|&~$#]|\b_+|_+\b", _backslashed, _one_line(text))


def _backslashed(found: re.Match[str]) -> str:
    return "".join(f"\\{sign}" for sign in found[0])


def _latex_cell(text: str) -> str:
    """Put a figure's interval below it, which lets a table fit a narrow page."""
    figure, _, interval = text.partition("\n")
    if not interval:
        return _latex(text)
    lines = rf"{_latex(figure)} \\ \scriptsize {_latex(interval).replace(' to ', '--')}"
    return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{lines}\end{{tabular}}"


def _latex(text: str) -> str:
    # Two hyphens would become a dash.
    return re.sub("-(?=-)", "-{}", _one_line(text).translate(_IN_LATEX))


def _one_line(text: str) -> str:
    return without_controls(" ".join(text.split()))
