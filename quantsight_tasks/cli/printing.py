"""Prints results on standard output. Text from files and models is never read as markup."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, redirect_stdout

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from quantsight_tasks.progress import without_controls

PIPE_WIDTH = 200


def print_json(result: object) -> None:
    print(json.dumps(result, indent=2, default=str, allow_nan=False))


def print_text(text: str) -> None:
    """Print text, replacing the control characters that a terminal would act on."""
    print(without_controls(text))


def print_facts(facts: Mapping[str, object], as_json: bool = False) -> None:
    """Print a name and a value on each line, or else one JSON object."""
    if as_json:
        print_json(facts)
        return
    width = max(map(len, facts))
    for name, value in facts.items():
        shown = f"{value:,}" if type(value) is int else value
        print_text(f"{name.replace('_', ' '):{width}}  {shown}")


def print_table(headers: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Print rows under their headers, folding long cells."""
    columns = (Column(Text(header), overflow="fold") for header in headers)
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*(Text(without_controls(str(cell))) for cell in row))
    console = Console()
    (console if console.is_terminal else Console(width=PIPE_WIDTH)).print(table)


def reserve_stdout_for_json(as_json: bool) -> AbstractContextManager[object]:
    """Return a context that, with `--json`, sends what libraries print to standard error."""
    return redirect_stdout(sys.stderr) if as_json else nullcontext()
