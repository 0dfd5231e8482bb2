"""Where a text states a question's answer."""

import math
from decimal import Decimal

from quantsight_tasks.parsing.dates import without_dates
from quantsight_tasks.parsing.numbers import plain_text, readings_in_prose
from quantsight_tasks.questions.record import Question

DISTINCTIVE_DIGITS = 3
QUOTE_CHARACTERS = 60


def quotes_of_answer(text: str, question: Question) -> list[str]:
    """The words around each number that equals the answer. Parts of dates are passed over."""
    plain = plain_text(text)
    return [
        _words_around(plain, start, end)
        for (start, end), values in readings_in_prose(without_dates(plain), question.unit)
        if any(math.isclose(value, question.answer) for value in values)
    ]


def _words_around(text: str, start: int, end: int) -> str:
    first = text.rfind(" ", 0, max(start - QUOTE_CHARACTERS, 0)) + 1
    last = text.find(" ", end + QUOTE_CHARACTERS)
    return " ".join(text[first : last if last > 0 else None].split())


def is_distinctive(number: float) -> bool:
    """Whether a text is unlikely to hold this number by chance."""
    digits = Decimal(repr(number)).normalize().as_tuple().digits
    return len(digits) >= DISTINCTIVE_DIGITS and not could_be_year(number)


def could_be_year(number: float) -> bool:
    return number.is_integer() and 1900 <= number <= 2100
