"""A training step of `knn-hast` at the paper's sizes, on random inputs."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from benchmarks.hast_baseline import dense_losses
from benchmarks.measure import Result, Work, count_gflop, race
from vidgraph.models.families import ModelSettings, Recipe
from vidgraph.models.hast import GraphSettings
from vidgraph.models.hast.model import HAST
from vidgraph.models.interface import END, PAD, UNKNOWN, Captions, Clips, Sizes

SIZES = Sizes(vocabulary=4905, appearance=2048, motion=1024, regions=2048, classes=431)
RECIPE = Recipe(
    family="hast",
    model=ModelSettings(word_width=512, dropout=0.5),
    graph=GraphSettings(initial="knn"),
)
FRAMES, REGIONS = 10, 100
ROWS, PADDED_ROWS = 72, 480
WORDS, PADDED_STEPS = 14, 20
# The paper's batch is 240. These keep a run to about a minute.
SEGMENTS = {"cpu": 4, "cuda": 60}
GVD_GFLOP = 165.5  # Counted on GVD's own code, at these sizes.

Losses = Callable[[HAST, Clips, Captions], dict[str, Tensor]]


def _batch(segments: int, rows: int, steps: int, device: torch.device) -> tuple[Clips, Captions]:
    """One caption for each segment, as in ActivityNet. No region is masked."""
    shape = (segments, FRAMES, REGIONS)
    draws = torch.rand(*shape, 3 * REGIONS)
    draws[:, 0, :, :REGIONS] = draws[:, -1, :, 2 * REGIONS :] = -1
    clips = Clips(
        appearance=torch.randn(segments, rows, SIZES.appearance, device=device),
        motion=torch.randn(segments, rows, SIZES.motion, device=device),
        row_counts=torch.full((segments,), ROWS),
        regions=torch.randn(*shape, SIZES.regions, device=device).relu(),
        region_mask=torch.ones(shape, dtype=torch.bool, device=device),
        boxes=torch.rand(*shape, 4, device=device),
        neighbours=draws.topk(RECIPE.graph.neighbours).indices.to(device),
    )
    words = torch.randint(UNKNOWN + 1, SIZES.vocabulary, (segments, steps), device=device)
    words[:, WORDS], words[:, WORDS + 1 :] = END, PAD
    positive = torch.zeros(segments, steps, FRAMES, REGIONS, dtype=torch.bool, device=device)
    classes = torch.zeros_like(words)
    for step in (1, 6, 11):  # Three boxes a segment, each with five regions on it.
        positive[:, step, step % FRAMES, :5], classes[:, step] = True, step
    owners, lengths = torch.arange(segments, device=device), torch.full((segments,), WORDS + 1)
    return clips, Captions(owners, words, lengths, positive, classes)


def _training(losses: Losses, clips: Clips, captions: Captions) -> Work:
    torch.manual_seed(0)
    model = HAST(RECIPE, SIZES).to(captions.words.device)
    optimiser = torch.optim.Adam(model.parameters(), lr=5e-4, fused=True)
    weights = {"words": 1.0} | vars(RECIPE.loss)

    def step() -> float:
        terms = losses(model, clips, captions)
        torch.stack([weights[name] * value for name, value in terms.items()]).sum().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimiser.step()
        optimiser.zero_grad()
        return len(captions.clip)

    return step


def _sides(segments: int, device: torch.device) -> tuple[Work, Work]:
    torch.manual_seed(0)
    return (
        _training(HAST.losses, *_batch(segments, ROWS, WORDS + 1, device)),
        _training(dense_losses, *_batch(segments, PADDED_ROWS, PADDED_STEPS, device)),
    )


def train(device: torch.device) -> Result:
    segments = SEGMENTS.get(device.type, SEGMENTS["cpu"])
    result = race("segments/s", *_sides(segments, device), device)
    return replace(result, notes={"batch": segments})


def gflop(device: torch.device) -> Result:
    ours, dense = map(count_gflop, _sides(1, device))
    return Result("GFLOP/segment", ours, GVD_GFLOP, GVD_GFLOP / ours, notes={"dense_gflop": dense})


CASES = {"hast-train": train, "hast-gflop": gflop}
