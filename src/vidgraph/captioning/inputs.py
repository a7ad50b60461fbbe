"""Finds the videos that a user names, and their rows in a table of segments."""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path

from vidgraph.captioning.results import Segment
from vidgraph.corpus.columns import Columns
from vidgraph.corpus.layouts.source import Source
from vidgraph.corpus.locate import VideoFolder, clip_stem, files_under, normal_name
from vidgraph.corpus.picture_clips import frame_files, numbered_frames
from vidgraph.corpus.table import Row, open_table
from vidgraph.errors import VidgraphError
from vidgraph.io.escaping import one_line
from vidgraph.io.files import digest

log = logging.getLogger(__name__)
DRAWN_SUFFIX = ".captioned.mp4"
_DRAWING = re.compile(
    r"(.*)\.(?:captioned|\d{3,})(?:\.kept-\d+)?\.(?:mp4|png)(?<!\d\.mp4)", re.DOTALL
)
_LONGEST_STEM = 200  # Bytes. A file's name may have 255, with its ending and a draft's prefix.
_NAMED = 20
MayName = Callable[[str, Path], bool]


def find_videos(
    given: Iterable[Path], may_name: MayName | None = None, announce: bool = False
) -> tuple[dict[Path, str], list[str]]:
    """Each clip with a name of its own for the files made from it, and the problems."""
    stems: dict[Path, str] = {}
    problems = []
    for path in given:
        if path.is_dir():
            if not (inside := _clips_in(path)):
                problems.append(f"{path}: there are no videos in this folder. Check the path.")
            stems |= inside
        elif path.exists():
            stems.setdefault(path, clip_stem(path.name))
        else:
            problems.append(f"{path}: there is no such file or folder. Check the path.")
    return distinct_stems(stems, may_name, announce), problems


def without_drawings(path: Path) -> VideoFolder:
    """The folder, less what `--draw` made in it."""
    names = list(files_under(path))
    drawn = {name.removesuffix(DRAWN_SUFFIX) for name in names if name.endswith(DRAWN_SUFFIX)}
    ours = (name for name in names if (m := _DRAWING.fullmatch(name)) and m[1] in drawn)
    return VideoFolder(path, set(names) - set(ours))


def common_folder(given: Iterable[Path]) -> Path:
    """From which the review page names its clips."""
    holders = (path if path.is_dir() and not frame_files(path) else path.parent for path in given)
    return Path(os.path.commonpath(list(map(os.path.abspath, holders))))


def _clips_in(path: Path) -> dict[Path, str]:
    folder = without_drawings(path)
    stems = {path / name: clip_stem(name) for name in folder.videos}
    flat = not any("/" in name or name in folder.frame_folders for name in folder.videos)
    if flat and not folder.holds_videos and numbered_frames(folder.videos):
        stems = {path: path.resolve().name}
    clips = set(folder.videos)
    others = [n for n in folder.names if n not in clips and n.rpartition("/")[0] not in clips]
    if others:
        more = f" and {len(others) - _NAMED:,} more" if others[_NAMED:] else ""
        log.info(
            "Passed over in %s, having no video's extension: %s%s. To caption one, name it.",
            *(path, one_line(", ".join(sorted(others, key=_is_text)[:_NAMED])), more),
        )
    if frames := [clip for clip in stems if clip.is_dir()]:
        log.info(
            "%s holds numbered frames, so it is one clip%s. For a caption each, give the files.",
            *(frames[0], f", and so are {len(frames) - 1} more" if frames[1:] else ""),
        )
    return stems


def _is_text(name: str) -> bool:
    """Such a file is seldom the one that its owner took for a video."""
    return name.lower().endswith((".txt", ".srt", ".vtt", ".json", ".jsonl", ".csv", ".html"))


def distinct_stems(
    wanted: dict[Path, str], may_name: MayName | None = None, announce: bool = False
) -> dict[Path, str]:
    """`may_name` knows the names that an earlier run gave out."""
    stems, taken = {}, set()  # Without case, as on macOS's disks.
    tried: Counter[str] = Counter()
    for path, stem in wanted.items():
        short = _shortened(stem)
        for copy in count(1 if may_name else tried[short] + 1):
            name, tried[short] = short if copy == 1 else f"{short}-{copy}", copy
            if name.casefold() not in taken and (not may_name or may_name(name, path)):
                break
        stems[path] = name
        taken.add(name.casefold())
        if announce and name != stem:
            why = "too long" if name == short else "another video's"
            log.warning("%s: its name is %s, so its files are named %s.", path, why, name)
    return stems


def _shortened(stem: str) -> str:
    folders, slash, name = stem.rpartition("/")
    if len(encoded := os.fsencode(name)) <= _LONGEST_STEM:
        return stem
    start = encoded[: _LONGEST_STEM - 9].decode(errors="ignore")
    return f"{folders}{slash}{start}-{digest(name)[:8]}"


def read_segments(table: Path, videos: list[Path]) -> dict[Path, list[Segment]]:
    """The distinct segments of those videos that have rows. Other rows are passed over."""
    read = open_table(Source(table), Columns(("start", "end"), ("video",)))
    log.info("%s: %s", table, read.reading)
    if not (rows := read.rows):
        raise VidgraphError(f"{table} has no rows. Add one for each segment.")
    named = any(row["video"] for row in rows)
    if not named and len(videos) > 1:
        raise VidgraphError(
            f"{table} names no videos, so it can serve only one video, not {len(videos)}. "
            "Name each row's in a `video` column."
        )
    by_name = defaultdict(list)  # With or without the extension, and any of the folders.
    for path in videos:
        parts = normal_name(str(path.absolute())).split("/")
        endings = ["/".join(parts[first:]) for first in range(len(parts))]
        for name in {*endings, *map(clip_stem, endings)}:
            by_name[name].append(path)
    segments: dict[Path, dict[Segment, None]] = defaultdict(dict)
    others = []
    for row in rows:
        start, end = row.seconds("start"), row.seconds("end")
        if end is not None and end <= (start or 0):
            raise VidgraphError(
                f'{row.place}: the end "{row["end"]}" is not after the start. Correct the times.'
            )
        if video := _video_of(row, by_name) if named else videos[0]:
            segments[video][start, end] = None
        else:
            others.append(row)
    if others:
        log.warning(
            '%s: "%s" is not among the videos given. Rows passed over: %d.',
            *(others[0].place, others[0]["video"], len(others)),
        )
    return {video: list(its_own) for video, its_own in segments.items()}


def _video_of(row: Row, by_name: dict[str, list[Path]]) -> Path | None:
    if not row["video"]:
        raise VidgraphError(f"{row.place}: `video` is empty. Name the video on every row.")
    fitting = by_name.get(normal_name(row["video"]), [])
    if len(fitting) > 1:
        raise VidgraphError(
            f'{row.place}: "{row["video"]}" fits both {fitting[0]} and {fitting[1]}. '
            "Write its folder and extension too."
        )
    return fitting[0] if fitting else None
