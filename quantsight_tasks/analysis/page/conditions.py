"""States for the methods paragraph how each run was made, naming runs only where they differ."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
from inspect_ai.log import EvalLog, read_eval_log, read_eval_log_sample_summaries

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.display import counted, listed
from quantsight_tasks.analysis.logs import FILE_TASK
from quantsight_tasks.defaults import BASELINE
from quantsight_tasks.prompts import SEARCHES_PER_ROUND
from quantsight_tasks.records import SampleRecord
from quantsight_tasks.solver import DEFAULT_ITERATIONS

# The largest group of runs is called "the other …" where it has more names than this.
MAX_NAMES = 3

_NO_LANGUAGE_MODEL = (BASELINE, "none/none")
_STATUSES = {
    "clean": "clean (no known access to the outcomes)",
    "contaminated": "contaminated (may have learnt of events after the cutoff)",
    "suspected": "suspected (too good to be true)",
    "unknown": "unknown",
}


def conditions(forecasts: pd.DataFrame) -> list[str]:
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


def contamination(runs: pd.DataFrame) -> str:
    """Return the status of each run, from rows that hold it as the leaderboards give it."""
    statuses = runs[col.CONTAMINATION].map(_STATUSES)
    return f"The contamination status was {_for_each(runs, statuses)}."


def _subset(runs: pd.DataFrame, headers: dict[str, EvalLog]) -> list[str]:
    parts = [_part_of_set(run[col.ASKED], headers[run[col.LOG_PATH]]) for run in _records(runs)]
    if not any(parts):
        return []
    return [f"The runs were limited to {_for_each(runs, (p or 'a whole set' for p in parts))}."]


def _part_of_set(asked: int, header: EvalLog) -> str:
    """Return which questions a run was given, or nothing where it had them all."""
    dataset, config = header.eval.dataset, header.eval.config
    if not dataset.samples or asked >= dataset.samples:
        return ""
    whole = f"of the set's {dataset.samples:,} questions"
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
    details = pd.Series([_served_as(run) for run in _records(runs)], index=runs.index)
    entries = dict.fromkeys(
        f"{name} ({detail})" if detail else name
        for name, detail in zip(_names(runs, details), details, strict=True)
    )
    opening = "The language models were" if len(entries) > 1 else "The language model was"
    return [f"{opening} {listed(entries)}."]


def _served_as(run: Any) -> str:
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
    budgets = [_search_budget(run, headers[run[col.LOG_PATH]]) for run in _records(runs)]
    each = _for_each(runs, budgets, "agentic runs", by_board=True)
    sentences = [f"In agentic, a question's search budget was {each}."]
    if runs[col.WEB_SEARCH].any():
        sentences.append("A provider's own web search can overrun that budget.")
    return sentences


def _search_budget(run: Any, header: EvalLog) -> str:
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


def _for_each(
    runs: pd.DataFrame, phrases: Iterable[str], noun: str = "runs", by_board: bool = False
) -> str:
    """Return the phrase of every run, such as "low for a and b; and high for the other runs"."""
    values = pd.Series(list(phrases), index=runs.index)
    if values.nunique() == 1:
        return str(values.iloc[0])
    groups = _names(runs, values, by_board).groupby(values, sort=False).unique()
    *fewer, (commonest, most) = sorted(groups.items(), key=lambda group: len(group[1]))
    last = f"the other {noun}" if len(most) > MAX_NAMES else listed(most)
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


def _records(runs: pd.DataFrame) -> list[Any]:
    return runs.to_dict("records")
