"""Defines `quantsight questions`, and its command `check`."""

from dataclasses import asdict
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any

import typer

from quantsight_tasks.cli.export import export
from quantsight_tasks.cli.from_news import from_news
from quantsight_tasks.cli.from_series import from_series
from quantsight_tasks.cli.options import DefaultCutoff, Json, SetArgument
from quantsight_tasks.cli.printing import print_facts, print_json, print_table, print_text
from quantsight_tasks.cli.show import show
from quantsight_tasks.errors import UserError

if TYPE_CHECKING:
    from quantsight_tasks.records import Question
    from quantsight_tasks.sets.audit import Finding

FINDINGS_SHOWN = 25

app = typer.Typer(
    help="Make and check question sets.\n\nExample: quantsight questions check world-2025",
    no_args_is_help=True,
)

app.command()(from_series)
app.command()(from_news)
app.command()(show)
app.command()(export)


@app.command()
def check(
    name_or_file: SetArgument,
    index: Annotated[
        str | None,
        typer.Option(help="Also search this index, up to the cutoff, for subjects and answers."),
    ] = None,
    own_index: Annotated[
        bool, typer.Option("--own-index", help="The same, in the index that agentic would use.")
    ] = False,
    cutoff: DefaultCutoff = None,
    against: Annotated[
        list[str] | None,
        typer.Option(metavar="SET", help="Report any overlap with this test set. Repeatable."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Print what a set holds, and what could make its scores mislead. Errors exit with 1.

    With an index, also say whether search can help: for which questions it holds a passage on the
    subject from the 100 days up to the cutoff, or 400 for a yearly figure. English words decide:
    the question repeats most of the passage's title, or 30 words of the passage hold half of the
    question's words and most of its names. It misses other wordings, and may take a similar
    statistic for the one asked, so read the passages that --json names.

    Example: quantsight questions check my.csv --index my-index --against world-2025
    """
    from quantsight_tasks.questions import load_set
    from quantsight_tasks.retrieval.search import Index
    from quantsight_tasks.retrieval.set_index import has_corpus, open_index
    from quantsight_tasks.series.overlap import find_overlap
    from quantsight_tasks.sets.audit import audit, composition
    from quantsight_tasks.sets.subjects import recent_passages

    if index and own_index:
        raise UserError("Give --index or --own-index, not both.")
    question_set = load_set(name_or_file, cutoff)
    questions = question_set.questions
    if own_index and not has_corpus(question_set):
        raise UserError(f"{question_set.name} has no corpus of its own. Pass --index INDEX.")
    if (index or own_index) and not all(question.cutoff for question in questions):
        raise UserError("A search needs each question's cutoff. Add a column, or pass --cutoff.")
    others = (load_set(name, cutoff) for name in against or [])
    findings = [found for other in others for found in find_overlap(questions, other)]
    opened = open_index(question_set, None) if own_index else Index(index) if index else None
    findings += audit(questions, opened)
    findings.sort(key=lambda finding: (finding.severity, finding.kind))
    summary = composition(questions)
    summary["ignored_columns"] = question_set.ignored_columns
    if opened:
        summary["recent_passages"] = recent_passages(questions, opened)
    if as_json:
        print_json(summary | {"findings": [asdict(finding) for finding in findings]})
    else:
        _print_composition(summary)
        if opened:
            _print_recent_passages(summary["recent_passages"], questions)
        _print_findings(findings)
    if any(finding.severity == "error" for finding in findings):
        raise typer.Exit(1)


def _print_composition(summary: dict[str, Any]) -> None:
    facts = {name: summary[name] for name in ("questions", "clusters", "largest_cluster")}
    counts = {"open": summary["open"]} | summary["kinds"]
    facts |= {name: count for name, count in counts.items() if count}
    facts["resolves"] = " to ".join(summary["resolves"]) or "no dates"
    facts["unused_columns"] = ", ".join(summary["ignored_columns"]) or "none"
    print_facts(facts)
    for name in ("cutoffs", "domains", "magnitudes"):
        print_table([name.removesuffix("s").capitalize(), "Questions"], summary[name].items())


def _print_recent_passages(recent: dict[str, Any], questions: list["Question"]) -> None:
    found, missing = len(recent["found"]), recent["missing"]
    print_text(
        f"The index holds a recent passage on the subject of {found:,} of {len(questions):,} "
        f"questions ({recent['share']:.1%}).{' It has none for:' if missing else ''}"
    )
    wordings = {question.id: question.question for question in questions}
    _print_some([(id, wordings[id]) for id in missing])


def _print_some(entries: list[tuple[str, str]]) -> None:
    for id, detail in entries[:FINDINGS_SHOWN]:
        print_text(f"  {id}\n    {detail}")
    if len(entries) > FINDINGS_SHOWN:
        print_text(f"  And {len(entries) - FINDINGS_SHOWN:,} more, which --json lists.")


def _print_findings(findings: list["Finding"]) -> None:
    for (severity, kind), group in groupby(findings, lambda found: (found.severity, found.kind)):
        found = list(group)
        print_text(f"{severity.capitalize()}: {kind} ({len(found):,})")
        _print_some([(finding.question, finding.evidence) for finding in found])
    errors = sum(finding.severity == "error" for finding in findings)
    print_text(f"Errors: {errors:,}. Suspicions: {len(findings) - errors:,}.")
