"""Reads files from a git repository as they stood at a commit or on a day.

Git never asks the user anything, and a failed download is tried again. Only its plumbing commands
are used to read, since a user's settings can't change their output.
"""

import os
import re
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cache
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import NamedTuple, TypeVar

from filelock import FileLock
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_chain, wait_fixed

from quantsight_tasks.errors import UnreadableCopyError, UserError
from quantsight_tasks.files.folders import cache_folder
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.progress import say

T = TypeVar("T")

RETRY_WAITS = (1.0, 4.0)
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
# Outside `refs/heads`, so that no name of the upstream's can clash with it.
_DEFAULT_BRANCH = "refs/upstream/default"

# A host limits a whole machine, so no download starts while another is waiting for its host.
_backing_off = Lock()
_no_waiting_until = 0.0


class GitError(UnreadableCopyError):
    """Reports that git could not fetch or read a repository."""


class _ThrottledError(GitError):
    """Reports that a host refused a download because it has had too many."""


class Commit(NamedTuple):
    """Identifies a commit by its hash, with the day in UTC on which it was made."""

    sha: str
    day: date


@dataclass(frozen=True)
class Repository:
    """Reads a local git repository, with or without a work tree. `head` is its default branch."""

    path: Path
    is_lazy: bool = False
    head: str = "HEAD"

    def commits(self, revision: str = "", paths: Sequence[str] = ()) -> list[Commit]:
        """Return a branch's commits, oldest first, or only those that changed `paths`.

        Each has its UTC day, raised to its parent's where a wrong clock made it earlier.
        """
        commits, latest = [], 0
        options = ("--first-parent", "--reverse", "--timestamp")
        for seconds, sha in self._revisions(options, revision or self.head, paths):
            latest = max(latest, int(seconds))
            commits.append(Commit(sha, datetime.fromtimestamp(latest, UTC).date()))
        return commits

    def last_change(self, commit: str, paths: Sequence[str]) -> date | None:
        """Return the UTC day on which any of `paths` had last changed, as of a commit.

        To move a file is not to change it.
        """
        if not (last := self._revisions(("-1", "--first-parent", "--timestamp"), commit, paths)):
            return None
        [(seconds, sha)] = last
        [(_, *parents)] = self._revisions(("-1", "--parents"), sha)
        options = ("-r", "-z", "--name-status", "-M100%", "--no-commit-id")
        changes = self._git("diff-tree", *options, *parents[:1], sha).decode(errors="replace")
        moves = {new: old for old, new in re.findall(r"R100\0([^\0]*)\0([^\0]*)", changes)}
        touched = set(paths).intersection(changes.split("\0"))
        if touched and touched <= moves.keys():
            return self.last_change(f"{sha}^", [moves.get(path, path) for path in paths])
        return datetime.fromtimestamp(int(seconds), UTC).date()

    def commit_as_of(self, day: date, paths: Sequence[str] = ()) -> Commit | None:
        """Return the last commit made by the end of `day` in UTC, or None if there was none.

        Branches that were merged later count too. Given `paths`, only a commit that holds their
        latest change by that day is returned, since another branch may have had stale copies.
        """
        earlier = [commit for commit in self.daily_commits(paths) if commit.day <= day]
        return earlier[-1] if earlier else None

    def daily_commits(self, paths: Sequence[str] = ()) -> list[Commit]:
        """Return each commit that `commit_as_of` gives for some day, oldest first."""
        options = ("--full-history", "--no-merges")
        listed = self._revisions(options, self.head, paths) if paths else []
        changes = {sha for (sha,) in listed}
        by_day: dict[date, Commit] = {}
        last_change_in: dict[str, int] = {}
        latest_change = 0
        for number, (commit, parents) in enumerate(self._ancestors(), 1):
            if commit.sha in changes:
                last_change_in[commit.sha] = latest_change = number
            else:
                inherited = (last_change_in.get(parent, 0) for parent in parents)
                last_change_in[commit.sha] = max(inherited, default=0)
            if last_change_in[commit.sha] == latest_change:
                by_day[commit.day] = commit
        return list(by_day.values())

    def file_hashes(self, commit: str, folder: str = ".") -> dict[str, str]:
        """Return the hash of each file under `folder` at a commit, by its path."""
        options = ("-r", "-z", "--full-tree", "--end-of-options")
        entries = self._git("ls-tree", *options, commit, folder).decode().split("\0")[:-1]
        parts = (entry.partition("\t") for entry in entries)
        return {path: about.split()[2] for about, _, path in parts}

    def read_files(self, commit: str, paths: Sequence[str]) -> dict[str, bytes]:
        """Return the contents of files at a commit, by path."""
        names = "".join(f"{commit}:{path}\n" for path in paths).encode()
        output, contents = BytesIO(self._git("cat-file", "--batch", stdin=names)), {}
        for path in paths:
            if not (header := re.fullmatch(rb"\w+ blob (\d+)\n", output.readline())):
                raise GitError(f"{self.path} has no file {path} at commit {commit[:12]}.")
            contents[path] = output.read(int(header[1]))
            output.readline()
        return contents

    def download_files(self, files: Sequence[tuple[str, str]]) -> None:
        """Get a lazy clone's files, each given as a commit and a path, in one request."""
        if not self.is_lazy or not files:
            return
        blobs = cache(self.file_hashes)
        wanted = {blobs(commit)[path] for commit, path in files}
        commits = "\n".join({commit for commit, _ in files})
        listing = ("--objects", "--no-object-names", "--no-walk", "--missing=print")
        listed = self._revisions(listing, commits)
        missing = {name[1:] for (name,) in listed if name.startswith("?")}
        if request := "".join(f"{blob}\n" for blob in missing & wanted).encode():
            # These are the options with which git itself fills a gap in such a clone.
            fetch = ("-c", "fetch.negotiationAlgorithm=noop", "fetch", "--quiet", "--no-tags")
            options = ("--no-write-fetch-head", "--filter=blob:none", "--stdin", "origin")
            _retried(lambda: self._git(*fetch, *options, stdin=request))

    def _ancestors(self) -> list[tuple[Commit, list[str]]]:
        """Return every merged branch's commits with their parents, oldest first.

        None is dated before a parent.
        """
        options = ("--topo-order", "--reverse", "--timestamp", "--parents")
        times: dict[str, int] = {}
        parents_of: dict[str, list[str]] = {}
        for seconds, sha, *parents in self._revisions(options, self.head):
            times[sha] = max([int(seconds), *(times.get(parent, 0) for parent in parents)])
            parents_of[sha] = parents
        return [
            (Commit(sha, datetime.fromtimestamp(times[sha], UTC).date()), parents_of[sha])
            for sha in sorted(times, key=times.__getitem__)
        ]

    def _revisions(
        self, options: Sequence[str], revision: str, paths: Sequence[str] = ()
    ) -> list[list[str]]:
        """Return the words of each line that `rev-list` prints."""
        if revision.startswith("-"):
            raise GitError(f"{revision} is not a commit.")
        # On standard input, since many paths pass Windows' limit on a command line.
        wanted = "".join(f"{line}\n" for line in (revision, "--", *paths)).encode()
        listed = self._git("rev-list", *options, "--stdin", stdin=wanted)
        return [line.split() for line in listed.decode().splitlines()]

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        # Naming the directory stops git from settling on a repository further up.
        inner = self.path / ".git"
        return _run_git(
            f"--git-dir={inner if inner.exists() else self.path}", *arguments, stdin=stdin
        )


def open_repository(location: str | Path, *, lazy: bool = False) -> Repository:
    """Open a folder where it is, or clone or update a cached copy of a URL.

    With `lazy`, a file's contents are downloaded only when read, which suits a large repository.
    """
    url = str(location)
    if "://" not in url:
        if not Path(url).is_dir():
            raise GitError(f"There is no folder at {url}. Give a git repository's folder or URL.")
        return Repository(Path(url))
    name = re.sub(r"\W+", "-", url.rstrip("/").rpartition("/")[2])
    folder = cache_folder() / "git" / f"{name}-{text_hash(url, 12)}"
    return _retried(lambda: _download(url, folder, lazy))


def _download(url: str, folder: Path, lazy: bool) -> Repository:
    """Bring the cached copy up to the upstream's default branch, whatever that is called now."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    options = ("--quiet", "--no-tags", *(["--filter=blob:none"] if lazy else []))
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        if folder.exists():
            inside = f"--git-dir={folder}"
            _run_git(inside, "config", "remote.origin.url", url)
            _run_git(inside, "fetch", *options, "origin", f"+HEAD:{_DEFAULT_BRANCH}")
            return Repository(folder, lazy, _DEFAULT_BRANCH)
        with TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
            clone = ("-c", "clone.defaultRemoteName=origin", "clone", "--bare", "--single-branch")
            _run_git(*clone, *options, "--", url, f"{scratch}/clone")
            Path(scratch, "clone").rename(folder)
        return Repository(folder, lazy)


def _retried(download: Callable[[], T]) -> T:
    """Run a download, trying again after each short wait, or after long ones if throttled."""

    def in_turn() -> T:
        with _backing_off:
            pass
        return download()

    retrying = Retrying(
        retry=retry_if_exception(lambda error: type(error) is GitError),
        wait=wait_chain(*map(wait_fixed, RETRY_WAITS)),
        stop=stop_after_attempt(len(RETRY_WAITS) + 1),
        reraise=True,
    )
    try:
        return retrying(in_turn)
    except _ThrottledError:
        return _after_backing_off(download)


def _after_backing_off(download: Callable[[], T]) -> T:
    global _no_waiting_until
    with _backing_off:
        for wait in THROTTLED_WAITS if time.monotonic() >= _no_waiting_until else ():
            say(f"The git host is limiting downloads. Trying again in {wait:.0f} seconds.")
            time.sleep(wait)
            with suppress(_ThrottledError):
                return download()
        _no_waiting_until = time.monotonic() + SECONDS_WITHOUT_WAITING
    raise _ThrottledError(_ADVICE)


def _run_git(*arguments: str, stdin: bytes = b"") -> bytes:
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
            raise _ThrottledError(_ADVICE)
        raise GitError(message)
    return done.stdout
