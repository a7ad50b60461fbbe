"""Gives each video a name for the files made from it."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path

from vidgraph.io.files import digest

log = logging.getLogger(__name__)
_LONGEST_STEM = 200  # Bytes. A file's name may have 255, with its ending and a draft's prefix.


def shortened(stem: str) -> str:
    """Return the stem, cut to a length that every file system takes."""
    folders, slash, name = stem.rpartition("/")
    if len(encoded := os.fsencode(name)) <= _LONGEST_STEM:
        return stem
    start = encoded[: _LONGEST_STEM - 9].decode(errors="ignore")
    return f"{folders}{slash}{start}-{digest(name)[:8]}"


def candidate_names(stem: str) -> Iterator[str]:
    """Yield the names that videos with this stem get in turn: `stem`, `stem-2` and so on."""
    yield (short := shortened(stem))
    yield from (f"{short}-{number}" for number in count(2))


def distinct_names(stems: Mapping[Path, str]) -> dict[Path, str]:
    """Name the videos for one command. A caption folder records its names, so they last."""
    names, taken = {}, set()  # Without case, as on macOS's disks.
    candidates = {stem: candidate_names(stem) for stem in stems.values()}
    for video, stem in stems.items():
        names[video] = next(name for name in candidates[stem] if name.casefold() not in taken)
        taken.add(names[video].casefold())
        announce_name(video, stem, names[video])
    return names


def contested(stems: Mapping[Path, str]) -> set[Path]:
    """Return the videos whose names depend on which of them is named first."""
    uses = Counter(stem.casefold() for stem in stems.values())

    def is_contested(stem: str) -> bool:
        base, _, number = stem.rpartition("-")
        return uses[stem] > 1 or (number.isdecimal() and is_contested(base))

    return {video for video, stem in stems.items() if is_contested(stem.casefold())}


def announce_name(video: Path, stem: str, name: str) -> None:
    if name != stem:
        why = "too long" if name == shortened(stem) else "taken"
        log.warning("%s: its name is %s, so its files are named %s.", video, why, name)
