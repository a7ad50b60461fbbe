"""What an export keeps, and the form that its clips take."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction

from vidgraph.errors import VidgraphError

LEFT_OUT, PICTURE = "left-out", "picture"
KEEPABLE = ("blank", "frozen", "duplicate", LEFT_OUT, PICTURE)  # The first three are flags.
_MAX_FPS, _MIN_SIDE, _MAX_SIDE = 1000, 16, 8192


@dataclass(frozen=True)
class ClipFormat:
    """None leaves a property as the source has it."""

    fps: Fraction | None = None
    size: tuple[int, ...] | None = None  # The short side alone, or the width and the height.
    max_seconds: float | None = None

    @classmethod
    def parse(
        cls,
        fps: float | str | None,
        size: int | str | tuple[int, int] | None,
        max_seconds: float | None,
    ) -> "ClipFormat":
        parsed = cls(
            None if fps is None else _frame_rate(fps),
            None if size is None else _size(size),
            max_seconds,
        )
        if max_seconds is not None and not 0 < max_seconds < math.inf:
            raise VidgraphError(f"--max-seconds is {max_seconds:g}. Give a number above 0.")
        if max_seconds and parsed.fps and max_seconds * parsed.fps < 1:
            raise VidgraphError("--max-seconds is shorter than one frame at this --fps. Raise one.")
        return parsed


def _frame_rate(given: float | str) -> Fraction:
    try:
        rate = Fraction(str(given)).limit_denominator(1001)
    except (ValueError, ZeroDivisionError):
        rate = Fraction(0)
    if not 0 < rate <= _MAX_FPS:
        raise VidgraphError(
            f'--fps is "{given}". Give a rate above 0 and up to {_MAX_FPS:,}, such as 16 or '
            "30000/1001."
        )
    return rate


def _size(given: int | str | tuple[int, int]) -> tuple[int, ...]:
    text = "x".join(map(str, given)) if isinstance(given, tuple | list) else str(given)
    match = re.fullmatch(r"(\d{1,9})(?:[xX×](\d{1,9}))?", text)
    sides = tuple(int(side) for side in match.groups() if side) if match else ()
    if not sides or any(side % 2 or not _MIN_SIDE <= side <= _MAX_SIDE for side in sides):
        raise VidgraphError(
            f'--size is "{text}". Give the short side, such as 480, or the width and height, such '
            f"as 832x480, in even numbers from {_MIN_SIDE} to {_MAX_SIDE}."
        )
    return sides
