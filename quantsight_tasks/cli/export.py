"""Defines `quantsight questions export`, which writes a set for other forecasters."""

import json
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from quantsight_tasks.cli.options import DefaultCutoff, SetArgument
from quantsight_tasks.defaults import DEFAULT_CONFIDENCE
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.writing import write_bytes
from quantsight_tasks.progress import say


def export(
    name_or_file: SetArgument,
    format: Annotated[
        Literal["sheet", "trl"],
        typer.Option(help="sheet: a CSV file with no answers. trl: JSON lines for training."),
    ] = "sheet",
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
    history: Annotated[
        bool, typer.Option("--history", help="Write the series' known figures, for a library.")
    ] = False,
    allow_revised: Annotated[
        bool, typer.Option("--allow-revised", help="Export a history with later revisions.")
    ] = False,
) -> None:
    """Write a set as a sheet to fill in for `quantsight score`, or as prompts for training.

    With --history, write what the set's bulletins say of each asked series at the cutoff, as
    unique_id, ds and y. A ds is a period's last day, and y is blank for each period to forecast.
    That is about two years of figures, which may have gaps: a daily series gives one day a week,
    at least beyond its last 14. `quantsight score` takes forecasts by the same unique_id and ds.
    Where a set has several cutoffs, export each with --cutoff, and join the forecasts.

    Example: quantsight questions export world-2025 --out forecasts.csv

    Example: quantsight questions export world-2025 --history --out history.csv
    """
    from quantsight_tasks.questions import load_set
    from quantsight_tasks.replies.intervals import LABELS
    from quantsight_tasks.sets.history_table import history_table
    from quantsight_tasks.sets.sheet import forecast_sheet
    from quantsight_tasks.training import training_rows

    if history and (format == "trl" or quantiles):
        raise UserError("--history writes a table of figures. Leave out --format and --quantiles.")
    # The file in the way may be a sheet that somebody has filled in.
    if out and out.exists():
        raise UserError(f"{out} already exists. Remove it, or give another --out.")
    if out and format == "sheet" and out.suffix.lower() in (".xlsx", ".tsv", ".jsonl"):
        other = "" if history else ", or add --format trl"
        raise UserError(f"The sheet is a CSV file. End its name in .csv{other}.")
    question_set = load_set(name_or_file, cutoff)
    questions = question_set.questions
    if history:
        text = history_table(question_set, cutoff)
        questions = [question for question in questions if cutoff in (None, question.cutoff)]
        if question_set.history_revised and not allow_revised:
            raise UserError(
                f"The figures in {question_set.name} may have been revised after its cutoff. Build "
                "it again without --allow-revised, or give that option here to export them anyway."
            )
    elif format == "trl":
        rows = training_rows(
            questions, confidence=confidence, with_background=background, quantiles=quantiles
        )
        text = "".join(json.dumps(row) + "\n" for row in rows)
    else:
        text = forecast_sheet(questions, background, LABELS if quantiles else ("lower", "upper"))
    if not out:
        sys.stdout.write(text)
        return
    # Excel reads a CSV file as UTF-8 only if it starts with a byte order mark. Some libraries
    # take that for a part of the first column's name, so a history has it only where it must.
    has_mark = format == "sheet" and not (history and text.isascii())
    write_bytes(out, text.encode("utf-8-sig" if has_mark else "utf-8"))
    say(f"Wrote {'the history of ' if history else ''}{len(questions):,} questions to {out}")
