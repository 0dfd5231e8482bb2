"""Judges whether a question set is still safe for a model, given the months that it knows."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

from quantsight_tasks.files.dates import month_end
from quantsight_tasks.guards.contamination import MIN_DAYS_SINCE_CUTOFF, ModelKnowledge, set_since
from quantsight_tasks.questions import bundled_names, load_set
from quantsight_tasks.recall.months import MonthResult, last_known_month, p_value

SafetyStatus = Literal["safe", "doubtful", "untested", "not safe"]

# A memory that fades is most likely to show in the first months after a set's cutoff. The
# first one, two and three are each tested together.
POOLED_MONTHS = 3
P_VALUE_POOLED = 0.02
# No month has this many, so a set is never called safe on one month's figures.
MIN_LATER_FIGURES = 16


@dataclass(frozen=True)
class SetSafety:
    """Says whether one bundled set is safe for a model, and why."""

    name: str
    cutoff: date
    status: SafetyStatus
    reason: str


def judge_bundled_sets(model: ModelKnowledge, months: Sequence[MonthResult]) -> list[SetSafety]:
    """Return the status of each bundled set, judged at the earliest cutoff of its questions."""
    verdicts = []
    for name in bundled_names():
        cutoff = min(question.cutoff for question in load_set(name).questions if question.cutoff)
        verdicts.append(SetSafety(name, cutoff, *judge_cutoff(model, months, cutoff)))
    return verdicts


def cutoff_for_new_set(
    model: ModelKnowledge, months: Sequence[MonthResult], today: date
) -> SetSafety | None:
    """Return the earliest cutoff from which to build a set for the model, if the test found one.

    The test leans toward naming too early a month, so this is the last day of a later month, and
    not before the published cutoff. It is `untested` where the figures after it are too few.
    """
    last_known = last_known_month(months) or ""
    if not last_known and (not model.until or model.why_unknown):
        return None
    later = [month for month in months if month.month > last_known]
    for place, month in enumerate(later):
        cutoff = month_end(*map(int, month.month.split("-")))
        status, reason = judge_cutoff(model, months, cutoff)
        is_usable = status == "safe" or (status == "untested" and _shows_no_memory(later[place:]))
        if is_usable and (today - cutoff).days >= MIN_DAYS_SINCE_CUTOFF:
            return SetSafety(set_since(cutoff), cutoff, status, reason)
    return None


def judge_cutoff(
    model: ModelKnowledge | str, months: Sequence[MonthResult], cutoff: date
) -> tuple[SafetyStatus, str]:
    """Return whether questions with this cutoff are safe for the model, and why."""
    knowledge = ModelKnowledge.of(model, date.today()) if isinstance(model, str) else model
    first_month = f"{cutoff + timedelta(days=1):%Y-%m}"
    later = [month for month in months if month.month >= first_month]
    if last_known := last_known_month(later):
        return "not safe", f"It knows {last_known}."
    if knowledge.searches_web:
        return "not safe", "It can search the web."
    if knowledge.until and knowledge.until > cutoff:
        return "not safe", f"No memory showed, but its training data runs to {knowledge.until}."
    if any(_beats_chance(later[: last + 1]) for last in range(POOLED_MONTHS)):
        return "doubtful", "It does better than chance just after the cutoff, though not clearly."
    if not later:
        return "untested", "There are no figures from after the cutoff."
    if errors := sum(month.errors for month in later):
        return "untested", f"{errors} of the questions from after the cutoff got no reply."
    if not last_known_month(months) and _answered_share(months) < 0.5:
        return "untested", "Most of its replies held no figure."
    answered, asked = sum(month.answered for month in later), sum(month.asked for month in later)
    if asked < MIN_LATER_FIGURES:
        return "untested", f"Only {asked} figures are from after the cutoff, which is too few."
    return "safe", f"No memory showed. It gave a figure for {answered} of {asked} later questions."


def _shows_no_memory(months: Sequence[MonthResult]) -> bool:
    is_whole = not any(month.errors for month in months)
    asked = sum(month.asked for month in months)
    return is_whole and asked >= MIN_LATER_FIGURES / 2 and not _beats_chance(months)


def _beats_chance(months: Sequence[MonthResult]) -> bool:
    asked = sum(month.asked for month in months)
    closer = sum(month.closer for month in months)
    twice_as_close = sum(month.twice_as_close for month in months)
    return p_value(asked, closer, twice_as_close) <= P_VALUE_POOLED


def _answered_share(months: Sequence[MonthResult]) -> float:
    return sum(month.answered for month in months) / sum(month.asked for month in months)
