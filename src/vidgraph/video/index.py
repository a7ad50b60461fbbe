"""What is known about a video once it has been checked: when its frames show, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

# A time that lies on the start of a frame belongs to that frame, whatever the rounding.
TIME_TOLERANCE = 1e-6


class Access(IntEnum):
    """The quickest way that is known to reach the right frames."""

    SEEK = 0  # decord may seek.
    TIMESTAMPS = 1  # Decode in order, and know each frame by its timestamp.
    COUNT = 2  # Decode in order and count: the timestamps are absent or wrong.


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
    access: Access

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
            "access": np.array([self.access], np.uint8),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "VideoIndex":
        duration, origin = arrays["clock"].tolist()
        width, height = arrays["size"].tolist()
        orientation = Orientation(*map(bool, arrays["orientation"]))
        access = Access(int(arrays["access"][0]))
        return cls(arrays["times"], duration, origin, width, height, orientation, access)
