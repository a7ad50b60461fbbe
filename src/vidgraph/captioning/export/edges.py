"""Trims a segment to the part that shows nothing of its neighbours."""

import numpy as np

from vidgraph.captioning.export.timing import ROUNDING
from vidgraph.video.index import Span
from vidgraph.video.scan.record import Scan

_SLIVER_SECONDS = 0.2  # What a cut parts from one shot's end, if no longer, is a neighbour's.
_STEP_SECONDS = 0.13  # The scan may miss this much between a fade and the blank behind it.
_DIP_SECONDS = 1.0  # A blank that lasts longer is a shot of its own.


class Trimmer:
    def __init__(self, scan: Scan) -> None:
        self._scan, self._transitions = scan, _transitions(scan)

    def __call__(self, span: Span) -> Span | None:
        """Return the span less any transition at its ends, or None if that leaves nothing."""
        start = max(span.start, float(self._scan.steps["time"][0]))
        end = min(span.end, self._scan.end)
        cuts = self._inner_cuts(Span(start, end))
        in_middle = (cuts > start + _SLIVER_SECONDS) & (cuts < end - _SLIVER_SECONDS)
        if end - start > 2 * _SLIVER_SECONDS and not in_middle.any():
            start = cuts[cuts <= start + _SLIVER_SECONDS].max(initial=start)
            end = cuts[cuts >= end - _SLIVER_SECONDS].min(initial=end)
        begins, ends = self._transitions.T
        start = ends[begins <= start + ROUNDING].max(initial=start)
        end = begins[ends >= end - ROUNDING].min(initial=end)
        start, end = round(float(start), 3), round(float(end), 3)
        return Span(start, end) if end > start else None

    def has_several_shots(self, span: Span) -> bool:
        middles = self._scan.dissolves.mean(axis=1)
        return bool(
            len(self._inner_cuts(span)) or any((span.start < middles) & (middles < span.end))
        )

    def _inner_cuts(self, span: Span) -> np.ndarray:
        cuts = self._scan.cuts
        return cuts[(cuts > span.start + ROUNDING) & (cuts < span.end - ROUNDING)]


def _transitions(scan: Scan) -> np.ndarray:
    """Return the dissolves and fades as [transition, 2]. A fade through a short blank is one."""
    times = np.append(scan.steps["time"], scan.end)
    blanks = times[np.flatnonzero(np.diff(scan.steps["blank"], prepend=False, append=False))]
    dips = [pair for pair in blanks.reshape(-1, 2).tolist() if pair[1] - pair[0] < _DIP_SECONDS]
    fades = scan.around_dissolves.tolist()
    parts = sorted([*((*pair, True) for pair in fades), *((*pair, False) for pair in dips)])
    merged: list[tuple[float, float, bool]] = []
    for start, end, gradual in parts:
        if merged and start <= merged[-1][1] + _STEP_SECONDS:
            earlier = merged.pop()
            start, end, gradual = earlier[0], max(end, earlier[1]), gradual or earlier[2]
        merged.append((start, end, gradual))
    return np.array([(start, end) for start, end, gradual in merged if gradual]).reshape(-1, 2)
