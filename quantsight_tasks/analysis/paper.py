"""Writes what goes into a paper: the leaderboards, and the paragraph on their methods."""

from collections.abc import Iterable

import pandas as pd
from inspect_ai.log import EvalLog, read_eval_log, read_eval_log_sample_summaries

from quantsight_tasks import __version__
from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis import summary
from quantsight_tasks.analysis.boards import Board, edition_in
from quantsight_tasks.analysis.display import (
    TableRow,
    as_text,
    counted,
    level_text,
    listed,
    rows_of,
    worth_showing,
)
from quantsight_tasks.analysis.logs import FILE_TASK, SETTINGS
from quantsight_tasks.analysis.report import Report, ReportPart
from quantsight_tasks.analysis.sections import rankings
from quantsight_tasks.analysis.statistics import ALPHA, BOOTSTRAP_DRAWS, LEVEL
from quantsight_tasks.analysis.typesetting import PaperTable, typeset
from quantsight_tasks.defaults import BASELINE
from quantsight_tasks.prompts import SEARCHES_PER_ROUND
from quantsight_tasks.records import SampleRecord
from quantsight_tasks.scores import MIN_CLUSTERS, NO_ANSWER_PENALTY, NO_ANSWER_WIS
from quantsight_tasks.solver import DEFAULT_ITERATIONS

NOT_THE_PAPERS = (
    "That package follows QuantSightBench (Qin and Andriushchenko, 2026, arXiv:2604.15859) "
    "with other questions and articles, so its scores are not comparable with that paper's."
)
# The largest group of runs is called "the other …" where it has more names than this.
_MAX_NAMES = 3

_SHOWN = {
    "zero_shot": "the question alone",
    "context": "the question and its background",
    "agentic": "the question and its background, with any search results",
}
_NO_LANGUAGE_MODEL = (BASELINE, "none/none")
_STATUSES = {
    "clean": "clean (no known access to the outcomes)",
    "contaminated": "contaminated (may have learnt of events after the cutoff)",
    "suspected": "suspected (too good to be true)",
    "unknown": "unknown",
}
_COLUMNS = (col.RANK, col.NAME, col.WIS, col.MLIS, col.COVERAGE, col.ANSWERED, col.BEST_RANK)


def paper_files(report: Report) -> dict[str, str]:
    """Return Markdown and LaTeX files by their names. Until some run is ranked, there are none."""
    tables = [_table(report, part) for part in report.parts if part.section is rankings.leaderboard]
    paragraphs = [text for boards in report.studies if (text := methods(report, boards))]
    return typeset(tables, paragraphs)


def methods(report: Report, boards: list[Board]) -> str:
    """Return how a study was run, scored and tested, or nothing before any run is scored."""
    scored = [board for board in boards if not board.rows.empty]
    if not scored:
        return ""
    rows = pd.concat(board.rows for board in scored)
    forecasts = pd.concat(board.forecasts for board in scored)
    sentences = [
        *_what_was_run(rows),
        *_what_was_asked(scored, rows),
        *_conditions(forecasts[forecasts[col.RUN].isin(rows[col.RUN].unique())]),
        _contamination(report, scored),
        *_scores(rows),
        _statistics(rows[col.CLUSTER].nunique()),
    ]
    noted = rows[rows[col.NOTES] != ""].groupby(col.NOTES, sort=False)[col.NAME].unique()
    return " ".join([*sentences, *(f"Note on {listed(who)}: {n}." for n, who in noted.items())])


def _what_was_run(rows: pd.DataFrame) -> list[str]:
    task, version = _each(rows[col.TASK]), _each(rows[col.TASK_VERSION])
    made = f"The runs are of the task {task}, at version {version}"
    if rows[col.TASK].isin([*SETTINGS, FILE_TASK]).all():
        ours = _each(rows[col.PACKAGE_VERSION].replace("", "(release not logged)"))
        made = f"The runs were logged by quantsight-tasks {ours}, at task version {version}"
    return [
        f"{made}, under Inspect {_each(rows[col.INSPECT_VERSION])}.",
        f"They were analysed with quantsight-tasks {__version__}.",
        NOT_THE_PAPERS,
    ]


def _what_was_asked(boards: list[Board], rows: pd.DataFrame) -> list[str]:
    cutoffs = sorted({str(day)[:10] for day in rows[col.CUTOFF].dropna()})
    when = f", with cutoffs from {cutoffs[0]} to {cutoffs[-1]}" if cutoffs[1:] else ""
    when = f", with a cutoff of {cutoffs[0]}" if len(cutoffs) == 1 else when
    edition = edition_in(rows.iloc[0])
    which = f"edition {edition} of the set" if edition else "the set"
    sentences = [
        f"Forecasts were scored on {counted(rows[col.SAMPLE_ID].nunique(), 'question')} from "
        f"{which} {_each(rows[col.SET])} (hash {_each(rows[col.QUESTIONS_HASH])}){when}."
    ]
    asked = pd.concat(board.forecasts for board in boards)[col.SAMPLE_ID].nunique()
    if asked > rows[col.SAMPLE_ID].nunique():
        sentences.append(f"Those are the ones with an outcome, of {asked:,} that were asked.")
    if (timings := rows[col.TIMING].value_counts()).index.isin(["live", "late"]).any():
        sentences.append(
            f"By their logs, {timings.get('live', 0):,} of the forecasts were made before the "
            f"measured period began, and {timings.get('late', 0):,} later."
        )
    tasks = set(rows[col.TASK])
    sentences += [f"In {task}, a model saw {_SHOWN[task]}." for task in SETTINGS if task in tasks]
    levels = _each(rows[col.CONFIDENCE].map(level_text))
    sentences.append(f"Intervals were scored at {levels}.")
    if boards[1:]:
        sentences.append(f"These were ranked apart: {'; '.join(board.title for board in boards)}.")
    if rows[col.INDEX_HASH].notna().any():
        sentences.append(f"Searches used the index with hash {_each(rows[col.INDEX_HASH])}.")
    return sentences


def _conditions(forecasts: pd.DataFrame) -> list[str]:
    """Return the runs' subset, days, models, efforts and search budgets, where those apply."""
    # The log of a file says when and how it was scored, and nothing of how it was forecast.
    made = forecasts[forecasts[col.TASK] != FILE_TASK]
    if made.empty:
        return []
    by_run = made.groupby(col.RUN, sort=False)
    runs = made.assign(
        **{
            col.SEARCHES: by_run[col.SEARCHES].transform("max"),
            col.ASKED: by_run[col.SAMPLE_ID].transform("nunique"),
        }
    ).drop_duplicates(col.RUN)
    headers = {path: read_eval_log(path, header_only=True) for path in runs[col.LOG_PATH].unique()}
    models = runs[~runs[col.MODEL].isin(_NO_LANGUAGE_MODEL)]
    return [
        *_subset(runs, headers),
        _days(made, has_files=len(made) < len(forecasts)),
        *_models_as_served(models),
        *_efforts(models),
        *_search_budgets(runs[runs[col.TASK] == "agentic"], headers),
    ]


def _subset(runs: pd.DataFrame, headers: dict[str, EvalLog]) -> list[str]:
    parts = [_part_of_set(run[col.ASKED], headers[run[col.LOG_PATH]]) for run in rows_of(runs)]
    if not any(parts):
        return []
    return [f"The runs were limited to {_for_each(runs, (p or 'a whole set' for p in parts))}."]


def _part_of_set(asked: int, header: EvalLog) -> str:
    """Return which questions a run was given, or nothing where it had them all."""
    dataset, config, arguments = header.eval.dataset, header.eval.config, header.eval.task_args
    pool = "the set's {:,} questions"
    if isinstance(arguments.get("questions"), list):
        pool = "a list of {:,} chosen questions"
    elif arguments.get("domain"):
        pool = "the {:,} questions of one domain"
    whole = pool.format(dataset.samples or 0)
    if not dataset.samples or asked >= dataset.samples:
        return "" if whole.startswith("the set's") else whole
    whole = f"of {whole}"
    if config.sample_id is not None or config.limit is None:
        return f"a chosen {asked:,} {whole}"
    if dataset.shuffled:
        return f"a random {asked:,} {whole}"
    if isinstance(config.limit, int):
        return f"the first {asked:,} {whole}"
    return f"numbers {config.limit[0] + 1:,} to {config.limit[0] + asked:,} {whole}"


def _days(made: pd.DataFrame, has_files: bool) -> str:
    # A retry keeps finished samples, so their days may be earlier than their log's.
    days = made[col.MADE_ON].fillna(made[col.CREATED].str[:10])
    first, last = days.min(), days.max()
    when = f"on {first}" if first == last else f"between {first} and {last}"
    who = "Apart from forecasts from a file, the runs" if has_files else "The runs"
    return f"{who} were made {when} (UTC)."


def _models_as_served(runs: pd.DataFrame) -> list[str]:
    if runs.empty:
        return []
    details = pd.Series([_served_as(run) for run in rows_of(runs)], index=runs.index)
    entries = dict.fromkeys(
        f"{name} ({detail})" if detail else name
        for name, detail in zip(_names(runs, details), details, strict=True)
    )
    opening = "The language models were" if len(entries) > 1 else "The language model was"
    return [f"{opening} {listed(entries)}."]


def _served_as(run: TableRow) -> str:
    """Return the model behind a label, and the names on its replies other than its own."""
    samples = read_eval_log_sample_summaries(run[col.LOG_PATH])
    logged = [SampleRecord.read(sample.metadata).served_by for sample in samples]
    details = [] if run[col.LABEL] in ("", run[col.MODEL]) else [run[col.MODEL]]
    if names := sorted({name for served_by in logged for name in served_by or ()}):
        details.append(f"served as {listed(names)}")
    elif all(served_by is None for served_by in logged):
        details.append("served name not logged")
    return ", ".join(details)


def _efforts(runs: pd.DataFrame) -> list[str]:
    if runs.empty:
        return []

    def phrase(efforts: "pd.Series[str]") -> str:
        chosen = sorted(set(efforts) - {"default"})
        parts = [f"set to {listed(chosen)}"] if chosen else []
        parts += ["left to the provider"] if "default" in set(efforts) else []
        return " or ".join(parts) + (" in separate runs" if efforts.nunique() > 1 else "")

    phrases = runs.groupby(col.FORECASTER)[col.EFFORT].transform(phrase)
    return [f"The reasoning effort was {_for_each(runs, phrases, 'language models')}."]


def _search_budgets(runs: pd.DataFrame, headers: dict[str, EvalLog]) -> list[str]:
    if runs.empty:
        return []
    budgets = [_search_budget(run, headers[run[col.LOG_PATH]]) for run in rows_of(runs)]
    each = _for_each(runs, budgets, "agentic runs", by_board=True)
    sentences = [f"In agentic, a question's search budget was {each}."]
    if runs[col.WEB_SEARCH].any():
        sentences.append("A provider's own web search can overrun that budget.")
    return sentences


def _search_budget(run: TableRow, header: EvalLog) -> str:
    steps = header.plan.steps
    if [step.solver.rpartition("/")[2] for step in steps] != ["forecast_setup", "interval_solver"]:
        # Another solver may ignore rounds, spend the budget several times, or bring its own tools.
        web = "was offered web search and " if run[col.WEB_SEARCH] else ""
        return f"left to a custom solver (which {web}used at most {run[col.SEARCHES]:,})"
    limits = (header.eval.task_args, steps[1].params)
    rounds = min(given.get("max_iterations", DEFAULT_ITERATIONS) for given in limits) - 1
    if not rounds:
        return "zero"
    sources = "the articles (with no web search tool)"
    if run[col.WEB_SEARCH]:
        sources = "the web" if pd.isna(run[col.INDEX_HASH]) else "the articles or the web"
    return f"{counted(rounds, 'round')} of up to {SEARCHES_PER_ROUND} searches of {sources}"


def _contamination(report: Report, boards: list[Board]) -> str:
    """Return the status of each run, as its leaderboard shows it."""
    shown = (
        board.rows[[col.NAME, col.FORECASTER, col.BOARD]]
        .drop_duplicates()
        .merge(report.table_of(rankings.leaderboard, board)[[col.NAME, col.CONTAMINATION]])
        for board in boards
    )
    runs = pd.concat(shown, ignore_index=True)
    statuses = runs[col.CONTAMINATION].map(_STATUSES)
    return f"The contamination status was {_for_each(runs, statuses)}."


def _scores(rows: pd.DataFrame) -> list[str]:
    sentences = [
        "Coverage is the share of intervals that held the outcome. MLIS is the mean interval score "
        "of the natural logarithms, which are continued through zero below each question's floor.",
        f"A reply with no readable answer counted as a miss, and scored {NO_ANSWER_PENALTY:.2f}.",
    ]
    if rows[col.QUANTILES].any():
        sentences.append(
            "Runs of nine quantiles were ranked by the weighted interval score (WIS) on the same "
            f"scale, with {NO_ANSWER_WIS:.2f} for no answer, and their interval is from P5 to P95."
        )
    if rows[col.EPOCH].max() > 1:
        sentences.append("Repeats of a question were averaged.")
    return sentences


def _statistics(clusters: int) -> str:
    opening = f"Related questions form a cluster. The data hold {counted(clusters, 'cluster')}"
    if clusters < MIN_CLUSTERS:
        return f"{opening}, too few for any interval or test."
    return (
        f"{opening}, and each counts as one observation. The {LEVEL:.0%} intervals of means are "
        f"from a percentile bootstrap over clusters with {BOOTSTRAP_DRAWS:,} draws, and those of "
        "shares are Korn and Graubard's. The ranks that a run could hold follow from two-sided "
        f"sign-flip tests of the clusters' paired differences, at {ALPHA:.0%} after Holm's "
        "correction."
    )


def _each(values: "pd.Series[str]") -> str:
    return listed(sorted(map(str, values.dropna().unique())))


def _for_each(
    runs: pd.DataFrame, phrases: Iterable[str], noun: str = "runs", by_board: bool = False
) -> str:
    """Return the phrase of every run, such as "low for a and b; and high for the other runs"."""
    values = pd.Series(list(phrases), index=runs.index)
    if values.nunique() == 1:
        return str(values.iloc[0])
    groups = _names(runs, values, by_board).groupby(values, sort=False).unique()
    *fewer, (commonest, most) = sorted(groups.items(), key=lambda group: len(group[1]))
    last = f"the other {noun}" if len(most) > _MAX_NAMES else listed(most)
    clauses = [f"{phrase} for {listed(names)}" for phrase, names in fewer]
    return "; ".join([*clauses, f"and {commonest} for {last}"])


def _names(
    runs: pd.DataFrame, values: "pd.Series[str]", by_board: bool = False
) -> "pd.Series[str]":
    """Name each run as broadly as its value allows: by board, by forecaster, or by itself."""
    boards = "“" + runs[col.BOARD] + "”"
    names = runs[col.NAME] + " in " + boards
    for broader in [runs[col.NAME], runs[col.FORECASTER], *([boards] if by_board else [])]:
        names = names.mask(values.groupby(broader).transform("nunique") == 1, broader)
    return names


def _table(report: Report, part: ReportPart) -> PaperTable:
    table, board = part.table, part.board
    caption = [
        f"{summary.scope_of(part)} Ranked by {board.score.name}; lower is better.",
        *summary.brackets(table, _COLUMNS),
        "The last column holds the ranks that the data leave possible.",
    ]
    shown = part.shown.drop(columns=[col.NOTES, col.low(col.ANSWERED)], errors="ignore")
    cells = as_text(shown, worth_showing(table, _COLUMNS), between="\n")
    notes = [
        *summary.too_few(rows_of(table), report.table_of(rankings.paired_differences, board)),
        *summary.reference_scores(board),
        *summary.warnings(table),
        *summary.remarks(table),
        *summary.limits(table),
    ]
    return PaperTable(" ".join(caption), cells, " ".join(notes))
