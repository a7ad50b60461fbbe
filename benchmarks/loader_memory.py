"""The peak memory of a GPU job's loader at ActivityNet's batch shapes. It needs no GPU.

Pinning is stood in for by what torch's allocator does: it copies into blocks of a power of two
bytes, and keeps every block for reuse.
"""

import resource
import tempfile
import time
import weakref
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from vidgraph.models.families import build_recipe
from vidgraph.selftest.checks import start
from vidgraph.selftest.data import ACTIVITYNET, random_data
from vidgraph.selftest.speed import FULL_SIZE
from vidgraph.training import batches

STEPS, STEP_SECONDS = 8, 2.0  # A slow GPU, so that reading is as far ahead as it may be.
_free: dict[int, list[np.ndarray]] = defaultdict(list)


def as_if_pinned(device: torch.device, tensor: torch.Tensor) -> torch.Tensor:
    size = 1 << max(tensor.nbytes - 1, 1).bit_length()
    block = _free[size].pop() if _free[size] else np.ones(size, np.uint8)
    copy = torch.from_numpy(block[: tensor.nbytes]).view(tensor.dtype).view(tensor.shape)
    weakref.finalize(copy, _free[size].append, block)
    return copy.copy_(tensor)


def main() -> None:
    train = {"batch_size": ACTIVITYNET.clips, "captions_per_clip": 1}
    recipe = build_recipe(FULL_SIZE["knn-hast"][1] | {"text": {"min_count": 1}, "train": train})
    with tempfile.TemporaryDirectory() as folder, patch.object(batches, "pinned", as_if_pinned):
        model, data = start(recipe, random_data(replace(ACTIVITYNET, captions=STEPS), Path(folder)))
        for step in batches.Batches(model, data, 0).epoch(0, 0, torch.device("cuda")):
            size = batches.size_of(step)
            time.sleep(STEP_SECONDS)
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"A step holds {size / 1e9:.1f} GB. The process's peak was {peak / 1e9:.1f} GB.")


if __name__ == "__main__":
    main()
