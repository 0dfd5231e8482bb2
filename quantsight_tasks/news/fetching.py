"""Downloads days of news from the `forecast-news` data set on the Hugging Face hub."""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import pyarrow
import yaml
from huggingface_hub import HfApi, RepoFile, hf_hub_download
from huggingface_hub.errors import EntryNotFoundError
from pyarrow import parquet
from rich.filesize import decimal

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.tables import read_rows
from quantsight_tasks.files.writing import atomic_write, write_json_lines
from quantsight_tasks.news.outlets import is_from
from quantsight_tasks.progress import progress, say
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
    record = _earlier_record(out, domains)
    days = [first + timedelta(days=n) for n in range((min(last, date.today()) - first).days + 1)]
    used = [record["revision"], *record.get("later_revisions", [])] if record else []
    with _hub_errors():
        found = _files_by_revision(days, used)
    by_day = {day: files for its_days in found.values() for day, files in its_days.items()}
    revision_of = {
        file.path: revision
        for revision, its_days in found.items()
        for files in its_days.values()
        for file in files
    }
    if not by_day:
        raise UserError(f"{REPOSITORY} has nothing from {first} to {last}. Check the dates.")
    revision, *later = dict.fromkeys([*used, *found])
    revisions: dict[str, Any] = {"revision": revision}
    if later:
        revisions["later_revisions"] = later
    if missing := [day for day in days if day not in by_day]:
        say(f"{len(missing):,} of these days are not in the data set; the first is {missing[0]}.")
    files = [file for day in sorted(by_day) for file in by_day[day]]
    wanted = [file for file in files if not (out / file.path).exists()]
    size = sum(file.size for file in wanted)
    say(f"To download: {decimal(size)} in {len(wanted):,} files. Other sites' rows are not kept.")
    summary = revisions | {"days": len(by_day), "files": len(files), "bytes": size}
    if dry_run:
        return summary
    record = {"repository": REPOSITORY, **revisions, "sources": domains}
    with atomic_write(out / RECORD_FILE) as temporary:
        temporary.write_text(yaml.safe_dump(record), encoding="utf-8")
    with progress("Downloading", len(wanted)) as advance:
        for file in wanted:
            _download(file.path, revision_of[file.path], domains, out)
            advance(1)
    shutil.rmtree(out / ".download", ignore_errors=True)
    return summary | {"articles": sum(_count_rows(out / file.path) for file in files)}


def _earlier_record(out: Path, domains: list[str]) -> dict[str, Any]:
    if not (out / RECORD_FILE).exists():
        return {}
    record: dict[str, Any] = yaml.safe_load((out / RECORD_FILE).read_text(encoding="utf-8"))
    if record["repository"] != REPOSITORY:
        raise UserError(f"{out} was fetched from {record['repository']}. Use another --out.")
    if record["sources"] != domains:
        earlier = ", ".join(record["sources"]) or "all"
        raise UserError(f"{out} was fetched for other sources ({earlier}). Use another --out.")
    return record


def _files_by_revision(days: list[date], used: list[str]) -> dict[str, dict[date, list[RepoFile]]]:
    """Return each day's files, under the first revision that has it: a used one, or the newest."""
    found = {}
    newest = str(HfApi().dataset_info(REPOSITORY, expand=["sha"]).sha)
    for revision in dict.fromkeys([*used, newest]):
        if by_day := _files_by_day(days, revision):
            found[revision] = by_day
            days = [day for day in days if day not in by_day]
    return found


def _files_by_day(days: list[date], revision: str) -> dict[date, list[RepoFile]]:
    """Return each day's files: its Parquet ones, which are smaller, or else its JSON Lines."""
    by_day = defaultdict(list)
    months = sorted({f"{day:%Y/%m}" for day in days})
    with progress("Listing months", len(months)) as advance:
        for month in months:
            for file in _month_files(month, revision):
                if found := _ARTICLES_FILE.fullmatch(file.path):
                    by_day[date(*map(int, found.groups()))].append(file)
            advance(1)
    return {
        day: [file for file in files if file.path.endswith(".parquet")] or files
        for day, files in by_day.items()
        if day in days
    }


def _month_files(month: str, revision: str) -> list[RepoFile]:
    try:
        entries = HfApi().list_repo_tree(
            REPOSITORY, month, recursive=True, revision=revision, repo_type="dataset"
        )
        return [entry for entry in entries if isinstance(entry, RepoFile)]
    except EntryNotFoundError:
        return []


def _download(name: str, revision: str, domains: list[str], out: Path) -> None:
    with _hub_errors():
        options: dict[str, Any] = {"repo_type": "dataset", "local_dir": out / ".download"}
        whole = Path(hf_hub_download(REPOSITORY, name, revision=revision, **options))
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
