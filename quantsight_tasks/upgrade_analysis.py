"""Adapts the logs of earlier releases, as they are read. `metadata` is always a log's own."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from quantsight_tasks.hashing import text_hash
from quantsight_tasks.records import interval_levels
from quantsight_tasks.upgrade import FIRST_EDITIONS, SHOWED_REVISED_HISTORY, first_format_inputs


def logged_inputs(metadata: Mapping[str, Any]) -> str:
    """Return the `inputs` that every sample of a log must state."""
    return metadata.get("inputs") or first_format_inputs(metadata)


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
    could_see = metadata["questions_hash"] in SHOWED_REVISED_HISTORY or task == "agentic"
    return _is_first_edition(metadata) and could_see


def _is_first_edition(metadata: Mapping[str, Any]) -> bool:
    return not metadata["edition"] and metadata["questions_hash"] in FIRST_EDITIONS
