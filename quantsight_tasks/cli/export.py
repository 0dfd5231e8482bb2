"""Defines `quantsight questions export`, which writes a set for forecasters or for training."""

import csv
import io
import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from quantsight_tasks.cli.options import DefaultCutoff, SetArgument
from quantsight_tasks.errors import UserError
from quantsight_tasks.parsing.quantile_lines import LABELS
from quantsight_tasks.progress import say
from quantsight_tasks.questions.record import Question
from quantsight_tasks.questions.sets import load_set
from quantsight_tasks.scoring.forecast import DEFAULT_CONFIDENCE
from quantsight_tasks.training import training_rows
from quantsight_tasks.writing import atomic_write

SHEET_COLUMNS = ("id", "question", "unit", "background", "resolution_criteria", "cutoff")
# A spreadsheet runs a cell that starts so as a formula, or hides its first character.
_UNSAFE_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


class Format(StrEnum):
    """Lists the choices of `--format`."""

    sheet = "sheet"
    trl = "trl"


def export(
    name_or_file: SetArgument,
    format: Annotated[
        Format,
        typer.Option(help="sheet: a CSV file with no answers. trl: JSON lines for training."),
    ] = Format.sheet,
    out: Annotated[Path | None, typer.Option(help="A new file. Without it, print.")] = None,
    cutoff: DefaultCutoff = None,
    confidence: Annotated[
        float, typer.Option(help="For trl: the level that the prompts ask for.")
    ] = DEFAULT_CONFIDENCE,
    background: Annotated[
        bool, typer.Option(help="Whether to give the background and the resolution criteria.")
    ] = True,
    quantiles: Annotated[
        bool, typer.Option("--quantiles", help="Ask for nine quantiles in place of an interval.")
    ] = False,
) -> None:
    """Write a set as a sheet to fill in for `quantsight score`, or as prompts for training.

    Example: quantsight questions export open-2025 --out forecasts.csv
    """
    # The file in the way may be a sheet that somebody has filled in.
    if out and out.exists():
        raise UserError(f"{out} already exists. Remove it, or give another --out.")
    if out and format == Format.sheet and out.suffix.lower() in (".xlsx", ".tsv", ".jsonl"):
        raise UserError("The sheet is a CSV file. End its name in .csv, or add --format trl.")
    questions = load_set(name_or_file, cutoff).questions
    if format == Format.trl:
        rows = training_rows(
            questions, confidence=confidence, with_background=background, quantiles=quantiles
        )
        text = "".join(json.dumps(row) + "\n" for row in rows)
    else:
        text = _sheet(questions, background, LABELS if quantiles else ("lower", "upper"))
    if not out:
        sys.stdout.write(text)
        return
    with atomic_write(out) as temporary:
        # Excel reads a CSV file as UTF-8 only if it starts with a byte order mark.
        temporary.write_bytes(text.encode("utf-8-sig" if format == Format.sheet else "utf-8"))
    say(f"Wrote {len(questions):,} questions to {out}")


def _sheet(questions: list[Question], with_background: bool, to_fill: tuple[str, ...]) -> str:
    """Return CSV text with a row for each question, and empty columns for its forecast."""
    hidden = () if with_background else ("background", "resolution_criteria")
    columns = [name for name in SHEET_COLUMNS if name not in hidden]
    sheet = io.StringIO()
    writer = csv.writer(sheet)
    writer.writerow([*columns, *to_fill])
    for question in questions:
        cells = (str(getattr(question, name) or "") for name in columns)
        writer.writerow([*map(_as_text, cells), *[""] * len(to_fill)])
    return sheet.getvalue()


def _as_text(cell: str) -> str:
    return f"'{cell}" if cell.startswith(_UNSAFE_STARTS) else cell
