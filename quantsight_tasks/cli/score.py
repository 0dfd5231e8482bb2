"""Defines `quantsight score`, which scores forecasts from a file."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from quantsight_tasks.cli.options import DefaultCutoff, Json, SetOption, Where, read_where
from quantsight_tasks.cli.printing import print_facts, reserve_stdout_for_json
from quantsight_tasks.defaults import DEFAULT_SET
from quantsight_tasks.errors import UserError
from quantsight_tasks.progress import say


def score(
    file: Annotated[
        Path, typer.Argument(help="Intervals or quantiles, by id or by series and date.")
    ],
    name: Annotated[str, typer.Option(help="The run's name in reports.")],
    questions: SetOption = DEFAULT_SET,
    log_dir: Annotated[str, typer.Option(help="Where the log goes.")] = "logs",
    confidence: Annotated[
        float | None, typer.Option(help="The level of the intervals. By default, 0.9.")
    ] = None,
    setting: Annotated[
        Literal["zero_shot", "context", "agentic"] | None,
        typer.Option(help="The task to be ranked with. By default, the one with the most models."),
    ] = None,
    cutoff: DefaultCutoff = None,
    as_json: Json = False,
    where: Where = None,
) -> None:
    """Score forecasts that were made elsewhere, and write a log that is ranked like any other.

    Headings may be as in lower, Lo 90, 90%_lower, Loans_q0.05 or P5, on one row or several. A
    number beside lower or upper is the interval's level, and any other is a quantile.

    Example: quantsight score panel.csv --questions world-2025 --name "Our panel" --log-dir logs
    """
    from quantsight_tasks.questions import load_set, read_manifest
    from quantsight_tasks.runs.forecast_files import read_file_forecasts
    from quantsight_tasks.runs.forecast_logs import write_forecast_log
    from quantsight_tasks.sets.labels import SeriesLabels

    if confidence is not None and not 0 < confidence < 1:
        raise UserError(f"--confidence is {confidence}. Give a number between 0 and 1, as in 0.9.")
    if not file.is_file():
        raise UserError(f"There is no forecasts file at {file}. Check the path.")
    question_set = load_set(questions, cutoff)
    labels = read_manifest(question_set.file, SeriesLabels, may_be_foreign=True)
    read = read_file_forecasts(
        file, question_set.questions, confidence, read_where(where), labels, question_set.dropped
    )
    forecasts = read.forecasts
    with reserve_stdout_for_json(as_json):
        log = write_forecast_log(forecasts, question_set, name, log_dir, setting)
        print()  # Inspect leaves its last line unfinished.
    scored = sum(q.id in forecasts and q.answer is not None for q in question_set.questions)
    scores = log.results.scores if log.results and scored else []
    means = {score.name: score.metrics["mean"].value for score in scores}
    facts = {
        "name": name,
        "questions_in_set": len(question_set.questions),
        "forecasts": len(forecasts),
        "scored": scored,
        "left_out": read.left_out,
        "dropped": read.dropped,
        "wis": means.get("wis"),
        "mlis": means.get("mlis"),
        "coverage": means.get("coverage"),
        "log": log.location,
    }
    print_facts(facts if as_json else _for_people(facts), as_json)
    for remark in read.remarks:
        say(remark)
    if len(forecasts) < len(question_set.questions):
        say("The file covers part of the set. Reports compare it on the questions in common.")
    if scored < len(forecasts):
        say("Open questions are scored by `quantsight resolve`, once their outcomes are known.")


def _for_people(facts: dict[str, object]) -> dict[str, object]:
    known = {name: value for name, value in facts.items() if value is not None}
    return {n: f"{value:.3f}" if isinstance(value, float) else value for n, value in known.items()}
