"""Checks a video and indexes its frames, mostly from its packets. Needs only PyAV and numpy."""

import logging
from array import array
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import Container, InputContainer
from av.video.stream import VideoStream

from vidgraph.errors import VidgraphError
from vidgraph.video.container import REPLACE, decode_in_order, open_video, reframing
from vidgraph.video.index import MAX_SIDE, Orientation, VideoIndex
from vidgraph.video.picture_files import is_pictures, picture_size, picture_times
from vidgraph.video.worker import report_progress

log = logging.getLogger(__name__)
MAX_HOURS = 12
MAX_FRAMES = 3_000_000
# Headers and packets disagree by a few frames in intact files.
_SLACK_SECONDS, _SLACK_FRAMES = 0.25, 3
_UNKNOWN_AVI_LENGTH = 1 << 30  # What FFmpeg states when it writes to a pipe.
# Sound that starts less than this before the picture is an encoder's delay, not part of the video.
_CODEC_DELAY_SECONDS = 0.1
_MAX_REORDERED = 32  # No codec stores a frame further than this from where it shows.
_DEFAULT_RATE = 25  # FFmpeg's, for a bare stream.


@dataclass(frozen=True)
class Packets:
    """The picture's packets, in the order of the file."""

    times: np.ndarray  # Timestamps in seconds; NaN where there is none.
    keyframes: np.ndarray
    hidden: np.ndarray  # By an edit list.
    last_duration: float  # How long the last frame stays; 0 if that is not stated.

    @property
    def closed_groups(self) -> bool:
        """No frame is stored on one side of a keyframe and shown on the other."""
        latest_so_far = np.maximum.accumulate(self.times)
        earliest_to_come = np.minimum.accumulate(self.times[::-1])[::-1]
        return bool(self.keyframes[0] and (latest_so_far == earliest_to_come)[self.keyframes].all())


def format_of(container: Container) -> str:
    """`mov` stands for MP4 too, and `matroska` for WebM."""
    return container.format.name.partition(",")[0]


def check_size(path: Path, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise VidgraphError(
            f"{path}: at {width}×{height} it is over the limit of {MAX_SIDE} pixels a side. "
            "Scale it down."
        )


def check_length(path: Path, seconds: float, frames: int) -> None:
    if seconds > MAX_HOURS * 3600 or frames > MAX_FRAMES:
        raise VidgraphError(
            f"{path}: it is over the limit of {MAX_HOURS} hours or {MAX_FRAMES:,} frames. "
            "Cut it into parts."
        )


def scan_packets(path: Path, container: InputContainer, stream: VideoStream) -> Packets:
    check_size(path, stream.codec_context.width, stream.codec_context.height)
    stated_end = _stated_end(container, stream)
    if stated_end is not None:
        check_length(path, stated_end - (container.start_time or 0) / av.time_base, 0)

    # Only these state the length of the file as a whole, to which the sound counts too.
    tracks = list(container.streams) if format_of(container) in ("matroska", "flv") else [stream]
    ticks = {track.index: float(track.time_base or 0) for track in tracks}
    times, durations, keyframes, hidden = array("d"), array("d"), array("b"), array("b")
    end, cut_short = 0.0, False
    for packet in container.demux(tracks):
        report_progress()
        if not packet.size and packet.pts is None:
            continue  # PyAV's mark for the end of a track.
        tick = ticks[packet.stream_index]
        time = np.nan if packet.pts is None else packet.pts * tick
        duration = (packet.duration or 0) * tick
        end = max(end, time + duration, (packet.dts or 0) * tick + duration)
        if packet.stream_index == stream.index:
            times.append(time)
            keyframes.append(packet.is_keyframe)
            hidden.append(packet.is_discard)
            durations.append(duration)
            cut_short = packet.is_corrupt
            check_length(path, 0, len(times))
    if not times:
        raise VidgraphError(f"{path}: it is truncated or empty: it has no frames. {REPLACE}")

    slack = max(_SLACK_SECONDS, _SLACK_FRAMES * durations[-1])
    if stated_end is not None and (cut_short or end < stated_end - slack):
        fault = f"it breaks off at {end:.1f} s of {stated_end:.1f} s"
        raise VidgraphError(f"{path}: it is truncated: {fault}. {REPLACE}")
    stay = durations[-1]
    if format_of(container) == "mov" and stated_end is not None:
        # FFmpeg's versions disagree about an MP4's last packet, so the header counts first.
        stay = max(stated_end - max(times), min(filter(None, durations), default=0))
    return Packets(np.array(times), np.array(keyframes, bool), np.array(hidden, bool), stay)


def _stated_end(container: InputContainer, stream: VideoStream) -> float | None:
    """Where the header says that the file ends. For other formats FFmpeg only estimates it."""
    kind, tick = format_of(container), float(stream.time_base or 0)
    if kind in ("matroska", "flv") and container.duration:
        return container.duration / av.time_base
    if kind == "mov" and stream.duration:
        return ((stream.start_time or 0) + stream.duration) * tick
    # FFmpeg shortens an AVI's duration if the file is smaller than it says. An intact one may
    # end in dropped frames, which have no packets.
    if kind == "avi" and (stream.duration or 0) < stream.frames < _UNKNOWN_AVI_LENGTH:
        return stream.frames * tick
    return None


def index_video(path: Path) -> VideoIndex:
    """Run it in a `DecoderProcess`: a damaged file can hang or crash FFmpeg."""
    if is_pictures(path):
        return _index_pictures(path)
    with open_video(path) as (container, stream):
        packets = scan_packets(path, container, stream)
        with closing(decode_in_order(path, threads=1)) as frames:
            first = next(frames)
        orientation = orientation_of(path, first)
        timestamped = first.pts is not None and _timestamps_are_right(stream, packets.times)
        upright = orientation == Orientation()
        seekable = timestamped and upright and _decord_is_right(container, stream, packets, first)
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
    times = times - origin
    duration = float(times[-1]) + (packets.last_duration or usual_gap)
    check_length(path, duration, len(times))

    width, height = max(1, round(first.width * pixel_shape)), first.height
    if orientation.transpose:
        width, height = height, width
    check_size(path, width, height)
    keyframes = np.flatnonzero(packets.keyframes & (seekable and not reframing(path)))
    return VideoIndex(times, duration, origin, width, height, orientation, timestamped, keyframes)


def _index_pictures(path: Path) -> VideoIndex:
    """The first one gives the size of all."""
    (width, height), (*times, duration) = picture_size(path), picture_times(path)
    check_length(path, duration, len(times))
    keyframes = np.zeros(0, np.int64)
    return VideoIndex(
        np.array(times), duration, 0.0, width, height, Orientation(), False, keyframes
    )


def orientation_of(path: Path, frame: av.VideoFrame) -> Orientation:
    """Read the display matrix, since `frame.rotation` can't tell of a mirrored picture."""
    try:
        matrix: Any = frame.side_data.get("DISPLAYMATRIX")
    except ValueError as error:  # PyAV lists none if it doesn't know one, such as a JPEG's Exif.
        log.info("%s: only its rotation is applied, not any mirroring (%s).", path, error)
        turns = round(frame.rotation / 90) % 4  # Counterclockwise.
        return Orientation(transpose=turns in (1, 3), mirror=turns >= 2, flip=turns in (1, 2))
    if matrix is None:
        return Orientation()
    # The point (x, y) is shown at (a x + c y, b x + d y).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        return Orientation(transpose=True, mirror=c < 0, flip=b < 0)
    return Orientation(mirror=a < 0, flip=d < 0)


def _timestamps_are_right(stream: VideoStream, times: np.ndarray) -> bool:
    if np.isnan(times).any() or len(np.unique(times)) < len(times) or _clock_restarts(times):
        return False
    # AVI and its like hold no times of display, so FFmpeg guesses those of reordered frames.
    stated = format_of(stream.container) in ("mov", "matroska", "flv", "mpegts")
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
        log.info("%s: no usable timestamps; assuming %.4g frames per second.", path, 1 / usual_gap)
        return np.arange(len(times)) * usual_gap
    return times
