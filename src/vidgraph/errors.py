"""Faults that the user can cure. They are shown as a message, never as a traceback."""

import difflib
import errno
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


class VidgraphError(Exception):
    """The message names the file, the place in it, and the cure."""


class DiskFull(VidgraphError):
    """It would hit every later file too, so it is never the fault of one video."""


def closest(name: str, known: Iterable[str]) -> str:
    """A hint such as ` (closest: beam_size)`, or nothing if no known name is near."""
    matches = difflib.get_close_matches(name, list(known), n=1, cutoff=0.5)
    return f" (closest: {matches[0]})" if matches else ""


def listed(names: Sequence[str], shown: int = 20) -> str:
    """Join the first names for a message, and count the rest if there are several."""
    if len(names) <= shown + 1:
        return ", ".join(names)
    return f"{', '.join(names[:shown])} and {len(names) - shown:,} more"


def is_disk_full(error: BaseException | None) -> bool:
    """HDF5 and safetensors wrap the system's error in their own, so the text counts too."""
    codes = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    while error is not None:
        if isinstance(error, DiskFull):
            return True
        text = "" if isinstance(error, VidgraphError) else str(error)
        if getattr(error, "errno", None) in codes or any(os.strerror(c) in text for c in codes):
            return True
        error = error.__context__
    return False


def is_out_of_memory(error: BaseException) -> bool:
    """torch's allocator and safetensors raise errors of their own, with the system's words."""
    by_kind = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
    phrases = (os.strerror(errno.ENOMEM), "MPS backend out of memory")
    return by_kind or any(phrase in str(error) for phrase in phrases)


def explained(error: BaseException) -> str:
    """A fault of the user's or of the system's, with its cure."""
    place = getattr(error, "filename", None) or Path.cwd()
    if is_disk_full(error) and not isinstance(error, VidgraphError):
        return _disk_full(place)
    if not isinstance(error, OSError):
        return str(error)
    if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
        return f"{place}: {error.strerror}. Change its permissions, or use another folder."
    return f"{place}: {error.strerror or error}."


def _disk_full(place: object) -> str:
    in_project = Path("results/.jobs").is_dir()  # Elsewhere `clean` has nothing to show.
    hint = " (`vidgraph clean` shows what takes it)" if in_project else ""
    return (
        f"{place}: the disk or your quota is full.\nFree some space{hint}, "
        "and run the same command again; finished work is kept."
    )


@contextmanager
def disk_full_explained(path: Path) -> Iterator[None]:
    """Name `path` if the disk fills up in this block."""
    try:
        yield
    except Exception as error:
        if is_disk_full(error):
            raise DiskFull(_disk_full(path)) from error
        raise
