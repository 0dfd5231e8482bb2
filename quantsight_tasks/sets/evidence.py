"""Finds where a text states a question's answer: in digits, in words, in a tally or as a time."""

import math
import re
from decimal import Decimal

import number_parser

from quantsight_tasks.files.dates import without_dates
from quantsight_tasks.records import Question
from quantsight_tasks.replies.numbers import numbers_in_prose, plain_text

DISTINCTIVE_DIGITS = 3
QUOTE_CHARACTERS = 60
# Prose is full of whole numbers up to this size: "one of two rounds".
LARGEST_SMALL_INTEGER = 12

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


def is_distinctive(number: float | None) -> bool:
    """Return whether a text is unlikely to hold this number by chance."""
    if number is None:
        return False
    digits = Decimal(repr(number)).normalize().as_tuple().digits
    is_long = len(digits) >= DISTINCTIVE_DIGITS or (abs(number) > 100 and digits != (1,))
    return is_long and not could_be_year(number)


def is_small_integer(number: float) -> bool:
    """Return whether a number is one of the small whole ones that prose is full of."""
    return number.is_integer() and 0 <= number <= LARGEST_SMALL_INTEGER


def could_be_year(number: float) -> bool:
    """Return whether a number is a whole one from 1900 to 2100."""
    return number.is_integer() and 1900 <= number <= 2100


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
        before = text[max(found.start() - QUOTE_CHARACTERS, 0) : found.start()]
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
    first = text.rfind(" ", 0, max(start - QUOTE_CHARACTERS, 0)) + 1
    last = text.find(" ", end + QUOTE_CHARACTERS)
    return " ".join(text[first : last if last > 0 else None].split())
