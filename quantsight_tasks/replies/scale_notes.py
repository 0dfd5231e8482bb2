"""Finds a scale that is stated beside a reply's bounds, and not as a part of them."""

import re
from collections.abc import Iterator
from decimal import Decimal
from string import digits, punctuation

from quantsight_tasks.replies.numbers import MAX_LENGTH, plain_characters
from quantsight_tasks.replies.statements import Statement
from quantsight_tasks.replies.units import CURRENCY_SIGNS, SCALE_LETTERS, SCALE_WORDS, Unit

_REACH = 3 * MAX_LENGTH
_LINES = 2
_NAMES = {*SCALE_WORDS, *SCALE_LETTERS}
_ONLY_LETTERS = dict.fromkeys(map(ord, punctuation + digits + CURRENCY_SIGNS), " ")
_MONEY = rf"(?:(?:US)?[{CURRENCY_SIGNS}]|USD|EUR|GBP)"
_POWER = r"10 ?\^ ?(?:\([-+]?\d\d?\)|[-+]?\d\d?)|1(?:\.0)?e[-+]?\d\d?"
_ROUND = r"10{0,2}(?:[, ]?000)+"
_ZEROS = r"000(?:[,']?000)*"
_SCALE = re.compile(
    rf"(?i)(?:(?P<power>{_POWER})|(?P<zeros>{_ZEROS}|{_ROUND})'?s?"
    r"|(?P<count>10{0,2} ?)?(?P<word>[^\W\d_]++))(?![,.]?\d)"
)
# What may stand before a scale: a sign of multiplying, "in", "unit:", or the start of a phrase.
_LEAD = re.compile(
    r"(?i)(?:(?P<times>(?<![\d)])(?<![\d)] )(?:[×÷·]|\bx|\btimes )"
    r"|\b(?:multipl|scal|divid)\w+ (?:[a-z]+ ){0,2}by "
    r"|\b(?:units|multiples|factor) of |\b(?:units?|scale|multiplier|factor)\"? ?[:=>] ?\"?)"
    r"|(?:(?<!\d )(?<!one )|(?<=20\d\d ))\b(?:in|are|i\.e\.) |[(\[|]|(?<!\d)[,;] | [-/] "
    r"|^[-#>• ]*+|:(?= ?\D*$)"
    rf"|(?<=[a-z] )(?='000|000s|{_MONEY}[kmb]|(?:thousands|[mb]illions|M|bn):$))"
    rf" ?(?P<money>{_MONEY} ?)?'?"
)
# After a scale come a few words of a unit at most, as in "M passengers):" or "bn USD."
_REST = re.compile(
    rf"(?i)(?: ?{_MONEY})?(?P<words>(?: [a-z][a-z/]*+[23]?){{0,4}})"
    r" ?(?:[)\]](?P<more> ?[a-z])?|[:|;\"<]|[,.](?!\d)|$)"
)
# A scale word in a sentence, where it follows no number: "in millions", "(millions".
_IN_PROSE = re.compile(
    r"(?i)(?:\b(?:in|are|using) |^\W*|(?<!\d)(?<!\b\d )[(\[:>_,-] ?)"
    r"(thousand|million|billion|trillion)s?\b"
)
# A line that is a part of the answer, such as a percentile or the rule under a table's header.
_ENTRY = re.compile(
    r"(?i)\W*+(?:$|(?:lower|upper|median|mean|point|central|best|percentile|[pq]?\d[\d.]*+\w*+)"
    r"[^:=|]{0,30}[:=|] ?\W?\d)"
)
# A figure other than a year, whose own note follows: the "18.5 " of "18.5 (million)".
_FIGURE = re.compile(r"\d(?<!\b20\d\d) ?$")
# What marks a heading or a table's header: a last colon, "[10^6]", "Value / 10^6".
_HEADING = re.compile(r":$|\[[^,]*\]|[a-z] / ")
_ABOUT_THE_ANSWER = re.compile(
    r"(?i)\b(?:these|both|all|above|below|bounds|answer|interval|percentiles|quantiles|my)\b"
)
# Units for which a letter is a symbol, although it is no spelling of their measure.
_SYMBOLS = {"K": "kelvin", "M": r"mol(?:ar|es?)?\b|magnitude", "m": "minute"}


def scale_beside(text: str, answer: Statement, upper: float, unit: Unit) -> str:
    """Return a scale that is not `unit`'s from the lines around an answer, or ""."""
    if not _may_hold_scale(text[max(0, answer.start - _REACH) : answer.end + _REACH]):
        return ""
    for line, is_next in _lines_around(text, answer):
        if not _may_hold_scale(line):
            continue
        is_note = is_next and (not line.endswith(".") or bool(_ABOUT_THE_ANSWER.search(line)))
        for name, scale, is_last in _scales(line, unit):
            # A scale further off may be that of other figures, if the bounds are too large for it.
            if scale != unit.scale and ((is_note and is_last) or abs(upper) < scale):
                return name
    return ""


def _may_hold_scale(text: str) -> bool:
    """Rule out most text, far more quickly than the patterns do."""
    text = text.lower()
    if any(mark in text for mark in ("000", "^", "1e", "0e", "usd", "eur", "gbp")):
        return True
    return not _NAMES.isdisjoint(text.translate(_ONLY_LETTERS).split())


def _lines_around(text: str, answer: Statement) -> Iterator[tuple[str, bool]]:
    """Yield the answer's lines and a few on each side, with whether only entries lie between."""
    start = answer.start + (text[answer.start] == "\n")
    end = max(start, answer.end)
    above = text[max(0, start - _REACH) : start].split("\n")
    own = text[start : min(end, start + _REACH)]
    below = text[end : end + _REACH].split("\n")
    yield from ((line, True) for line in (above.pop() + own + below.pop(0)).split("\n"))
    for side in (reversed(above), below):
        passed = 0
        for line in side:
            if line := line.strip():
                yield line, not passed
                passed += not _ENTRY.match(line)
            if passed == _LINES:
                break


def _scales(line: str, unit: Unit) -> Iterator[tuple[str, Decimal, bool]]:
    """Yield each scale as written, its size, and whether it is a note with no figures after it."""
    for word in _IN_PROSE.findall(line):
        yield word, SCALE_WORDS[word.lower()], False
    for lead in _LEAD.finditer(line):
        found = _SCALE.match(line, lead.end())
        if not (found and (scale := _size(found, lead, unit))):
            continue
        if (rest := _REST.match(line, found.end())) and _is_note(lead, found, rest):
            has_figures = re.search(r"\d", line[rest.end() :]) and line[-1] != ":"
            yield found[0], scale, not has_figures or bool(_ENTRY.match(line))


def _size(found: re.Match[str], lead: re.Match[str], unit: Unit) -> Decimal | None:
    """Return the size of a scale, or None if it is none or only repeats the unit."""
    word, count = found["word"] or "", int(found["count"] or 1)
    if word and word.lower() not in SCALE_LETTERS:
        return count * SCALE_WORDS[word.lower()] if word.lower() in SCALE_WORDS else None
    if re.search(rf"(?<![\w,]){re.escape(found[0].lower())}(?![\w,])", plain_characters(unit.text)):
        return None
    if found["power"]:
        return Decimal(10) ** int(re.split(r"[\^eE(]", found["power"])[-1].rstrip(")"))
    if found["zeros"]:
        return Decimal(10) ** found["zeros"].count("0")
    is_symbol = unit.names(word) or (word in _SYMBOLS and re.search(_SYMBOLS[word], unit.text))
    if (is_symbol or word in ("b", "t")) and not lead["money"]:
        return None
    return count * SCALE_LETTERS[word.lower()]


def _is_note(lead: re.Match[str], found: re.Match[str], rest: re.Match[str]) -> bool:
    """Tell a scale from a figure, as in "(1,000 last year)", and from a letter, as in "(B) Low"."""
    line, opening = found.string, lead[0].strip()
    if lead["times"] or re.match(r"0|.*0'?s", found[0]):
        return True
    if found["power"]:
        # As the first word of a line or a cell, or in a list, a power is more likely a value.
        return opening.startswith(("(", "in", "In")) or bool(opening and _HEADING.search(line))
    if found["zeros"] or found["count"]:
        return opening.startswith(("(", "[", "in")) and line.endswith(("):", "]:"))
    if _FIGURE.search(line, 0, lead.start()) and opening[:1] in "([" and line[-1] != ":":
        return False
    starts_line = lead.start() == 0 and not opening.lower().startswith(("(", "[", "in"))
    if found[0].lower() in SCALE_LETTERS:
        is_in_list = opening in (",", ";") and rest[0].endswith((",", "."))
        names_item = rest["more"] and (lead.start() == 0 or line[-1] != ":")
        return not (is_in_list or names_item or (starts_line and not lead["money"]))
    return not (starts_line and rest["words"])
