"""Cuts videos into the clips to caption, and decodes them."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vidgraph.captioning.results import CaptionedVideo, Segment
from vidgraph.errors import VidgraphError
from vidgraph.models.card import ExtractionRecipe
from vidgraph.video.index import VideoIndex, span_of
from vidgraph.video.probe import index_video
from vidgraph.video.sampling import sample_video
from vidgraph.video.worker import DecoderProcess

# A minute, and the odd frame or two by which an encoder overshoots it.
ONE_CAPTION_SECONDS = 60.5
WINDOW_SECONDS = 20.0


class ReadyClip(NamedTuple):
    video: Path
    start: float
    end: float
    arrays: dict[str, np.ndarray]
    siblings: int  # How many clips its video has in all.


def windows(index: VideoIndex, longest: float | None) -> list[Segment]:
    """Equal parts, so that the last is no sliver. Unless asked, a short video stays whole."""
    first = float(index.times[0])
    if longest is None and index.duration - first <= ONE_CAPTION_SECONDS:
        return [(None, None)]
    count = math.ceil(round((index.duration - first) / (longest or WINDOW_SECONDS), 6))
    cuts = np.linspace(first, index.duration, count + 1)[1:-1].tolist()
    return list(pairwise([None, *cuts, None]))


def read_clips(
    decoder: DecoderProcess,
    video: Path,
    segments: Sequence[Segment] | None,
    window: float | None,
    extraction: ExtractionRecipe,
) -> Iterator[ReadyClip | CaptionedVideo]:
    """The video's clips, and then the video itself, with its problems but no segments yet."""
    ended, starts, spans = CaptionedVideo(video), [], []
    try:
        index = decoder.call(index_video, video)
        for start, end in windows(index, window) if segments is None else segments:
            try:
                spans.append(span_of(video, index, start, end))
                starts.append(float(start or 0))
            except VidgraphError as error:
                ended.problems.append(str(error))
        sampling = (extraction.sampling, extraction.run)
        for place, arrays in decoder.stream(sample_video, video, index, spans, *sampling):
            yield ReadyClip(video, starts[place], spans[place].end, arrays, len(spans))
    except VidgraphError as error:
        ended.problems.append(str(error))
    yield ended
