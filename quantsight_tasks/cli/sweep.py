"""Defines `quantsight sweep`, which runs the paper's experiments."""

from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from quantsight_tasks.cli.options import DataDir, DefaultCutoff, Json, PriceOptions
from quantsight_tasks.cli.printing import (
    print_json,
    print_table,
    print_text,
    reserve_stdout_for_json,
)
from quantsight_tasks.cli.report import report
from quantsight_tasks.defaults import BASELINE, DEFAULT_EFFORT, DEFAULT_SET, Effort
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.dates import day_or_month_end
from quantsight_tasks.prices import parse_prices
from quantsight_tasks.progress import say
from quantsight_tasks.retrieval.locations import resolve_location

if TYPE_CHECKING:
    from inspect_ai.log import EvalLog

    from quantsight_tasks.runs.sweep import CostEstimate, PlannedRun, Range

_EFFORTS = get_args(Effort)


def sweep(
    model: Annotated[list[str], typer.Option(help="A model, as Inspect names it. Repeatable.")],
    experiment: Annotated[
        list[str] | None,
        typer.Option(
            help="main (the default), settings, effort, confidence, inherent or all. Repeatable."
        ),
    ] = None,
    questions: Annotated[
        str | None,
        typer.Option(
            metavar="SET", help=f"{DEFAULT_SET}, another bundled set, a folder or a file."
        ),
    ] = None,
    index: Annotated[str | None, typer.Option(help="By default, the set's own corpus.")] = None,
    cutoff: DefaultCutoff = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Ask only the first questions.")] = None,
    log_dir: Annotated[str, typer.Option(help="Finished runs here are kept.")] = "logs/sweep",
    reasoning_effort: Annotated[
        str, typer.Option(help=f"{', '.join(_EFFORTS)}. The last leaves it to the provider.")
    ] = DEFAULT_EFFORT,
    max_tokens: Annotated[
        int | None,
        typer.Option(min=1, help="The longest reply. By default 16,000 or more, where allowed."),
    ] = None,
    timeout: Annotated[
        int, typer.Option(min=1, help="Seconds after which a request is given up.")
    ] = 1800,
    max_connections: Annotated[
        int | None, typer.Option(min=1, help="Requests at once to each model.")
    ] = None,
    knowledge_cutoff: Annotated[
        list[str] | None,
        typer.Option(metavar="MODEL=DATE", help="The end of a model's training data. Repeatable."),
    ] = None,
    price: PriceOptions = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the plan and its cost, and stop.")
    ] = False,
    as_json: Json = False,
    quantiles: Annotated[
        bool, typer.Option("--quantiles", help="Ask for nine quantiles in place of an interval.")
    ] = False,
    allow_contaminated: Annotated[
        bool,
        typer.Option("--allow-contaminated", help="Run models that were trained past the cutoff."),
    ] = False,
    fresh: Annotated[
        bool,
        typer.Option("--fresh", help="Find or build a set that is clean, and add the baseline."),
    ] = False,
    data_dir: DataDir = None,
    with_report: Annotated[
        bool, typer.Option("--report", help="Write the report, once every run has finished.")
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="Where to write it; by default report."),
    ] = None,
) -> None:
    """Run the paper's experiments. Run it again to finish what failed or was stopped.

    With --fresh, each model's memory is tested as by `quantsight recall --refresh`, whatever the
    --limit. The largest bundled set that is clean for all of them is taken, or else one is built
    in --log-dir, which keeps to that set from then on. A model that shows no memory needs a
    published or declared cutoff. No question of the test is asked again if its reply is in
    --log-dir, or was logged under ./logs in the last two weeks.

    Example: quantsight sweep --model openai/gpt-5.4 --fresh --report --limit 100
    """
    from quantsight_tasks.guards import contamination
    from quantsight_tasks.questions import load_set
    from quantsight_tasks.retrieval.news_index import uses_news
    from quantsight_tasks.retrieval.set_index import has_corpus
    from quantsight_tasks.runs import sweep as sweeps

    if fresh and (questions or index or cutoff or allow_contaminated):
        raise UserError(
            "--fresh chooses a clean set and searches its corpus. Leave out --questions, --index, "
            "--cutoff and --allow-contaminated, or else --fresh."
        )
    if data_dir and not fresh:
        raise UserError("--data-dir holds the sources for --fresh. Give that too.")
    if out and not with_report:
        raise UserError("--out is the folder for --report. Give that too.")
    model = [*model, BASELINE] if fresh else model
    chosen = _choose_experiments(experiment or ["main"], quantiles)
    _check_choice("--reasoning-effort", reasoning_effort, _EFFORTS)
    effort = None if reasoning_effort == "default" else reasoning_effort
    plan = sweeps.plan_runs(model, chosen, effort, quantiles)
    models = _read_knowledge_cutoffs(knowledge_cutoff or [], model)
    prices = parse_prices(price)
    choice = None
    if fresh:
        from quantsight_tasks.runs.fresh import FreshSweep

        finder = FreshSweep(models, log_dir, data_dir)
        with reserve_stdout_for_json(as_json):
            choice = finder.preview() if dry_run else finder.settle(timeout, max_connections)
        say(choice.note)
        questions, models = choice.questions, models | choice.knowledge_cutoffs
    questions = DEFAULT_SET if questions is None else questions
    question_set = load_set(questions, cutoff)
    contaminated = {}
    if allow_contaminated:
        contaminated = contamination.contaminated(models, question_set.questions)
    elif not fresh:
        typed = contamination.typed_command("quantsight")
        command = contamination.CommandLine(typed, "--questions ", "--allow-contaminated")
        contamination.refuse_contaminated(models, question_set.questions, command)
    day, place = cutoff.isoformat() if cutoff else None, resolve_location(index) if index else None
    shared = sweeps.Sweep(question_set, day, place, log_dir, max_tokens, models, contaminated)
    asked = question_set.questions[:limit]
    cost = sweeps.estimate_cost(list(plan), asked, log_dir, prices) if dry_run else None
    if cost and choice:
        cost[0].extend(choice.memory_costs(prices))
    if as_json:
        rows = [asdict(run) | {"samples": len(asked), "experiments": plan[run]} for run in plan]
        costs = {"estimates": list(map(vars, cost[0])), "assumptions": cost[1]} if cost else {}
        found = {"fresh": asdict(choice)} if choice else {}
        print_json({"runs": rows, "samples": len(asked) * len(plan)} | costs | found)
    else:
        _print_plan(plan, len(asked), log_dir)
        if cost:
            _print_cost(*cost)
    would_build = dry_run and not index and has_corpus(question_set) and not uses_news(question_set)
    with_index = any(run.task == "agentic" for run in plan) and not would_build
    if not choice or choice.is_decided:
        sweeps.check_unchanged(shared, with_index=with_index)
    if dry_run:
        return
    with reserve_stdout_for_json(as_json):
        logs = sweeps.run_sweep(shared, plan, limit, timeout, max_connections)
    _report_faults(logs, log_dir)
    if any(question.answer is None for question in asked):
        say(f"Once outcomes are due: quantsight resolve {questions} --log-dir {log_dir}")
    if with_report:
        with reserve_stdout_for_json(as_json):
            report(log_dir, out=out or Path("report"), price=price)
    else:
        say(f"Next: quantsight report {log_dir} --out report")


def _choose_experiments(names: list[str], quantiles: bool) -> list[str]:
    from quantsight_tasks.runs.sweep import EXPERIMENTS, INTERVAL_EXPERIMENTS

    possible = [name for name in EXPERIMENTS if not (quantiles and name in INTERVAL_EXPERIMENTS)]
    for name in names:
        _check_choice("--experiment", name, (*EXPERIMENTS, "all"))
        if name not in (*possible, "all"):
            raise UserError(
                f"The experiment {name} varies the interval's level, and --quantiles asks for four "
                "levels at once. Leave out one of the two."
            )
    return possible if "all" in names else names


def _print_plan(plan: dict["PlannedRun", list[str]], samples: int, log_dir: str) -> None:
    rows = []
    for run, served in plan.items():
        level = "quantiles" if run.quantiles else f"{run.confidence:.0%}"
        setting = [run.effort or "default", level, "yes" if run.state_confidence else "no"]
        rows.append([run.model, run.task, *setting, samples, ", ".join(served)])
    print_table(["Model", "Task", "Effort", "Level", "Stated", "Samples", "For"], rows)
    print_text(f"Runs: {len(plan)}. Samples: {samples * len(plan):,}. Logs: {log_dir}")


def _print_cost(estimates: list["CostEstimate"], assumptions: str | None) -> None:
    def span(values: "Range | None", form: str = "{:,.0f}") -> str:
        return " to ".join(dict.fromkeys(map(form.format, values))) if values else "unknown"

    rows = (
        [e.model, span(e.input_tokens), span(e.output_tokens), span(e.dollars, "${:,.2f}"), e.basis]
        for e in estimates
    )
    print_table(["Model", "Input tokens", "Output tokens", "Dollars", "Based on"], rows)
    print_text("These cover the whole plan, finished samples too, with no discount for caching.")
    if assumptions:
        print_text(f"Assumptions: {assumptions}")
    for model in dict.fromkeys(one.model for one in estimates if not one.dollars):
        print_text(f"Give the price of {model} with --price {model}=IN,OUT.")


def _report_faults(logs: list["EvalLog"], log_dir: str) -> None:
    """Name the runs with cut-off replies or errors. Raise a `UserError` if any is unfinished."""
    for log in logs:
        run, results = f"{log.eval.model} on {log.eval.task}", log.results
        if log.error:
            say(f"{run} stopped: {log.error.message[:1000]}")
        if not results:
            continue
        if results.early_stopping and (cut_off := results.early_stopping.metadata.get("cut_off")):
            say(
                f"Warning: {run} had a reply cut off in {cut_off} of {results.total_samples:,} "
                "samples, which may be scored as no answer. Raise --max-tokens."
            )
        if failed := results.total_samples - results.completed_samples:
            say(f"{run}: {failed:,} of {results.total_samples:,} samples ended in an error.")
    if any(log.status != "success" for log in logs):
        raise UserError(
            "Some runs did not finish. Run this again to retry only the samples that failed. If "
            f"they always fail, rank the runs with: quantsight report {log_dir} --count-errors"
        )


def _read_knowledge_cutoffs(options: list[str], models: list[str]) -> dict[str, date | None]:
    """Return each model, with the end of its training data if an option gives that."""
    cutoffs: dict[str, date | None] = dict.fromkeys(models)
    for option in options:
        model, _, day = option.rpartition("=")
        if model not in models:
            raise UserError(
                f"--knowledge-cutoff is {option!r}. Name one of the sweep's models, as in "
                f"--knowledge-cutoff {models[0]}=2026-01-31."
            )
        try:
            cutoffs[model] = day_or_month_end(day)
        except ValueError as error:
            raise UserError(f"--knowledge-cutoff of {model}: {error}.") from None
    return cutoffs


def _check_choice(option: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise UserError(f"{option} is {value!r}. Use one of {', '.join(choices)}.")
