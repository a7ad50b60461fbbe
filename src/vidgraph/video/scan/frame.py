"""A frame at the size at which it is scanned."""

from functools import cached_property

import cv2
import numpy as np

Area = tuple[slice, slice]  # Rows and columns.
# How many levels a blank frame may span, once noise is averaged out. A night scene spans more.
_BLANK_GREY, _BLANK_COLOUR = 10, 30
_NOISE_RANGE = 10  # Standard deviations. Small type stands out further from its ground.
_BAR_LEVEL = 24
_WIDEST_BAR = 0.36  # Of a side. Upright video in a wide frame has bars of 0.34.


class SmallFrame:
    def __init__(self, time: float, pixels: np.ndarray) -> None:
        self.time, self.starts_shot = time, False
        self.camera: tuple[float, ...] = (0.0, 0.0, 0.0)  # As a step has it.
        self.pixels = pixels  # [height, width, 3], upright uint8 BGR. Each side is a multiple of 4.
        self.halved = _halved(pixels)
        self.colour = cv2.mean(self.halved)[2::-1]  # Red, green and blue.
        self.brightness = sum(self.colour) / 3

    @cached_property
    def grey(self) -> np.ndarray:
        return cv2.cvtColor(self.pixels, cv2.COLOR_BGR2GRAY)

    @cached_property
    def coarse(self) -> np.ndarray:
        """The picture at a quarter of the size, where motion matters less."""
        return _halved(self.halved)

    @cached_property
    def blank(self) -> bool:
        """Whether it is of one colour, but for noise."""
        if _range(cv2.cvtColor(self.coarse, cv2.COLOR_BGR2GRAY)) > _BLANK_GREY:
            return False
        smooth = cv2.blur(self.grey, (2, 2))
        plain = _range(smooth) <= max(_BLANK_GREY, _NOISE_RANGE * float(smooth.std()))
        return plain and max(map(_range, cv2.split(self.coarse))) <= _BLANK_COLOUR


def _range(plane: np.ndarray) -> float:
    low, high, *_ = cv2.minMaxLoc(plane)
    return high - low


def _halved(pixels: np.ndarray) -> np.ndarray:
    return cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def inside_bars(*greys: np.ndarray) -> Area:
    """Return the rows and columns inside the black bars that all these pictures have."""
    lit = np.maximum.reduce(greys) > _BAR_LEVEL

    def inside(lines: np.ndarray) -> slice:
        bar = int(min(lines.argmax(), lines[::-1].argmax()))
        # One more line goes, which is part bar and part picture.
        return slice(bar + 1, -bar - 1) if 0 < bar <= _WIDEST_BAR * len(lines) else slice(None)

    return inside(lit.any(axis=1)), inside(lit.any(axis=0))
