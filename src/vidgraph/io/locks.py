"""Locks that the system releases when their process dies, however it dies."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO


class Busy(Exception):
    """A live process holds the lock."""


def share(lock: IO[str]) -> None:
    """Hold the lock along with others, so that nobody can take it alone."""
    import fcntl  # Only a run shares locks, and Windows has neither.

    fcntl.flock(lock, fcntl.LOCK_SH)


def hold(path: Path, wait: bool) -> IO[str] | None:
    """Hold the lock until the returned file is closed. None if the file system has no locks."""
    from filelock import lock_descriptor  # flock, or LockFileEx on Windows.

    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("a+")
    try:
        taken = lock_descriptor(file.fileno(), blocking=wait, poll_interval=0.02)
    except OSError:
        file.close()
        return None
    if not taken:
        file.close()
        raise Busy
    return file


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for the lock, and hold it for a block."""
    with hold(path, wait=True) or nullcontext():
        yield
