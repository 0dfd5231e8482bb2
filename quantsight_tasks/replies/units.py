"""Reads a unit's scale and kind, so that numbers can be converted into it."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

SCALE_WORDS = {
    word: Decimal(10) ** power
    for power, words in {
        2: "hundred hundreds 百",
        3: "thousand thousands tausend tsd тыс 千",
        4: "万 萬",
        5: "lakh lakhs lac lacs",
        6: "million millions mn mln mil mio millón millones millionen milhões milioni miljoen млн",
        7: "crore crores",
        8: "亿 億",
        9: "billion billions bn bln bil mrd milliard milliards milliarden miliardi miljard млрд",
        12: "trillion trillions tn trn tril",
        15: "quadrillion quadrillions",
    }.items()
    for word in words.split()
}
SCALE_LETTERS = {
    letters: Decimal(10) ** power
    for letters, power in {"k": 3, "m": 6, "mm": 6, "b": 9, "t": 12}.items()
}
CURRENCY_SIGNS = "$€£¥₹₩₽฿"

# Measures that are mistaken for one another. A number given in one is refused when the unit names
# another of the same family. Each string lists the spellings of one measure.
_FAMILIES = {
    "currency": (
        "$ usd dollar aud cad nzd sgd hkd twd ntd peso mxn real reais brl",
        "€ eur euro",
        "£ gbp sterling pound",
        "¥ jpy yen cny yuan rmb",
        "₹ inr rs rupee lkr",
        "₩ krw won",
        "chf franc",
        "kr sek nok dkk krona kronor krone kroner",
        "zar rand",
        "rm myr ringgit",
        "฿ thb baht",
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
        "yard",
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
        "lb",
    ),
    "volume": ("ml millilitre milliliter", "l litre liter", "gal gallon"),
    "area": ("ha hectare", "acre"),
    "oil": ("bbl barrel bpd", "kb kbd", "mb mbd mbpd mmb mmbbl"),
    "time": (
        "ms millisecond",
        "sec second",
        "min minute",
        "hr hour",
        "day",
        "week",
        "month",
        "year",
    ),
    "speed": ("mph", "kph", "knot"),
    "temperature": ("°c celsius", "°f fahrenheit", "kelvin"),
    "rate": ("% percent percentage pct pp", "bp basis"),
}
_MEASURES = {
    spelling + plural: (family, position)
    for family, measures in _FAMILIES.items()
    for position, spellings in enumerate(measures)
    for spelling in spellings.split()
    for plural in ("", "s")
    if len(spelling) > 1 or not plural
}
_WORD = re.compile(rf"[{CURRENCY_SIGNS}%百千万萬亿億]|°?[^\W\d_百千万萬亿億]+")
# Scale words that are not converted, often because they differ by language, and metric prefixes.
_LIKE_A_SCALE = re.compile(
    r"mil(?!d|it|k)|bil(?!at)|tril|quad|thou|tys|tus|tuh|duiz|ribu|juta|myriad|grand|gross|dozen|score"
    r"|kilo|mega|giga|tera|peta|micro|nano"
)
_PLAIN_WORD = re.compile(
    r"[a-z]{3,}(?:s|ed|ly|ing)|people|children|men|women|staff|personnel|aircraft|index|point|unit"
    r"|case|count|total|net|new|approx|pts|ppm|in|of|us|troy|metric|square|sq|cubic"
)
_DENOMINATOR = re.compile(r"\bper\b|/|\bout of\b")
_SCALE_LETTER = re.compile(
    rf"(?:[{CURRENCY_SIGNS}]|\b(?:usd|eur|gbp)\b) ?(k|mm?|b|t)\b"
    rf"|^(k|m|b)(?= ?(?:[{CURRENCY_SIGNS}]|(?:usd|eur|gbp)\b))"
)
_THOUSANDS = re.compile(r"(?:^|[^\d,.])(?:1,?)?000s?\b")
_SHARE = re.compile(r"\b(?:fraction|proportion|probability|ratio)\b|^share\b|\b0 ?(?:to|-|–) ?1\b")
_PHRASE = re.compile(r"\(\s*(?:(?:measured|expressed)\s+)?in\s+([^()]{1,60})\)", re.IGNORECASE)
# "Fiscal year 2026" and "the last 30 days" say when. Only a leading "days" says how long.
_PERIOD = re.compile(
    r"^(?:the|this|that|its|their|an?|any|one|each|last|next|first|second|fiscal|financial|tax"
    r"|calendar(?! (?:day|week|month)s)|school|academic|crop|marketing|model|year|month|week"
    r"|day|hour|minute|(?!1,?000|000)\d+)\b(?!-on-|-over-)"
    r"(?:(?![,;]|dollars|usd|euros|pounds|[mb]illion).)*"
    r"|\b(?:year|month|week|day) (?:\d+|end|of\b)"
)
_UNIT_WORDS = re.compile(r"\b(?:points?|barrels?|units?|people|ppm|acres?|hectares?|degrees?)\b")


@dataclass(frozen=True)
class Unit:
    """Holds a question's unit: its text in lower case and as written, and what the text implies."""

    text: str
    written: str
    scale: Decimal
    measures: frozenset[tuple[str, int]]
    is_percent: bool
    is_share: bool

    def clashes_with(self, word: str) -> bool:
        """Return whether `word` names a sibling of this unit's measure, as GW is to MW."""
        measure = _MEASURES.get(word.lower())
        families = {family for family, _ in self.measures}
        return measure is not None and measure[0] in families and measure not in self.measures

    def names(self, word: str) -> bool:
        """Return whether `word` is this unit or a spelling of its measure."""
        return _MEASURES.get(word.lower()) in self.measures or word.lower() == self.text

    def explains(self, word: str) -> bool:
        """Return whether `word` after a number in this unit surely leaves its size alone."""
        word, own = word.lower(), words(self.text)
        if word.removesuffix("s") in [name.removesuffix("s") for name in own] or self.names(word):
            return True
        if (word, self.text[:3]) in (("k", "kel"), ("m", "mol")):  # Kelvin and molar.
            return True
        if word in _MEASURES:
            return word not in ("m", "t", "l") and not self.measures
        is_initials = len(own) > 1 and word == "".join(name[0] for name in own)
        return is_initials or bool(_PLAIN_WORD.fullmatch(word) and not could_be_scale(word))


@lru_cache(maxsize=1024)
def read_unit(text: str) -> Unit:
    """Read a unit such as "billion USD". A scale after "per" belongs to the denominator.

    >>> [int(read_unit(unit).scale) for unit in ("£bn", "thousands of jobs", "cases per million")]
    [1000000000, 1000, 1]
    """
    written = text.strip()
    text = plain_percent(written.lower())
    numerator = _DENOMINATOR.split(text)[0]
    scales = [SCALE_WORDS[word] for word in words(numerator) if word in SCALE_WORDS]
    if letter := _SCALE_LETTER.search(numerator):
        scales.append(SCALE_LETTERS[letter[1] or letter[2]])
        numerator = numerator.replace(letter[0], letter[0].replace(letter[1] or letter[2], " ", 1))
    elif re.match(r"[kMB] (?!per\b)[a-z]{3}", written):  # "M passengers"
        scales.append(SCALE_LETTERS[text[0]])
        numerator = numerator[1:]
    if _THOUSANDS.search(numerator):
        scales.append(SCALE_WORDS["thousand"])
    is_percent = bool(re.search(r"%|\bpercent|\bpct\b|\bpp\b", numerator))
    return Unit(
        text=text,
        written=written,
        scale=math.prod(scales, start=Decimal(1)),
        measures=frozenset(_MEASURES[word] for word in words(numerator) if word in _MEASURES),
        is_percent=is_percent,
        is_share=not is_percent and bool(_SHARE.search(text)),
    )


def unit_in_question(question: str) -> str:
    """Return the unit that a question gives in brackets, or "". A place or a period is no unit.

    >>> unit_in_question("What will the silver deficit (in million ounces) be (in 2025)?")
    'million ounces'
    """
    for phrase in _PHRASE.findall(question):
        unit = read_unit(_PERIOD.sub("", phrase.lower()))
        if unit.scale != 1 or unit.measures or unit.is_percent or _UNIT_WORDS.search(unit.text):
            return str(phrase).strip()
    return ""


def could_be_scale(word: str) -> bool:
    """Return whether a word might multiply the number before it, in any language."""
    word = word.lower()
    is_like_scale = bool(_LIKE_A_SCALE.match(word)) and word not in _MEASURES
    return word in SCALE_WORDS or word in SCALE_LETTERS or is_like_scale


def is_unit_note(text: str) -> bool:
    """Return whether words in brackets give a scale or a unit, as "in millions" does."""
    found = [word.lower() for word in words(text) if word.lower() != "in"]
    if not found or len(found) > 4 or re.search(r"[1-9]", text):
        return False
    is_unit = could_be_scale(found[0]) or found[0] in _MEASURES or not found[0].isascii()
    is_abbreviation = len(found) == 1 and len(found[0]) <= 2
    return is_unit or is_abbreviation or (len(found) < 4 and found[-1] in SCALE_WORDS)


def words(text: str) -> list[str]:
    """Split text into words, currency and percent signs, and Chinese scale characters."""
    return _WORD.findall(text)


def plain_percent(text: str) -> str:
    """Write "percent" and "per cent" as a sign."""
    return re.sub(r"\bper ?cent\b", "%", text, flags=re.IGNORECASE)
