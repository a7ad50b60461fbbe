"""Cuts videos into the clips to caption, and decodes one clip ahead of the networks."""

import math
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from vidgraph.captioning.results import Segment
from vidgraph.errors import VidgraphError
from vidgraph.settings.data import MotionRun, SamplingSettings
from vidgraph.video.index import VideoIndex
from vidgraph.video.probe import index_video
from vidgraph.video.sampling import sample_video
from vidgraph.video.spans import span_of
from vidgraph.video.worker import DecoderProcess

# A minute, and the odd frame or two by which an encoder overshoots it.
ONE_CAPTION_SECONDS = 60.5
WINDOW_SECONDS = 20.0


@dataclass(frozen=True)
class ReadyClip:
    video: Path
    start: float
    end: float
    arrays: dict[str, np.ndarray]
    siblings: int  # How many clips its video has in all.


@dataclass(frozen=True)
class VideoEnd:
    video: Path
    problems: list[str]


def windows(index: VideoIndex, longest: float | None) -> list[Segment]:
    """Equal parts, so that the last is no sliver. Unless asked, a short video stays whole."""
    first = float(index.times[0])
    if longest is None and index.duration - first <= ONE_CAPTION_SECONDS:
        return [(None, None)]
    count = math.ceil(round((index.duration - first) / (longest or WINDOW_SECONDS), 6))
    cuts = np.linspace(first, index.duration, count + 1)[1:-1].tolist()
    return list(pairwise([None, *cuts, None]))


@dataclass(frozen=True)
class ClipReader:
    sampling: SamplingSettings
    run: MotionRun
    window: float | None
    timeout: float

    def read(
        self, videos: Iterable[tuple[Path, Sequence[Segment] | None]]
    ) -> Generator[ReadyClip | VideoEnd, None, None]:
        """Each video's clips, then its end. The next is decoded while the caller has this one."""
        with DecoderProcess(self.timeout) as decoder, ThreadPoolExecutor(1) as background:
            events = (event for video in videos for event in self._events(decoder, *video))
            coming = background.submit(next, events, None)
            try:
                while event := coming.result():
                    coming = background.submit(next, events, None)
                    yield event
            finally:
                decoder.interrupt()  # Or Ctrl-C would wait for the clip that is being decoded.

    def _events(
        self, decoder: DecoderProcess, video: Path, segments: Sequence[Segment] | None
    ) -> Iterator[ReadyClip | VideoEnd]:
        problems, starts, spans = [], [], []
        try:
            index = decoder.call(index_video, video)
            for start, end in windows(index, self.window) if segments is None else segments:
                try:
                    spans.append(span_of(video, index, start, end))
                    starts.append(float(start or 0))
                except VidgraphError as error:
                    problems.append(str(error))
            sampled = decoder.stream(sample_video, video, index, spans, self.sampling, self.run)
            for place, arrays in sampled:
                yield ReadyClip(video, starts[place], spans[place].end, arrays, len(spans))
        except VidgraphError as error:
            problems.append(str(error))
        yield VideoEnd(video, problems)
