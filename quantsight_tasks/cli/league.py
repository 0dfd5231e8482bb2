"""Defines `quantsight league`, which runs weekly rounds with one leaderboard."""

from dataclasses import asdict
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from quantsight_tasks.cli import options
from quantsight_tasks.cli.printing import (
    print_facts,
    print_json,
    print_table,
    print_text,
    reserve_stdout_for_json,
)
from quantsight_tasks.clock import utc_today
from quantsight_tasks.errors import UserError
from quantsight_tasks.prices import is_listed
from quantsight_tasks.progress import say

if TYPE_CHECKING:
    from quantsight_tasks.league.standings import Standings
    from quantsight_tasks.league.verifying import Proof
    from quantsight_tasks.sets.rounds import Entry, Round

app = typer.Typer(
    help="Run a standing league in a folder.\n\nExample: quantsight league run my-league",
    no_args_is_help=True,
)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The league's folder.")]


@app.command()
def init(
    league: Folder,
    model: Annotated[list[str] | None, typer.Option(help="An entrant. Repeatable.")] = None,
    catalogue: options.Catalogues = None,
    source: options.Sources = None,
    workflows: Annotated[
        bool, typer.Option("--workflows", help="Only renew an existing league's workflows.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Write a league's settings, and GitHub Actions workflows that run it and check entries.

    Example: quantsight league init my-league --model openai/gpt-5.4 --model quantsight/baseline
    """
    from quantsight_tasks.league.settings import renew_workflows, start_league

    if not workflows:
        settings = start_league(league, model or [], catalogue or [], source or [])
    elif model or catalogue or source:
        raise UserError("--workflows changes no setting. Give it alone, and edit league.toml.")
    else:
        settings = renew_workflows(league)
    if as_json:
        print_json(settings.model_dump(mode="json"))
    for name in (name for name in model or [] if not is_listed(name)):
        say(f"The price of {name} is not listed. The cap needs it, so give it in league.toml.")
    say(f"Look over {league / 'league.toml'}, and then: quantsight league run {league}")


@app.command()
def run(
    league: Folder,
    replay: Annotated[
        date | None, options.date_option("Run as of this past day. Its rounds are never live.")
    ] = None,
    data_dir: options.DataDir = None,
    as_json: options.Json = False,
) -> None:
    """Seal, resolve, open and ask as far as is due, and write the site. Run it daily.

    It first enters the files that pull requests have added to entries/, if their round is still
    open, and notes each in entries/receipts.json. A file that it refuses fails one run, no more.

    Example: quantsight league run my-league
    """
    from quantsight_tasks.league.daily import locked, run_league
    from quantsight_tasks.league.settings import advice_on_entering, read_settings
    from quantsight_tasks.league.site import PAGE, write_site

    if replay and replay >= utc_today():
        raise UserError(f"--replay takes a day before today, and {replay} is not.")
    settings = read_settings(league)
    with locked(league), reserve_stdout_for_json(as_json):
        failures = run_league(league, settings, replay, data_dir)
        boards = write_site(league, settings)
    say(f"Wrote {league / PAGE}")
    if advice := advice_on_entering(league, settings):
        say(advice)
    finish(boards, failures, as_json)


@app.command()
def submit(
    league: Folder,
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The filled sheet.")],
    name: Annotated[str, typer.Option(help="The entrant. Keep it the same from week to week.")],
    kind: Annotated[
        Literal["person", "team", "bot"] | None, typer.Option(help="By default, as it was before.")
    ] = None,
    note: Annotated[str, typer.Option(help="A line about the method, for the site.")] = "",
    where: options.Where = None,
    as_json: options.Json = False,
) -> None:
    """Enter an outsider's nine quantiles in the open round, until its deadline.

    Example: quantsight league submit my-league sheet.csv --name "Our panel" --kind team
    """
    from quantsight_tasks.league.daily import locked, noting
    from quantsight_tasks.league.settings import read_settings
    from quantsight_tasks.league.site import write_site
    from quantsight_tasks.league.submitting import read_entry
    from quantsight_tasks.sets.rounds import stamp

    now, settings, failures = datetime.now(UTC), read_settings(league), list[str]()
    with locked(league):
        chosen = options.read_where(where)
        round, entry, remarks = read_entry(league, settings, file, chosen, name, kind, note, now)
        for remark in remarks:
            say(remark)
        if entry.name in round.entries():
            say(f"This replaces the earlier file of {entry.name}.")
        round.enter(entry)
        with noting(failures, "The file is entered, but it has no witness yet"):
            stamp(round, settings.timestamp_authority)
        write_site(league, settings)
    _print_entry(round, entry, as_json)
    if failures:
        raise UserError(failures[0])


@app.command()
def check(
    league: Folder,
    file: Annotated[
        Path | None, typer.Argument(exists=True, dir_okay=False, help="The filled sheet.")
    ] = None,
    user: Annotated[str | None, typer.Option(help="Its author's user name on GitHub.")] = None,
    commit: Annotated[
        str | None, typer.Option(help="Check all that merging this would change, and no FILE.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Say what is wrong with an entry for a pull request, in a clone. It writes nothing.

    The request adds or edits one file of at most 10 MB, entries/DAY/USER.csv, where DAY is the open
    round's. Any format that `submit` reads will do. The entrant is called @USER.

    Example: quantsight league check . sheet.csv --user octocat
    """
    from quantsight_tasks.league.pull_requests import RECEIPTS_FILE, check_file, check_request
    from quantsight_tasks.league.settings import read_settings

    if file and not commit:
        round, entry, place = check_file(league, read_settings(league), file, user)
    elif commit and user and not file:
        round, entry, place = check_request(league, read_settings(league), commit, user)
    else:
        raise UserError("Give a FILE, or else --commit with --user.")
    _print_entry(round, entry, as_json)
    is_live = round.terms.timing == "live"
    end = f"{round.terms.deadline:%F %H:%M} UTC" if is_live else "the next round is replayed"
    say(
        f"The file can be entered as {place}, but is not yet. It counts if the organiser merges "
        f"it and the league's run reads it before {end}, whenever it was sent, so leave some "
        f"hours. {RECEIPTS_FILE} will say. A pull request is public."
    )


def _print_entry(round: "Round", entry: "Entry", as_json: bool) -> None:
    skipped = len(round.questions) - len(entry.quantiles)
    facts = {"round": round.terms.day, "name": entry.name, "kind": entry.kind}
    print_facts(facts | {"answered": len(entry.quantiles), "skipped": skipped}, as_json)
    if skipped:
        say(
            "A skipped question gets the worst score. Until the deadline, a new file replaces this."
        )


@app.command()
def verify(
    league: Annotated[
        Path, typer.Argument(metavar="DIR", help="The league's folder, or a copy of its site.")
    ],
    roots: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Trust only the PEM roots in this file."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Say what the files prove of each round, and what they don't. Exits with 1 on any fault.

    Example: quantsight league verify my-league
    """
    from quantsight_tasks.league.verifying import verify_league

    boards, faults, proof = verify_league(league, roots)
    finish(boards, faults, as_json, proof)


def finish(
    boards: dict[str, "Standings"], failures: list[str], as_json: bool, proof: "Proof | None" = None
) -> None:
    """Print the leaderboards and any proof, and exit with 1 on any failure."""
    from quantsight_tasks.league.leaderboard import board_rows, board_text

    if as_json:
        established = asdict(proof) if proof else {}
        print_json({"leaderboard": board_rows(boards.values()), "failed": failures} | established)
    for timing, one in {} if as_json else boards.items():
        text = board_text(one)
        print("Live rounds" if timing == "live" else "Replayed rounds, which are not live")
        print_table(list(text.columns), text.to_numpy().tolist())
    if proof and not as_json:
        _print_proof(proof, failures)
    for failure in failures:
        say(f"Failed: {failure}")
    if failures:
        raise typer.Exit(1)


def _print_proof(proof: "Proof", failures: list[str]) -> None:
    from quantsight_tasks.sets.outcomes import shown

    print("What the files establish")
    headings = ["Round", "Files", "Entries witnessed", "Timestamp (UTC)", "Outcomes sealed"]
    print_table([*headings, "Outcomes witnessed"], (one.cells() for one in proof.rounds))
    for one in proof.corrections:
        print_text(f"{one.target} was {shown(one.old)} and is {shown(one.new)}, {one.how}.")
    print("\n- ".join(["Only the organiser's word says:", *proof.on_trust]))
    if not failures:
        say(proof.summary())
