"""Where an annotated box lies among a clip's sampled frames, and how well others cover it."""

from collections.abc import Sequence

import numpy as np

from vidgraph.corpus.types import Box, Clip, Corpus
from vidgraph.errors import VidgraphError

HIT_OVERLAP = 0.5  # A box is found by one whose overlap with it is strictly above this.


def box_frame(box: Box, clip: Clip, times: np.ndarray | Sequence[float]) -> int:
    """The sampled frame that a box is on: the one that it names, or the nearest in time."""
    if box.frame is None:
        if box.time is None:
            raise VidgraphError(f'Clip "{clip.id}" has a box on no frame. Give the box a time.')
        return int(np.abs(np.asarray(times, dtype=float) - box.time).argmin())
    if not 0 <= box.frame < len(times):
        raise VidgraphError(
            f'Clip "{clip.id}" has a box on frame {box.frame}, counting from 0, but only '
            f"{len(times)} frames are sampled.\n"
            "Set `frames` to the number of frames that the annotations count in."
        )
    return box.frame


def corpus_size(corpus: Corpus, size: np.ndarray | Sequence[float]) -> tuple[float, float]:
    """A displayed frame's width and height, in the coordinates of the corpus's boxes."""
    width, height = float(size[0]), float(size[1])
    if corpus.box_width is None:
        return width, height
    return float(corpus.box_width), height * corpus.box_width / width


def overlaps(boxes: np.ndarray, box: np.ndarray | Sequence[float]) -> np.ndarray:
    """The IoU of `boxes` [..., 4] with `box` [4], all as x1, y1, x2, y2 in pixels.

    As in the ActivityNet-Entities scorer, a box includes its last row and column, and a box of
    one pixel (which is how padding looks) overlaps nothing.
    """
    ours, theirs = np.asarray(boxes, dtype=float), np.asarray(box, dtype=float)

    def area(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return (high - low + 1).clip(min=0).prod(axis=-1)

    def is_point(corners: np.ndarray) -> np.ndarray:
        return (corners[..., :2] == corners[..., 2:]).all(axis=-1)

    low, high = np.maximum(ours, theirs)[..., :2], np.minimum(ours, theirs)[..., 2:]
    shared = area(low, high)
    union = area(ours[..., :2], ours[..., 2:]) + area(theirs[..., :2], theirs[..., 2:]) - shared
    return np.where(is_point(ours) | is_point(theirs), 0.0, shared / np.maximum(union, 1e-9))
