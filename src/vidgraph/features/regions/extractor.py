"""What every detector offers: a fixed number of regions for each picture, best first."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from vidgraph.features.batching import Extractor
from vidgraph.io.store import Arrays
from vidgraph.video.sampled import SampledClip

PADDING_SCORE = -1.0


class RegionExtractor(Extractor):
    def __init__(self, device: torch.device, cpu_batch: int, count: int, background: int) -> None:
        super().__init__(device, cpu_batch)
        self.count, self.background = count, background

    @abstractmethod
    def prepare(self, image: np.ndarray) -> Tensor:
        """A uint8 RGB picture [height, width, 3] as the network takes it."""

    def inputs(self, clip: SampledClip) -> Iterator[Tensor]:
        return (self.prepare(clip.frame(frame)) for frame in range(clip.frame_count))

    def detect(self, images: Iterable[np.ndarray]) -> Arrays:
        """`features`, `boxes`, `classes` and `scores` as in a store, for pictures of any sizes."""
        return self.run(map(self.prepare, images))

    def extract(self, clip: SampledClip, inputs: Iterable[Tensor] | None = None) -> Arrays:
        place = {"size": np.array(clip.size, np.float32), "times": np.array(clip.times, np.float32)}
        return super().extract(clip, inputs) | place

    def best(
        self,
        features: Float[Tensor, "found dim"],
        boxes: Float[Tensor, "found 4"],
        classes: Int[Tensor, " found"],
        scores: Float[Tensor, " found"],
    ) -> dict[str, Tensor]:
        """Exactly `count` of one picture's regions. Boxes are corners, as shares of the picture."""
        order = scores.argsort(descending=True, stable=True)[: self.count]

        def padded(values: Tensor, filler: float) -> Tensor:
            padding = values.new_full((self.count - len(order), *values.shape[1:]), filler)
            return torch.cat([values[order], padding])

        return {
            "features": padded(features.float(), 0),
            "boxes": padded(boxes.float().clamp(0, 1), 0),
            "classes": padded(classes.to(torch.int16), self.background),
            "scores": padded(scores.float(), PADDING_SCORE),
        }


def stacked(pictures: list[dict[str, Tensor]]) -> dict[str, Tensor]:
    return {name: torch.stack([picture[name] for picture in pictures]) for name in pictures[0]}
