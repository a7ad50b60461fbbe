"""Writes a video's clips as H.264 and AAC in MP4, decoding the video once."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.frame import PictureType

from vidgraph.captioning.export.filters import Converter, Deinterlacer
from vidgraph.captioning.export.options import ClipFormat
from vidgraph.captioning.export.sound import SAMPLE_FORMAT, Sound, open_sound
from vidgraph.captioning.export.timing import Timing, clip_timing
from vidgraph.errors import VidgraphError, disk_full_explained
from vidgraph.video.container import REPLACE, job_cores, open_video
from vidgraph.video.index import Span, VideoIndex
from vidgraph.video.picture_files import FRAME_RATE, decode_pictures, is_pictures
from vidgraph.video.pictures import shown_frames
from vidgraph.video.probe import index_video
from vidgraph.video.worker import report_progress

CLIP_VERSION = 1  # Bump it when a span gives other frames or sound. Every clip is then cut again.
_X264 = {"preset": "faster", "crf": "17"}
_MAX_THREADS = 8
_AAC_BITS_PER_SAMPLE = 2


def cut_clips(
    video: Path, spans: Sequence[Span], form: ClipFormat, drafts: Path
) -> Iterator[tuple[int, Path]]:
    """Yield each span's place in `spans` and its file in `drafts`, as soon as that is whole.

    This is a job for a `DecoderProcess`. The spans may overlap.
    """
    index, rate = index_video(video), _stated_rate(video)
    timings = [clip_timing(index, rate, span, form) for span in spans]
    waiting = sorted(range(len(spans)), key=lambda place: -timings[place].numbers[0])
    convert, writers = Converter(index, form.size), dict[int, _ClipWriter]()
    with (
        disk_full_explained(drafts),
        open_sound(video, index) as sound,
        closing(_frames(video, index)) as frames,
    ):
        # A clip's sound may start before its first frame, which a lower frame rate can skip.
        earliest = np.minimum.accumulate([timings[place].start for place in waiting])
        try:
            for frame, until in frames:
                if sound:
                    needed = [writer.heard_until for writer in writers.values()]
                    sound.forget_before(min([*needed, *earliest[: len(waiting)][-1:]]))
                while waiting and timings[waiting[-1]].numbers[0] < until:
                    file = drafts / f"{(place := waiting.pop())}.mp4"
                    writers[place] = _ClipWriter(file, timings[place], convert, sound)
                for place, writer in list(writers.items()):
                    if writer.add(frame, until):
                        yield place, writers.pop(place).file
                if not (waiting or writers):
                    return
        finally:
            for writer in writers.values():
                writer.abandon()
    raise VidgraphError(f"{video}: it is damaged: its last frames can't be decoded. {REPLACE}")


def _stated_rate(video: Path) -> Fraction | None:
    if is_pictures(video):
        return Fraction(FRAME_RATE)
    with open_video(video) as (_, stream):
        return stream.guessed_rate or stream.average_rate


def _frames(video: Path, index: VideoIndex) -> Generator[tuple[av.VideoFrame, int], None, None]:
    """Yield each frame, with the number of the frame that replaces it."""
    if is_pictures(video):
        numbers = range(len(index.times))
        yield from ((frame, n + 1) for n, frame in enumerate(decode_pictures(video, numbers)))
    else:
        yield from shown_frames(video, index)


class _ClipWriter:
    """Takes a video's frames in order, and encodes those of one clip with their sound."""

    def __init__(self, file: Path, timing: Timing, convert: Converter, sound: Sound | None) -> None:
        self.file, self._timing, self._convert, self._sound = file, timing, convert, sound
        self._output = av.open(str(file.absolute()), "w", "mp4", {"movflags": "faststart"})
        self._deinterlacer = Deinterlacer()
        self._untils: deque[int] = deque()  # For each frame in the deinterlacer.
        self._frames = self._samples = 0  # How many are encoded.

    @property
    def heard_until(self) -> float:
        """The time in the video up to which the clip has its sound."""
        return self._timing.start + (self._samples / self._sound.rate if self._sound else 0)

    def add(self, frame: av.VideoFrame, until: int) -> bool:
        """Take the frame that shows up to frame number `until`. Return whether the clip is done."""
        self._untils.append(until)
        is_last = until > self._timing.numbers[-1]
        ready = self._deinterlacer.push(frame) + (self._deinterlacer.flush() if is_last else [])
        for one in ready:
            self._show(one, int(self._timing.numbers.searchsorted(self._untils.popleft())))
        if is_last:
            self._mux_pictures(None)
            if self._sound:
                self._output.mux(self._output.streams.audio[0].encode(None))
            self._output.close()
        return is_last

    def abandon(self) -> None:
        with suppress(av.FFmpegError, OSError):  # The fault that led here is the one to report.
            self._output.close()

    def _show(self, frame: av.VideoFrame, count: int) -> None:
        """Repeat the frame until the clip has `count` frames."""
        if count == self._frames:
            return
        frame = self._convert(frame)
        frame.pict_type = PictureType.NONE  # Or the encoder would copy the source's choice.
        if not self._frames:
            self._add_streams(frame)
        for number in range(self._frames, count):
            report_progress()
            frame.pts, frame.time_base = int(self._timing.ticks[number]), self._timing.tick
            self._mux_pictures(frame)
            if self._sound:
                self._mux_sound(
                    self._sound, int(self._timing.ticks[number + 1]) * self._timing.tick
                )
        self._frames = count

    def _add_streams(self, first: av.VideoFrame) -> None:
        timing = self._timing
        rate = len(timing.numbers) / (int(timing.ticks[-1]) * timing.tick)
        # With B-frames, MP4 misstates how long the last frame of a variable rate stays.
        options = _X264 if timing.is_steady else _X264 | {"bf": "0"}
        stream = self._output.add_stream("libx264", rate.limit_denominator(1001), options)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = first.width, first.height, "yuv420p"
        encoder.time_base, encoder.thread_type = timing.tick, "FRAME"
        encoder.thread_count = min(job_cores(), _MAX_THREADS)
        for tag in ("colorspace", "color_range", "color_primaries", "color_trc"):
            setattr(encoder, tag, getattr(first, tag))
        if self._sound:
            audio = self._output.add_stream("aac", self._sound.rate, layout=self._sound.layout)
            audio.bit_rate = _AAC_BITS_PER_SAMPLE * audio.rate * audio.channels

    def _mux_pictures(self, frame: av.VideoFrame | None) -> None:
        ticks = self._timing.ticks
        for packet in self._output.streams.video[0].encode(frame):
            shown = packet.pts or 0
            packet.duration = int(ticks[ticks.searchsorted(shown, side="right")]) - shown
            self._output.mux(packet)

    def _mux_sound(self, sound: Sound, seconds: Fraction) -> None:
        """Encode the sound up to this time in the clip."""
        if count := round(seconds * sound.rate) - self._samples:
            first = round(self._timing.start * sound.rate) + self._samples
            frame = av.AudioFrame.from_ndarray(
                sound.samples(first, count), SAMPLE_FORMAT, sound.layout
            )
            frame.rate, frame.pts = sound.rate, self._samples
            frame.time_base = Fraction(1, sound.rate)
            self._output.mux(self._output.streams.audio[0].encode(frame))
            self._samples += count
