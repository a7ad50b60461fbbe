"""D-LSG's training, decoding and operation count, at the paper's sizes on MSVD."""

from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from benchmarks.dlsg_baseline import PlainLSG, PlainTrainer, force_length
from benchmarks.measure import Result, Work, count_gflop, race
from vidgraph.models.dlsg import CriticSettings
from vidgraph.models.dlsg.model import DLSG
from vidgraph.models.families import Recipe
from vidgraph.models.interface import END, PAD, UNKNOWN, Captions, Clips, Sizes
from vidgraph.models.search import Beams, Tensors, search
from vidgraph.project.variants import papers
from vidgraph.settings.config import ComputeSettings
from vidgraph.settings.fields import build
from vidgraph.system.onednn import faster_products
from vidgraph.training.batches import MicroBatch
from vidgraph.training.objectives import build_objective
from vidgraph.training.optimiser import teacher_forcing

SIZES = Sizes(vocabulary=7500, appearance=1536, motion=1024, regions=2048, classes=0)
RECIPE = build(Recipe, papers()["dlsg"].recipe)
FRAMES, REGIONS, STEPS = 26, 36, 26
EPOCH = 30  # Half way, where scheduled sampling replaces about a fifth of the words.
AUTHORS_GFLOP = 31.6  # Their code's count for a caption, at these sizes.
# How many of the 48,774 training captions of MSVD (Chen and Dolan, 2011) have 1, 2, ... 26+ words.
MSVD_LENGTHS = (
    *(37, 261, 1312, 4842, 7724, 10467, 7699, 5770, 3904, 2377, 1444, 922, 597),
    *(395, 279, 163, 142, 106, 93, 64, 45, 31, 20, 25, 19, 36),
)


def batch_size(device: torch.device) -> int:
    """The paper's on a GPU. On a CPU the baseline would take minutes for one step of that."""
    return 128 if device.type == "cuda" else 32


def msvd_lengths(count: int) -> Tensor:
    """Words in `count` captions at evenly spaced quantiles, longest first."""
    shares = torch.tensor(MSVD_LENGTHS).cumsum(dim=0) / sum(MSVD_LENGTHS)
    return torch.searchsorted(shares, (torch.arange(count) + 0.5) / count).flip(0) + 1


def random_clips(count: int, device: torch.device) -> Clips:
    return Clips(
        torch.rand(count, FRAMES, SIZES.appearance, device=device),
        torch.rand(count, FRAMES, SIZES.motion, device=device),
        torch.full((count,), FRAMES),
        torch.rand(count, FRAMES, REGIONS, SIZES.regions, device=device),
        torch.ones(count, FRAMES, REGIONS, dtype=torch.bool, device=device),
    )


def random_captions(count: int, clips: int, device: torch.device) -> Captions:
    lengths, steps = msvd_lengths(count)[:, None], torch.arange(STEPS)
    words = torch.randint(UNKNOWN + 1, SIZES.vocabulary, (count, STEPS))
    words = words.masked_fill(steps == lengths, END).masked_fill(steps > lengths, PAD)
    return Captions(torch.arange(count, device=device) % clips, words.to(device), lengths[:, 0] + 1)


def clip_for_each_caption(clips: Clips, captions: Captions) -> Clips:
    rows = captions.clip
    counts, regions, mask = clips.row_counts[rows.cpu()], clips.regions, clips.region_mask
    return Clips(clips.appearance[rows], clips.motion[rows], counts, regions[rows], mask[rows])


@faster_products()
def search_to_lengths(model: DLSG, clips: Clips, lengths: Tensor) -> list[list[int]]:
    """`DLSG.describe`, with each caption's length forced."""

    def step(beams: Beams, state: Tensors, memory: Tensors) -> tuple[Tensor, Tensors, Tensors]:
        logits, state, trace = model.decoder.step(beams, state, memory)
        return force_length(logits, beams.position, memory["lengths"][beams.clip]), state, trace

    memory = model.decoder.precompute(model.encoder(clips)) | {"lengths": lengths}
    state, recipe = model.decoder.start(len(lengths)), model.recipe
    return search(step, state, memory, recipe.decode, recipe.text.max_words).words


def training_steps(critic: bool, count: int, device: torch.device) -> tuple[Work, Work]:
    torch.manual_seed(0)
    recipe = replace(RECIPE, critic=CriticSettings(enabled=critic))
    objective = build_objective(DLSG(recipe, SIZES), device, 1000, ComputeSettings())
    trainer = PlainTrainer(objective.model, getattr(objective, "critic", None), objective.half)
    clips = random_clips(count // recipe.train.captions_per_clip, device)
    captions = random_captions(count, len(clips.row_counts), device)
    repeated = clip_for_each_caption(clips, captions)

    def ours() -> int:
        objective.step([MicroBatch(clips, captions)], EPOCH, 0)
        return count

    def baseline() -> int:
        trainer.step(repeated, captions.words, teacher_forcing(recipe.train, EPOCH))
        return count

    return ours, baseline


def train(critic: bool, device: torch.device) -> Result:
    count = batch_size(device)
    result = race("captions/s", *training_steps(critic, count, device), device)
    return replace(result, notes={"batch": count})


@torch.no_grad()
def beam(device: torch.device) -> Result:
    torch.manual_seed(0)
    count = batch_size(device)
    model = DLSG(RECIPE, SIZES).to(device).eval()
    plain = PlainLSG(model).eval()
    clips, lengths = random_clips(count, device), msvd_lengths(count).to(device)
    result = race(
        "clips/s",
        lambda: len(search_to_lengths(model, clips, lengths)),
        lambda: len(plain.search(clips, model.recipe.decode.beam_size, lengths)),
        device,
    )
    return replace(result, notes={"batch": count})


def gflop(device: torch.device) -> Result:
    """A caption's count doesn't depend on the batch, so one clip's captions will do."""
    steps = training_steps(False, RECIPE.train.captions_per_clip, device)
    ours, plain = (count_gflop(step) for step in steps)
    notes: dict[str, float | str] = {"timed_baseline_gflop": plain}
    return Result("GFLOP/caption", ours, AUTHORS_GFLOP, AUTHORS_GFLOP / ours, notes=notes)


CASES = {
    "lsg-train": partial(train, False),
    "d-lsg-train": partial(train, True),
    "d-lsg-beam": beam,
    "lsg-gflop": gflop,
}
