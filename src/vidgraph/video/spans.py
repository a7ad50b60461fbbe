"""Which moments of a video a clip's frames, time steps and frame windows are taken from."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vidgraph.errors import VidgraphError
from vidgraph.settings.data import MotionRun, SamplingSettings
from vidgraph.video.index import VideoIndex

log = logging.getLogger(__name__)
TICKS_PER_SECOND = 30
_SLIGHT_OVERRUN_SECONDS = 2.0


@dataclass(frozen=True)
class Span:
    """Seconds into a video, and within it."""

    start: float
    end: float

    def middles(self, parts: int) -> np.ndarray:
        return self.start + (np.arange(parts) + 0.5) * (self.end - self.start) / parts

    def step_times(self, sampling: SamplingSettings) -> np.ndarray:
        if sampling.rows_per_second is None:
            return self.middles(sampling.frames)
        steps = round((self.end - self.start) * sampling.rows_per_second)
        return self.middles(min(max(steps, 1), sampling.max_rows))

    def window_times(self, steps: np.ndarray, window: MotionRun) -> np.ndarray:
        """[step, t]. Past either end of the span, a window repeats its first or last picture.

        All windows lie on one grid, so overlapping ones share pictures. That moves a window's
        centre by at most half a stride.
        """
        step = window.stride / TICKS_PER_SECOND
        grid_start = min(self.start + 0.5 / TICKS_PER_SECOND, (self.start + self.end) / 2)
        firsts = np.floor((steps - grid_start) / step - (window.frames - 1) / 2 + 0.5)
        places = firsts[:, None] + np.arange(window.frames)
        return grid_start + places.clip(0, (self.end - grid_start) // step) * step


def span_of(path: Path, index: VideoIndex, start: float | None, end: float | None) -> Span:
    """Annotations often run a little past the video's end, so the end is clamped."""
    first = min(float(index.times[0]), np.inf if end is None else end) if start is None else start
    last = index.duration if end is None else end
    if first >= index.duration:
        raise VidgraphError(
            f"{path}: the segment starts at {first:g} s, but the video ends at "
            f"{index.duration:.2f} s. Correct the times, or check that this is the right video."
        )
    if not 0 <= first <= last:
        raise VidgraphError(
            f"{path}: a segment can't run from {first:g} s to {last:g} s. Correct the times."
        )
    if last > index.duration + _SLIGHT_OVERRUN_SECONDS:
        log.warning(
            "%s: a segment runs to %g s, but the video ends at %.2f s. It is cut there.",
            *(path, last, index.duration),
        )
    return Span(first, min(last, index.duration))
