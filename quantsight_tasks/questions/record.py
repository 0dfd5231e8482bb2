"""The Question record."""

import hashlib
import json
from collections.abc import Iterable
from datetime import date
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

DEFAULT_LOG_FLOOR = 0.001

BUSINESS = "Business, Finance & Technology"
POLITICS = "Politics & Geopolitics"
INFRASTRUCTURE = "Infrastructure & Transport"
CULTURE = "Culture & Entertainment"
CRIME = "Crime & Legal"
SPORTS = "Sports"
SCIENCE = "Science, Health & Environment"
EDUCATION = "Education"
DOMAINS = (BUSINESS, POLITICS, INFRASTRUCTURE, CULTURE, CRIME, SPORTS, SCIENCE, EDUCATION)

MAGNITUDES = ("0–1", "1–10", "10–100", "100–1K", "1K–10K", "10K–100K", "100K+")


class Question(BaseModel):
    """One quantity to forecast. The model is never shown `answer` or `source`."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    id: str
    question: str
    answer: float
    unit: str = ""
    background: str = ""
    resolution_criteria: str = ""
    cutoff: date | None = None
    resolution_date: date | None = None
    domain: str = ""
    cluster: str
    log_floor: float = Field(default=DEFAULT_LOG_FLOOR, gt=0)
    source: str = ""
    history_revised: bool = False

    def as_row(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)


def content_hash(questions: Iterable[Question]) -> str:
    """The same for the same questions, whatever file format they were saved in."""
    rows = [question.model_dump(mode="json", exclude_defaults=True) for question in questions]
    return hashlib.sha256(json.dumps(rows, sort_keys=True).encode()).hexdigest()[:16]


def magnitude(value: float) -> str:
    """The paper's band for a value's size. A band holds its lower edge."""
    return MAGNITUDES[sum(abs(value) >= 10**power for power in range(len(MAGNITUDES) - 1))]
