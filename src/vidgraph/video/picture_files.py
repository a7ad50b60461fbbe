"""Reads a picture, an animated WebP or a folder of numbered frames as a video."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, groupby
from pathlib import Path

import av
from PIL import Image, ImageOps, ImageSequence

from vidgraph.errors import VidgraphError
from vidgraph.io.picture_clips import frame_files, is_picture
from vidgraph.video.container import REPLACE, DamagedFrames
from vidgraph.video.worker import report_progress

log = logging.getLogger(__name__)
FRAME_RATE = 25  # Frames state none. This is FFmpeg's.
PICTURE_SECONDS = 1.0
_USUAL_MILLISECONDS = 100  # For a frame of an animation that states none, as in browsers.
_UNREADABLE = (OSError, EOFError, ValueError, SyntaxError, Image.DecompressionBombError)
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF")  # Whatever the extension says.


def is_pictures(path: Path) -> bool:
    return path.is_dir() or (is_picture(path.name) and not _is_animation(path))


def _is_animation(path: Path) -> bool:
    """Return whether it is an animated PNG or GIF, which FFmpeg reads. It can't read a WebP's."""
    try:
        with Image.open(path, formats=("PNG", "GIF")) as image:
            return bool(getattr(image, "is_animated", False))
    except (Image.UnidentifiedImageError, FileNotFoundError, PermissionError):
        pass  # It is of another format, or reading it will name the fault.
    except _UNREADABLE as error:
        log.warning("%s: it is read as a still picture, since it is damaged (%s).", path, error)
    return False


def _is_animated_webp(image: Image.Image) -> bool:
    return image.format == "WEBP" and bool(getattr(image, "is_animated", False))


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
    with _opened(path) as image:
        if not _is_animated_webp(image):
            return [0.0, PICTURE_SECONDS]
        stays = []
        for frame in ImageSequence.Iterator(image):
            report_progress()
            frame.load()
            stays.append(frame.info.get("duration") or _USUAL_MILLISECONDS)
    return [milliseconds / 1000 for milliseconds in accumulate(stays, initial=0)]


def decode_pictures(path: Path, numbers: Sequence[int]) -> Iterator[av.VideoFrame]:
    """Yield the pictures with these ascending `numbers`."""
    files = picture_files(path)
    for file, own in groupby(numbers, key=lambda number: files[number] if path.is_dir() else path):
        with _opened(file) as image:
            for number in own:
                report_progress()
                image.seek(0 if path.is_dir() else number)
                yield av.VideoFrame.from_image(_as_shown(image))


@contextmanager
def _opened(file: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(file, formats=_FORMATS) as image:
            yield image
    except PermissionError as error:
        raise VidgraphError(f"{file}: you may not read it. Check its permissions.") from error
    except _UNREADABLE as error:
        raise DamagedFrames(
            f"{file}: it is damaged, huge or not a picture ({error}). {REPLACE}"
        ) from error


def _as_shown(stored: Image.Image) -> Image.Image:
    """Return the picture upright, in 8 bits, and on white where it is transparent."""
    image = ImageOps.exif_transpose(stored)
    if image.mode.startswith("I"):
        image = image.convert("I").point(lambda value: value / 257)
    image = image.convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
