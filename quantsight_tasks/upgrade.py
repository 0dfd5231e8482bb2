"""Adapts what earlier releases stored, as it is read. The files themselves are never changed.

Nothing else knows of earlier formats, but for `retrieval/format_1.py`: converting an index would
change its ranking and its hash. Formats 1 to 4 state no number, and are told by the keys they lack.
"""

from collections.abc import Mapping
from typing import Any

from quantsight_tasks.errors import UserError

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
