"""Finds the videos that a user names, and their rows in a table of segments."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from vidgraph.captioning.results import Segment
from vidgraph.corpus.locate import VideoFolder, normal_name, without_extension
from vidgraph.corpus.table import Row, read_table
from vidgraph.errors import VidgraphError

log = logging.getLogger(__name__)
DRAWN_SUFFIX = ".captioned.mp4"


def find_videos(given: Iterable[Path]) -> tuple[dict[Path, str], list[str]]:
    """Each video with a name of its own for the files made from it, and the problems."""
    stems: dict[Path, str] = {}
    problems = []
    for path in given:
        if path.is_dir():
            names = [name for name in VideoFolder(path).videos if not name.endswith(DRAWN_SUFFIX)]
            if not names:
                problems.append(f"{path}: there are no videos in this folder. Check the path.")
            stems |= {path / name: without_extension(name) for name in names}
        elif path.exists():
            stems.setdefault(path, without_extension(path.name))
        else:
            problems.append(f"{path}: there is no such file or folder. Check the path.")
    taken: set[str] = set()  # Without case, as on macOS's disks.
    for path, stem in stems.items():
        copy = 1
        while stems[path].casefold() in taken:
            copy += 1
            stems[path] = f"{stem}-{copy}"
        taken.add(stems[path].casefold())
    return stems, problems


def read_segments(table: Path, videos: list[Path]) -> dict[Path, list[Segment]]:
    """The distinct segments of those videos that have rows. Other rows are passed over."""
    rows = read_table(table, required=("start", "end"), optional=("video",))
    if not rows:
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
        for name in {*endings, *map(without_extension, endings)}:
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
