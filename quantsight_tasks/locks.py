"""Takes a lock that another process may hold for long."""

from contextlib import AbstractContextManager

from filelock import FileLock, Timeout

from quantsight_tasks.progress import say


def wait_for(lock: FileLock, doing: str) -> AbstractContextManager[object]:
    """Take a lock, saying what its holder is `doing` if that means waiting. `with` releases it."""
    try:
        return lock.acquire(blocking=False)
    except Timeout:
        say(f"Waiting for another process that is {doing}")
        return lock.acquire()
