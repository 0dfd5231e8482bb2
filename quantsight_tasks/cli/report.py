"""`quantsight report`."""

from pathlib import Path
from typing import Annotated

import typer

from quantsight_tasks.cli.options import Json
from quantsight_tasks.cli.printing import print_json, print_table, print_text
from quantsight_tasks.progress import say

COLUMNS = ("rank", "name", "mlis", "coverage", "answered", "tokens", "contamination")


def report(
    log_dir: Annotated[str, typer.Argument(help="A folder of Inspect logs.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")] = Path("report"),
    as_json: Json = False,
) -> None:
    """Print the leaderboard, and write a page with every table and figure.

    Example: quantsight report logs --out report
    """
    from quantsight_tasks.analysis.display import as_text
    from quantsight_tasks.analysis.report import build_report, write_report
    from quantsight_tasks.analysis.sections import LEADERBOARD

    built = build_report(log_dir)
    if as_json:
        print_json(built.records())
    else:
        for part in built.parts:
            if part.section is LEADERBOARD:
                text = as_text(part.table, COLUMNS, between="\n")
                print_text(f"{part.board.study}: {part.board.title}")
                print_table(list(text.columns), text.to_numpy().tolist())
    for log, reason in built.unranked:
        say(f"Left unranked: {log}: {reason}.")
    say(f"Wrote {write_report(built, out)}")
