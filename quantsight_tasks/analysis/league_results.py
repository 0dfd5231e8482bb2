"""Joins a league's questions, forecasts and outcomes, with a row for each entry and question."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.outcomes import outcome_columns
from quantsight_tasks.defaults import DEFAULT_CONFIDENCE
from quantsight_tasks.progress import progress
from quantsight_tasks.questions.outcomes import Outcomes, held_path, outcomes_path, read_outcomes
from quantsight_tasks.questions.record import Question
from quantsight_tasks.questions.rounds import Entry, Round
from quantsight_tasks.questions.seals import witness
from quantsight_tasks.scoring.distribution import score_distribution
from quantsight_tasks.scoring.forecast import reference_width, score_forecast
from quantsight_tasks.scoring.quantiles import at_nine_levels, central_interval

COLUMNS = [*col.RESULTS, col.ROUND, col.ENTRANT_KIND, col.PROOF, col.REFERENCE_SCALED_WIS]
_OF_QUESTION = {
    col.QUESTION, col.UNIT, col.DOMAIN, col.KIND, col.SERIES, col.CLUSTER, col.LOG_FLOOR,
    col.CUTOFF, col.RESOLUTION_DATE, col.REFERENCE_LOWER, col.REFERENCE_UPPER,
}  # fmt: skip


def league_results(rounds: Sequence[Round]) -> pd.DataFrame:
    """Return the table of `load_results`. The columns that only a log can fill are empty."""
    if not rounds:
        return pd.DataFrame(columns=COLUMNS)
    stored, held = (read_outcomes(path(rounds[0].file)) for path in (outcomes_path, held_path))
    tables = []
    with progress("Scoring rounds", len(rounds)) as advance:
        for round in rounds:
            asked = [_question(round, question, stored, held) for question in round.questions]
            proof = "witnessed" if witness(round) else "self-reported"
            rows = [
                about | of_question | _forecast(entry, question) | {col.PROOF: proof}
                for entry in round.entries().values()
                for about in [_entry(round, entry)]
                for question, of_question in asked
            ]
            tables.append(pd.DataFrame(rows))
            advance(1)
    return pd.concat(tables, ignore_index=True).reindex(columns=COLUMNS).astype({col.TRUTH: float})


def _entry(round: Round, entry: Entry) -> dict[str, Any]:
    day, timing, made_on = round.terms.day, round.terms.timing, entry.made_at.date()
    return {
        **dict.fromkeys([col.NAME, col.MODEL, col.FORECASTER], entry.name),
        **dict.fromkeys([col.TIMING, col.BOARD, col.BOARD_KEY], timing),
        **dict.fromkeys([col.STUDY, col.STUDY_KEY], round.folder.parents[1].name),
        **dict.fromkeys([col.ROUND, col.SET], str(day)),
        col.RUN: f"{day}/{entry.name}",
        col.ENTRANT_KIND: entry.kind,
        col.NOTES: entry.note,
        col.EPOCH: 1,
        col.CONFIDENCE: DEFAULT_CONFIDENCE,
        col.QUANTILES: True,
        col.MADE_ON: str(made_on),
        col.DAYS_AFTER_CUTOFF: (made_on - day).days,
        col.CONTAMINATION: "clean" if timing == "live" else entry.contamination,
    }


def _question(
    round: Round, question: Question, stored: Outcomes, held: Outcomes
) -> tuple[Question, dict[str, Any]]:
    """Return a question with its outcome as the answer, and its columns."""
    outcome = stored.of(question)
    truth = outcome.answer if outcome else None
    return question.model_copy(update={"answer": truth}), {
        **question.model_dump(mode="json", include=_OF_QUESTION),
        col.SAMPLE_ID: question.id,
        col.TARGET: question.target,
        **outcome_columns(truth, outcome, held.of(question), round.schedule.due(question)),
    }


def _forecast(entry: Entry, question: Question) -> dict[str, Any]:
    row: dict[str, Any] = {col.ANSWERED: 0.0, col.COST: entry.dollars.get(question.id)}
    values = entry.quantiles.get(question.id)
    quantiles = at_nine_levels(values) if values else []
    if interval := central_interval(quantiles, DEFAULT_CONFIDENCE):
        row |= {col.ANSWERED: 1.0, col.LOWER: interval.lower, col.UPPER: interval.upper}
        row |= {col.AT_LEVEL[level]: value for level, value in quantiles}
    if question.answer is not None:
        row |= score_forecast(interval, question)._asdict()
        row |= score_distribution(quantiles, question)._asdict()
        row[col.REFERENCE_SCALED_WIS] = row[col.REFERENCE_WIS] / reference_width(question)
    return row
