"""Scans videos, cuts them into the clips to caption, and decodes those."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vidgraph.captioning.backends.base import Backend
from vidgraph.captioning.wording import blank_caption
from vidgraph.errors import VidgraphError
from vidgraph.predictions import Prediction
from vidgraph.settings.data import SamplingSettings
from vidgraph.video.container import DamagedFrames
from vidgraph.video.index import Span, VideoIndex, span_of
from vidgraph.video.probe import index_video
from vidgraph.video.sampled import SampledClip
from vidgraph.video.sampling import Jpegs, sample_video, scan_and_sample
from vidgraph.video.scan import scan_video
from vidgraph.video.scan.camera import ANY_MOVE, camera_move, possible_moves
from vidgraph.video.scan.choice import frame_count, frame_times
from vidgraph.video.scan.flags import BLANK, flags_of
from vidgraph.video.scan.record import Scan
from vidgraph.video.scan.segments import shots, split_at_pauses
from vidgraph.video.worker import DecoderProcess

log = logging.getLogger(__name__)
CUTTING_VERSION = 1  # A bump would make every finished video unfinished.
# A minute, and the odd frame or two by which an encoder overshoots it.
ONE_CAPTION_SECONDS = 60.5
WINDOW_SECONDS = 20.0
_SLIVER_SECONDS = 0.2
Segment = tuple[float | None, float | None]  # Start and end. None is the video's own.
Cache = MutableMapping[str, list[Prediction]]  # One video's results, by key.


class Cutting(NamedTuple):
    """How to cut a video whose segments are not given."""

    longest: float | None
    scenes: bool


@dataclass(frozen=True)
class Task:
    """A video to caption. What its cache holds is not computed again."""

    video: Path
    segments: Sequence[Segment] | None = None
    cache: Cache = field(default_factory=dict)
    scan: Scan | None = None  # Without it, the video is scanned, and `keep_scan` gets the result.
    keep_scan: Callable[[Scan], object] | None = None
    pinned: Sequence[Span] = ()  # Without `segments`, these stay segments, however the rest is cut.


class DecodedClip(NamedTuple):
    task: Task
    key: str  # Of its caption.
    start: float
    end: float
    frames: dict[str, np.ndarray] | None  # None if its caption is cached or plain.
    total: int  # The number of clips in its video.
    flags: tuple[str, ...] = ()
    camera: str | None = None  # None if its video can't be scanned.
    plain: str | None = None  # The caption of a blank clip.
    moves: frozenset[str] = ANY_MOVE  # Those that its camera may have made.

    def entry(self, said: Prediction) -> Prediction:
        """Return what was said of the clip, with its times and what the scan measured."""
        start, end = round(self.start, 3), round(self.end, 3)
        return replace(said, start=start, end=end, flags=self.flags, camera=self.camera)


@dataclass(frozen=True)
class VideoEnd:
    task: Task
    index: VideoIndex | None
    problems: list[str]
    scan: Scan | None = None
    # Each clip's exact span, by the rounded times of its entry.
    spans: dict[tuple[float, float], Span] = field(default_factory=dict)


def read_clips(
    decoder: DecoderProcess,
    task: Task,
    cutting: Cutting,
    backend: Backend,
    clip_key: Callable[[float, float], str],
) -> Iterator[DecodedClip | VideoEnd]:
    """Yield the video's clips, and then its end. A cached or blank clip is not decoded."""
    video, index, scan, problems = task.video, None, None, []
    exact: dict[tuple[float, float], Span] = {}
    try:
        index = decoder.call(index_video, video)
        scan, known = _scan(decoder, task, index, cutting, backend)
        starts, spans = [], []
        given = task.segments
        for start, end in _cut(index, scan, cutting, task.pinned) if given is None else given:
            try:
                spans.append(span_of(video, index, start, end))
                starts.append(float(start or 0))
            except VidgraphError as error:
                problems.append(str(error))
        waiting, needed, times = [], [], []
        flags = flags_of(scan, spans) if scan else [()] * len(spans)
        for start, span, own in zip(starts, spans, flags, strict=True):
            clip = DecodedClip(task, clip_key(start, span.end), start, span.end, None, len(spans))
            exact[round(start, 3), round(span.end, 3)] = span
            if scan:
                plain = blank_caption(scan.settled(span)["colour"]) if BLANK in own else None
                camera, moves = camera_move(scan, span), possible_moves(scan, span)
                clip = clip._replace(flags=own, camera=camera, plain=plain, moves=moves)
            if clip.key in task.cache or clip.plain:
                yield clip
            else:
                waiting.append(clip)
                needed.append(span)
                times.append(_frame_times(scan, span, backend))
        how = (*backend.sampling(), times, known)
        for place, frames in decoder.stream(sample_video, video, index, needed, *how):
            yield waiting[place]._replace(frames=frames)
    except VidgraphError as error:
        problems.append(str(error))
    yield VideoEnd(task, index, problems, scan, exact)


def index_only(decoder: DecoderProcess, task: Task) -> Iterator[VideoEnd]:
    """Yield the end of a video that needs no clips."""
    try:
        end = VideoEnd(task, decoder.call(index_video, task.video), [])
    except VidgraphError as error:
        end = VideoEnd(task, None, [str(error)])
    yield end


def sample_segments(
    decoder: DecoderProcess,
    video: Path,
    index: VideoIndex,
    segments: Sequence[Prediction],
    sampling: SamplingSettings,
) -> Iterator[tuple[Span, list[int], SampledClip]]:
    """Yield each distinct span, the places of the segments that share it, and its frames."""
    places: dict[Span, list[int]] = defaultdict(list)
    for place, segment in enumerate(segments):
        places[Span(segment.start, segment.end)].append(place)
    spans = list(places)
    for number, arrays in decoder.stream(sample_video, video, index, spans, sampling, None):
        yield spans[number], places[spans[number]], SampledClip(arrays)


def sample_again(
    decoder: DecoderProcess, end: VideoEnd, segments: Sequence[Prediction], backend: Backend
) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
    """Yield each segment's place, and the frames from which the backend captioned it."""
    spans = [end.spans[one.start, one.end] for one in segments]
    times = [_frame_times(end.scan, span, backend) for span in spans]
    how = (*backend.sampling(), times)
    return decoder.stream(sample_video, end.task.video, end.index, spans, *how)


def _scan(
    decoder: DecoderProcess, task: Task, index: VideoIndex, cutting: Cutting, backend: Backend
) -> tuple[Scan | None, Jpegs]:
    """Return the video's scan and, if the video is one clip, its likely pictures.

    Unless it is cut by its shots, damage costs only the clips that it lies in.
    """
    if task.scan:
        return task.scan, {}
    video, by_shots = task.video, cutting.scenes and task.segments is None
    try:
        if not by_shots and task.segments is None and len(_cut(index, None, cutting)) == 1:
            whole = span_of(video, index, None, None)
            scan, jpegs = decoder.call(scan_and_sample, video, index, whole, *backend.sampling())
        else:
            scan, jpegs = decoder.call(scan_video, video, index), {}
    except DamagedFrames as error:
        if by_shots:
            raise
        log.warning("%s Until then, its captions have no `flags` or `camera`.", error)
        return None, {}
    if task.keep_scan:
        task.keep_scan(scan)
    return scan, jpegs


def _cut(
    index: VideoIndex, scan: Scan | None, how: Cutting, pinned: Sequence[Span] = ()
) -> list[Segment]:
    whole = Span(float(index.times[0]), index.duration)
    parts = shots(scan) if how.scenes and scan else [whole]
    if how.longest:
        parts = [part for shot in parts for part in _equal_parts(shot, how.longest)]
    elif how.scenes and scan:
        parts = [part for shot in parts for part in split_at_pauses(scan, shot, WINDOW_SECONDS)]
    elif whole.end - whole.start > ONE_CAPTION_SECONDS:
        parts = _equal_parts(whole, WINDOW_SECONDS)
    edges = {part.start for part in parts[1:]}
    for span in pinned:
        edges = {t for t in edges if max(span.start - t, t - span.end) > _SLIVER_SECONDS}
    own = (time for span in pinned for time in (span.start, span.end))
    edges |= {t for t in own if round(whole.start, 3) < t < round(whole.end, 3)}
    return list(pairwise([None, *sorted(edges), None]))


def _equal_parts(span: Span, longest: float) -> list[Span]:
    count = max(math.ceil(round((span.end - span.start) / longest, 6)), 1)
    return [Span(*part) for part in pairwise(np.linspace(span.start, span.end, count + 1).tolist())]


def _frame_times(scan: Scan | None, span: Span, backend: Backend) -> np.ndarray | None:
    """Return the times of the frames to show, or None for those of the backend's `sampling`."""
    if not (scan and backend.takes_any_frames):
        return None
    usual = backend.sampling()[0].frames
    return frame_times(scan, span, backend.options.frames or frame_count(scan, span, usual))
