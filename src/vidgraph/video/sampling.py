"""Samples all the clips of a video in one pass, holding only the pictures of unfinished clips."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from vidgraph.settings.data import MotionRun, SamplingSettings
from vidgraph.video.index import Span, VideoIndex
from vidgraph.video.pictures import read_pictures
from vidgraph.video.sampled import pack_jpegs, scaled, to_jpeg

_Picture = tuple[int, int]  # A frame's number, and the short side at which it is stored.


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
        self.frames = pictures(self.times, side)
        self.steps, self.windows = list[_Picture](), list[list[_Picture]]()
        if window:
            step_times = span.step_times(sampling)
            self.steps = pictures(step_times, side)
            self.windows = [pictures(t, window.size) for t in span.window_times(step_times, window)]
        self.needs = set(self.frames).union(self.steps, *self.windows)

    def arrays(self, jpegs: dict[_Picture, bytes]) -> dict[str, np.ndarray]:
        # Rounded down, a time on the start of a frame would name the frame before.
        times = self.times.astype(np.float32)
        times = np.where(times < self.times, np.nextafter(times, np.float32(np.inf)), times)
        return pack_jpegs(
            [jpegs[picture] for picture in self.frames],
            [jpegs[picture] for picture in self.steps],
            [[jpegs[picture] for picture in window] for window in self.windows],
            times,
            self.size,
        )


def sample_video(
    path: Path,
    index: VideoIndex,
    spans: list[Span],
    sampling: SamplingSettings,
    window: MotionRun | None,
    chosen: Sequence[np.ndarray | None] | None = None,
) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
    """Yields each span's place in `spans` and its `SampledClip` arrays, as its end is reached.

    Without a `window` there are only frames, and no time steps. A window of 0 frames gives time
    steps without frame windows. `chosen` has the times of each span's frames, in place of the
    middles of its equal parts.
    """
    pairs = zip(spans, chosen or [None] * len(spans), strict=True)
    plans = [_ClipPlan(index, span, sampling, window, times) for span, times in pairs]
    users = Counter(picture for plan in plans for picture in plan.needs)
    sides: dict[int, list[int]] = defaultdict(list)
    for number, side in sorted(users):
        sides[number].append(side)
    ending: dict[int, list[int]] = defaultdict(list)
    for place, plan in enumerate(plans):
        ending[max(plan.needs)[0]].append(place)

    if not plans:
        return
    jpegs: dict[_Picture, bytes] = {}
    for number, pixels in zip(sides, read_pictures(path, index, list(sides)), strict=True):
        image = Image.fromarray(pixels)
        for side in sides[number]:
            jpegs[number, side] = to_jpeg(scaled(image, side), sampling.jpeg_quality)
        for place in ending.get(number, ()):
            yield place, plans[place].arrays(jpegs)
            for picture in plans[place].needs:
                users[picture] -= 1
                if not users[picture]:
                    del jpegs[picture]
