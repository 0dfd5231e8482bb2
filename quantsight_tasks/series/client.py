"""Downloads files from publishers' servers: at their rates, with their waits, and never in part."""

import json
import os
import re
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from email.utils import parsedate_to_datetime
from functools import partial
from importlib.metadata import version
from threading import Lock
from typing import Any

import httpx
import jmespath  # type: ignore[import-untyped]

from quantsight_tasks.errors import UserError
from quantsight_tasks.progress import say
from quantsight_tasks.series.declaration import Http, Paging

_CONTACT_VARIABLE = "QUANTSIGHT_CONTACT"
_MIRROR_VARIABLE = "QUANTSIGHT_HTTP_MIRROR"

_RETRY_WAITS = (1.0, 5.0)
_MAX_SECONDS_WAITED = 120
# The first is for a server that says nothing, and the second for one that only trickles.
TIMEOUT_SECONDS = 60
_MAX_SECONDS_A_REQUEST = 600
MAX_BYTES = 100_000_000
# Socrata answers 202 while it is still working.
_PASSING_STATUSES = (202, 408, 429, 500, 502, 503, 504)

_MAX_PAGES = 500

_WEB_PAGE = re.compile(rb"\W{0,100}<(!doctype html|html)", re.IGNORECASE)


class _PassingError(UserError):
    """Reports a failure that another try may not meet, with any wait that the server asked for."""

    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__(message)
        self.wait = wait


@dataclass
class _Host:
    """Gives one request at a time its turn, and says when the last ended and the next may start."""

    turn: Lock = field(default_factory=Lock)
    last_request: float = float("-inf")
    closed_until: float = 0


class Client:
    """Makes GET requests from any number of threads, one at a time to each host."""

    def __init__(self) -> None:
        self.transfers: list[int] = []  # The bytes that each request received, as they were sent.
        self._hosts: dict[str, _Host] = defaultdict(_Host)
        self._lock = Lock()

    def get(self, url: httpx.URL, requests_per_minute: float) -> bytes:
        """Return a whole reply, or raise a `UserError` that names the host but not the URL."""
        with self._lock:
            host = self._hosts[url.host]
        mirror = os.environ.get(_MIRROR_VARIABLE, "").rstrip("/")
        address = httpx.URL(f"{mirror}/{url.host}{url.raw_path.decode()}") if mirror else url
        spacing = 0 if mirror else 60 / requests_per_minute
        with host.turn:
            for pause in (*_RETRY_WAITS, 0):
                _wait_for(url.host, max(host.closed_until, host.last_request + spacing))
                try:
                    return self._request(address, url.host)
                except _PassingError as error:
                    # A wait closes the host, so that it holds for the other sources there too.
                    host.closed_until = time.monotonic() + max(error.wait, pause)
                    failure = error
                finally:
                    host.last_request = time.monotonic()
        raise failure

    def _request(self, url: httpx.URL, host: str) -> bytes:
        headers = {"User-Agent": _user_agent()}
        try:
            with httpx.stream(
                "GET", url, headers=headers, timeout=TIMEOUT_SECONDS, follow_redirects=True
            ) as response:
                try:
                    return _content(response, host)
                finally:
                    self.transfers.append(response.num_bytes_downloaded)
        except httpx.RequestError as error:
            cause = str(error) or type(error).__name__
            raise _PassingError(f"{host} could not be read: {cause}") from None


def download_file(client: Client, http: Http, name: str, today: date) -> bytes:
    """Return a file as it was sent or, if it is paged, its first page with the rows of all."""
    url = httpx.URL(http.url_on(name, today))
    get = partial(client.get, requests_per_minute=http.requests_per_minute)
    try:
        if http.paging:
            return _joined_pages(get, url, http.paging)
        content = get(url)
        if name.lower().endswith(".json"):
            _json(content)
        elif _WEB_PAGE.match(content) and not name.lower().endswith((".html", ".htm")):
            raise UserError("the reply is a web page, and not the file")
        return content
    except UserError as error:
        raise UserError(f"{name}: {error}") from None


def _user_agent() -> str:
    """Return the header that names this program, with the user's contact details if given."""
    contact = " ".join(os.environ.get(_CONTACT_VARIABLE, "").split())
    about = "; ".join(filter(None, ["a forecasting benchmark", contact]))
    name = f"quantsight-tasks/{version('quantsight-tasks')} ({about}) httpx/{httpx.__version__}"
    return name.encode("ascii", "backslashreplace").decode()


def _wait_for(host: str, moment: float) -> None:
    seconds = moment - time.monotonic()
    if seconds > _MAX_SECONDS_WAITED:
        raise UserError(f"{host} asks for no more requests in the next {seconds / 60:.0f} minutes")
    if seconds > 10:
        say(f"Waiting {seconds:.0f} seconds for {host}.")
    time.sleep(max(seconds, 0))


def _content(response: httpx.Response, host: str) -> bytes:
    answer = f"{host} answered {response.status_code} {response.reason_phrase}"
    if response.status_code in _PASSING_STATUSES:
        raise _PassingError(answer, _retry_after(response))
    if response.status_code != 200:
        raise UserError(answer)
    too_large = UserError(f"{host} sends more than the limit of {MAX_BYTES // 10**6} MB")
    if int(response.headers.get("Content-Length", 0)) > MAX_BYTES:
        raise too_large
    content, deadline = bytearray(), time.monotonic() + _MAX_SECONDS_A_REQUEST
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > MAX_BYTES:
            raise too_large
        if time.monotonic() > deadline:
            raise UserError(f"{host} took over {_MAX_SECONDS_A_REQUEST // 60} minutes to answer")
    if not content.strip():
        raise _PassingError(f"{host} sent an empty reply")
    return bytes(content)


def _retry_after(response: httpx.Response) -> float:
    """Return the seconds that `Retry-After` asks for, as a number or a date, or else 0."""
    asked = response.headers.get("Retry-After", "").strip()
    if asked.isdecimal():
        return float(asked)
    try:
        until = parsedate_to_datetime(asked)
    except ValueError:
        return 0
    return (until.replace(tzinfo=until.tzinfo or UTC) - datetime.now(UTC)).total_seconds()


def _joined_pages(get: Callable[[httpx.URL], bytes], first: httpx.URL, paging: Paging) -> bytes:
    rows: list[Any] = []
    url, size = first, 0
    envelope = previous = None
    for pages_read in range(1, _MAX_PAGES + 1):
        content = get(url)
        if (size := size + len(content)) > MAX_BYTES:
            raise UserError(f"its pages pass the limit of {MAX_BYTES // 10**6} MB")
        page = _json(content)
        own = _rows(page, paging)
        if not own and (not rows or paging.more or paging.total):
            raise UserError(f"page {pages_read} has no rows, where some were expected")
        if own == previous:
            raise UserError(f"page {pages_read} repeats the one before, so paging has no effect")
        envelope, previous = envelope or page, own
        rows += own
        if (total := _total(page, paging)) != _total(envelope, paging):
            raise UserError("its rows changed while its pages were being read")
        # A short page proves nothing, since a server may cap its size.
        has_more = total is None or len(rows) < total
        if flag := paging.next or paging.more:
            has_more = bool(jmespath.search(flag, page))
        if not (own and has_more):
            if total not in (None, len(rows)):
                raise UserError(f"{len(rows):,} rows came, where the server counts {total:,}")
            return json.dumps(envelope | {paging.rows: rows} if paging.rows else rows).encode()
        url = _next_url(first, page, paging, pages_read, len(rows))
    raise UserError(f"it has more than {_MAX_PAGES} pages")


def _json(content: bytes) -> Any:
    try:
        reply = json.loads(content)
    except ValueError as error:
        raise UserError(f"the reply is not JSON, or is cut short: {error}") from None
    # ArcGIS and Socrata may report a failure with the status 200.
    if isinstance(reply, dict) and reply.get("error"):
        raise UserError(f"the server reports an error: {json.dumps(reply)[:300]}")
    return reply


def _rows(page: Any, paging: Paging) -> list[Any]:
    rows = page.get(paging.rows) if paging.rows and isinstance(page, dict) else page
    if not isinstance(rows, list) or (paging.rows and rows is page):
        raise UserError(f"a page has no list at rows = {paging.rows!r}")
    return rows


def _total(page: Any, paging: Paging) -> int | None:
    if not paging.total:
        return None
    total = str(jmespath.search(paging.total, page))
    if not total.isdecimal():
        raise UserError(f"a page has no count at total = {paging.total!r}")
    return int(total)


def _next_url(
    first: httpx.URL, page: Any, paging: Paging, pages_read: int, rows_read: int
) -> httpx.URL:
    if paging.offset:
        start = int(first.params.get(paging.offset, 0))
        return first.copy_set_param(paging.offset, start + rows_read)
    if paging.page:
        return first.copy_set_param(paging.page, int(first.params.get(paging.page, 1)) + pages_read)
    url = first.join(str(jmespath.search(paging.next, page)))
    if url.host != first.host:
        raise UserError(f"the next page is on another host, {url.host}")
    return url
