"""Reads numbers as people and models write them, and converts them into a question's unit.

Every word or sign around a number is converted, known to leave it alone, or refused.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Literal, NamedTuple

from quantsight_tasks.replies.units import (
    CURRENCY_SIGNS,
    SCALE_LETTERS,
    SCALE_WORDS,
    Unit,
    could_be_scale,
    plain_percent,
    read_unit,
    words,
)

DecimalMark = Literal[".", ",", "unknown"]
MAX_LENGTH = 200

_CURRENCY = (
    rf"(?:[A-Z]{{0,3}}[{CURRENCY_SIGNS}]|USD|EUR|GBP|JPY|CNY|INR|CHF|SEK|NOK|DKK|CAD|AUD|NZD|SGD"
    r"|KRW|ZAR|MXN|BRL|MYR|THB|TWD|LKR|RM|Rs\.?|R|kr\.?)"
)
_DIGITS = r"(?:\d{1,3}(?:[ ']\d{3}(?!\d))++(?:[.,]\d++)?|\d++(?:[.,]\d++)*+|\.\d++)"
_EXPONENT = r"(?:[eE]| ?[x×*·] ?10 ?(?:\^|\*\*) ?\(?)(?P<exponent>[-+]?\d{1,4})\)?"
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?)(?: ?(?P<currency>{_CURRENCY}) ?(?P<late_sign>-?))?"
    rf"(?:10\^(?P<power>-?\d{{1,3}})|(?P<digits>{_DIGITS})(?:{_EXPONENT})?)"
)
_GROUPED = re.compile(r"\d*|[1-9]\d{0,2}(?:[., ']\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}")
_NUMBER_IN_PROSE = re.compile(
    r"(?<!\d)(?<!\d[.,])(?<![ (]\.)(?-i:(?<![A-Z]-))"
    r"(?P<sign>(?<![\w%])-)?(?P<digits>\d++(?:[.,]\d++)*+)"
    rf"(?P<scale>(?:[ -]?(?:{'|'.join(SCALE_WORDS)})\b){{1,2}}|(?:[kmb]|(?-i:T))\b)?"
    r"(?P<percent> ?%)?",
    re.IGNORECASE,
)
_APPROXIMATELY = re.compile(r"(?:~|≈|about|around|approx(?:imately|\.)?|roughly) ?", re.IGNORECASE)
_SUPERSCRIPT = re.compile(r"[⁻⁰¹²³⁴⁵⁶⁷⁸⁹](?<=\d.)[⁰¹²³⁴⁵⁶⁷⁸⁹]*")
_LOOK_ALIKES = dict.fromkeys("−‐‑‒–—", "-") | {"’": "'", "\u200b": ""}

# Words after a number that make it a limit, a sum, a date or one of several.
_QUALIFIER = re.compile(
    r"[+±<>=…‰‱]|\b(?:or|to|and|than|plus|minus|times|x|above|below|over|under|more|less|fewer|higher"
    r"|lower|maybe|perhaps|if|half|dozens?|ago|earlier|later|was|were|is|had|st|nd|rd|th"
    r"|jan(?:uary)?|feb(?:ruary)?|march|april|may|june|july|aug(?:ust)?|sep(?:tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b",
    re.IGNORECASE,
)
# As in km², ft3, m ** 3, m^(2) and s^-1.
_UNIT_POWER = (
    r"(?:(?<=m)|(?<=ft|mi|yd))[23]\b|(?<=\bs)-[12]\b"
    r"|(?<=[a-zA-Z]) ?(?:\^|\*\*) ?(?:-?[1-4]\b(?![.,]\d)|[({]-?[1-4][)}])"
)


class Amount(NamedTuple):
    """Holds a number as written, and the `factor` that its scale word or percent sign adds."""

    digits: Decimal
    factor: Decimal | None

    def __float__(self) -> float:
        value = float(self.digits * (self.factor or 1))
        if not math.isfinite(value):
            raise ValueError("a number is too large to be finite")
        return value


class NumberInProse(NamedTuple):
    """Holds a number's place in a text, its value in a unit, and its digits if unscaled."""

    start: int
    end: int
    value: float
    bare: float | None


def parse_number(text: str, unit: str = "", decimal_mark: DecimalMark = ".") -> float:
    """Read exactly one number, in `unit`.

    >>> parse_number("US$1.4 billion", "million USD"), parse_number("84%", "share (0 to 1)")
    (1400.0, 0.84)
    """
    return float(read_amount(plain_text(text), read_unit(unit), decimal_mark))


def read_amount(text: str, unit: Unit, decimal_mark: DecimalMark = ".") -> Amount:
    """Read one number from text that has been through `plain_text`."""
    text = text.strip()
    number = _leading_number(text) if len(text) <= MAX_LENGTH else None
    if not number:
        raise ValueError(f"{text[:40]!r} is not a number")
    if number["power"]:
        digits = Decimal(10) ** int(number["power"])
    else:
        digits = _read_digits(number["digits"], decimal_mark).scaleb(int(number["exponent"] or 0))
    if "-" in (number["sign"], number["late_sign"]):
        digits = -digits
    try:
        return Amount(digits, _scale_factor(number["currency"] or "", text[number.end() :], unit))
    except ValueError as problem:
        raise ValueError(f"{text!r} {problem}") from None


def leading_number_end(text: str) -> int:
    """Return where the number that opens the text ends, or 0 if there is none."""
    number = _leading_number(text)
    return number.end() if number else 0


def numbers_in_prose(text: str, unit: str = "") -> Iterator[NumberInProse]:
    """Yield each number in text that has been through `plain_text`, converted into `unit`."""
    target = read_unit(unit)
    for match in _NUMBER_IN_PROSE.finditer(text):
        digits = _with_mark(match["digits"], ".") if len(match[0]) <= MAX_LENGTH else None
        if digits is None:
            continue
        if match["sign"]:
            digits *= -1
        names = [
            word.lower()
            for word in words(match["scale"] or "")
            if not target.names(word) or word.lower() in SCALE_WORDS
        ]
        scale = math.prod((SCALE_WORDS | SCALE_LETTERS)[name] for name in names)
        value = digits * scale / (100 if match["percent"] and target.is_share else target.scale)
        yield NumberInProse(*match.span(), float(value), None if names else float(digits))


def unit_in_answer(answer: str) -> str:
    """Return the unit written after a number, without its scale, or "" if there is none.

    A word that could be a scale is no unit: `parse_number` converts or refuses it.

    >>> [unit_in_answer(text) for text in ("5400 L", "1.2 million tonnes", "0.25 M", "12%")]
    ['L', 'tonnes', '', '']
    """
    text = plain_text(answer[:MAX_LENGTH]).strip()
    end = leading_number_end(text)
    unit = text[end:].strip(" .") if end else ""
    while (found := words(unit)) and unit.startswith(found[0]) and _is_sure_scale(found[0], text):
        unit = unit.removeprefix(found[0]).lstrip(" .").removeprefix("of ")
    is_unit = re.fullmatch(rf"(?:[^\W\d]|°)(?:[^\W\d]|{_UNIT_POWER}|[ /°$€£.*·-])*", unit)
    is_doubtful = _QUALIFIER.search(unit) or (
        could_be_scale(found[0] if found else "")
        and not re.match(r"mm?(?:[23/]| ?\^| ?\*\*)", unit)
    )
    return unit if is_unit and not is_doubtful else ""


def decimal_mark_shown(texts: Iterable[str]) -> set[DecimalMark]:
    """Return the decimal marks that these numbers prove to be in use; 7,236 proves nothing."""
    shown: set[DecimalMark] = set()
    marks: tuple[DecimalMark, ...] = (".", ",")
    for text in texts:
        if number := _NUMBER.search(plain_text(text[:MAX_LENGTH])):
            fits = [mark for mark in marks if _with_mark(number["digits"] or "0", mark) is not None]
            if len(fits) == 1:
                shown.add(fits[0])
    return shown


def format_number(value: float) -> str:
    """Write a number in full, with thousands separators and no trailing zeros."""
    return f"{Decimal(repr(float(value))).normalize():,f}"


def plain_text(text: str) -> str:
    """Spell dashes, spaces, superscript powers and "per cent" in one way."""
    return plain_percent(plain_characters(text))


def plain_characters(text: str) -> str:
    """Spell dashes, spaces and superscript powers in one way."""
    if not text.isascii():
        if not unicodedata.is_normalized("NFKC", text):
            text = unicodedata.normalize("NFKC", _SUPERSCRIPT.sub(r"^\g<0>", text))
        for character, plain in _LOOK_ALIKES.items():
            text = text.replace(character, plain)
    text = text.replace("\t", " ")
    return re.sub("  +", " ", text) if "  " in text else text


def _leading_number(text: str) -> re.Match[str] | None:
    hedge = _APPROXIMATELY.match(text)
    return _NUMBER.match(text, hedge.end() if hedge else 0)


def _read_digits(digits: str, decimal_mark: DecimalMark) -> Decimal:
    """Read digits with their separators. An "unknown" mark must leave only one reading."""
    marks = (".", ",") if decimal_mark == "unknown" else (decimal_mark,)
    readings = {value for mark in marks if (value := _with_mark(digits, mark)) is not None}
    if len(readings) != 1:
        raise ValueError(f"the separators in {digits!r} are ambiguous")
    return readings.pop()


def _with_mark(digits: str, mark: str) -> Decimal | None:
    whole, _, fraction = digits.partition(mark)
    if not _GROUPED.fullmatch(whole) or (fraction and not fraction.isdecimal()):
        return None
    return Decimal(re.sub(r"\D", "", whole) + "." + (fraction or "0"))


@lru_cache(maxsize=1024)
def _scale_factor(currency: str, suffix: str, unit: Unit) -> Decimal | None:
    """Return what the text around a number multiplies it by, or None if it has no scale.

    An error's message is the end of a sentence, for the caller to put the number in front of.
    """
    suffix = re.sub(_UNIT_POWER, "", suffix)
    other_numbers = set(re.findall(r"\d+", suffix)) - set(re.findall(r"\d+", unit.text))
    qualifiers = [word for word in _QUALIFIER.findall(suffix) if word.lower() not in unit.text]
    if other_numbers or qualifiers or len(words(suffix)) > len(words(unit.text)) + 4:
        raise ValueError("is not one plain number")
    factor, rest = _read_scale(suffix, unit, is_money=bool(currency))
    if any(unit.clashes_with(word) for word in words(currency)[-1:] + rest[:1]):
        raise ValueError(f"is not in the question's unit, {unit.text}")
    for word in rest[:1] + [word for word in rest[1:] if len(word) > 2 and could_be_scale(word)]:
        if not unit.explains(word):
            raise _scale_or_unit(word)
    return factor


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


def _scale_or_unit(word: str) -> ValueError:
    return ValueError(f"has {word!r} after it, which could be a scale or a unit")


def _is_sure_scale(word: str, text: str) -> bool:
    """Return whether a word in `text` is a scale in any unit, as in "3 million" and "3M"."""
    return word.lower() in SCALE_WORDS or bool(
        word in ("k", "K", "M", "B") and re.search(rf"\d{word}\b", text)
    )
