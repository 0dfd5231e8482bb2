"""Defines `quantsight questions from-series`, which builds a set from data series."""

from collections.abc import Iterable
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from quantsight_tasks.cli.options import (
    Catalogues,
    DataDir,
    Json,
    Seed,
    Sources,
    check_window,
    date_option,
    read_where,
)
from quantsight_tasks.cli.printing import print_facts, print_json, print_table, print_text
from quantsight_tasks.clock import utc_today
from quantsight_tasks.defaults import MAX_LAG_DAYS
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.rows import field_name


def _option(metavar: str, help: str, *names: str, **options: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, **options)


def _table_option(metavar: str, help: str, *names: str, **options: Any) -> Any:
    return _option(metavar, help, *names, rich_help_panel="Your own table", **options)


def from_series(
    until: Annotated[
        date | None,
        date_option("The last day on which a period may end. Without --open, today by default."),
    ] = None,
    cutoff: Annotated[
        date | None,
        date_option("The last day whose information may be used. With --open, today by default."),
    ] = None,
    out: Annotated[Path | None, _option("DIR", "Where to write the set.")] = None,
    is_open: Annotated[
        bool, typer.Option("--open", help="Ask about coming periods, to be resolved later.")
    ] = False,
    due_within: Annotated[
        int | None,
        _option(
            "DAYS",
            "With --open, ask only what should be published this soon.",
            min=1,
            max=MAX_LAG_DAYS,
        ),
    ] = None,
    data_dir: DataDir = None,
    catalogue: Catalogues = None,
    source: Sources = None,
    redistributable: Annotated[
        bool, typer.Option("--redistributable", help="Use only figures that may be republished.")
    ] = False,
    every: Annotated[
        Literal["month"] | None,
        typer.Option(help="Add a cutoff every month from --cutoff to --until."),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        _option("SET", "Leave out its series, and all that resolves after its cutoff. Repeatable."),
    ] = None,
    count: Annotated[
        int | None, _option("N", "Questions wanted in all; by default 1,000 a cutoff.", min=1)
    ] = None,
    per_series: Annotated[
        int, _option("N", "The most questions about one series at one cutoff.", min=1)
    ] = 4,
    seed: Seed = 0,
    preview: Annotated[
        bool, typer.Option("--preview", help="Show the series and their wording; write nothing.")
    ] = False,
    table: Annotated[
        Path | None, _table_option("FILE", "A file of dated figures.", exists=True, dir_okay=False)
    ] = None,
    date_column: Annotated[
        list[str] | None,
        _table_option(
            "COLUMN", "Its dates or periods. Repeat it for a year and a month.", "--date"
        ),
    ] = None,
    value: Annotated[
        list[str] | None, _table_option("COLUMN", "Its figures. Repeat it for several series.")
    ] = None,
    by: Annotated[
        list[str] | None, _table_option("COLUMN", "What tells its series apart. Repeatable.")
    ] = None,
    subject: Annotated[
        str | None, _table_option("TEXT", "What is measured, such as 'ships docking'.")
    ] = None,
    unit: Annotated[str | None, _table_option("TEXT", "The figures' unit.")] = None,
    lag_days: Annotated[
        int | None,
        _table_option("N", "Days from a period's end until it is known.", min=0, max=MAX_LAG_DAYS),
    ] = None,
    as_json: Json = False,
    period: Annotated[
        Literal["day", "week", "month", "quarter", "half-year", "year", "irregular"] | None,
        _table_option("KIND", "day, week, month, quarter, half-year, year or irregular."),
    ] = None,
    dated_by: Annotated[
        Literal["start", "end"] | None,
        _table_option("start|end", "Whether a date opens its period or closes it."),
    ] = None,
    weeks: Annotated[
        Literal["iso", "mmwr"] | None,
        _table_option("iso|mmwr", "Weeks start on Monday (iso) or on Sunday (mmwr)."),
    ] = None,
    year_ends: Annotated[
        str | None, _table_option("MM-DD", "The last day of a fiscal or school year.")
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None,
        _table_option("dmy|mdy|ymd", "How to read 03/04/2025 or 26/01/25."),
    ] = None,
    decimal: Annotated[
        Literal[".", ","] | None,
        _table_option(".|,", "The decimal mark, where no figure shows it."),
    ] = None,
    wide: Annotated[
        bool, _table_option("", "Its periods are the names of its columns.", "--wide")
    ] = False,
    missing: Annotated[
        list[str] | None, _table_option("CODE", "What marks a gap, such as -999. Repeatable.")
    ] = None,
    where: Annotated[
        list[str] | None, _table_option("COLUMN=VALUE", "Read only these rows. Repeatable.")
    ] = None,
    as_of: Annotated[
        str | None, _table_option("COLUMN", "The day of each release, where they are stacked.")
    ] = None,
    allow_revised: Annotated[
        bool,
        typer.Option(
            "--allow-revised",
            help="Keep revised series that have no copy from the cutoff. No run is then clean.",
        ),
    ] = False,
) -> None:
    """Write questions and their corpus from public data series, or from a table of your own.

    Example: quantsight questions from-series --cutoff 2026-10-31 --out my-set
    """
    from quantsight_tasks.series.builder import build_set
    from quantsight_tasks.series.manifest import Origin
    from quantsight_tasks.series.status import preview_lines
    from quantsight_tasks.series.user_table import UserTable

    cutoff, until = _window(cutoff, until, is_open, due_within, every)
    options = {
        "date_column": date_column, "value_column": value, "by": by, "subject": subject,
        "unit": unit, "lag_days": lag_days, "period": period, "dated_by": dated_by, "weeks": weeks,
        "year_ends": year_ends, "date_order": date_order, "wide": wide or None, "missing": missing,
        "where": read_where(where) or None, "as_of": as_of, "decimal": decimal,
    }  # fmt: skip
    given = {key: one for key, one in options.items() if one is not None and str(one).strip()}
    _check_table_options(table, given, bool(catalogue or source or redistributable))
    origin = Origin(
        catalogues=[path.resolve() for path in catalogue or []],
        only=source or [],
        redistributable=redistributable,
    )
    if table:
        settled = {"path": table.resolve(), "cutoff": cutoff, "is_preview": preview}
        origin.table = UserTable.model_validate(given | settled)
    if preview:
        texts, failures = origin.read(
            data_dir, utc_today(), lambda history: "\n".join(preview_lines(history, cutoff, until))
        )
        if as_json:
            print_json({"previews": texts, "failed": list(failures)})
        else:
            print_text("\n\n".join(texts))
        raise typer.Exit(1 if failures else 0)
    if not out:
        raise UserError("Give --out DIR, the folder in which to write the set.")
    manifest = build_set(
        cutoff,
        until,
        out,
        data_dir=data_dir,
        count=count,
        seed=seed,
        origin=origin,
        is_open=is_open,
        monthly=every is not None,
        exclude=exclude or [],
        per_series=per_series,
        due_within=due_within,
        allow_revised=allow_revised,
    )
    if as_json:
        print_json(manifest)
        return
    used = sum(one["questions"] > 0 for one in manifest["sources"].values())
    counts = {name: manifest[name] for name in ("questions", "bulletins")}
    print_facts(counts | {"sources": used, "failed": ", ".join(manifest["failed"]) or "none"})
    if is_open:
        print_table(
            ["Week", "Ending", "Questions due", "In all", "Clusters in all"],
            (week.values() for week in manifest["due_by_week"]),
        )
    task = "quantsight_tasks/agentic --model quantsight/baseline"
    print_text(f"Run it with: inspect eval {task} -T questions={out}")
    if is_open:
        print_text(f"As outcomes arrive, score it with: quantsight resolve {out} --log-dir logs")


def _window(
    cutoff: date | None,
    until: date | None,
    is_open: bool,
    due_within: int | None,
    every: str | None,
) -> tuple[date, date]:
    """Return the cutoff and the last day on which a period may end, with their defaults."""
    if due_within and not is_open:
        raise UserError("--due-within is for questions about the future. Add --open.")
    if is_open and not (until or due_within):
        raise UserError("Say how far ahead to ask, with --due-within DAYS or --until DATE.")
    if not cutoff and not is_open:
        raise UserError("Give --cutoff DATE, or --open to ask about the periods after today.")
    if is_open and every:
        raise UserError("An open set has one cutoff. Leave out --every or --open.")
    # A day has begun once it has here, or in UTC, by which a forecast is live.
    today = max(date.today(), utc_today())
    cutoff = cutoff or today
    if cutoff > today and (is_open or not until):
        raise UserError(
            f"--cutoff ({cutoff}) is after today. Leave it out, to ask as of today with --open."
        )
    until = until or (cutoff + timedelta(days=due_within) if due_within else today)
    check_window(cutoff, until, "--cutoff", "--until")
    return cutoff, until


def _check_table_options(table: Path | None, given: dict[str, Any], names_sources: bool) -> None:
    def flags(keys: Iterable[str]) -> str:
        return ", ".join(f"--{key.removesuffix('_column').replace('_', '-')}" for key in keys)

    if not table:
        if given:
            raise UserError(f"Only a table takes {flags(given)}. Give it with --table FILE.")
        return
    columns = () if "wide" in given else ("date_column", "value_column")
    if missing := [key for key in (*columns, "subject", "unit", "lag_days") if key not in given]:
        hint = " If its periods are columns, give --wide." if set(missing) & set(columns) else ""
        raise UserError(f"--table also needs {flags(missing)}.{hint}")
    if names_sources:
        raise UserError(
            "A set from --table has no other source. Leave out --catalogue and --source."
            " Only a declaration can say that figures are --redistributable."
        )
    if "wide" in given and "value_column" in given:
        raise UserError("With --wide, the figures are in the periods' columns. Leave out --value.")
    named = [one for key in ("date_column", "value_column", "by") for one in given.get(key, [])]
    named += [given["as_of"]] if "as_of" in given else []
    if len(set(map(field_name, named))) < len(named):
        raise UserError("Give a different column for each of --date, --value, --by and --as-of.")
    try:
        date.fromisoformat(f"2001-{given.get('year_ends', '12-31')}")
    except ValueError:
        raise UserError("Give --year-ends as a month and a day, such as 06-30.") from None
