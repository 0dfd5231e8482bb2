"""Defines `quantsight compare`, which tests whether new runs are clearly worse than old ones."""

import math
from typing import Annotated, Any

import typer

from quantsight_tasks.cli.options import Json
from quantsight_tasks.cli.printing import print_json, print_table, print_text
from quantsight_tasks.errors import UserError
from quantsight_tasks.progress import say

_EXIT_STATUSES = {"pass": 0, "regression": 1, "incomparable": 2}
_FAILURES = {
    "mlis": "clearly worse by more than {tolerated:g} in MLIS",
    "wis": "clearly worse by more than {tolerated:g} in WIS",
    "answered": "clearly fewer questions answered",
    "coverage": "coverage clearly further below its target",
}


def compare(
    new: Annotated[str, typer.Argument(help="The log, or folder of logs, under test.")],
    old: Annotated[str, typer.Argument(help="The log or folder to hold it against.")],
    max_regression: Annotated[
        float, typer.Option(metavar="X", help="The rise in MLIS, or in WIS, that is tolerated.")
    ] = 0,
    require_all: Annotated[
        bool,
        typer.Option("--require-all", help="Count a question that NEW skipped as unanswered."),
    ] = False,
    as_json: Json = False,
) -> None:
    """Test whether new runs are clearly worse than old ones, on their common questions.

    Exits with 1 where NEW is clearly worse in MLIS (by more than X), in coverage or in the share
    answered; with 0 where it is not; and with 2 where that can't be told. Where both runs have
    quantiles, WIS takes the place of MLIS. Where each side holds one run, the two are compared
    whatever they are. Otherwise a new run is matched by model, label, effort and setting, or else
    with the only old run left in its setting. A new run with no match gives 2; an old one fails
    nothing.

    Example: quantsight compare logs/tonight logs/release --max-regression 0.05
    """
    from quantsight_tasks.analysis.compare import compare_runs
    from quantsight_tasks.analysis.display import listed, records_of, rows_of

    try:
        if not 0 <= max_regression < math.inf:
            raise UserError(f"--max-regression is {max_regression}. Give 0 or more.")
        table, unmatched = compare_runs(new, old, max_regression, require_all)
    except Exception as error:  # Whatever went wrong, it must not exit as a regression does.
        reason = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        if as_json:
            print_json({"verdict": "incomparable", "reason": reason})
        say(f"Can't compare: {reason}")
        raise typer.Exit(_EXIT_STATUSES["incomparable"]) from None
    pairs = records_of(table)
    doubts = " ".join(_doubt(pair) for pair in pairs if pair["doubtful_clusters"])
    verdict = "regression" if table["regression"].any() else "incomparable" if doubts else "pass"
    if as_json:
        why = {"reason": doubts} if verdict == "incomparable" else {}
        figures = {"max_regression": max_regression, "pairs": pairs, "unmatched_old": unmatched}
        print_json({"verdict": verdict} | why | figures)
    else:
        for pair in rows_of(table):
            _print_pair(pair, max_regression, require_all)
        if unmatched:
            print_text(f"No new run matches {listed(unmatched)}.")
    raise typer.Exit(_EXIT_STATUSES[verdict])


def _doubt(pair: dict[str, Any]) -> str:
    score = pair["score"]
    old, new = pair[f"old_{score}"], pair[f"new_{score}"]
    return (
        f"The {score.upper()} of {pair['new']} went from {old:.2f} to {new:.2f}, "
        f"and its coverage from {pair['old_coverage']:.0%} to {pair['new_coverage']:.0%}, in too "
        f"few clusters for the test to tell. Look at: {', '.join(pair['doubtful_clusters'])}."
    )


def _verdict(pair: dict[str, Any], tolerated: float) -> str:
    if pair["doubtful_clusters"]:
        return f"No pass. {_doubt(pair)}"
    failures = "; ".join(_FAILURES[check].format(tolerated=tolerated) for check in pair["failed"])
    margin = f"{tolerated:g} in {pair['score'].upper()}"
    passed = f"Pass: not clearly worse by more than {margin}, nor in the other checks"
    return (
        f"{f'Regression: {failures}' if failures else passed}, on {pair['questions']:,} questions "
        f"in {pair['clusters']:,} clusters."
    )


def _print_pair(pair: dict[str, Any], max_regression: float, require_all: bool) -> None:
    from quantsight_tasks.analysis.display import cell, heading, value_text
    from quantsight_tasks.analysis.statistics import DIFFERENCES
    from quantsight_tasks.scores import RELIABLE_CLUSTERS

    for side in ("new", "old"):
        asked = f"{pair[f'{side}_questions']:,} scored questions"
        print_text(f"{side.capitalize()}: {pair[side]} ({pair[f'{side}_board']}; {asked})")
    rows = []
    for score, difference in DIFFERENCES.items():
        if not math.isnan(pair.get(difference, math.nan)):
            new, old = (value_text(pair[f"{side}_{score}"], score) for side in ("new", "old"))
            rows.append([heading(score), new, old, cell(pair, difference)])
    print_table(["", "New", "Old", f"New less old ({pair['level'] * 100:.3g}% interval)"], rows)
    print_text(_verdict(pair, max_regression))
    if pair["skipped"]:
        effect = "count as unanswered" if require_all else "are left out; see --require-all"
        print_text(f"The new run skipped {pair['skipped']:,} of the questions, which {effect}.")
    new_days, old_days = pair["new_days_after_cutoff"], pair["old_days_after_cutoff"]
    if abs(new_days - old_days) > 0:
        print_text(
            f"The new run was made {new_days:.0f} days after the cutoff and the old one "
            f"{old_days:.0f}, so the later may have known more."
        )
    if pair["clusters"] < RELIABLE_CLUSTERS:
        print_text("With so few clusters, the intervals may hold less often than they claim.")
    print_text("")
