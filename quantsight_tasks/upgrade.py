"""Adapts what earlier releases stored, as it is read. The files themselves are never changed.

Formats 1 to 4 state no number, and are told by the keys that they lack. An index has numbers of its
own, and its first format is searched as it is by `retrieval/format_1.py`, since converting it would
change its ranking and its hash.
"""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from quantsight_tasks.errors import UserError
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.records import Question, interval_levels

# Manifests, outcomes and logs state their format under this key.
FORMAT_KEY = "quantsight_format"
FORMAT = 5

# The first editions state no number. They are told by the hash of their questions, since a user's
# folder may have any of their names.
_SHOWED_REVISED_HISTORY = {
    "f6751885fd76ab07",  # open-2025
    "bdaee79ad86fe783",  # open-2026
    "89ff4d5ed5307493",  # world-2025
    "d62180d7a2b57d26",  # world-2026
}
_FIRST_EDITIONS = {*_SHOWED_REVISED_HISTORY, "7209d47cf5dc7017"}  # news-2025
_REPLACED_BY = {"open-2025": "world-2025", "open-2026": "world-2026"}
_LONGEST_PERIODS = {"day": 1, "week": 7, "month": 31, "quarter": 92, "year": 367}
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

_Line = dict[str, Any]


class _NotFromLog(str):
    """Marks a value that the running task worked out. A retry overwrites it with its log's."""


def is_later_format(stored: object) -> bool:
    """Return whether a record is from a later release, so that we could misread it."""
    return isinstance(stored, Mapping) and stored.get(FORMAT_KEY, FORMAT) not in range(FORMAT + 1)


def check_format(stored: Any, what: object) -> None:
    """Raise a `UserError` for a record from a later release. `what` names it."""
    if is_later_format(stored):
        raise UserError(
            f"{what} has format {stored[FORMAT_KEY]!r}, and this release reads up to {FORMAT}. "
            "Upgrade quantsight-tasks."
        )


# Sets.


def refuse_withdrawn(name: str) -> None:
    """Raise a `UserError` that names its successor, if this set is no longer bundled."""
    if successor := _REPLACED_BY.get(name):
        raise UserError(
            f"{name} is no longer bundled. Use {successor}, which has the same cutoff. "
            f"Finished logs of {name} still open in `quantsight report`."
        )


def edition(stated: int | None, questions_hash: str) -> int | None:
    """Return the edition of a set, or of a run on it."""
    return stated or (1 if questions_hash in _FIRST_EDITIONS else None)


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


# Logs. `metadata` is always a log's own.


def logged_inputs(metadata: Mapping[str, Any]) -> str:
    """Return the `inputs` that every sample of a log must state."""
    return metadata.get("inputs") or _first_format_inputs(metadata)


def watched_for_retry(metadata: dict[str, Any]) -> dict[str, Any]:
    """Return a new task's metadata, marked so that `starting_inputs` sees what is overwritten."""
    return metadata | {key: _NotFromLog(metadata[key]) for key in ("questions_hash", "inputs")}


def starting_inputs(metadata: Mapping[str, Any]) -> str:
    """Return the `inputs` of a run that is starting: on a retry, those of the retried log."""
    is_retry = not isinstance(metadata.get("questions_hash"), _NotFromLog)
    # A log of format 1 has no `inputs` with which to overwrite ours.
    if is_retry and isinstance(metadata.get("inputs"), _NotFromLog):
        return _first_format_inputs(metadata)
    return str(metadata.get("inputs", ""))


def logged_quantiles(score: Mapping[str, Any], confidence: float) -> Sequence[Sequence[float]]:
    """Return the levels and values in a score's metadata. Formats 1 and 2 have only bounds."""
    if "quantiles" in score or score.get("lower") is None:
        return list(score.get("quantiles", []))
    return list(zip(interval_levels(confidence), (score["lower"], score["upper"]), strict=True))


def unlogged_set_paths(task_args: Mapping[str, Any], log_folder: Path) -> list[Path]:
    """Return where the open set of a log of format 2 may be. It has only the argument as typed."""
    argument = str(task_args.get("questions"))
    return [one / argument for one in (log_folder, *log_folder.parents, Path.cwd())]


def notes_on_copies(
    copies: Iterable[Mapping[str, Any]], answers: Mapping[str, float | None]
) -> list[str]:
    """Return a note if a scored copy of format 2, which can't name its set, disagrees with it."""
    hashes = {metadata["outcomes_hash"] for metadata in copies if not metadata["questions_file"]}
    if hashes and hashes != {text_hash(repr(sorted(answers.items())))}:
        return ["its scored copy has other outcomes than its set, so resolve the set again"]
    return []


def notes_on_edition(metadata: Mapping[str, Any]) -> list[str]:
    """Return a note if a run is on the first edition of a bundled set."""
    return ["on a first edition, which has known faults"] if _is_first_edition(metadata) else []


def saw_revised_history(metadata: Mapping[str, Any], task: str) -> bool:
    """Return whether a run could see figures that were revised after its cutoff."""
    # The first `news-2025` had no such questions, but its corpus held the first `world-2025`'s.
    could_see = metadata["questions_hash"] in _SHOWED_REVISED_HISTORY or task == "agentic"
    return _is_first_edition(metadata) and could_see


# Outcomes and leagues.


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
    """Return the key of a line of format 2 whose question is now only in a log."""
    return question.id, question.question, None, None


def payment(line: Sequence[Any]) -> Sequence[Any]:
    """Return a line of a round's `spent.txt`. One of format 4 lacks the id of its reply."""
    return [*line, None][:4]


def last_uncapped_round(round_formats: Mapping[date, int]) -> date | None:
    """Return the day of the last round that was opened before scores were capped, if any was."""
    return max((day for day, format in round_formats.items() if format == 1), default=None)


# Indexes.


def late_edits(page_days: set[date]) -> dict[date, date]:
    """Return the late edits of an index that doesn't record them, from its newest page."""
    newest = max(page_days, default=date.min)
    last_edit = _STALLS.get(newest, newest) if newest <= _CHECKED_UNTIL else newest + _ASSUMED_STALL
    return dict.fromkeys(page_days, last_edit)


def _first_format_inputs(metadata: Mapping[str, Any]) -> str:
    """Return the `inputs` of a log of format 1, which only its samples state."""
    return "+".join(filter(None, [metadata.get("questions_hash"), metadata.get("index_hash")]))


def _asked(line: _Line) -> str:
    return repr([line.get("id"), line.get("question")])


def _is_first_edition(metadata: Mapping[str, Any]) -> bool:
    return not metadata["edition"] and metadata["questions_hash"] in _FIRST_EDITIONS
