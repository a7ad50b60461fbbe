"""Motion from pytorchvideo's hub models, which were trained on Kinetics-400."""

from collections.abc import Iterator
from pathlib import Path

import torch
from jaxtyping import UInt8
from pytorchvideo.models import hub
from pytorchvideo.models.net import Net
from torch import Tensor

from vidgraph.features.batching import Extractor
from vidgraph.features.motion.classifier import remove_classifier
from vidgraph.features.motion.cropped_runs import cropped_runs, normalised
from vidgraph.features.motion_runs import HUB_MODELS, KINETICS, SLOWFAST_RATIO, input_of
from vidgraph.features.network_folder import read_recipe, write_recipe
from vidgraph.features.weights.checkpoints import read_checkpoint
from vidgraph.features.weights.tensors import check_weights, load_weights, save_weights, without
from vidgraph.settings.extractors import MotionSettings
from vidgraph.video.sampled import SampledClip

MEAN, DEVIATION = (0.45,) * 3, (0.225,) * 3


def make_folder(settings: MotionSettings, folder: Path) -> None:
    input_of(settings)  # Refuses an unknown name.
    source = settings.weights or KINETICS + HUB_MODELS[settings.model][0]
    network = _build(settings.model)
    # Without its classifier, a checkpoint that was tuned on other classes fits too.
    weights = without(read_checkpoint(source), (f"blocks.{len(network.blocks) - 1}.proj.",))
    check_weights(network, weights, source)
    save_weights(weights, folder)
    write_recipe(folder, "pytorchvideo", model=settings.model)


def _build(name: str) -> Net:
    return remove_classifier(getattr(hub, name)(pretrained=False))


class KineticsMotion(Extractor):
    def __init__(self, folder: Path, settings: MotionSettings, device: torch.device) -> None:
        super().__init__(device, cpu_batch=1)
        name = read_recipe(folder)["model"]
        self.settings, self.two_pathways = settings, name.startswith("slowfast")
        network = _build(name)
        load_weights(network, folder)
        self.network = network.to(device, memory_format=torch.channels_last_3d)

    def inputs(self, clip: SampledClip) -> Iterator[Tensor]:
        return cropped_runs(clip, self.settings)

    def forward(self, batch: UInt8[Tensor, "row time side side 3"]) -> dict[str, Tensor]:
        runs = normalised(batch, MEAN, DEVIATION).permute(0, 4, 1, 2, 3)
        if not self.two_pathways:
            return {"features": self.network(runs)}
        frames = runs.shape[2]
        slow = torch.linspace(0, frames - 1, frames // SLOWFAST_RATIO).long().to(self.device)
        return {"features": self.network([runs[:, :, slow], runs])}
