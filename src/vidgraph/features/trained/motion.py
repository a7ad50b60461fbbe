"""Trains a small 3D CNN from nothing, to name the action in a data set's training clips."""

import logging
from collections import Counter
from functools import lru_cache
from pathlib import Path

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from vidgraph.corpus.types import Corpus
from vidgraph.errors import VidgraphError
from vidgraph.features.motion.small_network import (
    build_small_network,
    save_small_network,
    small_network_input,
)
from vidgraph.features.motion_runs import input_of
from vidgraph.features.trained.fitting import fit, toss
from vidgraph.io.files import atomic
from vidgraph.io.store import Store
from vidgraph.settings.extractors import MotionSettings, NetworkTrainingSettings
from vidgraph.video.sampled import SampledClip

CACHE_BYTES = 256 << 20
VALIDATION_CLIPS = 200

log = logging.getLogger(__name__)


def train_motion(
    corpus: Corpus,
    frames: Store,
    motion: MotionSettings,
    training: NetworkTrainingSettings,
    folder: Path,
    device: torch.device,
) -> None:
    action_of = _actions(corpus, "train", frames)
    actions = sorted(set(action_of.values()))
    if len(actions) < 2:
        raise VidgraphError(
            f"`motion.extractor` is `trained`, which needs clips of two or more actions, but the "
            f"training split ({corpus.source}) has {len(actions)}. "
            "Choose `pytorchvideo` or `inflated`."
        )
    wanted = input_of(motion)
    side = wanted.side
    torch.manual_seed(training.seed)
    network = build_small_network(len(actions)).to(device)

    # Decoding a run takes about as long as training on it.
    @lru_cache(CACHE_BYTES // (4 * 3 * wanted.frames * side**2))
    def run_at(clip: str, row: int) -> Tensor:
        return small_network_input(SampledClip(frames[clip]).run(row), side)

    def losses(batch: list[tuple[str, int]]) -> dict[str, Tensor]:
        logits = network(torch.stack([_mirrored(run_at(*place)) for place in batch]).to(device))
        truth = torch.tensor([actions.index(action_of[clip]) for clip, _ in batch], device=device)
        return {"loss": functional.cross_entropy(logits, truth)}

    rows = [(clip, row) for clip in action_of for row in range(frames.shape(clip, "rows")[0])]
    fit(network, losses, rows, training)
    _log_accuracy(network, actions, _actions(corpus, "val", frames), frames, side, device)
    with atomic(folder) as draft:
        save_small_network(network, draft)


def _actions(corpus: Corpus, split: str, frames: Store) -> dict[str, str]:
    return {c.id: c.action for c in corpus.split(split) if c.action and c.id in frames}


def _mirrored(run: Float[Tensor, "3 time side side"]) -> Float[Tensor, "3 time side side"]:
    """At random, along either axis of the picture. Never in time: towards would become away."""
    return run.flip([axis for axis in (-2, -1) if toss()])


@torch.no_grad()
def _log_accuracy(
    network: nn.Module,
    actions: list[str],
    action_of: dict[str, str],
    frames: Store,
    side: int,
    device: torch.device,
) -> None:
    """A clip's rows vote together."""
    if not action_of:
        log.warning("the validation split has no actions, so the network's accuracy is unknown")
        return
    truths = list(action_of.items())[:VALIDATION_CLIPS]
    right = 0
    for id_, action in truths:
        clip = SampledClip(frames[id_])
        runs = [small_network_input(clip.run(row), side) for row in range(clip.row_count)]
        votes = network(torch.stack(runs).to(device)).log_softmax(dim=-1).sum(dim=0)
        right += actions[int(votes.argmax())] == action
    majority = max(Counter(action for _, action in truths).values())
    log.info(
        "validation accuracy on %d clips: %.1f%% (majority %.1f%%)",
        len(truths),
        100 * right / len(truths),
        100 * majority / len(truths),
    )
