"""Finding what would make a question set's scores mislead."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from quantsight_tasks.authoring.evidence import is_distinctive, quotes_of_answer
from quantsight_tasks.authoring.series.wording import REFERENCE_OPENING
from quantsight_tasks.parsing.numbers import format_number
from quantsight_tasks.progress import progress
from quantsight_tasks.questions.record import MAGNITUDES, Question, magnitude
from quantsight_tasks.retrieval.articles import Article
from quantsight_tasks.retrieval.duplicates import numbers_signature, tokens
from quantsight_tasks.retrieval.search import Index

PASSAGES_READ = 10
# A short number turns up by chance, so it counts only in the passages nearest to the question.
PASSAGES_READ_FOR_SHORT_NUMBER = 2
OVERLAP_WITH_SAME_ANSWER = 0.3
OVERLAP_WITH_OTHER_ANSWER = 0.8
MAX_COMPARISONS = 200


@dataclass(frozen=True)
class Finding:
    severity: Literal["error", "suspicion"]
    kind: str
    question: str
    evidence: str


def make_up(questions: Sequence[Question]) -> dict[str, Any]:
    clusters = Counter(question.cluster for question in questions)
    sizes = Counter(magnitude(question.answer) for question in questions)
    resolutions = sorted(str(q.resolution_date) for q in questions if q.resolution_date)
    return {
        "questions": len(questions),
        "clusters": len(clusters),
        "largest_cluster": max(clusters.values()),
        "resolves": resolutions[:1] + resolutions[-1:],
        "cutoffs": dict(Counter(str(q.cutoff or "none") for q in questions).most_common()),
        "domains": dict(Counter(q.domain or "none" for q in questions).most_common()),
        "magnitudes": {band: sizes[band] for band in MAGNITUDES},
    }


def audit(questions: Sequence[Question], index: Index | None = None) -> list[Finding]:
    """Errors first. With an index, every question needs a cutoff."""
    findings = [
        Finding("suspicion", "near duplicate", copy.id, f"Like {first.id}: {first.question}")
        for copy, first in repeated_questions(questions)
    ]
    with progress("Checking questions", len(questions)) as advance:
        for question in questions:
            findings += [*answer_given_away(question), *_gaps(question)]
            if index and question.cutoff:
                passages = index.search(question.question, question.cutoff, PASSAGES_READ)
                findings += answer_reported(question, passages)
            advance(1)
    return sorted(findings, key=lambda finding: (finding.severity, finding.kind))


def answer_given_away(question: Question) -> Iterator[Finding]:
    """A short number, or a series that is back at its reference figure, may be chance."""
    background, opening, reference = question.background.partition(REFERENCE_OPENING)
    is_sure = is_distinctive(question.answer)
    for place, text, is_error in [
        ("question", question.question, is_sure),
        ("background", background, is_sure),
        ("background", opening + reference, False),
        ("resolution criteria", question.resolution_criteria, is_sure),
    ]:
        for quote in quotes_of_answer(text, question)[:1]:
            kind = f"answer in the {place}"
            yield Finding("error" if is_error else "suspicion", kind, question.id, quote)


def answer_reported(question: Question, passages: list[Article]) -> list[Finding]:
    """The nearest of the passages that states the answer, if any does."""
    count = PASSAGES_READ if is_distinctive(question.answer) else PASSAGES_READ_FOR_SHORT_NUMBER
    for passage in passages[:count]:
        for quote in quotes_of_answer(f"{passage.title}\n{passage.text}", question)[:1]:
            evidence = f"{passage.date}, {passage.title or passage.source or passage.id}: {quote}"
            return [Finding("suspicion", "answer in the corpus", question.id, evidence)]
    return []


def repeated_questions(questions: Sequence[Question]) -> list[tuple[Question, Question]]:
    """Each question that asks again what an earlier one asks, with that earlier one."""
    groupings: list[Callable[[Question], object]] = [
        lambda question: question.answer,
        lambda question: numbers_signature(question.question),
    ]
    seen: dict[object, list[_Wording]] = defaultdict(list)
    repeats = []
    for question in questions:
        wording = _Wording.of(question)
        groups = [seen[question.cutoff, grouping(question)] for grouping in groupings]
        earlier = (other for group in groups for other in group[-MAX_COMPARISONS:])
        if first := next((other for other in earlier if wording.repeats(other)), None):
            repeats.append((question, first.question))
        else:
            for group in groups:
                group.append(wording)
    return repeats


@dataclass(frozen=True)
class _Wording:
    question: Question
    words: frozenset[str]
    # Names and numbers, which tell apart the questions of one template.
    specifics: frozenset[str]

    @classmethod
    def of(cls, question: Question) -> "_Wording":
        specifics = re.findall(r"(?<=\W)[A-Z\d]\w*", question.question)
        return cls(question, frozenset(tokens(question.question)), frozenset(specifics))

    def repeats(self, other: "_Wording") -> bool:
        if self.words == other.words:
            return True
        if self.question.answer == other.question.answer:
            is_close, needed = _nested(self.specifics, other.specifics), OVERLAP_WITH_SAME_ANSWER
        else:
            is_close = self.specifics == other.specifics and _nested(self.words, other.words)
            needed = OVERLAP_WITH_OTHER_ANSWER
        return is_close and len(self.words & other.words) >= needed * len(self.words | other.words)


def _nested(one: frozenset[str], other: frozenset[str]) -> bool:
    return one <= other or other <= one


def _gaps(question: Question) -> Iterator[Finding]:
    if not question.unit:
        yield Finding("suspicion", "no unit", question.id, question.question)
    if question.answer <= 0 and "log_floor" not in question.model_fields_set:
        evidence = (
            f"The answer is {format_number(question.answer)}. Give log_floor: the smallest step "
            "in which the quantity is reported."
        )
        yield Finding("error", "no log_floor", question.id, evidence)
