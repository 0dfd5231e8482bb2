"""Checks the tasks' arguments, which arrive from `-T` as whatever YAML made of them."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Annotated, Any, get_args

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, ValidationError

from quantsight_tasks.defaults import DEFAULT_CONFIDENCE, Effort
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.dates import day_or_month_end
from quantsight_tasks.records import Confidence

MAX_LABEL_CHARACTERS = 200

_Switch = Annotated[bool, Field(description="Give true or false.")]


class TaskArguments(BaseModel):
    """Holds the arguments of any of the three tasks, which `agentic` documents."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")

    questions: SkipValidation[str | list[object]]
    confidence: Confidence
    max_iterations: int = Field(1, ge=1, description="Give a whole number from 1 up.")
    effort: Effort = Field(description=f"Use one of {', '.join(get_args(Effort))}.")
    state_confidence: _Switch
    web_search: _Switch = False
    quantiles: _Switch
    allow_contaminated: _Switch
    cutoff: date | None
    knowledge_cutoff: date | None
    label: str
    domain: str
    index: SkipValidation[str | None] = None


def read_arguments(given: Mapping[str, Any]) -> TaskArguments:
    """Return a task's arguments, or raise a `UserError` that says how to mend one."""
    questions = _read_questions(given["questions"])
    days = {name: read_day(name, given[name]) for name in ("knowledge_cutoff", "cutoff")}
    texts = {"label": read_label(given["label"]), "domain": read_text(given["domain"])}
    try:
        arguments = TaskArguments.model_validate({**given, **days, **texts, "questions": questions})
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        advice = TaskArguments.model_fields[name].description
        raise UserError(f"{name} is {given[name]!r}. {advice}") from None
    if arguments.quantiles:
        check_quantile_setting(arguments.confidence, arguments.state_confidence)
    return arguments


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


def read_label(label: object) -> str:
    if len(text := read_text(label)) > MAX_LABEL_CHARACTERS:
        raise UserError(f"The label is over the limit of {MAX_LABEL_CHARACTERS} characters.")
    return text


def read_text(value: object) -> str:
    """Return an argument as text, undoing Inspect's split at commas."""
    parts = value if isinstance(value, list) else [] if value is None else [value]
    return ",".join(map(str, parts)).strip()


def _read_questions(value: object) -> str | list[object]:
    if isinstance(value, list | tuple):
        if value and all(isinstance(part, str | int) for part in value):
            raise UserError(
                "Inspect splits -T values at commas. Give questions a path with no comma."
            )
        return list(value)
    # Inspect logs any other collection by its type's name, and `eval-set` takes two for the same.
    if isinstance(value, Iterable) and not isinstance(value, str):
        raise UserError(f"questions is a {type(value).__name__}. Give a list of `Question`s.")
    return str(value)
