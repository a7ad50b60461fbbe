"""The pass itself. It holds a few seconds of small frames, however long the video is."""

import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from vidgraph.video.alpha import frame_on_white
from vidgraph.video.index import TIME_TOLERANCE, VideoIndex
from vidgraph.video.picture_files import decode_pictures, is_pictures
from vidgraph.video.pictures import shown_frames, upright
from vidgraph.video.scan.cuts import with_cuts, without_flashes
from vidgraph.video.scan.dissolves import DissolveFinder
from vidgraph.video.scan.frame import SmallFrame
from vidgraph.video.scan.motion import motion_between
from vidgraph.video.scan.record import STEP, THUMBNAIL, Scan

_LONG_SIDE, _MIN_SIDE = 160, 32
_STEPS_PER_SECOND = 8
# A pixel of a frozen picture may change by this share of the picture's range, within these levels.
_NOISE_SHARE, _NOISE_LEVELS = 0.1, (4, 10)
# An encoder refines a still after a cut and redraws it at each keyframe. That changes a pixel by
# a further share of the contrast around it, and its colour by several times as much.
_EDGE_NOISE_SHARE, _COLOUR_NOISE = 0.33, 6
_STILL_PIXELS = 0.5
OnFrame = Callable[[av.VideoFrame, range], object]  # Gets a frame, and the numbers that show it.


def small_frames(
    path: Path, index: VideoIndex, on_frame: OnFrame | None = None
) -> Iterator[SmallFrame]:
    """Yield every frame of the video, shrunk."""
    scale, count = _LONG_SIDE / max(index.width, index.height), len(index.times)
    size = [max(4 * round(side * scale / 4), _MIN_SIDE) for side in (index.width, index.height)]
    width, height = size[::-1] if index.orientation.transpose else size
    frames: Iterable[tuple[av.VideoFrame, int]] = shown_frames(path, index)
    if is_pictures(path):
        frames = zip(decode_pictures(path, range(count)), range(1, count + 1), strict=True)
    scaler, number = VideoReformatter(), 0
    for frame, following in frames:
        if number < min(following, count):
            if on_frame:
                on_frame(frame, range(number, following))
            frame = frame_on_white(frame)
            small = scaler.reformat(frame, width, height, "bgr24", interpolation="AREA", threads=1)
            # A copy, since a frame of this size and format is still the decoder's.
            pixels = upright(small.to_ndarray(), index.orientation).copy()
            yield SmallFrame(float(index.times[number]), pixels)
        number = following


def measure(frames: Iterable[SmallFrame], end: float) -> Scan:
    """Measure a video's frames. The last one shows until `end`."""
    cv2.setNumThreads(1)  # Threads cost more than they save at this size.
    steps, dissolves = bytearray(), DissolveFinder()
    cuts: list[float] = []
    flashes: list[float] = []  # Starts and ends, in turn.
    before = still = None
    for group in _steps(with_cuts(without_flashes(frames, flashes))):
        frame, action = group[0], 0.0
        if frame.starts_shot:
            cuts.append(frame.time)
        elif before:
            frame.camera, action = motion_between(before, frame)
        changed = not still or _differ(still, frame)
        before, still = frame, frame if changed else still
        dissolves.add(frame)
        colour = np.round(frame.colour)
        step = (frame.time, colour, frame.blank, changed, frame.camera, action, _thumbnail(group))
        steps += np.array(step, STEP).tobytes()
    spans = np.reshape(flashes, (-1, 2))
    return Scan(np.frombuffer(steps, STEP), np.array(cuts), dissolves.spans(), spans, end)


def _differ(one: SmallFrame, other: SmallFrame) -> bool:
    """Return whether they differ by more than compression noise."""
    noise = np.clip(_NOISE_SHARE * np.ptp(one.halved), *_NOISE_LEVELS)
    most = cv2.norm(one.halved, other.halved, cv2.NORM_INF)
    if not noise < most <= _COLOUR_NOISE * noise:
        return bool(most > noise)
    greys = [cv2.cvtColor(frame.halved, cv2.COLOR_BGR2GRAY) for frame in (one, other)]
    around = np.ones((3, 3), np.uint8)
    contrast = np.maximum(*(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, around) for grey in greys))
    if (cv2.absdiff(*greys) > noise + _EDGE_NOISE_SHARE * contrast).any():
        return True
    camera, _ = motion_between(one, other)  # A slow pan changes edges no more than noise does.
    return bool(np.abs(camera).max() * _LONG_SIDE > _STILL_PIXELS)


def _steps(frames: Iterable[SmallFrame]) -> Iterator[list[SmallFrame]]:
    """Group the frames into steps, which are timed from the start of their shot."""
    group: list[SmallFrame] = []
    start, tick = math.nan, 0
    for frame in frames:
        if frame.starts_shot or not group:
            start = frame.time
        earlier, tick = tick, int((frame.time - start + TIME_TOLERANCE) * _STEPS_PER_SECOND)
        if group and (frame.starts_shot or tick != earlier):
            yield group
            group = []
        group.append(frame)
    yield group


def _thumbnail(frames: list[SmallFrame]) -> np.ndarray:
    mean = np.mean([frame.coarse for frame in frames], axis=0, dtype=np.float32)
    grey = cv2.cvtColor(mean, cv2.COLOR_BGR2GRAY)
    return cv2.resize(grey, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA).round()
