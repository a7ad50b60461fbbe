"""Names the camera's move in a segment."""

import numpy as np

from vidgraph.video.index import Span
from vidgraph.video.scan.record import Scan, within

STATIC, MOVING = "static", "moving"
_MOVES = (("pan left", "pan right"), ("tilt up", "tilt down"), ("zoom out", "zoom in"))
ANY_MOVE = frozenset(move for pair in _MOVES for move in pair)
# A camera is static if it strays no further than this share of the picture, or drifts no faster.
_STATIC_RANGE, _STATIC_SPEED = 0.03, 0.004
_DOMINANCE = 1.5  # A move has a name if it is this many times any other, or its own way back.
_MAX_UNTRACKED = 0.4
_JITTER = 0.2  # A move under this share of the largest is the shake of a hand.


def camera_move(scan: Scan, span: Span) -> str:
    """Return `static`, a move such as `pan left`, or `moving` for any other or several."""
    if (path := _path(scan, span)) is None:
        return MOVING
    ranges = np.ptp(path, axis=0)
    if ranges.max() <= _static_range(span):
        return STATIC
    axis = int(ranges.argmax())
    forward = path[:, axis] * np.sign(path[-1, axis])
    others = max(2 * _longest_run(-forward), *np.delete(ranges, axis))
    return _MOVES[axis][int(path[-1, axis] > 0)] if forward[-1] >= _DOMINANCE * others else MOVING


def possible_moves(scan: Scan, span: Span) -> frozenset[str]:
    """Return the moves that the camera makes at some time, or all if it can't be tracked."""
    if (path := _path(scan, span)) is None:
        return ANY_MOVE
    least = max(_static_range(span), _JITTER * np.ptp(path, axis=0).max())
    return frozenset(
        move
        for pair, places in zip(_MOVES, path.T, strict=True)
        for move, sign in zip(pair, (-1, 1), strict=True)
        if _longest_run(sign * places) > least
    )


def _path(scan: Scan, span: Span) -> np.ndarray | None:
    """Return the camera's pan, tilt and zoom so far, as [step, axis], if it can be tracked."""
    steps = scan.during(span)[1:]  # The first is measured against the segment before.
    motion = steps["camera"][~steps["blank"] & ~within(scan.dissolves, steps["time"])]
    if np.isnan(motion[:, 0]).sum() > _MAX_UNTRACKED * len(motion):
        return None
    return np.nancumsum([np.zeros(3), *motion], axis=0)


def _static_range(span: Span) -> float:
    return max(_STATIC_RANGE, _STATIC_SPEED * (span.end - span.start))


def _longest_run(places: np.ndarray) -> float:
    """Return the most by which a place exceeds an earlier one."""
    return float((places - np.minimum.accumulate(places)).max())
