"""Downloads days of news into a folder: from the `forecast-news` data set, or from Wikipedia."""

import hashlib
import json
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import huggingface_hub as hub
import yaml
from rich.filesize import decimal

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.tables import read_rows
from quantsight_tasks.files.writing import atomic_write, write_bytes, write_json_lines
from quantsight_tasks.news.outlets import is_from
from quantsight_tasks.progress import progress, say
from quantsight_tasks.retrieval import wikipedia
from quantsight_tasks.retrieval.articles import RECORD_FILE

REPOSITORY = "shash42/forecast-news"

_ARTICLES_FILE = re.compile(r"(\d{4})/(\d\d)/(\d\d)/articles(?:_b\d+\.parquet|\.jsonl)")


def fetch_news(
    first: date, last: date, domains: list[str], out: Path, *, dry_run: bool = False
) -> dict[str, Any]:
    """Download these sites' articles into `out`, and return the counts.

    Each day stays at the first of the folder's revisions that has it, so a second call resumes the
    first. Days that they all lack come from the newest revision.
    """
    record = _read_record(out)
    if record and record["repository"] != REPOSITORY:
        raise UserError(f"{out} was fetched from {record['repository']}. Use another --out.")
    if record and record["sources"] != domains:
        earlier = ", ".join(record["sources"]) or "all"
        raise UserError(f"{out} was fetched for other sources ({earlier}). Use another --out.")
    days = [first + timedelta(days=n) for n in range((min(last, date.today()) - first).days + 1)]
    used = [record["revision"], *record.get("later_revisions", [])] if record else []
    by_day: dict[date, list[hub.RepoFile]] = {}
    revision_of: dict[date, str] = {}
    with _hub_errors():
        newest = str(hub.HfApi().dataset_info(REPOSITORY, expand=["sha"]).sha)
        for revision in dict.fromkeys([*used, newest]):
            found = _files_by_day(set(days) - by_day.keys(), revision)
            by_day |= found
            revision_of |= dict.fromkeys(found, revision)
    if not by_day:
        raise UserError(f"{REPOSITORY} has nothing from {first} to {last}. Check the dates.")
    revision, *later = dict.fromkeys([*used, *revision_of.values()])
    revisions: dict[str, Any] = {"revision": revision}
    if later:
        revisions["later_revisions"] = later
    if missing := [day for day in days if day not in by_day]:
        say(f"{len(missing):,} of these days are not in the data set; the first is {missing[0]}.")
    files = [(file, revision_of[day]) for day in sorted(by_day) for file in by_day[day]]
    wanted = [(file, revision) for file, revision in files if not (out / file.path).exists()]
    size = sum(file.size for file, _ in wanted)
    say(f"To download: {decimal(size)} in {len(wanted):,} files. Other sites' rows are not kept.")
    summary = revisions | {"days": len(by_day), "files": len(files), "bytes": size}
    if dry_run:
        return summary
    record = {"repository": REPOSITORY, **revisions, "sources": domains}
    write_bytes(out / RECORD_FILE, yaml.safe_dump(record).encode())
    with progress("Downloading", len(wanted)) as advance:
        for file, revision in wanted:
            _download(file.path, revision, domains, out)
            advance(1)
    shutil.rmtree(out / ".download", ignore_errors=True)
    return summary | {"articles": sum(_count_rows(out / file.path) for file, _ in files)}


def fetch_current_events(
    first: date | None, last: date, out: Path, location: str | None, *, dry_run: bool = False
) -> dict[str, Any]:
    """Write the versions of Wikipedia's events up to `last`, and return a summary.

    Its `revision` and `sha256` are those by which a set pins the pages as they stood on `last`.
    `location` is the mirror's URL or a clone's folder.
    """
    record = _read_record(out)
    if record and record.get("repository") != wikipedia.MIRROR_URL:
        raise UserError(f"{out} holds another source. Use another --out.")
    if not record and (out / wikipedia.ARTICLES_FILE).exists():
        raise UserError(f"{out} already holds a {wikipedia.ARTICLES_FILE}. Use another --out.")
    mirror = wikipedia.open_mirror(location)
    commits = [commit for commit in wikipedia.daily_commits(mirror) if commit.day <= last]
    if not commits:
        raise UserError(
            f"This copy of the mirror starts on {mirror.commits()[0].day}, after {last}. Give a "
            "later --to, or a clone with the whole history."
        )
    rows = wikipedia.read_history(mirror, commits, first or wikipedia.FIRST_DAY, last)
    content = "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows).encode()
    events = wikipedia.standing_events(content)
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
        record = {"repository": wikipedia.MIRROR_URL} | summary
        write_bytes(out / RECORD_FILE, yaml.safe_dump(record, sort_keys=False).encode())
        write_bytes(out / wikipedia.ARTICLES_FILE, content)
    return summary


def news_held(out: Path, days: list[date]) -> dict[date, list[Path]]:
    """Return the files with articles that `fetch_news` wrote, for those days that have any."""
    files = {day: sorted(out.glob(f"{day:%Y/%m/%d}/articles*")) for day in days}
    return {day: kept for day, own in files.items() if (kept := list(filter(_count_rows, own)))}


def events_held(out: Path, days: list[date]) -> dict[date, list[Path]]:
    """Return the file that `fetch_current_events` has written, for those days that it tells of."""
    file = out / wikipedia.ARTICLES_FILE
    events = wikipedia.standing_events(file.read_bytes()) if file.exists() else []
    return {day: [file] for day in {event.date for event in events}.intersection(days)}


def _read_record(out: Path) -> dict[str, Any]:
    """Return what a folder says of an earlier fetch into it, if there was one."""
    file = out / RECORD_FILE
    return yaml.safe_load(file.read_bytes()) if file.exists() else {}


def _files_by_day(days: set[date], revision: str) -> dict[date, list["hub.RepoFile"]]:
    """Return each day's files: its Parquet ones, which are smaller, or else its JSON Lines."""
    from huggingface_hub.errors import EntryNotFoundError

    by_day = defaultdict(list)
    months = sorted({f"{day:%Y/%m}" for day in days})
    with progress("Listing months", len(months)) as advance:
        for month in months:
            with suppress(EntryNotFoundError):
                for file in hub.HfApi().list_repo_tree(
                    REPOSITORY, month, recursive=True, revision=revision, repo_type="dataset"
                ):
                    found = _ARTICLES_FILE.fullmatch(file.path)
                    if found and isinstance(file, hub.RepoFile):
                        by_day[date(*map(int, found.groups()))].append(file)
            advance(1)
    return {
        day: [file for file in files if file.path.endswith(".parquet")] or files
        for day, files in by_day.items()
        if day in days
    }


def _download(name: str, revision: str, domains: list[str], out: Path) -> None:
    import pyarrow
    from pyarrow import parquet

    with _hub_errors():
        options: dict[str, Any] = {"repo_type": "dataset", "local_dir": out / ".download"}
        whole = Path(hub.hf_hub_download(REPOSITORY, name, revision=revision, **options))
    if whole.suffix == ".parquet":
        table = parquet.read_table(whole)
        keep = [is_from(source or "", domains) for source in table["source"].to_pylist()]
        with atomic_write(out / name) as temporary:
            kept = table.filter(pyarrow.array(keep, pyarrow.bool_()))
            parquet.write_table(kept, temporary, compression="zstd")
    else:
        rows = (row.fields for row in read_rows(whole, []))
        write_json_lines(out / name, (r for r in rows if is_from(r.get("source", ""), domains)))
    whole.unlink()


def _count_rows(file: Path) -> int:
    from pyarrow import parquet

    if file.suffix == ".parquet":
        return int(parquet.read_metadata(file).num_rows)
    return sum(1 for _ in read_rows(file, []))


@contextmanager
def _hub_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub's errors and its HTTP client's share no base class.
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"{REPOSITORY} could not be read from the Hugging Face hub ({cause}). "
            "Check the network and run this again; finished files are kept."
        ) from error
