"""Defines `quantsight resolve`, which gets an open set's outcomes and scores its runs."""

from pathlib import Path
from typing import Annotated

import typer

from quantsight_tasks.cli.options import Json
from quantsight_tasks.cli.printing import print_facts, print_json, reserve_stdout_for_json
from quantsight_tasks.clock import utc_today
from quantsight_tasks.errors import UserError
from quantsight_tasks.progress import say


def resolve(
    questions: Annotated[str, typer.Argument(metavar="SET", help="An open set's folder or file.")],
    log_dir: Annotated[Path, typer.Option(help="The folder with the set's runs.")] = Path("logs"),
    answers: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Read outcomes from id and answer columns."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Let --answers replace or void stored outcomes.")
    ] = False,
    data_dir: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            help="Download nothing. Read a folder for each source, or a table's newer export.",
        ),
    ] = None,
    catalogue: Annotated[
        list[Path] | None,
        typer.Option(
            exists=True,
            file_okay=False,
            help="Read the declarations here, in place of those the set names. Repeatable.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Get the outcomes that exist by now, and score the stored forecasts. It calls no model.

    Example: quantsight resolve live-set --log-dir logs/live
    """
    from quantsight_tasks.questions import load_set
    from quantsight_tasks.runs.resolving import resolve_set
    from quantsight_tasks.sets.outcomes import shown

    if answers and data_dir:
        raise UserError("Give --answers or --data-dir, not both.")
    if overwrite and not answers:
        raise UserError("--overwrite replaces outcomes with yours. Give them with --answers FILE.")
    with reserve_stdout_for_json(as_json):
        done = resolve_set(
            load_set(questions),
            log_dir,
            utc_today(),
            answers_file=answers,
            overwrite=overwrite,
            data_dir=data_dir,
            catalogues=catalogue or [],
        )
    facts = {name: value for name, value in vars(done).items() if name != "copies"}
    facts |= {"held": len(done.held), "differing": len(done.differing), "runs": done.copies.runs}
    if as_json:
        lists = {
            "scored_logs": done.copies.paths,
            "skipped": [one._asdict() for one in done.copies.skipped],
            "held_questions": [
                {"id": one.id, "value": one.answer, "cause": one.held} for one in done.held
            ],
            "differing_answers": [
                {"id": given.id, "stored": stored.answer, "given": given.answer}
                for stored, given in done.differing
            ],
        }
        print_json(facts | lists)
    else:
        print_facts(facts | {"next_due": done.next_due or "none"})
    for one in done.held:
        figure = "" if one.answer is None else f" at {shown(one.answer)}"
        say(f"Held {one.id}{figure}: {one.held}.")
    if done.held:
        say("To confirm, correct or void a held figure, give it with --answers FILE.")
    for stored, given in done.differing:
        say(f"Kept {shown(stored.answer)} for {given.id}, not {shown(given.answer)}.")
    if done.differing:
        say("To replace a stored outcome, give the new one with --answers FILE --overwrite.")
    for log, reason in done.copies.skipped:
        say(f"Not scored: {log}: {reason}.")
    if done.copies.runs:
        say(f"Next: quantsight report {log_dir} --out report")
    else:
        say(f"No finished run of this set as open questions is in {log_dir}.")
