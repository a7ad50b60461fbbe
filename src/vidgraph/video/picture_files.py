"""Reads a picture, or a folder of numbered frames, as a video."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import av
from PIL import Image, ImageOps

from vidgraph.corpus.picture_clips import frame_files, is_picture
from vidgraph.errors import VidgraphError
from vidgraph.video.container import REPLACE
from vidgraph.video.worker import report_progress

FRAME_RATE = 25  # Frames state none. This is FFmpeg's.
PICTURE_SECONDS = 1.0
_UNREADABLE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF")  # Whatever the extension says.


def is_pictures(path: Path) -> bool:
    return path.is_dir() or (is_picture(path.name) and not _is_animation(path))


def _is_animation(path: Path) -> bool:
    """That is a video, and FFmpeg's to read."""
    with suppress(*_UNREADABLE), Image.open(path, formats=("PNG", "WEBP", "GIF")) as image:
        return bool(getattr(image, "is_animated", False))
    return False


def picture_files(path: Path) -> list[Path]:
    if not (files := frame_files(path) if path.is_dir() else [path]):
        raise VidgraphError(
            f"{path}: it is a folder, but not of numbered frames such as 001.jpg, 002.jpg. "
            "Name a file in it."
        )
    return files


def decode_pictures(path: Path, numbers: Sequence[int]) -> Iterator[av.VideoFrame]:
    files = picture_files(path)
    for number in numbers:
        report_progress()
        try:
            yield av.VideoFrame.from_image(_as_shown(files[number]))
        except PermissionError as error:
            raise VidgraphError(
                f"{files[number]}: you may not read it. Check its permissions."
            ) from error
        except _UNREADABLE as error:
            raise VidgraphError(
                f"{files[number]}: it is damaged, huge or not a picture ({error}). {REPLACE}"
            ) from error


def _as_shown(file: Path) -> Image.Image:
    """Upright, in 8 bits, and on white where it is transparent."""
    with Image.open(file, formats=_FORMATS) as stored:
        image = ImageOps.exif_transpose(stored)
    if image.mode.startswith("I"):
        image = image.convert("I").point(lambda value: value / 257)
    image = image.convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
