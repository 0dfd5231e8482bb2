"""Runs git without ever asking the user anything, and tries a failed download again."""

import os
import re
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Lock
from typing import TypeVar

from quantsight_tasks.errors import UnreadableCopyError, UserError
from quantsight_tasks.progress import say

T = TypeVar("T")

THROTTLED_WAITS = (20.0, 60.0, 120.0)
# After those waits have failed, other downloads get one try each for this long.
SECONDS_WITHOUT_WAITING = 900
TIMEOUT_SECONDS = 1800

# A download that stalls for a minute fails, unless the user sets other limits.
_DEFAULTS = {"GIT_HTTP_LOW_SPEED_LIMIT": "1000", "GIT_HTTP_LOW_SPEED_TIME": "60"}
# GitHub asks for a password where a repository is gone, and a prompt would wait for ever.
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "GCM_INTERACTIVE": "never"}
_THROTTLED = re.compile(r"(error:|HTTP) 429|rate.limit|temporarily limiting", re.IGNORECASE)
_ADVICE = (
    "The host is limiting anonymous downloads. Run this again in an hour, which keeps what has "
    "arrived, or sign in to GitHub with an SSH key: "
    "git config --global url.git@github.com:.insteadOf https://github.com/"
)


class GitError(UnreadableCopyError):
    """Reports that git could not fetch or read a repository."""


class ThrottledError(GitError):
    """Reports that a host refused a download because it has had too many."""


@dataclass
class _Pause:
    """Is shared by all downloads, so that none starts while one is waiting for its host."""

    lock: Lock = field(default_factory=Lock)
    no_waiting_until: float = 0


_pause = _Pause()


def run_git(*arguments: str, stdin: bytes = b"") -> bytes:
    """Return what git prints, or raise a `GitError` with its message."""
    try:
        done = subprocess.run(
            ["git", *arguments],
            input=stdin,
            capture_output=True,
            env=_DEFAULTS | dict(os.environ) | _NO_PROMPTS,
            timeout=TIMEOUT_SECONDS,
        )
    except FileNotFoundError:
        raise UserError("This needs git. Install it, and run this again.") from None
    except subprocess.TimeoutExpired:
        raise GitError(f"git did not finish in {TIMEOUT_SECONDS // 60} minutes.") from None
    if done.returncode:
        message = f"git failed: {' '.join(done.stderr.decode(errors='replace').split())}"
        if _THROTTLED.search(message):
            raise ThrottledError(_ADVICE)
        raise GitError(message)
    return done.stdout


def retried(download: Callable[[], T], short_waits: Iterable[float]) -> T:
    """Run a download, trying again after each short wait, or after long ones if throttled."""
    waits = iter(short_waits)
    while True:
        with _pause.lock:
            pass  # Another download may be backing off.
        try:
            return download()
        except ThrottledError:
            return _after_backing_off(download)
        except GitError:
            if (wait := next(waits, None)) is None:
                raise
            time.sleep(wait)


def _after_backing_off(download: Callable[[], T]) -> T:
    with _pause.lock:
        may_wait = time.monotonic() >= _pause.no_waiting_until
        for wait in THROTTLED_WAITS if may_wait else ():
            say(f"The git host is limiting downloads. Trying again in {wait:.0f} seconds.")
            time.sleep(wait)
            with suppress(ThrottledError):
                return download()
        _pause.no_waiting_until = time.monotonic() + SECONDS_WITHOUT_WAITING
    raise ThrottledError(_ADVICE)
