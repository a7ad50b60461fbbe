"""Small training runs for the objectives' tests. As a program, it is one process of two."""

import sys
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from unittest import mock

import torch
from safetensors.torch import save_file
from torch import nn

from tests.models.dlsg.tiny import SIZES, take, tiny_captions, tiny_clips, tiny_model
from vidgraph.models.families import Recipe
from vidgraph.models.interface import Captioner
from vidgraph.models.settings import TrainSettings
from vidgraph.settings.config import ComputeSettings
from vidgraph.training import adversarial
from vidgraph.training.batches import MicroBatch
from vidgraph.training.objectives import build_objective

CPU = torch.device("cpu")
STEPS = 3
# For each step and process, the captions of each part. None is a filler.
DEALS = [
    ([[0, 3]], [[1, 2, 4]]),
    ([[1], [0, 2]], [[3, 4]]),
    ([[0, 1, 2, 3, 4]], [None]),
]


class Grounder(Captioner):
    """Its sums are easy to work out, and `boxed` is only used where a caption has a box."""

    def __init__(self):
        super().__init__(Recipe(family="grounder", train=TrainSettings(clip_norm=0.1)), SIZES)
        self.plain, self.boxed, self.idle = (
            nn.Parameter(torch.tensor([value], dtype=torch.float64)) for value in (2.0, 3.0, 5.0)
        )

    def losses(self, clips, captions, teacher=1.0):
        sums = {"words": (self.plain * captions.words).sum()}
        if regions := captions.positive.sum():
            for power, name in enumerate(("region_attention", "frame_attention", "classification")):
                sums[name] = self.boxed.sum() ** (power + 1) * regions
        return sums

    def describe(self, clips, decode, explain=False):
        raise NotImplementedError


MODELS = {
    "lsg": tiny_model,
    "d-lsg": lambda: tiny_model(critic={"enabled": True}),
    "grounder": Grounder,
}


def part_of(rows):
    """Caption 0 has two annotated words, with three regions between them."""
    positive = torch.zeros(5, 7, 2, 3, dtype=torch.bool)
    positive[0, 1, 0, :2] = positive[0, 3, 1, 0] = True
    captions = replace(tiny_captions(), positive=positive)
    return MicroBatch(tiny_clips(), take(captions, rows or [0]), filler=rows is None)


def blend_by_content(captions):
    """In place of the random draw, so that a caption has the same Ĉ in any process."""
    return captions.words.sum(dim=1) % 8 / 8


def weights_of(objective):
    networks = {"captioner": objective.model, "critic": getattr(objective, "critic", nn.Module())}
    return nn.ModuleDict(networks).state_dict()


def train(name, deals):
    """The weights at the end, and every step's losses."""
    objective = build_objective(MODELS[name](), CPU, STEPS, ComputeSettings())
    losses = {}
    with mock.patch.object(adversarial, "draw_blend", blend_by_content):
        for step, deal in enumerate(deals):
            means = objective.step([part_of(rows) for rows in deal], 0, step)
            losses |= {f"{step}/{key}": value.clone() for key, value in means.items()}
    return weights_of(objective) | losses


if __name__ == "__main__":
    folder, rank = Path(sys.argv[1]), int(sys.argv[2])
    torch.distributed.init_process_group(
        "gloo", (folder / "meeting").as_uri(), timedelta(minutes=2), world_size=2, rank=rank
    )
    for name in MODELS:
        save_file(train(name, [deal[rank] for deal in DEALS]), folder / f"{name}-{rank}")
    torch.distributed.destroy_process_group()
