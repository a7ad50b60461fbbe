"""Chooses which frames of a segment a model is shown."""

import math

import numpy as np

from vidgraph.video.index import Span
from vidgraph.video.scan.flags import is_frozen
from vidgraph.video.scan.record import Scan, within

_SECONDS_A_FRAME, _MOST_FRAMES = 15, 8
# Action is brief if this share of it falls in this share of the time.
_MOST_ACTION, _BRIEF = 0.7, 0.25


def frame_count(scan: Scan, span: Span, usual: int) -> int:
    """Return how many frames a segment needs, if the model usually gets `usual`."""
    if is_frozen(scan, span):
        return 1
    needed = math.ceil(round((span.end - span.start) / _SECONDS_A_FRAME, 1))
    return max(usual, min(needed, _MOST_FRAMES))


def frame_times(scan: Scan, span: Span, count: int) -> np.ndarray:
    """Return the ascending times of `count` frames: the middles of equal parts, where those do.

    No frame is blank, a flash or part of a dissolve. If the action is brief, one shows it.
    """
    times, steps = span.middles(count), scan.during(span)
    clear = steps[~steps["blank"] & ~within(scan.around_dissolves, steps["time"])]
    if not len(clear):
        clear = steps[~steps["blank"]]
    if not len(clear):
        return times
    moments = np.maximum(clear["time"], span.start)
    # A frame between two steps is clear if both are.
    before = np.maximum(steps["time"].searchsorted(times, side="right") - 1, 0)
    around = steps["time"][[before, np.minimum(before + 1, len(steps) - 1)]]
    if not np.isin(around, clear["time"]).all():
        times = moments[((np.arange(count) + 0.5) * len(clear) / count).astype(int)]
    for place in np.flatnonzero(within(scan.flashes, times)):
        times[place] = moments[np.abs(moments - times[place]).argmin()]
    if burst := _brief_action(clear, span):
        start, middle, end = burst
        if not ((start <= times) & (times <= end)).any():
            times[np.abs(times - middle).argmin()] = middle
    return np.sort(times)


def _brief_action(steps: np.ndarray, span: Span) -> tuple[float, float, float] | None:
    """Return the start, middle and end of the action, if most of it is in one short stretch."""
    # The first step is measured against the segment before, and an unchanged one has only noise.
    times, action = steps["time"][1:], (steps["action"] * steps["changed"])[1:]
    total = np.concatenate([[0], np.cumsum(action, dtype=float)])
    if not total[-1]:
        return None
    ends = times.searchsorted(times + _BRIEF * (span.end - span.start), side="right")
    first = int((total[ends] - total[:-1]).argmax())
    inside = total[first + 1 : ends[first] + 1] - total[first]
    if inside[-1] < _MOST_ACTION * total[-1] or len(steps) * _BRIEF < 2:
        return None
    start, middle, end = times[
        first + inside.searchsorted(np.array([0.15, 0.5, 0.85]) * inside[-1])
    ]
    return float(start), float(middle), float(end)
