"""Splits the videos of a folder job among processes."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from vidgraph.errors import VidgraphError
from vidgraph.io.files import digest


class Shard(NamedTuple):
    """One of `total` parts of a job, counted from 0."""

    number: int
    total: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        """Read `I/N`."""
        found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        if not found or int(found[1]) >= int(found[2]):
            raise VidgraphError(
                f"There is no shard {text!r}. Give I/N, with I counted from 0: "
                "the three parts of a job are 0/3, 1/3 and 2/3."
            )
        return cls(int(found[1]), int(found[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"


def shard_number(video: Path, root: Path, total: int) -> int:
    """Return the shard of a video, by a hash of its path from `root`.

    So shards agree on it although they start at other times, or mount the videos elsewhere.
    """
    return int(digest(os.path.relpath(video, root)), 16) % total
