"""Checks the tasks' arguments, which arrive from `-T` as whatever YAML made of them."""

import re
from datetime import date
from typing import get_args

from quantsight_tasks.defaults import DEFAULT_CONFIDENCE, Effort
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.dates import date_as_written, month_end

MAX_LABEL_CHARACTERS = 200


def check_arguments(
    questions: object,
    confidence: object,
    max_iterations: object,
    effort: object,
    **switches: object,
) -> None:
    """Raise a `UserError` for an argument of the wrong kind. `switches` must be true or false."""
    if isinstance(questions, list):
        raise UserError("Inspect splits -T values at commas. Give questions a path with no comma.")
    if not isinstance(confidence, float) or not 0 < confidence < 1:
        raise UserError(f"confidence is {confidence!r}. Give a number between 0 and 1, as in 0.9.")
    if type(max_iterations) is not int or max_iterations < 1:
        raise UserError(f"max_iterations is {max_iterations!r}. Give a whole number from 1 up.")
    if effort not in get_args(Effort):
        raise UserError(f"effort is {effort!r}. Use one of {', '.join(get_args(Effort))}.")
    for name, value in switches.items():
        if not isinstance(value, bool):
            raise UserError(f"{name} is {value!r}. Give true or false.")


def check_quantile_setting(confidence: float, state_confidence: bool) -> None:
    """Raise a `UserError` for the arguments that mean nothing when quantiles are asked for."""
    if confidence != DEFAULT_CONFIDENCE:
        raise UserError(
            "Quantiles give the 50, 80, 90 and 95% intervals at once. Leave out confidence."
        )
    if not state_confidence:
        raise UserError("Each quantile's line names its level. Leave out state_confidence.")


def read_day(name: str, value: object) -> date | None:
    """Read the date in the task argument `name`. A month, such as 2026-01, means its last day."""
    if isinstance(value, date):
        raise UserError(
            "Inspect logs a bare date as the word 'date', which breaks retries. "
            f"Write -T {name}={value:%Y%m%d}, or give the date as a string."
        )
    try:
        return None if value is None else day_or_month_end(str(value))
    except ValueError:
        raise UserError(f"{name} is {value!r}. Write it as in -T {name}=20250831.") from None


def day_or_month_end(text: str) -> date:
    """Read a date, taking a month such as 2026-01 as its last day."""
    if found := re.fullmatch(r"(\d{4})-(\d\d)", text.strip()):
        return month_end(int(found[1]), int(found[2]))
    return date_as_written(text)


def read_label(label: object) -> str:
    """Return a run's label as text, undoing Inspect's split at commas."""
    if label is None:
        return ""
    parts = label if isinstance(label, list) else [label]
    text = ",".join(map(str, parts)).strip()
    if len(text) > MAX_LABEL_CHARACTERS:
        raise UserError(f"The label is over the limit of {MAX_LABEL_CHARACTERS} characters.")
    return text
