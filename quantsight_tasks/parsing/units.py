"""What a unit says about scale and kind, so that numbers can be converted into it."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

SCALE_WORDS = {
    word: Decimal(10) ** power
    for power, words in {
        2: "hundred hundreds",
        3: "thousand thousands",
        5: "lakh lakhs",
        6: "million millions mn mln mil mio",
        7: "crore crores",
        9: "billion billions bn bln",
        12: "trillion trillions tn trn",
        15: "quadrillion quadrillions",
    }.items()
    for word in words.split()
}
SCALE_LETTERS = {
    letters: Decimal(10) ** power
    for letters, power in {"k": 3, "m": 6, "mm": 6, "b": 9, "t": 12}.items()
}
CURRENCY_SIGNS = "$€£¥₹₩₽"

# Measures that are mistaken for one another. A number given in one is refused when the unit names
# another of the same family. Each string lists the spellings of one measure.
_FAMILIES = {
    "currency": (
        "$ usd dollar aud cad nzd sgd hkd peso mxn real reais brl",
        "€ eur euro",
        "£ gbp sterling pound",
        "¥ jpy yen cny yuan",
        "₹ inr rs rupee lkr",
        "₩ krw won",
        "cent pence",
    ),
    "electricity": (
        "kw kilowatt",
        "mw megawatt",
        "gw gigawatt",
        "tw terawatt",
        "kwh",
        "mwh",
        "gwh",
        "twh",
    ),
    "length": (
        "mm millimetre millimeter",
        "cm centimetre centimeter",
        "m metre meter",
        "km kilometre kilometer",
        "ft foot feet",
        "inch inches",
        "mile",
    ),
    "mass": (
        "gram",
        "kg kilogram",
        "t ton tonne",
        "kt kilotonne",
        "mt",
        "gt gigatonne",
        "oz ounce",
    ),
    "oil": ("bbl barrel bpd", "kb kbd", "mb mbd mbpd mmb mmbbl"),
    "time": ("ms millisecond", "sec second", "min minute", "hr hour", "day", "week", "year"),
    "speed": ("mph", "kph", "knot"),
    "temperature": ("°c celsius", "°f fahrenheit", "kelvin"),
    "rate": ("% percent percentage", "bp basis"),
}
_MEASURES = {
    spelling + plural: (family, position)
    for family, measures in _FAMILIES.items()
    for position, spellings in enumerate(measures)
    for spelling in spellings.split()
    for plural in ("", "s")
    if len(spelling) > 1 or not plural
}
_WORD = re.compile(rf"[{CURRENCY_SIGNS}%]|°?[^\W\d_]+")
_DENOMINATOR = re.compile(r"\bper\b|/|\bout of\b")
_SCALE_LETTER = re.compile(
    rf"(?:[{CURRENCY_SIGNS}]|\b(?:usd|eur|gbp)\b) ?(k|mm?|b|t)\b"
    rf"|^(k|m|b)(?= ?(?:[{CURRENCY_SIGNS}]|(?:usd|eur|gbp)\b))"
)
_THOUSANDS = re.compile(r"(?:^|[^\d,.])(?:1,?)?000s?\b")
_SHARE = re.compile(r"\b(?:fraction|proportion|probability|ratio)\b|^share\b|\b0 ?(?:to|-|–) ?1\b")
_PHRASE = re.compile(r"\(\s*(?:(?:measured|expressed)\s+)?in\s+([^()]{1,60})\)", re.IGNORECASE)
_UNIT_WORDS = re.compile(r"\b(?:points?|barrels?|units?|people|ppm|acres?|hectares?|degrees?)\b")


@dataclass(frozen=True)
class Unit:
    text: str
    scale: Decimal
    measures: frozenset[tuple[str, int]]
    is_percent: bool
    is_share: bool

    def clashes_with(self, word: str) -> bool:
        """Whether `word` names a sibling of this unit's measure, as GW is to MW."""
        measure = _MEASURES.get(word.lower())
        families = {family for family, _ in self.measures}
        return measure is not None and measure[0] in families and measure not in self.measures

    def names(self, word: str) -> bool:
        return _MEASURES.get(word.lower()) in self.measures or word.lower() == self.text


@lru_cache(maxsize=1024)
def read_unit(text: str) -> Unit:
    """Read a unit such as "billion USD". A scale after "per" belongs to the denominator.

    >>> [int(read_unit(unit).scale) for unit in ("£bn", "thousands of jobs", "cases per million")]
    [1000000000, 1000, 1]
    """
    text = plain_percent(text.strip().lower())
    numerator = _DENOMINATOR.split(text)[0]
    scales = [SCALE_WORDS[word] for word in words(numerator) if word in SCALE_WORDS]
    if letter := _SCALE_LETTER.search(numerator):
        scales.append(SCALE_LETTERS[letter[1] or letter[2]])
        numerator = numerator.replace(letter[0], letter[0].replace(letter[1] or letter[2], " ", 1))
    if _THOUSANDS.search(numerator):
        scales.append(SCALE_WORDS["thousand"])
    is_percent = bool(re.search(r"%|\bpercent|\bpct\b|\bpp\b", numerator))
    return Unit(
        text=text,
        scale=math.prod(scales, start=Decimal(1)),
        measures=frozenset(_MEASURES[word] for word in words(numerator) if word in _MEASURES),
        is_percent=is_percent,
        is_share=not is_percent and bool(_SHARE.search(text)),
    )


def unit_in_question(question: str) -> str:
    """The unit in an explicit phrase, or "". A place or a year in brackets is not a unit.

    >>> unit_in_question("What will the silver deficit (in million ounces) be (in 2025)?")
    'million ounces'
    """
    for phrase in _PHRASE.findall(question):
        unit = read_unit(phrase)
        if unit.scale != 1 or unit.measures or unit.is_percent or _UNIT_WORDS.search(unit.text):
            return str(phrase).strip()
    return ""


def words(text: str) -> list[str]:
    return _WORD.findall(text)


def plain_percent(text: str) -> str:
    return re.sub(r"\bper ?cent\b", "%", text, flags=re.IGNORECASE)
