"""Replay the live routine on real history: ask on a past day, and resolve in two steps.

Usage: python -m benchmarks.live_history DATA_DIR [CUTOFF]

DATA_DIR holds git copies as `git/OWNER/NAME`. The set is built from copies of them that stop on the
cutoff, so nothing later can be seen. It asks three months ahead, by default from 31 March 2026. It
is resolved after two months and again today, and each time the stored outcomes are compared with
those that `first_figures` finds without the package.
"""

import json
import math
import sys
import tempfile
from collections import Counter, defaultdict
from datetime import date
from pathlib import Path

import inspect_ai
from dateutil.relativedelta import relativedelta

from benchmarks.first_figures import NotCovered, due_day, first_figure
from benchmarks.measuring import Result, report
from quantsight_tasks import context, parse_interval
from quantsight_tasks.analysis import load_results
from quantsight_tasks.defaults import BASELINE
from quantsight_tasks.files.git import Repository
from quantsight_tasks.questions import load_set
from quantsight_tasks.runs.resolving import resolve_set
from quantsight_tasks.series.builder import build_set

CUTOFF = date(2026, 3, 31)


def copies_as_of(day, data_dir, out):
    """Write repositories that borrow the objects of those in `data_dir`, and end on `day`."""
    for original in data_dir.glob("git/*/*"):
        if commit := Repository(original).commit_as_of(day):
            copy = out / original.relative_to(data_dir)
            (copy / "objects" / "info").mkdir(parents=True)
            (copy / "refs").mkdir()
            (copy / "HEAD").write_text(f"{commit.sha}\n")
            objects = next(p for p in (original / ".git", original) if p.is_dir()) / "objects"
            (copy / "objects" / "info" / "alternates").write_text(f"{objects.resolve()}\n")
    return out


def direct_score(lower, upper, truth, floor):
    """Return the 90% log interval score, written out apart from the package's formulas."""

    def log(x):
        if abs(x) < floor:
            return math.log(floor) + (x - floor) / floor
        return math.log(x) if x > 0 else math.log(floor) - 2 - math.log(-x / floor)

    low, high, actual = log(lower), log(upper), log(truth)
    return high - low + 20 * max(low - actual, 0) + 20 * max(actual - high, 0)


def lines_by_id(path):
    lines = map(json.loads, path.read_text("utf-8").splitlines())
    return {line["id"]: line for line in lines}


def stored_answers(folder):
    """Return each stored outcome's answer, which is None if it is void."""
    return {id: line["answer"] for id, line in lines_by_id(folder / "outcomes.jsonl").items()}


def by_source(ids):
    counts = Counter(id.partition(".")[0] for id in ids)
    return ", ".join(f"{source} {count}" for source, count in counts.most_common())


def independent_figures(folder, data_dir, day):
    """Return each due question's figure or None, and the cause wherever the check can't tell."""
    manifest = json.loads((folder / "manifest.json").read_text("utf-8"))
    figures, uncovered = {}, {}
    for id, question in sorted(lines_by_id(folder / "questions.jsonl").items()):
        if due_day(question, manifest) <= day:
            try:
                figure = first_figure(question, manifest, data_dir, day)
                figures[id] = figure.value if figure else None
            except NotCovered as cause:
                uncovered[id] = str(cause)
    return figures, uncovered


def print_unresolved(figures, uncovered, stored, held):
    """Print the share of due questions that are resolved, and why the others are not."""
    due, causes = [*figures, *uncovered], defaultdict(list)
    for id in (id for id in due if stored.get(id) is None):
        state = "void" if id in stored else "held" if id in held else "pending"
        if id in uncovered:
            causes[f"{state}, and not covered by the check"].append(id)
        elif figures[id] is None:
            causes[f"{state}, and no update since the due day has a figure"].append(id)
        else:
            causes[f"{state}, although the check finds a figure"].append(id)
    resolved = len(due) - sum(map(len, causes.values()))
    print(f"  {resolved} of {len(due)} due questions are resolved ({resolved / len(due):.1%})")
    for cause, ids in sorted(causes.items()):
        print(f"  {len(ids)} {cause}: {by_source(ids)}")


def outcome_results(folder, data_dir, day, held):
    """Yield how the stored outcomes and the held readings compare with the independent figures."""
    figures, uncovered = independent_figures(folder, data_dir, day)
    stored = stored_answers(folder)
    print_unresolved(figures, uncovered, stored, held)
    for id, cause in uncovered.items():
        print(f"  not covered: {id}: {cause}")
    for id, one in sorted(held.items()):
        print(f"  held: {id} at {one.answer}, found {figures.get(id)}: {one.held}")

    covered = sorted(stored.keys() - uncovered.keys())
    # An outcome that was stored before it was due has no entry in `figures`, and so differs.
    differing = [id for id in covered if id not in figures or stored[id] != figures[id]]
    for id in differing:
        print(f"  differs: {id} is stored as {stored[id]}, found {figures.get(id)}")
    what = f"{day}: stored outcomes that differ from the independent figure"
    yield Result(what, len(differing), "<=", 0, by_source(differing))

    voids = sum(stored[id] is None for id in covered)
    what = f"{day}: share of stored outcomes that the check covers"
    detail = f"{len(covered)} of {len(stored)}, of which {voids} void"
    yield Result(what, len(covered) / len(stored), ">=", 1, detail)

    sound = [id for id, figure in figures.items() if figure is not None]
    sound_held = [id for id in sound if id in held]
    what = f"{day}: share of sound questions that are held"
    detail = f"{len(sound_held)} of {len(sound)}  {by_source(sound_held)}"
    yield Result(what, len(sound_held) / len(sound), "<=", 0.03, detail)


def score_result(folder, logs, log):
    """Return how many scores differ from those of the replies against the stored outcomes."""
    questions = {question.id: question for question in load_set(folder).questions}
    replies = {sample.id: sample.output.completion for sample in log.samples}
    expected = {}
    for id, truth in stored_answers(folder).items():
        if truth is not None:
            question = questions[id]
            interval = parse_interval(replies[id], unit=question.unit)
            expected[id] = direct_score(interval.lower, interval.upper, truth, question.log_floor)
    table = load_results(logs).query("status == 'resolved'")
    scored = dict(zip(table["sample_id"], table["mlis"], strict=True))
    differing = sum(
        not math.isclose(scored.get(id, math.nan), expected.get(id, math.nan), abs_tol=1e-9)
        for id in scored.keys() | expected.keys()
    )
    what = "Scores that differ from a direct calculation"
    return Result(what, differing, "<=", 0, f"of {len(expected)}")


def results(data_dir, work, cutoff):
    first_reading, until = (cutoff + relativedelta(months=n, day=31) for n in (2, 3))
    folder, logs = work / "set", work / "logs"
    then = copies_as_of(cutoff, data_dir, work / "then")
    build_set(cutoff, until, folder, data_dir=then, is_open=True)
    (log,) = inspect_ai.eval(context(str(folder)), BASELINE, log_dir=str(logs), display="none")
    question_set = load_set(folder)
    sources = {question.series.partition(".")[0] for question in question_set.questions}
    print(f"{len(question_set.questions)} open questions from {len(sources)} sources")
    for day in first_reading, date.today():
        done = resolve_set(question_set, logs, day, data_dir=data_dir)
        print(f"{day}: {done.resolved} resolved, {done.pending} pending, {done.void} void")
        yield from outcome_results(folder, data_dir, day, {one.id: one for one in done.held})
    yield score_result(folder, logs, log)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    cutoff = date.fromisoformat(sys.argv[2]) if sys.argv[2:] else CUTOFF
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(report(results(Path(sys.argv[1]), Path(scratch), cutoff)))
