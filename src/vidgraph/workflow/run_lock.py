"""The locks by which a live run is told from a dead one, and by which `clean` keeps out of it."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO

from vidgraph.errors import VidgraphError
from vidgraph.io.files import remove
from vidgraph.io.locks import Busy, hold, share
from vidgraph.workflow.job import JOBS_FOLDER

RUN_LOCK = Path(".snakemake/vidgraph.lock")  # Every live run in this working folder shares it.
# In a data set's own folder, so that it is the same file by whichever path the folder is reached.
RESULTS_LOCK = ".run.lock"


@cache  # One lock for the process, however many modules it uses, and held until it ends.
def join_or_take_over() -> IO[str] | None:
    """Clears what a dead run left. Every live run shares our lock, so its own is never touched."""
    try:
        if (lock := hold(RUN_LOCK, wait=False)) is None:
            return None
        for stale in (RUN_LOCK.parent / "locks").glob("*"):
            remove(stale)
    except Busy:
        print(f"Another run is active in {Path.cwd()}. Don't unlock it.", file=sys.stderr)
        lock = RUN_LOCK.open("a+")
    share(lock)
    return lock


@cache
def use_results(root: Path) -> IO[str]:
    """Marks a data set's results as in use until the process ends. It waits for a `clean`."""
    root.mkdir(parents=True, exist_ok=True)
    lock = (root / RESULTS_LOCK).open("a+")
    with suppress(OSError):  # The file system has no locks.
        share(lock)
    return lock


@contextmanager
def without_runs(roots: Iterable[Path]) -> Iterator[None]:
    """Keeps runs out of these data sets' folders, and refuses one that a run or a job is using."""
    with ExitStack() as held:
        for root in roots:
            try:
                if lock := hold(root / RESULTS_LOCK, wait=False):
                    held.enter_context(lock)
                # A job can outlive a killed run.
                for job in (root.resolve().parent / JOBS_FOLDER).rglob("*.lock"):
                    if lock := hold(job, wait=False):
                        lock.close()
            except Busy:
                raise VidgraphError(
                    f"A run is active in {root}. Clean up when it has ended."
                ) from None
        yield
