"""Finds the level that a reply gives its bounds in the words after them.

A percentage is a level only in a few closed phrases, since most are about the subject itself.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from quantsight_tasks.replies.numbers import MAX_LENGTH
from quantsight_tasks.replies.statements import Statement
from quantsight_tasks.replies.units import Unit

_REACH = 10 * MAX_LENGTH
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
_RANGE = re.compile(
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
_CLAIMS = [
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
_LEAD = (
    r"(?:^\W*+(?:note\W++)?|(?:^\W?(?:upper|lower)\b.*\d|these bounds)[a-z %]{0,20}?[-,;#(\[ ]++)"
    r"(?:(?:an?|the|my|at|with|central|roughly|about|approximately) )*"
)
_END = r"(?:s| level)?(?: above)?(?:[)\],]|\.?$| for [^:]*$)"
_LABELS = [re.compile(_LEAD + _NAMED + _END), re.compile(_LEAD + _RANKS + _END)]
# These could also give the value of a quantity that is a percentage.
_SHORT_LABELS = [
    re.compile(rf"^\W*+(?:at (?:the )?)?(?=[5-9]){_LEVEL}(?: level| coverage| probability|\))\W*$"),
    re.compile(rf"{_OPENING}(?:level|coverage|{_KIND}interval|[cp]i) ?[:=] ?{_LEVEL_OR_SHARE}\W*$"),
]
# A comment on the upper bound: "UPPER: 18 (90th percentile)".
_UPPER_RANK = re.compile(r"\d[^(]*\((?:p(?=[\d.]+\))|(?=[\d.]+th percentile\)))([5-9]\d(?:\.\d)?)")
_OPENS_BOUNDS = re.compile(r"$|\W*(?:lower|upper)|\W*\d[^ ]*$")


def levels_after(text: str, answer: Statement, unit: Unit) -> set[float]:
    """Return the levels that the words after an answer give to its bounds."""
    below = text[answer.end : answer.end + _REACH].lower()
    # A list of percentiles has no level but that of its labels.
    if answer.start == answer.end or not _MAY_NAME_LEVEL.search(below):
        return set()
    rank = _UPPER_RANK.search(below[:MAX_LENGTH].partition("\n")[0])
    levels = {float(rank[1]) / 50 - 1} if rank else set()
    labels = _LABELS if unit.is_percent or unit.is_share else _LABELS + _SHORT_LABELS
    for sentence, following in pairwise([*_sentences(below, answer), "."]):
        is_heading = _OPENS_BOUNDS.match(following)
        if _MAY_NAME_LEVEL.search(sentence) and not (is_heading and sentence.endswith(":")):
            patterns = _CLAIMS if is_heading and "(" not in sentence else _CLAIMS + labels
            levels |= {_level(found) for one in patterns if (found := one.search(sentence))}
    return levels


def _sentences(below: str, answer: Statement) -> Iterator[str]:
    """Yield each sentence, with "" for one that is about another range than the answer's."""
    below = _SPELLED.sub(lambda found: _TENS[found[1]] + _ONES[found[2]], below)
    bounds = tuple(re.findall(_FIGURE, bound)[0] for bound in (answer.lower, answer.upper))
    follows_another = False
    for sentence in re.split(r"\n|(?<=[.!?;])(?<!i\.e\.) ", re.sub(_PERCENT, "%", below)):
        if not (sentence := sentence.strip()[: 2 * MAX_LENGTH]):
            continue
        sentence = _RANGE.sub(lambda r: "these bounds" if r.groups() == bounds else r[0], sentence)
        has_another = bool(_RANGE.search(re.sub(_NO_RANGE, "", sentence)))
        is_about_another = has_another or (follows_another and not re.search("my |above", sentence))
        yield "" if is_about_another else sentence
        follows_another = has_another


def _level(found: re.Match[str]) -> float:
    parts = found.groupdict()
    if parts.get("rank"):
        return 1 - float(parts["rank"]) / 50
    level = float(parts.get("share") or float(parts["level"]) / 100)
    return 1 - level if parts.get("outside") else level
