"""Finds gradual transitions: stretches in which a picture turns straight into an unlike one.

In a dissolve or a fade, each frame is a blend of the two ends. In a wipe, or a dissolve that goes
patch by patch, each pixel at least stays between its two ends. Motion does neither.
"""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from vidgraph.video.scan.frame import Area, SmallFrame, inside_bars

_HELD = 26  # Steps, so about 3 s. A longer dissolve is found in overlapping pieces.
_LONGEST_SECONDS = 3.5
_MIN_CHANGE = 10.0  # Between the two ends, as a root mean square of levels.
_MAX_JUMP = 0.7  # Of that change, in one step.
# The ends' correlation is higher where only the light changes, or something grows.
_MAX_BLEND_LIKENESS, _MAX_WIPE_LIKENESS = 0.5, 0.4
# A glare that spreads, as of a fire, moves all pixels one way and keeps part of the picture.
_MAX_ONE_WAY_LIKENESS, _ONE_WAY_SHARE = 0.25, 0.99
_MAX_BLEND_TRAVEL, _MAX_WIPE_TRAVEL = 0.25, 0.1  # Of the camera. A pan across an edge is neither.
_MAX_RESIDUAL, _MAX_FADE_RESIDUAL = 0.4, 0.3
# An even blend has half of its ends' detail, and a moving picture all of it. The limit for that
# share is `_MAX_DOUBT` less the residual, and never over `_MAX_DETAIL`.
_MAX_DETAIL, _MAX_DOUBT = 0.8, 1.1
_MAX_DETOUR = 0.15
_WIPED_SHARE, _WIPED_LEVELS = 0.7, 16  # A wipe changes this share of the pixels by this much.
_FAINT = 0.08  # A transition starts and ends at this share of the way.
_STALL_SECONDS, _STALL_SHARE = 0.75, 0.03  # In that time, it goes at least this share further.


class _Stretch(NamedTuple):
    frames: list[SmallFrame]
    progress: np.ndarray  # [frame], the share of the way from the first to the last.
    # As shares of the change between those two, at the worst frame:
    residual: float  # What a blend of them leaves unexplained.
    detour: float  # How far pixels stray from between them.


class DissolveFinder:
    """Takes a video's steps in order."""

    def __init__(self) -> None:
        self._frames: deque[SmallFrame] = deque(maxlen=_HELD)
        # [2, step, step], the mean absolute and mean squared differences of the held steps.
        self._distances = np.zeros((2, 0, 0))
        self._found: list[tuple[float, float]] = []

    def add(self, frame: SmallFrame) -> None:
        kept = self._distances[:, 1 - _HELD :, 1 - _HELD :]
        self._frames.append(frame)
        self._distances = np.zeros((2, len(self._frames), len(self._frames)))
        self._distances[:, :-1, :-1] = kept
        for distances, norm in zip(self._distances, (cv2.NORM_L1, cv2.NORM_L2SQR), strict=True):
            sums = [cv2.norm(frame.coarse, other.coarse, norm) for other in self._frames]
            distances[-1] = distances[:, -1] = np.array(sums) / frame.coarse.size
        if stretch := next(filter(_is_transition, self._straight_stretches()), None):
            self._keep(stretch)

    def spans(self) -> np.ndarray:
        """Return the start and end of each transition, as [transition, 2]."""
        return np.array(self._found).reshape(-1, 2)

    def _straight_stretches(self) -> Iterator[_Stretch]:
        """Yield the longest and shortest of each kind that end at the latest step."""
        absolute, squares = self._distances  # Rows are first steps, and columns the steps between.
        if squares[-1].max() < _MIN_CHANGE**2:
            return
        frames, later = list(self._frames), ~np.tri(len(squares), dtype=bool)
        whole = np.maximum(squares[:, -1:], 1e-6)
        progress = later * (squares + whole - squares[-1]) / (2 * whole)
        residual = (later * (squares / whole - progress**2)).max(axis=1) ** 0.5
        detour = (later * (absolute + absolute[-1])).max(axis=1) / (absolute[-1] + 1e-6) - 1
        gradual = (np.abs(np.diff(progress)).max(axis=1) <= _MAX_JUMP) & (
            whole[:, 0] >= _MIN_CHANGE**2
        )
        gradual &= [frames[-1].time - frame.time <= _LONGEST_SECONDS for frame in frames]
        # A fade out and the next fade in are two: nothing goes straight through a blank.
        turns = np.diff([frame.blank for frame in frames], append=frames[-1].blank)
        gradual &= np.cumsum(turns[::-1])[::-1] <= 1
        kinds = (residual <= _MAX_RESIDUAL, detour <= _MAX_DETOUR)
        found = [np.flatnonzero(gradual & kind).tolist() for kind in kinds]
        for first in sorted({first for firsts in found for first in firsts[:1] + firsts[-1:]}):
            yield _Stretch(frames[first:], progress[first, first:], residual[first], detour[first])

    def _keep(self, stretch: _Stretch) -> None:
        start = stretch.frames[np.flatnonzero(stretch.progress > _FAINT)[0]].time
        end = stretch.frames[np.flatnonzero(stretch.progress < 1 - _FAINT)[-1] + 1].time
        while self._found and start < self._found[-1][1]:
            earlier = self._found.pop()
            start, end = min(start, earlier[0]), max(end, earlier[1])
        self._found.append((start, end))


def _is_transition(stretch: _Stretch) -> bool:
    if any(frame.starts_shot for frame in stretch.frames[1:]) and _stalls(stretch):
        return False  # It holds a whole shot, between a transition and a cut.
    first, last = stretch.frames[0], stretch.frames[-1]
    area = inside_bars(first.grey, last.grey)
    if first.blank or last.blank:  # It is no fade if something moves into an empty picture.
        return stretch.residual <= _MAX_FADE_RESIDUAL or _is_wipe(stretch, area)
    likeness = cv2.matchTemplate(first.grey[area], last.grey[area], cv2.TM_CCOEFF_NORMED).item()
    if likeness <= _MAX_BLEND_LIKENESS and _is_blend(stretch, area):
        return True
    change = last.grey[area].astype(int) - first.grey[area]
    one_way = max((way * change > -_WIPED_LEVELS / 2).mean() for way in (1, -1)) >= _ONE_WAY_SHARE
    most = _MAX_ONE_WAY_LIKENESS if one_way else _MAX_WIPE_LIKENESS
    return likeness <= most and _is_wipe(stretch, area)


def _stalls(stretch: _Stretch) -> bool:
    """Return whether it rests part of the way."""
    times, progress = np.array([frame.time for frame in stretch.frames]), stretch.progress
    later = times.searchsorted(times + _STALL_SECONDS)
    midway = (progress > _FAINT) & (progress < 1 - _FAINT) & (later < len(times))
    return bool((np.abs(progress[later[midway]] - progress[midway]) < _STALL_SHARE).any())


def _travel(stretch: _Stretch) -> float:
    return np.nansum(np.abs([frame.camera[:2] for frame in stretch.frames[1:]]).max(axis=1))


def _is_blend(stretch: _Stretch, area: Area) -> bool:
    """Return whether the middle frame has the faint detail of a blend."""
    if stretch.residual > _MAX_RESIDUAL or _travel(stretch) > _MAX_BLEND_TRAVEL:
        return False
    half = int(np.abs(stretch.progress - 0.5).argmin())
    first, middle, last = (
        cv2.norm(cv2.Laplacian(stretch.frames[n].grey[area], cv2.CV_16S, ksize=3), cv2.NORM_L2SQR)
        for n in (0, half, -1)
    )
    share, limit = stretch.progress[half], min(_MAX_DETAIL, _MAX_DOUBT - stretch.residual)
    return middle <= limit * ((1 - share) * first + share * last)


def _is_wipe(stretch: _Stretch, area: Area) -> bool:
    first, *later = stretch.frames
    if stretch.detour > _MAX_DETOUR or any(frame.starts_shot for frame in later):
        return False
    if _travel(stretch) > _MAX_WIPE_TRAVEL:
        return False
    change = cv2.absdiff(first.pixels[area], later[-1].pixels[area]).max(axis=2)
    return float((change > _WIPED_LEVELS).mean()) >= _WIPED_SHARE
