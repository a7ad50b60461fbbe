"""The sampled frames that have boxes on them: what a detector trains on."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from vidgraph.corpus.boxes import box_frame, corpus_size
from vidgraph.corpus.types import Box, Corpus
from vidgraph.io.store import Store


@dataclass(frozen=True)
class BoxedFrame:
    clip: str
    frame: int
    aspect: float  # Width over height.
    boxes: Float[np.ndarray, "box 4"]  # x1, y1, x2, y2 in 0 to 1.
    classes: tuple[str, ...]
    attributes: tuple[tuple[str, ...], ...]


def boxed_frames(corpus: Corpus, split: str, frames: Store) -> list[BoxedFrame]:
    """From each clip's objects, or else from the boxes of its captions."""
    found = []
    for clip in corpus.split(split):
        boxes = clip.objects or [box for caption in clip.captions for box in caption.boxes]
        if not boxes or clip.id not in frames:
            continue
        times = frames.read(clip.id, "times")
        width, height = corpus_size(corpus, frames.read(clip.id, "size"))
        # By its corners, since several captions may name one box.
        by_frame: dict[int, dict[tuple[float, ...], Box]] = defaultdict(dict)
        for box in boxes:
            x1, y1, x2, y2 = corners = np.clip(np.divide(box.xyxy, [width, height] * 2), 0, 1)
            if x1 < x2 and y1 < y2:
                by_frame[box_frame(box, clip, times)].setdefault(tuple(corners), box)
        for frame, seen in sorted(by_frame.items()):
            classes = tuple(box.classes[0] for box in seen.values())
            attributes = tuple(box.attributes for box in seen.values())
            places = np.array(list(seen), np.float32)
            found.append(BoxedFrame(clip.id, frame, width / height, places, classes, attributes))
    return found
