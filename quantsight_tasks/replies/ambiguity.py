"""Reads the text around a reply's answer for signs that it could mean something else.

There may be another answer, a scale beside the bounds, or a level that was not asked for. A reply
with two readings is refused, since a guess would be scored as if the model had said it.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise
from string import digits, punctuation

from quantsight_tasks.replies.numbers import MAX_LENGTH, plain_characters
from quantsight_tasks.replies.statements import ANY_LEVEL, Statement, line_before, loose_statements
from quantsight_tasks.replies.units import (
    CURRENCY_SIGNS,
    SCALE_LETTERS,
    SCALE_WORDS,
    Unit,
    read_unit,
    words,
)

# How far from an answer a note may stand, in characters and in lines.
_REACH = 3 * MAX_LENGTH
_LEVEL_REACH = 10 * MAX_LENGTH
_LINES_AROUND = 2

# Another answer.

_DRAFT = ("draft", "initial", "preliminary", "tentative", "first pass", "first guess")
_REVISION = ("widen", "adjust", "revis")
_PLAIN_LABEL = re.compile(r"\n[-• ]{0,3}(?i:lower|upper) ?[:(]")
_LAST_WORD = re.compile(r"(?i)\b(?:final|revised?|correct(?:ed|ion)|updated|actually|reflection)\b")
_IN_LOGS = re.compile(r"(?i)(?:\b(?:in|on) |^\W*)(?:the |a )?(?:natural )?log(?:s|arithm\w*|10)?\b")
_AS_AN_ASIDE = re.compile(
    r"(?i)\bfor (?:comparison|reference|context)|alternativ|quartile|iqr|sigma"
)
# What could be a level: "80%", "50 percent", "interval_50", level="50", "0.8".
_LEVEL_IN_PASSING = re.compile(
    r"(?i)(?<![\d.,])(\d\d)(?: ?%| per ?cent)|(?:_|level=\")(\d\d)\b|(?<![\d.,])0\.([5-9]\d?)\b"
)

# Another scale.

# A line that only gives a unit: "UNIT: million tonnes", "(All figures are in thousands.)".
_UNIT_LINE = re.compile(
    r"\n[-#>( ]{0,4}+(?im:(?:note: )?(?:(?:units?|scale) ?[:=]|(?:(?:all|both|the) )?"
    r"(?:(?:figures|values|numbers|bounds|amounts|units) )?"
    r"(?:(?:are|above|below|given|expressed) )*in\b)"
    r"((?:[^\d\n,:]|\b000s?\b){1,40}):?$)"
)
# A unit in a heading: "My forecast, in millions:", "Passengers (thousands)".
_HEADING_UNIT = re.compile(
    r"(?i)(?:\bin (?!the\b)|(?<!\d )\(|\((?=.*:$))([^\d(),:.]{1,40})[^\d.]*$"
)
# The header of the table in which the text ends.
_HEADER = re.compile(r"(?m)^(.*)\n ?\|[-:| ]++\n(?:[^|\n]*+\|.*+\n)*+.*\Z")
_SCALE_NAMES = {*SCALE_WORDS, *SCALE_LETTERS}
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
_BEFORE_SCALE = re.compile(
    r"(?i)(?:(?P<times>(?<![\d)])(?<![\d)] )(?:[×÷·]|\bx|\btimes )"
    r"|\b(?:multipl|scal|divid)\w+ (?:[a-z]+ ){0,2}by "
    r"|\b(?:units|multiples|factor) of |\b(?:units?|scale|multiplier|factor)\"? ?[:=>] ?\"?)"
    r"|(?:(?<!\d )(?<!one )|(?<=20\d\d ))\b(?:in|are|i\.e\.) |[(\[|]|(?<!\d)[,;] | [-/] "
    r"|^[-#>• ]*+|:(?= ?\D*$)"
    rf"|(?<=[a-z] )(?='000|000s|{_MONEY}[kmb]|(?:thousands|[mb]illions|M|bn):$))"
    rf" ?(?P<money>{_MONEY} ?)?'?"
)
# After a scale come a few words of a unit at most, as in "M passengers):" or "bn USD."
_AFTER_SCALE = re.compile(
    rf"(?i)(?: ?{_MONEY})?(?P<words>(?: [a-z][a-z/]*+[23]?){{0,4}})"
    r" ?(?:[)\]](?P<more> ?[a-z])?|[:|;\"<]|[,.](?!\d)|$)"
)
# A scale word in a sentence, where it follows no number: "in millions", "(millions".
_SCALE_IN_PROSE = re.compile(
    r"(?i)(?:\b(?:in|are|using) |^\W*|(?<!\d)(?<!\b\d )[(\[:>_,-] ?)"
    r"(thousand|million|billion|trillion)s?\b"
)
# A line that is a part of the answer, such as a percentile or the rule under a table's header.
_ENTRY = re.compile(
    r"(?i)\W*+(?:$|(?:lower|upper|median|mean|point|central|best|percentile|[pq]?\d[\d.]*+\w*+)"
    r"[^:=|]{0,30}[:=|] ?\W?\d)"
)
# A figure other than a year, whose own note follows: the "18.5 " of "18.5 (million)".
_ENDS_IN_FIGURE = re.compile(r"\d(?<!\b20\d\d) ?$")
# What marks a heading or a table's header: a last colon, "[10^6]", "Value / 10^6".
_HEADING = re.compile(r":$|\[[^,]*\]|[a-z] / ")
_ABOUT_THE_ANSWER = re.compile(
    r"(?i)\b(?:these|both|all|above|below|bounds|answer|interval|percentiles|quantiles|my)\b"
)
# Units for which a letter is a symbol, although it is no spelling of their measure.
_SYMBOLS = {"K": "kelvin", "M": r"mol(?:ar|es?)?\b|magnitude", "m": "minute"}

# Another level. Most percentages are about the subject itself, so only closed phrases count.

# A level that leads up to an answer: "an 80% interval would be:", "At the 50% level:". The first
# group holds the words that leave a level behind, as in "beyond an 80% interval".
_LEVEL_BEFORE = re.compile(
    rf"(?i)(?:(\b(?:beyond|than|from) (?:\w+ )?)?{ANY_LEVEL}(?:[ -][a-z]+){{0,2}}[ -]?"
    r"(?:interval|range|band|bounds|[CP]I\b|confidence|coverage)[^\d.]*"
    rf"|(?:^\W*|\bat (?:the )?){ANY_LEVEL}(?: level)?:)$"
)
# A level in JSON: "confidence": 0.5, or a key such as "interval_50" or "50%" above the bounds.
_JSON_LEVEL = re.compile(
    r'(?i)"(?:confidence|level|coverage)\w*" ?: ?"?(0?\.\d+|\d\d(?:\.\d+)?\b)'
    r'|"(?:\w*?(?:interval|range|level|[cp]i)[ _]?|p)?(0\.\d+|\d\d)[^"\d]{0,30}" ?:\s*"(?:low|up)'
)
_TENS = {"fifty": "5", "sixty": "6", "seventy": "7", "eighty": "8", "ninety": "9"}
_ONES = {None: "0", "five": "5", "nine": "9"}
_PERCENT = r"[ -]?per[ -]?cent\b"
_SPELLED = re.compile(rf"\b({'|'.join(_TENS)})(?:[ -](five|nine))?\b")
# Most sentences fail this quick test, which spares them the patterns below.
_MAY_NAME_LEVEL = re.compile(
    r"%(?:\W*$|.?(?:con|cre|cen|cer|[cp]i|hdi|pr|int|ran|b[ao]|li|le|cov|for|un|su|ch|of|q))"
    r"|per[ -]?cent|p\d|0\.\d",
    re.MULTILINE,
)
_FIGURE = r"\d++(?:[,.]\d++)*+"
_RANGE_IN_PROSE = re.compile(
    rf"(?<![\d.,])({_FIGURE})(?!th)[^\s\d,-]{{0,3}}(?: [a-z]{{1,9}})?(?: to | and | ?- ?|, )"
    rf"[-$€£]{{0,2}}({_FIGURE})"
)
# Years, percentiles and levels, which may stand side by side without being a range.
_NO_RANGE = r"\b20[0-3]\d\b|\bp[\d.]+|, \d\d ?% |[\d.]+(?:th|% (?=and [\d.]+% (?:perc|quant)))"

_LEVEL = r"(?<![\d.])(?P<level>[1-9]\d(?:\.\d\d?)?) ?%"
_LEVEL_OR_SHARE = rf"(?:{_LEVEL}|(?P<share>0\.[5-9]\d*))"
_BOUNDS = r"(?:interval|range|bounds|band|limits|[cp]i)\b"
_KIND = r"(?:(?:central|predict\w+|confidence|credible|forecast|probability|uncertainty)[ -]){0,2}"
# "80% prediction interval", "80% confidence". A "20% range" is a width.
_NAMED = (
    rf"(?![1-4]\d ?% (?:range|band)){_LEVEL}[ -]?{_KIND}(?:{_BOUNDS}|confidence\b|hdi\b)"
    r"(?! (?:wide|would|in)\b)"
)
_THE_BOUNDS = (
    r"\b(?:th(?:is|at|e|ese|ose)|my|our) (?:(?:above|final|two|given|stated) )?"
    rf"{_KIND}(?:{_BOUNDS}|(?:numbers|values|figures|answer) above\b)"
)
_IT = rf"(?:{_THE_BOUNDS}|\b(?:this|these|that|those|it|they|which|above|both)\b)"
# The words that may tie a level to the bounds. "Not", "than" and "would" are not among them.
_LINK = (
    r"(?:'s|'re|'ve|[ ,:=]++(?:is|are|be|as|at|to|an?|the|my|our|of|for|with|has|have|should|above"
    r"|here|only|just|really|actually|about|roughly|approximately|around|together|nominal|central"
    r"|symmetric|calibrated|two-sided|equal-tailed|me|us|meant|intended|designed|chosen|set"
    r"|given|stated|rough|approximate|subjective|final|best|numbers|values|figures|answer|forecast"
    r"|estimates?|(?:represent|form|giv|reflect|correspond|constitut|defin|cover|captur|span|mak"
    r"|target|provid|us|report|aim|contain|hold|mark)(?:e?s|e?d|e|ing)?|up)\b){0,7}[ ,:=(~]*+"
)
_OPENING = r"(?:^\W*+(?:(?:note|nb|n\.b\.|i\.e\.)\W++)?|\()"
_CHANCE = rf"{_LEVEL} (?:confiden\w+|sure|certain|chance|probab\w+|likel\w+)"
_RANKS = (
    r"(?:p(?=\d))?(?P<rank>[1-4]?\d(?:\.5)?)(?:th|st|%|(?<=p\d)|(?<=p\d\d))(?: percentile)?"
    r"(?: and | to | ?[-/] ?)(?:the )?(?:p[5-9]\d|[5-9]\d(?:\.5)?(?:th|%) (?:percent|quant)ile)"
)
_LEVEL_CLAIMS = [
    re.compile(pattern)
    for pattern in (
        # "This is an 80% interval", "These are the 10th and 90th percentiles".
        rf"{_IT}{_LINK}{_NAMED}",
        rf"{_IT}{_LINK}{_RANKS}",
        # "The 80% interval above", "These are at a confidence level of 80%".
        rf"{_NAMED} (?:given |stated )?above(?! \W?\d)",
        rf"{_IT}{_LINK}confidence level of {_LEVEL_OR_SHARE}",
        # "My 80% interval allows for a strike".
        rf"{_OPENING}(?:my|our) {_NAMED} (?:reflects|allows|accounts|captures|assumes|is based)",
        # "I have used an 80% interval", "I am 80% confident in this range".
        rf"\b(?:i|we)(?:'ve|'m| have| am)? (?:use|chose|g[ai]ve|report|provide|opt|went)\w*{_LINK}"
        rf"{_NAMED}",
        rf"{_CHANCE} (?:in|of|about|for) {_THE_BOUNDS}",
        # "My 80% interval is 12 to 18", where those are the bounds.
        rf"{_NAMED}{_LINK}(?:(?:from|between) )?[\[$€£]*these bounds",
        # "An 80% chance that it falls in this range", "a 20% chance of being outside it".
        rf"(?<!than )(?<!least )(?<!over ){_CHANCE}[^,%]{{0,60}} (?:(?:with)?in|inside|between"
        rf"|(?P<outside>outside)) [\[$€£]*(?:{_THE_BOUNDS}|them\b|these\b)(?!.*(?:side|tail|of))",
        rf"{_CHANCE} (?:that )?{_THE_BOUNDS} (?:will )?(?:contain|cover|hold|capture|include)",
        rf"{_THE_BOUNDS}{_LINK}{_CHANCE} (?:of|to) (?:contain|cover|hold|captur|includ)",
        rf"{_THE_BOUNDS} (?:is|are) (?:at )?(?=[5-9]){_LEVEL}\W*$",
        # "This range covers 80% of outcomes", "The bounds should hold the value 80% of the time".
        rf"{_THE_BOUNDS}{_LINK}(?:(?:[a-z]+ )?(?:value|outcome) (?:with )?)?{_LEVEL} (?:coverage"
        r"|level|probability(?! of| that)|of (?:the |my )?(?:time|probability|distribution"
        r"|(?:(?:likely|possible|plausible) )?outcomes))",
        # "Confidence level: 80%", "The level of this interval is 0.8".
        rf"(?:{_OPENING}(?:the |my )?(?:(?:confidence|interval|credib\w+) level|nominal coverage)"
        rf"|(?:level|coverage|confidence) (?:of|for|in) {_THE_BOUNDS}){_LINK}"
        rf"{_LEVEL_OR_SHARE}",
    )
]
# A level with no sentence around it: "80% interval", "(at the 80% level)", "Level: 0.8".
_LABEL_LEAD = (
    r"(?:^\W*+(?:note\W++)?|(?:^\W?(?:upper|lower)\b.*\d|these bounds)[a-z %]{0,20}?[-,;#(\[ ]++)"
    r"(?:(?:an?|the|my|at|with|central|roughly|about|approximately) )*"
)
_LABEL_END = r"(?:s| level)?(?: above)?(?:[)\],]|\.?$| for [^:]*$)"
_LEVEL_LABELS = [
    re.compile(_LABEL_LEAD + _NAMED + _LABEL_END),
    re.compile(_LABEL_LEAD + _RANKS + _LABEL_END),
]
# These could also give the value of a quantity that is a percentage.
_SHORT_LABELS = [
    re.compile(rf"^\W*+(?:at (?:the )?)?(?=[5-9]){_LEVEL}(?: level| coverage| probability|\))\W*$"),
    re.compile(rf"{_OPENING}(?:level|coverage|{_KIND}interval|[cp]i) ?[:=] ?{_LEVEL_OR_SHARE}\W*$"),
]
# A comment on the upper bound: "UPPER: 18 (90th percentile)".
_UPPER_RANK = re.compile(r"\d[^(]*\((?:p(?=[\d.]+\))|(?=[\d.]+th percentile\)))([5-9]\d(?:\.\d)?)")
_OPENS_BOUNDS = re.compile(r"$|\W*(?:lower|upper)|\W*\d[^ ]*$")


def may_be_remark(text: str, earlier: Statement, later: Statement, confidence: float) -> bool:
    """Return whether a later answer may be in logarithms, at another level or only an aside."""
    lead = line_before(text, later.start)
    if _IN_LOGS.search(lead):
        return True
    if _LAST_WORD.search(lead):
        return False
    if _follows_words(text, later) and not _follows_words(text, earlier):
        return True
    # The line of the earlier answer's own bound is left out, since that may be a percentage.
    between = text[earlier.end : later.start].split("\n", 1)[-1][-MAX_LENGTH:]
    heading = " ".join([line for line in between.split("\n") if line.strip()][-2:])
    if later.level or _has_any(heading, _REVISION):
        return False
    levels = {
        int((share or key or tenths).ljust(2, "0")) / 100
        for share, key, tenths in _LEVEL_IN_PASSING.findall(heading)
    }
    return bool(levels - {confidence} or _AS_AN_ASIDE.search(heading))


def revisions(text: str, answer: Statement) -> Iterator[Statement]:
    """Yield the looser forms below an answer that could be meant to replace it."""
    start = text.find("\n", answer.end + 1)
    below = text[start:] if start > 0 else ""
    is_draft = _has_any(line_before(text, answer.start), _DRAFT)
    # Looser forms are slow to find, and most replies give no cause to look.
    if not (is_draft or _has_any(below, _REVISION) or _PLAIN_LABEL.search(below)):
        return
    for one in loose_statements(below):
        line = below.rfind("\n", max(0, one.start - 4), one.start)
        is_plain = line >= 0 and _PLAIN_LABEL.match(below, line)
        if is_draft or is_plain or _has_any(line_before(below, one.start), _REVISION):
            yield one._replace(start=start + one.start, end=start + one.end)


def other_scale(text: str, answer: Statement, upper: float, unit: Unit) -> str:
    """Return a scale or a measure that is stated beside an answer and is not `unit`'s, or ""."""
    return _unit_in_heading(text, answer, unit) or _scale_beside(text, answer, upper, unit)


def stated_levels(text: str, answer: Statement, unit: Unit) -> set[float]:
    """Return the levels that the words before and after an answer give to its bounds."""
    return _levels_before(text, answer) | _levels_after(text, answer, unit)


def _has_any(text: str, stems: tuple[str, ...]) -> bool:
    text = text.lower()
    return any(stem in text for stem in stems)


def _follows_words(text: str, answer: Statement) -> bool:
    lead = text[max(0, answer.start - MAX_LENGTH) : answer.start + 1].rpartition("\n")[2]
    return bool(re.search(r"[^\W\d]", lead[:-1]))


def _unit_in_heading(text: str, answer: Statement, unit: Unit) -> str:
    """Return a scale or measure that is not `unit`'s, from a heading, a header or a unit line."""
    start = max(0, answer.start - _REACH)
    above = text[start : answer.start + 1]
    notes = _UNIT_LINE.findall(text[start : answer.end + _REACH])
    if not (lead := line_before(text, answer.start)).endswith("."):
        notes += _HEADING_UNIT.findall(lead)
    if "|" in above and (header := _HEADER.search(above)):
        notes += header[1].split("|")
    for note in notes:
        # Among other words, "year" or "real" need not be a measure.
        is_other_measure = len(words(note)) == 1 and unit.clashes_with(words(note)[0])
        if is_other_measure or read_unit(note).scale not in (1, unit.scale):
            return str(note).strip(" .()")
    return ""


def _scale_beside(text: str, answer: Statement, upper: float, unit: Unit) -> str:
    """Return a scale that is not `unit`'s from the lines around an answer, or ""."""
    if not _may_hold_scale(text[max(0, answer.start - _REACH) : answer.end + _REACH]):
        return ""
    for line, is_next in _lines_around(text, answer):
        if not _may_hold_scale(line):
            continue
        is_note = is_next and (not line.endswith(".") or bool(_ABOUT_THE_ANSWER.search(line)))
        for name, scale, is_last in _scales_in(line, unit):
            # A scale further off may be that of other figures, if the bounds are too large for it.
            if scale != unit.scale and ((is_note and is_last) or abs(upper) < scale):
                return name
    return ""


def _levels_before(text: str, answer: Statement) -> set[float]:
    """Return the levels that are named just before an answer, or in the JSON around it."""
    if text[answer.start] == '"':
        keys = _JSON_LEVEL.findall(text[max(0, answer.start - 80) : answer.end + 120])
        levels = (float(value or key) for value, key in keys)
        return {level if level < 1 else level / 100 for level in levels}
    lead = line_before(text, answer.start)
    if answer.level or "%" not in lead or lead.endswith("."):
        return set()
    named = _LEVEL_BEFORE.search(lead)
    return {float(named[2] or named[3]) / 100} if named and not named[1] else set()


def _may_hold_scale(text: str) -> bool:
    """Rule out most text, far more quickly than the patterns do."""
    text = text.lower()
    if any(mark in text for mark in ("000", "^", "1e", "0e", "usd", "eur", "gbp")):
        return True
    return not _SCALE_NAMES.isdisjoint(text.translate(_ONLY_LETTERS).split())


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
            if passed == _LINES_AROUND:
                break


def _scales_in(line: str, unit: Unit) -> Iterator[tuple[str, Decimal, bool]]:
    """Yield each scale as written, its size, and whether it is a note with no figures after it."""
    for word in _SCALE_IN_PROSE.findall(line):
        yield word, SCALE_WORDS[word.lower()], False
    for lead in _BEFORE_SCALE.finditer(line):
        found = _SCALE.match(line, lead.end())
        if not (found and (scale := _scale_size(found, lead, unit))):
            continue
        if (rest := _AFTER_SCALE.match(line, found.end())) and _is_scale_note(lead, found, rest):
            has_figures = re.search(r"\d", line[rest.end() :]) and line[-1] != ":"
            yield found[0], scale, not has_figures or bool(_ENTRY.match(line))


def _scale_size(found: re.Match[str], lead: re.Match[str], unit: Unit) -> Decimal | None:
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


def _is_scale_note(lead: re.Match[str], found: re.Match[str], rest: re.Match[str]) -> bool:
    """Tell a scale from a figure, as in "(1,000 last year)", and from a letter, as in "(B) Low"."""
    line, opening = found.string, lead[0].strip()
    if lead["times"] or re.match(r"0|.*0'?s", found[0]):
        return True
    if found["power"]:
        # As the first word of a line or a cell, or in a list, a power is more likely a value.
        return opening.startswith(("(", "in", "In")) or bool(opening and _HEADING.search(line))
    if found["zeros"] or found["count"]:
        return opening.startswith(("(", "[", "in")) and line.endswith(("):", "]:"))
    if _ENDS_IN_FIGURE.search(line, 0, lead.start()) and opening[:1] in "([" and line[-1] != ":":
        return False
    starts_line = lead.start() == 0 and not opening.lower().startswith(("(", "[", "in"))
    if found[0].lower() in SCALE_LETTERS:
        is_in_list = opening in (",", ";") and rest[0].endswith((",", "."))
        names_item = rest["more"] and (lead.start() == 0 or line[-1] != ":")
        return not (is_in_list or names_item or (starts_line and not lead["money"]))
    return not (starts_line and rest["words"])


def _levels_after(text: str, answer: Statement, unit: Unit) -> set[float]:
    """Return the levels that the words after an answer give to its bounds."""
    below = text[answer.end : answer.end + _LEVEL_REACH].lower()
    # A list of percentiles has no level but that of its labels.
    if answer.start == answer.end or not _MAY_NAME_LEVEL.search(below):
        return set()
    rank = _UPPER_RANK.search(below[:MAX_LENGTH].partition("\n")[0])
    levels = {float(rank[1]) / 50 - 1} if rank else set()
    labels = _LEVEL_LABELS if unit.is_percent or unit.is_share else _LEVEL_LABELS + _SHORT_LABELS
    for sentence, following in pairwise([*_sentences(below, answer), "."]):
        is_heading = _OPENS_BOUNDS.match(following)
        if _MAY_NAME_LEVEL.search(sentence) and not (is_heading and sentence.endswith(":")):
            patterns = (
                _LEVEL_CLAIMS if is_heading and "(" not in sentence else _LEVEL_CLAIMS + labels
            )
            levels |= {_level_found(found) for one in patterns if (found := one.search(sentence))}
    return levels


def _sentences(below: str, answer: Statement) -> Iterator[str]:
    """Yield each sentence, with "" for one that is about another range than the answer's."""
    below = _SPELLED.sub(lambda found: _TENS[found[1]] + _ONES[found[2]], below)
    bounds = tuple(re.findall(_FIGURE, bound)[0] for bound in (answer.lower, answer.upper))
    follows_another = False
    for sentence in re.split(r"\n|(?<=[.!?;])(?<!i\.e\.) ", re.sub(_PERCENT, "%", below)):
        if not (sentence := sentence.strip()[: 2 * MAX_LENGTH]):
            continue
        sentence = _RANGE_IN_PROSE.sub(
            lambda r: "these bounds" if r.groups() == bounds else r[0], sentence
        )
        has_another = bool(_RANGE_IN_PROSE.search(re.sub(_NO_RANGE, "", sentence)))
        is_about_another = has_another or (follows_another and not re.search("my |above", sentence))
        yield "" if is_about_another else sentence
        follows_another = has_another


def _level_found(found: re.Match[str]) -> float:
    parts = found.groupdict()
    if parts.get("rank"):
        return 1 - float(parts["rank"]) / 50
    level = float(parts.get("share") or float(parts["level"]) / 100)
    return 1 - level if parts.get("outside") else level
