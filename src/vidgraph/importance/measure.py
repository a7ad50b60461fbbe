"""Measures one model's loss and CIDEr, with its inputs intact and with each one corrupted."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from vidgraph.importance.corruption import corrupted, corruptions_of
from vidgraph.importance.record import CIDER, LOSS
from vidgraph.importance.sample import Sample
from vidgraph.models.base import on_device
from vidgraph.models.data import Data
from vidgraph.models.dlsg.encoder import LatentAggregation
from vidgraph.models.inference import BATCH_CLIPS, TrainedModel
from vidgraph.system.memory import HalvingBatches
from vidgraph.system.onednn import faster_products

Sums = dict[str, list[list[float]]]  # By metric: [block, 2], each block's total and count.


@dataclass(frozen=True)
class Measured:
    intact: Sums  # Without the loss if that is ever infinite or NaN.
    corrupted: dict[str, Sums]
    cosine: float | None  # Of its visual words, if it has several.


@torch.no_grad()
@faster_products()
def measure(model: TrainedModel, data: Data, sample: Sample, large: bool = False) -> Measured:
    """A `large` model reads one clip at a time for its loss, which bounds the memory."""
    captioner, device, data = model.captioner, model.device, data.only(model.stages)
    # A family only knows how to make examples of the training split.
    relabelled = tuple(replace(clip, split="train") for clip in sample.clips)
    corpus = replace(data.corpus, clips=relabelled)
    examples = captioner.training_examples(data._replace(corpus=corpus))

    def collate(ids: list[str], corruption: str | None) -> Any:
        donors = {clip: sample.donors[clip] for clip in ids}
        stores = corrupted(data.stores, corruption, donors) if corruption else data.stores
        return captioner.collate_clips(stores, ids, device)

    def batch_loss(ids: list[str], corruption: str | None) -> np.ndarray:
        """Return [clip, 2]: equal shares of the batch's total and count."""
        clips, sums = collate(ids, corruption), np.zeros(2)
        placed = [(place, one) for place, clip in enumerate(ids) for one in examples[clip]]
        parts = captioner.split_captions(captioner.collate_captions(placed, clips))
        clips = on_device(clips, device)
        for part in parts:
            captions = on_device(part, device)
            # The first loss is the caption's likelihood. The others are for grounding.
            name, terms = next(iter(captioner.loss_counts(captions).items()))
            sums += float(captioner.losses(clips, captions)[name]), float(terms)
        return np.tile(sums / len(ids), (len(ids), 1))

    batches, loss_batches = HalvingBatches(BATCH_CLIPS), HalvingBatches(1 if large else BATCH_CLIPS)

    def ciders(corruption: str | None) -> list[list[float]]:
        def describe(ids: list[str]) -> list[str]:
            clips = on_device(collate(ids, corruption), device)
            return captioner.generate_captions(clips, captioner.recipe.decode)

        said = zip(sample.donors, batches.map(describe, [*sample.donors]), strict=True)
        scores = {clip: sample.cider(clip, text) for clip, text in said}
        return [[sum(scores[clip] for clip in block), len(block)] for block in sample.blocks]

    def losses(corruption: str | None) -> list[list[float]]:
        shares = (
            loss_batches.map(lambda ids: [*batch_loss(ids, corruption)], block)
            for block in sample.blocks
        )
        return [np.sum(own, axis=0).tolist() for own in shares]

    with _recording_cosines(captioner) as cosines:
        intact = {LOSS: losses(None)}
    intact[CIDER] = ciders(None)
    changed = {way: {LOSS: losses(way), CIDER: ciders(way)} for way in corruptions_of(model.stages)}
    if not np.isfinite([sums[LOSS] for sums in (intact, *changed.values())]).all():
        for sums in (intact, *changed.values()):
            del sums[LOSS]
    return Measured(intact, changed, fmean(cosines) if cosines else None)


def mean_cosine(words: Float[Tensor, "*any word dim"]) -> Float[Tensor, "*any"]:
    """Return the mean cosine over all pairs of different words."""
    unit, count = functional.normalize(words.float(), dim=-1), words.shape[-2]
    cosines = unit @ unit.mT
    own = cosines.diagonal(dim1=-2, dim2=-1).sum(dim=-1)
    return (cosines.sum(dim=(-2, -1)) - own) / (count * (count - 1))


@contextmanager
def _recording_cosines(captioner: nn.Module) -> Iterator[list[float]]:
    """Collect each clip's and channel's mean cosine, in any class that has D-LSG's Eq. 4."""
    cosines: list[float] = []

    def record(layer: nn.Module, inputs: Any, outputs: tuple[Tensor, Tensor]) -> None:
        if (words := outputs[0]).shape[-2] > 1:
            cosines.extend(mean_cosine(words).flatten().tolist())

    with ExitStack() as hooks:
        for layer in captioner.modules():
            if isinstance(layer, LatentAggregation):
                hooks.enter_context(layer.register_forward_hook(record))
        yield cosines
