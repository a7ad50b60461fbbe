"""Finds the files whose legacy results can't be trusted, although their fingerprint matches."""

import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from vidgraph.errors import VidgraphError
from vidgraph.io.picture_clips import frame_files
from vidgraph.migrate.fingerprint import PIECE_BYTES
from vidgraph.video.worker import DecoderProcess

# An edit to a compressed file changes its size, or all bytes from there on. One to these need not.
_UNCOMPRESSED = {".bmp", ".dif", ".dv", ".h5", ".npy", ".tif", ".tiff", ".y4m"}
_CONTAINERS, _FIXED_SIZE_CODECS = {".avi", ".mov", ".mxf"}, {"dvvideo", "rawvideo", "v210"}
_READ_AS_BEFORE = {".bmp", ".gif", ".jpeg", ".jpg", ".m4v", ".mp4", ".mpg", ".ts", ".webp"}


def edited_files(made: Mapping[Path, float], among: Iterable[Path]) -> set[Path]:
    """Returns those that are newer than their results, and whose fingerprint may hide an edit.

    `made` has the time of every file's results.
    """
    newer = {
        path: [file for file in _files_of(path) if file.stat().st_mtime > time]
        for path, time in made.items()
    }
    if sum(map(bool, newer.values())) > len(newer) / 2:  # They were copied without their dates.
        return set()
    edited = [path for path in among if any(map(_may_hide_edit, newer[path]))]
    return _announced(edited, "has changed since its results were made")


def misread_videos(videos: list[Path]) -> set[Path]:
    """Returns those whose crop or choice of stream 0.1 ignored."""
    if not videos:
        return set()
    from vidgraph.video.container import reframing  # A plain Snakemake has no av.
    from vidgraph.video.picture_files import is_pictures

    found = []
    with DecoderProcess() as decoder:
        for path in videos:
            with suppress(VidgraphError):  # Its job says what is wrong with it.
                if not is_pictures(path) and decoder.call(reframing, path):
                    found.append(path)
    return _announced(found, "has a crop or several streams, which 0.1 ignored in its results")


def misread_pixels(clips: Iterable[Path]) -> set[Path]:
    """Returns those of which 0.1 and 0.2 saw a tile, a wrong range of values, or no alpha.

    They were decoded then, so they need no process of their own.
    """
    found = []
    for path in clips:
        if path.suffix.lower() not in _READ_AS_BEFORE:
            from vidgraph.migrate.misread import shows_otherwise  # A plain Snakemake has no av.

            with suppress(VidgraphError, OSError):  # Its job says what is wrong with it.
                if shows_otherwise(path):
                    found.append(path)
    return _announced(found, "was misread when an earlier release made its results")


def _files_of(video: Path) -> list[Path]:
    return frame_files(video) if video.is_dir() else [video]


def _may_hide_edit(file: Path) -> bool:
    if file.stat().st_size <= 3 * PIECE_BYTES:  # The fingerprint covers all of it.
        return False
    if file.suffix.lower() in _CONTAINERS:
        from vidgraph.video.container import open_video

        with suppress(VidgraphError), open_video(file) as (_, stream):
            return stream.codec_context.name in _FIXED_SIZE_CODECS
    return file.suffix.lower() in _UNCOMPRESSED


def _announced(files: list[Path], reason: str) -> set[Path]:
    for path in files:
        print(f"{path} {reason}, so they are made again.", file=sys.stderr)
    return set(files)
