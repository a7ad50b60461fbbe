"""Finds where shots change, with FFmpeg's scene filter, and makes scenes of them."""

import math
from bisect import bisect, insort
from collections.abc import Iterable
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import av
import numpy as np
from av.filter import Graph
from av.video.reformatter import VideoReformatter

from vidgraph.video.index import VideoIndex
from vidgraph.video.picture_files import decode_pictures, is_pictures
from vidgraph.video.pictures import shown_frames

# FFmpeg's score, from 0 to 1, is how much more a frame changed than the one before it.
CUT_SCORE = 0.3
SHORTEST_SECONDS = 1.0  # Less is too short to read a caption in.
_WIDTH, _HEIGHT = 96, 54
Cut = tuple[float, float]  # Its time, and how much the pixels change.


def find_cuts(path: Path, index: VideoIndex) -> list[Cut]:
    """In one pass, holding two small frames. A job for a `DecoderProcess`."""
    graph, shrink, tick = Graph(), VideoReformatter(), Fraction(1)
    source = graph.add_buffer(None, _WIDTH, _HEIGHT, av.VideoFormat("rgb24"), time_base=tick)
    select = graph.add("select", expr=f"gt(scene,{CUT_SCORE})")
    graph.link_nodes(source, select, graph.add("buffersink")).configure()
    frames: Iterable[tuple[av.VideoFrame, int]] = shown_frames(path, index)
    if is_pictures(path):
        count = len(index.times)
        frames = zip(decode_pictures(path, range(count)), range(1, count + 1), strict=True)
    cuts, number = [], 0
    before: np.ndarray = np.zeros(1, np.uint8)
    for frame, following in frames:
        pixels = shrink.reformat(frame, _WIDTH, _HEIGHT, "rgb24", interpolation="AREA").to_ndarray()
        small = av.VideoFrame.from_ndarray(pixels, "rgb24")  # Apart from the decoder's own.
        small.pts, small.time_base = number, tick
        graph.push(small)
        try:
            graph.pull()
        except BlockingIOError:  # The filter dropped it.
            pass
        else:
            change = float(np.abs(pixels.astype(np.int16) - before).mean())
            cuts.append((float(index.times[min(number, len(index.times) - 1)]), change))
        number, before = following, pixels.copy()
    return cuts


def scene_boundaries(cuts: Iterable[Cut], start: float, end: float, longest: float) -> list[float]:
    """The times at which one scene gives way to the next.

    Of cuts that lie too close together, the sharper stays. A long shot is cut into equal parts.
    """
    kept = [start, end]
    for time, _ in sorted(cuts, key=lambda cut: -cut[1]):
        place = bisect(kept, time, 1, len(kept) - 1)
        if min(time - kept[place - 1], kept[place] - time) >= SHORTEST_SECONDS:
            insort(kept, time)
    return [time for shot in pairwise(kept) for time in equal_parts(*shot, longest)[:-1]][1:]


def equal_parts(start: float, end: float, longest: float) -> list[float]:
    """Their boundaries, with `start` and `end`. So the last part is no sliver."""
    count = max(math.ceil(round((end - start) / longest, 6)), 1)
    return list(np.linspace(start, end, count + 1).tolist())
