"""Reads the nine lines of quantiles that end a reply. No looser form is read."""

import re
from itertools import pairwise

from quantsight_tasks.replies import intervals as replies
from quantsight_tasks.replies.markup import plain_reply, without_reasoning
from quantsight_tasks.replies.numbers import MAX_LENGTH
from quantsight_tasks.replies.statements import Statement, opening_value, with_note
from quantsight_tasks.replies.units import read_unit

LEVELS = (0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975)
LABELS = tuple(f"P{level * 100:g}" for level in LEVELS)

# A label, with any note in brackets: "P5:", "P50 (median) =", or the "P95 |" of a table's row.
_LABEL = r"[Pp](?P<rank>\d\d?(?:\.\d{1,3})?) ?(?:\((?P<note>[^()\n]{1,60})\) ?)?[:=|]"
_LINE = re.compile(rf"\n[-•>|# ]{{0,4}}(?:\d\. )?{_LABEL}(?P<value>.*)")
# A quantile that is given again in another way: "P95 → 300", "P95 should be about 300".
_RESTATED = re.compile(
    r"\b[Pp]\d[\d.]{0,4}+[^\w\n(]{1,5}(?:(?:should be|becomes|is|to)(?: [a-z]+)?\W{1,3})?\d"
)

_Block = list[re.Match[str]]


def read_quantiles(text: str, unit: str = "") -> list[float]:
    r"""Return a reply's value at each of `LEVELS`, or raise a `ValueError` that says why not.

    The last run of quantile lines counts. It must give each of the nine one value, and none may
    be smaller than the one before it.

    >>> reply = "\n".join(f"{label}: {place}k" for place, label in enumerate(LABELS, 1))
    >>> read_quantiles(reply, "ships")[4]
    5000.0
    """
    text, in_unit = plain_reply(without_reasoning(text)), read_unit(unit)
    if not (blocks := _blocks(text)):
        raise ValueError(f"the reply has none of the lines {LABELS[0]} to {LABELS[-1]}")
    *earlier, last = blocks
    given = _by_label(last)
    _check_complete(given)
    values = [float(replies.read_bound(given[label][0], in_unit)) for label in LABELS]
    for (label, value), (next_label, next_value) in pairwise(zip(LABELS, values, strict=True)):
        if value > next_value:
            raise ValueError(f"{label} is above {next_label}")
    _check_last_word(text, earlier, last)
    # Each central interval must pass the checks that an interval passes: on its scale, and on
    # whether it is the answer or only a remark.
    drafts = [block for block in earlier if len(block) == len(last)][-1:]
    intervals = [*(_central(draft, _by_label(draft)) for draft in drafts), _central(last, given)]
    for found in zip(*intervals, strict=True):
        replies.only_reading(text, list(found), in_unit, confidence=0.9, any_level=True)
    return values


def _blocks(text: str) -> list[_Block]:
    """Group the quantile lines that have nothing but empty lines between them.

    A few lines with no figure, such as "P50: as last month", are remarks and make no group.
    """
    blocks: list[_Block] = []
    for line in _LINE.finditer(text):
        if not blocks or text[blocks[-1][-1].end() : line.start()].strip():
            blocks.append([])
        blocks[-1].append(line)
    return [
        block
        for block in blocks
        if len(block) >= len(LEVELS) or any(re.search(r"\d", line["value"]) for line in block)
    ]


def _by_label(block: _Block) -> dict[str, list[str]]:
    """Return a block's values as they are written, by their labels."""
    given: dict[str, list[str]] = {}
    for line in block:
        value = with_note(opening_value(line["value"][:MAX_LENGTH]), line["note"] or "")
        given.setdefault(f"P{float(line['rank']):g}", []).append(value)
    return given


def _check_complete(given: dict[str, list[str]]) -> None:
    if missing := [label for label in LABELS if label not in given]:
        raise ValueError(f"the last answer has no line for {', '.join(missing)}")
    if repeated := [label for label in LABELS if len(set(given[label])) > 1]:
        raise ValueError(f"the last answer has more than one line for {repeated[0]}")


def _central(block: _Block, given: dict[str, list[str]]) -> list[Statement]:
    """Return a block's central intervals, from the widest to the median."""
    values = [given.get(label, [""])[-1] for label in LABELS]
    return [
        Statement(block[0].start(), block[-1].start(), values[place], values[-1 - place])
        for place in range(len(LEVELS) // 2 + 1)
    ]


def _check_last_word(text: str, earlier: list[_Block], last: _Block) -> None:
    """Refuse lines that the reply goes on to change, or that may not be its own answer."""
    start, below = last[0].start(), text[last[-1].start("value") :]
    final = replies.FINAL_WORD.search(below)
    has_another_list = len(re.findall(r"\n[^\n\d]*\d", below)) >= len(LEVELS)
    is_corrected = final and re.search(r"\d", below[final.start() :])
    if _RESTATED.search(below) or has_another_list or is_corrected:
        raise ValueError("the reply goes on after its nine lines, and may revise them")
    if earlier and replies.NEW_QUESTION.search(text, earlier[0][-1].end(), start):
        raise ValueError("the reply goes on to answer another question")
    if any(len(block) >= len(LEVELS) for block in earlier) and not replies.is_own(text, start + 1):
        raise ValueError("the reply gives two lists, and either could be its answer")
