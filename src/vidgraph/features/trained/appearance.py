"""Appearance without a download: the trained detector's backbone, pooled over the picture."""

from collections.abc import Iterator
from pathlib import Path

import torch
from jaxtyping import UInt8
from torch import Tensor

from vidgraph.features.batching import Extractor
from vidgraph.features.regions.faster_rcnn import FasterRCNN
from vidgraph.features.regions.small_backbone import SMALL_FEATURES
from vidgraph.settings.extractors import RegionSettings
from vidgraph.video.sampled import SampledClip


class DetectorAppearance(Extractor):
    def __init__(self, folder: Path, device: torch.device) -> None:
        super().__init__(device, cpu_batch=16)
        self.detector = FasterRCNN(folder, RegionSettings("trained"), device)

    def inputs(self, clip: SampledClip) -> Iterator[Tensor]:
        return (self.detector.prepare(clip.row(row)) for row in range(clip.row_count))

    def forward(self, batch: UInt8[Tensor, "row 3 height width"]) -> dict[str, Tensor]:
        network = self.detector.network
        images = network.preprocess_image([{"image": image} for image in batch])
        maps = network.backbone(images.tensor)[SMALL_FEATURES]
        # An average would drown small objects in their background.
        return {"features": maps.amax(dim=(2, 3))}
