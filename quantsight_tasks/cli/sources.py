"""Defines `quantsight sources check`, which tells whether each source is readable and fresh."""

from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING

import typer

from quantsight_tasks.cli.options import Catalogues, DataDir, Json, Sources
from quantsight_tasks.cli.printing import print_json, print_table, print_text
from quantsight_tasks.clock import utc_today
from quantsight_tasks.progress import say
from quantsight_tasks.replies.numbers import format_number

if TYPE_CHECKING:
    from quantsight_tasks.series.status import SourceCheck

app = typer.Typer(
    help="Look at the sources of data series.\n\nExample: quantsight sources check",
    no_args_is_help=True,
)


@app.command()
def check(
    catalogue: Catalogues = None,
    source: Sources = None,
    data_dir: DataDir = None,
    as_json: Json = False,
) -> None:
    """Read each source, and print its last figure. Exit with 1 if one is stale or unreadable.

    Example: quantsight sources check --source euro-rates --source hong-kong-crossings
    """
    from quantsight_tasks.series.manifest import Origin
    from quantsight_tasks.series.status import check_sources

    sources = Origin(catalogues=catalogue or [], only=source or []).sources(data_dir)
    if not (source or data_dir) and (local := [s.name for s in sources if s.needs_data_dir]):
        say(f"Not checked, since they are read only from --data-dir: {', '.join(local)}")
        sources = [one for one in sources if not one.needs_data_dir]
    checks = check_sources(sources, data_dir, utc_today())
    counts = Counter(one.status for one in checks)
    if as_json:
        print_json({"sources": [asdict(one) for one in checks], "counts": counts})
    else:
        headers = ["Source", "Status", "Last period", "Figure", "Age in days", "Lag"]
        print_table(headers, map(_row, checks))
        for one in filter(lambda one: one.failure, checks):
            print_text(f"{one.source} is {one.status}: {one.failure}")
        print_text(", ".join(f"{count} {status}" for status, count in sorted(counts.items())))
    if any(one.status in ("stale", "unreadable") for one in checks):
        raise typer.Exit(1)


def _row(check: "SourceCheck") -> list[object]:
    if not check.measures:
        return [check.source, check.status]
    last = check.measures[0]
    figure = f"{format_number(last.value)} {last.unit}"
    return [check.source, check.status, last.period_end, figure, last.age_days, last.lag_days]
