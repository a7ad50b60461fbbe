"""Turns stored arrays into the tensors that a model reads."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Protocol, TypeVar

import numpy as np
import torch

from vidgraph.io.store import Arrays
from vidgraph.models.families import stages_read
from vidgraph.models.interface import Captions, Clips
from vidgraph.models.recipe import Recipe

Batch = TypeVar("Batch", Clips, Captions)
_STAY_ON_CPU = ("row_counts", "lengths")


class Source(Protocol):
    """The part of a Store that batches need."""

    def shape(self, clip: str, name: str) -> tuple[int, ...]: ...
    def read(self, clip: str, name: str) -> np.ndarray: ...
    def stack(self, clips: list[str], name: str) -> np.ndarray: ...


class OneClip:
    """A source for a clip that is in memory."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays

    def shape(self, clip: str, name: str) -> tuple[int, ...]:
        return self.arrays[name].shape

    def read(self, clip: str, name: str) -> np.ndarray:
        return self.arrays[name]

    def stack(self, clips: list[str], name: str) -> np.ndarray:
        return self.arrays[name][None].copy()


class Features:
    def __init__(self, sources: Mapping[str, Source], recipe: Recipe, min_score: float) -> None:
        self.sources = {stage: sources[stage] for stage in stages_read(recipe)}
        self.regions = self.sources.get("regions")
        self.graph = self.sources.get("knn", self.sources.get("relation"))
        self.neighbours = 0 if self.graph is None else recipe.graph.neighbours
        self.min_score = (
            min_score if self.regions is not None and recipe.model.mask_weak_regions else None
        )

    def widths(self, clip: str) -> dict[str, int]:
        return {
            stage: self.sources[stage].shape(clip, "features")[-1] if stage in self.sources else 0
            for stage in ("appearance", "motion", "regions")
        }

    def counted(self, scores: np.ndarray) -> np.ndarray:
        """Which regions the model sees. Padding scores -1."""
        return scores >= 0 if self.min_score is None else scores > self.min_score

    def clips(self, ids: list[str], device: torch.device) -> Clips:
        """Still on the CPU. Features for a GPU stay in half precision until they are there."""

        def features(source: Source) -> np.ndarray:
            return _widened(source, ids) if device.type == "cpu" else source.stack(ids, "features")

        appearance, motion = self.sources["appearance"], self.sources["motion"]
        arrays = {
            "appearance": features(appearance),
            "motion": features(motion),
            "row_counts": np.array([appearance.shape(clip, "features")[0] for clip in ids]),
        }
        if self.regions is not None:
            arrays["regions"] = features(self.regions)
            arrays["region_mask"] = self.counted(self.regions.stack(ids, "scores"))
            arrays["boxes"] = self.regions.stack(ids, "boxes")
        if self.graph is not None:
            ranked = self.graph.stack(ids, "neighbours")
            arrays["neighbours"] = ranked[..., : self.neighbours].astype(np.int64)
        return Clips(**{name: torch.from_numpy(array) for name, array in arrays.items()})

    def clips_on(self, ids: list[str], device: torch.device) -> Clips:
        return on_device(self.clips(ids, device), device)


def _widened(source: Source, ids: list[str]) -> np.ndarray:
    """float32 [clip, longest, ...], padded with zeros.

    Each clip is converted while it is in the CPU's cache. numpy's memory has huge pages, which
    halves the cost of first touching it, and torch's conversion is vectorised.
    """
    batch = np.empty((len(ids), *max(source.shape(clip, "features") for clip in ids)), np.float32)
    for clip, slot in zip(ids, torch.from_numpy(batch), strict=True):
        stored = torch.from_numpy(source.read(clip, "features"))
        slot[: len(stored)] = stored
        slot[len(stored) :] = 0
    return batch


def _tensors(batch: Batch) -> dict[str, torch.Tensor]:
    named = {field.name: getattr(batch, field.name) for field in fields(batch)}
    return {k: v for k, v in named.items() if v is not None and k not in _STAY_ON_CPU}


def pinned(batch: Batch) -> Batch:
    return replace(batch, **{name: value.pin_memory() for name, value in _tensors(batch).items()})


def on_device(batch: Batch, device: torch.device) -> Batch:
    moved = {name: value.to(device, non_blocking=True) for name, value in _tensors(batch).items()}
    return replace(
        batch, **{k: v.float() if v.dtype == torch.half else v for k, v in moved.items()}
    )
