"""`quantsight questions`."""

from dataclasses import asdict
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from quantsight_tasks.cli.options import (
    Cutoff,
    DateOrder,
    Fields,
    Json,
    Seed,
    Until,
    article_reader,
    check_window,
    date_option,
)
from quantsight_tasks.cli.printing import (
    output_aside,
    print_facts,
    print_json,
    print_table,
    print_text,
)
from quantsight_tasks.errors import UserError
from quantsight_tasks.questions.sets import load_set
from quantsight_tasks.retrieval.search import Index

if TYPE_CHECKING:
    from quantsight_tasks.authoring.audit import Finding

app = typer.Typer(
    help="Make and check question sets.\n\nExample: quantsight questions check open-2025",
    no_args_is_help=True,
)

Count = Annotated[int, typer.Option(min=1, help="How many questions are wanted.")]


@app.command()
def check(
    name_or_file: Annotated[str, typer.Argument(help="A bundled set, a set's folder or a file.")],
    index: Annotated[
        str | None, typer.Option(help="Also look for answers in this index, up to the cutoff.")
    ] = None,
    cutoff: Annotated[date | None, date_option("The cutoff of rows that have none.")] = None,
    as_json: Json = False,
) -> None:
    """Print a set's make-up, and what could make its scores mislead. Errors exit with 1.

    Example: quantsight questions check my.csv --index my-index
    """
    from quantsight_tasks.authoring.audit import audit, make_up

    question_set = load_set(name_or_file, cutoff)
    questions = question_set.questions
    if index and not all(question.cutoff for question in questions):
        raise UserError("A search needs each question's cutoff. Add a column, or pass --cutoff.")
    findings = audit(questions, Index(index) if index else None)
    summary = make_up(questions) | {"ignored_columns": question_set.ignored_columns}
    if as_json:
        print_json(summary | {"findings": [asdict(finding) for finding in findings]})
    else:
        _print_make_up(summary)
        _print_findings(findings)
    if any(finding.severity == "error" for finding in findings):
        raise typer.Exit(1)


@app.command()
def from_series(
    cutoff: Cutoff,
    until: Until,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the set.")],
    data_dir: Annotated[
        Path | None,
        typer.Option(
            exists=True, file_okay=False, help="Read a folder for each source; download nothing."
        ),
    ] = None,
    count: Count = 1000,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Write questions and their corpus from open data series.

    Example: quantsight questions from-series --cutoff 2026-03-31 --until 2026-07-31 --out my-set
    """
    from quantsight_tasks.authoring.series.builder import build_set

    check_window(cutoff, until, "--cutoff", "--until")
    manifest = build_set(cutoff, until, out, data_dir=data_dir, count=count, seed=seed)
    if as_json:
        print_json(manifest)
        return
    used = sum(source["questions"] > 0 for source in manifest["sources"].values())
    counts = {name: manifest[name] for name in ("questions", "bulletins")}
    print_facts(counts | {"sources": used, "failed": ", ".join(manifest["failed"]) or "none"})
    print_text(f"Run it with: inspect eval quantsight_tasks/agentic -T questions={out}")


@app.command()
def from_news(
    articles: Annotated[list[Path], typer.Argument(help="Files or folders of articles.")],
    cutoff: Cutoff,
    until: Until,
    model: Annotated[str, typer.Option(help="The model that drafts, as Inspect names it.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The JSON Lines file to write.")],
    reviewer: Annotated[
        str | None, typer.Option(help="The model that reviews. By default, the same.")
    ] = None,
    index: Annotated[
        str | None, typer.Option(help="Drop questions that this index answers by the cutoff.")
    ] = None,
    count: Count = 1000,
    seed: Seed = 0,
    log_dir: Annotated[str, typer.Option(help="Where Inspect's logs go.")] = "logs/from-news",
    field: Fields = None,
    date_order: DateOrder = None,
    as_json: Json = False,
) -> None:
    """Have models draft and review questions from articles published after the cutoff.

    Example: quantsight questions from-news news/ --cutoff 2025-08-31 --until 2026-01-31
    --model openai/gpt-5.4 --index my-index --out my.jsonl
    """
    from quantsight_tasks.authoring.news.pipeline import rejected_file, write_questions
    from quantsight_tasks.authoring.news.task import Plan

    check_window(cutoff, until, "--cutoff", "--until")
    plan = Plan(cutoff, until, model, reviewer or model, index)
    reader = article_reader(field, date_order, pick_date=min)
    with output_aside(as_json):
        counts = write_questions(
            articles, reader, plan, out, count=count, seed=seed, log_dir=log_dir
        )
    print_facts(counts, as_json)
    if not counts["written"]:
        raise UserError(f"No question passed. The reasons are in {rejected_file(out)}.")


def _print_make_up(summary: dict[str, Any]) -> None:
    facts = {name: summary[name] for name in ("questions", "clusters", "largest_cluster")}
    facts["resolves"] = " to ".join(summary["resolves"]) or "no dates"
    facts["unused_columns"] = ", ".join(summary["ignored_columns"]) or "none"
    print_facts(facts)
    for name in ("cutoffs", "domains", "magnitudes"):
        print_table([name.removesuffix("s").capitalize(), "Questions"], summary[name].items())


def _print_findings(findings: list["Finding"]) -> None:
    for (severity, kind), group in groupby(findings, lambda found: (found.severity, found.kind)):
        print_text(f"{severity.capitalize()}: {kind}")
        for finding in group:
            print_text(f"  {finding.question}\n    {finding.evidence}")
    errors = sum(finding.severity == "error" for finding in findings)
    print_text(f"Errors: {errors:,}. Suspicions: {len(findings) - errors:,}.")
