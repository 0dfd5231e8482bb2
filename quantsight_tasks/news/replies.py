"""Reads the JSON replies of the drafting and reviewing models."""

import json
import re
from contextlib import suppress
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from quantsight_tasks.replies.markup import without_reasoning
from quantsight_tasks.retrieval.articles import valid_text
from quantsight_tasks.sets.labels import DOMAINS

Reply = TypeVar("Reply", bound=BaseModel)
Text = Annotated[str, Field(min_length=1, max_length=5000)]
OptionalText = Annotated[str, Field(max_length=5000), BeforeValidator(lambda text: text or "")]
Kind = Annotated[
    Literal["scheduled", "conditional"], BeforeValidator(lambda text: str(text).strip().lower())
]


class Drafts(BaseModel):
    """Holds one article's drafts. Each is validated alone, so a bad one spares the rest."""

    questions: list[Any]


class Draft(BaseModel):
    """Holds one question as the drafting model wrote it, before any check."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    question: Text
    background: Text
    last_known: OptionalText = ""
    resolution_criteria: Text
    unit: Text
    step: float = Field(gt=0, allow_inf_nan=False)
    resolution_date: Text
    answer: Text
    sentence: Text
    story: OptionalText = ""


class Review(BaseModel):
    """Holds a reviewer's verdict on one draft. Each description says what a failed check means."""

    reason: OptionalText = ""
    uncertain: bool = Field(description="the outcome was settled by the cutoff")
    needs_forecast: bool = Field(description="it can be recalled or calculated")
    one_answer: bool = Field(description="the source does not give it one right answer")
    no_hindsight: bool = Field(description="its wording reveals something after the cutoff")
    any_outcome: bool = Field(description="another outcome would have given no question")
    natural_date: bool = Field(description="its date was chosen with hindsight")
    unreported: bool = Field(description="the answer was reported by the cutoff")
    invented_facts: list[str] = Field(default=[], description="it states unconfirmed facts")
    private_persons: list[str] = Field(default=[], description="it names a private person")
    kind: Kind = "conditional"
    domain: str

    @field_validator("domain")
    @classmethod
    def _known_domain(cls, text: str) -> str:
        for domain in DOMAINS:
            if text.strip().lower().startswith(re.split(r"\W", domain)[0].lower()):
                return domain
        raise ValueError("it is not one of the eight domains")

    def objections(self) -> list[str]:
        """Return the reasons to reject the draft, or an empty list if it is approved."""
        fields, objections = type(self).model_fields, []
        for name, value in self:
            if value is False:
                objections.append(str(fields[name].description))
            elif isinstance(value, list) and value:
                objections.append(f"{fields[name].description} ({'; '.join(value)})")
        return objections


class Groups(BaseModel):
    """Lists, by their numbers, the questions that share a story or ask for one quantity."""

    same_story: list[list[int]]
    same_quantity: list[list[int]]


def read_reply(text: str, shape: type[Reply]) -> Reply:
    """Read the last JSON object in a reply, whatever prose or code fence surrounds it."""
    answer, found, end = without_reasoning(text), None, 0
    for opening in re.finditer(r'\{\s*"', answer):
        if opening.start() >= end:
            with suppress(ValueError, RecursionError):
                found, end = json.JSONDecoder(strict=False).raw_decode(answer, opening.start())
    if found is None:
        raise ValueError("the reply holds no JSON object")
    return validated(json.loads(valid_text(json.dumps(found, ensure_ascii=False))), shape)


def validated(fields: Any, shape: type[Reply]) -> Reply:
    """Return the fields as a record, or raise a `ValueError` that names the first bad one."""
    try:
        return shape.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "the reply"
        raise ValueError(f"{place} is malformed: {fault['msg']}") from None
