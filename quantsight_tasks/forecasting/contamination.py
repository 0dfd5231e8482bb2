"""Judges whether a model may know what happened after a question's cutoff."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal, Self

from quantsight_tasks.forecasting.training_cutoffs import (
    has_registered_cutoff,
    is_same_model,
    rerouted_to,
    searches_the_web,
    training_cutoff,
)
from quantsight_tasks.questions.record import Question
from quantsight_tasks.questions.sets import bundled_names, load_set

ContaminationStatus = Literal["clean", "contaminated", "unknown"]
_WORST_FIRST = ("contaminated", "unknown", "clean")


@dataclass(frozen=True)
class Knowledge:
    """Says how far a model's knowledge reaches.

    `until` is the latest cutoff that is known, and `doubt` says why the true one may be later.
    """

    model: str
    until: date | None
    searches_web: bool = False
    doubt: str = ""

    @classmethod
    def of(
        cls, model: str, day: date, declared: date | None = None, served_by: Sequence[str] = ()
    ) -> Self:
        """Look up a model as it is served on a day, with the names that its replies carry.

        The latest of all their cutoffs counts. A declared one stands in for any that is unknown.
        """
        asked = [model, *(name for name in served_by if not is_same_model(model, name))]
        routes = {name: rerouted_to(name, day) for name in asked}
        names = [model, *served_by, *filter(None, routes.values())]
        cutoffs = {name: training_cutoff(name) for name in names}
        until = max(filter(None, (declared, *cutoffs.values())), default=None)
        latest = next((name for name in names if until and cutoffs[name] == until), model)
        undated = [name for name in routes.values() if name and not cutoffs[name]]
        doubt = ""
        if retired := [name for name, route in routes.items() if not route]:
            doubt = (
                f"{retired[0]} is retired, and a newer model is reported to answer in its place, "
                "so its contamination is recorded as unknown. Ask for a current model by name."
            )
        elif undated and not (declared or has_registered_cutoff(model)):
            doubt = (
                f"The training cutoff of {_named(model, undated[0])} is not known, so its "
                "contamination is recorded as unknown. Declare it with -T knowledge_cutoff="
                f"YYYYMMDD, or in a sweep with --knowledge-cutoff {model}=YYYY-MM-DD."
            )
        return cls(_named(model, latest), until, any(map(searches_the_web, names)), doubt)

    def status(self, question: Question, today: date) -> ContaminationStatus:
        """Judge a forecast of this question that is made today."""
        if question.is_upcoming(today):
            return "clean"
        return self.status_of_past(question.cutoff, question.resolution_date)

    def status_of_past(
        self, cutoff: date | None, resolution_date: date | None
    ) -> ContaminationStatus:
        """Judge a forecast that is made after the measured period began."""
        if self.searches_web:
            return "contaminated"
        if self.until and cutoff:
            if self.until > cutoff:
                return "contaminated"
            return "unknown" if self.doubt else "clean"
        if self.until and resolution_date and resolution_date <= self.until:
            return "contaminated"
        return "unknown"


def contamination_warning(
    knowledge: Knowledge, questions: Sequence[Question], today: date
) -> str | None:
    """Return what to tell the user before the first call, or None if every question is clean."""
    statuses = [knowledge.status(question, today) for question in questions]
    exposed = [q for q, status in zip(questions, statuses, strict=True) if status == "contaminated"]
    if exposed:
        return f"{_exposure(knowledge, exposed, len(questions))} {_advice(knowledge, today)}"
    if "unknown" not in statuses:
        return None
    return knowledge.doubt or (
        f"{statuses.count('unknown'):,} questions have no cutoff, so their contamination is "
        "recorded as unknown. Add a cutoff column, or pass -T cutoff=YYYYMMDD."
    )


def _named(model: str, answering: str) -> str:
    return model if is_same_model(model, answering) else f"{model} (answered by {answering})"


def _exposure(knowledge: Knowledge, exposed: Sequence[Question], total: int) -> str:
    share = f"{len(exposed):,} of the set's {total:,} questions"
    if knowledge.searches_web or not knowledge.until:
        return f"{knowledge.model} searches the web, where it can look up {share}."
    dates = [question.resolution_date for question in exposed if question.resolution_date]
    undated = f" ({len(exposed) - len(dates):,} have no date)" if len(dates) < len(exposed) else ""
    resolved = sum(day <= knowledge.until for day in dates)
    return (
        f"{knowledge.model} has knowledge up to {knowledge.until}, which is too late for {share}; "
        f"{resolved:,} of them resolve by then{undated}. Its score may be contaminated."
    )


def _advice(knowledge: Knowledge, today: date) -> str:
    clean = [
        f"-T questions={name}"
        for name in reversed(bundled_names())
        if all(knowledge.status(q, today) == "clean" for q in load_set(name).questions)
    ]
    if clean:
        return f"For a clean score, use {' or '.join(clean)}."
    future = "the future with `quantsight questions from-series --open --due-within 14`"
    if knowledge.searches_web or knowledge.doubt or not knowledge.until or knowledge.until >= today:
        return f"No bundled set is clean for it. Ask about {future}."
    return (
        "No bundled set is clean for it. Build one with `quantsight questions from-series "
        f"--cutoff {knowledge.until} --out DIR`, or ask about {future}."
    )


def worst_status(statuses: Iterable[str]) -> str:
    """Return the status of a run whose forecasts have these."""
    return min(statuses, key=_WORST_FIRST.index)
