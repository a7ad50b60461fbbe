"""Measures the camera's motion between two frames, by tracking points all over the picture."""

import math

import cv2
import numpy as np

from vidgraph.video.scan.frame import SmallFrame, inside_bars

_CELLS = 7  # A side. One point in each, so that a detailed subject can't outvote the background.
_MIN_CORNER = 2e-5  # The smaller eigenvalue, in OpenCV's units. Noise has less.
_MIN_POINTS = 8
_MIN_SPREAD = 0.4  # Of each side. Points that lie closer together are on one object.
_INLIER_PIXELS = 0.5
_NO_MOTION = np.eye(2, 3)


def motion_between(before: SmallFrame, after: SmallFrame) -> tuple[tuple[float, ...], float]:
    """Return the `camera` and `action` of a step."""
    area = inside_bars(before.grey, after.grey)
    one, other = (np.ascontiguousarray(frame.grey[area]) for frame in (before, after))
    height, width = one.shape
    warp = _background_warp(one, other)
    if warp is None:
        return (math.nan,) * 3, cv2.norm(one, other, cv2.NORM_L1) / one.size
    # Where the earlier frame has no pixels, the later one keeps its own.
    moved = cv2.warpAffine(
        one, warp, (width, height), other.copy(), borderMode=cv2.BORDER_TRANSPARENT
    )
    centre = np.array([width - 1, height - 1]) / 2
    pan, tilt = (centre - warp @ [*centre, 1]) / max(width, height)
    zoom = math.log(math.hypot(*warp[0, :2]))
    return (pan, tilt, zoom), cv2.norm(moved, other, cv2.NORM_L1) / one.size


def _background_warp(one: np.ndarray, other: np.ndarray) -> np.ndarray | None:
    """Return the [2, 3] similarity transform that most points follow, or None if there is none.

    A plain background shows no motion, whatever moves before it.
    """
    points = _corners(one)
    if not _cover(points, one):
        return _NO_MOTION
    tracked, found, _ = cv2.calcOpticalFlowPyrLK(
        one, other, points, None, winSize=(9, 9), maxLevel=3, criteria=(3, 10, 0.02)
    )
    points, tracked = points[found.ravel() == 1], tracked[found.ravel() == 1]
    if len(points) < _MIN_POINTS:
        return None
    warp, inliers = cv2.estimateAffinePartial2D(
        points, tracked, ransacReprojThreshold=_INLIER_PIXELS, maxIters=200
    )
    return warp if warp is not None and _cover(points[inliers.ravel() == 1], one) else None


def _corners(grey: np.ndarray) -> np.ndarray:
    """Return the best point to track in each cell that has one, as [point, 2] of x and y."""
    margin = 3
    strength = cv2.cornerMinEigenVal(grey, 5)[margin:-margin, margin:-margin]
    height, width = (side // _CELLS for side in strength.shape)
    if not height or not width:
        return np.zeros((0, 2), np.float32)
    grid = strength[: height * _CELLS, : width * _CELLS].reshape(_CELLS, height, _CELLS, width)
    cells = grid.swapaxes(1, 2).reshape(_CELLS**2, -1)
    rows, columns = np.divmod(np.arange(_CELLS**2), _CELLS)
    ys, xs = np.divmod(cells.argmax(axis=1), width)
    points = np.stack([columns * width + xs, rows * height + ys], axis=1) + margin
    return points[cells.max(axis=1) >= _MIN_CORNER].astype(np.float32)


def _cover(points: np.ndarray, grey: np.ndarray) -> bool:
    if len(points) < _MIN_POINTS:
        return False
    return bool((np.ptp(points, axis=0) / grey.shape[::-1]).max() >= _MIN_SPREAD)
