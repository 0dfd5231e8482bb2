"""Saves Wikipedia's current events as a folder of articles, with every version of each."""

import hashlib
import json
from datetime import date
from pathlib import Path
from typing import Any

import yaml

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.writing import atomic_write, write_bytes
from quantsight_tasks.retrieval import wikipedia
from quantsight_tasks.retrieval.articles import RECORD_FILE
from quantsight_tasks.retrieval.wikipedia_history import read_history, standing_events


def fetch_current_events(
    first: date | None, last: date, out: Path, location: str | None, *, dry_run: bool = False
) -> dict[str, Any]:
    """Write the versions of the events up to `last`, and return a summary.

    Its `revision` and `sha256` are those by which a set pins the pages as they stood on `last`.

    Args:
        first: The first day, or None for the mirror's first.
        location: The mirror's URL or a clone's folder, or None for the default.
    """
    _check_folder(out)
    mirror = wikipedia.open_mirror(location)
    commits = [commit for commit in wikipedia.daily_commits(mirror) if commit.day <= last]
    if not commits:
        raise UserError(
            f"This copy of the mirror starts on {mirror.commits()[0].day}, after {last}. Give a "
            "later --to, or a clone with the whole history."
        )
    rows = read_history(mirror, commits, first or wikipedia.FIRST_DAY, last)
    content = "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows).encode()
    events = standing_events(content)
    if not events:
        raise UserError(f"On {last} the mirror held no events for those days. Check the dates.")
    summary = {
        "revision": commits[-1].sha,
        "as_of": str(last),
        "first_day": str(events[0].date),
        "last_day": str(events[-1].date),
        "days": len({event.date for event in events}),
        "articles": len(events),
        "versions": len(rows),
        "bytes": len(content),
        "sha256": hashlib.sha256(wikipedia.articles_file(events)).hexdigest(),
        "credit": wikipedia.CREDIT,
    }
    if not dry_run:
        with atomic_write(out / RECORD_FILE) as temporary:
            record = {"repository": wikipedia.MIRROR_URL} | summary
            temporary.write_text(yaml.safe_dump(record, sort_keys=False), encoding="utf-8")
        write_bytes(out / wikipedia.ARTICLES_FILE, content)
    return summary


def _check_folder(out: Path) -> None:
    """Refuse a folder that holds another source's download, which this one would replace."""
    if (out / RECORD_FILE).exists():
        record = yaml.safe_load((out / RECORD_FILE).read_text(encoding="utf-8"))
        if record.get("repository") != wikipedia.MIRROR_URL:
            raise UserError(f"{out} holds another source. Use another --out.")
    elif (out / wikipedia.ARTICLES_FILE).exists():
        raise UserError(f"{out} already holds a {wikipedia.ARTICLES_FILE}. Use another --out.")
