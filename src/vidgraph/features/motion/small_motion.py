"""Motion from the small network that a run trains on its own actions."""

from collections.abc import Iterator
from pathlib import Path

import torch
from jaxtyping import Float
from torch import Tensor

from vidgraph.features.batching import Extractor
from vidgraph.features.motion.classifier import remove_classifier
from vidgraph.features.motion.small_network import load_small_network, small_network_input
from vidgraph.features.motion_runs import input_of
from vidgraph.settings.extractors import MotionSettings
from vidgraph.video.sampled import SampledClip


class SmallMotion(Extractor):
    def __init__(self, folder: Path, settings: MotionSettings, device: torch.device) -> None:
        super().__init__(device, cpu_batch=16)
        self.side = input_of(settings).side
        self.network = remove_classifier(load_small_network(folder)).to(device)

    def inputs(self, clip: SampledClip) -> Iterator[Tensor]:
        return (small_network_input(clip.run(row), self.side) for row in range(clip.row_count))

    def forward(self, batch: Float[Tensor, "row 3 time side side"]) -> dict[str, Tensor]:
        return {"features": self.network(batch)}
