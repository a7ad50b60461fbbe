"""Which moments of a video a clip's frames, rows and motion runs are taken from."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vidgraph.errors import VidgraphError
from vidgraph.settings.data import MotionRun, SamplingSettings
from vidgraph.video.index import VideoIndex

log = logging.getLogger(__name__)
RUN_TICKS_PER_SECOND = 30
_SLIGHT_OVERRUN_SECONDS = 2.0


@dataclass(frozen=True)
class Span:
    """Seconds into a video, and within it."""

    start: float
    end: float

    def middles(self, parts: int) -> np.ndarray:
        return self.start + (np.arange(parts) + 0.5) * (self.end - self.start) / parts

    def row_times(self, sampling: SamplingSettings) -> np.ndarray:
        if sampling.rows_per_second is None:
            return self.middles(sampling.frames)
        rows = round((self.end - self.start) * sampling.rows_per_second)
        return self.middles(min(max(rows, 1), sampling.max_rows))

    def run_times(self, rows: np.ndarray, run: MotionRun) -> np.ndarray:
        """[row, t]. Past either end of the span, a run repeats its first or last picture.

        All runs lie on one grid, so overlapping ones share pictures. That moves a run's centre by
        at most half a stride.
        """
        step = run.stride / RUN_TICKS_PER_SECOND
        grid_start = min(self.start + 0.5 / RUN_TICKS_PER_SECOND, (self.start + self.end) / 2)
        firsts = np.floor((rows - grid_start) / step - (run.frames - 1) / 2 + 0.5)
        places = firsts[:, None] + np.arange(run.frames)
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
