"""Tells which segments are blank, frozen or repeats."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from vidgraph.video.index import Span
from vidgraph.video.scan.record import THUMBNAIL, Scan

BLANK, FROZEN, DUPLICATE = "blank", "frozen", "duplicate"
_MIN_FROZEN_SECONDS = 0.5  # In less, even a live picture may not change.
_PARTS = 6  # Of a segment, each of which has a mean thumbnail.
# How far a copy may differ: in length, by seconds; in colour, layout and any cell, by levels.
_SECONDS, _COLOUR_LEVELS, _LAYOUT_LEVELS, _CELL_LEVELS = 0.25, 6, 3, 4
_BUCKET = 4  # A side of the index's grid, in those tolerances.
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
    originals = Originals()
    for place, span in sorted(enumerate(spans), key=lambda pair: pair[1].start):
        if is_blank(scan, span):
            flags[place] = (BLANK,)
            continue
        lasts = len(scan.steps) > 1 and span.end - span.start >= _MIN_FROZEN_SECONDS
        if lasts and is_frozen(scan, span):
            flags[place] += (FROZEN,)
        if originals.find_or_add("", scan, span):
            flags[place] += (DUPLICATE,)
    return flags


class Original(NamedTuple):
    """The first segment that showed something."""

    video: str
    span: Span
    outline: np.ndarray  # [8]
    signature: np.ndarray  # [part, cell]


class Originals:
    """The segments so far that repeat no other, of any number of videos. Each takes 4 kB.

    They are bucketed by colour and layout, so only those that look alike are compared.
    """

    def __init__(self) -> None:
        self._buckets: dict[tuple[int, ...], list[Original]] = defaultdict(list)

    def find_or_add(self, video: str, scan: Scan, span: Span) -> Original | None:
        """Return the original that this segment repeats. If there is none, it becomes one.

        Add a video's segments in order of time. Those that overlap don't repeat each other.
        """
        signature = _signature(scan, span)
        outline = _outline(scan.settled(span)["colour"].mean(axis=0), signature)
        frozen, length = is_frozen(scan, span), span.end - span.start
        for bucket in product(
            *map(set, zip(_bucket(outline - 1), _bucket(outline + 1), strict=True))
        ):
            for other in self._buckets.get(bucket, ()):
                # A picture is the same however long it shows.
                as_long = frozen or abs(other.span.end - other.span.start - length) <= _SECONDS
                apart = other.video != video or other.span.end <= span.start + _SECONDS
                alike = as_long and apart and np.abs(other.outline - outline).max() <= 1
                if alike and _same(other.signature.astype(np.float32), signature):
                    return other
        own = Original(video, span, outline, signature.astype(np.float16))
        self._buckets[_bucket(outline)].append(own)
        return None


def _outline(colour: np.ndarray, signature: np.ndarray) -> np.ndarray:
    """Return the mean colour and five low spatial frequencies, each in units of its tolerance."""
    waves = np.cos(np.pi * np.arange(3)[:, None] * (np.arange(THUMBNAIL) + 0.5) / THUMBNAIL)
    picture = signature.mean(axis=0).reshape(THUMBNAIL, THUMBNAIL)
    layout = (2 * waves @ picture @ waves.T / picture.size)[[0, 0, 1, 1, 2], [1, 2, 0, 1, 0]]
    return np.concatenate([colour / _COLOUR_LEVELS, layout / _LAYOUT_LEVELS])


def _bucket(outline: np.ndarray) -> tuple[int, ...]:
    return tuple(np.round(outline / _BUCKET).astype(int).tolist())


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
