"""Names the camera's move in a segment."""

import numpy as np

from vidgraph.video.index import Span
from vidgraph.video.scan.record import Scan, within

STATIC, MOVING = "static", "moving"
_MOVES = (("pan left", "pan right"), ("tilt up", "tilt down"), ("zoom out", "zoom in"))
# A camera is static if it strays no further than this share of the picture, or drifts no faster.
_STATIC_RANGE, _STATIC_SPEED = 0.03, 0.004
_DOMINANCE = 1.5  # A move has a name if it is this many times any other, or its own way back.
_MAX_UNTRACKED = 0.4


def camera_move(scan: Scan, span: Span) -> str:
    """Return `static`, a move such as `pan left`, or `moving` for any other or several."""
    steps = scan.during(span)[1:]  # The first is measured against the segment before.
    motion = steps["camera"][~steps["blank"] & ~within(scan.dissolves, steps["time"])]
    if np.isnan(motion[:, 0]).sum() > _MAX_UNTRACKED * len(motion):
        return MOVING
    path = np.nancumsum([np.zeros(3), *motion], axis=0)  # [step, axis]
    ranges = np.ptp(path, axis=0)
    if ranges.max() <= max(_STATIC_RANGE, _STATIC_SPEED * (span.end - span.start)):
        return STATIC
    axis = int(ranges.argmax())
    forward = path[:, axis] * np.sign(path[-1, axis])
    way_back = (np.maximum.accumulate(forward) - forward).max()
    others = max(2 * way_back, *np.delete(ranges, axis))
    return _MOVES[axis][int(path[-1, axis] > 0)] if forward[-1] >= _DOMINANCE * others else MOVING
