"""Telling a model's own answer from a range that it only mentions, by the words before it."""

import re
from typing import Literal

_NOT_OWN = re.compile(
    r"(?<!here)(?<!\bit)(?<!that)(?<!let)'s\b|\b(?:last|previous(?:ly)?|earlier|initial(?:ly)?"
    r"|their|its|his|her|reported|published|gave|had|was|were|if|historical(?:ly)?|according"
    r"|example|e\.g|not|naive|i (?:note|see|saw|found|read|recall))\b",
    re.IGNORECASE,
)
_OWN = re.compile(r"\b(?:my|our|i|final|revised|updated)\b", re.IGNORECASE)
_FILLER = re.compile(
    r"\b(?:a|an|and|the|so|thus|hence|therefore|then|with|overall|answer|forecast|estimated?"
    r"|json|reasonable|calibrated|best|new)\b|[\W\d_]",
    re.IGNORECASE,
)
_REVISION = re.compile(
    r"\b(?:my|our|final|revis|updat|correct|reflection|instead|actually|wait|widen|narrow|adjust)",
    re.IGNORECASE,
)
_REACH = 160


def _lead_in(text: str, position: int) -> tuple[str, str]:
    """The sentence, and the clause, up to a position."""
    sentence = re.split(r"\n|[.!?] ", text[max(0, position - _REACH) : position])[-1]
    return sentence, re.split(r"[,:;](?!\d)", sentence)[-1]


def speaker_at(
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


def is_quoted(text: str, position: int) -> bool:
    return bool(_NOT_OWN.search(_lead_in(text, position)[1]))


def heading_above(text: str, position: int) -> str:
    """The words that lead up to a position, on its own line or else on the last one above."""
    return text[max(0, position - _REACH) : position].rstrip(" \n-|").rpartition("\n")[2]


def revises(words: str) -> bool:
    """Whether these words announce the model's own, perhaps changed, answer."""
    return bool(_REVISION.search(words))
