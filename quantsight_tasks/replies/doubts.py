"""Reads the text around a reply's answer for signs that it could mean something else."""

import re
from collections.abc import Iterator

from quantsight_tasks.replies.numbers import MAX_LENGTH
from quantsight_tasks.replies.statements import ANY_LEVEL, Statement, line_before, loose_statements
from quantsight_tasks.replies.units import Unit, read_unit, words

_REACH = 3 * MAX_LENGTH
# A level that leads up to an answer: "an 80% interval would be:", "At the 50% level:". The first
# group holds the words that leave a level behind, as in "beyond an 80% interval".
_NAMED_LEVEL = re.compile(
    rf"(?i)(?:(\b(?:beyond|than|from) (?:\w+ )?)?{ANY_LEVEL}(?:[ -][a-z]+){{0,2}}[ -]?"
    r"(?:interval|range|band|bounds|[CP]I\b|confidence|coverage)[^\d.]*"
    rf"|(?:^\W*|\bat (?:the )?){ANY_LEVEL}(?: level)?:)$"
)
# A level in JSON: "confidence": 0.5, or a key such as "interval_50" or "50%" above the bounds.
_JSON_LEVEL = re.compile(
    r'(?i)"(?:confidence|level|coverage)\w*" ?: ?"?(0?\.\d+|\d\d(?:\.\d+)?\b)'
    r'|"(?:\w*?(?:interval|range|level|[cp]i)[ _]?|p)?(0\.\d+|\d\d)[^"\d]{0,30}" ?:\s*"(?:low|up)'
)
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


def levels_near(text: str, answer: Statement) -> set[float]:
    """Return the levels that are named just before an answer, or in the JSON around it."""
    if text[answer.start] == '"':
        keys = _JSON_LEVEL.findall(text[max(0, answer.start - 80) : answer.end + 120])
        levels = (float(value or key) for value, key in keys)
        return {level if level < 1 else level / 100 for level in levels}
    lead = line_before(text, answer.start)
    if answer.level or "%" not in lead or lead.endswith("."):
        return set()
    named = _NAMED_LEVEL.search(lead)
    return {float(named[2] or named[3]) / 100} if named and not named[1] else set()


def other_unit_near(text: str, answer: Statement, unit: Unit) -> str:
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
    heading = " ".join(_filled_lines(between)[-2:])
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


def _filled_lines(text: str) -> list[str]:
    return [line for line in text.split("\n") if line.strip()]


def _has_any(text: str, stems: tuple[str, ...]) -> bool:
    text = text.lower()
    return any(stem in text for stem in stems)


def _follows_words(text: str, answer: Statement) -> bool:
    lead = text[max(0, answer.start - MAX_LENGTH) : answer.start + 1].rpartition("\n")[2]
    return bool(re.search(r"[^\W\d]", lead[:-1]))
