"""Packs the question explorer's data, and makes the routes of samples in `inspect view`."""

from collections import defaultdict
from typing import Any
from urllib.parse import quote

import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.display import with_nulls
from quantsight_tasks.analysis.page.drawings import caption_of
from quantsight_tasks.analysis.report import Report, ReportPart, records_of
from quantsight_tasks.scores import reference_quantiles

# What the page's script calls each of a question's columns.
_QUESTION = {
    col.SAMPLE_ID: "sample_id",
    col.QUESTION: "question",
    col.UNIT: "unit",
    col.DOMAIN: "domain",
    col.STATUS: "status",
    col.TRUTH: "truth",
    col.LOG_FLOOR: "log_floor",
    col.REFERENCE_LOWER: "reference_lower",
    col.REFERENCE_UPPER: "reference_upper",
}
_SCORE_DECIMALS = 3


def sample_route(log: str, sample_id: str, epoch: int) -> str:
    """Return what follows `/#/logs/` in the viewer's address of a sample."""
    return f"{_log_route(log)}/samples/sample/{_id_route(sample_id)}/{epoch}"


def explorer_data(report: Report, parts: list[ReportPart]) -> dict[str, Any]:
    """Return the `answers` tables of one study's boards, with each question and run given once."""
    rows = pd.concat(part.table for part in parts)
    questions = rows.sort_values(col.TRUTH, key=pd.isna, kind="stable").drop_duplicates(
        col.SAMPLE_ID
    )
    questions = questions[list(_QUESTION)].assign(route=questions[col.SAMPLE_ID].map(_id_route))
    places = {sample_id: place for place, sample_id in enumerate(questions[col.SAMPLE_ID])}
    return {
        "questions": with_nulls(questions).rename(columns=_QUESTION).to_dict("records"),
        "boards": [{"caption": caption_of(report, part)} | _board(part, places) for part in parts],
    }


def _board(part: ReportPart, places: dict[str, int]) -> dict[str, Any]:
    answers, score = part.table, part.board.score.column
    quantiles = list(col.AT_LEVEL.values()) if part.board.has_quantiles else []
    runs = answers.groupby(col.NAME, sort=False, as_index=False)
    packed = answers.assign(run=runs.ngroup(), score=answers[score].round(_SCORE_DECIMALS))
    forecasts = defaultdict(list)
    columns = [col.SAMPLE_ID, "run", col.EPOCH, col.LOWER, col.UPPER, "score", *quantiles]
    for sample_id, *forecast in with_nulls(packed[columns]).to_numpy().tolist():
        forecasts[sample_id].append(forecast)
    questions = answers.groupby(col.SAMPLE_ID, sort=False).agg(
        score=(score, "mean"), disagreement=(col.DISAGREEMENT, "first")
    )
    return {
        "references": _reference_quantiles(answers, places) if quantiles else {},
        "runs": [
            {
                "name": name,
                "route": _log_route(run[col.LOG].iloc[0]),
                "epochs": run[col.EPOCH].nunique(),
            }
            for name, run in runs
        ],
        "questions": [
            {"question": places[sample_id], "forecasts": forecasts[sample_id], **figures}
            for sample_id, figures in zip(
                questions.index, records_of(questions.round(_SCORE_DECIMALS)), strict=True
            )
        ],
    }


def _reference_quantiles(answers: pd.DataFrame, places: dict[str, int]) -> dict[int, list[float]]:
    rows = answers.drop_duplicates(col.SAMPLE_ID).dropna(
        subset=[col.REFERENCE_LOWER, col.REFERENCE_UPPER]
    )
    found = reference_quantiles(
        rows[col.REFERENCE_LOWER], rows[col.REFERENCE_UPPER], rows[col.LOG_FLOOR]
    )
    return {
        places[sample_id]: [float(f"{value:.5g}") for value in values]
        for sample_id, values in zip(rows[col.SAMPLE_ID], found, strict=True)
    }


def _log_route(log: str) -> str:
    return quote(log)


def _id_route(sample_id: str) -> str:
    return quote(sample_id, safe="")
