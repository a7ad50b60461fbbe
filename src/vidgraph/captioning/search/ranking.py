"""Ranks the moments of many videos by how well they match a query."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from vidgraph.captioning.search.index import Embedded
from vidgraph.captioning.search.words import WordMatcher
from vidgraph.predictions import Prediction

# What a caption with all of the query's words adds to a score. One with half adds a quarter of it.
_CAPTION_WEIGHT = 0.15
_SLIVER_SECONDS = 0.5  # A segment and a moment that overlap by less only touch.
_NEAR_SECONDS = 5.0  # Two hits in a video are at least this far apart.
_PROMINENCE = 0.02  # Between two hits, the score falls at least this far below both.
_Candidate = tuple[float, float, int, str]  # Start, end, moment and caption.


class Ranked(NamedTuple):
    video: int  # Its place among the ranker's videos.
    start: float
    end: float
    score: float
    caption: str | None


class Ranker:
    """A *candidate* is a moment or, in a captioned video, the part of one that is in a segment.

    `segments` has each video's, if it has any. One with an empty caption is never found.
    """

    def __init__(self, embedded: Embedded, segments: Sequence[Sequence[Prediction]]) -> None:
        self._embedded = embedded
        edges, rows = [0, *embedded.counts.cumsum().tolist()], list[_Candidate]()
        for (first, last), own in zip(pairwise(edges), segments, strict=True):
            rows += _candidates(embedded.spans, range(first, last), own) if own else ()
        whole = np.flatnonzero(np.repeat([not own for own in segments], embedded.counts))
        moments = np.concatenate([whole, np.array([row[2] for row in rows], np.int64)])
        parts = np.reshape([row[:2] for row in rows], (-1, 2))
        captions = np.array([""] * len(whole) + [row[3] for row in rows], np.object_)
        order = moments.argsort(kind="stable")  # By video, and then by time.
        self._spans = np.concatenate([embedded.spans[whole], parts])[order]
        self._moments, self._captions = moments[order], captions[order].tolist()
        self._edges = self._moments.searchsorted(edges).tolist()  # Of each video's candidates.
        self._words = WordMatcher(self._captions)

    def ranked(self, query: str, vector: np.ndarray) -> Iterator[Ranked]:
        """Yield the peaks of each video's scores, best first. `vector` embeds the query."""
        fits = self._embedded.cosines(vector) - self._embedded.biases
        scores = fits[self._moments] + _CAPTION_WEIGHT * self._words.shares(query) ** 2
        hidden = np.zeros(len(scores), bool)
        for place in np.argsort(-scores, kind="stable").tolist():
            if not hidden[place]:
                video = bisect_right(self._edges, place) - 1
                own = slice(*self._edges[video : video + 2])
                hidden[own] |= _around_peak(scores[own], self._spans[own], place - own.start)
                start, end = self._spans[place].tolist()
                yield Ranked(video, start, end, float(scores[place]), self._captions[place] or None)


def _candidates(
    spans: np.ndarray, moments: range, segments: Sequence[Prediction]
) -> list[_Candidate]:
    """Return a captioned video's candidates, by time."""
    starts, ends = spans[moments.start : moments.stop].T.tolist()
    found, covered = [], set()
    for segment in segments:
        for place in range(bisect_right(ends, segment.start), bisect_left(starts, segment.end)):
            start, end = max(starts[place], segment.start), min(ends[place], segment.end)
            shortest = min(ends[place] - starts[place], segment.end - segment.start)
            if end - start >= min(_SLIVER_SECONDS, shortest / 2):
                covered.add(moments[place])
                if segment.caption:
                    found.append((start, end, moments[place], segment.caption))
    found += [
        (*one, "") for one in zip(starts, ends, moments, strict=True) if one[2] not in covered
    ]
    return sorted(found)


def _around_peak(scores: np.ndarray, spans: np.ndarray, peak: int) -> np.ndarray:
    """Return which of a video's candidates are near the peak, or on its slopes."""
    start, end = spans[peak]
    around = (spans[:, 1] > start - _NEAR_SECONDS) & (spans[:, 0] < end + _NEAR_SECONDS)
    for way in (slice(peak, None), slice(peak, None, -1)):
        rises = scores[way] - np.minimum.accumulate(scores[way]) >= _PROMINENCE
        around[way] |= ~np.logical_or.accumulate(rises)
    return around
