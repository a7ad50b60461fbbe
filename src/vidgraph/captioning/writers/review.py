"""The review page: a folder's captions on one offline page, to search, check and correct."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np

from vidgraph.corpus.text import word_starts
from vidgraph.predictions import Prediction
from vidgraph.video.picture_files import is_pictures
from vidgraph.video.pictures import read_pictures
from vidgraph.video.probe import index_video
from vidgraph.video.sampled import webp_address

PAGE_FILE = "review.html"
_FILES = Path(__file__).with_name("review_files")
_STILL_SIDE, _STILL_QUALITY = 320, 50  # About 6 kB.


@dataclass(frozen=True)
class Stills:
    """A video's thumbnails."""

    size: list[int]
    duration: float
    segments: list[list[tuple[float, str]]]  # For each segment, (time, data address) pairs.


class Reviewed(NamedTuple):
    video: Path
    segments: Sequence[Prediction]
    stills: Stills


def still_times(segment: Prediction) -> list[float]:
    """Choose few frames that between them show every object. The first is the thumbnail."""
    middle, chosen = (segment.start + segment.end) / 2, []
    unshown = [{time for time, _ in named.track} for named in segment.objects or ()]
    while unshown:
        shown = Counter(time for times in unshown for time in sorted(times))
        chosen.append(max(shown, key=lambda time: (shown[time], -abs(time - middle))))
        unshown = [times for times in unshown if chosen[-1] not in times]
    return chosen or [middle]


def stills_of(video: Path, segments: Sequence[Prediction]) -> Stills:
    """Decode the segments' thumbnails. This is a job for a `DecoderProcess`."""
    index, times = index_video(video), [still_times(segment) for segment in segments]
    numbers = [index.on_screen(own).tolist() for own in times]
    distinct = sorted({number for own in numbers for number in own})
    stills = dict(zip(distinct, map(_address, read_pictures(video, index, distinct)), strict=True))
    pairs = [
        [(time, stills[number]) for time, number in zip(*own, strict=True)]
        for own in zip(times, numbers, strict=True)
    ]
    return Stills([index.width, index.height], index.duration, pairs)


def _address(pixels: np.ndarray) -> str:
    return webp_address(pixels, _STILL_SIDE, _STILL_QUALITY)


def review_page(
    reviewed: Sequence[Reviewed], folder: Path, root: Path, splits: dict[Path, str] | None = None
) -> str:
    """The page will lie in `folder`. Names count from `root`. `splits` come with a table's rows."""
    return "".join(page_parts(reviewed, folder, root, splits))


def page_parts(
    reviewed: Iterable[Reviewed], folder: Path, root: Path, splits: dict[Path, str] | None = None
) -> Iterator[str]:
    """Yield the page's text a clip at a time, so that memory doesn't grow with the folder."""
    clips = (
        clip if splits is None else clip | {"typed": True, "split": splits[one.video]}
        for one in reviewed
        for clip in _clips(one, folder, root)
    )
    style, script, page = (
        (_FILES / f"review.{kind}").read_text(encoding="utf-8") for kind in ("css", "js", "html")
    )
    halves = map(Template, page.split("$data"))
    start, end = (half.substitute(style=style, script=script) for half in halves)
    yield f"{start}["
    for number, clip in enumerate(clips):
        data = json.dumps(clip, separators=(",", ":")).replace("<", "\\u003c")
        yield f",{data}" if number else data
    yield f"]{end}"


def _clips(reviewed: Reviewed, folder: Path, root: Path) -> list[dict[str, Any]]:
    video, segments, stills = reviewed
    relative = Path(os.path.relpath(video.resolve(), folder.resolve()))
    address = quote(os.fsencode(relative.as_posix()))
    about = {
        "name": os.path.relpath(video, root),
        "address": f"./{address}",
        "plays": not is_pictures(video),
        "size": stills.size,
    }
    return [
        about
        | {
            "start": segment.start,
            "end": segment.end,
            "whole": not segment.start and segment.end >= round(stills.duration, 3),
            "caption": segment.caption,
            "stills": own,
            "objects": _objects(segment),
            "unsupported": segment.unsupported or [],
        }
        for segment, own in zip(segments, stills.segments, strict=True)
    ]


def _objects(segment: Prediction) -> list[dict[str, Any]]:
    starts = word_starts(segment.caption)
    return [
        {
            "word": named.word,
            "at": len(segment.caption[: starts[named.index]].encode("utf-16-le")) // 2,
            "track": named.track,
            "absent": named.absent,
        }
        for named in segment.objects or ()
    ]
