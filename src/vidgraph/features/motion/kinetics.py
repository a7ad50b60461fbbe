"""Motion from pytorchvideo's hub models, which were trained on Kinetics-400."""

from collections.abc import Iterator
from pathlib import Path

import torch
from jaxtyping import UInt8
from pytorchvideo.models import hub
from pytorchvideo.models.net import Net
from torch import Tensor, nn

from vidgraph.features.batching import Extractor
from vidgraph.features.checkpoints import (
    check_weights,
    read_checkpoint,
    restore,
    save_network,
    without,
)
from vidgraph.features.motion import HUB_MODELS, KINETICS, SLOWFAST_RATIO, kinetics_window
from vidgraph.features.motion.cropping import cropped_windows, normalised
from vidgraph.features.network_folder import read_recipe
from vidgraph.settings.extractors import MotionSettings
from vidgraph.video.sampled import SampledClip

MEAN, DEVIATION = (0.45,) * 3, (0.225,) * 3


def make_folder(settings: MotionSettings, folder: Path) -> None:
    kinetics_window(settings)  # Refuses an unknown name.
    source = settings.weights or KINETICS + HUB_MODELS[settings.model][0]
    network = _build(settings.model)
    # Without its classifier, a checkpoint that was tuned on other classes fits too.
    weights = without(read_checkpoint(source), (f"blocks.{len(network.blocks) - 1}.proj.",))
    check_weights(network, weights, source)
    save_network(weights, folder, "pytorchvideo", model=settings.model)


def _build(name: str) -> Net:
    return remove_classifier(getattr(hub, name)(pretrained=False))


class KineticsMotion(Extractor):
    def __init__(self, folder: Path, settings: MotionSettings, device: torch.device) -> None:
        super().__init__(device, cpu_batch=1)
        name = read_recipe(folder)["model"]
        self.settings, self.two_pathways = settings, name.startswith("slowfast")
        network = _build(name)
        restore(network, folder)
        self.network = network.to(device, memory_format=torch.channels_last_3d)

    def inputs(self, clip: SampledClip) -> Iterator[Tensor]:
        return cropped_windows(clip, self.settings)

    def forward(self, batch: UInt8[Tensor, "step time side side 3"]) -> dict[str, Tensor]:
        windows = normalised(batch, MEAN, DEVIATION).permute(0, 4, 1, 2, 3)
        if not self.two_pathways:
            return {"features": self.network(windows)}
        frames = windows.shape[2]
        slow = torch.linspace(0, frames - 1, frames // SLOWFAST_RATIO).long().to(self.device)
        return {"features": self.network([windows[:, :, slow], windows])}


def remove_classifier(network: Net) -> Net:
    head = network.blocks[-1]
    head.proj = head.activation = None
    # The heads' pools cover exactly the trained input. These are the same there, and fit any other.
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.AvgPool3d):
                setattr(parent, name, nn.AdaptiveAvgPool3d(1))
    return network.eval()
