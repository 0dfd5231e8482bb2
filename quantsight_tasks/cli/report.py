"""Defines `quantsight report`, which prints the leaderboard and writes the page."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.cli.options import Json, PriceOptions
from quantsight_tasks.cli.printing import print_json, print_table, print_text
from quantsight_tasks.errors import UserError
from quantsight_tasks.progress import say

if TYPE_CHECKING:
    from quantsight_tasks.analysis.report import Report

_RANKING_COLUMNS = (
    col.RANK, col.NAME, col.WIS, col.MLIS, col.COVERAGE, col.SCALED_WIS, col.SCALED_MLIS,
    col.REFERENCE_SKILL, col.ANSWERED, col.TOKENS, col.COST, col.TIMING, col.DAYS_AFTER_CUTOFF,
    col.CONTAMINATION,
)  # fmt: skip
_OPEN_COLUMNS = (
    col.NAME,
    col.RESOLVED,
    col.PENDING,
    col.OVERDUE,
    col.HELD,
    col.VOID,
    col.ANSWERED,
    col.TIMING,
    col.DAYS_AFTER_CUTOFF,
    col.NEXT_DUE,
)
# The sections that are printed, with their columns.
_PRINTED = {
    "leaderboard": _RANKING_COLUMNS,
    "common_questions": _RANKING_COLUMNS,
    "open_questions": _OPEN_COLUMNS,
    "held_questions": (col.ID, col.DUE, col.CAUSE),
}


def report(
    log_dir: Annotated[str, typer.Argument(help="A folder of Inspect logs, or a league's.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")] = Path("report"),
    count_errors: Annotated[
        bool,
        typer.Option(
            "--count-errors", help="Rank runs with lasting errors, counting each as unanswered."
        ),
    ] = False,
    price: PriceOptions = None,
    as_json: Json = False,
) -> None:
    """Print the leaderboard, and write a page with every table and chart.

    Example: quantsight report logs --out report
    """
    from quantsight_tasks.analysis.page import write_report
    from quantsight_tasks.analysis.report import build_report
    from quantsight_tasks.analysis.sections.rankings import common_questions, leaderboard
    from quantsight_tasks.analysis.summary import unequal_days
    from quantsight_tasks.prices import parse_prices
    from quantsight_tasks.sets.outcomes import is_league

    if is_league(Path(log_dir)):
        if count_errors or price:
            raise UserError(f"--count-errors and --price are for logs, such as {log_dir}/logs.")
        _report_season(Path(log_dir), out, as_json)
        return
    built = build_report(log_dir, count_errors=count_errors, prices=parse_prices(price))
    # Written first, since a reader such as `head` may close the pipe.
    page = write_report(built, out)
    if as_json:
        print_json(built.records())
    else:
        _print_rankings(built)
    for part in built.parts:
        if part.section in (leaderboard, common_questions):
            for warning in unequal_days(part.table):
                say(warning)
    for log, reason in built.unranked:
        say(f"Left unranked: {log}: {reason}.")
    say(f"Wrote {page}")


def _report_season(league: Path, out: Path, as_json: bool) -> None:
    from quantsight_tasks.cli.league import finish
    from quantsight_tasks.league.season import facts_of, read_season
    from quantsight_tasks.league.writeup import write_up

    facts = facts_of(league, datetime.now(UTC))
    season = read_season(league, facts.model_copy(update={"open_rounds": []}))
    say(f"Wrote {write_up(season, out)}")
    finish(season.boards, [], as_json)


def _print_rankings(built: "Report") -> None:
    from quantsight_tasks.analysis.display import as_text, worth_showing

    for part in built.parts:
        if columns := _PRINTED.get(part.section.name):
            text = as_text(part.shown, worth_showing(part.table, columns), between="\n")
            print_text(f"{part.board.study}: {part.board.title}. {part.section.title}")
            print_table(list(text.columns), text.to_numpy().tolist())
