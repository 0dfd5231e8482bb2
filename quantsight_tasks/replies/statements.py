"""Finds the places in a plain reply that state an interval.

Every look around a match has a bounded reach, which keeps the time linear in the reply's length.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from quantsight_tasks.replies.numbers import MAX_LENGTH, leading_number_end
from quantsight_tasks.replies.units import could_be_scale, is_unit_note, words

# A confidence level: "90%", "97.5 %".
ANY_LEVEL = r"(?<![\d.])([1-9]\d(?:\.\d\d?)?) ?%"
# In a note, a share under half is that of a tail: "(10% on each side)".
_LEVEL = rf"(?![1-4]\d(?:\.\d\d?)? ?%[^()\n]{{0,30}}(?:tail|side|below|above)){ANY_LEVEL}"
# An optional note in brackets after a label: " (in millions)".
_ASIDE = r"(?: ?\((?P<aside>[^()\n]{1,60})\))?"
# The word with up to two adjectives: "interval", "central prediction interval".
_INTERVAL = r"(?:(?:central|predictive|prediction|confidence|credible|forecast)[ _]){0,2}interval"
# A percentile's number: "5", "97.5".
_RANK = r"\d\d?(?:\.\d+)?"

# Patterns that scan a whole reply start with a set of characters, so that the scan is quick.

# The label of a marked bound: "LOWER:", "UPPER BOUND (GW) =", "<lower>", or JSON's "upper":.
_MARKED_BOUND = re.compile(
    rf"[LU<\"'](?:(?:(?<=L)OWER|(?<=U)PPER)(?<![A-Z].....)(?:[ _-]?(?i:bound))?{_ASIDE}\)? ?"
    r"(?:[:=|]|-?(?=\s{1,2}[-$~≈]?[\d,.]{1,30} ?(?:\n|$))|(?=[~≈]))"
    r"|(?i:(?<=<)(?:lower|upper)(?:[ _-]?bound)?>|(?<=[\"'])(?:lower|upper)(?:_?bound)?[\"'] ?:))"
)
# A label in any letter case that opens a line: "Lower:", "upper (in millions):".
_PLAIN_BOUND = re.compile(rf"\n ?(?i:lower|upper){_ASIDE} ?:")
# A label anywhere in prose: "lower limit:", "upper bound is", "upper estimate ~".
_LOOSE_BOUND = re.compile(
    rf"(?i)\b(?:lower|upper)(?:[ _-]?(?:bound|limit|end|estimate))?{_ASIDE} ?"
    r"(?:[:=|]|(?<=bound )(?:is|of)\b|(?=[~≈]))"
)
# A percentile's label: "5th percentile:", "P95 =", "Percentile 10:". The quarter "Q3:" is none.
_PERCENTILE = (
    rf"(?i:(?:percentile|[pq](?![1-4]\b(?!\.)))[ _]?({_RANK})|({_RANK})"
    r'(?:(?:st|nd|rd|th)?[ _]percentile|%|th|(?=")))"?(?: ?\([^()\n]{1,30}\))? ?[:=|≈]'
)
# Such a label as an entry of a list or a JSON key: "- P5:", "2. 95th percentile:".
_LISTED_PERCENTILE = re.compile(rf"[\n\"](?:[-•|# ]{{0,4}}|\d\d?\. ){_PERCENTILE}")
# Such a label anywhere in prose: the "P5 =" of "so P5 = 12".
_LOOSE_PERCENTILE = re.compile(rf"(?<![\w.]){_PERCENTILE}")
# The label before a range: "90% CI:", "interval for June is", "Answer (in GW):".
_RANGE_LABEL = re.compile(
    rf"(?i)(?:{_LEVEL}[ -]?(?:{_INTERVAL}|[CP]I|range)|\b(?:{_INTERVAL}|answer|final forecast))\b"
    rf"\"?{_ASIDE}(?: of\b|(?: for [^:\n]{{1,80}}?)? ?(?:[:=|>]|is\b:?|would be\b|(?=[\[(\n])))"
)
# A line that holds a label and nothing else, such as "Final 80% interval (in millions):".
_HEADING = re.compile(
    rf"(?i)[-# ]*(?:(?:my|an?|the) )?(?:final )?(?:{_LEVEL} )?"
    rf"(?:{_INTERVAL}|[CP]I|answer|forecast|(?<=% )range){_ASIDE}(?: is| would be)?:?"
)
# What ends a value: a line break, "</", "//", or a full stop other than that of "approx. 12".
_END_OF_VALUE = re.compile(r"(?i)\n|</|//|(?<!approx)(?<!rs)(?<!\.)\.(?: |$)")
# The start of a comment after a value: the " because" of "12 because", the "(" of "12 (low)".
_COMMENT = re.compile(
    r"(?i)[;|#\]\[\"]|\((?!or\b|-?\d\d?\))|,(?= ?[a-z'\"])|'(?!\d)| -+ (?=[a-z])| (?:because|since"
    r"|based|given|with|which|at|for|as|(?:assum|reflect|allow|account|cover|captur)(?:e?s|ing))\b"
)
# A further cell of a table's row that holds a number: the "| 120 |" of "130 | 120 |".
_NUMBER_CELL = re.compile(
    r"\| ?(?:about |around |roughly |approx[a-z.]* |[A-Z]{3} ?)?"
    r"[-~$€£]*\d[\d,.]*+(?!th|st|nd|rd)[^ |]*+(?: [^ |]++){0,2} ?(?:\||$)"
)
# A second value in a comment: "130 (initial), 120 (final)", "130 (revised to 120)".
_SECOND_VALUE = re.compile(r"(?i)\((?:(?:initial|draft)\)|(?:revised|widened) to)\W{0,3}\d")
# The prompt's own template, such as "<number>", or a remark such as "should be wide enough".
_NO_VALUE = re.compile(r"(?i)|\.+|<[a-z _]+>?|number|value|[xy]|(?!about|at )[a-z]+( \D\S*){2,}")
# What stands between two bounds: "12 to 18", "12 and 18", "12, 18", "12-18", "12..18".
_SEPARATOR = re.compile(r"(?i)\b(?:to|and)\b|[,;]|\.{2,3}|--(?= )|-|~")


class Statement(NamedTuple):
    """Holds two bounds as written, where their labels start, and any stated level.

    For a list of percentiles, `start` and `end` are both the list's start.
    """

    start: int
    end: int
    lower: str
    upper: str
    level: float | None = None
    is_range: bool = False


def marked_pairs(text: str) -> list[Statement]:
    """Return each LOWER and UPPER pair: in capitals, in tags or in JSON. A bound may be empty."""
    bounds = _labels_with_values(_MARKED_BOUND, text)
    return list(_pairs(text, [bound for bound in bounds if not _NO_VALUE.fullmatch(bound[1])]))


def listed_answers(text: str) -> list[Statement]:
    """Return the lists with one entry on a line: percentiles, or "Lower:" and "Upper:"."""
    return sorted([*_number_pairs(_PLAIN_BOUND, text), *_percentiles(_LISTED_PERCENTILE, text)])


def loose_statements(text: str) -> list[Statement]:
    """Return every interval that has a label, whether it is the model's answer or not."""
    lists = _percentiles(_LOOSE_PERCENTILE, text)
    return sorted([*_number_pairs(_LOOSE_BOUND, text), *lists, *_labelled_ranges(text)])


def line_before(text: str, position: int) -> str:
    """Return the words that lead up to a position, on its own line or else on the one above."""
    return text[max(0, position - MAX_LENGTH) : position].rstrip(' \n-•|"').rpartition("\n")[2]


def opening_value(text: str) -> str:
    """Return the value that opens the text, without any comment after it."""
    text = _END_OF_VALUE.split(text.lstrip(" \n[\"'"), maxsplit=1)[0]
    if ("|" in text and _NUMBER_CELL.search(text)) or _SECOND_VALUE.search(text):
        return text.rstrip(" |")  # With both of its numbers, so that it is refused.
    for comment in _COMMENT.finditer(text):
        if not is_unit_note(text[comment.end() :].partition(")")[0]):
            text = text[: comment.start()]
            break
    # Turn "<12>" into "12", and drop the words that lead to the next label, as in "12 and my".
    return re.sub(r"^<([-\d,.]+)>|\b(?:and|to|the|my| )+$", r"\1", text.rstrip(" ,./&-"))


def with_note(value: str, *notes: str) -> str:
    """Give a value the unit of a label such as "LOWER (in millions)", unless it has a scale."""
    note = next((note for note in notes if note and is_unit_note(note)), "")
    has_own = note and any(word == "%" or could_be_scale(word) for word in words(value))
    return f"{value} ({note})" if note and not has_own else value


def _labels_with_values(pattern: re.Pattern[str], text: str) -> Iterator[tuple[re.Match[str], str]]:
    labels = list(pattern.finditer(text))
    for label, end in zip(labels, [*map(re.Match.start, labels[1:]), len(text)], strict=False):
        yield label, opening_value(text[label.end() : min(end, label.end() + MAX_LENGTH)])


def _number_pairs(pattern: re.Pattern[str], text: str) -> Iterator[Statement]:
    bounds = [one for one in _labels_with_values(pattern, text) if leading_number_end(one[1])]
    return (pair for pair in _pairs(text, bounds) if pair.lower and pair.upper)


def _pairs(text: str, bounds: list[tuple[re.Match[str], str]]) -> Iterator[Statement]:
    """Pair each lower bound with the upper bound next to it. Yield a last, lone bound too."""
    waiting: dict[bool, tuple[re.Match[str], str]] = {}
    paired: dict[bool, str] = {}
    sides = ["lower" in label[0][:8].lower() for label, _ in bounds]
    for place, (is_lower, bound) in enumerate(zip(sides, bounds, strict=True)):
        if sides[place : place + 3] == [True, False]:  # The last two, even after a stray bound.
            waiting.clear()
        waiting[is_lower] = bound
        if len(waiting) == 2:
            (first, lower), (second, upper) = waiting.pop(True), waiting.pop(False)
            paired = {True: lower, False: upper}
            start, end = sorted((first.start(), second.start()))
            level, note = _level_and_note(text, start, end)
            asides = [label["aside"] or "" for label in (first, second)]
            # A note such as "5th percentile" or "p5" after the lower label gives the level.
            if rank := re.match(rf"(?i)({_RANK})(?:th|%) percentile|p({_RANK})$", asides[0]):
                level = 1 - float(rank[1] or rank[2]) / 50
            elif asides[0] == asides[1] and (shared := re.match(_LEVEL, asides[0])):
                level = float(shared[1]) / 100
            lower, upper = with_note(lower, asides[0], note), with_note(upper, asides[1], note)
            yield Statement(start, end, lower, upper, level)
    for is_lower, (label, value) in waiting.items():
        if value != paired.get(is_lower):
            yield Statement(*label.span(), value if is_lower else "", "" if is_lower else value)


def _level_and_note(text: str, start: int, end: int) -> tuple[float | None, str]:
    """Read the level and the unit in an answer's heading, or in its other JSON keys."""
    if text[start] == '"':
        keys = text[max(0, start - 80) : end + 120]
        # A key such as "confidence": 0.9 or "level": 90.
        level = re.search(r'"(?:confidence|level)(?:_level)?" ?: ?"?(0?\.[5-9]\d*|[5-9]\d)\b', keys)
        unit = re.search(r'"units?" ?: ?"([^"]*)"', keys)
        return level and float(level[1]) / (1 if "." in level[1] else 100), unit[1] if unit else ""
    heading = _HEADING.fullmatch(line_before(text, start))
    level = heading and re.search(_LEVEL, heading[0])
    return level and float(level[1]) / 100, (heading and heading["aside"]) or ""


def _percentiles(pattern: re.Pattern[str], text: str) -> Iterator[Statement]:
    """Yield a statement for each two matching percentiles of a list, such as 5 and 95."""
    lists: list[tuple[int, dict[float, str]]] = []
    previous_end, previous_rank = 0, 0.0
    for label, value in _labels_with_values(pattern, text):
        rank = float(label[1] or label[2])
        rank = round(rank * 100, 6) if rank < 1 and re.search(r'["qQ]', label[0]) else rank
        lines_apart = text.count("\n", previous_end, label.start() + 1)
        starts_again = rank < previous_rank and lines_apart > 1
        if not lists or rank in lists[-1][1] or starts_again or lines_apart > 4:
            lists.append((label.start(), {}))
        lists[-1][1][rank] = value if leading_number_end(value) else ""
        previous_end, previous_rank = label.end(), rank
    for start, values in lists:
        note = _level_and_note(text, start, start)[1]
        for rank in values:
            if rank < 50 and values[rank] and values.get(100 - rank):
                lower, upper = with_note(values[rank], note), with_note(values[100 - rank], note)
                yield Statement(start, start, lower, upper, 1 - rank / 50)


def _labelled_ranges(text: str) -> Iterator[Statement]:
    """Yield ranges such as "90% interval: 12 to 18" and "Final answer: [12, 18]"."""
    for label in _RANGE_LABEL.finditer(text):
        rest = text[label.end() : label.end() + MAX_LENGTH].lstrip()
        # A range in brackets: "[12, 18]" or "(12-18)".
        if brackets := re.match(r"[\[(]([^\[\]()]*)[\])]", rest):
            inside = " ".join(brackets[1].split())
            if inside.count(",") == 1 and not re.search(r"\d ?(?:-|to|;) ?\d", inside):
                inside = inside.replace(",", " , ")
            rest = inside + rest[brackets.end() :]
        # Drop an opening such as "from" or "roughly between".
        rest = re.sub(r"(?i)^(?:(?:about|roughly|approximately) )?(?:from|between) ", "", rest)
        line, end = rest.partition("\n")[0], leading_number_end(rest)
        separator = _SEPARATOR.search(line, end) if end else None
        if separator and leading_number_end(upper := opening_value(line[separator.end() :])):
            # A level that follows the range: "12 to 18 with 80% confidence".
            after = re.search(r"\d\d ?% ?(?:confidence|probability|level|interval|[CP]I)", line)
            level = re.search(_LEVEL, label[0] + (after[0] if after else ""))
            lower = with_note(line[: separator.start()].strip(), label["aside"])
            upper, share = with_note(upper, label["aside"]), level and float(level[1]) / 100
            yield Statement(*label.span(), lower, upper, share, is_range=True)
