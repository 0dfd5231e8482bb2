"""Reads the words and signs around a number: each is converted, harmless or refused."""

import math
import re
from decimal import Decimal
from functools import lru_cache

from quantsight_tasks.replies.units import SCALE_LETTERS, SCALE_WORDS, Unit, could_be_scale, words

QUALIFIER = re.compile(
    r"[+±<>=…‰‱]|\b(?:or|to|and|than|plus|minus|times|x|above|below|over|under|more|less|fewer|higher"
    r"|lower|maybe|perhaps|if|half|dozens?|ago|earlier|later|was|were|is|had|st|nd|rd|th"
    r"|jan(?:uary)?|feb(?:ruary)?|march|april|may|june|july|aug(?:ust)?|sep(?:tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b",
    re.IGNORECASE,
)

# As in km², m**3 and s^-1.
POWER = r"(?<=m)[23]\b|(?<=[a-zA-Z])(?:\^|\*\*)-?[1-4]\b"


@lru_cache(maxsize=1024)
def scale_factor(currency: str, suffix: str, unit: Unit) -> Decimal | None:
    """Return what the text around a number multiplies it by, or None if it has no scale.

    An error's message is the end of a sentence, for the caller to put the number in front of.
    """
    suffix = re.sub(POWER, "", suffix)
    other_numbers = set(re.findall(r"\d+", suffix)) - set(re.findall(r"\d+", unit.text))
    qualifiers = [word for word in QUALIFIER.findall(suffix) if word.lower() not in unit.text]
    if other_numbers or qualifiers or len(words(suffix)) > len(words(unit.text)) + 4:
        raise ValueError("is not one plain number")
    factor, rest = _read_scale(suffix, unit, is_money=bool(currency))
    if any(unit.clashes_with(word) for word in words(currency)[-1:] + rest[:1]):
        raise ValueError(f"is not in the question's unit, {unit.text}")
    for word in rest[:1] + [word for word in rest[1:] if len(word) > 2 and could_be_scale(word)]:
        if not unit.explains(word):
            raise _scale_or_unit(word)
    return factor


def _scale_or_unit(word: str) -> ValueError:
    return ValueError(f"has {word!r} after it, which could be a scale or a unit")


def _read_scale(suffix: str, unit: Unit, is_money: bool) -> tuple[Decimal | None, list[str]]:
    """Return the factor that the words after a number give it, and the other words up to "per"."""
    rest = words(re.split(r"\bper\b|/", suffix, flags=re.IGNORECASE)[0])
    if rest[:1] == ["%"]:
        if unit.is_share:
            return Decimal("0.01"), rest[1:]
        if unit.text and not unit.is_percent and not re.search("point|rate|share", unit.text):
            raise ValueError(f"is a percentage, which is not in the question's unit, {unit.text}")
        return None, rest[1:]
    scales = []
    if rest and _is_scale_letter(rest[0], suffix, unit, is_money):
        scales.append(SCALE_LETTERS[rest.pop(0).lower()])
    elif len(rest) > 1 and rest[-1].lower() in SCALE_LETTERS and not unit.names(rest[-1]):
        raise _scale_or_unit(rest[-1])  # "3 USD M"
    scales += [SCALE_WORDS[word.lower()] for word in rest if word.lower() in SCALE_WORDS]
    if len(scales) > 1 and "mil" in rest:  # A thousand in Spanish, and a million in English.
        raise ValueError("has an ambiguous scale")
    rest = [word for word in rest if word.lower() not in (*SCALE_WORDS, "in", "of")]
    return (math.prod(scales, start=Decimal(1)) / unit.scale if scales else None), rest


def _is_scale_letter(word: str, suffix: str, unit: Unit, is_money: bool) -> bool:
    """Tell 3M passengers from 3 m of water."""
    if word.lower() not in SCALE_LETTERS:
        return False
    if word == unit.written or (word == "M" and re.match(r"mol(?:ar|es?)?\b", unit.text)):
        return False
    if word.isupper() and suffix.startswith(" ") and not (unit.text or is_money):
        raise _scale_or_unit(word)
    if is_money or (word in ("k", "M", "MM", "B", "T") and not unit.names(word)):
        return True
    if (unit.names(word) and (word.islower() or unit.scale == 1)) or unit.clashes_with(word):
        if word == "M":
            raise _scale_or_unit(word)
        return False
    if word == "K":
        return "kelvin" not in unit.text
    if not unit.text or word == "t" or re.match("minute|mile|month", unit.text):
        raise _scale_or_unit(word)
    return True
