"""Defines `quantsight recall`, which finds the last month that a model remembers."""

from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from quantsight_tasks.cli.options import DataDir, Json
from quantsight_tasks.cli.printing import (
    print_json,
    print_table,
    print_text,
    reserve_stdout_for_json,
)
from quantsight_tasks.clock import utc_today
from quantsight_tasks.errors import UserError
from quantsight_tasks.progress import say

if TYPE_CHECKING:
    from quantsight_tasks.recall.results import RecallResult
    from quantsight_tasks.recall.task import MonthlyFigure

BAR_LENGTH = 12


def recall(
    model: Annotated[str | None, typer.Option(help="The model, as Inspect names it.")] = None,
    log: Annotated[
        str | None, typer.Option(metavar="FILE", help="Read an earlier run's log, with no call.")
    ] = None,
    log_dir: Annotated[str, typer.Option(help="Where to write the log.")] = "logs/recall",
    out: Annotated[
        Path, typer.Option(metavar="DIR", file_okay=False, help="Where to write recall.svg.")
    ] = Path("report"),
    max_connections: Annotated[
        int | None, typer.Option(min=1, help="Requests at once to the model.")
    ] = None,
    refresh: Annotated[
        bool, typer.Option("--refresh", help="Download the figures, to test up to last month.")
    ] = False,
    data_dir: DataDir = None,
    as_json: Json = False,
) -> None:
    """Find the last month that a model remembers, and which questions are still safe for it.

    It makes a dozen short calls for each month since January 2025. To go on to run the model on a
    clean set, use `quantsight sweep --fresh`, which does not ask these again.

    Example: quantsight recall --model openai/gpt-5.4 --refresh
    """
    from quantsight_tasks.recall.results import how_to_finish, read_recall_log, write_chart
    from quantsight_tasks.recall.task import run_recall

    if data_dir and not refresh:
        raise UserError("--data-dir holds the figures for --refresh. Give that too.")
    if refresh and log:
        raise UserError("A log keeps the figures that it asked for. Leave out --refresh.")
    if model and not log:
        with reserve_stdout_for_json(as_json):
            figures = _fresh_figures(data_dir) if refresh else []
            run = run_recall(model, log_dir, figures, max_connections=max_connections)
        if not run:
            raise UserError(
                f"The run was stopped. Finish its log in {log_dir}: `inspect eval-retry`."
            )
        log = run.location
    elif model or not log:
        raise UserError("Give either --model MODEL or --log FILE.")
    result = read_recall_log(log)
    if as_json:
        print_json(result.as_json())
    else:
        _print_result(result)
    if errors := sum(month.errors for month in result.months):
        say(f"{errors} of the questions got no reply, and are left out. {how_to_finish(log)}")
    write_chart(result, out / "recall.svg")
    say(f"Wrote {out / 'recall.svg'}")
    if not as_json:
        _print_next_step(result, refresh)


def _fresh_figures(data_dir: Path | None) -> list["MonthlyFigure"]:
    from quantsight_tasks.recall.building import refreshed_figures

    figures = refreshed_figures(data_dir, utc_today())
    last = figures[-1].month
    count = sum(figure.month == last for figure in figures)
    say(f"Asking for {len(figures)} figures. The last month is {last}, which has {count}.")
    return figures


def _print_next_step(result: "RecallResult", is_refreshed: bool) -> None:
    from quantsight_tasks.files.dates import MONTH_NAMES
    from quantsight_tasks.questions import recommended_names

    safe = (one for one in result.sets if one.status == "safe" and one.name in recommended_names())
    if best := next(safe, None):
        print_text(f"To run it on {best.name}, which is safe:")
        print_text(f"  {result.eval_command(best)}")
    if not (new := result.new_set):
        hint = "" if is_refreshed else " A run with --refresh tests up to last month."
        print_text(
            f"The figures end in {result.months[-1].month}, and show no safe cutoff.{hint} "
            "Questions about the future are safe for any model:"
        )
    elif new.status == "safe":
        print_text(f"A cutoff of {new.cutoff} is safe. To build a set from it, and run the model:")
    else:
        month = f"{MONTH_NAMES[new.cutoff.month - 1]} {new.cutoff.year}"
        print_text(
            f"It does not clearly know {month}, but a cutoff at that month's end is "
            f"{new.status}. {new.reason} To build a set from it all the same:"
        )
    print_text(f"  {result.command}")
    print_text(f"  {result.eval_command(new)}")


def _print_result(result: "RecallResult") -> None:
    from quantsight_tasks.recall.results import CAVEAT

    print_text("Answers that were closer to the truth than the previous month's figure:")
    rows = []
    for month in result.months:
        counts = [f"{month.answered} of {month.asked}", month.closer, month.twice_as_close]
        share = "" if month.share is None else f"{month.share:.0%}"
        bar = "#" * round(BAR_LENGTH * (month.share or 0))
        rows.append([month.month, *counts, share, bar, "yes" if month.known else ""])
    headers = ["Month", "Answered", "Closer", "Twice as close", "Share", "", "Clearly known"]
    print_table(headers, rows)
    print_text(result.headline)
    print_table(["Set", "Cutoff", "Status", "Why"], map(astuple, result.sets))
    print_text(CAVEAT)
