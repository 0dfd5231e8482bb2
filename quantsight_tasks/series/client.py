"""Downloads from publishers' servers: at their rates, with their waits, and never in part."""

import os
import time
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from threading import Lock

import httpx
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt

from quantsight_tasks.errors import UserError
from quantsight_tasks.progress import say

CONTACT_VARIABLE = "QUANTSIGHT_CONTACT"
MIRROR_VARIABLE = "QUANTSIGHT_HTTP_MIRROR"

RETRY_WAITS = (1.0, 5.0)
MAX_SECONDS_WAITED = 120
# The first is for a server that says nothing, and the second for one that only trickles.
TIMEOUT_SECONDS = 60
MAX_SECONDS_A_REQUEST = 600
MAX_BYTES = 100_000_000
# Socrata answers 202 while it is still working.
PASSING_STATUSES = (202, 408, 429, 500, 502, 503, 504)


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
    """Makes GET requests from any number of threads, one at a time to each host.

    Attributes:
        transfers: The bytes that each request received, as they were sent.
    """

    def __init__(self) -> None:
        self.transfers: list[int] = []
        self._hosts: dict[str, _Host] = defaultdict(_Host)
        self._lock = Lock()

    def get(self, url: httpx.URL, requests_per_minute: float) -> bytes:
        """Return a whole reply, or raise a `UserError` that names the host but not the URL."""
        with self._lock:
            host = self._hosts[url.host]
        mirror = os.environ.get(MIRROR_VARIABLE, "").rstrip("/")
        address = httpx.URL(f"{mirror}/{url.host}{url.raw_path.decode()}") if mirror else url
        spacing = 0 if mirror else 60 / requests_per_minute
        waits = iter(RETRY_WAITS)

        # A wait closes the host, so that it holds for the other sources there too.
        def in_turn() -> bytes:
            _wait_for(url.host, max(host.closed_until, host.last_request + spacing))
            try:
                return self._request(address, url.host)
            except _PassingError as error:
                host.closed_until = time.monotonic() + max(error.wait, next(waits, 0))
                raise
            finally:
                host.last_request = time.monotonic()

        tries = stop_after_attempt(len(RETRY_WAITS) + 1)
        retrying = Retrying(retry=retry_if_exception_type(_PassingError), stop=tries, reraise=True)
        with host.turn:
            return retrying(in_turn)

    def _request(self, url: httpx.URL, host: str) -> bytes:
        headers = {"User-Agent": user_agent()}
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


def user_agent() -> str:
    """Return the header that names this program, with the user's contact details if given."""
    contact = " ".join(os.environ.get(CONTACT_VARIABLE, "").split())
    about = "; ".join(filter(None, ["a forecasting benchmark", contact]))
    name = f"quantsight-tasks/{version('quantsight-tasks')} ({about}) httpx/{httpx.__version__}"
    return name.encode("ascii", "backslashreplace").decode()


def _wait_for(host: str, moment: float) -> None:
    seconds = moment - time.monotonic()
    if seconds > MAX_SECONDS_WAITED:
        raise UserError(f"{host} asks for no more requests in the next {seconds / 60:.0f} minutes")
    if seconds > 10:
        say(f"Waiting {seconds:.0f} seconds for {host}.")
    time.sleep(max(seconds, 0))


def _content(response: httpx.Response, host: str) -> bytes:
    answer = f"{host} answered {response.status_code} {response.reason_phrase}"
    if response.status_code in PASSING_STATUSES:
        raise _PassingError(answer, _retry_after(response))
    if response.status_code != 200:
        raise UserError(answer)
    too_large = UserError(f"{host} sends more than the limit of {MAX_BYTES // 10**6} MB")
    if int(response.headers.get("Content-Length", 0)) > MAX_BYTES:
        raise too_large
    content, deadline = bytearray(), time.monotonic() + MAX_SECONDS_A_REQUEST
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > MAX_BYTES:
            raise too_large
        if time.monotonic() > deadline:
            raise UserError(f"{host} took over {MAX_SECONDS_A_REQUEST // 60} minutes to answer")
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
