"""Works out which frames of a video a clip shows, and when."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from vidgraph.captioning.export.options import ClipFormat
from vidgraph.video.index import Span, VideoIndex

ROUNDING = 0.00051  # Seconds. A segment's times are stored in milliseconds.
_VARIABLE_TICK = Fraction(1, 90_000)
_MAX_JITTER = 0.0011  # Seconds. Matroska's timestamps are in milliseconds too.
_HELD_SECONDS = 0.25  # A frame that stays this long into a clip belongs to it, as a slide does.


@dataclass(frozen=True, eq=False)
class Timing:
    start: float  # Seconds into the video.
    numbers: np.ndarray  # [frame], the source's frame that each of the clip's shows. Ascending.
    ticks: np.ndarray  # [frame + 1], when each appears in the clip, and when the last one goes.
    tick: Fraction  # In seconds.

    @property
    def is_steady(self) -> bool:
        return self.tick != _VARIABLE_TICK


def clip_timing(index: VideoIndex, rate: Fraction | None, span: Span, form: ClipFormat) -> Timing:
    """Time the frames that start in the span. `rate` is the frame rate that the video states."""
    numbers, edges = _frames_in(index, span)
    start, longest = float(edges[0]), (form.max_seconds or math.inf) + ROUNDING
    edges = edges - start
    if form.fps:
        count = max(int(min(round(edges[-1] * form.fps), longest * form.fps)), 1)
        middles = (np.arange(count) + 0.5) / float(form.fps)
        shown = numbers[edges[1:-1].searchsorted(middles, side="right")]
        return Timing(start, shown, np.arange(count + 1), 1 / form.fps)
    counted = np.arange(len(edges))
    if rate and _is_steady(edges - counted / float(rate), rate):
        count = max(int(min(len(numbers), longest * rate)), 1)
        return Timing(start, numbers[:count], counted[: count + 1], 1 / rate)
    ticks = np.round(edges.clip(0, form.max_seconds) / float(_VARIABLE_TICK)).astype(np.int64)
    lasting = np.diff(ticks) > 0
    return Timing(start, numbers[lasting], np.unique(ticks), _VARIABLE_TICK)


def _is_steady(delays: np.ndarray, rate: Fraction) -> bool:
    """Judge the [frame + 1] delays behind the rate. Files state their last frame's stay loosely."""
    return bool(np.abs(delays[:-1]).max() <= _MAX_JITTER and abs(delays[-1] * rate) < 0.5)


def _frames_in(index: VideoIndex, span: Span) -> tuple[np.ndarray, np.ndarray]:
    """Return the frames' numbers, and the [frame + 1] times at which they come and go."""
    times = np.append(index.times, index.duration)
    first, last = index.times.searchsorted([span.start - ROUNDING, span.end - ROUNDING]).tolist()
    start = times[first]
    if first and (first == last or start - span.start > _HELD_SECONDS):
        first, start = first - 1, span.start
    last = max(last, first + 1)
    end = span.end if times[last] - span.end > _HELD_SECONDS else times[last]
    return np.arange(first, last), np.array(
        [start, *times[first + 1 : last], max(end, start + ROUNDING)]
    )
