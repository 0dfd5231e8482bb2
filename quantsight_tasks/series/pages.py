"""Gets one declared file from its server, joins its pages, and checks that it is whole."""

import json
import re
from collections.abc import Callable
from datetime import date
from functools import partial
from typing import Any

import httpx
import jmespath  # type: ignore[import-untyped]

from quantsight_tasks.errors import UserError
from quantsight_tasks.series.client import MAX_BYTES, Client
from quantsight_tasks.series.hosting import Http, Paging

MAX_PAGES = 500

_WEB_PAGE = re.compile(rb"\W{0,100}<(!doctype html|html)", re.IGNORECASE)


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


def _joined_pages(get: Callable[[httpx.URL], bytes], first: httpx.URL, paging: Paging) -> bytes:
    rows: list[Any] = []
    url, size = first, 0
    envelope = previous = None
    for pages_read in range(1, MAX_PAGES + 1):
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
        if not (own and _has_more(page, paging, len(rows))):
            if total not in (None, len(rows)):
                raise UserError(f"{len(rows):,} rows came, where the server counts {total:,}")
            return json.dumps(envelope | {paging.rows: rows} if paging.rows else rows).encode()
        url = _next_url(first, page, paging, pages_read, len(rows))
    raise UserError(f"it has more than {MAX_PAGES} pages")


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


def _has_more(page: Any, paging: Paging, rows_read: int) -> bool:
    """Return whether to ask again. A short page proves nothing, since a server may cap its size."""
    if flag := paging.next or paging.more:
        return bool(jmespath.search(flag, page))
    total = _total(page, paging)
    return total is None or rows_read < total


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
