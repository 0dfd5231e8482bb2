"""Assembles the `quantsight` command. Each command imports late, so that `--help` is quick."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer
from dotenv import find_dotenv, load_dotenv
from rich.console import Console

from quantsight_tasks import __version__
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
from quantsight_tasks.progress import say, without_controls

OBJECTS_BETWEEN_COLLECTIONS = 50_000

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


def _print_version(asked: bool) -> None:
    if asked:
        print(f"quantsight-tasks {__version__}")
        raise typer.Exit


@app.callback()
def _own_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, help="Print the version, and stop."),
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command, and print a user's error without a traceback."""
    # The libraries make a million lasting objects, and Python would spend seconds on looking for
    # garbage among them, during the imports and again at the exit.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # Inspect reads its keys from the same file.
    load_dotenv(find_dotenv(usecwd=True))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except UserError as error:
        say(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        say(f"Error: {error}. Check the path, its permissions and the free space.")
        sys.exit(1)
    except Exception as error:
        # Inspect reports a missing key or library so, and does not export the class.
        if type(error).__name__ != "PrerequisiteError":
            raise
        Console(stderr=True).print(without_controls(str(getattr(error, "message", error))))
        sys.exit(1)
