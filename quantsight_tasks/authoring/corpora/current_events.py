"""Saves Wikipedia's current events, as they stood on a day, as a folder of articles."""

import hashlib
from datetime import date
from pathlib import Path
from typing import Any

import yaml

from quantsight_tasks.authoring.corpora.fetching import RECORD_FILE
from quantsight_tasks.errors import UserError
from quantsight_tasks.progress import say
from quantsight_tasks.retrieval import wikipedia
from quantsight_tasks.writing import atomic_write, write_bytes


def fetch_current_events(
    first: date | None, last: date, out: Path, location: str | None, *, dry_run: bool = False
) -> dict[str, Any]:
    """Write the events up to `last` as the pages stood then, and return a summary.

    Args:
        first: The first day, or None for the mirror's first.
        location: The mirror's URL or a clone's folder, or None for the default.
    """
    _check_folder(out, last)
    mirror = wikipedia.open_mirror(location)
    commit = mirror.commit_as_of(last)
    if not commit:
        raise UserError(
            f"This copy of the mirror starts on {mirror.commits()[0].day}, after {last}. Give a "
            "later --to, or a clone with the whole history."
        )
    events = wikipedia.read_events(mirror, commit.sha, first or wikipedia.FIRST_DAY, last)
    if not events:
        raise UserError(f"On {last} the mirror held no events for those days. Check the dates.")
    content = wikipedia.articles_file(events)
    summary = {
        "revision": commit.sha,
        "as_of": str(last),
        "first_day": str(events[0].date),
        "last_day": str(events[-1].date),
        "days": len({event.date for event in events}),
        "articles": len(events),
        "bytes": len(content),
        "sha256": hashlib.sha256(content).hexdigest(),
        "credit": wikipedia.CREDIT,
    }
    if not dry_run:
        with atomic_write(out / RECORD_FILE) as temporary:
            record = {"repository": wikipedia.MIRROR_URL} | summary
            temporary.write_text(yaml.safe_dump(record, sort_keys=False), encoding="utf-8")
        write_bytes(out / wikipedia.ARTICLES_FILE, content)
    say(f"These pages hold edits made up to {last}. Don't search them with an earlier cutoff.")
    return summary


def _check_folder(out: Path, as_of: date) -> None:
    """Refuse a folder that holds another download, which this one would replace."""
    if (out / RECORD_FILE).exists():
        record = yaml.safe_load((out / RECORD_FILE).read_text(encoding="utf-8"))
        if record.get("as_of") != str(as_of):
            raise UserError(f"{out} holds another source or another day. Use another --out.")
    elif (out / wikipedia.ARTICLES_FILE).exists():
        raise UserError(f"{out} already holds a {wikipedia.ARTICLES_FILE}. Use another --out.")
