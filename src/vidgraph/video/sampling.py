"""Samples all the clips of a video in one pass, holding only the pictures of unfinished clips."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import av
import numpy as np
from PIL import Image

from vidgraph.settings.data import MotionRun, SamplingSettings
from vidgraph.video.index import Span, VideoIndex
from vidgraph.video.pictures import Display, read_pictures
from vidgraph.video.sampled import pack_jpegs, scaled, to_jpeg
from vidgraph.video.scan import scan_video
from vidgraph.video.scan.record import Scan

_Picture = tuple[int, int]  # A frame's number, and the short side at which it is stored.
Jpegs = Mapping[_Picture, bytes]


class _ClipPlan:
    def __init__(
        self,
        index: VideoIndex,
        span: Span,
        sampling: SamplingSettings,
        window: MotionRun | None,
        chosen: np.ndarray | None,
    ) -> None:
        def pictures(times: np.ndarray, short_side: int) -> list[_Picture]:
            return [(number, short_side) for number in index.on_screen(times).tolist()]

        self.size = (index.width, index.height)
        side = min(sampling.short_side, *self.size)
        self.times = span.middles(sampling.frames) if chosen is None else chosen
        even = np.array_equal(self.times, span.middles(len(self.times)))
        self._span = {} if even else {"span": np.array([span.start, span.end])}
        self.frames = pictures(self.times, side)
        self.steps, self.windows = list[_Picture](), list[list[_Picture]]()
        if window:
            step_times = span.step_times(sampling)
            self.steps = pictures(step_times, side)
            self.windows = [pictures(t, window.size) for t in span.window_times(step_times, window)]
        self.needs = set(self.frames).union(self.steps, *self.windows)

    def arrays(self, jpegs: Jpegs) -> dict[str, np.ndarray]:
        # Rounded down, a time on the start of a frame would name the frame before.
        times = self.times.astype(np.float32)
        times = np.where(times < self.times, np.nextafter(times, np.float32(np.inf)), times)
        return self._span | pack_jpegs(
            [jpegs[picture] for picture in self.frames],
            [jpegs[picture] for picture in self.steps],
            [[jpegs[picture] for picture in window] for window in self.windows],
            times,
            self.size,
        )


def scan_and_sample(
    path: Path,
    index: VideoIndex,
    span: Span,
    sampling: SamplingSettings,
    window: MotionRun | None,
) -> tuple[Scan, Jpegs]:
    """Scan a video, and keep from that pass the pictures that `span` gets by default.

    The scan seldom chooses others, so `sample_video` then has nothing left to decode.
    """
    sides = _sides(_ClipPlan(index, span, sampling, window, None).needs)
    display, jpegs = Display(index), dict[_Picture, bytes]()

    def keep(frame: av.VideoFrame, numbers: range) -> None:
        for number in filter(sides.__contains__, numbers):
            jpegs.update(_encoded(display.of_frame(frame), number, sides[number], sampling))

    return scan_video(path, index, keep), jpegs


def sample_video(
    path: Path,
    index: VideoIndex,
    spans: list[Span],
    sampling: SamplingSettings,
    window: MotionRun | None,
    chosen: Sequence[np.ndarray | None] | None = None,
    known: Jpegs | None = None,
) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
    """Yields each span's place in `spans` and its `SampledClip` arrays, as its end is reached.

    Without a `window` there are only frames, and no time steps. A window of 0 frames gives time
    steps without frame windows. `chosen` has the times of each span's frames, in place of the
    middles of its equal parts. `known` has pictures that need no decoding.
    """
    pairs = zip(spans, chosen or [None] * len(spans), strict=True)
    plans = [_ClipPlan(index, span, sampling, window, times) for span, times in pairs]
    users = Counter(picture for plan in plans for picture in plan.needs)
    jpegs = dict(known or {})
    missing = _sides(users.keys() - jpegs.keys())
    ending: dict[int, list[int]] = defaultdict(list)
    for place, plan in enumerate(plans):
        ending[max(plan.needs)[0]].append(place)

    decoded = read_pictures(path, index, list(missing))
    for number in sorted({*missing, *ending}):
        if number in missing:
            jpegs.update(_encoded(next(decoded), number, missing[number], sampling))
        for place in ending.get(number, ()):
            yield place, plans[place].arrays(jpegs)
            for picture in plans[place].needs:
                users[picture] -= 1
                if not users[picture]:
                    del jpegs[picture]


def _sides(pictures: set[_Picture]) -> dict[int, list[int]]:
    """Return the short sides at which each frame is wanted, in the order of the frames."""
    sides: dict[int, list[int]] = {}
    for number, side in sorted(pictures):
        sides.setdefault(number, []).append(side)
    return sides


def _encoded(
    pixels: np.ndarray, number: int, sides: list[int], sampling: SamplingSettings
) -> Jpegs:
    image = Image.fromarray(pixels)
    return {(number, side): to_jpeg(scaled(image, side), sampling.jpeg_quality) for side in sides}
