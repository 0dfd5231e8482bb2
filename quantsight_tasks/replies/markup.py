"""Removes reasoning, chat tokens, Markdown and LaTeX from a model's reply."""

import re

from quantsight_tasks.replies.numbers import plain_characters

# The name of a reasoning tag: "think", "scratchpad", "seed:think".
_THOUGHT = r"(?:\w+:)?(?:think|thinking|thought|reasoning|scratchpad)"
# A chat token that opens reasoning, as <think> does, closes it, as [/THINK] does, ends the turn,
# as <|im_end|> does, or does none of these, as <|start|> does.
# The look ahead names the first characters, which lets the search skip ordinary text quickly.
_CHAT_MARK = re.compile(
    rf"(?=[<\[◁])(?:(?P<opens><{_THOUGHT}(?: [^<>]{{0,200}})?>|\[think\]|◁think▷"
    r"|<\|(?:begin_of_thought|start_thinking|inner_prefix)\|>|<\|channel\|?> ?(?:analysis|thought))"
    rf"|(?P<closes></{_THOUGHT}>|\[/think\]|◁/think▷|\[begin final response\]|<channel\|>"
    r"|<\|(?:end_of_thought|end_thinking|inner_suffix)\|>|<\|channel\|> ?final)"
    r"|(?P<ends></s>|<eos>|<end_of_turn>|<turn\|>|<seed:eos>|\[end final response\]"
    r"|<[|｜](?:im_end|eot_id|eot|return|end.?of.?(?:text|sentence|turn\w{0,6})|user)[|｜]>"
    r"|\[\|endofturn\|\]|<\|end\|>(?!\s*<\|(?:start|channel)))"
    r"|<[|｜][\w▁]{1,40}[|｜]>|<start_of_turn>)",
    re.IGNORECASE,
)
# Each rewrite runs only where its first item is in the text. Most replies need few of them.
_REWRITES = [
    (needed, re.compile(pattern), replacement)
    for needed, pattern, replacement in (
        # LaTeX's line breaks: \\, \newline, \begin{aligned}.
        ("\\", r"\\\\|\\n(?![a-z])|\\newline|\\(?:begin|end)\{\w{1,20}\*?\}", "\n"),
        # 1.2 \times 10^6
        ("\\", r"\\times|\\cdot", "×"),
        # \approx 12
        ("\\", r"\\approx|\\sim", "~"),
        # LaTeX's spaces: \quad, and the \, of 1\,200.
        ("\\", r"\\(?:q?quad|[,;: ])", " "),
        (
            "\\",
            # Commands that only style: \text, \boxed, \(, and the backslash of \%.
            r"\\(?:text[a-z]*|math[a-z]+|boxed|left|right|displaystyle|[!()\[\]]|(?=[$%_]))",
            "",
        ),
        # <br> and <br />
        ("<", r"<br ?/?>", "\n"),
        # Tags that only style: <b>, </strong>.
        ("<", r"</?(?:b|i|em|strong|code|number)>", ""),
        # A list on one line: "Percentile 5: 12 Percentile 95: 18".
        ("Perc", r"Percentile(?<!\nPercentile)(?= \d[\d.]{0,4}\**:)", "\nPercentile"),
        # &nbsp;, and the & that aligns "LOWER &= 12".
        ("&", r"&nbsp;|&(?= ?[=:\d])", " "),
        # A space before the comma that parts thousands: 3 ,120.
        (" ,", r" ,(?<=\d ,)(?=\d{3}(?!\d))", ","),
        # Two columns of numbers, parted by a tab or by spaces, which are not one number.
        ("\t", r"\t(?<=\d\t)[ \t]*+(?=\d)", " | "),
        ("  ", r"  (?<=\d  )[ \t]*+(?=\d)", " | "),
        # The power in 10**6.
        ("*", r"\*(?<=10\*)\*(?=-?\d)", "^"),
        # The product in 1.2*10^6 or 1.2 * 10^6.
        ("*", r"\*(?:(?<=\d\*)(?=\d)|(?<=\d \*)(?= \d))", "×"),
        # The underscores of __LOWER__ and 1_200, but not that of lower_bound.
        ("_", r"_(?:(?<![^\W_]_)_*+|_*+(?![^\W_])|(?<=\d_)(?=\d{3}))", ""),
        # The dollar signs around a formula, as in $12$, but not that of the price $12.
        ("$", r"\$(?:\$++|(?! ?[-.\d])|(?=[^$\n]{1,60}\$(?! ?[-.\d])))", ""),
    )
]
# A Markdown table: a header such as "| Lower | Upper |", a row of dashes, and the rows below.
_TABLE = re.compile(r"(?m)^ ?\|(.*)\|\n ?\|[-:| ]++\n((?: ?\|.*\n?)+)")


def without_reasoning(reply: str) -> str:
    """Return the first turn of a reply, without its reasoning and its chat tokens.

    A block that is never closed runs to the end, and one that was never opened from the start.

    >>> without_reasoning("[THINK]Perhaps 3.[/THINK]Four.<|im_end|>user").strip()
    'Four.'
    """
    # A server that drops gpt-oss's tokens leaves the names of its channels glued to the text.
    reply = reply.replace("assistantfinal", "</think>")
    kept: list[str] = []
    # Such a reply opens inside its reasoning, as in "analysisWe need to".
    start, inside = 0, bool(re.match(r"\s*analysis[A-Z]", reply))
    may_have_marks = any(opening in reply for opening in "<[◁")
    marks = _CHAT_MARK.finditer(reply) if may_have_marks else ()
    for mark in marks:
        if not inside and mark["closes"]:
            kept.clear()
        elif not inside and start < mark.start():
            kept.append(reply[start : mark.start()])
        if not inside and mark["ends"] and kept:
            return "\n".join(kept)
        start, inside = mark.end(), bool(mark["opens"]) or (inside and not mark["closes"])
    return "\n".join(kept if inside else [*kept, reply[start:]])


def plain_reply(text: str) -> str:
    """Return a reply as plain text, with a line break before each line, the first one too."""
    text = "\n" + text.replace("\r\n", "\n").replace("\r", "\n")
    for needed, pattern, replacement in _REWRITES:
        if needed in text:
            text = pattern.sub(replacement, text)
    for mark in "*`{}":
        text = text.replace(mark, "")
    text = plain_characters(text)
    return _TABLE.sub(_table_as_lines, text) if "|" in text else text


def _table_as_lines(table: re.Match[str]) -> str:
    """Write a table whose header holds the labels as lines of "label: value"."""
    header, rows = table[1].split("|"), table[2].splitlines()
    if header[0].strip().lower() == "percentile":
        # Turn the row "| 5 | 12 |" into "P5 | 12 |".
        return re.sub(r"(?m)^ ?\| ?(?=\d\d?(?:\.\d)? ?\|)", "P", table[0])
    cells = zip(header, rows[0].strip(" |").split("|"), strict=False)
    return table[0] if rows[1:] else "".join(f"{label}:{value}\n" for label, value in cells)
