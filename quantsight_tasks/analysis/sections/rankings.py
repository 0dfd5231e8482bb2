"""Makes the sections that set runs against one another, and say how far an open set has come."""

import pandas as pd

from quantsight_tasks.analysis import charts
from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis import statistics as stats
from quantsight_tasks.analysis.boards import Board, best_first, days_after_cutoff
from quantsight_tasks.analysis.display import TableRow
from quantsight_tasks.analysis.sections import Plot, section
from quantsight_tasks.clock import utc_today
from quantsight_tasks.defaults import BASELINE
from quantsight_tasks.guards.contamination import worst_status

_RANKING_COLUMNS = [
    col.RANK, col.NAME, col.WIS, col.MLIS, col.COVERAGE, col.SCALED_WIS, col.SCALED_MLIS,
    col.REFERENCE_SKILL, col.ANSWERED, col.MLIS_ANSWERED, col.COVERAGE_ANSWERED, col.BEST_RANK,
    col.TIMING, col.DAYS_AFTER_CUTOFF, col.CONTAMINATION,
]  # fmt: skip
_SKILL_COLUMNS = [col.QUESTIONS, col.SKILL, col.WIS, col.BASELINE_WIS, col.MLIS, col.BASELINE_MLIS]
_OF_RUN = (col.MODEL, col.TASK, col.EFFORT, col.CONFIDENCE, col.LOG, col.NOTES)
# Each is both a status and the column that counts it.
_STATUSES = (col.RESOLVED, col.PENDING, col.VOID)
_TOKENS = (col.INPUT_TOKENS, col.OUTPUT_TOKENS, col.REASONING_TOKENS)


@section(
    "Leaderboard",
    _RANKING_COLUMNS,
    "Ranked by {score}; lower is better. {reference} {brackets} Select a heading to sort.",
    Plot(
        charts.coverage_against_target,
        "After the paper's Figure 1. The dashed line is the target.",
        of_bars="A bar wholly to its left means too many misses, whether from narrow intervals or "
        "from missing answers.",
        title="Coverage against the target",
        name="coverage",
    ),
    Plot(
        charts.coverage_against_score,
        "After the paper's Figure 3. The best place is on the dashed line and far to the left: "
        "calibrated and sharp.",
        title="Coverage against {score}",
        name="coverage_against_{column}",
    ),
)
def leaderboard(board: Board) -> pd.DataFrame:
    return _ranked(board.rows, board.suspects, board.like_runs_elsewhere())


@section(
    "Resolved and pending",
    [
        col.NAME,
        col.QUESTIONS,
        col.RESOLVED,
        col.PENDING,
        col.OVERDUE,
        col.HELD,
        col.VOID,
        col.ANSWERED,
        col.MEDIAN_WIDTH,
        col.TIMING,
        col.DAYS_AFTER_CUTOFF,
        col.NEXT_DUE,
    ],
    "A question is pending until its outcome is published, and void if it never is. A pending one "
    "is overdue from the day on which its outcome was expected. A forecast is live if it was made "
    "before the measured period began. A late one may have seen the outcome.",
)
def open_questions(board: Board) -> pd.DataFrame:
    """Return what is known of each run without any outcome. An ordinary set has no rows."""
    if not board.is_open:
        return pd.DataFrame()
    return stats.summarise(board.forecasts, [col.NAME], _progress)


@section(
    "Held questions",
    [col.ID, col.QUESTION, col.DUE, col.CAUSE],
    "These stay pending, because what their source says may not be the outcome that was asked "
    "about. Confirm, correct or void each with quantsight resolve --answers.",
)
def held_questions(board: Board) -> pd.DataFrame:
    questions = board.forecasts.drop_duplicates(col.SAMPLE_ID)
    held = questions[questions[col.HELD] != ""][[col.SAMPLE_ID, col.QUESTION, col.DUE, col.HELD]]
    return held.rename(columns={col.HELD: col.CAUSE, col.SAMPLE_ID: col.ID})


@section(
    "On common questions",
    _RANKING_COLUMNS,
    "These runs had only part of the set. Here they are ranked with the runs that had more of it, "
    "on the questions that all of them had.",
)
def common_questions(board: Board) -> pd.DataFrame:
    asked = board.rows[col.SAMPLE_ID].unique()
    others = board.like_runs_elsewhere()
    others = others[others[col.SAMPLE_ID].isin(asked)]
    others = others[others.groupby(col.RUN)[col.SAMPLE_ID].transform("nunique") == len(asked)]
    if others.empty:
        return pd.DataFrame()
    return _ranked(best_first(pd.concat([board.rows, others])), board.suspects)


@section(
    "Which ranks are really apart",
    [
        col.NAME,
        col.OTHER,
        col.QUESTIONS,
        col.WIS_DIFFERENCE,
        col.MLIS_DIFFERENCE,
        col.SCALED_WIS_DIFFERENCE,
        col.SCALED_MLIS_DIFFERENCE,
        col.COVERAGE_DIFFERENCE,
        col.APART,
    ],
    "Differences on common questions. {brackets} Two models are really apart only where their "
    "{score} difference stays clear of zero after a correction for the number of pairs.",
)
def paired_differences(board: Board) -> pd.DataFrame:
    """Return each run minus each one below it, and minus like runs on other parts of the set."""
    tests = stats.paired_tests(board.rows, board.like_runs_elsewhere())
    return pd.DataFrame(
        {
            col.NAME: name,
            col.OTHER: other,
            col.QUESTIONS: len(gaps),
            **stats.mean_gaps(gaps, board.score.compared),
            col.APART: p_value <= stats.ALPHA,
            col.P_VALUE: p_value,
        }
        for name, other, gaps, p_value in tests
    )


@section(
    "Tokens and cost",
    [col.NAME, *_TOKENS, col.COST, col.COST_PER_1000, col.WIS, col.MLIS],
    "Costs are worked out from list prices. Give a price that is unknown with --price "
    "MODEL=IN,OUT, in dollars per million tokens.",
    Plot(
        charts.score_against_cost,
        "The best place is low and to the left. Models with no known price are left out.",
        title="{score} against cost",
        name="{column}_against_cost",
    ),
)
def cost(board: Board) -> pd.DataFrame:
    """Return each run's use over all its questions, beside its scores on those that are scored."""

    def figures(rows: pd.DataFrame) -> TableRow:
        scored = board.rows[board.rows[col.RUN] == rows[col.RUN].iloc[0]]
        return {
            **{column: int(rows[column].sum()) for column in _TOKENS},
            col.COST: _total_cost(rows),
            col.COST_PER_1000: _total_cost(rows) / len(rows) * 1000,
            **stats.means_of(scored, [col.MLIS, board.score.column]),
        }

    table = stats.summarise(board.forecasts, [col.NAME], figures)
    return table.sort_values(board.score.column, kind="stable")


@section(
    "Skill against the baseline",
    [col.NAME, *_SKILL_COLUMNS],
    "The baseline is a simple statistical forecaster that reads what a model reads. Skill is "
    "1 − {score} ÷ the {score} of its agentic run, on common questions.",
    Plot(charts.skill, "To the right of zero, a model beats the baseline."),
)
def skill(board: Board) -> pd.DataFrame:
    return stats.summarise(_beside_baseline(board), [col.NAME], _skill)


@section(
    "Skill by cluster",
    [col.NAME, col.CLUSTER, *_SKILL_COLUMNS],
    "A cluster's questions move together, so these figures have no interval.",
)
def skill_by_cluster(board: Board) -> pd.DataFrame:
    rows = _beside_baseline(board).sort_values(col.CLUSTER, kind="stable")
    return stats.summarise(rows, [col.NAME, col.CLUSTER], _skill)


def baseline_rows(board: Board) -> pd.DataFrame:
    """Return the rows of the baseline's agentic run that shares most questions with the board."""
    searches_index = board.first[col.TASK] == "agentic" and not board.first[col.WEB_SEARCH]
    index = [col.INDEX_HASH] if searches_index else []
    alike = board.rows_sharing(col.CONFIDENCE, col.QUANTILES, *index)
    baselines = alike[
        (alike[col.FORECASTER] == BASELINE)
        & (alike[col.TASK] == "agentic")
        & alike[col.STATE_CONFIDENCE]
        & (alike[col.SEARCHES] > 0).groupby(alike[col.RUN]).transform("any")
    ]
    if baselines.empty:
        return baselines
    shared = baselines[col.SAMPLE_ID].isin(board.rows[col.SAMPLE_ID])
    run = shared.groupby(baselines[col.RUN], sort=False).sum().idxmax()
    return baselines[baselines[col.RUN] == run]


def _ranked(
    rows: pd.DataFrame, suspects: set[str], others: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Return the leaderboard of `rows`. Its tests are corrected for those against `others` too."""
    if rows.empty:
        return pd.DataFrame()
    table = stats.summarise(rows, [col.NAME], lambda run: _figures(run, suspects))
    ranks = table[stats.ranking_score(rows).column].rank(method="min")
    table.insert(0, col.RANK, ranks.astype(int))
    names = list(table[col.NAME])
    wins = [
        (pair.name, pair.other)
        for pair in stats.paired_tests(rows, others)
        if pair.p_value <= stats.ALPHA and pair.other in names
    ]
    table[col.BEST_RANK], table[col.WORST_RANK] = stats.possible_ranks(names, wins)
    table[col.BEATS_REFERENCE] = _differ_from_reference(rows) & (table[col.REFERENCE_SKILL] > 0)
    return table


def _figures(rows: pd.DataFrame, suspects: set[str]) -> TableRow:
    replied, first, score = stats.answered_rows(rows), rows.iloc[0], stats.ranking_score(rows)
    suspected = first[col.NAME] in suspects
    status = worst_status(rows[col.CONTAMINATION].unique())
    return {
        **stats.headline(rows),
        **stats.share_of(col.ANSWERED, rows[col.ANSWERED], rows),
        **stats.share_of(col.COVERAGE_ANSWERED, replied[col.COVERAGE], replied),
        **stats.mean_of(col.MLIS_ANSWERED, replied[col.MLIS], replied),
        **stats.scaled_scores(rows),
        **stats.skill_of(col.REFERENCE_SKILL, rows, score.of_reference),
        **stats.means_of(rows, [col.REFERENCE_MLIS, score.of_reference]),
        col.TOKENS: int(rows[col.TOKENS].sum()),
        col.COST: _total_cost(rows),
        col.CONTAMINATION: "suspected" if suspected and status != "contaminated" else status,
        col.SUSPECTED: suspected,
        col.EPOCHS: rows[col.EPOCH].nunique(),
        col.CLUSTERS: rows[col.CLUSTER].nunique(),
        col.TIMING: _timing(rows),
        col.DAYS_AFTER_CUTOFF: days_after_cutoff(rows),
        **{column: first[column] for column in _OF_RUN},
    }


def _differ_from_reference(rows: pd.DataFrame) -> "pd.Series[bool]":
    """Return for each run whether its score clearly differs from the reference's."""
    score = stats.ranking_score(rows)
    runs = (run.dropna(subset=score.of_reference) for _, run in rows.groupby(col.NAME, sort=False))
    found = stats.p_values([(run[score.column] - run[score.of_reference], run) for run in runs])
    return pd.Series(stats.holm(found) <= stats.ALPHA)


def _progress(rows: pd.DataFrame) -> TableRow:
    questions = rows.drop_duplicates(col.SAMPLE_ID)
    lower, upper = stats.on_log_scale(stats.answered_rows(rows), col.LOWER, col.UPPER)
    pending = questions[questions[col.STATUS] == "pending"]
    due = list(pending[col.DUE].dropna())
    today = utc_today().isoformat()
    return {
        col.QUESTIONS: len(questions),
        **{name: int((questions[col.STATUS] == name).sum()) for name in _STATUSES},
        **stats.share_of(col.ANSWERED, rows[col.ANSWERED], rows),
        col.MEDIAN_WIDTH: pd.Series(upper - lower).median(),
        col.TIMING: _timing(rows),
        col.NOTES: rows[col.NOTES].iloc[0],
        col.OVERDUE: sum(day <= today for day in due),
        col.NEXT_DUE: min((day for day in due if day > today), default=""),
        col.HELD: int((pending[col.HELD] != "").sum()),
        col.DAYS_AFTER_CUTOFF: days_after_cutoff(rows),
    }


def _timing(rows: pd.DataFrame) -> str:
    """Say whether a run's forecasts were made before their periods began. Blank if not open."""
    timed = rows[rows[col.TIMING] != ""].drop_duplicates(col.SAMPLE_ID)
    late = int((timed[col.TIMING] == "late").sum())
    if timed.empty:
        return ""
    if 0 < late < len(timed):
        return f"late on {late:,} of {len(timed):,}"
    return "late" if late else "live"


def _total_cost(rows: pd.DataFrame) -> float:
    """Return what the rows cost, or NaN where the price of any is unknown."""
    return float(rows[col.COST].sum(skipna=False))


def _beside_baseline(board: Board) -> pd.DataFrame:
    baseline, score, rival = baseline_rows(board), board.score.column, board.score.of_baseline
    rows = board.rows[~board.rows[col.RUN].isin(baseline[col.RUN])]
    scores = rows[col.SAMPLE_ID].map(baseline.groupby(col.SAMPLE_ID)[score].mean())
    rows = rows[[col.NAME, col.CLUSTER, col.SAMPLE_ID, col.QUANTILES, score]]
    return rows.assign(**{rival: scores}).dropna(subset=rival)


def _skill(rows: pd.DataFrame) -> TableRow:
    score = stats.ranking_score(rows)
    return {
        col.QUESTIONS: rows[col.SAMPLE_ID].nunique(),
        **stats.skill_of(col.SKILL, rows, score.of_baseline),
        **stats.means_of(rows, [score.column, score.of_baseline]),
    }
