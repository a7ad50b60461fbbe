"""Finds the videos that a user names."""

import logging
import math
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from vidgraph.captioning.writers.drawn import drawings_among
from vidgraph.captioning.writers.files import EXPORT_FILE, RECORDS
from vidgraph.corpus.locate import VideoFolder, files_under
from vidgraph.errors import VidgraphError
from vidgraph.io.escaping import one_line
from vidgraph.io.picture_clips import frame_files, is_picture, numbered_frames
from vidgraph.tables.names import clip_stem

log = logging.getLogger(__name__)
_NAMED = 20
_PHOTO_NAME = re.compile(
    r"(?!\d{8})[A-Z\d_]{4}\d{4}\.JPG"  # The cameras' standard, DCF: P1010042.JPG, 100_0042.JPG.
    r"|(?i:_?dsc\w?\d{4}\..*|(img|pxl)[_-]20\d{6}[_-].*|screenshot.*|.*\.(heic|heif|hif))"
)
_COMPARED = 5  # Pictures of a folder, to tell photos from frames.


def find_videos(given: Iterable[Path]) -> tuple[dict[Path, str], dict[Path, str]]:
    """Return each clip with its path's stem, and each unusable path with the reason."""
    stems: dict[Path, str] = {}
    problems = {}
    for path in given:
        if path.is_dir():
            if not (inside := _clips_in(path)):
                problems[path] = f"{path}: there are no videos in this folder. Check the path."
            stems |= inside
        elif path.exists():
            stems.setdefault(path, clip_stem(path.name))
        else:
            problems[path] = f"{path}: there is no such file or folder. Check the path."
    return stems, problems


def without_drawings(path: Path) -> VideoFolder:
    """Return the folder, less what `--draw` made in it."""
    names = set(files_under(path))
    drawings = drawings_among(path, names)
    if films := sorted(name for name in drawings if name.endswith(".mp4")):
        log.info("Passed over in %s, as drawings of --draw: %s.", path, _listing(films))
    return VideoFolder(path, names - drawings)


def _without_exports(folder: VideoFolder) -> VideoFolder:
    """Return the folder, less its sub-folders that `vidgraph export` filled with copies."""
    path, holders = folder.folder, {name.rpartition("/")[0] for name in folder.names} - {""}
    if not (exports := {n for n in holders if (path / n / RECORDS / EXPORT_FILE).exists()}):
        return folder
    log.info("Passed over in %s, as made by vidgraph export: %s.", path, _listing(sorted(exports)))
    return VideoFolder(path, {n for n in folder.names if n.rpartition("/")[0] not in exports})


def common_folder(given: Iterable[Path]) -> Path:
    """Return the folder from which the review page names its clips."""
    holders = (path if path.is_dir() and not _is_one_clip(path) else path.parent for path in given)
    return Path(os.path.commonpath(list(map(os.path.abspath, holders))))


def holds_photos(folder: Path) -> bool:
    """Return whether its numbered pictures have a camera's names or Exif, or differ in size."""
    if not (files := frame_files(folder)):
        return False
    if _PHOTO_NAME.fullmatch(files[0].name):
        return True
    from PIL.ExifTags import Base

    from vidgraph.video.picture_formats import open_picture

    sizes = []
    for file in files[:: math.ceil(len(files) / _COMPARED)]:
        with suppress(VidgraphError), open_picture(file) as image:  # Its job names the fault.
            # For a PNG without Exif in its header, `getexif` would decode the pixels.
            if "exif" in image.info and Base.Model in image.getexif():
                return True
            sizes.append(image.size)
    return len(set(sizes)) > max(1, len(sizes) / 2)


def _is_one_clip(folder: Path) -> bool:
    return bool(frame_files(folder)) and not holds_photos(folder)


def clip_names(path: Path) -> tuple[list[str], list[str]]:
    """Return the names of a folder's clips, and of its other files. "" is the folder itself."""
    folder = _without_exports(without_drawings(path))
    albums = {n for n in folder.frame_folders.intersection(folder.videos) if holds_photos(path / n)}
    photos = {n for n in folder.names if n.rpartition("/")[0] in albums and is_picture(n)}
    clips = {*folder.videos, *photos} - albums
    others = [n for n in folder.names if n not in clips and n.rpartition("/")[0] not in clips]
    flat = not any("/" in name or name in folder.frame_folders for name in folder.videos)
    if flat and not folder.holds_videos and numbered_frames(clips) and not holds_photos(path):
        return [""], others
    return sorted(clips), others


def _clips_in(path: Path) -> dict[Path, str]:
    names, others = clip_names(path)
    stems = {path / name: clip_stem(name) or path.resolve().name for name in names}
    if others:
        log.info(
            "Passed over in %s, having no video's extension: %s. To caption one, name it.",
            *(path, _listing(sorted(others, key=is_text))),
        )
    if frames := [clip for clip in stems if clip.is_dir()]:
        log.info(
            "%s holds numbered frames, so it is one clip%s. For a caption each, give the files.",
            *(frames[0], f", and so are {len(frames) - 1} more" if frames[1:] else ""),
        )
    return stems


def _listing(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if names[_NAMED:] else ""
    return one_line(", ".join(names[:_NAMED])) + more


def is_text(name: str) -> bool:
    """Such a file is seldom the one that its owner took for a video."""
    return name.lower().endswith((".txt", ".srt", ".vtt", ".json", ".jsonl", ".csv", ".html"))
