"""The score `match`: a caption's cosine with its clip's frames. It needs no references."""

from collections.abc import Sequence
from dataclasses import dataclass

from vidgraph.cache.store import Store
from vidgraph.corpus.types import Clip
from vidgraph.io.files import digest
from vidgraph.metrics.measure import Measure, counted, mean_formula
from vidgraph.metrics.protocols import CorpusProtocol

VECTOR = "vector"  # The array of each entry: a unit vector, [dim].


@dataclass(frozen=True)
class Embeddings:
    frames: Store  # By clip.
    captions: Store  # By the caption's digest.

    def match(self, clips: Sequence[Clip], captions: Sequence[str]) -> Measure:
        """Return the mean cosine over the clips. A clip without a caption scores 0."""
        cosines = [
            self.frames.read(clip.id, VECTOR) @ self.captions.read(digest(caption), VECTOR)
            if caption.strip()
            else 0.0
            for clip, caption in zip(clips, captions, strict=True)
        ]
        return CorpusProtocol(clips).combine(counted(cosines), mean_formula)
