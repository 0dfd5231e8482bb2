"""Lists web archives (WARC files), and reads the dated articles in one."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

import aiohttp
import fsspec
import py3langid
import trafilatura
from fsspec.core import OpenFile
from warcio.archiveiterator import ArchiveIterator

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.dates import parse_date
from quantsight_tasks.news.outlets import host_of, is_from

MIN_ARTICLE_CHARACTERS = 200
MAX_PAGE_BYTES = 10_000_000

_ARCHIVE_ENDINGS = (".warc", ".warc.gz")
_LIST_ENDINGS = (".paths", ".paths.gz")
# An archive of a gigabyte can take hours, so only silence is limited, and not the total time.
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=60, sock_read=300)
_BUSY_STATUSES = (429, 500, 502, 503, 504)


@dataclass(frozen=True)
class PageFilter:
    """Says which pages to keep: by site, by the first and last day, and by language."""

    domains: list[str]
    first: date
    last: date
    language: str | None


def list_archives(location: str) -> list[str]:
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


def read_archive(archive: str, wanted: PageFilter) -> Iterator[dict[str, str]]:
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


def is_temporary(error: BaseException | None) -> bool:
    """Return whether a download failed because the server was busy or the connection broke."""
    if isinstance(error, aiohttp.ClientResponseError):
        return error.status in _BUSY_STATUSES
    if isinstance(error, aiohttp.ClientPayloadError | aiohttp.ServerConnectionError):
        return True
    # fsspec reports every failed request as a missing file, with the true error as its cause.
    return error is not None and is_temporary(error.__cause__)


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
