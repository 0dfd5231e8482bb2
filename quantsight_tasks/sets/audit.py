"""Finds what would make a question set's scores mislead."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from quantsight_tasks.files.bulletins import REFERENCE_OPENING
from quantsight_tasks.progress import progress
from quantsight_tasks.records import Question
from quantsight_tasks.replies.numbers import format_number
from quantsight_tasks.retrieval.articles import Article
from quantsight_tasks.retrieval.search import Index
from quantsight_tasks.sets.evidence import is_distinctive, quotes_of_answer
from quantsight_tasks.sets.labels import MAGNITUDES, magnitude
from quantsight_tasks.sets.repeats import repeated_questions, resembles

LAST_KNOWN_OPENING = "Last known:"
PASSAGES_READ = 10
# A short number turns up by chance, so it counts only in the passages nearest to the question.
PASSAGES_READ_FOR_SHORT_NUMBER = 2


@dataclass(frozen=True)
class Finding:
    """Describes a fault in one question: how sure it is, its kind, and the evidence."""

    severity: Literal["error", "suspicion"]
    kind: str
    question: str
    evidence: str


def composition(questions: Sequence[Question]) -> dict[str, Any]:
    """Count a set's questions by cluster, cutoff, domain, kind and size of answer."""
    clusters = Counter(question.cluster for question in questions)
    sizes = Counter(magnitude(q.answer) for q in questions if q.answer is not None)
    resolutions = sorted(str(q.resolution_date) for q in questions if q.resolution_date)
    return {
        "questions": len(questions),
        "open": sum(question.answer is None for question in questions),
        "clusters": len(clusters),
        "largest_cluster": max(clusters.values()),
        "resolves": resolutions[:1] + resolutions[-1:],
        "cutoffs": dict(Counter(str(q.cutoff or "none") for q in questions).most_common()),
        "domains": dict(Counter(q.domain or "none" for q in questions).most_common()),
        "kinds": dict(Counter(q.kind for q in questions if q.kind).most_common()),
        "magnitudes": {band: sizes[band] for band in MAGNITUDES},
    }


def audit(questions: Sequence[Question], index: Index | None = None) -> list[Finding]:
    """Return the set's faults, errors first. With an index, also search it for each answer."""
    findings = [
        Finding("suspicion", "near duplicate", copy.id, f"Like {first.id}: {first.question}")
        for copy, first in repeated_questions(questions, resembles)
    ]
    with progress("Checking questions", len(questions)) as advance:
        for question in questions:
            findings += [*answer_given_away(question), *_missing_fields(question)]
            if index and question.cutoff:
                passages = index.search(question.question, question.cutoff, PASSAGES_READ)
                findings += answer_reported(question, passages)
            advance(1)
    return sorted(findings, key=lambda finding: (finding.severity, finding.kind))


def answer_given_away(question: Question) -> Iterator[Finding]:
    """Yield each place where a forecaster is shown the answer.

    A short number may be there by chance, and an outcome may equal the last known figure, so those
    are only suspicions.
    """
    background, last_known = split_background(question.background)
    is_sure = is_distinctive(question.answer)
    for place, text, is_error in [
        ("question", question.question, is_sure),
        ("background", background, is_sure),
        ("background", last_known, False),
        ("resolution criteria", question.resolution_criteria, is_sure),
    ]:
        if quotes := quotes_of_answer(text, question):
            kind = f"answer in the {place}"
            yield Finding("error" if is_error else "suspicion", kind, question.id, quotes[0])


def split_background(background: str) -> tuple[str, str]:
    """Return a background without its closing statement of the last known figure, and that."""
    for opening in (REFERENCE_OPENING, LAST_KNOWN_OPENING):
        if (place := background.find(opening)) >= 0:
            return background[:place], background[place:]
    return background, ""


def answer_reported(question: Question, passages: list[Article]) -> list[Finding]:
    """Return a finding for the nearest passage that states the answer, if any does."""
    count = PASSAGES_READ if is_distinctive(question.answer) else PASSAGES_READ_FOR_SHORT_NUMBER
    for passage in passages[:count]:
        if quotes := quotes_of_answer(f"{passage.title}\n{passage.text}", question):
            name = passage.title or passage.source or passage.id
            evidence = f"{passage.date}, {name}: {quotes[0]}"
            return [Finding("suspicion", "answer in the corpus", question.id, evidence)]
    return []


def _missing_fields(question: Question) -> Iterator[Finding]:
    if not question.unit:
        yield Finding("suspicion", "no unit", question.id, question.question)
    has_floor = "log_floor" in question.model_fields_set
    if question.answer is not None and question.answer <= 0 and not has_floor:
        evidence = (
            f"The answer is {format_number(question.answer)}. Give log_floor: the smallest step "
            "in which the quantity is reported."
        )
        yield Finding("error", "no log_floor", question.id, evidence)
