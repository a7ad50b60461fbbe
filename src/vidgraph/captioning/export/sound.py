"""Reads a video's sound in one pass, by the times of its frames."""

import logging
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import av
import numpy as np

from vidgraph.video.container import open_video
from vidgraph.video.index import VideoIndex
from vidgraph.video.picture_files import is_pictures
from vidgraph.video.worker import report_progress

log = logging.getLogger(__name__)
SAMPLE_FORMAT = "fltp"
_AAC_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
_JITTER_SECONDS = 0.02  # A timestamp that is further from its expected place is believed.
_RESTART_SECONDS = 0.5  # One that goes this far back starts another recording.
Block = tuple[int, np.ndarray]  # The number of its first sample, and float32 [channel, sample].


class Sound:
    """Samples are numbered from the video's time 0. Where the file has none, they are silent."""

    def __init__(self, blocks: Iterator[Block], rate: int, layout: str) -> None:
        self.rate, self.layout = rate, layout
        self._blocks, self._held = blocks, deque[Block]()
        self._needed_from = self._read_until = 0

    def forget_before(self, seconds: float) -> None:
        """Promise that no earlier sample will be asked for."""
        self._needed_from = round(seconds * self.rate)
        while self._held and _end(self._held[0]) <= self._needed_from:
            self._held.popleft()

    def samples(self, first: int, count: int) -> np.ndarray:
        """Return float32 [channel, count]."""
        while self._read_until < first + count and (block := next(self._blocks, None)):
            self._read_until = _end(block)
            if self._read_until > self._needed_from:
                self._held.append(block)
        samples = np.zeros((av.AudioLayout(self.layout).nb_channels, count), np.float32)
        for start, own in self._held:
            low, high = max(start, first), min(_end((start, own)), first + count)
            if low < high:
                samples[:, low - first : high - first] = own[:, low - start : high - start]
        return samples


def _end(block: Block) -> int:
    return block[0] + block[1].shape[1]


@contextmanager
def open_sound(path: Path, index: VideoIndex) -> Iterator[Sound | None]:
    """Yield the main track in mono or stereo, or None if the video has no sound."""
    if not (track := None if is_pictures(path) else _main_track(path)):
        yield None
        return
    number, rate, layout = track
    with closing(_blocks(path, index, number, rate, layout)) as blocks:
        yield Sound(blocks, rate, layout)


def _main_track(path: Path) -> tuple[int, int, str] | None:
    """Return its number in the file, and the sample rate and layout of its clips."""
    with open_video(path) as (container, _):
        if not container.streams.audio:
            return None
        stream = container.streams.best("audio")
        if not isinstance(stream, av.AudioStream) or stream.codec_context is None:
            log.warning("%s: FFmpeg can't decode its sound, so its clips have none.", path)
            return None
        rate = stream.rate if stream.rate in _AAC_RATES else _AAC_RATES[-1]
        return stream.index, rate, "mono" if stream.channels == 1 else "stereo"


def _blocks(
    path: Path, index: VideoIndex, track: int, rate: int, layout: str
) -> Generator[Block, None, None]:
    with open_video(path) as (container, pictures):
        # Frames that are known by counting start when the container says that their stream does.
        stated = float((pictures.start_time or 0) * (pictures.time_base or 0))
        origin, expected = index.origin if index.timestamped else stated, None
        for frame in _resampled(_decoded(path, container.demux(track)), rate, layout):
            start = expected or 0
            if frame.time is not None:
                late = frame.time - origin - start / rate
                if expected is not None and late < -_RESTART_SECONDS:
                    origin += late
                elif expected is None or abs(late) > _JITTER_SECONDS:
                    start += round(late * rate)
            yield start, frame.to_ndarray()
            expected = start + frame.samples


def _decoded(path: Path, packets: Iterator[av.Packet]) -> Iterator[av.AudioFrame]:
    warned = False
    for packet in packets:
        report_progress()
        try:
            yield from (frame for frame in packet.decode() if isinstance(frame, av.AudioFrame))
        except av.FFmpegError as error:
            if not warned:
                log.warning("%s: damaged sound becomes silence (%s).", path, error.strerror)
            warned = True


def _resampled(frames: Iterator[av.AudioFrame], rate: int, layout: str) -> Iterator[av.AudioFrame]:
    """Yield the frames in one format. A broadcast changes its channels between programmes."""
    resampler, kind = av.AudioResampler(), None
    for frame in frames:
        if kind != (kind := (frame.format.name, frame.layout.name, frame.rate)):
            yield from resampler.resample(None)
            resampler = av.AudioResampler(SAMPLE_FORMAT, layout, rate)
        yield from filter(None, resampler.resample(frame))
    yield from filter(None, resampler.resample(None))
