"""A model's reply without its reasoning blocks, Markdown and LaTeX."""

import re

from quantsight_tasks.parsing.numbers import plain_text

_REASONING_TAG = re.compile(r"<(/?)(?:think|thinking|reasoning|scratchpad)\b[^<>]{0,200}>", re.I)
_REWRITES = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (r"\r\n?|\\\\|<br ?/?>", "\n"),
        (r"\\times|\\cdot", "×"),
        (r"\\approx|\\sim", "~"),
        (r"\\infty", "infinity"),
        (r"\\(?:q?quad|[,;: ])|&nbsp;", " "),
        (r"\\(?:begin|end)\{\w{1,20}\*?\}", "\n"),
        (r"\\(?:text[a-z]{0,4}|math[a-z]{2,4}|boxed|left|right|displaystyle|!)", ""),
        (r"\\[()\[\]]|\\(?=[$%_])", ""),
        (r"\{(?<=\d\{)([,.])\}", r"\1"),
        (r"\^\{([-+]?\d{1,4})\}", r"^\1"),
        (r'"lower(?:_?bound)?" ?:', "\nLOWER:"),
        (r'"upper(?:_?bound)?" ?:', "UPPER:"),
        # JSON that keys its percentiles by a bare number.
        (r'"(\d\d?(?:\.\d)?)" ?:', r"p\1:"),
        (r"10\*\*(?=-?\d)", "10^"),
        (r"(?<=\d) ?\* ?(?=\d)", "×"),
        (r"</?(?:b|i|em|strong|code)>|[*`{}\"“”]|&(?= ?[=:\d])", ""),
        (r"_(?:(?<![a-z\d]_)_*+|_*+(?![a-z\d]))", ""),
        # Dollar signs that close or open a formula, as opposed to those that price a number.
        (r"\$\$++|\$(?! ?[-.\d$])|\$(?=[^$\n]{1,60}\$(?! ?[-.\d]))", ""),
    )
]


def without_reasoning(reply: str) -> str:
    """Drop reasoning blocks, also one that was never closed or never opened."""
    kept: list[str] = []
    start, inside = 0, False
    for tag in _REASONING_TAG.finditer(reply):
        closes = bool(tag[1])
        if closes and not inside:
            kept.clear()
        elif not inside:
            kept.append(reply[start : tag.start()])
        start, inside = tag.end(), not closes
    return "\n".join(kept if inside else [*kept, reply[start:]])


def plain_reply(reply: str) -> str:
    text = without_reasoning(reply)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return plain_text(text)
