"""Joins a league's questions, forecasts and outcomes, with a row for each entry and question."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.estimates import on_log_scale
from quantsight_tasks.analysis.outcomes import outcome_columns
from quantsight_tasks.defaults import DEFAULT_CONFIDENCE
from quantsight_tasks.progress import progress
from quantsight_tasks.records import Forecast, Question, interval_levels
from quantsight_tasks.replies.intervals import LEVELS
from quantsight_tasks.scores import (
    interval_score_parts,
    reference_width,
    score,
    weighted_interval_score,
)
from quantsight_tasks.sets.outcomes import Outcomes, held_path, outcomes_path, read_outcomes
from quantsight_tasks.sets.rounds import Entry, Round, witness

# The most that one question's scaled WIS counts for, so that one slip can't decide a season.
CAP = 2.5

COLUMNS = [
    *col.RESULTS, col.ROUND, col.ENTRANT_KIND, col.PROOF, col.REFERENCE_SCALED_WIS, col.MISSED,
    col.REFERENCE_WIDTH,
]  # fmt: skip
_OF_QUESTION = {
    col.QUESTION, col.UNIT, col.DOMAIN, col.KIND, col.SERIES, col.CLUSTER, col.LOG_FLOOR,
    col.CUTOFF, col.RESOLUTION_DATE, col.REFERENCE_LOWER, col.REFERENCE_UPPER,
}  # fmt: skip
_NINE = list(col.AT_LEVEL.values())


def league_results(rounds: Sequence[Round]) -> pd.DataFrame:
    """Return the table of `load_results`. The columns that only a log can fill are empty."""
    if not rounds:
        return pd.DataFrame(columns=COLUMNS)
    stored, held = (read_outcomes(path(rounds[0].file)) for path in (outcomes_path, held_path))
    tables = []
    with progress("Scoring rounds", len(rounds)) as advance:
        for round in rounds:
            tables.append(_round(round, stored, held))
            advance(1)
    return _scored(pd.concat(tables, ignore_index=True).reindex(columns=COLUMNS))


def _round(round: Round, stored: Outcomes, held: Outcomes) -> pd.DataFrame:
    """Return a round's rows, with the scores that they would have if nobody had answered."""
    entries, ids = round.entries(), [question.id for question in round.questions]
    witnessed = stamp.names(entries) if (stamp := witness(round)) else set()
    entered = pd.DataFrame(_entry(round, one, one.name in witnessed) for one in entries.values())
    asked = pd.DataFrame(_question(round, question, stored, held) for question in round.questions)
    blank = [np.nan] * len(_NINE)
    forecasts = [
        [*one.quantiles.get(id, blank), one.dollars.get(id, np.nan)]
        for one in entries.values()
        for id in ids
    ]
    rows = entered.merge(asked.astype({col.TRUTH: float}), how="cross")
    return rows.join(pd.DataFrame(forecasts, columns=[*_NINE, col.COST]))


def _scored(rows: pd.DataFrame) -> pd.DataFrame:
    """Score the forecasts, all at once, and cap the scaled WIS. A skip scores the cap."""
    lower, upper = (rows[col.AT_LEVEL[level]] for level in interval_levels(DEFAULT_CONFIDENCE))
    rows[col.LOWER], rows[col.UPPER], rows[col.ANSWERED] = lower, upper, lower.notna() * 1.0
    low, high, truth, *nine = on_log_scale(rows, col.LOWER, col.UPPER, col.TRUTH, *_NINE)
    mlis = sum(interval_score_parts(low, high, truth, DEFAULT_CONFIDENCE))
    wis = weighted_interval_score(np.column_stack(nine), truth, LEVELS)
    covered = rows[col.TRUTH].between(lower, upper) * 1.0
    for column, scores in {col.MLIS: mlis, col.WIS: wis, col.COVERAGE: covered}.items():
        rows[column] = np.where(np.isnan(wis), rows[column], scores)
    width = rows[col.REFERENCE_WIDTH]
    rows[col.SCALED_MLIS] = rows[col.MLIS] / width
    rows[col.SCALED_WIS] = np.where(np.isnan(truth), np.nan, np.fmin(wis / width, CAP))
    rows[col.REFERENCE_SCALED_WIS] = np.minimum(rows[col.REFERENCE_WIS] / width, CAP)
    return rows


def _entry(round: Round, entry: Entry, is_witnessed: bool) -> dict[str, Any]:
    day, timing, made_on = round.terms.day, round.terms.timing, entry.made_at.date()
    return {
        **dict.fromkeys([col.NAME, col.MODEL, col.FORECASTER], entry.name),
        **dict.fromkeys([col.TIMING, col.BOARD, col.BOARD_KEY], timing),
        **dict.fromkeys([col.STUDY, col.STUDY_KEY], round.folder.parents[1].name),
        **dict.fromkeys([col.ROUND, col.SET], str(day)),
        col.RUN: f"{day}/{entry.name}",
        col.ENTRANT_KIND: entry.kind,
        col.PROOF: "witnessed" if is_witnessed else "self-reported",
        col.MISSED: bool(round.shortfall(entry)),
        col.NOTES: entry.note,
        col.EPOCH: 1,
        col.CONFIDENCE: DEFAULT_CONFIDENCE,
        col.QUANTILES: True,
        col.MADE_ON: str(made_on),
        col.DAYS_AFTER_CUTOFF: (made_on - day).days,
        col.CONTAMINATION: "clean" if timing == "live" else entry.contamination,
    }


def _question(round: Round, question: Question, stored: Outcomes, held: Outcomes) -> dict[str, Any]:
    outcome = stored.of(question)
    truth = outcome.answer if outcome else None
    row = {
        **question.model_dump(mode="json", include=_OF_QUESTION),
        col.SAMPLE_ID: question.id,
        col.TARGET: question.target,
        col.REFERENCE_WIDTH: reference_width(question),
        **outcome_columns(truth, outcome, held.of(question), round.schedule.due(question)),
    }
    if truth is not None:
        resolved = question.model_copy(update={"answer": truth})
        row |= score(Forecast({}, asks_quantiles=True), resolved)._asdict()
    return row
