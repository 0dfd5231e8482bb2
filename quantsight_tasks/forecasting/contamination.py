"""Whether a model may have been trained on what happened after the questions' cutoff."""

import calendar
from collections.abc import Sequence
from datetime import date
from typing import Literal

from inspect_ai.model import Model, get_model_info

from quantsight_tasks.questions.record import Question
from quantsight_tasks.questions.sets import bundled_names, load_set

Status = Literal["clean", "contaminated", "unknown"]


def knowledge_cutoff(model: Model) -> date | None:
    info = get_model_info(model)
    day = info.knowledge_cutoff_date if info else None
    if day and day.day == 1:
        # Vendors state a month, which Inspect records as its first day.
        return day.replace(day=calendar.monthrange(day.year, day.month)[1])
    return day


def contamination_status(knows_until: date | None, cutoff: date | None) -> Status:
    if not knows_until or not cutoff:
        return "unknown"
    return "contaminated" if knows_until > cutoff else "clean"


def contamination_warning(
    model: str, knows_until: date | None, questions: Sequence[Question]
) -> str | None:
    exposed = _exposed(knows_until, questions)
    if not knows_until or not exposed:
        return None
    dates = [question.resolution_date for question in exposed if question.resolution_date]
    undated = f" ({len(exposed) - len(dates):,} have no date)" if len(dates) < len(exposed) else ""
    clean = [
        name for name in bundled_names() if not _exposed(knows_until, load_set(name).questions)
    ]
    advice = (
        f"For a clean score, use -T questions={clean[0]}."
        if clean
        else "No bundled set is clean for it; build one with `quantsight questions from-series`."
    )
    return (
        f"{model} has knowledge up to {knows_until}, later than the cutoff of {len(exposed):,} "
        f"of the set's {len(questions):,} questions; {sum(day <= knows_until for day in dates):,} "
        f"of them resolve by then{undated}. Its score may be contaminated. {advice}"
    )


def _exposed(knows_until: date | None, questions: Sequence[Question]) -> list[Question]:
    return [
        question
        for question in questions
        if contamination_status(knows_until, question.cutoff) == "contaminated"
    ]
