"""Works out a stored forecast's scores, and finds where a log's own were edited.

Results never follow an edit, since every other figure is worked out from the forecast too.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.display import counted
from quantsight_tasks.analysis.forecasts import LoggedForecast, read_forecasts
from quantsight_tasks.analysis.logs import Log
from quantsight_tasks.scores import (
    score,
)

EDITS_UNUSED = "the edits are not used, so Inspect's figures differ from these"


def score_columns(forecast: LoggedForecast, truth: float | None) -> dict[str, float]:
    """Return a forecast's scores on an outcome. With none, only `answered` is a number."""
    answered = forecast.question.model_copy(update={"answer": truth})
    return score(forecast.forecast, answered)._asdict()


def is_edited(forecast: LoggedForecast, row: Mapping[str, Any] | None = None) -> bool:
    """Return whether a logged score is not the forecast's. Its `row` of results saves the work.

    A log's summaries keep no history of edits, so the values are all there is to go by.
    """
    if row is None or row[col.TRUTH] != forecast.question.answer:
        row = score_columns(forecast, forecast.question.answer)
    return not all(
        isinstance(value, int | float) and math.isclose(value, row[name], abs_tol=1e-9)
        for name, value in forecast.logged.items()
    )


def is_edited_copy(copy: Log) -> bool:
    """Return whether a scored copy's scores were edited, or its samples invalidated."""
    try:
        return any(map(is_edited, read_forecasts(copy, count_errors=True)))
    except ValueError:
        return True


def edit_notes(edited: Iterable[LoggedForecast], copy: Log | None = None) -> list[str]:
    """Return a note on these edited samples or, with none, on an edited scored copy."""
    if ids := [forecast.question.id for forecast in edited]:
        where = f"{counted(len(ids), 'sample')}, such as {ids[0]}"
        return [f"its log has edited scores in {where}; {EDITS_UNUSED}"]
    return [f"its scored copy was edited; {EDITS_UNUSED}"] if copy and is_edited_copy(copy) else []
