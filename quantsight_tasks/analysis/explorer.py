"""Packs a study's answers for the page's question explorer, which `explorer.js` draws."""

from collections import defaultdict
from typing import Any
from urllib.parse import quote

import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis import summary
from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.display import TableRow, records_of, rows_of, with_nulls
from quantsight_tasks.analysis.report import Report, ReportPart
from quantsight_tasks.analysis.sections import breakdowns
from quantsight_tasks.scores import reference_quantiles

# What the script is told of each question.
_EXPLORED = [
    col.SAMPLE_ID, col.QUESTION, col.UNIT, col.DOMAIN, col.STATUS, col.TRUTH, col.LOG_FLOOR,
    col.REFERENCE_LOWER, col.REFERENCE_UPPER,
]  # fmt: skip
_STANDING = [col.STATUS, col.DUE, col.HELD, col.VOID_CAUSE]
_SCORE_DECIMALS = 3


def explorer_of(report: Report, boards: list[Board]) -> dict[str, Any]:
    """Return the choices of a study's controls, and its data, with each question and run once."""
    parts = [part for part in report.parts if part.board in boards]
    parts = [part for part in parts if part.section is breakdowns.answers]
    rows = pd.concat(board.forecasts for board in boards)
    resolved_first = rows.sort_values(col.TRUTH, key=pd.isna, kind="stable")
    questions = resolved_first.drop_duplicates(col.SAMPLE_ID)
    questions = questions[_EXPLORED].assign(
        route=questions[col.SAMPLE_ID].map(quote, safe=""),
        standing=[_standing(row) for row in rows_of(questions[_STANDING])],
    )
    places = {sample_id: place for place, sample_id in enumerate(questions[col.SAMPLE_ID])}
    return {
        "domains": sorted(questions[col.DOMAIN].unique()),
        "statuses": sorted(questions[col.STATUS].unique()),
        "has_scores": questions[col.TRUTH].notna().any(),
        "has_disagreement": any(part.table[col.DISAGREEMENT].notna().any() for part in parts),
        "data": {
            "questions": rows_of(with_nulls(questions)),
            "boards": [
                {"caption": summary.caption_of(report, part)} | _explored_board(part, places)
                for part in parts
            ],
        },
    }


def _standing(question: TableRow) -> str:
    """Say why a question has no outcome, or nothing where it has one."""
    if question[col.STATUS] != "pending":
        return f"void: {cause}" if (cause := question[col.VOID_CAUSE]) else ""
    due: str = f", due on {question[col.DUE]}" if pd.notna(question[col.DUE]) else ""
    held = f", and held: {question[col.HELD]}" if question[col.HELD] else ""
    return f"pending{due}{held}"


def _explored_board(part: ReportPart, places: dict[str, int]) -> dict[str, Any]:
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
    figures = records_of(questions.round(_SCORE_DECIMALS))
    return {
        "score": part.board.score.name,
        "references": _reference_quantiles(answers, places) if quantiles else {},
        "runs": [
            {"name": name, "route": quote(run[col.LOG].iloc[0]), "epochs": run[col.EPOCH].nunique()}
            for name, run in runs
        ],
        "questions": [
            {"question": places[sample_id], "forecasts": forecasts[sample_id], **own}
            for sample_id, own in zip(questions.index, figures, strict=True)
        ],
    }


def _reference_quantiles(answers: pd.DataFrame, places: dict[str, int]) -> dict[int, list[float]]:
    lower, upper = col.REFERENCE_LOWER, col.REFERENCE_UPPER
    rows = answers.drop_duplicates(col.SAMPLE_ID).dropna(subset=[lower, upper])
    found = reference_quantiles(rows[lower], rows[upper], rows[col.LOG_FLOOR])
    return {
        places[sample_id]: [float(f"{value:.5g}") for value in values]
        for sample_id, values in zip(rows[col.SAMPLE_ID], found, strict=True)
    }
