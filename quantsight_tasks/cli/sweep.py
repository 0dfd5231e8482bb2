"""`quantsight sweep`."""

from dataclasses import asdict
from datetime import date
from typing import Annotated

import typer

from quantsight_tasks.cli.options import Json, date_option
from quantsight_tasks.cli.printing import (
    output_aside,
    print_json,
    print_table,
    print_text,
)
from quantsight_tasks.errors import UserError
from quantsight_tasks.folders import user_path
from quantsight_tasks.progress import say
from quantsight_tasks.questions.sets import DEFAULT_SET, bundled_names, load_set
from quantsight_tasks.retrieval.store import resolve_location

EFFORTS = ("minimal", "low", "medium", "high", "xhigh", "default")


def sweep(
    model: Annotated[list[str], typer.Option(help="A model, as Inspect names it. Repeatable.")],
    experiment: Annotated[
        list[str] | None,
        typer.Option(
            help="main (the default), settings, effort, confidence, inherent or all. Repeatable."
        ),
    ] = None,
    questions: Annotated[
        str, typer.Option(help="A bundled set, a folder or a file.")
    ] = DEFAULT_SET,
    index: Annotated[str | None, typer.Option(help="By default, the set's own corpus.")] = None,
    cutoff: Annotated[date | None, date_option("The cutoff of rows that have none.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Ask only the first questions.")] = None,
    log_dir: Annotated[str, typer.Option(help="Finished runs here are kept.")] = "logs/sweep",
    reasoning_effort: Annotated[
        str, typer.Option(help=f"{', '.join(EFFORTS)}. The last leaves it to the provider.")
    ] = "high",
    max_connections: Annotated[
        int | None, typer.Option(min=1, help="Requests at once to each model.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the plan, and stop.")] = False,
    as_json: Json = False,
) -> None:
    """Run the paper's experiments. Run it again to finish what failed or was stopped.

    Example: quantsight sweep --model openai/gpt-5.4 --model quantsight/baseline --limit 100
    """
    from quantsight_tasks.analysis.sweep import (
        EXPERIMENTS,
        Inputs,
        check_unchanged,
        plan_runs,
        run_sweep,
    )

    for name in experiment or []:
        _check_choice("--experiment", name, (*EXPERIMENTS, "all"))
    _check_choice("--reasoning-effort", reasoning_effort, EFFORTS)
    experiments = list(EXPERIMENTS) if "all" in (experiment or []) else experiment or ["main"]
    plan = plan_runs(
        model, experiments, None if reasoning_effort == "default" else reasoning_effort
    )
    inputs = Inputs(
        questions if questions in bundled_names() else str(user_path(questions)),
        cutoff.isoformat() if cutoff else None,
        resolve_location(index) if index else None,
    )
    question_set = load_set(inputs.questions, cutoff)
    samples = len(question_set.questions[:limit])
    rows = [asdict(run) | {"samples": samples, "experiments": plan[run]} for run in plan]
    if as_json:
        print_json({"runs": rows, "samples": samples * len(plan)})
    else:
        print_table(
            ["Model", "Task", "Effort", "Level", "Stated", "Samples", "For"],
            (
                [
                    *(run.model, run.task, run.effort or "default", f"{run.confidence:.0%}"),
                    *("yes" if run.state_confidence else "no", samples, ", ".join(served)),
                ]
                for run, served in plan.items()
            ),
        )
        print_text(f"Runs: {len(plan)}. Samples: {samples * len(plan):,}. Logs: {log_dir}")
    would_build = dry_run and not index and question_set.corpus
    with_index = any(run.task == "agentic" for run in plan) and not would_build
    check_unchanged(log_dir, inputs, question_set, with_index=with_index)
    if dry_run:
        return
    with output_aside(as_json):
        finished = run_sweep(plan, inputs, log_dir, limit=limit, max_connections=max_connections)
    if not finished:
        raise UserError("Some runs did not finish. Mend the cause above, and run this again.")
    say(f"Next: quantsight report {log_dir} --out report")


def _check_choice(option: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise UserError(f"{option} is {value!r}. Use one of {', '.join(choices)}.")
