"""Reads chosen frames, upright and at display size. decord and PyAV give the same pixels.

decord's seeking returns wrong frames on many ordinary files, among them MSVD's, and raises no
error. So it reads only files whose index lists keyframes that are safe to seek to, and only if
seeking skips enough frames. PyAV decodes all others in order.
"""

import logging
import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from vidgraph.errors import VidgraphError
from vidgraph.video.alpha import frame_on_white
from vidgraph.video.container import REPLACE, DamagedFrames, decode_in_order, decoding_threads
from vidgraph.video.index import TIME_TOLERANCE, Orientation, VideoIndex
from vidgraph.video.picture_files import decode_pictures, is_pictures, reduction
from vidgraph.video.worker import report_progress

log = logging.getLogger(__name__)
# A packet may hold no new picture, but not for this long.
_MAX_UNDECODED_TAIL_SECONDS = 1.0
# For each frame decoded, against PyAV. So decord gains only where it can skip.
_DECORD_COST = 1.5


def read_pictures(path: Path, index: VideoIndex, numbers: Sequence[int]) -> Iterator[np.ndarray]:
    """Yield uint8 RGB [height, width, 3] for the ascending frame `numbers`, in one pass.

    A photo over `MAX_SIDE` comes reduced. The index keeps its own size, to which boxes refer.
    """
    done = 0
    if seeking_pays(index, numbers):
        # PyAV takes over if decord is not installed or gives up, and names any damage.
        try:
            for picture in read_by_seeking(path, index, numbers):
                yield picture
                done += 1
        except Exception as error:
            level = logging.DEBUG if isinstance(error, ModuleNotFoundError) else logging.WARNING
            reason = str(error).strip().partition("\n")[0]
            log.log(level, "%s: decord failed (%s), so PyAV reads it.", path, reason)
    if done < len(numbers):
        yield from read_in_order(path, index, numbers[done:])


def seeking_pays(index: VideoIndex, numbers: Sequence[int]) -> bool:
    if not len(index.keyframes) or not numbers:
        return False
    starts = index.keyframes[index.keyframes.searchsorted(numbers, side="right") - 1].tolist()
    last_of_group = dict(zip(starts, numbers, strict=True))
    decoded = sum(last - start + 1 for start, last in last_of_group.items())
    return decoded * _DECORD_COST < numbers[-1] + 1


def read_by_seeking(path: Path, index: VideoIndex, numbers: Sequence[int]) -> Iterator[np.ndarray]:
    import decord

    # By default decord repeats the last picture in place of one that it can't decode. This
    # tolerance rounds down to no repeats; 0 itself would mean no limit.
    threads = decoding_threads()
    reader = decord.VideoReader(str(path.absolute()), num_threads=threads, fault_tol=1e-9)
    if len(reader) != len(index.times):
        raise decord.DECORDError(f"{len(reader)} frames where the index has {len(index.times)}")
    display = Display(index)
    for number in numbers:
        report_progress()
        yield display.of_pixels(reader[number].asnumpy())


def read_in_order(path: Path, index: VideoIndex, numbers: Sequence[int]) -> Iterator[np.ndarray]:
    display, done = Display(index), 0
    if is_pictures(path):
        yield from map(display.of_frame, decode_pictures(path, numbers))
        return
    with closing(shown_frames(path, index)) as frames:
        for frame, until in frames:
            while numbers[done] < until:
                yield display.of_frame(frame)
                done += 1
                if done == len(numbers):
                    return
    raise VidgraphError(f"{path}: it is damaged: frame {numbers[done]} can't be decoded. {REPLACE}")


def shown_frames(path: Path, index: VideoIndex) -> Generator[tuple[av.VideoFrame, int], None, None]:
    """Yield each decoded frame, with the number of the frame that replaces it on the screen."""
    with closing(decode_in_order(path)) as frames:
        if not index.timestamped:
            yield from ((frame, count) for count, frame in enumerate(frames, 1))
            return
        shown = next(frames)
        for frame in frames:
            if frame.pts is None or frame.time < shown.time:
                raise DamagedFrames(
                    f"{path}: its timestamps are out of order at {shown.time - index.origin:.1f} s."
                    " Encode it again, for example as H.264 in MP4."
                )
            yield shown, int(index.times.searchsorted(frame.time - index.origin - TIME_TOLERANCE))
            shown = frame
        last = shown.time - index.origin
        yield shown, int(index.times.searchsorted(last + _MAX_UNDECODED_TAIL_SECONDS))


class Display:
    """Turns decoded frames into what a player shows. It keeps FFmpeg's costly scaler tables."""

    def __init__(self, index: VideoIndex) -> None:
        self._orientation = index.orientation
        factor = reduction((index.width, index.height))
        size = (math.ceil(index.width / factor), math.ceil(index.height / factor))
        self._width, self._height = size[::-1] if index.orientation.transpose else size
        self._colours, self._scaler = VideoReformatter(), VideoReformatter()

    def of_frame(self, frame: av.VideoFrame) -> np.ndarray:
        rgb = self._colours.reformat(frame_on_white(frame), format="rgb24")
        return self.of_pixels(rgb.to_ndarray())

    def of_pixels(self, pixels: np.ndarray) -> np.ndarray:
        if pixels.shape[:2] != (self._height, self._width):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame = self._scaler.reformat(frame, self._width, self._height, interpolation="BICUBIC")
            pixels = frame.to_ndarray()
        return np.ascontiguousarray(upright(pixels, self._orientation))


def upright(pixels: np.ndarray, orientation: Orientation) -> np.ndarray:
    """Return a view of the [height, width, 3] picture, turned as a player turns it."""
    if orientation.transpose:
        pixels = pixels.swapaxes(0, 1)
    if orientation.mirror:
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation.flip else pixels
