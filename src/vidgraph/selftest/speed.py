"""How fast a device trains each paper's model at the paper's sizes, and in how much memory."""

import resource
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from vidgraph.models.families import build_recipe
from vidgraph.selftest.checks import DLSG_DEFAULTS, start
from vidgraph.selftest.data import ACTIVITYNET, MSVD, Shape, random_data
from vidgraph.settings.config import ComputeSettings
from vidgraph.training.batches import Batches
from vidgraph.training.objectives import build_objective

_HAST = {"family": "hast", "model": {"word_width": 512}, "graph": {"initial": "knn"}}
FULL_SIZE: dict[str, tuple[Shape, dict[str, Any]]] = {
    "d-lsg": (MSVD, {"model": DLSG_DEFAULTS, "critic": {"enabled": True}}),
    "knn-hast": (ACTIVITYNET, _HAST),
}


def training_speed(name: str, device: torch.device, folder: Path) -> str:
    """A GPU takes the paper's batch, in as few micro-batches as fit. A CPU takes two clips."""
    (shape, values), on_gpu = FULL_SIZE[name], device.type == "cuda"
    shape = shape if on_gpu else replace(shape, clips=2, rows=shape.rows[-2:])
    data, batch, parts = random_data(shape, folder), shape.clips * shape.captions, 1

    def seconds_a_step() -> float:
        train = {"batch_size": batch, "accumulate": parts}
        model, own = start(build_recipe(values | {"text": {"min_count": 1}, "train": train}), data)
        [batches] = Batches(model, own, 0).epoch(0, 0, device)
        objective, ends = build_objective(model, device, 100, ComputeSettings(), own.corpus), []
        for step in range(6 if on_gpu else 2):
            float(objective.step(batches, 0, step)["words"])  # Waits for the device.
            ends.append(time.perf_counter())
        return (ends[-1] - ends[0]) / (len(ends) - 1)

    while True:
        if on_gpu:
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats(device)
        try:
            rate = batch / seconds_a_step()
            break
        except torch.OutOfMemoryError:
            if (parts := 2 * parts) > shape.clips:
                raise
    own_peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak = torch.cuda.max_memory_allocated(device) if on_gpu else own_peak
    cure = f"; it needs `train.accumulate: {parts}`" if parts > 1 else ""
    return f"{rate:,.1f} captions/s in batches of {batch}, in {peak / 1e9:.1f} GB{cure}"
