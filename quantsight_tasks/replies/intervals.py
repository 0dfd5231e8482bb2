"""Reads the forecast that ends a model's reply: an interval, or nine quantiles.

`markup.py` makes the reply plain, `statements.py` finds the intervals that it states, and
`numbers.py` converts their bounds. This module chooses the answer among them, and refuses it if
`ambiguity.py` finds a second reading.
"""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from quantsight_tasks.replies import ambiguity, statements
from quantsight_tasks.replies.markup import plain_reply, without_reasoning
from quantsight_tasks.replies.numbers import MAX_LENGTH, Amount, format_number, read_amount
from quantsight_tasks.replies.statements import Statement
from quantsight_tasks.replies.units import Unit, plain_percent, read_unit

LEVELS = (0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975)
LABELS = tuple(f"P{level * 100:g}" for level in LEVELS)

# A line that announces a last word: "My final answer:", "Correction:", "On reflection".
_FINAL_WORD = re.compile(
    r"\n[-#> ]{0,4}(?i:(?:so,? |here is )?(?:my |our |the )?(?:final|revised|corrected|updated)"
    r"(?::|(?: \S+){0,2} (?:answer|interval|forecast|bounds|percentiles|range|[CP]I)\b)"
    r"|(?:correction|actually|wait)[,:]|on reflection|on second thought|let me (?:widen|revise))"
)
# A line on which the model starts another turn by itself: "Question 2:", "User:".
_NEW_QUESTION = re.compile(r"\n[# ]{0,4}(?:Question(?: \d+)?|User|Human):")
# Words that give an interval to another person or time: "the bank's", "last", "if", "I found".
_NOT_OWN = re.compile(
    r"(?i)(?<!here)(?<!\bit)(?<!that)(?<!let)'s\b|\b(?:last|previous(?:ly)?|earlier|initial(?:ly)?"
    r"|their|its|reported|published|gave|had|was|were|if|historical(?:ly)?|according|comparison"
    r"|example|not|naive|wrote|i (?:note|see|saw|found|read|recall))\b"
)
# A clause that claims an interval, as "so my" does, or holds only filler, as "Thus, the" does.
_OWN = re.compile(
    r"(?i)\b(?:my|our|i|me|we|final|revised|updated|this (?:gives|yields))\b"
    r"|^(?:\b(?:an?|and|the|so|thus|hence|therefore|then|overall|forecast|estimated?|json"
    r"|reasonable|calibrated|best)\b|[\W\d_])*+$"
)

# A label, with any note in brackets: "P5:", "P50 (median) =", or the "P95 |" of a table's row.
_QUANTILE_LABEL = r"[Pp](?P<rank>\d\d?(?:\.\d{1,3})?) ?(?:\((?P<note>[^()\n]{1,60})\) ?)?[:=|]"
_QUANTILE_LINE = re.compile(rf"\n[-•>|# ]{{0,4}}(?:\d\. )?{_QUANTILE_LABEL}(?P<value>.*)")
# A quantile that is given again in another way: "P95 → 300", "P95 should be about 300".
_RESTATED = re.compile(
    r"\b[Pp]\d[\d.]{0,4}+[^\w\n(]{1,5}(?:(?:should be|becomes|is|to)(?: [a-z]+)?\W{1,3})?\d"
)

_Block = list[re.Match[str]]


@dataclass(frozen=True)
class Interval:
    """Holds a forecast's two bounds, in the question's unit.

    >>> str(Interval(800, 1400.5))
    '800 to 1,400.5'
    """

    lower: float
    upper: float

    def __str__(self) -> str:
        return f"{format_number(self.lower)} to {format_number(self.upper)}"


def parse_interval(text: str, *, unit: str = "", confidence: float = 0.9) -> Interval:
    r"""Read a reply's final interval, or raise a `ValueError` that says why there is none.

    Args:
        text: The model's reply.
        unit: The question's unit, which the bounds are converted into.
        confidence: The level asked for. An interval labelled with another level is not taken.

    >>> parse_interval("**LOWER:** 800 million\n**UPPER:** $1.4bn", unit="million USD")
    Interval(lower=800.0, upper=1400.0)
    """
    return read_interval(text, unit, confidence, any_level=False)


def read_interval(text: str, unit: str, confidence: float, any_level: bool) -> Interval:
    """Read a reply as `parse_interval` does. With `any_level`, any level in a label will do."""
    text = plain_reply(without_reasoning(text))
    found = _marked_answers(text) or [
        one for one in statements.loose_statements(text) if _is_own(text, one.start)
    ]
    return _only_reading(text, found, read_unit(unit), confidence, any_level)


def read_marked_interval(text: str, unit: str, confidence: float) -> Interval:
    """Read a reply as `parse_interval` does, but refuse one that has only a looser form."""
    text = without_reasoning(text)
    # For speed, the prose far above the first LOWER is read only if nothing is marked below it.
    start = max(0, text.find("LOWER") - MAX_LENGTH)
    found = _marked_answers(plain := plain_reply(text[start:]))
    if start and not found:
        found = _marked_answers(plain := plain_reply(text))
    return _only_reading(plain, found, read_unit(unit), confidence, any_level=False)


def read_quantiles(text: str, unit: str = "") -> list[float]:
    r"""Return a reply's value at each of `LEVELS`, or raise a `ValueError` that says why not.

    The last run of quantile lines counts. It must give each of the nine one value, and none may
    be smaller than the one before it. No looser form is read.

    >>> reply = "\n".join(f"{label}: {place}k" for place, label in enumerate(LABELS, 1))
    >>> read_quantiles(reply, "ships")[4]
    5000.0
    """
    text, in_unit = plain_reply(without_reasoning(text)), read_unit(unit)
    if not (blocks := _quantile_blocks(text)):
        raise ValueError(f"the reply has none of the lines {LABELS[0]} to {LABELS[-1]}")
    *earlier, last = blocks
    given = _by_label(last)
    if missing := [label for label in LABELS if label not in given]:
        raise ValueError(f"the last answer has no line for {', '.join(missing)}")
    for label in LABELS:
        if len({float(_read_bound(value, in_unit)) for value in given[label]}) > 1:
            raise ValueError(f"the last answer has more than one line for {label}")
    values = [float(_read_bound(given[label][0], in_unit)) for label in LABELS]
    for (label, value), (next_label, next_value) in pairwise(zip(LABELS, values, strict=True)):
        if value > next_value:
            raise ValueError(f"{label} is above {next_label}")
    _check_last_word(text, earlier, last)
    # Each central interval must pass the checks that an interval passes: on its scale, and on
    # whether it is the answer or only a remark.
    drafts = [block for block in earlier if len(block) == len(last)][-1:]
    intervals = [
        *(_central_intervals(draft, _by_label(draft)) for draft in drafts),
        _central_intervals(last, given),
    ]
    for found in zip(*intervals, strict=True):
        _only_reading(text, list(found), in_unit, confidence=0.9, any_level=True)
    return values


def _marked_answers(text: str) -> list[Statement]:
    """Return the pairs, or else the lists, or what a later final answer puts in their place."""
    marked = statements.marked_pairs(text)
    if not any(pair.lower and pair.upper for pair in marked):
        marked = statements.listed_answers(text) or marked
    marked = [one for one in marked if one.start == marked[0].start or not _is_remark(text, one)]
    if not marked:
        return []
    first, last = marked[0], marked[-1]
    if first.lower != last.lower and _NEW_QUESTION.search(text, first.end, last.start):
        raise ValueError("the reply goes on to answer another question")
    if not _FINAL_WORD.search(text, last.end + 1):
        return marked
    later = (one for one in statements.loose_statements(text) if one.start > last.end + 1)
    return [one for one in later if _is_announced(text, one.start)] or marked


def _is_remark(text: str, later: Statement) -> bool:
    """Return whether this is a pair quoted in a sentence, or a list given for comparison."""
    lead = statements.line_before(text, later.start)
    if later.start == later.end:
        # A heading such as "For comparison, last year:".
        return bool(re.match(r"(?i)\W*for (?:comparison|reference|context).*:$", lead))
    is_inline = "\n" not in text[later.start - 4 : later.end]
    return is_inline and bool(_NOT_OWN.search(re.split(r"[.!?,;:] ", f"{lead} ")[-1]))


def _is_announced(text: str, start: int) -> bool:
    """Return whether a statement's line, or the heading above, marks it as the final answer."""
    lead = statements.line_before(text, start).strip()
    return bool(_FINAL_WORD.match(f"\n{lead} {text[start : start + 60]}")) and _is_own(text, start)


def _is_own(text: str, start: int) -> bool:
    """Return whether the words just before a looser form give it as the model's own."""
    lead = statements.line_before(text, start)
    above = text[max(0, start - 8) : start].rstrip(' -•|"').endswith("\n")
    sentence = re.split(r"[.!?] ", lead)[-1] if lead.endswith(":") or not above else ""
    # The words after the last comma, colon or semicolon. The comma in 1,200 is none.
    clause = re.split(r"[,:;](?!\d)", sentence.rstrip(":"))[-1]
    # A sentence such as "According to the bank", but not "According to my model".
    is_borrowed = re.match(r"(?i)(?:if|according|for comparison)\b(?!.*\bmy\b)", sentence)
    is_claimed = above or lead.endswith(":") or _OWN.search(clause)
    return bool(is_claimed and not is_borrowed and not _NOT_OWN.search(clause))


def _only_reading(
    text: str, found: list[Statement], unit: Unit, confidence: float, any_level: bool
) -> Interval:
    """Return the last interval at the level, unless the text around it allows another reading."""
    answer = _at_level(found, confidence, any_level)
    interval = _to_interval(answer, unit)
    note = ambiguity.other_scale(text, answer, interval.upper, unit)
    if note and _read_bound(answer.upper, unit).factor is None:
        raise ValueError(f"the bounds may be in {note!r}, so their scale is ambiguous")
    if not any_level:
        levels = ambiguity.stated_levels(text, answer, unit)
        if not all(math.isclose(level, confidence) for level in levels):
            raise ValueError(f"the last interval may not be at the {confidence * 100:g}% level")
    earlier = [one for one in found if one.start < answer.start][-1:]
    rivals = [one for one in earlier if ambiguity.may_be_remark(text, one, answer, confidence)]
    rivals += [
        one
        for one in ambiguity.revisions(text, answer)
        if (any_level or math.isclose(one.level or confidence, confidence))
        and _is_own(text, one.start)
    ]
    if any(_differs(rival, interval, unit) for rival in rivals):
        raise ValueError("the reply gives two intervals, and either could be its answer")
    return interval


def _at_level(found: list[Statement], confidence: float, any_level: bool) -> Statement:
    if not found:
        raise ValueError("the reply has no marked final answer with both bounds")
    if any_level:  # The pairs of one percentile list start together, and `confidence` chooses.
        found = [one for one in found if one.start == found[-1].start]
    for one in reversed(found):
        if not one.level or math.isclose(one.level, confidence) or (any_level and len(found) == 1):
            return one
    raise ValueError(f"the reply gives no interval at the {confidence * 100:g}% level")


def _to_interval(statement: Statement, unit: Unit) -> Interval:
    if not (statement.lower and statement.upper):
        raise ValueError(f"the last answer has no {'upper' if statement.lower else 'lower'} bound")
    lower, upper = _read_bound(statement.lower, unit), _read_bound(statement.upper, unit)
    interval = Interval(float(_with_shared_scale(lower, upper, statement.is_range)), float(upper))
    if interval.lower > interval.upper:
        raise ValueError("the lower bound is above the upper bound")
    return interval


def _read_bound(bound: str, unit: Unit) -> Amount:
    """Read one value of an answer, with any note on its unit."""
    amount = read_amount(plain_percent(bound), unit)
    if "(" in bound and amount.factor and 1 < amount.factor <= abs(amount.digits):
        raise ValueError(f"{bound!r} may already be written in full, so its scale is ambiguous")
    return amount


def _with_shared_scale(lower: Amount, upper: Amount, is_range: bool) -> Amount:
    """Read "1.5 to 2.5 million" with one scale, and "800,000 to 1.2 million" with two."""
    if lower.factor is not None or upper.factor in (None, 1) or lower.digits == 0:
        return lower
    if abs(lower.digits) * 1000 > abs(upper.digits * upper.factor) and (
        lower.digits > upper.digits or not is_range
    ):
        return lower
    if is_range and lower.digits <= upper.digits:
        return Amount(lower.digits, upper.factor)
    raise ValueError("only one bound has a scale word, so the other's scale is ambiguous")


def _differs(statement: Statement, interval: Interval, unit: Unit) -> bool:
    with suppress(ValueError):
        return _to_interval(statement, unit) != interval
    return False


def _quantile_blocks(text: str) -> list[_Block]:
    """Group the quantile lines that have nothing but empty lines between them.

    Plain lines that start again below a bulleted list or a table make a group of their own.
    A few lines with no figure, such as "P50: as last month", are remarks and make no group.
    """
    blocks: list[_Block] = []
    for line in _QUANTILE_LINE.finditer(text):
        above = blocks[-1][-1] if blocks else None
        if not above or text[above.end() : line.start()].strip() or _starts_again(above, line):
            blocks.append([])
        blocks[-1].append(line)
    return [
        block
        for block in blocks
        if len(block) >= len(LEVELS) or any(re.search(r"\d", line["value"]) for line in block)
    ]


def _starts_again(above: re.Match[str], line: re.Match[str]) -> bool:
    was_plain, is_plain = (one[0].lstrip()[0] in "Pp" for one in (above, line))
    return is_plain and not was_plain and float(line["rank"]) == LEVELS[0] * 100


def _by_label(block: _Block) -> dict[str, list[str]]:
    """Return a block's values as they are written, by their labels."""
    given: dict[str, list[str]] = {}
    for line in block:
        value = statements.with_note(
            statements.opening_value(line["value"][:MAX_LENGTH]), line["note"] or ""
        )
        given.setdefault(f"P{float(line['rank']):g}", []).append(value)
    return given


def _central_intervals(block: _Block, given: dict[str, list[str]]) -> list[Statement]:
    """Return a block's central intervals, from the widest to the median."""
    values = [given.get(label, [""])[-1] for label in LABELS]
    return [
        Statement(block[0].start(), block[-1].start(), values[place], values[-1 - place])
        for place in range(len(LEVELS) // 2 + 1)
    ]


def _check_last_word(text: str, earlier: list[_Block], last: _Block) -> None:
    """Refuse lines that the reply goes on to change, or that may not be its own answer."""
    start, below = last[0].start(), text[last[-1].start("value") :]
    final = _FINAL_WORD.search(below)
    has_another_list = len(re.findall(r"\n[^\n\d]*\d", below)) >= len(LEVELS)
    is_corrected = final and re.search(r"\d", below[final.start() :])
    if _RESTATED.search(below) or has_another_list or is_corrected:
        raise ValueError("the reply goes on after its nine lines, and may revise them")
    if earlier and _NEW_QUESTION.search(text, earlier[0][-1].end(), start):
        raise ValueError("the reply goes on to answer another question")
    if any(len(block) >= len(LEVELS) for block in earlier) and not _is_own(text, start + 1):
        raise ValueError("the reply gives two lists, and either could be its answer")
