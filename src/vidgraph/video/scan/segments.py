"""Cuts a scanned video into shots, and a long shot into parts."""

from itertools import pairwise

import numpy as np

from vidgraph.video.index import Span
from vidgraph.video.scan.flags import is_frozen
from vidgraph.video.scan.record import Scan, within

_LEFTOVER_SECONDS = 0.09  # A trimmed clip often starts or ends with a frame of another shot.
_DIP_SECONDS = 0.5  # A blank that fades in or out and lasts less is part of the transition.
_PAUSE_SECONDS = 1.0  # Over which activity is averaged.
_CAMERA_LEVELS = 300  # The change in grey levels that a move by a whole picture counts for.
_ACTIVITY_COST = 3.0  # Of a split amid average activity, where one more part costs 1.


def shots(scan: Scan) -> list[Span]:
    """Return the shots, which meet at cuts and in the middles of dissolves."""
    cuts = scan.cuts[~within(scan.dissolves + [0, 0.01], scan.cuts)].tolist()
    middles = scan.dissolves.mean(axis=1).tolist()
    first = float(scan.steps["time"][0])
    inner = [t for t in (*cuts, *middles) if min(t - first, scan.end - t) >= _LEFTOVER_SECONDS]
    edges = sorted({first, *inner, scan.end})
    soft, kept = set(middles), {*edges}
    for start, end in pairwise(edges):
        if (fades := soft & {start, end}) and _is_dip(scan, Span(start, end)):
            kept -= fades
            kept |= {(start + end) / 2} if len(fades) == 2 else set()
    return [Span(start, end) for start, end in pairwise(sorted(kept))]


def _is_dip(scan: Scan, span: Span) -> bool:
    steps = scan.during(span)
    blank = steps["time"][steps["blank"]]
    fading = within(scan.around_dissolves, steps["time"])
    return bool(len(blank) and np.ptp(blank) < _DIP_SECONDS and (steps["blank"] | fading).all())


def split_at_pauses(scan: Scan, shot: Span, longest: float) -> list[Span]:
    """Return parts of at most `longest` seconds, which meet where least happens.

    Dynamic programming weighs the number of parts against the activity at their boundaries.
    """
    steps = scan.during(shot)
    if shot.end - shot.start <= longest or is_frozen(scan, shot):
        return [shot]
    times = np.array([shot.start, *steps["time"][1:], shot.end])
    camera = np.nan_to_num(np.abs(steps["camera"]).sum(axis=1))
    activity = steps["action"] + _CAMERA_LEVELS * camera
    total = np.concatenate([[0], np.cumsum(activity[1:]), [activity[1:].sum()]])  # At `times`.
    before, after = (np.interp(times + side * _PAUSE_SECONDS / 2, times, total) for side in (-1, 1))
    mean = max(total[-1] / (shot.end - shot.start), 1e-6)
    costs = 1 + _ACTIVITY_COST * (after - before) / _PAUSE_SECONDS / mean
    best, previous = np.zeros(len(times)), np.zeros(len(times), int)
    for last in range(1, len(times)):
        first = min(int(times.searchsorted(times[last] - longest)), last - 1)
        shares = (times[last] - times[first:last]) / longest
        # A sliver is dear, and of otherwise equal choices the evenest wins.
        options = best[first:last] + 100 * (shares < 0.2) + 0.2 * shares**2
        previous[last] = first + options.argmin()
        best[last] = options.min() + costs[last]
    chosen = [len(times) - 1]
    while chosen[-1]:
        chosen.append(int(previous[chosen[-1]]))
    return [Span(start, end) for start, end in pairwise(times[chosen[::-1]].tolist())]
