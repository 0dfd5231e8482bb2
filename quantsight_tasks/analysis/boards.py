"""Decides which runs are ranked together and what to call them, and cuts the results into boards.

A study is the runs on the same questions under one edition and task version. A board is a study's
runs with one setting, index, level and kind of prompt: only those are ranked together. `study_key`
and `board_key` decide this, and the names are only for showing.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.display import TableRow, counted, level_text
from quantsight_tasks.analysis.logs import FILE_TASK, SETTINGS, Log, Run, value_hash
from quantsight_tasks.analysis.memory import is_suspected
from quantsight_tasks.analysis.statistics import RankingScore, ranking_score
from quantsight_tasks.defaults import BASELINE, DEFAULT_CONFIDENCE
from quantsight_tasks.solver import DEFAULT_ITERATIONS

_NO_DOMAIN = "No domain"
_MAX_OPTION_CHARACTERS = 40
_SETTING_COLUMNS = (col.TASK, col.MAX_ITERATIONS, col.INDEX_HASH, col.WEB_SEARCH)
_PROMPT_COLUMNS = (col.CONFIDENCE, col.STATE_CONFIDENCE, col.QUANTILES)


class _SetKey(NamedTuple):
    identity: str
    task_version: int | str
    edition: int | None


@dataclass(frozen=True, eq=False)
class Board:
    """Groups the runs that had the same questions, setting, level and kind of prompt.

    `results` is the whole table, with the rows of every other board.
    """

    study_key: str
    key: str
    results: pd.DataFrame

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        """Return every row of the board, whether its question is resolved or not."""
        rows = self.results[self.results[col.STUDY_KEY] == self.study_key]
        rows = rows[rows[col.BOARD_KEY] == self.key]
        return rows.assign(**{col.DOMAIN: rows[col.DOMAIN].replace("", _NO_DOMAIN)})

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Return the rows that are scored and compared, with the best run's first."""
        return best_first(_resolved_for_all(self.forecasts))

    @cached_property
    def study_rows(self) -> pd.DataFrame:
        """Return the scored rows of every board on the same questions."""
        return _resolved_for_all(self.results[self.results[col.STUDY_KEY] == self.study_key])

    @cached_property
    def first(self) -> "pd.Series[Any]":
        """Return one row to stand for the board: from one of our tasks, where any run is."""
        return self.forecasts.iloc[int(self.forecasts[col.TASK].isin(SETTINGS).argmax())]

    @cached_property
    def suspects(self) -> set[str]:
        """Return the names of the runs, here or alike elsewhere, that are too good to be true."""
        runs = (rows.groupby(col.NAME) for rows in (self.rows, self.like_runs_elsewhere()))
        return {str(name) for name, own in chain(*runs) if is_suspected(own)}

    @cached_property
    def marks(self) -> dict[str, str]:
        """Return the status of each such run that may have known the outcomes, by its name."""
        marks = dict.fromkeys(self.suspects, "suspected")
        for rows in (self.forecasts, self.like_runs_elsewhere()):
            exposed = rows.loc[rows[col.CONTAMINATION] == "contaminated", col.NAME]
            marks |= dict.fromkeys(exposed, "contaminated")
        return marks

    @property
    def study(self) -> str:
        return str(self.first[col.STUDY])

    @property
    def title(self) -> str:
        """Return the board's name, such as "agentic, 90%"."""
        return str(self.first[col.BOARD])

    @property
    def confidence(self) -> float:
        return float(self.first[col.CONFIDENCE])

    @property
    def has_quantiles(self) -> bool:
        return bool(self.first[col.QUANTILES])

    @property
    def score(self) -> RankingScore:
        return ranking_score(self.forecasts)

    @property
    def is_open(self) -> bool:
        """Return whether some questions were asked before their outcomes existed."""
        return bool(self.forecasts[col.TIMING].any() or len(self.rows) < len(self.forecasts))

    @property
    def model_count(self) -> int:
        """Return how many forecasters the board has, not counting the baseline."""
        return self.forecasts.loc[self.forecasts[col.MODEL] != BASELINE, col.FORECASTER].nunique()

    def rows_sharing(self, *columns: str) -> pd.DataFrame:
        """Return the scored rows, on any part of this set, that agree with ours in `columns`."""
        keys = [col.ASKED_KEY, *columns]
        agree = (self.results[keys] == self.first[keys]).all(axis="columns")
        return self.results[agree & (self.results[col.STATUS] == "resolved")]

    def like_runs_elsewhere(self) -> pd.DataFrame:
        """Return the rows of like runs on another part of the set, each named for its study."""
        alike = self.rows_sharing(col.BOARD_KEY)
        rows = alike[alike[col.STUDY_KEY] != self.study_key]
        return rows.assign(**{col.NAME: rows[col.NAME] + " on " + rows[col.STUDY]})


def runs_by_set(runs: list[Run]) -> dict[_SetKey, list[Run]]:
    """Group the runs that are on any part of one set, under the key of the oldest.

    Sorting a set or adding to it changes its hash. Two hashes are taken for one set where they
    share questions, and no id names two different questions.
    """
    by_key: dict[_SetKey, list[Run]] = defaultdict(list)
    for run in runs:
        by_key[_set_key(run.log, run.questions_hash)].append(run)
    groups: dict[_SetKey, list[Run]] = defaultdict(list)
    asked: dict[_SetKey, dict[str, str]] = {}
    for key, own in by_key.items():
        records = ((one.question.id, one.record) for run in own for one in run.samples)
        hashes = {id: record.question_hash for id, record in records if record.question_hash}
        alike = (k for k in asked if (k.task_version, k.edition) == (key.task_version, key.edition))
        key = next((k for k in alike if _agree(hashes, asked[k])), key)
        asked[key] = asked.get(key, {}) | hashes
        groups[key] += own
    return groups


def name_runs(runs: Sequence[TableRow]) -> pd.DataFrame:
    """Return a table of runs, oldest first, with each one's board and names added."""
    table = pd.DataFrame(
        {
            **run,
            col.SETTING: _setting(host := _run_deciding_board(run, runs), runs),
            col.QUANTILES: host[col.QUANTILES],
            col.BOARD_KEY: _board_key(host),
        }
        for run in runs
    )
    table[col.EDITION] = table[col.EDITION].astype(float)
    table[col.STUDY] = _studies(table)
    levels = table[col.CONFIDENCE].map(level_text).mask(table[col.QUANTILES], "quantiles")
    prompts = table[col.STATE_CONFIDENCE].map({True: "", False: ", level not stated"})
    table[col.BOARD] = table[col.SETTING] + ", " + levels + prompts
    is_shared = table.groupby([col.STUDY_KEY, col.LABEL])[col.MODEL].transform("nunique") > 1
    labels = table[col.LABEL]
    table[col.FORECASTER] = labels.mask(is_shared, labels + ": " + table[col.MODEL])
    for _, same_model in table[labels == ""].groupby([col.STUDY_KEY, col.MODEL]):
        differences = _differences(list(same_model[col.OPTIONS]))
        table.loc[same_model.index, col.FORECASTER] = same_model[col.MODEL] + differences
    repeat = table.groupby([col.STUDY_KEY, col.BOARD_KEY, col.FORECASTER, col.EFFORT]).cumcount()
    table[col.FORECASTER] += repeat.map(lambda earlier: f" #{earlier + 1}" if earlier else "")
    efforts = table[col.EFFORT].map(lambda effort: "" if effort == "default" else f" ({effort})")
    return table.assign(**{col.NAME: table[col.FORECASTER] + efforts})


def boards_by_study(results: pd.DataFrame) -> list[list[Board]]:
    """Return each study's boards. The board with most of the user's models leads."""
    studies = []
    for study_key, rows in results.groupby(col.STUDY_KEY):
        boards = (Board(str(study_key), key, results) for key in rows[col.BOARD_KEY].unique())
        studies.append(sorted(boards, key=_board_order))
    studies.sort(key=lambda own: (-own[0].model_count, -sum(len(one.forecasts) for one in own)))
    return studies


def best_first(rows: pd.DataFrame) -> pd.DataFrame:
    """Order rows by the mean score of their run."""
    means = rows.groupby(col.NAME)[ranking_score(rows).column].transform("mean")
    return rows.loc[means.sort_values(kind="stable").index]


def edition_in(row: "pd.Series[Any]") -> int | None:
    """Return the edition in a row of the results, which hold NaN for none."""
    return None if pd.isna(row[col.EDITION]) else int(row[col.EDITION])


def days_after_cutoff(rows: pd.DataFrame) -> float:
    """Return the most days by which a run's forecasts followed their cutoff. NaN if not open."""
    days = rows[col.DAYS_AFTER_CUTOFF].dropna()
    return int(days.max()) if len(days) else math.nan


def _set_key(log: Log, questions_hash: str) -> _SetKey:
    # Answers may be added to a file of open questions without making another set.
    identity = log.record.asked_hash or questions_hash
    # Two editions may differ in their corpus alone.
    if log.is_ours and log.record.edition:
        identity = value_hash([identity, log.record.edition])
    return _SetKey(identity, log.header.eval.task_version, log.edition)


def _agree(one: dict[str, str], other: dict[str, str]) -> bool:
    common = one.keys() & other.keys()
    return bool(common) and all(one[id] == other[id] for id in common)


def _board_key(run: TableRow) -> str:
    return value_hash([run[name] for name in (*_SETTING_COLUMNS, *_PROMPT_COLUMNS)])


def _run_deciding_board(run: TableRow, runs: Sequence[TableRow]) -> TableRow:
    """Return the run whose setting decides this one's board: as a rule, the run itself.

    Forecasts from a file have no setting, so they join the board with the most models. Nine
    quantiles hold an interval, so they may join a board of either kind.
    """
    if run[col.TASK] != FILE_TASK:
        return run
    candidates = [
        other
        for other in runs
        if other[col.TASK] != FILE_TASK
        and run[col.BOARD_WANTED] in (None, other[col.TASK])
        and all(other[name] == run[name] for name in (col.ASKED_KEY, col.CONFIDENCE))
        and other[col.STATE_CONFIDENCE]
        and (run[col.QUANTILES] or not other[col.QUANTILES])
    ]

    def size_of_board(host: TableRow) -> tuple[int, bool, int, bool]:
        peers = [other for other in candidates if _board_key(other) == _board_key(host)]
        models = sum(peer[col.MODEL] != BASELINE for peer in peers)
        return models, host[col.QUANTILES], len(peers), host[col.TASK] == "agentic"

    return max(candidates, key=size_of_board, default=run)


def _studies(runs: pd.DataFrame) -> "pd.Series[str]":
    keys = runs[col.STUDY_KEY]
    counts = runs[col.ASKED].map(lambda asked: counted(asked, "question"))
    editions = runs[col.EDITION].map(lambda one: "" if pd.isna(one) else f" (edition {one:g})")
    domains = runs.groupby(keys)[col.DOMAIN_ARG].transform("max").map(lambda d: d and f" in {d}")
    titles = runs.groupby(keys)[col.SET].transform("first") + editions + ", " + counts + domains
    marks = ", version " + runs[col.TASK_VERSION].astype(str) + ", " + keys.str[:8]
    return titles.where(keys.groupby(titles).transform("nunique") == 1, titles + marks)


def _setting(run: TableRow, runs: Sequence[TableRow]) -> str:
    parts = [run[col.TASK]]
    if run[col.MAX_ITERATIONS] not in (None, DEFAULT_ITERATIONS):
        parts.append(f"max_iterations={run[col.MAX_ITERATIONS]}")
    indexes = {one[col.INDEX_HASH] for one in runs if one[col.ASKED_KEY] == run[col.ASKED_KEY]}
    if run[col.INDEX_HASH] and len(indexes - {None}) > 1:
        parts.append(f"index {run[col.INDEX_HASH][:8]}")
    if run[col.WEB_SEARCH]:
        parts.append("web search" if run[col.INDEX_HASH] else "web search alone")
    return ", ".join(parts)


def _differences(options: Sequence[dict[str, Any]]) -> list[str]:
    """Name the options that set each run of one model apart. A replaced solver always does."""
    names = sorted({name for own in options for name in own})
    shown = [n for n in names if n == "solver" or len({repr(own.get(n)) for own in options}) > 1]
    return [
        "".join(f" {name}={_brief(own[name])}" for name in shown if own.get(name) is not None)
        for own in options
    ]


def _brief(value: object) -> str:
    return str(value) if len(str(value)) <= _MAX_OPTION_CHARACTERS else value_hash(str(value))[:8]


def _resolved_for_all(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep the questions that are resolved in every run that has any resolved."""
    resolved = rows[rows[col.STATUS] == "resolved"]
    runs = resolved.groupby(col.SAMPLE_ID)[col.RUN].transform("nunique")
    return resolved[runs == resolved[col.RUN].nunique()]


def _board_order(board: Board) -> tuple[object, ...]:
    """Return a sort key: most models first, and then the nearest to the paper's main result."""
    task = board.first[col.TASK]
    return (
        -board.model_count,
        not board.first[col.STATE_CONFIDENCE],
        board.confidence != DEFAULT_CONFIDENCE,
        board.has_quantiles,
        -SETTINGS.index(task) if task in SETTINGS else 1,
        -board.forecasts[col.NAME].nunique(),
        board.title,
    )
