"""What sampled frames are known by: the sampler's version, and the hash of the video's bytes."""

from pathlib import Path

from vidgraph.errors import VidgraphError
from vidgraph.io.files import digest, file_digest
from vidgraph.io.picture_clips import frame_files

# Bump it when a video's index or sampled frames change, or a default of `sampling`.
SAMPLER_VERSION = 1
HASH_PREFIX = "sha256:"  # Without it, a spreadsheet would round a hash that looks like a number.


def content_hash(path: Path) -> str:
    """Hashes every byte of a video, a picture or a folder of frames."""
    try:
        if path.is_dir():
            return digest([content_hash(frame) for frame in frame_files(path)])
        return file_digest(path)[:16]
    except OSError as error:
        raise VidgraphError(f"{path}: {error.strerror}. Check its path and permissions.") from error


def file_status(path: Path) -> list[int | str]:
    """Returns what changes whenever the content does, without reading the content."""
    if path.is_dir():  # An edit to a frame leaves its folder's own times as they were.
        return [digest([[frame.name, *file_status(frame)] for frame in frame_files(path)])]
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
