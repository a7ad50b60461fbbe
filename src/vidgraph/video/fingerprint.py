"""What sampled frames are known by: the sampler's version, and a glance at the video's bytes."""

import hashlib
import os
from pathlib import Path

from vidgraph.corpus.picture_clips import frame_files
from vidgraph.errors import VidgraphError
from vidgraph.io.files import digest

# Bump it when a video's index or sampled frames change, or a default of `sampling`.
SAMPLER_VERSION = 1
PIECE_BYTES = 16 << 10


def fingerprint(path: Path | str) -> str:
    """From the size, head, middle and tail. Not from the date, which a copy changes."""
    try:
        if Path(path).is_dir():
            return digest([fingerprint(frame) for frame in frame_files(Path(path))])
        with Path(path).open("rb", buffering=0) as stream:
            size = os.fstat(stream.fileno()).st_size
            hashed = hashlib.sha256(str(size).encode())
            for start in (0, (size - PIECE_BYTES) // 2, size - PIECE_BYTES):
                hashed.update(os.pread(stream.fileno(), PIECE_BYTES, max(start, 0)))
    except OSError as error:
        raise VidgraphError(f"{path}: {error.strerror}. Check its path and permissions.") from error
    return hashed.hexdigest()[:16]
