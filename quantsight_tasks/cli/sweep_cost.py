"""Makes and prints the cost estimates of `quantsight sweep --dry-run`."""

from collections.abc import Sequence
from typing import Any

from quantsight_tasks.cli.printing import print_table, print_text
from quantsight_tasks.prices import Prices
from quantsight_tasks.records import Question
from quantsight_tasks.runs.estimate import Range, assumptions, estimate_runs, sum_ranges
from quantsight_tasks.runs.sweep import Run


def cost_summary(
    runs: Sequence[Run], questions: Sequence[Question], log_dir: str, prices: Prices
) -> dict[str, Any]:
    """Return each model's estimate, and what it assumes."""
    estimates = list(zip(runs, estimate_runs(runs, questions, log_dir, prices), strict=True))
    rows = []
    for model in dict.fromkeys(run.model for run in runs):
        own = [estimate for run, estimate in estimates if run.model == model]
        dollars = [estimate.dollars for estimate in own if estimate.dollars]
        rows.append(
            {
                "model": model,
                "input_tokens": sum_ranges([estimate.input_tokens for estimate in own]),
                "output_tokens": sum_ranges([estimate.output_tokens for estimate in own]),
                "dollars": sum_ranges(dollars) if dollars else None,
                "basis": ", ".join(dict.fromkeys(estimate.basis for estimate in own)),
            }
        )
    guessed = [run for run, estimate in estimates if estimate.basis == "assumptions"]
    return {"estimates": rows, "assumptions": assumptions(guessed) if guessed else None}


def print_cost_summary(summary: dict[str, Any]) -> None:
    """Print what `cost_summary` returned."""
    rows = summary["estimates"]
    print_table(
        ["Model", "Input tokens", "Output tokens", "Dollars", "Based on"],
        (
            [
                row["model"],
                _span(row["input_tokens"], "{:,.0f}"),
                _span(row["output_tokens"], "{:,.0f}"),
                _span(row["dollars"], "${:,.2f}") if row["dollars"] else "unknown",
                row["basis"],
            ]
            for row in rows
        ),
    )
    print_text("These cover the whole plan, finished samples too, with no discount for caching.")
    if summary["assumptions"]:
        print_text(f"Assumptions: {summary['assumptions']}")
    for row in rows:
        if not row["dollars"]:
            print_text(f"Give the price of {row['model']} with --price {row['model']}=IN,OUT.")


def _span(values: Range, form: str) -> str:
    return " to ".join(dict.fromkeys(map(form.format, values)))
