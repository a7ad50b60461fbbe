"""Motion from an I3D that is inflated from a timm ResNet and not trained further.

Inflation (Carreira and Zisserman, 2017) repeats a 2D kernel k times along time and divides by k.
That equals the 2D convolution of a running mean over k frames, which costs a k-th as much, so that
is how it runs here. The layers inflated are those of pytorchvideo's `i3d_r50`.
"""

from itertools import cycle
from pathlib import Path
from typing import Any

import torch
from jaxtyping import Float, UInt8
from timm.models import ResNet
from torch import Tensor, nn

from vidgraph.errors import VidgraphError
from vidgraph.features.motion.cropping import CroppedMotion, normalised
from vidgraph.features.timm_encoder import copy_timm_model, load_timm_model
from vidgraph.settings.extractors import MotionSettings

STEM_SPAN = 5
STAGE_SPANS = ((3,), (3, 1), (3, 1), (1, 3))  # Of each block's first convolution, in turn.


def make_folder(settings: MotionSettings, folder: Path) -> None:
    if type(copy_timm_model(settings.model, settings.weights, folder)) is not ResNet:
        raise VidgraphError(
            f"{settings.model} is not a ResNet, so it can't be inflated. "
            "Set `motion.model` to one such as resnet50.a1_in1k."
        )


class RunningMean(nn.Module):
    """Over `span` frames. The end frames repeat, so a still clip stays what it was."""

    weights: Float[Tensor, "time time"]

    def __init__(self, frames: int, span: int) -> None:
        super().__init__()
        window = torch.arange(frames)[:, None] + torch.arange(span) - span // 2
        counts = nn.functional.one_hot(window.clamp(0, frames - 1), frames).sum(dim=1)
        self.register_buffer("weights", counts / span)

    def forward(self, maps: Float[Tensor, "step*time channel h w"]) -> Tensor:
        pixels = maps.permute(0, 2, 3, 1)  # The order in memory, so that nothing is copied.
        mixed = self.weights @ pixels.reshape(-1, len(self.weights), pixels[0].numel())
        return mixed.view(pixels.shape).permute(0, 3, 1, 2)


class PairMaximum(nn.Module):
    """Halves the frames, as I3D does after its first stage."""

    def __init__(self, frames: int) -> None:
        super().__init__()
        self.frames = frames

    def forward(self, maps: Float[Tensor, "step*time channel h w"]) -> Tensor:
        windows = maps.unflatten(0, (-1, self.frames))
        return windows[:, :-1:2].maximum(windows[:, 1::2]).flatten(0, 1)


def inflate(resnet: ResNet, frames: int) -> None:
    resnet.conv1 = nn.Sequential(RunningMean(frames, STEM_SPAN), resnet.conv1)
    stages: list[Any] = [resnet.layer1, resnet.layer2, resnet.layer3, resnet.layer4]
    for stage, spans in zip(stages, STAGE_SPANS, strict=True):
        for block, span in zip(stage, cycle(spans)):
            if span > 1:
                block.conv1 = nn.Sequential(RunningMean(frames, span), block.conv1)
        if stage is stages[0]:
            stage.append(PairMaximum(frames))
            frames //= 2


class InflatedMotion(CroppedMotion):
    def __init__(self, folder: Path, settings: MotionSettings, device: torch.device) -> None:
        super().__init__(settings, device, cpu_batch=2)
        network, self.picture = load_timm_model(folder)
        assert isinstance(network, ResNet)
        inflate(network, self.window.frames)
        self.network = network.to(device)

    def forward(self, batch: UInt8[Tensor, "step time side side 3"]) -> dict[str, Tensor]:
        frames = normalised(batch.flatten(0, 1), self.picture["mean"], self.picture["std"])
        features = self.network(frames.permute(0, 3, 1, 2))
        return {"features": features.unflatten(0, (len(batch), -1)).mean(dim=1)}
