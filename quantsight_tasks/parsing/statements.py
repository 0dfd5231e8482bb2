"""Finding the places in a reply where an interval is stated.

Every look around a match has a bounded reach, which keeps the time linear in the reply's length.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from quantsight_tasks.parsing.numbers import MAX_LENGTH, leading_number_end
from quantsight_tasks.parsing.units import SCALE_WORDS


@dataclass(frozen=True)
class Statement:
    """The text of two bounds, or the problem that keeps a stated answer from being read."""

    position: int
    lower: str = ""
    upper: str = ""
    level: float | None = None
    is_range: bool = False
    problem: str | None = None


class _Bound(NamedTuple):
    position: int
    side: str
    value: str
    level: float | None


_SCALE = "|".join(SCALE_WORDS)
_LEVEL = r"(?<![\d.])(?P<level>\d\d?(?:\.\d\d?)?) ?%"
_ASIDE = r"(?: ?\((?P<aside>[^()\n]{1,60})\))?"
_INTERVAL = r"(?:(?:central|predictive|prediction|confidence|credible|forecast)[ _]){0,2}interval"
_RANK = r"\d\d?(?:\.\d)?"

# The three patterns that scan a whole reply open with a quick look ahead, for speed.
_BOUND = re.compile(
    r"(?=[<'lu])(?:<(?P<tag>lower|upper)(?:[ _-]?bound)?>"
    r"|(?<![a-z/])'?(?P<label>lower|upper)(?:[ _-]?(?:bound|limit|end|estimate))?'?"
    rf"{_ASIDE} ?(?:[:=|]|(?<=bound )is\b|(?=[~≈])))",
    re.IGNORECASE,
)
_LABEL = re.compile(
    r"(?=\d|in|an|ce|co|cr|fo|pr)"
    rf"(?:{_LEVEL}[ -]?(?:{_INTERVAL}|[CP]I|range)|(?<![a-z])(?:{_INTERVAL}|answer))\b{_ASIDE}"
    r"(?: for [^:\n]{1,80}?)? ?(?:[:=|>]|is\b:?|would be\b|of\b|(?=[\[(\n]))",
    re.IGNORECASE,
)
_PERCENTILE = re.compile(
    r"(?=[\dpq])"
    rf"(?<![\w.])(?:(?:percentile|p|q)[ _]?({_RANK})|({_RANK})(?:st|nd|rd|th)?[ _]percentile"
    rf"|({_RANK})(?:%|th))(?: ?\([^()\n]{{1,30}}\))? ?[:=|]",
    re.IGNORECASE,
)
_LEVEL_NEARBY = re.compile(
    rf"{_LEVEL}[ -]?(?:confidence|probability|level|{_INTERVAL}|[CP]I)\b"
    r"|\b(?:confidence|level)(?:[ _]level)? ?[:=] ?(?P<value>0?\.\d{1,4}|\d\d)\b",
    re.IGNORECASE,
)
_END_OF_VALUE = re.compile(
    r"[\n;|#\]]|</|//|(?<!approx)(?<!rs)(?<!\.)\.(?: |$)|,(?= ?[a-z']|\s*$)| - (?=[a-z]{4})"
    rf"| ?\((?!(?:in )?(?:{_SCALE})\b|[a-z%]{{1,4}}\)|or\b|[-+]?\d{{1,2}}\)$)"
    r"| (?:because|since|based|given|assuming|with|which|reflecting|at|for|as)\b",
    re.IGNORECASE,
)
_SEPARATOR = re.compile(r"\b(?:to|and)\b|[,;]|\.{2,3}|--(?= )|-|~", re.IGNORECASE)
_NOT_OWN = re.compile(
    r"(?<!here)(?<!\bit)(?<!that)(?<!let)'s\b|\b(?:last|previous(?:ly)?|earlier|initial(?:ly)?"
    r"|their|its|his|her|reported|published|gave|had|was|were|if|historical(?:ly)?|according"
    r"|example|e\.g|not|naive)\b",
    re.IGNORECASE,
)
_OWN = re.compile(r"\b(?:my|our|i|final|revised|updated)\b", re.IGNORECASE)
_FILLER = re.compile(
    r"\b(?:a|an|and|the|so|thus|hence|therefore|then|with|overall|answer|forecast|estimated?"
    r"|json|reasonable|calibrated|best|new)\b|[\W\d_]",
    re.IGNORECASE,
)


def find_statements(text: str) -> list[Statement]:
    """Every answer stated in a plain reply, in order."""
    found = [*_bound_pairs(text), *_labelled_ranges(text), *_percentile_pairs(text)]
    return sorted(found, key=lambda statement: statement.position)


def _bound_pairs(text: str) -> Iterator[Statement]:
    """LOWER and UPPER lines, tags, and JSON keys."""
    waiting: dict[str, _Bound] = {}
    bounds = list(_bounds(text))
    ends_in_order = [bound.side for bound in bounds[-2:]] == ["lower", "upper"]
    for bound in bounds:
        # A stray upper bound must not pair with the lower bound of the final answer.
        if ends_in_order and bound is bounds[-2]:
            waiting.clear()
        waiting[bound.side] = bound
        if len(waiting) == 2:
            lower, upper = waiting["lower"], waiting["upper"]
            start = min(lower.position, upper.position)
            level = lower.level or _level_of_pair(text, start, bound.position)
            yield Statement(bound.position, lower.value, upper.value, level)
            waiting.clear()
    for bound in waiting.values():
        missing = "upper" if bound.side == "lower" else "lower"
        yield Statement(bound.position, problem=f"the last answer has no {missing} bound")


def _bounds(text: str) -> Iterator[_Bound]:
    previous = -MAX_LENGTH
    for match, value in _labels_with_values(_BOUND, text):
        same_line = match.start() - previous < 60 and "\n" not in text[previous : match.start()]
        if _is_bound(text, match, value, follows_bound=same_line):
            side, aside = (match["tag"] or match["label"]).lower(), match["aside"]
            yield _Bound(match.start(), side, _with_scale(value, aside), _percentile_level(aside))
            previous = match.start()


def _is_bound(text: str, match: re.Match[str], value: str, follows_bound: bool) -> bool:
    if match["tag"] or match["label"].isupper():
        is_template = not value or re.fullmatch(r"[<\[][a-z _]+>?|\.\.\.?", value, re.IGNORECASE)
        return not is_template and not _NOT_OWN.search(_lead_in(text, match.start())[1])
    is_value = leading_number_end(value) or re.match(r"-?(?:inf|nan\b|null|∞)", value.lower())
    return bool(is_value) and (follows_bound or _speaker(text, match.start()) == "own")


def _labelled_ranges(text: str) -> Iterator[Statement]:
    """Such as "90% interval: 12 to 18" and "Final answer: [12, 18]"."""
    for label in _LABEL.finditer(text):
        rest = text[label.end() : label.end() + MAX_LENGTH].lstrip()
        bounds = _split_range(rest)
        speaker = _speaker(text, label.start())
        if speaker == "other" or not (bounds or (label["level"] and leading_number_end(rest))):
            continue
        if not bounds:
            yield Statement(label.start(), problem="the last interval does not give two bounds")
        elif speaker == "unclear":
            yield Statement(label.start(), problem="the last range is not marked as the answer")
        else:
            percent = label["level"] or next(iter(re.findall(_LEVEL, label["aside"] or "")), None)
            level = float(percent) / 100 if percent else _level_in(rest.partition("\n")[0])
            lower, upper = (_with_scale(bound, label["aside"]) for bound in bounds)
            yield Statement(label.start(), lower, upper, level, is_range=True)


def _split_range(text: str) -> tuple[str, str] | None:
    if brackets := re.match(r"[\[(]([^\[\]()]*)[\])]", text):
        inside = " ".join(brackets[1].split())
        if inside.count(",") == 1 and not re.search(r"\d ?(?:-|to|;) ?\d", inside):
            inside = inside.replace(",", " , ")
        text = inside + text[brackets.end() :]
    text = re.sub(r"^(?:(?:about|roughly|approximately) )?(?:from|between) ", "", text, flags=re.I)
    end = leading_number_end(text)
    separator = _SEPARATOR.search(text.partition("\n")[0], end) if end else None
    if not separator:
        return None
    upper = _value(text[separator.end() :])
    return (text[: separator.start()].strip(), upper) if leading_number_end(upper) else None


def _percentile_pairs(text: str) -> Iterator[Statement]:
    """One statement for each pair of matching percentiles in a list."""
    for entries in _percentile_lists(text):
        values = {rank: value for rank, (_, value) in entries.items()}
        start = min(position for position, _ in entries.values())
        heading_end = len(text[max(0, start - 8) : start].rstrip(" \n-|")) + max(0, start - 8)
        if len(values) < 2 or _speaker(text, heading_end, within_clause=True) == "other":
            continue
        pairs = [rank for rank in values if rank < 50 and 100 - rank in values]
        for rank in pairs:
            yield Statement(start, values[rank], values[100 - rank], level=1 - rank / 50)
        if not pairs:
            yield Statement(start, problem="the percentiles hold no matching pair")


def _percentile_lists(text: str) -> Iterator[dict[float, tuple[int, str]]]:
    entries: dict[float, tuple[int, str]] = {}
    previous = 0
    for match, value in _labels_with_values(_PERCENTILE, text):
        rank = float(next(filter(None, match.groups())))
        if entries and (rank in entries or match.start() - previous > MAX_LENGTH):
            yield entries
            entries = {}
        if leading_number_end(value):
            entries[rank] = (match.start(), value)
        previous = match.end()
    if entries:
        yield entries


def _labels_with_values(label: re.Pattern[str], text: str) -> Iterator[tuple[re.Match[str], str]]:
    for match, following in pairwise([*label.finditer(text), None]):
        assert match
        end = min(following.start() if following else len(text), match.end() + MAX_LENGTH)
        yield match, _value(text[match.end() : end])


def _value(text: str) -> str:
    """The value that opens the text, without any comment after it."""
    text = text.lstrip().removeprefix("[").replace("'", "", text.lstrip().startswith("'") * 2)
    value = _END_OF_VALUE.split(text, maxsplit=1)[0]
    return re.sub(r"(?:[ ,./&-]|\b(?:and|to|the|my)\b)+$", "", value)


def _with_scale(value: str, aside: str | None) -> str:
    """Carry the scale of "LOWER (in millions): 3" over to the value."""
    scale = re.match(rf"(?:in )?({_SCALE})\b", aside or "", re.IGNORECASE)
    has_own = re.search(rf"\b(?:{_SCALE})\b|\d ?[kmb]\b", value, re.IGNORECASE)
    return f"{value} {scale[1]}" if scale and not has_own else value


def _percentile_level(aside: str | None) -> float | None:
    rank = re.match(rf"({_RANK})(?:st|nd|rd|th|%) percentile|p({_RANK})$", (aside or "").lower())
    return 1 - float(rank[1] or rank[2]) / 50 if rank else None


def _level_of_pair(text: str, start: int, end: int) -> float | None:
    """The level in a short heading just above two bounds, or in a field beside them."""
    heading = text[max(0, start - 80) : start].rstrip(" \n-").rpartition("\n")[2]
    is_heading = heading.endswith((":", ",")) or (len(heading) < 40 and not heading.endswith("."))
    has_own_range = re.search(r"(?:interval|[CP]I)\W{1,4}\d", heading)
    field = re.match(r"[^\n,]*,\s*((?:confidence|level)[^\n,]*)", text[end : end + 80], re.I)
    return _level_in(heading if is_heading and not has_own_range else "") or _level_in(
        field[1] if field else ""
    )


def _level_in(text: str) -> float | None:
    numbers = [float(level or value) for level, value in _LEVEL_NEARBY.findall(text)]
    return None if not numbers else numbers[-1] / 100 if numbers[-1] > 1 else numbers[-1]


def _lead_in(text: str, position: int) -> tuple[str, str]:
    """The sentence, and the clause, up to a position."""
    sentence = re.split(r"\n|[.!?] ", text[max(0, position - 160) : position])[-1]
    return sentence, re.split(r"[,:;](?!\d)", sentence)[-1]


def _speaker(
    text: str, position: int, within_clause: bool = False
) -> Literal["own", "other", "unclear"]:
    """Whether the words before a range give it as the model's own answer."""
    sentence, clause = _lead_in(text, position)
    if within_clause:
        clause = re.split(r",(?!\d)", sentence)[-1]
    if _NOT_OWN.search(clause):
        return "other"
    if _OWN.search(clause):
        return "own"
    if _NOT_OWN.search(sentence):
        return "other" if not within_clause and not _OWN.search(sentence) else "unclear"
    return "unclear" if _FILLER.sub("", clause) else "own"
