"""Extracts dated articles from web archives (WARC files), on one machine or a cluster.

datatrove runs a shard for each archive.
"""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from datetime import date
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, TypeVar

import aiohttp
import fsspec
import py3langid
import tenacity
import trafilatura
from datatrove import executor as executors
from datatrove.utils.logging import logger
from fsspec.core import OpenFile
from warcio.archiveiterator import ArchiveIterator

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.dates import parse_date
from quantsight_tasks.files.writing import write_json, write_json_lines
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.news.outlets import host_of, is_from
from quantsight_tasks.progress import say

# Hidden, so that `index build` passes over it.
WORK_FOLDER = ".extract"
# The waits double from one second to two minutes, and come to about eight minutes in all.
MAX_ATTEMPTS = 11
MIN_ARTICLE_CHARACTERS = 200
MAX_PAGE_BYTES = 10_000_000

_ARCHIVE_ENDINGS = (".warc", ".warc.gz")
_LIST_ENDINGS = (".paths", ".paths.gz")
# An archive of a gigabyte can take hours, so only silence is limited, and not the total time.
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=60, sock_read=300)
_BUSY_STATUSES = (429, 500, 502, 503, 504)

Result = TypeVar("Result")


@dataclass(frozen=True)
class PageFilter:
    """Says which pages to keep: by site, by the first and last day, and by language."""

    domains: list[str]
    first: date
    last: date
    language: str | None


@dataclass(frozen=True)
class ExecutorOptions:
    """Says where the shards run. The last three fields are for Slurm."""

    executor: Literal["local", "ray", "slurm"]
    workers: int | None
    partition: str | None
    time: str
    qos: str


def extract_news(
    locations: list[str], wanted: PageFilter, out: Path, options: ExecutorOptions
) -> dict[str, Any]:
    """Extract the archives that `out` does not yet hold, and return counts of the work.

    With Slurm the shards are only submitted, and are still `unfinished` on return.
    """
    out = out.resolve()
    archives = sorted({one for location in locations for one in _list_with_retries(location)})
    _record_filters(wanted, out)
    to_do = [archive for archive in archives if not _output_file(archive, out).exists()]
    say(f"To extract: {len(to_do):,} of {len(archives):,} archives")
    if to_do:
        _executor(to_do, wanted, out, options).run()
    done = [file for archive in archives if (file := _output_file(archive, out)).exists()]
    return {
        "archives": len(archives),
        "unfinished": len(archives) - len(done),
        "articles": sum(file.read_bytes().count(b"\n") for file in done),
    }


def _extract(archive: str, wanted: PageFilter, out: Path) -> None:
    """Write an archive's articles whole or not at all, so that its file means it is done."""
    file = _output_file(archive, out)
    try:
        _with_retries(lambda one: write_json_lines(file, _read_archive(one, wanted)), archive)
    except Exception as error:  # One damaged or unreachable archive must not stop the rest.
        logger.error(f"{archive} failed: {_describe(error)}")


def _executor(archives: list[str], wanted: PageFilter, out: Path, options: ExecutorOptions) -> Any:
    def step(data: None, rank: int, world_size: int) -> None:
        _extract(archives[rank], wanted, out)

    # A shard's number means another archive in each attempt, so each attempt has its own logs.
    work = out / WORK_FOLDER
    logs = work / f"attempt-{len(list(work.glob('attempt-*'))) + 1}"
    shared = {"pipeline": [step], "tasks": len(archives), "logging_dir": str(logs)}
    if options.executor == "local":
        workers = min(options.workers or os.cpu_count() or 1, len(archives))
        return executors.LocalPipelineExecutor(**shared, workers=workers, start_method="spawn")
    if options.executor == "ray":
        if not find_spec("ray"):
            raise UserError("--executor ray needs the extra of that name: pip install '.[ray]'")
        return executors.RayPipelineExecutor(**shared, workers=options.workers or -1)
    if not options.partition or not shutil.which("sbatch"):
        raise UserError("--executor slurm needs --partition, and a machine that has sbatch.")
    return executors.SlurmPipelineExecutor(
        **shared,
        workers=options.workers or -1,
        job_name="quantsight-extract",
        partition=options.partition,
        time=options.time,
        qos=options.qos,
        env_command=f"export PATH={shlex.quote(str(Path(sys.executable).parent))}:$PATH",
    )


def _record_filters(wanted: PageFilter, out: Path) -> None:
    record = out / WORK_FOLDER / "filters.json"
    filters = json.loads(json.dumps(asdict(wanted), default=str))
    if record.exists() and json.loads(record.read_bytes()) != filters:
        raise UserError(f"{out} was extracted with other filters; see {record}. Use another --out.")
    write_json(record, filters)


def _output_file(archive: str, out: Path) -> Path:
    stem = archive.rpartition("/")[2].removesuffix(".gz").removesuffix(".warc")
    return out / f"{stem}-{text_hash(archive, 8)}.jsonl"


def _list_with_retries(location: str) -> list[str]:
    try:
        return _with_retries(_list_archives, location)
    except UserError:
        raise
    except Exception as error:  # Each of fsspec's stores has errors of its own.
        if _is_temporary(error):
            raise UserError(f"{location} stayed busy ({_describe(error)}). Try later.") from error
        raise UserError(
            f"{location} can't be read ({type(error).__name__}). "
            "Check the address, the network and your credentials."
        ) from error


def _list_archives(location: str) -> list[str]:
    """Return the archives at a location: a file, a folder, or a Common Crawl list of paths."""
    if location.endswith(_LIST_ENDINGS):
        # Common Crawl's lists are relative to the top of its store.
        top, found, _ = location.rpartition("crawl-data/")
        base = top if found else location[: location.rfind("/") + 1]
        with _open(location) as file:
            names = file.read().decode().split()
        archives = [name if "://" in name or name[0] == "/" else base + name for name in names]
    elif location.endswith(_ARCHIVE_ENDINGS) and "*" not in location and "://" in location:
        archives = [location]
    else:
        system, path = fsspec.url_to_fs(location)
        files = system.glob(path) if "*" in location else system.find(path)
        archives = [system.unstrip_protocol(f) for f in files if f.endswith(_ARCHIVE_ENDINGS)]
    if not archives:
        raise UserError(
            f"There is no web archive at {location}. "
            "Give a .warc.gz file, a folder of them, or a month's warc.paths.gz."
        )
    return archives


def _read_archive(archive: str, wanted: PageFilter) -> Iterator[dict[str, str]]:
    """Yield an archive's wanted articles. Other sites' pages are skipped without being parsed."""
    with _open(archive) as file:
        for record in ArchiveIterator(file):
            url = record.rec_headers.get_header("WARC-Target-URI") or ""
            if record.rec_type == "response" and is_from(url, wanted.domains) and _is_page(record):
                crawled = record.rec_headers.get_header("WARC-Date")
                if wanted.first <= parse_date(crawled) <= wanted.last:
                    page = record.content_stream().read(MAX_PAGE_BYTES)
                    yield from _article(page, url, crawled, wanted)
        # warcio takes a file that is cut short for a whole one. Reading on raises the error.
        file.read(1)


def _open(location: str) -> OpenFile:
    if not location.startswith(("http://", "https://")):
        return fsspec.open(location, "rb", compression="infer")
    # With no block size there is one request for the whole file, not one for each block.
    return fsspec.open(
        location, "rb", compression="infer", block_size=0, client_kwargs={"timeout": _TIMEOUT}
    )


def _is_page(record: Any) -> bool:
    headers = record.http_headers
    is_ok = headers is not None and headers.get_statuscode() == "200"
    return is_ok and "html" in headers.get_header("Content-Type", "html").lower()


def _article(page: bytes, url: str, crawled: str, wanted: PageFilter) -> Iterator[dict[str, str]]:
    dating = {"original_date": True, "extensive_search": False}
    document: Any = trafilatura.bare_extraction(
        page, url=url, with_metadata=True, include_comments=False, date_extraction_params=dating
    )
    if not document or len(document.text or "") < MIN_ARTICLE_CHARACTERS:
        return
    language = py3langid.classify(document.text)[0]
    # A page can't have been published after it was crawled.
    published = document.date and min(parse_date(document.date), parse_date(crawled))
    is_old = published and published < wanted.first
    if not is_old and wanted.language in (None, language):
        yield {
            "url": url,
            "source": host_of(url),
            "title": document.title or "",
            "date_publish": str(published or ""),
            "date_download": crawled,
            "language": language,
            "text": document.text,
        }


def _with_retries(download: Callable[[str], Result], location: str) -> Result:
    """Call `download(location)`, and wait ever longer to try again while the server is busy."""

    def announce(attempt: tenacity.RetryCallState) -> None:
        say(f"{location} is busy or broke off. Trying again in {attempt.upcoming_sleep:.0f} s.")

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_is_temporary),
        wait=tenacity.wait_exponential(max=120) + tenacity.wait_random(0, 1),
        stop=tenacity.stop_after_attempt(MAX_ATTEMPTS),
        before_sleep=announce,
        reraise=True,
    )
    return retrying(download, location)


def _is_temporary(error: BaseException | None) -> bool:
    """Return whether a download failed because the server was busy or the connection broke."""
    if isinstance(error, aiohttp.ClientResponseError):
        return error.status in _BUSY_STATUSES
    if isinstance(error, aiohttp.ClientPayloadError | aiohttp.ServerConnectionError):
        return True
    # fsspec reports every failed request as a missing file, with the true error as its cause.
    return error is not None and _is_temporary(error.__cause__)


def _describe(error: BaseException) -> str:
    cause = error.__cause__ or error
    return f"{type(cause).__name__}: {cause}"
