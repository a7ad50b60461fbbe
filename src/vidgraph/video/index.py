"""A checked video's timeline: when its frames show, and which moments a clip takes from it."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vidgraph.errors import VidgraphError
from vidgraph.settings.data import MotionRun, SamplingSettings

log = logging.getLogger(__name__)
# A time that lies on the start of a frame belongs to that frame, whatever the rounding.
TIME_TOLERANCE = 1e-6
TICKS_PER_SECOND = 30
MAX_SIDE = 8192  # Of a decoded frame.
_SLIGHT_OVERRUN_SECONDS = 2.0


@dataclass(frozen=True)
class Orientation:
    """What makes a decoded picture upright, in this order."""

    transpose: bool = False
    mirror: bool = False  # Left to right.
    flip: bool = False  # Top to bottom.


@dataclass(frozen=True, eq=False)
class VideoIndex:
    """Times are in seconds on a player's clock, on which the sound may start before the picture."""

    times: np.ndarray  # [frame], when each one appears.
    duration: float  # When the last one goes.
    origin: float  # The file's timestamp at time 0.
    width: int  # As displayed: upright, with square pixels.
    height: int
    orientation: Orientation
    timestamped: bool  # If not, timestamps are absent or wrong, and frames are known by counting.
    keyframes: np.ndarray  # Numbers of the frames to which decord may seek; none if it may not.

    def on_screen(self, times: Sequence[float] | np.ndarray) -> np.ndarray:
        """The numbers of the frames that show at these times."""
        moments = np.asarray(times, np.float64) + TIME_TOLERANCE
        return np.maximum(np.searchsorted(self.times, moments, side="right") - 1, 0)

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            "times": self.times,
            "clock": np.array([self.duration, self.origin]),
            "size": np.array([self.width, self.height], np.int32),
            "orientation": np.array(list(vars(self.orientation).values()), np.uint8),
            "timestamped": np.array([self.timestamped], np.uint8),
            "keyframes": self.keyframes,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "VideoIndex":
        duration, origin = arrays["clock"].tolist()
        width, height = arrays["size"].tolist()
        orientation = Orientation(*map(bool, arrays["orientation"]))
        times, keyframes = arrays["times"], arrays["keyframes"]
        timestamped = bool(arrays["timestamped"][0])
        return cls(times, duration, origin, width, height, orientation, timestamped, keyframes)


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
