"""Reads a picture, an animation that FFmpeg can't, or a folder of numbered frames as a video."""

import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import ExifTags, Image, ImageSequence

from vidgraph.errors import VidgraphError
from vidgraph.io.picture_clips import frame_files, is_picture
from vidgraph.video.alpha import on_white
from vidgraph.video.index import MAX_SIDE
from vidgraph.video.picture_formats import format_by_content, load_jpeg, open_picture, to_8_bits
from vidgraph.video.worker import report_progress

FRAME_RATE = 25  # Frames state none. This is FFmpeg's.
PICTURE_SECONDS = 1.0
_USUAL_MILLISECONDS = 100  # For a frame of an animation that states none, as in browsers.
_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def is_pictures(path: Path) -> bool:
    """Return whether Pillow reads it, and not FFmpeg. The name counts only in doubt."""
    if path.is_dir():
        return True
    try:
        kind = format_by_content(path) if path.is_file() else None
    except PermissionError:
        kind = None  # Reading it will name the fault.
    if kind is None:
        return is_picture(path.name)
    if kind == "JPEG":
        return path.suffix.lower() not in (".mjpeg", ".mjpg")  # Those are JPEGs end to end.
    if kind == "video" or (kind == "GIF" and not is_picture(path.name)):
        return False
    return kind not in ("PNG", "GIF", "AVIF") or not _is_ffmpegs_animation(path)


def _is_ffmpegs_animation(path: Path) -> bool:
    try:
        with open_picture(path) as image:
            if image.format == "AVIF":  # FFmpeg takes its alpha channel for another stream.
                return not image.has_transparency_data
            return bool(getattr(image, "is_animated", False))
    except VidgraphError:
        return False  # Reading it will name the fault.


def _is_animation(image: Image.Image) -> bool:
    """Return whether its frames are a film, and not a TIFF's pages or a HEIC's other shots."""
    return image.format in ("WEBP", "AVIF") and bool(getattr(image, "is_animated", False))


def picture_files(path: Path) -> list[Path]:
    if not (files := frame_files(path) if path.is_dir() else [path]):
        raise VidgraphError(
            f"{path}: it is a folder, but not of numbered frames such as 001.jpg, 002.jpg. "
            "Name a file in it."
        )
    return files


def picture_times(path: Path) -> list[float]:
    """Return when each picture appears, and when the last one goes."""
    if path.is_dir():
        return [number / FRAME_RATE for number in range(len(picture_files(path)) + 1)]
    with open_picture(path) as image:
        if not _is_animation(image):
            return [0.0, PICTURE_SECONDS]
        stays = []
        for frame in ImageSequence.Iterator(image):
            report_progress()
            frame.load()
            stays.append(frame.info.get("duration") or _USUAL_MILLISECONDS)
    return [milliseconds / 1000 for milliseconds in accumulate(stays, initial=0)]


def picture_size(path: Path) -> tuple[int, int]:
    """Decode the first picture, and return its width and height, upright and not reduced."""
    with open_picture(file := picture_files(path)[0]) as image:
        short, long = sorted(image.size)
        width, height = _as_shown(file, image).size
    if long <= MAX_SIDE:
        return width, height
    return (long, short) if width > height else (short, long)


def reduction(size: tuple[int, int]) -> int:
    """Return the power of two by which a picture of this size is reduced to fit `MAX_SIDE`."""
    return 1 << ((max(size) - 1) // MAX_SIDE).bit_length()


def decode_pictures(path: Path, numbers: Sequence[int]) -> Iterator[av.VideoFrame]:
    """Yield the pictures with these ascending `numbers`."""
    files = picture_files(path)
    for file, own in groupby(numbers, key=lambda number: files[number] if path.is_dir() else path):
        with open_picture(file) as image:
            for number in own:
                report_progress()
                if file == path and _is_animation(image):
                    image.seek(number)
                yield av.VideoFrame.from_image(_as_shown(file, image))


def _orientation(image: Image.Image) -> Any:
    """Return the Exif orientation. As in a viewer, damaged Exif doesn't spoil a picture."""
    with suppress(SyntaxError, ValueError, struct.error), warnings.catch_warnings(action="ignore"):
        return image.getexif().get(ExifTags.Base.Orientation)
    return None


def _as_shown(file: Path, image: Image.Image) -> Image.Image:
    """Return the picture upright, reduced, in 8-bit RGB, and on white where it is transparent."""
    if image.format in ("JPEG", "MPO"):
        factor = reduction(image.size)
        image = load_jpeg(file, image, (image.width // factor or 1, image.height // factor or 1))
    image.load()
    # Pillow's `exif_transpose` also rewrites the other tags, and fails on one of a wrong type.
    if (turn := _BY_ORIENTATION.get(_orientation(image))) is not None:
        image = image.transpose(turn)
    if image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM"):
        image = image.convert("I").point(lambda value: value / 257)
    elif image.mode in ("I", "F"):
        image = Image.fromarray(to_8_bits(np.asarray(image)))
    if image.mode != "RGB" or image.has_transparency_data:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image = image.reduce(reduction(image.size))
    return on_white(image) if image.mode == "RGBA" else image
