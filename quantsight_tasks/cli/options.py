"""Defines the options that several commands take."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.dates import DateOrder, date_as_written
from quantsight_tasks.files.rows import field_name

if TYPE_CHECKING:
    from quantsight_tasks.retrieval.articles import ArticleReader


def date_option(help: str, *names: str) -> Any:
    """Return an option that takes a day in any common spelling."""

    def read(text: str) -> date:
        try:
            return date_as_written(text)
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None

    return typer.Option(*names, parser=read, metavar="DATE", help=help)


Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Cutoff = Annotated[date, date_option("The last day whose information may be used.")]
Until = Annotated[date, date_option("The last day on which a question may resolve.")]
Count = Annotated[int, typer.Option(min=1, help="How many questions are wanted.")]
Seed = Annotated[int, typer.Option(help="The same seed and inputs give the same questions.")]
DefaultCutoff = Annotated[date | None, date_option("The cutoff of rows that have none.")]
SetArgument = Annotated[str, typer.Argument(help="A bundled set, a set's folder or a file.")]
SetOption = Annotated[str, typer.Option(metavar="SET", help="A bundled set, a folder or a file.")]
PriceOptions = Annotated[
    list[str] | None,
    typer.Option(
        metavar="MODEL=IN,OUT", help="Dollars for a million input and output tokens. Repeatable."
    ),
]
DataDir = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        exists=True,
        file_okay=False,
        help="Read a folder for each source; download nothing.",
    ),
]
Catalogues = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="DIR",
        exists=True,
        file_okay=False,
        help="Add the sources declared here. Repeatable.",
    ),
]
Sources = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Use only this source. Repeatable.")
]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN=VALUE", help="Read only these rows, or this model. Repeatable."),
]
Fields = Annotated[
    list[str] | None,
    typer.Option(
        "--field",
        metavar="OURS=THEIRS",
        help="Read text, date, id, title, url or source from a field of another name. Repeatable.",
    ),
]
IgnoredDates = Annotated[
    list[str] | None,
    typer.Option(
        "--ignore-date",
        metavar="FIELD",
        help="Leave a field, or all inside it, out of an article's dating. Repeatable.",
    ),
]
DateOrderOption = Annotated[
    Literal["dmy", "mdy"] | None, typer.Option(help="How to read dates such as 03/04/2025.")
]


def article_reader(
    fields: list[str] | None,
    order: DateOrder | None,
    pick_date: Callable[[list[date]], date] = max,
    ignore_date: list[str] | None = None,
) -> "ArticleReader":
    """Return the reader that --field, --date-order and --ignore-date describe."""
    from quantsight_tasks.retrieval.articles import ArticleReader

    pairs = [pair.partition("=") for pair in fields or []]
    if not all(theirs for _, _, theirs in pairs):
        raise UserError("Write --field as OURS=THEIRS, as in --field date=date_str.")
    field_map = [(ours.strip().lower(), theirs) for ours, _, theirs in pairs]
    return ArticleReader(field_map, order, pick_date, ignored_dates=ignore_date or ())


def read_where(options: list[str] | None) -> dict[str, list[str]]:
    """Return the values that --where allows in each column, named as `field_name` spells it."""
    where: dict[str, list[str]] = {}
    for option in options or []:
        column, _, value = option.partition("=")
        if not (column.strip() and value.strip()):
            raise UserError(f"--where is {option!r}. Write it as in --where model=AutoETS.")
        where.setdefault(field_name(column), []).append(value)
    return where


def check_window(first: date, last: date, first_name: str, last_name: str) -> None:
    """Refuse two date options that are in the wrong order."""
    if last < first:
        raise UserError(f"{last_name} ({last}) is before {first_name} ({first}). Swap them.")
