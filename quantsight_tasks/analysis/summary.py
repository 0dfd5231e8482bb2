"""States a board's result in plain sentences, for someone who has not met the benchmark."""

from collections.abc import Iterable

import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.display import (
    TableRow,
    cell,
    counted,
    has_intervals,
    heading,
    level_text,
    listed,
    marked,
    rows_of,
    value_text,
)
from quantsight_tasks.analysis.report import Report, ReportPart
from quantsight_tasks.analysis.sections import rankings
from quantsight_tasks.analysis.statistics import BY_MLIS, are_too_few
from quantsight_tasks.clock import utc_today
from quantsight_tasks.scores import MIN_CLUSTERS, RELIABLE_CLUSTERS

# A run that answers a smaller share of the questions than this is said to fail often.
_USUALLY_ANSWERS = 0.95


def what_was_asked(board: Board) -> str:
    """Return a sentence or two on the questions and the forecasters' job."""
    forecasts, level = board.forecasts, level_text(board.confidence)
    runs = forecasts[col.RUN].nunique()
    asked = counted(forecasts[col.SAMPLE_ID].nunique(), "question")
    cutoffs = sorted({str(day)[:10] for day in forecasts[col.CUTOFF].dropna()})
    who = "One forecaster was" if runs == 1 else f"{runs} forecasters were"
    future = f"as seen from the cutoff of {cutoffs[0]}" if len(cutoffs) == 1 else "at the time"
    answer = "nine quantiles, and P5 to P95 is " if board.has_quantiles else ""
    return (
        f"{who} asked {asked} about real quantities that lay in the future {future}. "
        f"Each answer is {answer}an interval that should hold the true value {level} of the time."
    )


def open_set_progress(board: Board, progress: pd.DataFrame) -> list[str]:
    """Return what is resolved and pending, and when to come back. An ordinary set has none."""
    if progress.empty:
        return []
    furthest = progress.sort_values(col.PENDING, kind="stable").iloc[0]
    counts = (
        f"Of {counted(furthest[col.QUESTIONS], 'question')}, {furthest[col.RESOLVED]:,} resolved, "
        f"{furthest[col.PENDING]:,} pending and {furthest[col.VOID]:,} void."
    )
    dates = _dates(board, furthest[col.OVERDUE], furthest[col.NEXT_DUE])
    if board.rows.empty:
        return ["No question is resolved yet, so there are no scores and no ranks.", counts, dates]
    compared = counted(board.rows[col.SAMPLE_ID].nunique(), "question")
    return [
        f"{counts} The runs are compared on the {compared} resolved so far.",
        dates,
        *_listing(
            "Not ranked until resolved:", progress.loc[progress[col.RESOLVED] == 0, col.NAME]
        ),
    ]


def conclusions(leaderboard: pd.DataFrame, pairs: pd.DataFrame) -> list[str]:
    """Return who is best, who is tied, who is overconfident and who failed to answer.

    Where a run is suspected of memory, that comes first, and the others are judged.
    """
    runs = rows_of(leaderboard)
    suspects = [run[col.NAME] for run in runs if run[col.SUSPECTED]]
    sentences = _standings([run for run in runs if not run[col.SUSPECTED]], pairs, bool(suspects))
    if suspects:
        verb, scores = ("is", "its score") if len(suspects) == 1 else ("are", "their scores")
        suspicion = f"{listed(suspects)} {verb} suspected of remembering the outcomes"
        sentences.insert(0, f"{suspicion}, so {scores} should not be taken for skill.")
    failing = [
        f"{run[col.NAME]} (on {1 - run[col.ANSWERED]:.0%} of questions)"
        for run in runs
        if run[col.ANSWERED] < _USUALLY_ANSWERS
    ]
    return sentences + _listing("Often gave no readable answer, which counts as a miss:", failing)


def too_few(runs: list[TableRow], pairs: pd.DataFrame) -> list[str]:
    """Return that there is no leader, where no difference could pass the test however large."""
    questions, clusters = runs[0][col.QUESTIONS], runs[0][col.CLUSTERS]
    size = f"{counted(questions, 'scored question')} in {counted(clusters, 'cluster')}"
    if clusters < MIN_CLUSTERS:
        return [f"Nothing can be told yet from {size}: any score or rank may be chance."]
    if len(runs) > 1 and are_too_few(clusters, len(pairs), "two-sided"):
        return [
            f"Nothing can be told yet of which is best: with {size}, the test can't tell these "
            "runs apart, whatever their scores."
        ]
    return []


def reference_scores(board: Board) -> list[str]:
    """Return what the reference forecast scores on the board's questions, where there is one."""
    questions = board.rows.drop_duplicates(col.SAMPLE_ID)
    known = questions.dropna(subset=col.REFERENCE_MLIS)
    if known.empty:
        return []
    scores = ", and its ".join(
        f"{score.name} is {value_text(float(known[score.of_reference].mean()), score.column)}"
        for score in dict.fromkeys([board.score, BY_MLIS])
    )
    part = f", on the {len(known):,} of {len(questions):,} questions that have one"
    return [f"The reference forecast's {scores}{part if len(known) < len(questions) else ''}."]


def brackets(table: pd.DataFrame, columns: Iterable[str]) -> list[str]:
    """Return what the brackets hold, where `columns` have any."""
    return ["Brackets hold 95% intervals."] if has_intervals(table, columns) else []


def warnings(leaderboard: pd.DataFrame) -> list[str]:
    """Return the runs that may have known the outcomes. These go wherever the figures go."""
    runs = rows_of(leaderboard)
    exposed = [run[col.NAME] for run in runs if run[col.CONTAMINATION] == "contaminated"]
    suspected = [run[col.NAME] for run in runs if run[col.SUSPECTED]]
    late = [run[col.NAME] for run in runs if run[col.TIMING].startswith("late")]
    return [
        *_listing("Contaminated (may have learnt of events after the cutoff):", exposed),
        *_listing("Suspected of remembering the outcomes (too good to be true):", suspected),
        *_listing("Forecast late, after a measured period had begun:", late),
        *unequal_days(leaderboard),
    ]


def unequal_days(leaderboard: pd.DataFrame) -> list[str]:
    """Return a warning if the runs forecast an open set on different days."""
    runs = rows_of(leaderboard)
    days = {run[col.NAME]: run[col.DAYS_AFTER_CUTOFF] for run in runs}
    days = {name: count for name, count in days.items() if pd.notna(count)}
    if len(set(days.values())) < 2:
        return []
    return _listing(
        "These runs were made at different times after the cutoff, and a later one may have known "
        "more:",
        (f"{name} ({counted(int(count), 'day')})" for name, count in days.items()),
    )


def remarks(leaderboard: pd.DataFrame) -> list[str]:
    """Return the runs whose contamination is unknown, and each run's notes."""
    runs = rows_of(leaderboard)
    unknown = [run[col.NAME] for run in runs if run[col.CONTAMINATION] == "unknown"]
    if len(set(unknown)) > 1 and not any(run[col.CONTAMINATION] == "clean" for run in runs):
        unknown = ["every model" if len(unknown) == len(runs) else "the other models"]
    noted: dict[str, dict[str, None]] = {}
    for run in runs:
        noted.setdefault(run[col.NOTES], {})[run[col.NAME]] = None
    return [
        *_listing("Contamination is unknown for", unknown),
        *(f"{listed(names)}: {note}." for note, names in noted.items() if note),
    ]


def limits(leaderboard: pd.DataFrame) -> list[str]:
    """Return what the set is too small or too bare to show."""
    if leaderboard.empty:
        return []
    clusters = int(leaderboard[col.CLUSTERS].min())
    size = f"The questions fall in only {counted(clusters, 'cluster')} of related questions, so"
    sentences = []
    if clusters < MIN_CLUSTERS:
        sentences.append(f"{size} no figure has an error bar.")
    elif clusters < RELIABLE_CLUSTERS:
        sentences.append(f"{size} the 95% intervals may hold less often than they claim.")
    if leaderboard[col.SCALED_MLIS].isna().all():
        sentences.append(
            "This set has no reference forecasts, so there is no scaled MLIS and no check for "
            "remembered outcomes."
        )
    return sentences


def scope_of(part: ReportPart) -> str:
    board = part.board
    setting = listed(part.table[col.SETTING].unique()) if part.section.spans_boards else board.title
    scope = f"{board.study}. Setting: {setting}."
    if board.is_open:
        scope += f" {counted(board.rows[col.SAMPLE_ID].nunique(), 'question')} resolved so far."
    if part.section.spans_boards:
        everyone = pd.concat(source.forecasts[col.FORECASTER] for source in part.sources)
        missing = sorted(set(everyone) - set(part.table[col.FORECASTER]))
        opening = "Left out, for want of two scored runs that differ in this alone:"
        return " ".join([scope, *_listing(opening, missing)])
    return scope


def about(part: ReportPart) -> str:
    """Return what a section's table means, in words that fit this board."""
    text = part.section.about.format(
        score=part.board.score.name,
        reference="".join(reference_scores(part.board)),
        brackets="".join(brackets(part.table, part.section.columns)),
    )
    return " ".join(text.split())


def caption_of(report: Report, part: ReportPart) -> list[str]:
    """Return what lets a chart stand by itself: its set, its setting and any contamination."""
    standings = pd.concat(report.table_of(rankings.leaderboard, board) for board in part.sources)
    return [scope_of(part), *warnings(standings), *remarks(standings)]


def _dates(board: Board, overdue: int, next_due: str) -> str:
    days = sorted(str(created)[:10] for created in board.forecasts[col.CREATED].unique())
    when = f"on {days[0]}" if days[0] == days[-1] else f"between {days[0]} and {days[-1]}"
    text = f"This page was made on {utc_today()}, from forecasts made {when}."
    if overdue:
        text += f" Overdue by then: {counted(overdue, 'question')}. Resolve the set again now."
    elif next_due:
        text += " No question was overdue by then."
    if next_due:
        text += f" Come back on {next_due}, when the next outcome is due."
    return f"{text} A forecast's time is as its log reports it; nothing checks that."


def _standings(runs: list[TableRow], pairs: pd.DataFrame, is_rest: bool) -> list[str]:
    """Judge the runs, which with `is_rest` are those that are left without the suspected ones."""
    if not runs:
        return []
    best = runs[0]
    if best[col.CLUSTERS] < MIN_CLUSTERS:
        return too_few(runs, pairs)
    among, model = ("Of the rest, ", "unsuspected model") if is_rest else ("", "model")
    score, one = (col.WIS, "a WIS") if col.WIS in best else (col.MLIS, "an MLIS")
    has = f"has the lowest {heading(score)}," if len(runs) > 1 else f"has {one} of"
    lead = (
        f"{among}{_name(best)} {has} {cell(best, score)}. Its coverage is "
        f"{cell(best, col.COVERAGE)}, against a target of {level_text(best[col.CONFIDENCE])}."
    )
    return [
        *(too_few(runs, pairs) or [lead, *_ties(runs, pairs, model)]),
        *_calibration(runs, model),
        *_against_reference(runs, model),
    ]


def _ties(runs: list[TableRow], pairs: pd.DataFrame, model: str) -> list[str]:
    if len(runs) == 1:
        return []
    beaten = set(pairs.loc[(pairs[col.NAME] == runs[0][col.NAME]) & pairs[col.APART], col.OTHER])
    tied = [_name(run) for run in runs[1:] if run[col.NAME] not in beaten]
    clear_lead = [f"Its lead over every other {model} is beyond the noise."]
    return _listing("Tied with it, within the noise:", tied) or clear_lead


def _calibration(runs: list[TableRow], model: str) -> list[str]:
    """Judge the answers that were given, since a missing answer says nothing of confidence."""
    target = runs[0][col.CONFIDENCE]

    def shown(run: TableRow) -> str:
        of_answers, of_all = (value_text(run[c], c) for c in (col.COVERAGE_ANSWERED, col.COVERAGE))
        both = f"{of_answers} of its answers, or {of_all} of all questions"
        return f"{run[col.NAME]} ({both if run[col.ANSWERED] < 1 else of_all})"

    short = [shown(run) for run in runs if run[col.high(col.COVERAGE_ANSWERED)] < target]
    over = [shown(run) for run in runs if run[col.low(col.COVERAGE_ANSWERED)] > target]
    sentences = [
        *_listing("Overconfident, with answers that hold the truth clearly too seldom:", short),
        *_listing("Too cautious, with answers that hold the truth clearly too often:", over),
    ]
    if sentences or all(pd.isna(run[col.low(col.COVERAGE_ANSWERED)]) for run in runs):
        return sentences
    return [f"No {model}'s answers are clearly too narrow or too wide for the target."]


def _against_reference(runs: list[TableRow], model: str) -> list[str]:
    better = [_name(run) for run in runs if run[col.BEATS_REFERENCE]]
    if not better and all(pd.isna(run[col.low(col.REFERENCE_SKILL)]) for run in runs):
        return []
    none = [f"No {model} is clearly better than the statistical reference."]
    return _listing("Clearly better than the statistical reference:", better) or none


def _name(run: TableRow) -> str:
    return marked(run[col.NAME], run[col.CONTAMINATION])


def _listing(opening: str, names: Iterable[str]) -> list[str]:
    """Return one sentence that lists the names, or none where there are none."""
    distinct = list(dict.fromkeys(names))
    return [f"{opening} {listed(distinct)}."] if distinct else []
