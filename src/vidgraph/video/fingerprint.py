"""Notices a replaced video without reading all of it."""

import hashlib
import os
from pathlib import Path

from vidgraph.errors import VidgraphError

PIECE_BYTES = 16 << 10


def fingerprint(path: Path | str) -> str:
    """From the size, head, middle and tail. Not from the date, which a copy changes."""
    try:
        with Path(path).open("rb", buffering=0) as stream:
            size = os.fstat(stream.fileno()).st_size
            hashed = hashlib.sha256(str(size).encode())
            for start in (0, (size - PIECE_BYTES) // 2, size - PIECE_BYTES):
                hashed.update(os.pread(stream.fileno(), PIECE_BYTES, max(start, 0)))
    except OSError as error:
        raise VidgraphError(
            f"{path}: {error.strerror}. Check the path and the file's permissions."
        ) from error
    return hashed.hexdigest()[:16]
