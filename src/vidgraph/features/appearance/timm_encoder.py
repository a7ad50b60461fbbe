"""Appearance from any timm model: the pooled features that its classifier read."""

from collections.abc import Iterator
from pathlib import Path

import torch
from jaxtyping import Float
from PIL import Image
from timm.data import create_transform
from torch import Tensor

from vidgraph.features.batching import Extractor
from vidgraph.features.weights.timm_folder import copy_timm_model, load_timm_model
from vidgraph.settings.extractors import AppearanceSettings
from vidgraph.video.sampled import SampledClip


def make_folder(settings: AppearanceSettings, folder: Path) -> None:
    copy_timm_model(settings.model, settings.weights, folder)


class TimmEncoder(Extractor):
    def __init__(self, folder: Path, settings: AppearanceSettings, device: torch.device) -> None:
        super().__init__(device, cpu_batch=4)
        network, picture = load_timm_model(folder)
        self.network = network.to(device)
        self.transform = create_transform(tuple(picture.pop("input_size")), **picture)

    def inputs(self, clip: SampledClip) -> Iterator[Tensor]:
        return (self.transform(Image.fromarray(clip.row(row))) for row in range(clip.row_count))

    def forward(self, batch: Float[Tensor, "row 3 height width"]) -> dict[str, Tensor]:
        return {"features": self.network(batch.contiguous(memory_format=torch.channels_last))}
