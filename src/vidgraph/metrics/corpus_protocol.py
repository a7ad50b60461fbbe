"""The `corpus` protocol: one caption a clip against all of its references, as COCO scores."""

from collections.abc import Sequence

import numpy as np

from vidgraph.metrics.cider import CiderReferences
from vidgraph.metrics.measure import (
    Formula,
    Measure,
    Pair,
    Unavailable,
    counted,
    mean_formula,
    numbered,
    summed,
)


class CorpusProtocol:
    """Scores any number of systems on the same clips."""

    name = "corpus"

    def __init__(self, references: Sequence[Sequence[str]], videos: Sequence[str]) -> None:
        self._references = [tuple(sentences) for sentences in references]
        self._videos = numbered(videos)
        self._video_of_clip = np.array([self._videos[video] for video in videos])
        self._cider: CiderReferences | None = None
        self._known_cider: dict[tuple[int, str], float] = {}

    def pairs(self, captions: Sequence[str]) -> list[Pair]:
        return list(zip(captions, self._references, strict=True))

    def combine(self, statistics: np.ndarray, formula: Formula) -> Measure:
        return Measure(summed(statistics, self._video_of_clip, len(self._videos)), formula)

    def cider(self, pairs: Sequence[Pair]) -> Measure | Unavailable:
        if len(pairs) < 2:
            return Unavailable("CIDEr needs two clips or more: it weighs words by their rarity")
        return self.combine(counted(self.clip_cider(pairs)), mean_formula)

    def clip_cider(self, pairs: Sequence[Pair]) -> list[float]:
        """The CIDEr of each of the tokenized `pairs`, as a fraction."""
        self._cider = self._cider or CiderReferences([references for _, references in pairs])
        candidates = [(clip, caption) for clip, (caption, _) in enumerate(pairs)]
        new = [candidate for candidate in candidates if candidate not in self._known_cider]
        self._known_cider.update(zip(new, self._cider.scores(new), strict=True))
        return [self._known_cider[candidate] for candidate in candidates]
