"""Checks a pull request that adds an entry, and enters the files of those that were merged.

An entry's time is when the league's run reads it, since anyone can give a commit any date.
"""

import hashlib
import json
import re
import subprocess
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.tables import table_suffix
from quantsight_tasks.files.writing import write_bytes, write_json
from quantsight_tasks.league.settings import GITHUB_USER, Settings
from quantsight_tasks.league.submitting import BY_REQUEST, open_round, read_entry
from quantsight_tasks.progress import say
from quantsight_tasks.series.archive import cause_of
from quantsight_tasks.sets.rounds import Entry, Round, read_rounds

ENTRIES_FOLDER = "entries"
# Says what became of each merged file, by its path, with the hash of the version that was read.
RECEIPTS_FILE = f"{ENTRIES_FOLDER}/receipts.json"
MAX_MEGABYTES = 10

_ANYONE = "YOUR-USER-NAME"
_PLAIN_FILE_MODES = ("100644", "100755")


def check_file(
    league: Path, settings: Settings, file: Path, user: str | None
) -> tuple[Round, Entry, str]:
    """Return the entry that a file would make, and its path in a request. Nothing is written."""
    with _as_plain_text():
        now, home = datetime.now(UTC), league.resolve()
        round = open_round(read_rounds(league), now)
        suffix = table_suffix(file) + (".gz" if file.suffix.lower() == ".gz" else "")
        place = f"{ENTRIES_FOLDER}/{round.terms.day}/{user or _ANYONE}{suffix}"
        if (path := file.parent.resolve() / file.name).is_relative_to(home / ENTRIES_FOLDER):
            place = path.relative_to(home).as_posix()
        return round, _read(league, settings, file, _owner(round, place, user), place, now), place


def check_request(
    league: Path, settings: Settings, commit: str, user: str
) -> tuple[Round, Entry, str]:
    """Do as `check_file` for the one file that a commit would merge. It is never checked out."""
    with _as_plain_text(), TemporaryDirectory() as scratch:
        now, home = datetime.now(UTC), league.resolve()
        round = open_round(read_rounds(league), now)
        base, *others = _git(home, "merge-base", "--all", "--", "HEAD", commit).decode().split()
        if others:  # What a merge would change can't be told from any one of them.
            raise UserError("The request has tangled merges. Start it again from the main branch.")
        listed = _git(home, "diff-tree", "-r", "-z", "--no-renames", base, commit)
        changes = re.findall(r":\d+ (\d+) \w+ (\w+) \w\0([^\0]*)", listed.decode(errors="replace"))
        if len(changes) != 1 or changes[0][0] not in _PLAIN_FILE_MODES:
            touched = ", ".join(repr(place) for *_, place in changes[:5]) or "nothing"
            raise UserError(
                f"An entry adds or edits one plain file, {ENTRIES_FOLDER}/{round.terms.day}/"
                f"{user}.csv, and links, moves or deletes none. This request touches {touched}."
            )
        [(_, blob, place)] = changes
        owner = _owner(round, place, user)
        with chdir(scratch):  # So that messages name the file as its author does.
            write_bytes(Path(place), _git(home, "cat-file", "blob", blob))
            return round, _read(home, settings, Path(place), owner, place, now), place


def enter_merged(league: Path, settings: Settings) -> list[str]:
    """Enter each merged file that is new or changed, and return the refusals not yet reported."""
    path, rounds, failures = league / RECEIPTS_FILE, read_rounds(league), []
    receipts = json.loads(path.read_bytes()) if path.exists() else {}
    now = datetime.now(UTC)  # One time for all, so that nobody is late by the order of the names.
    for file in sorted([*path.parent.glob("*/[!.]*"), *path.parent.glob("*.csv")]):
        place = file.relative_to(league).as_posix()
        # A link could lead to a secret, which an error would then quote.
        is_plain = file.is_file() and file.resolve() == league.resolve() / place
        digest = hashlib.sha256(file.read_bytes()).hexdigest() if is_plain else ""
        is_open = any(one.folder.name == file.parent.name and one.is_open(now) for one in rounds)
        earlier = receipts.get(place, {})
        # While its round is open a refused file is tried again, as the cause may lie outside it.
        if earlier.get("sha256") == digest and ("entered" in earlier or not is_open):
            continue
        try:
            with _as_plain_text():
                if not is_plain:
                    raise UserError("It is a link or a folder.")
                if not is_open:
                    raise UserError("Its folder's round was not open when this run read it.")
                round = open_round(rounds, now)
                entry = _read(league, settings, file, _owner(round, place), place, now)
        except UserError as error:
            receipt = {"sha256": digest, "refused": str(error)}
            if receipt != earlier:
                refusal = f"{place!r} is not entered, and any earlier version stands. {error}"
                failures.append(_plain(refusal))
        else:
            stored = round.entries().get(entry.name)
            if not stored or stored.quantiles != entry.quantiles:
                round.enter(stored := entry)
                say(f"Entered {place} as {entry.name}.")
            receipt = {"sha256": digest, "entered": stored.made_at.isoformat()}
        receipts[place] = receipt
        write_json(path, receipts)
    return failures


def _owner(round: Round, place: str, author: str | None = None) -> str:
    """Return the user whose file a path is, if that is the open round's and any author's own."""
    folder = f"{ENTRIES_FOLDER}/{round.terms.day}"
    found = re.fullmatch(rf"{folder}/({GITHUB_USER})(\.[a-z]+)+", place)
    if not found or found[1] != (author or found[1]):
        raise UserError(
            f"The open round is {round.terms.day}, so the file must be {folder}/"
            f"{author or _ANYONE}.csv, in just these letters, and not {place!r}."
        )
    return found[1]


def _read(
    league: Path, settings: Settings, file: Path, user: str, place: str, now: datetime
) -> Entry:
    for other in (league / place).parent.glob("*"):
        if other.name.lower().startswith(f"{user.lower()}.") and other.name != Path(place).name:
            raise UserError(f"{user} has another file in this round, {other.name!r}. Keep to one.")
    if file.stat().st_size > MAX_MEGABYTES * 1_000_000:
        raise UserError(f"{file} is over {MAX_MEGABYTES} MB. Keep only the ids and the quantiles.")
    _, entry, remarks = read_entry(league, settings, file, {}, f"@{user}", None, BY_REQUEST, now)
    for remark in remarks:
        say(_plain(remark))
    return entry


def _git(league: Path, *arguments: str) -> bytes:
    done = subprocess.run(["git", f"--git-dir={league / '.git'}", *arguments], capture_output=True)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip() or "they share no history"
        raise UserError(f"The commit can't be compared with the league's: {cause}")
    return done.stdout


@contextmanager
def _as_plain_text() -> Iterator[None]:
    """Turn any failure over a stranger's file into a `UserError` that is safe to print."""
    try:
        yield
    except Exception as error:  # Each format's library has errors of its own.
        cause = str(error) if isinstance(error, UserError) else cause_of(error)
        raise UserError(_plain(cause[:20_000])) from None


def _plain(text: str) -> str:
    """Break up `::` and `##[`, which start a command in the output of a GitHub workflow."""
    return re.sub(r":(?=:)|#(?=#\[)", r"\g<0> ", text)
