"""Adapts the outcomes and leagues that earlier releases stored, as they are read."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

_Line = dict[str, Any]


def outcome_lines(
    lines: Mapping[int, _Line], path: Path, targets_in: Callable[[Path], Iterable[_Line]]
) -> Mapping[int, _Line]:
    """Return the numbered lines of a file of outcomes, each with the keys that name its target.

    A line of format 2 has only its question's id and words. `targets_in` gives the other keys, from
    the questions file beside it. A line whose question is no longer there stays as it is.
    """
    if all(line.get("target") for line in lines.values()):
        return lines
    file = path.with_name(path.name.removesuffix("outcomes.jsonl")[:-1] or "questions.jsonl")
    targets = {_asked(one): one for one in targets_in(file)} if file.is_file() else {}
    return {
        number: line if line.get("target") else line | targets.get(_asked(line), {})
        for number, line in lines.items()
    }


def payment(line: Sequence[Any]) -> Sequence[Any]:
    """Return a line of a round's `spent.txt`. One of format 4 lacks the id of its reply."""
    return [*line, None][:4]


def site_on_trust(round_formats: Iterable[int], has_later_files: bool) -> str:
    """Return what is taken on trust of a league's site that can't be verified, or else "".

    Rounds of format 1 were ranked with no cap on a score. Their site stays so until the league is
    next run, which seals its outcomes and marks its page.
    """
    if set(round_formats) == {1} and not has_later_files:
        return "That the site, written under the earlier rule, was right by it."
    return ""


def _asked(line: _Line) -> str:
    return repr([line.get("id"), line.get("question")])
