"""Corrupts one input in the stores that a model is given, so that it works for any model."""

import zlib
from collections.abc import Collection, Mapping
from itertools import groupby

import numpy as np
import torch

from vidgraph.cache.store import Arrays, Store
from vidgraph.graphs import GRAPHS
from vidgraph.graphs.band import best_neighbours
from vidgraph.importance.record import REVERSED, SHUFFLED_EDGES
from vidgraph.models.data import InMemory, Stores
from vidgraph.models.settings import TEMPORAL

# By store, the arrays whose first axis is time. Visual tokens have a block of rows for each step.
_OVER_TIME: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(TEMPORAL, ("features",)),
    "regions": ("features", "boxes", "classes", "scores"),
    **dict.fromkeys(GRAPHS, ("neighbours",)),
}
_MADE_FROM = dict.fromkeys(GRAPHS, "regions")


def corruptions_of(stages: Collection[str]) -> dict[str, list[str]]:
    """Map each way to corrupt a model that reads these stores to the stores that it changes."""
    changed: dict[str, list[str]] = {}
    for stage in stages:
        changed.setdefault(_MADE_FROM.get(stage, stage), []).append(stage)
    changed[REVERSED] = [stage for stage in stages if stage in (*_OVER_TIME, "tokens")]
    changed[SHUFFLED_EDGES] = [stage for stage in stages if stage in GRAPHS]
    return {corruption: own for corruption, own in changed.items() if own}


def corrupted(stores: Stores, corruption: str, donors: Mapping[str, str]) -> Stores:
    """Return the stores with one input corrupted. `donors` maps each clip to another clip."""

    def entry(stage: str, store: Store, clip: str) -> Arrays:
        if corruption == REVERSED:
            return _reversed(stage, store[clip])
        if corruption == SHUFFLED_EDGES:
            return _rewired(store[clip], seed=zlib.crc32(clip.encode(errors="replace")))
        return _swapped(stage, store[clip], store[donors[clip]])

    changed = {
        stage: InMemory({clip: entry(stage, stores[stage], clip) for clip in donors})
        for stage in corruptions_of(stores)[corruption]
    }
    return {**stores, **changed}  # type: ignore[dict-item]


def _swapped(stage: str, own: Arrays, donor: Arrays) -> Arrays:
    """Return the donor's arrays, resampled in time to line up with the clip's other stores."""
    if stage not in _OVER_TIME:
        return donor
    first = _OVER_TIME[stage][0]
    length, other = len(own[first]), len(donor[first])
    nearest = (2 * np.arange(length) + 1) * other // (2 * length)
    return own | {name: donor[name][nearest] for name in _OVER_TIME[stage] if name in own}


def _reversed(stage: str, own: Arrays) -> Arrays:
    if stage == "tokens":
        steps = np.split(own["features"], _token_steps(own))
        return own | {"features": np.concatenate(steps[::-1])}
    arrays = own | {name: own[name][::-1].copy() for name in _OVER_TIME[stage] if name in own}
    if stage in GRAPHS:  # An edge to the next frame now leads to the previous one.
        neighbours = arrays["neighbours"]
        regions = neighbours.shape[1]
        frame, region = np.divmod(neighbours, regions)
        arrays["neighbours"] = np.where(neighbours < 0, -1, (2 - frame) * regions + region)
    return arrays


def _token_steps(own: Arrays) -> int:
    """Count the time steps of visual tokens. Without a grid, each is a run of placeholders."""
    if "grid" in own:
        return int(own["grid"][0])
    return len(own["features"]) // max(len([*run]) for _, run in groupby(own["prompt"]))


def _rewired(own: Arrays, seed: int) -> Arrays:
    """Give each node as many neighbours as it had, drawn from the nodes that it may have."""
    frames, regions, kept = own["neighbours"].shape
    nodes = torch.from_numpy((own["neighbours"] >= 0).any(axis=2))
    affinities = np.random.default_rng(seed).random((frames, regions, 3 * regions))
    return own | {"neighbours": best_neighbours(torch.from_numpy(affinities), nodes, kept)}
