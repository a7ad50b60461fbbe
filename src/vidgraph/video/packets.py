"""Scans a video's packets without decoding them, and refuses a truncated or oversized file."""

from array import array
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from vidgraph.errors import VidgraphError
from vidgraph.video.container import REPLACE
from vidgraph.video.worker import report_progress

MAX_SIDE = 8192
MAX_HOURS = 12
MAX_FRAMES = 3_000_000
# Headers and packets disagree by a few frames in intact files.
_SLACK_SECONDS, _SLACK_FRAMES = 0.25, 3
_UNKNOWN_AVI_LENGTH = 1 << 30  # What FFmpeg states when it writes to a pipe.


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


def format_of(container: InputContainer) -> str:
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
        raise VidgraphError(
            f"{path}: it is truncated: it breaks off at {end:.1f} s of {stated_end:.1f} s. "
            + REPLACE
        )
    last_duration = durations[-1]
    if format_of(container) == "mov" and stated_end is not None:
        # FFmpeg's versions disagree about an MP4's last packet, so the header counts first.
        last_duration = max(stated_end - max(times), min(filter(None, durations), default=0))
    return Packets(
        np.array(times), np.array(keyframes, bool), np.array(hidden, bool), last_duration
    )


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
