"""Writes the shell commands that the page offers, so that they work from any folder."""

import os
import shlex
import shutil
import sysconfig
from functools import partial
from pathlib import Path

import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.boards import Board, edition_in
from quantsight_tasks.analysis.logs import SETTINGS
from quantsight_tasks.analysis.report import Report
from quantsight_tasks.analysis.sections.rankings import baseline_rows
from quantsight_tasks.defaults import BASELINE, DEFAULT_CONFIDENCE
from quantsight_tasks.errors import UserError
from quantsight_tasks.files import btf
from quantsight_tasks.questions import DOWNLOADED_SET, load_set
from quantsight_tasks.retrieval.news_index import BUILT_FILE, NEWS_OFF, read_news
from quantsight_tasks.retrieval.set_index import has_corpus
from quantsight_tasks.task import TASK_VERSION

# Each of these is both a section's name and an experiment of `quantsight sweep`.
_EXPERIMENTS = {
    "settings": "Compare the three settings",
    "effort": "Compare reasoning efforts",
    "confidence": "Compare confidence levels",
    "inherent": "Compare stated and inherent confidence",
}
_EXPERIMENTS_WITH_QUANTILES = ("settings", "effort")
_EXPERIMENTS_THAT_SEARCH = ("main", "settings", "inherent")


def shell_line(program: str, *arguments: str, variable: str = "") -> str:
    """Return a line that goes to this folder, and runs one of this environment's programs there."""
    home = os.path.expanduser("~")  # noqa: PTH111, since Path.home() raises where there is none.
    folder = _shell_word(str(Path.cwd()), os.path.realpath(home))
    words = (_shell_word(word, home) for word in (_program(program), *arguments))
    return f"cd {folder} && {' '.join(filter(None, [variable, *words]))}"


def commands_to_fill(report: Report, board: Board) -> dict[str, str]:
    """Return shell commands that add runs on a board's questions to the logs, by their purposes."""
    questions = board.first[col.QUESTIONS_ARG]
    if pd.isna(questions):  # A list, or someone else's task: we can't name its questions.
        return {}
    commands = {}
    if (board.forecasts[col.STATUS] == "pending").any():
        resolve = ["resolve", questions, "--log-dir", report.log_dir]
        commands["Score the questions that have resolved"] = shell_line("quantsight", *resolve)
    # A sweep would ask other questions than those of one domain.
    if board.first[col.DOMAIN_ARG] or not _can_be_extended(board):
        return commands
    sweep = partial(_sweep, board, report.log_dir)
    models = list(_model_runs(board)[col.MODEL].unique())
    has_baseline = (board.forecasts[col.MODEL] == BASELINE).any() or len(baseline_rows(board))
    if board.confidence == DEFAULT_CONFIDENCE and not has_baseline:
        commands["Measure skill against the baseline, at no cost"] = sweep([BASELINE], "main")
    if not models:
        commands["Add a model, by its name in Inspect"] = sweep(["MODEL"], "main")
    if len(board.rows) and board.first[col.TASK] in SETTINGS:
        filled = {part.section.name for part in report.parts if part.board is board}
        for experiment, purpose in _EXPERIMENTS.items():
            # The baseline does not reason, so it has no efforts to compare.
            stand_in = "MODEL" if experiment == "effort" else BASELINE
            is_possible = experiment in _EXPERIMENTS_WITH_QUANTILES or not board.has_quantiles
            if is_possible and experiment not in filled:
                commands[purpose] = sweep(models or [stand_in], experiment)
    return commands


def _can_be_extended(board: Board) -> bool:
    """Return whether a run made today would have the board's task version and edition."""
    if board.first[col.TASK_VERSION] != TASK_VERSION:
        return False
    if not (edition := edition_in(board.first)):
        return True
    try:
        return load_set(board.first[col.QUESTIONS_ARG]).edition == edition
    except UserError:
        return False


def _model_runs(board: Board) -> pd.DataFrame:
    """Return a row for each run of a language model that a sweep could call again."""
    runs = board.forecasts.drop_duplicates(col.RUN)
    return runs[runs[col.TASK].isin(SETTINGS) & (runs[col.MODEL] != BASELINE)]


def _sweep(board: Board, log_dir: str, models: list[str], experiment: str) -> str:
    first, efforts = board.first, _model_runs(board)[col.EFFORT].unique()
    index, variable = _index(board) if experiment in _EXPERIMENTS_THAT_SEARCH else (None, "")
    options = {
        "--experiment": None if experiment == "main" else experiment,
        "--reasoning-effort": efforts[0] if len(efforts) == 1 and experiment != "main" else None,
        "--questions": first[col.QUESTIONS_ARG],
        "--cutoff": first[col.CUTOFF_ARG],
        "--index": index,
        "--limit": None if pd.isna(first[col.LIMIT]) else int(first[col.LIMIT]),
        "--log-dir": log_dir,
    }
    words = ["sweep", *(["--quantiles"] if board.has_quantiles else [])]
    # A sweep resumes only the runs that declared the same training cutoff.
    runs = _model_runs(board).dropna(subset=col.KNOWLEDGE_CUTOFF_ARG)
    declared = dict(runs[[col.MODEL, col.KNOWLEDGE_CUTOFF_ARG]].to_numpy())
    repeated = [("--model", model) for model in models]
    repeated += [("--knowledge-cutoff", f"{m}={declared[m]}") for m in models if m in declared]
    for flag, value in [*repeated, *options.items()]:
        if pd.notna(value):
            words += [flag, str(value)]
    return shell_line("quantsight", *words, variable=variable)


def _index(board: Board) -> tuple[str | None, str]:
    """Return the index to search, and any variable that keeps the set's fetched news out of it.

    The index is None for the set's own, or a placeholder where it has none.
    """
    runs = pd.concat([board.forecasts, board.results]).drop_duplicates(col.RUN)
    searched = runs[runs[col.ASKED_KEY] == board.first[col.ASKED_KEY]].dropna(subset=col.INDEX_HASH)
    if len(searched) and pd.notna(index := searched[col.INDEX_ARG].iloc[0]):
        return str(index), ""
    questions, unknown = board.first[col.QUESTIONS_ARG], (None if len(searched) else "INDEX", "")
    # A report downloads nothing.
    if questions == DOWNLOADED_SET and not btf.pinned_path().is_file():
        return unknown
    try:
        question_set = load_set(questions)
        if not len(searched):
            return None if has_corpus(question_set) else "INDEX", ""
    except UserError:
        return unknown
    news = read_news(question_set, BUILT_FILE)
    return None, NEWS_OFF if news and news.index_hash != searched[col.INDEX_HASH].iloc[0] else ""


def _program(name: str) -> str:
    """Return what starts one of this environment's programs in a new shell in this folder."""
    path = Path(sysconfig.get_path("scripts"), name)
    if not path.exists():
        return name
    if Path.cwd() in path.parent.parents:
        return str(path.relative_to(Path.cwd()))
    return name if shutil.which(name) else str(path)


def _shell_word(word: str, home: str) -> str:
    """Quote a word. The home folder becomes `~`, since a page may be published."""
    if not f"{word}/".startswith(f"{home}/"):
        return shlex.quote(word)
    below = word[len(home) + 1 :]
    return f"~/{shlex.quote(below)}" if below else "~"
