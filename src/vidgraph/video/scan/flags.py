"""Tells which segments are blank, frozen or repeats."""

from collections.abc import Sequence

import numpy as np

from vidgraph.video.index import Span
from vidgraph.video.scan.record import THUMBNAIL, Scan

BLANK, FROZEN, DUPLICATE = "blank", "frozen", "duplicate"
_MIN_FROZEN_SECONDS = 0.5  # In less, even a live picture may not change.
_PARTS = 6  # Of a segment, each of which has a mean thumbnail.
# How far a copy may differ: in length, by seconds; in colour and in any cell, by levels.
_SECONDS, _COLOUR_LEVELS, _CELL_LEVELS = 0.25, 6, 4
_MOTION_SHARE = 0.35  # A moving copy may also differ by this share of its own variation in time.


def is_blank(scan: Scan, span: Span) -> bool:
    return bool(scan.settled(span)["blank"].all())


def is_frozen(scan: Scan, span: Span) -> bool:
    """Return whether the segment shows one picture throughout."""
    settled = scan.settled(span)
    # A few steps between two dissolves may be alike in any video.
    judged = settled if np.ptp(settled["time"]) >= _MIN_FROZEN_SECONDS else scan.during(span)
    return not judged["changed"][1:].any()


def flags_of(scan: Scan, spans: Sequence[Span]) -> list[tuple[str, ...]]:
    """Return each segment's flags. A blank one has no others, and a picture file is not frozen."""
    flags: list[tuple[str, ...]] = [()] * len(spans)
    originals = _Originals(len(spans))
    for place, span in sorted(enumerate(spans), key=lambda pair: pair[1].start):
        if is_blank(scan, span):
            flags[place] = (BLANK,)
            continue
        lasts = len(scan.steps) > 1 and span.end - span.start >= _MIN_FROZEN_SECONDS
        if lasts and is_frozen(scan, span):
            flags[place] += (FROZEN,)
        if originals.has_or_add(scan, span):
            flags[place] += (DUPLICATE,)
    return flags


class _Originals:
    """The segments so far that repeat no other."""

    def __init__(self, most: int) -> None:
        self._spans, self._colours = np.zeros((most, 2)), np.zeros((most, 3))
        self._signatures: list[np.ndarray] = []

    def has_or_add(self, scan: Scan, span: Span) -> bool:
        count, signature = len(self._signatures), _signature(scan, span)
        colour = scan.settled(span)["colour"].mean(axis=0)
        starts, ends = self._spans[:count].T
        near = np.abs(self._colours[:count] - colour).max(axis=1) <= _COLOUR_LEVELS
        if not is_frozen(scan, span):  # A picture is the same however long it shows.
            near &= np.abs(ends - starts - (span.end - span.start)) <= _SECONDS
        earlier = np.flatnonzero(near & (ends <= span.start + _SECONDS))
        if any(_same(self._signatures[place], signature) for place in earlier):
            return True
        self._spans[count], self._colours[count] = (span.start, span.end), colour
        self._signatures.append(signature)
        return False


def _signature(scan: Scan, span: Span) -> np.ndarray:
    """Return the mean thumbnail of each equal part of the segment, as [part, cell]."""
    steps = scan.settled(span)
    edges = np.linspace(0, len(steps), _PARTS + 1)[:, None]
    shares = np.diff((edges - np.arange(len(steps))).clip(0, 1), axis=0)  # [part, step]
    cells = steps["thumbnail"].reshape(-1, THUMBNAIL**2)
    return (shares @ cells / shares.sum(axis=1, keepdims=True)).astype(np.float32)


def _same(one: np.ndarray, other: np.ndarray) -> bool:
    """Return whether they match. Two takes of one set-up differ by as much as each varies."""
    variation = min(np.abs(each - each.mean(axis=0)).max() for each in (one, other))
    difference = one - other
    difference -= difference.mean()  # An encoder may shift the levels.
    return bool(np.abs(difference).max() <= max(_CELL_LEVELS, _MOTION_SHARE * variation))
