"""Finds the pictures and transparent videos of which 0.1 and 0.2 saw other pixels than a viewer."""

from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from vidgraph.video.alpha import frame_on_white, may_be_transparent
from vidgraph.video.container import decode_in_order
from vidgraph.video.picture_files import decode_pictures, is_pictures, picture_files
from vidgraph.video.picture_formats import format_by_content, open_picture, value_range
from vidgraph.video.pictures import upright
from vidgraph.video.probe import orientation_of

_DECODERS_DIFFER = 4  # Levels, on average, between thumbnails from two sound decoders.
_LEGACY_RANGES = {"F": (0, 255), "I": (0, 65535)}  # By Pillow's mode.


def shows_otherwise(path: Path) -> bool:
    """Return whether a clip that those releases decoded has other frames today."""
    if not is_pictures(path):
        return _is_transparent(path)
    if path.is_file() and format_by_content(path) in ("HEIF", "AVIF"):
        return _ffmpeg_differs(path)
    tiffs = (file for file in picture_files(path) if format_by_content(file) == "TIFF")
    return any(map(_has_other_range, tiffs))


def _is_transparent(video: Path) -> bool:
    with closing(decode_in_order(video)) as frames:
        for frame in frames:
            if not may_be_transparent(frame):
                return False
            if (shown := frame_on_white(frame)) is not frame and not np.array_equal(
                shown.to_ndarray(), frame.to_ndarray(format="rgb24")
            ):
                return True
    return False


def _ffmpeg_differs(picture: Path) -> bool:
    """Return whether FFmpeg gives a tile or a gain map, or ignores alpha or mirroring."""
    with closing(decode_in_order(picture)) as frames:
        first = next(frames)
    old = Image.fromarray(upright(first.to_ndarray(format="rgb24"), orientation_of(picture, first)))
    [new] = (frame.to_image() for frame in decode_pictures(picture, [0]))
    one, other = (np.asarray(image.resize((16, 16)), int) for image in (old, new))
    return old.size != new.size or bool(np.abs(one - other).mean() > _DECODERS_DIFFER)


def _has_other_range(tiff: Path) -> bool:
    with open_picture(tiff) as image:
        legacy = _LEGACY_RANGES.get(image.mode)
        return legacy is not None and value_range(np.asarray(image)) != legacy
