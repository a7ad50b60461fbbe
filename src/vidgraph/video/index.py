"""What is known about a video once it has been checked: when its frames show, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

# A time that lies on the start of a frame belongs to that frame, whatever the rounding.
TIME_TOLERANCE = 1e-6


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
        times, timestamped = arrays["times"], bool(arrays["timestamped"][0])
        return cls(
            times, duration, origin, width, height, orientation, timestamped, arrays["keyframes"]
        )
