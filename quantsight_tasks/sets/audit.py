"""Finds what would make a set's scores mislead: answers that a text gives away, and repeats.

A text may state an answer in digits, in words, in a tally or as a time.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, NamedTuple

import number_parser

from quantsight_tasks.files.bulletins import REFERENCE_OPENING
from quantsight_tasks.files.dates import without_dates
from quantsight_tasks.progress import progress
from quantsight_tasks.records import Question
from quantsight_tasks.replies.numbers import format_number, numbers_in_prose, plain_text
from quantsight_tasks.retrieval.articles import Article
from quantsight_tasks.retrieval.duplicates import numbers_signature, words_and_numbers
from quantsight_tasks.retrieval.search import Index
from quantsight_tasks.scores import MAGNITUDES, magnitude

LAST_KNOWN_OPENING = "Last known:"
PASSAGES_READ = 10
# A short number turns up by chance, so it counts only in the passages nearest to the question.
_PASSAGES_READ_FOR_SHORT_NUMBER = 2

_OVERLAP_WITH_SAME_ANSWER = 0.3
_OVERLAP_WITH_OTHER_ANSWER = 0.8
_MAX_COMPARISONS = 200

_DISTINCTIVE_DIGITS = 3
_QUOTE_CHARACTERS = 60
# Prose is full of whole numbers up to this size: "one of two rounds".
_LARGEST_SMALL_INTEGER = 12

_SMALL_WORD = (
    r"(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
    r"|(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)\b"
)
_ORDINAL_WORD = r"(?:first|second|third|(?:four|fif|six|seven|eigh|nin|ten|eleven|twelf)th)\b"
_NUMBER_IN_WORDS = re.compile(
    rf"\b{_SMALL_WORD}(?:[ -](?:{_SMALL_WORD}|(?:hundred|thousand|[mb]illion)\b"
    rf"|(?:and|point)(?= {_SMALL_WORD})))*+"
    rf"(?![ -](?:half|thirds?|quarters?|fifths?|tenths?|dozen)\b|-{_ORDINAL_WORD})",
    re.IGNORECASE,
)
_ORDINAL = re.compile(rf"(?<!\ba )(?<![\w-]){_ORDINAL_WORD}")
_AND_A_HALF = re.compile(r"(?<=\d)[ -]and[ -]a[ -]half\b")
_TIME = re.compile(r"(?<![\d:.])\d{1,3}(?::[0-5]\d){1,2}(?:\.\d+)?(?![\d:])")
_SECONDS_IN = {"second": 1, "minute": 60, "hour": 3600}
_TALLY = re.compile(
    r"(?<![\w.,-])(?!(?:19|20)\d\d-)\d++(?:,\d{3})*+(?:(?:-| to )\d++(?:,\d{3})*+){1,2}(?![.,]\d)"
)
_CONTEST = re.compile(
    r"\b(?:los[et]s?|losing|defeat\w*|vot(?:es?|ed|ing)|beat\w*|scor\w+|reject\w*|fail\w*)\b", re.I
)
_BOUND_BEFORE = re.compile(
    r"(?:\b(?:(?:more|less|fewer) than|at (?:least|most)|over|under|nearly|almost"
    r"|between \S+ (?:\w+ )?and) |\d-)(?:Rs\.? ?|(?-i:[A-Z]){0,3}[$€£¥₹])?$",
    re.IGNORECASE,
)
_BETWEEN = re.compile(r"\bbetween \D{0,4}([\d.,]+) (?:\w+ )?and \D{0,4}\d", re.IGNORECASE)
_RANGE_AFTER = re.compile(r"(?:-| to | or )\W?\d|\+|-plus| or (?:more|fewer|less)\b")


@dataclass(frozen=True)
class Finding:
    """Describes a fault in one question: how sure it is, its kind, and the evidence."""

    severity: Literal["error", "suspicion"]
    kind: str
    question: str
    evidence: str


class _QuestionWords(NamedTuple):
    """Holds a question with its words, in order and as a set, ready for comparing."""

    question: Question
    in_order: list[str]
    words: set[str]
    # Names and numbers, which tell apart the questions of one template.
    specifics: set[str]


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
    """Return the set's faults. With an index, also search it for each answer."""
    findings = [
        Finding("suspicion", "near duplicate", copy.id, f"Like {first.id}: {first.question}")
        for copy, first in repeated_questions(questions, _resembles)
    ]
    with progress("Checking questions", len(questions)) as advance:
        for question in questions:
            findings += [*_answer_given_away(question), *_missing_fields(question)]
            if index and question.cutoff:
                passages = index.search(question.question, question.cutoff, PASSAGES_READ)
                findings += answer_reported(question, passages)
            advance(1)
    return findings


def split_background(background: str) -> tuple[str, str]:
    """Return a background without its closing statement of the last known figure, and that."""
    for opening in (REFERENCE_OPENING, LAST_KNOWN_OPENING):
        if (place := background.find(opening)) >= 0:
            return background[:place], background[place:]
    return background, ""


def answer_reported(question: Question, passages: list[Article]) -> list[Finding]:
    """Return a finding for the nearest passage that states the answer, if any does."""
    count = PASSAGES_READ if is_distinctive(question.answer) else _PASSAGES_READ_FOR_SHORT_NUMBER
    for passage in passages[:count]:
        if quotes := quotes_of_answer(f"{passage.title}\n{passage.text}", question):
            name = passage.title or passage.source or passage.id
            evidence = f"{passage.date}, {name}: {quotes[0]}"
            return [Finding("suspicion", "answer in the corpus", question.id, evidence)]
    return []


def quotes_of_answer(text: str, question: Question) -> list[str]:
    """Return the words around each number that equals the answer, passing over dates."""
    if question.answer is None:
        return []
    plain = (
        plain_text(text) if is_small_integer(question.answer) else in_digits(text, question.unit)
    )
    return [
        _words_around(plain, found.start, found.end)
        for found in numbers_in_prose(without_dates(plain), question.unit)
        if math.isclose(found.value, question.answer) or found.bare == question.answer
    ]


def states_exactly(text: str, span: tuple[int, int], answer: float, unit: str) -> bool:
    """Return whether a span of the text holds the whole answer, and not as a bound or a range.

    The text must have been through `in_digits`.
    """
    text = _split_tallies(without_dates(text))
    lower_ends = {found.start(1) for found in _BETWEEN.finditer(text)}
    return any(
        span[0] <= found.start
        and found.end <= span[1]
        and math.isclose(found.value, answer)
        and not _BOUND_BEFORE.search(text[max(found.start - 40, 0) : found.start])
        and found.start not in lower_ends
        and not _RANGE_AFTER.match(text, found.end)
        and not re.search(r"\d:\d", text[max(found.start - 2, 0) : found.end + 2])
        for found in numbers_in_prose(text, unit)
    )


def in_digits(text: str, unit: str = "") -> str:
    """Return the text with numbers in digits, and times converted where `unit` is one of time.

    >>> in_digits("Twenty-three ran, the best in 3:42.66.", "seconds")
    '23 ran, the best in 222.66.'
    """
    text = plain_text(text)
    for words in (_NUMBER_IN_WORDS, _ORDINAL):
        text = words.sub(_words_in_digits, text)
    text = _AND_A_HALF.sub(".5", text)
    if seconds := _SECONDS_IN.get(unit.lower().strip().removesuffix("s")):
        return _TIME.sub(lambda found: f"{_seconds(found[0]) / seconds:f}", text)
    return text


def is_distinctive(number: float | None) -> bool:
    """Return whether a text is unlikely to hold this number by chance."""
    if number is None:
        return False
    digits = Decimal(repr(number)).normalize().as_tuple().digits
    is_long = len(digits) >= _DISTINCTIVE_DIGITS or (abs(number) > 100 and digits != (1,))
    return is_long and not could_be_year(number)


def is_small_integer(number: float) -> bool:
    """Return whether a number is one of the small whole ones that prose is full of."""
    return number.is_integer() and 0 <= number <= _LARGEST_SMALL_INTEGER


def could_be_year(number: float) -> bool:
    return number.is_integer() and 1900 <= number <= 2100


def repeated_questions(
    questions: Sequence[Question], is_repeat: Callable[[_QuestionWords, _QuestionWords], bool]
) -> list[tuple[Question, Question]]:
    """Return each repeat with its original, comparing those with the same answer or numbers."""
    seen: dict[object, list[_QuestionWords]] = defaultdict(list)
    repeats = []
    for question in questions:
        words = words_and_numbers(question.question)
        specifics = set(re.findall(r"(?<=\W)[A-Z\d]\w*", question.question))
        wording = _QuestionWords(question, words, set(words), specifics)
        keys = (question.answer, numbers_signature(question.question))
        groups = [seen[question.cutoff, key] for key in keys if key is not None]
        earlier = (other for group in groups for other in group[-_MAX_COMPARISONS:])
        if first := next((other for other in earlier if is_repeat(wording, other)), None):
            repeats.append((question, first.question))
        else:
            for group in groups:
                group.append(wording)
    return repeats


def asks_the_same(one: _QuestionWords, other: _QuestionWords) -> bool:
    """Return whether two drafts are surely one question, which two articles worded differently."""
    # On different days an equal answer is no repeat, but a figure that did not change.
    same_outcome = (
        one.question.answer == other.question.answer
        and one.question.resolution_date == other.question.resolution_date
    )
    is_alike = _overlap(one, other) >= _OVERLAP_WITH_SAME_ANSWER
    return one.in_order == other.in_order or (same_outcome and is_alike)


def _answer_given_away(question: Question) -> Iterator[Finding]:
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


def _words_in_digits(found: re.Match[str]) -> str:
    return str(number_parser.parse(found[0], "en")).replace(" point ", ".").replace(" - ", "-")


def _seconds(time: str) -> Decimal:
    parts = reversed(time.split(":"))
    return sum((Decimal(part) * 60**place for place, part in enumerate(parts)), Decimal(0))


def _split_tallies(text: str) -> str:
    """Separate the sides of each score or vote with slashes, keeping the text's length.

    A range rises, so a pair that rises is a tally only in a report of a contest.
    """

    def split(found: re.Match[str]) -> str:
        sides = [int(side.replace(",", "")) for side in re.findall(r"[\d,]+", found[0])]
        before = text[max(found.start() - _QUOTE_CHARACTERS, 0) : found.start()]
        after = text[found.end() :][:12]
        counts_something = re.match(
            r"%| (?:[mb]illion|thousand|people|(?!votes|loss)\w+s\b)", after
        )
        is_contest = _CONTEST.search(before + after) and not counts_something
        if sides[0] >= sides[1] or len(sides) > 2 or is_contest:
            return found[0].replace("-", "/").replace(" to ", " // ")
        return found[0]

    return _TALLY.sub(split, text)


def _words_around(text: str, start: int, end: int) -> str:
    first = text.rfind(" ", 0, max(start - _QUOTE_CHARACTERS, 0)) + 1
    last = text.find(" ", end + _QUOTE_CHARACTERS)
    return " ".join(text[first : last if last > 0 else None].split())


def _resembles(one: _QuestionWords, other: _QuestionWords) -> bool:
    """Return whether two questions are alike enough to report, allowing for templates."""
    if one.in_order == other.in_order:
        return True
    if one.question.answer is not None and one.question.answer == other.question.answer:
        return (
            _nested(one.specifics, other.specifics)
            and _overlap(one, other) >= _OVERLAP_WITH_SAME_ANSWER
        )
    is_extension = one.specifics == other.specifics and _nested(one.words, other.words)
    return is_extension and _overlap(one, other) >= _OVERLAP_WITH_OTHER_ANSWER


def _overlap(one: _QuestionWords, other: _QuestionWords) -> float:
    return len(one.words & other.words) / len(one.words | other.words)


def _nested(one: set[str], other: set[str]) -> bool:
    return one <= other or other <= one
