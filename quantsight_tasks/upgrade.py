"""Adapts what earlier releases stored, as it is read. The files themselves are never changed.

Nothing else knows of earlier formats, but for `retrieval/format_1.py`: converting an index would
change its ranking and its hash. Formats 1 to 4 state no number, and are told by the keys they lack.
"""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from quantsight_tasks.errors import UserError
from quantsight_tasks.records import Question

# Manifests, outcomes and logs state their format under this key.
FORMAT_KEY = "quantsight_format"
FORMAT = 5

# The first editions state no number. They are told by the hash of their questions, since a user's
# folder may have any of their names.
SHOWED_REVISED_HISTORY = {
    "f6751885fd76ab07",  # open-2025
    "bdaee79ad86fe783",  # open-2026
    "89ff4d5ed5307493",  # world-2025
    "d62180d7a2b57d26",  # world-2026
}
FIRST_EDITIONS = {*SHOWED_REVISED_HISTORY, "7209d47cf5dc7017"}  # news-2025
_REPLACED_BY = {"open-2025": "world-2025", "open-2026": "world-2026"}


def check_format(stored: object, what: object) -> None:
    """Raise a `UserError` for a record from a later release, which we could misread."""
    if isinstance(stored, Mapping) and stored.get(FORMAT_KEY, FORMAT) != FORMAT:
        raise UserError(
            f"{what} has format {stored[FORMAT_KEY]!r}, and this release reads up to {FORMAT}. "
            "Upgrade quantsight-tasks."
        )


def refuse_withdrawn(name: str) -> None:
    """Raise a `UserError` that names its successor, if this set is no longer bundled."""
    if successor := _REPLACED_BY.get(name):
        raise UserError(
            f"{name} is no longer bundled. Use {successor}, which has the same cutoff. "
            f"Finished logs of {name} still open in `quantsight report`."
        )


def edition(stated: int | None, questions_hash: str) -> int | None:
    """Return the edition of a set, or of a run on it."""
    return stated or (1 if questions_hash in FIRST_EDITIONS else None)


def first_format_inputs(metadata: Mapping[str, Any]) -> str:
    """Return the `inputs` of a log of format 1, which only its samples state."""
    return "+".join(filter(None, [metadata.get("questions_hash"), metadata.get("index_hash")]))


class _NotFromLog(str):
    """Marks a value that the running task worked out. A retry overwrites it with its log's."""


def watched_for_retry(metadata: dict[str, Any]) -> dict[str, Any]:
    """Return a new task's metadata, marked so that `starting_inputs` sees what is overwritten."""
    return metadata | {key: _NotFromLog(metadata[key]) for key in ("questions_hash", "inputs")}


def starting_inputs(metadata: Mapping[str, Any]) -> str:
    """Return the `inputs` of a run that is starting: on a retry, those of the retried log."""
    is_retry = not isinstance(metadata.get("questions_hash"), _NotFromLog)
    # A log of format 1 has no `inputs` with which to overwrite ours.
    if is_retry and isinstance(metadata.get("inputs"), _NotFromLog):
        return first_format_inputs(metadata)
    return str(metadata.get("inputs", ""))


_LONGEST_PERIODS = {"day": 1, "week": 7, "month": 31, "quarter": 92, "year": 367}


def with_current_imports(catalogue_code: bytes) -> bytes:
    """Return a source's Python file, which may be a copy of ours from before `Snapshot` moved."""
    return catalogue_code.replace(b"quantsight_tasks.authoring.series", b"quantsight_tasks.series")


def unfrozen_figures(corpus: Path, series: Collection[str]) -> dict[str, dict[date, float]]:
    """Return what a set that froze no figures knew of its series: their latest bulletins."""
    from quantsight_tasks.files.bulletins import bulletin_figures

    figures = {}
    for line in corpus.read_bytes().splitlines() if corpus.is_file() else ():
        with suppress(ValueError, LookupError, TypeError):  # The user's own articles.
            article = json.loads(line)
            if (id := str(article["id"]).removesuffix(".bulletin-1")) in series:
                figures[id] = bulletin_figures(article["text"])
    return figures


def unfrozen_period(question: Question) -> str:
    """Return the period of a table whose set froze no measure, which only its questions show."""
    assert question.resolution_date, "a question about a series has a period"
    days = (question.resolution_date - (question.period_start or question.resolution_date)).days
    return next(name for name, most in _LONGEST_PERIODS.items() if days < most)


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


def untargeted_key(question: Question) -> tuple[str, str, None, None]:
    """Return the key of such a line whose question has left the file, but is still in a log."""
    return question.id, question.question, None, None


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


# Up to `_CHECKED_UNTIL`, the mirror of Wikipedia edited pages after the day of its newest page only
# in these spells, each given by that day and the day of the last such edit.
_STALLS = {
    date(2025, 1, 31): date(2025, 2, 2),
    date(2025, 2, 18): date(2025, 2, 22),
    date(2025, 8, 24): date(2025, 8, 25),
    date(2026, 3, 26): date(2026, 3, 27),
    date(2026, 4, 25): date(2026, 4, 28),
}
_CHECKED_UNTIL = date(2026, 8, 21)
_ASSUMED_STALL = timedelta(days=7)


def late_edits(page_days: set[date]) -> dict[date, date]:
    """Return the late edits of an index that doesn't record them, from its newest page."""
    newest = max(page_days, default=date.min)
    last_edit = _STALLS.get(newest, newest) if newest <= _CHECKED_UNTIL else newest + _ASSUMED_STALL
    return dict.fromkeys(page_days, last_edit)
