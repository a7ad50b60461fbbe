"""Captions many videos, showing progress and passing on each result as soon as it exists."""

import logging
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from vidgraph.captioning.api import VideoCaptioner
from vidgraph.captioning.results import CaptionedVideo, Segment
from vidgraph.io.escaping import one_line

log = logging.getLogger(__name__)
_BAR = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]"


def caption_with_progress(
    captioner: VideoCaptioner, videos: Mapping[Path, Sequence[Segment] | None]
) -> Iterator[CaptionedVideo]:
    """A bar on a terminal, which makes way for what the caller prints; else a line a video."""
    finished = 0
    with tqdm(total=len(videos), bar_format=_BAR, disable=None, leave=False, smoothing=0) as bar:

        def show(done: int, segments: int) -> None:
            bar.n = finished + done / segments
            bar.set_description_str(f"{finished} of {len(videos)} videos")

        show(0, 1)
        with closing(captioner.caption_each(videos.items(), show)) as results:
            for captioned in results:
                finished += 1
                if not sys.stderr.isatty():
                    log.info("[%d/%d] %s", finished, len(videos), one_line(str(captioned.path)))
                bar.clear()
                yield captioned
                show(0, 1)
