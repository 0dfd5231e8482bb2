"""Defines `quantsight questions export`, which writes a set for forecasters or for training."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from quantsight_tasks.cli.options import DefaultCutoff, SetArgument
from quantsight_tasks.defaults import DEFAULT_CONFIDENCE
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.writing import write_bytes
from quantsight_tasks.progress import say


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

    Example: quantsight questions export world-2025 --out forecasts.csv
    """
    from quantsight_tasks.questions import load_set
    from quantsight_tasks.replies.intervals import LABELS
    from quantsight_tasks.sets.sheet import forecast_sheet
    from quantsight_tasks.training import training_rows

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
        text = forecast_sheet(questions, background, LABELS if quantiles else ("lower", "upper"))
    if not out:
        sys.stdout.write(text)
        return
    # Excel reads a CSV file as UTF-8 only if it starts with a byte order mark.
    write_bytes(out, text.encode("utf-8-sig" if format == Format.sheet else "utf-8"))
    say(f"Wrote {len(questions):,} questions to {out}")
