"""Tells which pictures, and which folders of numbered frames, are clips."""

import os
import re
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

_FRAME_EXTENSIONS = frozenset({"bmp", "jpeg", "jpg", "png", "tif", "tiff", "webp"})
PICTURE_EXTENSIONS = _FRAME_EXTENSIONS | frozenset(
    "apng avif heic heif hif j2k jfif jp2 jpe mpo pbm pgm pjpeg pnm ppm psd tga".split()  # noqa: SIM905
)
# Where a NAS, a camera or an operating system keeps thumbnails, snapshots and deleted files.
_DEVICE_FOLDERS = frozenset(
    {"@eadir", "#recycle", "#snapshot"}  # Synology.
    | {"@__thumb", "@recycle", "@recently-snapshot", "@transcode"}  # QNAP.
    | {"thmbnl", "$recycle.bin", "system volume information", "__macosx"}
)
_NUMBERED = re.compile(r"(.*?)([0-9]+)([^0-9]*)", re.DOTALL)
_FROM_A_CAMERA = re.compile(r"[A-Z_]{4}[0-9]{4}\.\w+")  # As IMG_0042.JPG and DSCN0042.JPG.
_MAX_STEP = 100  # Larger gaps make the numbers ids, as of Flickr's or COCO's pictures.
_MIN_PRESENT = 0.8  # Of the numbers from the first to the last.


def is_picture(name: str, extensions: frozenset[str] = PICTURE_EXTENSIONS) -> bool:
    stem, _, extension = name.rpartition(".")
    return bool(stem) and extension.lower() in extensions


def is_hidden_folder(name: str) -> bool:
    """Return whether a folder of this name is hidden, or is a device's own."""
    return name.startswith(".") or name.lower() in _DEVICE_FOLDERS


def numbered_frames(names: Iterable[str]) -> list[str]:
    """The pictures among one folder's files, in order, if they are one clip's frames. Else none."""
    pictures = [name for name in names if is_picture(name) and not name.startswith(".")]
    # Beside frames in a common format, others are masks or depth maps.
    pictures = [name for name in pictures if is_picture(name, _FRAME_EXTENSIONS)] or pictures
    parts = [found for name in pictures if (found := _NUMBERED.fullmatch(name))]
    by_number = {int(found[2]): found[0] for found in parts}
    alike = len({(found[1], found[3]) for found in parts}) == 1
    if not alike or not 2 <= len(by_number) == len(pictures):
        return []
    numbers = sorted(by_number)
    step = min(later - earlier for earlier, later in pairwise(numbers))
    steady = len(numbers) >= _MIN_PRESENT * ((numbers[-1] - numbers[0]) / step + 1)
    if step > _MAX_STEP or not steady or _FROM_A_CAMERA.fullmatch(pictures[0]):
        return []
    return [by_number[number] for number in numbers]


def frame_files(folder: Path) -> list[Path]:
    return [folder / name for name in numbered_frames(os.listdir(folder))]  # noqa: PTH208
