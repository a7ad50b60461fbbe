"""Checks a video and indexes its frames. Needs only PyAV and numpy."""

from contextlib import closing
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from vidgraph.video.container import decode_in_order, open_video
from vidgraph.video.index import Orientation, VideoIndex
from vidgraph.video.packets import Packets, check_length, check_size, format_of, scan_packets

# Sound that starts less than this before the picture is an encoder's delay, not part of the video.
_CODEC_DELAY_SECONDS = 0.1
_MAX_REORDERED = 32  # No codec stores a frame further than this from where it shows.
_DEFAULT_RATE = 25  # FFmpeg's, for a bare stream.


def index_video(path: Path) -> VideoIndex:
    """Run it in a `DecoderProcess`: a damaged file can hang or crash FFmpeg."""
    with open_video(path) as (container, stream):
        packets = scan_packets(path, container, stream)
        with closing(decode_in_order(path, threads=1)) as frames:
            first = next(frames)
        orientation = _orientation(first)
        timestamped = first.pts is not None and _timestamps_are_right(
            container, stream, packets.times
        )
        seekable = (
            timestamped
            and orientation == Orientation()
            and _decord_is_right(container, stream, packets, first)
        )
        pixel_shape = stream.sample_aspect_ratio or 1
        usual_gap = 1 / float(stream.guessed_rate or stream.average_rate or _DEFAULT_RATE)
        file_start = None if container.start_time is None else container.start_time / av.time_base

    if not timestamped:
        times = _decoded_times(path, usual_gap)
    else:
        times = np.sort(packets.times[~packets.hidden])
        times = times[np.searchsorted(times, first.time - usual_gap / 4) :]
    origin = float(times[0])
    if timestamped and file_start is not None:
        origin = file_start if origin - file_start > _CODEC_DELAY_SECONDS else origin
    duration = float(times[-1]) - origin + (packets.last_duration or usual_gap)
    check_length(path, duration, len(times))

    width, height = max(1, round(first.width * pixel_shape)), first.height
    if orientation.transpose:
        width, height = height, width
    check_size(path, width, height)
    keyframes = np.flatnonzero(packets.keyframes & seekable)
    return VideoIndex(
        times - origin, duration, origin, width, height, orientation, timestamped, keyframes
    )


def _orientation(frame: av.VideoFrame) -> Orientation:
    """From the display matrix, since `frame.rotation` can't tell of a mirrored picture."""
    matrix: Any = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return Orientation()
    # The point (x, y) is shown at (a x + c y, b x + d y).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        return Orientation(transpose=True, mirror=c < 0, flip=b < 0)
    return Orientation(mirror=a < 0, flip=d < 0)


def _timestamps_are_right(
    container: InputContainer, stream: VideoStream, times: np.ndarray
) -> bool:
    if np.isnan(times).any() or len(np.unique(times)) < len(times) or _clock_restarts(times):
        return False
    # AVI and its like hold no times of display, so FFmpeg guesses those of reordered frames.
    stated = format_of(container) in ("mov", "matroska", "flv", "mpegts")
    return stated or not stream.codec_context.has_b_frames


def _clock_restarts(times: np.ndarray) -> bool:
    """As in recordings joined end to end."""
    return bool((times[_MAX_REORDERED:] < times[:-_MAX_REORDERED]).any())


def _decord_is_right(
    container: InputContainer, stream: VideoStream, packets: Packets, first: av.VideoFrame
) -> bool:
    """On other files decord returns wrong frames without a word, or may give other pixels."""
    return (
        format_of(container) in ("mov", "matroska")
        and container.duration is not None
        and len(container.streams.video) == 1
        and stream.codec_context.name in ("h264", "vp9")
        and packets.closed_groups
        and not packets.hidden.any()
        and not first.interlaced_frame
        and first.format.name in ("yuv420p", "yuvj420p")
        and first.width % 2 == first.height % 2 == 0
    )


def _decoded_times(path: Path, usual_gap: float) -> np.ndarray:
    """The decoder gives frames in the right order, though perhaps with each other's timestamps."""
    stamps = [np.nan if frame.pts is None else frame.time for frame in decode_in_order(path)]
    times = np.sort(stamps)
    if _clock_restarts(np.array(stamps)) or np.isnan(times).any() or not np.diff(times).all():
        return np.arange(len(times)) * usual_gap
    return times
