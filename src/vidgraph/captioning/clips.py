"""Cuts videos into the clips to caption, and decodes them."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vidgraph.captioning.results import Segment
from vidgraph.errors import VidgraphError
from vidgraph.models.card import ExtractionRecipe
from vidgraph.video.index import VideoIndex, span_of
from vidgraph.video.probe import index_video
from vidgraph.video.sampling import sample_video
from vidgraph.video.shots import equal_parts, find_cuts, scene_boundaries
from vidgraph.video.worker import DecoderProcess

# A minute, and the odd frame or two by which an encoder overshoots it.
ONE_CAPTION_SECONDS = 60.5
WINDOW_SECONDS = 20.0


class Cutting(NamedTuple):
    """For a video whose segments are not given."""

    longest: float | None
    scenes: bool


class ReadyClip(NamedTuple):
    video: Path
    start: float
    end: float
    arrays: dict[str, np.ndarray] | None  # None if its caption is known.
    siblings: int  # How many clips its video has in all.


@dataclass(frozen=True)
class VideoEnd:
    video: Path
    index: VideoIndex | None
    cut: bool  # We chose its segments.
    problems: list[str]


def clip_key(start: float, end: float) -> str:
    return f"{start:.3f}-{end:.3f}"


def windows(index: VideoIndex, longest: float | None) -> list[Segment]:
    """Equal parts. Unless asked, a short video stays whole."""
    first = float(index.times[0])
    if longest is None and index.duration - first <= ONE_CAPTION_SECONDS:
        return [(None, None)]
    return _between(equal_parts(first, index.duration, longest or WINDOW_SECONDS)[1:-1])


def _between(boundaries: list[float]) -> list[Segment]:
    return list(pairwise([None, *boundaries, None]))


def _cut(decoder: DecoderProcess, video: Path, index: VideoIndex, how: Cutting) -> list[Segment]:
    if not how.scenes:
        return windows(index, how.longest)
    cuts, first = decoder.call(find_cuts, video, index), float(index.times[0])
    return _between(scene_boundaries(cuts, first, index.duration, how.longest or WINDOW_SECONDS))


def read_clips(
    decoder: DecoderProcess,
    video: Path,
    segments: Sequence[Segment] | None,
    cutting: Cutting,
    extraction: ExtractionRecipe,
    known: Container[str] = (),
) -> Iterator[ReadyClip | VideoEnd]:
    """The video's clips, and then its end. Clips with a `known` key are not decoded."""
    index, problems, clips = None, [], []
    try:
        index = decoder.call(index_video, video)
        for start, end in _cut(decoder, video, index, cutting) if segments is None else segments:
            try:
                clips.append((float(start or 0), span_of(video, index, start, end)))
            except VidgraphError as error:
                problems.append(str(error))
        needed = []
        for first, span in clips:
            if clip_key(first, span.end) in known:
                yield ReadyClip(video, first, span.end, None, len(clips))
            else:
                needed.append((first, span))
        spans, sampling = [span for _, span in needed], (extraction.sampling, extraction.run)
        for place, arrays in decoder.stream(sample_video, video, index, spans, *sampling):
            yield ReadyClip(video, needed[place][0], spans[place].end, arrays, len(clips))
    except VidgraphError as error:
        problems.append(str(error))
    yield VideoEnd(video, index, segments is None, problems)
