"""Shows a ranked list of moments, such as a search's hits, as a review page."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from vidgraph.captioning.folder.folder import CaptionFolder, FolderVideo
from vidgraph.captioning.folder.page import has_page
from vidgraph.captioning.writers.review import PAGE_FILE, Reviewed, address_of, page_parts
from vidgraph.captioning.writers.reviewed import ReviewedSegment
from vidgraph.captioning.writers.stills import stills_of
from vidgraph.predictions import Prediction
from vidgraph.video.worker import DecoderProcess

_TOLERANCE = 0.001  # Seconds. A segment's times are rounded.


class Moment(NamedTuple):
    video: Path
    start: float
    end: float
    query: str
    score: float


def moments_page(
    moments: Iterable[Moment], folder: Path, source: Path | CaptionFolder, decoder: DecoderProcess
) -> str:
    """Return a read-only page that will lie in `folder`, with the moments in the order given.

    `source` is the videos' folder. If it is a caption folder, a moment shows the caption of the
    segment that it lies in, and links to that on the folder's own page.
    """
    root, known, page = source, dict[Path, FolderVideo](), None
    if isinstance(root, CaptionFolder):
        known = {video.path.resolve(): video for video in root.videos(warn=False)}
        page = address_of(root.path / PAGE_FILE, folder) if has_page(root.store) else None
        root = root.path
    by_video: dict[Path, dict[int, Moment]] = defaultdict(dict)
    for rank, moment in enumerate(moments):
        by_video[moment.video][rank] = moment
    reviewed = {}
    for path, own in by_video.items():
        video = known.get(path.resolve())
        name, content = (video.name, video.content) if video else (os.path.relpath(path, root), "")
        spans = [Prediction("", start=moment.start, end=moment.end) for moment in own.values()]
        stills = decoder.call(stills_of, path, spans)
        for place, (rank, moment) in enumerate(own.items()):
            shown, hit = spans[place], {"query": moment.query, "score": float(moment.score)}
            if video and (around := _segment_around(video, moment)):
                shown = replace(around, start=moment.start, end=moment.end, objects=None)
                hit["link"] = page and f"{page}#{content}@{around.start:.12g}"
            only = slice(place, place + 1)
            pictures = replace(stills, segments=stills.segments[only], strips=stills.strips[only])
            reviewed[rank] = Reviewed(path, name, content, [shown], pictures, [{"hit": hit}])
    in_order = (reviewed[rank] for rank in sorted(reviewed))
    return "".join(page_parts(in_order, folder, {"readOnly": True}, "Search results"))


def _segment_around(video: FolderVideo, moment: Moment) -> ReviewedSegment | None:
    start, end = moment.start + _TOLERANCE, moment.end - _TOLERANCE
    return next((one for one in video.segments if one.start <= start and end <= one.end), None)
