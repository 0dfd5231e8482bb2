"""Stops a sweep whose replies can't be stored, since each retry would pay for them again."""

import errno
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from inspect_ai.hooks import Hooks, SampleEnd, TaskEnd, hooks
from inspect_ai.log import EvalError

from quantsight_tasks.errors import TaskError, UserError

# Stopping with this much left lets Inspect store the replies that are already paid for.
MIN_FREE_BYTES = 20_000_000

# Inspect keeps only an error's text. A provider's error may quote the same words, but not first.
_NO_ROOM = re.compile(
    rf"OSError\(({errno.ENOSPC}|{errno.EDQUOT}|{errno.EFBIG}),"
    r"|OperationalError\('(database or disk is full|disk I/O error)"
)


@dataclass
class _Watch:
    log_dir: str
    fault: str = ""


# Inspect runs one eval at a time in a process.
_watches: list[_Watch] = []


@contextmanager
def watching_disk(log_dir: str) -> Iterator[None]:
    """Let no sample start in the block once the disk is full, and then raise a `UserError`."""
    # Not on import, because Inspect announces a registered hook in every eval.
    hooks("disk", "Stops the sweep if the disk fills up.")(_DiskHooks)
    _watches.append(watch := _Watch(log_dir))
    try:
        check_disk()
        yield
    except OSError as error:
        if not _NO_ROOM.match(repr(error)):
            raise
        watch.fault = watch.fault or repr(error)
    finally:
        _watches.pop()
    if watch.fault:
        raise UserError(_message(watch))


def check_disk() -> None:
    """Raise a `TaskError` if a watched disk is nearly full, or a write has failed for room."""
    for watch in _watches:
        if not watch.fault and (free := _free_bytes(watch.log_dir)) < MIN_FREE_BYTES:
            watch.fault = f"{free / 1e6:.1f} MB left"
        if watch.fault:
            raise TaskError(_message(watch))


class _DiskHooks(Hooks):
    """Hears of a failed write before Inspect retries the task."""

    def enabled(self) -> bool:
        return bool(_watches)

    async def on_sample_end(self, data: SampleEnd) -> None:
        _note(data.sample.error)

    async def on_task_end(self, data: TaskEnd) -> None:
        _note(data.log.error)


def _note(error: EvalError | None) -> None:
    if error and _NO_ROOM.match(error.message):
        for watch in _watches:
            watch.fault = watch.fault or error.message[:300]


def _free_bytes(folder: str) -> float:
    """Return the room in a folder. A remote store, or a mount that gives no size, has no limit."""
    if "://" not in folder:
        path = Path(folder).resolve()
        usage = shutil.disk_usage(next(one for one in (path, *path.parents) if one.exists()))
        if usage.total:
            return usage.free
    return float("inf")


def _message(watch: _Watch) -> str:
    return (
        f"The disk is full ({watch.fault}), so the sweep is stopped. Make room for "
        f"{watch.log_dir}, the temporary folder and Inspect's data folder, and run this again. "
        "The replies that were stored are kept."
    )
