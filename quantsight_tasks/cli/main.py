"""Assembles the `quantsight` command. Each command imports late, so that `--help` is quick."""

import io
import sys

import typer
from dotenv import find_dotenv, load_dotenv
from rich.console import Console

from quantsight_tasks.cli import (
    compare,
    corpus,
    index,
    league,
    questions,
    recall,
    report,
    resolve,
    score,
    sources,
    sweep,
)
from quantsight_tasks.errors import UserError
from quantsight_tasks.inspect_errors import PrerequisiteError
from quantsight_tasks.progress import say, without_controls

app = typer.Typer(
    help="Build question sets and search indexes, run the paper's experiments, and report them."
    "\n\nExample: quantsight report logs --out report",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)
app.add_typer(questions.app, name="questions")
app.add_typer(sources.app, name="sources")
app.add_typer(corpus.app, name="corpus")
app.add_typer(index.app, name="index")
app.add_typer(league.app, name="league")
app.command()(sweep.sweep)
app.command()(resolve.resolve)
app.command()(score.score)
app.command()(report.report)
app.command()(compare.compare)
app.command()(recall.recall)


def main() -> None:
    """Run the command, and print a user's error without a traceback."""
    # Inspect reads its keys from the same file.
    load_dotenv(find_dotenv(usecwd=True))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except UserError as error:
        say(f"Error: {error}")
        sys.exit(1)
    except PrerequisiteError as error:
        Console(stderr=True).print(without_controls(str(error.message)))
        sys.exit(1)
    except OSError as error:
        say(f"Error: {error}. Check the path, its permissions and the free space.")
        sys.exit(1)
